package core

import (
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// Rendering is the render for the present inputs. It is kept until it has been applied.
type Rendering struct {
	// Serial changes whenever a render is dropped. An event with another is about one that nobody waits for.
	Serial int
	// Running is set while an executor works on it, and Slow once that has taken a while.
	Running, Slow bool
	// Progress is what Coordinator.Progress was when it started.
	Progress int
	// Paused is set if it started during a pause. By the end of that, what it saw of the cluster is out of date.
	Paused bool
	// Provisional is set if it started before its dependencies were ready.
	Provisional bool
	// Known is what has to be hidden of it, once there is any output.
	Known *redact.Known

	// Operation is the result, and Inheritance a release that it has to take over.
	Operation   *record.Operation
	Inheritance *Inheritance
}

func readInputs(s *State) (Step, error) {
	a := &s.Assignment
	switch {
	case a.Goal != Deploy || s.Facts.InputsRead:
		return nil, nil
	case a.Invalid != nil:
		return nil, a.Invalid
	case failure(s) != nil:
		return nil, failure(s)
	}
	return ReadInputs{}, nil
}

// render finds the operation that the assignment asks for, and tells the other bundles what this one wants.
func render(s *State) (Step, error) {
	r, a, f := &s.Record, &s.Assignment, &s.Facts
	switch {
	case a.Goal != Deploy && (f.Render.Running || f.Render.Operation != nil):
		return note(renderDropped{}), nil
	case a.Hold != nil:
		return declare(s, inDoubt(s, Unknown), a.Hold)
	case a.Goal == Enforce:
		return declare(s, declared{Certainty: Known, Operation: r.Operation, Recorded: true}, nil)
	case a.Goal == Remove:
		return letGo(s)
	case f.Reasons[StageInputs] != nil:
		return declare(s, inDoubt(s, Unknown), nil)
	case removing(r):
		return note(abandoned{}), nil // The bundle is back in git.
	case r.Operation != nil && r.Operation.Sealed && r.Operation.Inputs != f.Inputs:
		step, err := conclude(s)
		if step != nil {
			return step, nil
		}
		return declare(s, inDoubt(s, Unknown), &ClusterError{err})
	case rejectionIsOver(s):
		return note(rejectionLifted{}), nil
	case f.Render.Paused && !r.Options.Paused, isApplied(s) && (f.Render.Running || f.Render.Operation != nil):
		return note(renderDropped{}), nil
	case mayReclaim(s):
		return note(reapplied{}), nil
	case isApplied(s):
		return declare(s, declared{Certainty: Known, Recorded: true}, nil)
	case pending(s) != nil: // A paused bundle lets go of nothing.
		return declare(s, declared{Certainty: Known, Operation: pending(s), Recorded: r.Options.Paused}, nil)
	case isRevert(s):
		return note(Rendered{Serial: f.Render.Serial, Operation: revert(s)}), nil
	}
	return startRender(s)
}

func startRender(s *State) (Step, error) {
	f := &s.Facts
	last := f.Retries[StageRender].Err
	switch {
	case f.Render.Running && last != nil: // A retry goes on showing the failure.
		return declare(s, inDoubt(s, Unknown), last)
	case f.Render.Running:
		return declare(s, inDoubt(s, Pending), Applying{Commit: s.Assignment.Commit, Slow: f.Render.Slow})
	case Backoff(s) != nil:
		return declare(s, inDoubt(s, Unknown), last)
	}
	if !s.Assignment.Chart {
		return Render{}, nil
	}
	// A chart may look at what its dependencies bring. But one of them may be waiting to hear whether the chart still wants an object.
	step, unmet := dependencies(s)
	switch {
	case step != nil:
		return step, nil
	case unmet != nil && !claimsOf(s).holdsWhatOthersWant():
		return declare(s, inDoubt(s, Unknown), &ClusterError{unmet})
	}
	return Render{Provisional: unmet != nil, Predecessors: predecessors(s)}, nil
}

// pending returns the operation for the present inputs that is still to be completed, or nil.
func pending(s *State) *record.Operation {
	if op := s.Record.Operation; op != nil && op.Inputs == s.Facts.Inputs {
		return op
	}
	return s.Facts.Render.Operation
}

// isApplied reports whether the present inputs have been applied, or have been tried and undone.
func isApplied(s *State) bool {
	r, inputs := &s.Record, s.Facts.Inputs
	return r.Operation == nil && !r.Unfinished && (r.Inputs == inputs || r.Rejected != nil && r.Rejected.Inputs == inputs)
}

// rejectionIsOver reports whether git has returned to the last good render, or has changed the terms of the one that was undone.
func rejectionIsOver(s *State) bool {
	r, inputs := &s.Record, s.Facts.Inputs
	if r.Rejected == nil {
		return false
	}
	newTerms := r.Rejected.Inputs == inputs && r.Rejected.Terms != record.Terms(r.Options)
	return newTerms || r.Inputs == inputs && isApplied(s)
}

// isRevert reports whether git has returned to the last good render of a chart while a later one is half applied.
func isRevert(s *State) bool {
	r := &s.Record
	return r.Inputs == s.Facts.Inputs && r.Operation != nil && r.Operation.Previous != nil && r.Release != nil
}

// revert takes the objects from the record, because rendering again would change the chart's random values.
func revert(s *State) *record.Operation {
	r := &s.Record
	return &record.Operation{
		ID: object.Digest([]byte(r.Operation.ID)), Inputs: r.Inputs, Commit: s.Assignment.Commit,
		Desired: r.Operation.Previous, Previous: r.Operation.Previous, Hooks: r.DeleteHooks,
		Sensitive: r.Sensitive, Warnings: r.Warnings, Release: r.Release, Answers: r.Answers, Pinning: r.Pinning,
	}
}

// InputsRead answers ReadInputs.
type InputsRead struct {
	Inputs string
	// Outdated is set when the render that waits to be applied got answers that no longer hold.
	Outdated bool
}

func (e InputsRead) learn(f *Facts) {
	f.InputsRead = true
	if f.Inputs != e.Inputs || e.Outdated {
		f.Inputs = e.Inputs
		renderDropped{}.learn(f)
	}
}

type renderDropped struct{}

func (renderDropped) learn(f *Facts) {
	f.Render = Rendering{Serial: f.Render.Serial + 1}
	f.Retries[StageRender] = Retry{}
	f.Retries[StageApply] = Retry{}
	f.Secrecy++
}

// renderAgain replaces a provisional render.
type renderAgain struct{}

func (renderAgain) learn(f *Facts) {
	renderDropped{}.learn(f)
	f.Stage = StageRender
}

// RenderStarted answers Render.
type RenderStarted struct{ Paused, Provisional bool }

func (e RenderStarted) learn(f *Facts) {
	f.Render.Running = true
	f.Render.Slow = false
	f.Render.Paused = f.Render.Paused || e.Paused
	f.Render.Provisional = f.Render.Provisional || e.Provisional
	f.Render.Progress = f.Progress
}

// RenderSlow says that a render has been running for long enough to be shown.
type RenderSlow struct{ Serial int }

func (e RenderSlow) learn(f *Facts) {
	if e.Serial == f.Render.Serial {
		f.Render.Slow = true
	}
}

// Rendered ends a render, with an operation or with an error.
type Rendered struct {
	Serial      int
	Operation   *record.Operation
	Inheritance *Inheritance
	Err         error
}

func (e Rendered) learn(f *Facts) {
	if e.Serial != f.Render.Serial {
		return
	}
	f.Render.Running = false
	if e.Err != nil {
		f.Retries[StageRender] = f.Retries[StageRender].after(e.Err, f.Now, f.Render.Progress)
		return
	}
	f.Render.Operation = e.Operation
	f.Render.Inheritance = e.Inheritance
	f.Secrecy++
}

type rejectionLifted struct{ onlyRecorded }

func (rejectionLifted) change(r *record.Record) { r.Rejected = nil }
