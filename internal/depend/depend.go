// Package depend resolves dependsOn.
package depend

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plumbline-gitops/plumbline/bundle"
)

// Selects reports whether a dependency means the bundle with this name and these labels.
func Selects(d bundle.Dependency, name string, bundleLabels map[string]string) bool {
	if d.Name != "" && d.Name != name {
		return false
	}
	if d.Selector == nil {
		return d.Name != ""
	}
	selector, err := metav1.LabelSelectorAsSelector(d.Selector)
	// Fleet labels each bundle with its name, and repositories select on that.
	return err == nil && selector.Matches(labels.Merge(bundleLabels, labels.Set{"fleet.cattle.io/bundle-name": name}))
}

// Describe names what a dependency asks for.
func Describe(d bundle.Dependency) string {
	if d.Name != "" {
		return d.Name
	}
	return metav1.FormatLabelSelector(d.Selector)
}

// Accepts reports whether a bundle in the given state satisfies a dependency. Ready stands for
// healthy, and a Modified bundle is healthy: drift holds nothing back.
func Accepts(d bundle.Dependency, state string) bool {
	accepted := d.AcceptedStates
	if len(accepted) == 0 {
		accepted = []string{"Ready"}
	}
	return slices.Contains(accepted, state) || state == "Modified" && slices.Contains(accepted, "Ready")
}

// CycleError names bundles that wait for each other.
type CycleError struct{ Names []string }

func (e *CycleError) Error() string {
	return "dependsOn forms a cycle: " + strings.Join(e.Names, " -> ") + "; remove one of these dependencies"
}

// Cycles returns, for each bundle that is part of a cycle, the shortest such cycle.
// A selector never selects the bundle that holds it.
func Cycles(bundles map[string]bundle.Options) map[string]*CycleError {
	edges := map[string][]string{}
	for name, options := range bundles {
		for _, d := range options.DependsOn {
			for other, o := range bundles {
				if (other != name || d.Name == name) && Selects(d, other, o.Labels) {
					edges[name] = append(edges[name], other)
				}
			}
		}
		slices.Sort(edges[name])
	}
	cycles := map[string]*CycleError{}
	for start := range edges {
		seen := map[string]bool{}
		for paths := [][]string{{start}}; len(paths) > 0 && cycles[start] == nil; paths = paths[1:] {
			for _, next := range edges[paths[0][len(paths[0])-1]] {
				path := append(slices.Clip(paths[0]), next)
				if next == start {
					cycles[start] = &CycleError{path}
				} else if !seen[next] {
					seen[next], paths = true, append(paths, path)
				}
			}
		}
	}
	return cycles
}
