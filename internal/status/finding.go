package status

import (
	"errors"
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// Finding is the state of one applied object.
type Finding struct {
	Ref object.Ref
	// Source is the file and line that define the object.
	Source string
	// Live is nil when the object does not exist, or could not be read.
	Live *object.Object
	diff.Verdict
	Health health.Health
	// Pods is nil unless the object is a workload whose pods were read.
	Pods *health.Pods
	// Rolling is set on a workload that uses ConfigMaps or Secrets and has not rolled out.
	Rolling bool
	// Unserved is set when the object is missing because its kind is.
	Unserved bool
	// Err means that the verdict is unknown.
	Err error
	// Reusable is set when the finding depends on nothing but the entry, the options, Live and the kind's
	// shape. ShapeGeneration tells whether that is still the same.
	Reusable        bool
	ShapeGeneration int
	// Judged is when Live was compared.
	Judged time.Time
	// Expires is when the object has to be judged again although no watch says so, or zero.
	Expires time.Time
	// Shared is set on the release namespace if the bundle only sets labels or annotations on it.
	Shared bool
}

// Listed reports whether the object counts among the bundle's. A shared one does only while there is something to say about it.
func (f Finding) Listed() bool { return !f.Shared || f.Err != nil || f.Modified() || len(f.Hidden) > 0 }

// Differs reports whether there are values to show: of drift, of additions, or of what a rule hides.
func (f Finding) Differs() bool { return !f.Drift.Empty() || !f.Added.Empty() || len(f.Hidden) > 0 }

// Findings holds a bundle's findings.
type Findings map[object.ID]Finding

// Err joins the errors of all findings, in a stable order.
func (fs Findings) Err() error {
	var failed []*Finding
	for _, f := range fs {
		if f.Err != nil {
			failed = append(failed, &f)
		}
	}
	slices.SortFunc(failed, func(a, b *Finding) int { return a.Ref.ID().Compare(b.Ref.ID()) })
	failures := make([]error, len(failed))
	for i, f := range failed {
		failures[i] = f.Err
	}
	return errors.Join(failures...)
}

// Fate is what becomes of an object that left git.
type Fate string

// The fates.
const (
	// Delete means that nothing stands in the way.
	Delete Fate = "Delete"
	// Waiting objects are decided again when the repository or the cluster changes.
	Waiting Fate = "Waiting"
	// Terminating objects have been deleted, and nothing but Kubernetes has to act for them to go.
	Terminating Fate = "Terminating"
	// Kept objects stay in the inventory, and are reported until they are deleted or allowed to go.
	Kept Fate = "Kept"
	// Released objects leave the inventory untouched.
	Released Fate = "Released"
)

// Departure is the decision about one object that left git.
type Departure struct {
	Ref    object.Ref
	Fate   Fate
	Reason string
	// Live is nil when the object does not exist, or could not be read.
	Live *object.Object
}
