package bundle

import (
	"slices"

	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// LookedUp returns what the chart's lookup calls read from Secrets.
func (r *Rendered) LookedUp() manifest.LookedUp {
	if r.Release == nil {
		return manifest.LookedUp{}
	}
	return r.Release.LookedUp
}

// All returns the objects and the hooks.
func (r *Rendered) All() []manifest.Object {
	all := slices.Clone(r.Objects)
	for _, hook := range r.Hooks {
		all = append(all, hook.Object)
	}
	return all
}

// SecretValues returns the values of the Secrets among the objects and the hooks.
func (r *Rendered) SecretValues() (values []string) {
	for _, object := range r.All() {
		if object.GetAPIVersion() == "v1" && object.GetKind() == "Secret" {
			values = append(values, redact.OfSecret(object.Object)...)
		}
	}
	return values
}

// sensitive returns the values that have come from valuesFrom Secrets and encrypted files so far, sorted.
func (r *rendering) sensitive() redact.Values {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.values.sensitive, r.decrypter.decrypted()))))
}

// hider knows the values that the render has read from Secrets so far.
func (r *rendering) hider() *redact.Hider {
	return redact.New(redact.Known{Given: r.sensitive(), Found: r.lookedUp.Values, Public: []string{r.Options.Namespace, r.Options.ReleaseName}})
}
