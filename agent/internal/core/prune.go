package core

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

const (
	// pollLimit is how long a deletion waits for the other repositories, so that a dead server freezes nobody else.
	pollLimit = 20 * time.Second
	// Conflicts bounds how often a deletion is decided again because its object has changed.
	Conflicts = 8
)

// candidate is a retired object with the gate's answer.
type candidate struct {
	entry record.Entry
	live  *object.Object
	// err says why it cannot be read, surveyed or deleted.
	err    error
	permit gate.Permit
	gate.Verdict
}

// prune takes the retired objects through the gate, and deletes those that pass in the reverse order of writing.
func prune(s *State) (Step, error) {
	f := &s.Facts
	retired := retiredOf(&s.Record)
	if f.Pruned || len(retired) > 0 && Backoff(s) != nil {
		if step := announce(s, f.Finalizing); step != nil {
			return step, nil
		}
		return nil, Backoff(s)
	}
	if step := observe(s, retired); step != nil {
		return step, nil
	}
	candidates := throughGate(s, retired, true)
	if step := announce(s, finalizing(candidates)); step != nil {
		return step, nil
	}
	for _, choose := range []func(*State, []candidate) Step{letObjectsGo, surveyObjects, pollOthers, deleteWave} {
		if step := choose(s, candidates); step != nil {
			return step, nil
		}
	}
	return conclusion(candidates), nil
}

func retiredOf(r *record.Record) (retired []record.Entry) {
	for _, entry := range r.Inventory {
		if entry.Retired {
			retired = append(retired, entry)
		}
	}
	slices.SortFunc(retired, func(a, b record.Entry) int { return a.ID().Compare(b.ID()) })
	return retired
}

func observe(s *State, entries []record.Entry) Step {
	var unseen []object.Ref
	for _, entry := range entries {
		// One that is left after its deletion has to be watched, so that its end brings a turn.
		if seen, known := s.Facts.Objects[entry.ID()]; !known || seen.Live != nil && !seen.Watched {
			unseen = append(unseen, entry.Ref)
		}
	}
	if len(unseen) == 0 {
		return nil
	}
	return Observe{Refs: unseen}
}

// announce ends the bundle's first attempt at its assignment. That comes only once the other bundles
// can know which of its objects need a controller to go, so that none deletes the controller first.
func announce(s *State, finalizing []object.ID) Step {
	f := &s.Facts
	attempted := f.Attempted || !classify(f.obstacle()).busy
	if attempted == f.Attempted && slices.Equal(finalizing, f.Finalizing) {
		return nil
	}
	return note(announced{Attempted: attempted, Finalizing: finalizing})
}

// finalizing returns the objects that are going, or are expected to, and need a controller for that.
func finalizing(candidates []candidate) (ids []object.ID) {
	going := []gate.Outcome{gate.Terminating, gate.Blocked, gate.NeedsSurvey, gate.NeedsPoll, gate.Proven}
	for _, c := range candidates {
		if c.live != nil && gate.NeedsController(c.live) && slices.Contains(going, c.Outcome) {
			ids = append(ids, c.entry.ID())
		}
	}
	return ids
}

// letObjectsGo drops from the inventory what is gone, is no longer the bundle's, or is to outlive it.
func letObjectsGo(s *State, candidates []candidate) Step {
	var e released
	for _, c := range candidates {
		if c.err != nil || c.Outcome != gate.Released && c.Outcome != gate.Spared {
			continue
		}
		if step := leaveToExpire(s, c); step != nil {
			return step
		}
		e.IDs = append(e.IDs, c.entry.ID())
		e.Moved = e.Moved || hasMoved(s, c.entry, c.live)
		if c.live != nil && neighbourOn(s, c.live) == (object.Owner{}) {
			e.Spared = append(e.Spared, status.Departure{Ref: c.entry.Ref, Fate: status.Released, Reason: c.Reason})
		}
	}
	if len(e.IDs) == 0 {
		return nil
	}
	return note(e)
}

// leaveToExpire gives a running hook that outlives its bundle the time to live that it would have got on finishing.
func leaveToExpire(s *State, c candidate) Step {
	abandonedHook := c.entry.DeletePolicies != nil && len(c.entry.Attempted) > 0
	if s.Assignment.Goal != Remove || !abandonedHook || c.live == nil || s.Facts.Expired[c.entry.ID()] {
		return nil
	}
	seconds, set := ttlOf(c.entry.Ref, c.entry.Attempted[0])
	if !set || !s.Facts.Self.Marks(c.live) || health.OutcomeOfHook(c.live) != "" {
		return nil
	}
	return Expire{Ref: c.entry.Ref, UID: c.live.GetUID(), Seconds: seconds}
}

func surveyObjects(_ *State, candidates []candidate) Step {
	var objects []*object.Object
	for _, c := range candidates {
		if c.err == nil && c.Outcome == gate.NeedsSurvey {
			objects = append(objects, c.live)
		}
	}
	if len(objects) == 0 {
		return nil
	}
	return Survey{Objects: objects}
}

func pollOthers(s *State, candidates []candidate) Step {
	if s.Facts.DeletionDue.IsZero() && slices.ContainsFunc(candidates, func(c candidate) bool { return c.Outcome == gate.NeedsPoll }) {
		return Poll{}
	}
	return nil
}

