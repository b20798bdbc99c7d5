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
	hook    bool
	// uncertain is set while a write may have happened without an answer.
	uncertain bool
	done      bool
	answer    *object.Object
}

// carryOut sends a plan's writes. The event tells what happened, also if there is an error.
func carryOut(ctx context.Context, p *plan) (core.Applied, error) {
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
	needed := slices.DeleteFunc(slices.Clone(p.tasks), func(t *task) bool { return !p.needs[t.Ref().ID()] })
	if err := w.writeAll(ctx, needed); err != nil {
		return err
	}
	if err := p.decorate(ctx, applied); err != nil { // The namespace may be one of the objects just written.
		return err
	}
	rest := slices.DeleteFunc(slices.Clone(p.tasks), func(t *task) bool { return t.done })
	if err := each(len(rest), func(i int) error { return w.resolve(ctx, rest[i]) }); err != nil {
		return err
	}
	if err := w.writeAll(ctx, rest); err != nil {
		return p.hintAtDepartures(ctx, err, rest)
	}
	return p.decorate(ctx, applied)
}
