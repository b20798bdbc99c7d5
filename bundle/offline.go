package bundle

import (
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
)

// Causes that a caller can find in an error with errors.Is.
var (
	// ErrOutside means that a path or a link leads out of the tree.
	ErrOutside = repofs.ErrOutside
	// ErrUndescribed means that a template asks for a label, annotation or value that the Cluster lacks.
	ErrUndescribed = errors.New("the cluster's description lacks it")
	// ErrValuesUnread means that a chart failed while its valuesFrom was skipped, which may be why.
	ErrValuesUnread = errors.New("valuesFrom was not read, which may be the cause")
)

// ScopeAmong returns a scope function for Place when there is no cluster. It is OfflineScope, but
// also knows the kinds that the renders define.
func ScopeAmong(renders ...*Rendered) func(schema.GroupVersionKind) (namespaced bool, err error) {
	var objects []manifest.Object
	for _, r := range renders {
		objects = append(objects, r.Objects...)
		for _, hook := range r.Hooks {
			objects = append(objects, hook.Object)
		}
	}
	defined := definedScopes(objects)
	return func(kind schema.GroupVersionKind) (bool, error) {
		if namespaced, known := defined[kind.GroupKind()]; known {
			return namespaced, nil
		}
		return OfflineScope(kind)
	}
}

// Placed returns copies of what a cluster would get, with their namespaces: the objects, and then
// the hooks other than tests.
func (d *Deployment) Placed(r *Rendered, scope func(schema.GroupVersionKind) (namespaced bool, err error)) (objects, hooks []manifest.Object, err error) {
	clone := func(o manifest.Object) manifest.Object {
		o.Unstructured = o.DeepCopy()
		return o
	}
	for _, object := range r.Objects {
		objects = append(objects, clone(object))
	}
	if err := Place(objects, d.Options, scope); err != nil {
		return nil, nil, err
	}
	for _, hook := range r.Hooks {
		if len(hook.Events) == 1 && hook.Events[0] == "test" {
			continue
		}
		// One at a time, because hooks for different events may share a name.
		hooks = append(hooks, clone(hook.Object))
		if err := Place(hooks[len(hooks)-1:], d.Options, scope); err != nil {
			return nil, nil, err
		}
	}
	return objects, hooks, nil
}

// OfflineWarnings returns the render's warnings, and one more if it is empty without allowEmpty.
// Only an agent can tell whether that would delete anything.
func (d *Deployment) OfflineWarnings(r *Rendered) []string {
	if len(r.Objects) > 0 || d.Options.AllowEmpty {
		return r.Warnings
	}
	const empty = ": the bundle renders no objects, which an agent holds as an error if it had some; if that is meant, set allowEmpty"
	return append(slices.Clip(r.Warnings), d.bundle.Position().String()+empty)
}
