package helm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// Release describes the chart's output once it has become these objects and hooks.
func (o *Output) Release(objects []manifest.Object, hooks []manifest.Hook) (*manifest.Release, error) {
	r := &manifest.Release{Chart: o.chart, Values: o.values, Notes: o.notes}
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
		if hook.GetName() == "" {
			hook = named(hook)
		}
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

// named returns a copy of a hook with a name in place of its generateName. Helm cannot delete a hook
// without one, which its default policy asks for, and so could neither roll the release back nor uninstall it.
func named(hook manifest.Hook) manifest.Hook {
	const suffix, maxPrefix = "helm", 58
	prefix := hook.GetGenerateName()
	hook.Unstructured = hook.DeepCopy()
	hook.SetName(prefix[:min(len(prefix), maxPrefix)] + suffix)
	hook.SetGenerateName("")
	if replace := release.HookBeforeHookCreation.String(); !slices.Contains(hook.DeletePolicies, replace) {
		hook.DeletePolicies = append(slices.Clip(hook.DeletePolicies), replace)
	}
	return hook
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
