package lint

import (
	"fmt"
	"maps"
	"slices"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/depend"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// checkDependencies reports cycles. A dependency on nothing is only a warning, because another
// repository may hold the bundle.
func (c *checker) checkDependencies() {
	options := map[string]bundle.Options{}
	for _, b := range c.bundles {
		options[b.Name] = bundle.Options{Labels: b.Labels, DependsOn: b.Dependencies()}
	}
	cycles := depend.Cycles(options)
	for _, b := range c.bundles {
		if cycle := cycles[b.Name]; cycle != nil {
			c.add(Error, b.Position("dependsOn"), cycle.Error())
		}
		for i, d := range b.Dependencies() {
			if slices.ContainsFunc(c.bundles, func(other *bundle.Bundle) bool {
				return (other != b || d.Name == b.Name) && depend.Selects(d, other.Name, other.Labels)
			}) {
				continue
			}
			hint := "it must come from another"
			if name := yamlfile.Closest(d.Name, slices.Sorted(maps.Keys(options))); d.Name != "" && name != "" && name != d.Name && name != b.Name {
				hint = "did you mean " + name + "?"
			}
			c.add(Warning, b.Position("dependsOn", i), fmt.Sprintf("dependsOn[%d]: no bundle of this repository matches %q; %s", i, depend.Describe(d), hint))
		}
	}
}
