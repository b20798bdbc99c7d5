package core

import (
	"slices"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// JoinsRelease reports whether an operation makes an object part of a Helm release that its marks do not name yet,
// because the release is renamed or moved, or the object was in none. It is then written even if its manifest
// is the same, or helm would take it for another release's. op and live may be nil.
func JoinsRelease(r *record.Record, op *record.Operation, d record.Desired, live *object.Object) bool {
	if op == nil || op.Release == nil || live == nil || d.ChartCRD || op.Release.Owns(live) {
		return false
	}
	former := r.FormerReleases
	if r.Release != nil {
		former = append(slices.Clip(former), *r.Release)
	}
	for _, name := range former {
		if name.Owns(live) {
			return true
		}
	}
	// Marks that somebody has given it for another release stay.
	return object.Text(live.Object, "metadata", "annotations", "meta.helm.sh/release-name") == ""
}
