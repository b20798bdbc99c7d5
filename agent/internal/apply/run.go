package apply

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// task is a step of a plan on its way.
type task struct {
	diff.Step
	change core.Change
	// permit allows the deletion in a recreate.
	permit gate.Permit
	// patient is set when something that the object needs has only just been written.
	patient bool
	// objected is set when admission has refused the object, and the plan changes what may have objected.
	objected bool
	// last is set when the live object is being deleted. The others are written without waiting for that.
	last bool
	hook bool
	// uncertain is set while a write may have happened without an answer.
	uncertain bool
	// deleted is when a recreate saw the old object go.
	deleted time.Time
	done    bool
	answer  *object.Object
}

// carryOut sends a plan's writes. The event tells what happened, also if there is an error.
func carryOut(ctx context.Context, p *plan, announced *core.State) (core.Applied, error) {
	// An object that turns up meanwhile may have come with a namespace that this plan creates.
	p.Record.Namespace = announced.Record.Namespace
	p.Record.Inventory = announced.Record.Inventory
	applied := core.Applied{Plan: p.Planned}
	err := errors.Join(p.uncorrected(), p.send(ctx, &applied))
	if err == nil {
		applied.At = time.Now()
	}
	applied.Results = make([]core.Result, len(p.tasks))
	for i, t := range p.tasks {
		switch {
		case t.answer != nil:
			applied.Results[i] = t.change.Written(p.State, t.Step, t.answer, t.BaselineFrom(t.answer))
		case t.Action == diff.Unchanged:
			applied.Results[i] = t.change.LeftAlone(p.State, t.Step)
		default:
			applied.Results[i].Uncertain = t.uncertain
		}
	}
	return applied, err
}

// uncorrected returns the rejections of a correction, which goes ahead without those objects.
func (p *plan) uncorrected() error {
	if p.Purpose == core.Correct {
		return p.Err
	}
	return nil
}

// send writes first what others need. Then those others are checked, and only then is the rest written.
func (p *plan) send(ctx context.Context, applied *core.Applied) error {
	w := writer{planner: &p.planner, release: p.Record.Release}
	if p.Operation != nil && p.Operation.Release != nil {
		w.release = p.Operation.Release
	}
	if err := p.createNamespace(ctx, applied); err != nil {
		return err
	}
	if err := p.decorate(ctx, applied); err != nil { // The labels come before any pod can start there.
		return err
	}
	err := p.prepare(ctx, w, applied)
	if err != nil && p.liftLateObjections(ctx, err) {
		err = p.prepare(ctx, w, applied)
	}
	if err != nil {
		return err
	}
	rest := p.unsent()
	if err := w.writeAll(ctx, rest); err != nil {
		return p.hintAtDepartures(ctx, err, rest)
	}
	if err := p.decorate(ctx, applied); err != nil {
		return err
	}
	return w.writeAll(ctx, slices.DeleteFunc(slices.Clone(p.tasks), func(t *task) bool { return t.done }))
}

// prepare writes what the deferred tasks need, and then checks those. A needed object that was
// itself refused comes after the others, which may lift the objection.
func (p *plan) prepare(ctx context.Context, w writer, applied *core.Applied) error {
	for _, objected := range []bool{false, true} {
		needed := slices.DeleteFunc(p.unsent(), func(t *task) bool { return !p.needs[t.Ref().ID()] || t.objected != objected })
		if err := w.writeAll(ctx, needed); err != nil {
			return err
		}
		if err := p.decorate(ctx, applied); err != nil { // The namespace may be one of the objects just written.
			return err
		}
		w.lifted = time.Now()
	}
	rest := p.unsent()
	return each(len(rest), func(i int) error { return w.resolve(ctx, rest[i]) })
}

// unsent returns the tasks that are still to be written, but for those that come last.
func (p *plan) unsent() []*task {
	return slices.DeleteFunc(slices.Clone(p.tasks), func(t *task) bool { return t.done || t.last })
}
