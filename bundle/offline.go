package bundle

import (
	"errors"
	"slices"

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
	// ErrUndecrypted means that a render failed while encrypted values were placeholders, which may be why.
	ErrUndecrypted = errors.New("encrypted files were not decrypted, which may be the cause")
)

// ScopeAmong returns a scope function for Place when there is no cluster. It is OfflineScope, but
// also knows the kinds that the renders define.
func ScopeAmong(renders ...*Rendered) Scope {
	var objects []manifest.Object
	for _, r := range renders {
		objects = append(objects, r.All()...)
	}
	return definedFirst(objects, OfflineScope)
}

// OfflineWarnings returns the render's warnings, and one more if it is empty without allowEmpty.
// Only an agent can tell whether that would delete anything.
func (d *Deployment) OfflineWarnings(r *Rendered) []string {
	if len(r.Objects) > 0 || d.Options.AllowEmpty || len(d.Options.DownstreamResources) > 0 || r.Undecrypted {
		return r.Warnings
	}
	const empty = ": the bundle renders no objects, which an agent holds as an error if it had some; if that is meant, set allowEmpty"
	return append(slices.Clip(r.Warnings), d.bundle.Position().String()+empty)
}
