package core

import (
	"errors"
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// Purpose says what a plan is for.
type Purpose int

// The purposes.
const (
	// Check tries an operation's objects before its first hook runs. Such a plan is never applied.
	Check Purpose = iota
	// Definitions are those from a chart's crds folder. They and the bundle's copies come before its hooks.
	Definitions
	Objects
	// Return leads back to the last good render, under helm.atomic.
	Return
	Correct
	// Decorate changes only the labels and annotations of the bundle's namespace.
	Decorate
	purposes
)

// plan completes a Plan step, unless it has to wait.
func plan(s *State, step Plan) (Step, error) {
	if err := Backoff(s); err != nil {
		return nil, err
	}
	if s.Facts.Queued && step.Operation != nil {
		return nil, Applying{Commit: s.Assignment.Commit}
	}
	if step.Purpose == Objects {
		if first, wait := makeWay(s); first != nil || wait != nil {
			return first, wait
		}
	}
	var inherited []object.ID
	if step.Inheritance != nil {
		for _, d := range step.Inheritance.Manifests {
			inherited = append(inherited, d.Ref.ID())
		}
	}
	step.Shared = sharedDecoration(s)
	step.Claims = s.Facts.Coordinator.claimsAbout(s.Facts.Self, inherited...)
	return step, nil
}

// Queued answers a Plan that has to wait for a slot. A free one brings another turn.
type Queued struct{}

func (Queued) learn(f *Facts) { f.Queued = true }

// Planned answers Plan.
type Planned struct {
	Plan
	Changes []Change
	// Takeover is what the Plan's Inheritance adds to the record.
	Takeover *Takeover
	// Namespace is the release namespace, if it has to be created first.
	Namespace string
	// Decorates is set when that namespace's labels or annotations are to be written.
	Decorates bool
	// Obstacles are guards that have left git, and may be what refuses the deferred changes. They are pruned first.
	Obstacles []object.ID
	// Warnings names the definitions from crds/ that the plan leaves as they are.
	Warnings []string
	// Err says why the plan is incomplete. If only some objects were rejected, Changes holds the others.
	Err error
}

func (e *Planned) learn(f *Facts) {
	f.Plan = e
	f.Intended = false
}

func (e *Planned) writes() bool {
	return e.Namespace != "" || e.Decorates || slices.ContainsFunc(e.Changes, func(c Change) bool { return c.Action != diff.Unchanged })
}

// carryOut returns the next step for the plan in hand. One rejected object stops an apply before anything is written.
func carryOut(s *State) Step {
	p := s.Facts.Plan
	switch {
	case s.Facts.Intended && failure(s) != nil: // The record could not be stored.
		return note(Applied{Plan: p})
	case s.Facts.Intended:
		return Apply{Plan: p}
	}
	if err := objection(s, p); err != nil {
		return note(Failed{err})
	}
	switch p.Purpose {
	case Check:
		return note(begun{Plan: p})
	case Objects:
		if len(p.Obstacles) > 0 {
			return note(begun{Plan: p}, wayChanged{Obstacles: p.Obstacles})
		}
		return note(begun{Plan: p}, intended{Plan: p})
	}
	return note(intended{Plan: p})
}

// objection says why a plan must not be carried out, or returns nil.
func objection(s *State, p *Planned) error {
	if (p.Purpose == Check || p.Purpose == Objects) && rendersNothing(p.Operation) && !s.Record.Options.AllowEmpty {
		if err := refuseEmpty(s, p.Operation, p.Takeover.inventory()); err != nil {
			return err
		}
	}
	rejections := ObjectErrors(p.Err)
	switch {
	case p.Purpose == Correct: // An object that cannot be corrected does not hold up the others.
		return nil
	case p.Purpose == Check && len(rejections) > 0 && !slices.ContainsFunc(rejections, func(e *diff.ObjectError) bool { return !HookMayCure(e) }):
		return nil
	}
	return p.Err
}

// ObjectErrors returns the failures inside a joined error.
func ObjectErrors(err error) (all []*diff.ObjectError) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, e := range joined.Unwrap() {
			all = append(all, ObjectErrors(e)...)
		}
	} else if one, ok := errors.AsType[*diff.ObjectError](err); ok {
		all = append(all, one)
	}
	return all
}

// intended announces a plan's writes. After a crash each object may hold its old or its attempted manifest.
type intended struct{ Plan *Planned }

func (e intended) change(r *record.Record) {
	inventory := ownInventory(r)
	for _, c := range e.Plan.Changes {
		if c.Action != diff.Unchanged {
			inventory[c.Desired.Ref.ID()] = c.intent()
		}
	}
	if e.Plan.Namespace != "" {
		r.Namespace = &record.Created{Name: e.Plan.Namespace}
		r.Decorated = record.Decoration{}
	}
	if e.Plan.Decorates {
		r.Decorated = DecorationOf(r).attempt()
	}
	for _, warning := range e.Plan.Warnings {
		if e.Plan.Purpose == Objects && r.Operation != nil && !slices.Contains(r.Operation.Warnings, warning) {
			op := ownOperation(r)
			op.Warnings = append(slices.Clip(op.Warnings), warning)
		}
	}
}

func (intended) learn(f *Facts) { f.Intended = true }

// Applied answers Apply. An executor that fails sends it all the same, with what did happen.
type Applied struct {
	Plan *Planned
	// Results has one for each of the plan's changes, or is nil if nothing was sent.
	Results []Result
	// Namespace is set if the plan's namespace was created.
	Namespace *record.Created
	// Decorated is what the namespace now has, if that is known, and Redecorated says that this took a write.
	Decorated   *record.Decoration
	Redecorated bool
	// At is when the last write was answered. It is zero if the plan was not carried out in full.
	At time.Time
}

func (e Applied) change(r *record.Record) {
	inventory := ownInventory(r)
	for i, c := range e.Plan.Changes {
		id := c.Desired.Ref.ID()
		switch result := e.result(i); {
		case result.Entry != nil:
			inventory[id] = *result.Entry
		case result.Uncertain: // The intent stands.
		case c.Held != nil:
			inventory[id] = *c.Held
		default:
			delete(inventory, id)
		}
	}
	if e.Namespace != nil {
		r.Namespace = e.Namespace
	}
	if e.Decorated != nil {
		r.Decorated = *e.Decorated
	}
	if e.Plan.Purpose == Objects && r.Operation != nil {
		ownOperation(r).Applied = e.At
	}
}

func (e Applied) result(i int) Result {
	if e.Results == nil {
		return Result{}
	}
	return e.Results[i]
}

func (e Applied) learn(f *Facts) {
	f.Plan = nil
	f.Intended = false
	f.Done[e.Plan.Purpose] = !e.At.IsZero()
	f.Objects = nil
	f.Judged = false
	f.Outdated = true
	if e.Plan.Purpose == Correct {
		f.Fights = afterCorrection(f.Fights, e, f.Now)
	}
}
