package core

import (
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// Certainty says how much is known of the objects that a bundle wants.
type Certainty int

// The certainties.
const (
	// Pending means that the bundle is working on its assignment, and will soon know.
	Pending Certainty = iota
	// Unknown means that its assignment cannot be rendered, or is in doubt.
	Unknown
	Known
)

// Wants is what a bundle tells the others that it wants. Unless it is Known, that is its last good render.
type Wants struct {
	Certainty Certainty
	// Operation is the ID of the operation that Objects and Hooks come from, if any. Objects includes its Helm release.
	Operation string
	Objects   map[object.ID]bool
	Hooks     []object.ID
	// Recorded adds all that the record claims.
	Recorded bool
}

// declared changes what the bundle wants.
type declared struct {
	Certainty Certainty
	Operation *record.Operation
	// Unchanged keeps the objects of the last operation.
	Unchanged bool
	Recorded  bool
}

// inDoubt declares that the wants are not known. The last ones stand, together with the record.
func inDoubt(s *State, certainty Certainty) declared {
	if s.Facts.Wants.Operation == "" {
		return declared{Certainty: certainty, Operation: s.Record.Operation, Recorded: true}
	}
	return declared{Certainty: certainty, Unchanged: true, Recorded: true}
}

// declare ends a stage for a reason, once the other bundles know d.
func declare(s *State, d declared, reason error) (Step, error) {
	w := &s.Facts.Wants
	if w.Certainty != d.Certainty || w.Recorded != d.Recorded || !d.keeps(w) {
		return note(d), nil
	}
	return nil, reason
}

func (d declared) keeps(w *Wants) bool {
	if d.Operation == nil {
		return d.Unchanged || w.Operation == ""
	}
	return d.Operation.ID == w.Operation
}

func (d declared) learn(f *Facts) {
	if !d.keeps(&f.Wants) {
		f.Wants = wantsOf(d.Operation)
	}
	f.Wants.Certainty = d.Certainty
	f.Wants.Recorded = d.Recorded
}

func wantsOf(op *record.Operation) Wants {
	if op == nil {
		return Wants{}
	}
	w := Wants{Operation: op.ID, Objects: make(map[object.ID]bool, len(op.Desired)), Hooks: idsOfHooks(op.Hooks)}
	for _, d := range op.Desired {
		w.Objects[d.Ref.ID()] = true
	}
	if op.Release != nil {
		w.Objects[op.Release.ID()] = true
	}
	return w
}
