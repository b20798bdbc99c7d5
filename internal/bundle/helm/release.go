package helm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/plumbline-gitops/plumbline/internal/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/bundle/yamlfile"
)

// Release holds the parts of a Helm release record that come from rendering. Like the record, it
// holds secret values.
type Release struct {
	// Chart has its disabled dependencies removed, as Helm stores it.
	Chart *chart.Chart
	// Values are the user-supplied values: the record's Config.
	Values map[string]any
	// Manifest holds the objects after kustomize, without hooks and crds/.
	Manifest string
	// Hooks are in the same order as the hooks that were given.
	Hooks []*release.Hook
	Notes string
	// LookedUp is not stored in the record.
	LookedUp LookedUp
}

// Release describes the chart's output once it has become these objects and hooks.
func (o *Output) Release(objects []manifest.Object, hooks []Hook) (*Release, error) {
	r := &Release{Chart: o.chart, Values: o.values, Notes: o.notes}
	var text strings.Builder
	for _, object := range slices.SortedStableFunc(slices.Values(objects), byKind) {
		document, err := encode(object)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&text, "---\n# Source: %s\n%s", o.source(object), document)
	}
	r.Manifest = text.String()
	for _, hook := range hooks {
		document, err := encode(hook.Object)
		if err != nil {
			return nil, err
		}
		r.Hooks = append(r.Hooks, &release.Hook{
			Name: hook.GetName(), Kind: hook.GetKind(), Path: o.source(hook.Object), Manifest: document, Weight: hook.Weight,
			Events: as[release.HookEvent](hook.Events), DeletePolicies: as[release.HookDeletePolicy](hook.DeletePolicies),
		})
	}
	return r, nil
}

// source keeps to one line, because it is written in a comment.
func (o *Output) source(object manifest.Object) string {
	return strings.Join(strings.Fields(cmp.Or(o.names[object.File], object.File)), " ")
}

func encode(object manifest.Object) (string, error) {
	data, err := yamlfile.Encode(object.Object)
	return strings.TrimPrefix(string(data), "---\n"), err
}

func as[T ~string](texts []string) []T {
	result := make([]T, len(texts))
	for i, text := range texts {
		result[i] = T(text)
	}
	return result
}
