// Package core decides what an agent does next with one bundle. It sends no request, starts no
// goroutine and reads no clock, so every decision can be tested in a table.
//
// A turn is a loop. Next chooses a step from the record, the assignment and the facts. An executor
// carries the step out and answers with events. After folds each event into the record, and
// Facts.After into the facts. The turn ends when Next says Wait.
//
// A turn passes through the stages below, in order. Each has a file of its own, which also holds the
// events that only it causes.
package core

import (
	"errors"

	"github.com/plumbline-gitops/plumbline/internal/record"
)

// Stage is a part of a turn. Each fails, and is retried, without holding up the others.
type Stage int

// The stages.
const (
	StagePrepare Stage = iota
	StageInputs
	StageRender
	StageApply
	StageJudge
	StageCorrect
	StagePrune
	StageCleanUp
	StageTrace
	StageReport
)

// State is the three values that every decision is made from. Nothing changes one in place.
type State struct {
	Record     record.Record
	Assignment Assignment
	Facts      Facts
}

// A decision returns the next step of its stage. Once there is none it returns why the stage could
// go no further, which is nil if it is complete.
type decision func(*State) (Step, error)

var decisions = [StageReport]decision{
	StagePrepare: prepare,
	StageInputs:  readInputs,
	StageRender:  render,
	StageApply:   apply,
	StageJudge:   judge,
	StageCorrect: correct,
	StagePrune:   prune,
	StageCleanUp: cleanUp,
	StageTrace:   trace,
}

// Next chooses the next step of a turn.
func Next(r record.Record, a Assignment, f Facts) Step {
	s := &State{Record: r, Assignment: a.inForce(&r, &f), Facts: f}
	switch {
	case f.Plan != nil:
		return carryOut(s)
	case f.Superseded && f.Stage != StageApply && f.Requested == nil: // What has begun goes on, so that its release or its answer is recorded.
		return Wait{Superseded: true}
	case f.Stage == StageReport:
		return report(s)
	}
	step, reason := decisions[f.Stage](s)
	if step != nil {
		return step
	}
	failure := f.Retries[f.Stage].Err
	retrying := failure != nil && (errors.Is(reason, failure) || classify(reason).busy)
	return note(stageEnded{Reason: reason, Retrying: retrying})
}

// After returns the state that follows an event, and whether its record differs.
func (s State) After(e Event) (next State, dirty bool) {
	s.Record, dirty = After(s.Record, e)
	s.Facts = s.Facts.After(e)
	return s, dirty
}

// stageEnded moves a turn on to its next stage.
type stageEnded struct {
	Reason error
	// Retrying keeps the stage's last failure, and so its backoff.
	Retrying bool
}

func (e stageEnded) learn(f *Facts) {
	ended := f.Stage
	f.Reasons[ended] = e.Reason
	f.Stage++
	if !e.Retrying {
		f.Retries[ended] = Retry{}
	}
	switch {
	case ended == StagePrepare && e.Reason != nil: // Without a record and an account, nothing can be read.
		f.Stage = StageReport
		f.Wants.Certainty = Unknown
		f.Standing = Standing{Attempted: true}
		f.Findings = nil
	case ended == StageApply:
		f.Settled = f.obstacle() == nil
	}
}