// polled reports whether the other repositories have had their poll for a deletion that is due.
func polled(s *State) bool {
	f := &s.Facts
	timeIsUp := !f.DeletionDue.IsZero() && !f.Now.Before(f.DeletionDue.Add(pollLimit))
	return timeIsUp || f.Coordinator.othersPolled(f.Self.Repo, f.DeletionDue)
}

func deleteWave(_ *State, candidates []candidate) Step {
	permitted := slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return c.err != nil || c.Outcome != gate.Proven })
	for _, wave := range slices.Backward(InWaves(permitted, func(c candidate) object.Ref { return c.entry.Ref })) {
		var step Delete
		for _, c := range wave {
			step.Permits = append(step.Permits, c.permit)
		}
		if len(step.Permits) > 0 {
			return step
		}
	}
	return nil
}

// conclusion says what becomes of the objects that stay in the inventory.
func conclusion(candidates []candidate) Step {
	var e pruned
	var failures []error
	for _, c := range candidates {
		e.Departures = append(e.Departures, c.departure())
		e.AwaitsPolls = e.AwaitsPolls || c.Outcome == gate.NeedsPoll
		e.KeepsDue = e.KeepsDue || c.Outcome == gate.NeedsPoll || c.Outcome == gate.Proven
		if c.err != nil {
			failures = append(failures, &diff.ObjectError{Ref: c.entry.Ref, Err: fmt.Errorf("cannot be pruned: %w", c.err)})
		}
	}
	if len(failures) > 0 {
		return note(e, Failed{errors.Join(failures...)})
	}
	return note(e, forgiven{})
}

func (c candidate) departure() status.Departure {
	d := status.Departure{Ref: c.entry.Ref, Fate: status.Waiting, Reason: c.Reason}
	switch {
	case c.Outcome == gate.Proven:
		d.Fate = status.Delete // Its deletion has failed.
	case c.Outcome == gate.Protected:
		d.Fate = status.Kept
	case c.Outcome == gate.Terminating && !gate.NeedsController(c.live):
		d.Fate = status.Terminating
	}
	return d
}

type announced struct {
	Attempted  bool
	Finalizing []object.ID
}

func (e announced) learn(f *Facts) {
	f.Attempted = e.Attempted
	f.Finalizing = e.Finalizing
}

// released drops entries from the inventory. Spared describes those that still exist, and belong to no bundle now.
type released struct {
	IDs    []object.ID
	Spared []status.Departure
	// Moved is set if another bundle has one of them now. A removal then runs no further hook.
	Moved bool
}

func (e released) change(r *record.Record) {
	if e.Moved && removing(r) {
		abandoned{}.change(r)
		r.DeleteHooks = nil
	}
	inventory := ownInventory(r)
	for _, id := range e.IDs {
		delete(inventory, id)
	}
}

func (e released) learn(f *Facts) { f.Spared = slices.Concat(f.Spared, e.Spared) }

// pruned ends the pruning of a turn.
type pruned struct {
	Departures []status.Departure
	// AwaitsPolls is set while a deletion waits for the other repositories. KeepsDue is set while one
	// may go by the last polls. The next that becomes due otherwise needs polls of its own.
	AwaitsPolls, KeepsDue bool
}

func (e pruned) learn(f *Facts) {
	f.Pruned = true
	f.Departures = e.Departures
	f.AwaitsPolls = e.AwaitsPolls
	f.Kept = map[object.ID]bool{}
	for _, d := range e.Departures {
		if d.Fate == status.Kept {
			f.Kept[d.Ref.ID()] = true
		}
	}
	if !e.KeepsDue && f.Reasons[StageApply] == nil { // A removal that has not got through its hooks keeps its polls too.
		f.DeletionDue = time.Time{}
	}
}

// SurveyDone answers Survey, for each of its objects.
type SurveyDone map[object.ID]Surveyed

func (e SurveyDone) learn(f *Facts) { f.Surveys = merged(f.Surveys, e) }

// Polling answers Poll. Only a poll that begins at or after Since counts.
type Polling struct{ Since time.Time }

func (e Polling) learn(f *Facts) { f.DeletionDue = e.Since }

// Deleted answers Delete, with one Deletion for each permit.
type Deleted []Deletion

// Deletion is what became of one permit.
type Deletion struct {
	Permit gate.Permit
	// Live is the object as it is now, or nil if it is gone.
	Live *object.Object
	// Err says why the server refused. Stale is set if that was because the object had changed, so that the gate decides again.
	Err   error
	Stale bool
}

func (e Deleted) learn(f *Facts) {
	f.Objects = merged(f.Objects, nil)
	f.Undeleted = merged(f.Undeleted, nil)
	f.Conflicts = merged(f.Conflicts, nil)
	for _, d := range e {
		id := object.RefOf(d.Permit.Object()).ID()
		f.Conflicts[id]++
		if d.Err != nil && (!d.Stale || f.Conflicts[id] >= Conflicts) {
			f.Undeleted[id] = d.Err
			continue
		}
		f.Objects[id] = Observation{Live: d.Live, Settled: f.Objects[id].Settled}
	}
}
