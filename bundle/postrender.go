package bundle

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/plumbline-gitops/plumbline/bundle/internal/objectfile"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
)

// These annotations follow a hook through kustomize, which keeps their prefix even when a patch replaces the others.
const (
	// namelessKey marks a hook whose generateName stands in for the name that kustomize requires.
	namelessKey = "internal.config.kubernetes.io/plumbline-nameless"
	// namesakeKey marks a hook that has taken the place of another object with its name.
	namesakeKey = "internal.config.kubernetes.io/plumbline-namesake"
)

// kustomize builds the kustomization over a chart's objects and hooks together, as Helm 4 runs a
// post-renderer. Kustomize refuses two objects with one name, and a hook may share its name with an
// object or with another hook. Such a hook gets a further build, in which it takes the other's place.
func (r *rendering) kustomize(ctx context.Context, objects []manifest.Object, hooks []manifest.Hook) (objectfile.Set, error) {
	all := slices.Clone(objects)
	// rounds holds, for each further build, the hooks by the index in all that they replace.
	var rounds []map[int]manifest.Object
	for _, hook := range hooks {
		hook.Unstructured = hook.DeepCopy()
		if hook.GetName() == "" {
			hook.SetName(hook.GetGenerateName())
			mark(hook.Object, namelessKey)
		}
		place := slices.IndexFunc(all, func(other manifest.Object) bool { return r.areNamesakes(hook.Object, other) })
		if place < 0 {
			all = append(all, hook.Object)
			continue
		}
		round := slices.IndexFunc(rounds, func(taken map[int]manifest.Object) bool { return taken[place].Unstructured == nil })
		if round < 0 {
			round = len(rounds)
			rounds = append(rounds, map[int]manifest.Object{})
		}
		mark(hook.Object, namesakeKey)
		rounds[round][place] = hook.Object
	}
	source := r.fetchingKustomizeSource()
	set, err := source.Build(ctx, all)
	if err != nil {
		return set, err
	}
	for _, round := range rounds {
		input := slices.Clone(all)
		for place, hook := range round {
			input[place] = hook
		}
		built, err := source.Build(ctx, input)
		if err != nil {
			return set, err
		}
		for _, object := range built.Objects {
			if unmark(object, namesakeKey) {
				set.Objects = append(set.Objects, object)
			}
		}
	}
	for _, object := range set.Objects {
		if unmark(object, namelessKey) && object.IsHook() {
			object.SetGenerateName(object.GetName())
			object.SetName("")
		}
	}
	return set, nil
}

func (r *rendering) areNamesakes(a, b manifest.Object) bool {
	sameKind := a.GroupVersionKind().GroupKind() == b.GroupVersionKind().GroupKind()
	sameNamespace := cmp.Or(a.GetNamespace(), r.Options.Namespace) == cmp.Or(b.GetNamespace(), r.Options.Namespace)
	return sameKind && sameNamespace && a.GetName() == b.GetName()
}

func mark(hook manifest.Object, key string) {
	_ = unstructured.SetNestedField(hook.Object, "true", "metadata", "annotations", key) // A hook has annotations.
}

// unmark reports whether the object had the mark.
func unmark(object manifest.Object, key string) bool {
	_, marked, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "annotations", key)
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", key)
	return marked
}
