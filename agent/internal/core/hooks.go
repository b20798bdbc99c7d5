package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// runHooks takes the hooks of a phase as far as it can without waiting. Each runs once in an operation.
func runHooks(s *State, op *record.Operation, phase string) (Step, error) {
	runs := hooksAt(op, phase)
	if step := reopen(s, runs); step != nil {
		return step, nil
	}
	for i, h := range runs {
		step, verdict := runHook(s, h)
		if step == nil {
			step = expire(s, h)
		}
		if step == nil && h.run().Outcome == health.Failed {
			return afterFailure(s, runs[:i+1], verdict)
		}
		if step != nil || verdict != nil {
			return step, verdict
		}
	}
	// Later hooks may need earlier ones, such as their ServiceAccount, so none goes before all are done.
	return discardHooks(s, runs, hookSucceeded), nil
}

// afterFailure cleans up after the last of the runs, which has failed.
func afterFailure(s *State, runs []hookRun, verdict error) (Step, error) {
	if s.Facts.HookFailure == nil {
		return note(hookFailure{Verdict: verdict}), nil
	}
	last := len(runs) - 1
	if step := discardHooks(s, runs[last:], hookFailed); step != nil {
		return step, nil
	}
	return discardHooks(s, runs[:last], hookSucceeded), s.Facts.HookFailure
}

// look returns a hook's object, or else a step: one that reads it, or one that fails because it cannot be read.
func look(s *State, h hookRun, fresh bool) (Observation, Step) {
	seen, known := s.Facts.Objects[h.Ref.ID()]
	switch {
	case !known && fresh:
		return seen, Observe{Refs: []object.Ref{h.Ref}, Fresh: true, Claims: s.Facts.Coordinator.claimsAbout(s.Facts.Self, h.Ref.ID())}
	case !known:
		return seen, watch(s, h.Ref)
	case seen.Err != nil:
		return seen, note(Failed{fmt.Errorf("%s: %w", h, seen.Err)})
	}
	return seen, nil
}

// reopen forgets a run that was given up and whose object somebody has deleted, so that it runs again.
// What it needs comes back with it: the earlier hooks that were cleaned up, unless they are runs themselves.
func reopen(s *State, runs []hookRun) Step {
	for i, h := range runs {
		if !h.run().GivenUp || h.vanishes() {
			continue
		}
		seen, step := look(s, h, false)
		if step != nil {
			return step
		}
		if seen.Live != nil {
			continue
		}
		keys := []string{h.key}
		for _, earlier := range runs[:i] {
			if !earlier.Ref.RunsToEnd() && earlier.run().UID == "" {
				keys = append(keys, earlier.key)
			}
		}
		return note(hooksReopened{Keys: keys})
	}
	return nil
}

// runHook returns neither a step nor an error once the hook has succeeded.
func runHook(s *State, h hookRun) (Step, error) {
	before, started := h.op.Runs[h.key]
	if before.Outcome == health.Complete {
		return nil, nil
	}
	seen, step := look(s, h, !started)
	switch {
	case step != nil:
		return step, nil
	case !started && h.is(seen.Live): // It was created just before a crash.
		return note(HookStarted{Key: h.key, Live: seen.Live, At: s.Facts.Now, Settled: seen.Settled}), nil
	case !started:
		return startHook(s, h, seen)
	}
	run := before
	if run.Outcome == "" {
		run.Outcome = outcomeOf(h, seen)
		run.Cause = causeOfRun(h, run, seen)
	}
	step, verdict := judgeHook(s, h, run, seen.Live)
	if step != nil {
		return step, nil
	}
	run.GivenUp = run.Outcome != health.Complete && (run.GivenUp || h.is(seen.Live) && is[*FailedError](verdict))
	if run != before {
		return note(hookNoted{Key: h.key, Run: run}), nil
	}
	return nil, verdict
}

// outcomeOf returns "" while a hook runs. One that went before it was seen to end has failed.
func outcomeOf(h hookRun, seen Observation) string {
	departed := seen.Departed
	switch {
	case h.is(seen.Live) && seen.Settled:
		return health.Complete
	case h.is(seen.Live):
		return health.OutcomeOfHook(seen.Live)
	case seen.Live == nil && h.is(departed) && departed.GetUID() == h.run().UID && health.OutcomeOfHook(departed) != "":
		return health.OutcomeOfHook(departed)
	}
	return health.Failed
}

func judgeHook(s *State, h hookRun, run record.HookRun, live *object.Object) (Step, error) {
	again := "to run it again, commit a change or raise forceSyncGeneration"
	if h.op.Event == uninstall {
		again = "to run it again, bring the bundle back and remove it once more"
	}
	switch {
	case run.Outcome == health.Complete:
		return nil, nil
	case run.Outcome != health.Failed:
		return await(s, h.Ref, withCause(h.String(), run.Cause), run.Started)
	case h.is(live):
		if !h.vanishes() && !canReturn(s, h.op) {
			again += ", or delete it"
		}
		why := cmp.Or(run.Cause, strings.Join(health.Of(live, nil).Messages, ", "))
		return nil, &FailedError{fmt.Sprintf("%s failed: %s; %s", h, why, again)}
	case run.GivenUp && (run.UID == "" || h.vanishes()):
		return nil, &FailedError{withCause(h.String()+" failed, and has been removed", run.Cause) + "; " + again}
	}
	return nil, &FailedError{fmt.Sprintf("%s was deleted before it was seen to succeed; %s", h, again)}
}

func startHook(s *State, h hookRun, seen Observation) (Step, error) {
	// The last run has another name if that is generated, or holds the revision or the image's tag.
	if last, found := h.op.Overtaken[h.file()]; found && h.Ref.RunsToEnd() && last.ID() != h.Ref.ID() {
		if step, err := replaceLastRun(s, h, last); step != nil || err != nil {
			return step, err
		}
	}
	if seen.Live != nil {
		if step, err := makeRoom(s, h, seen); step != nil || err != nil {
			return step, err
		}
	}
	if s.Record.Inventory[h.Ref.ID()].DeletePolicies != nil { // The name passes from an abandoned run to this one.
		return note(released{IDs: []object.ID{h.Ref.ID()}}), nil
	}
	return RunHook{Hook: h.Hook, Key: h.key, Event: h.event, Mark: h.mark()}, nil
}

// makeRoom deals with an object that has the hook's name. It returns neither a step nor an error if the hook can be written over it.
func makeRoom(s *State, h hookRun, seen Observation) (Step, error) {
	live, self := seen.Live, s.Facts.Self
	fail := func(err error) (Step, error) {
		return note(Failed{&diff.ObjectError{Ref: h.Ref, Source: h.Source, Err: err}}), nil
	}
	mark, marked := object.OwnerOf(live)
	if holder := s.Facts.Coordinator.claimsAbout(self, h.Ref.ID()).keeper(h.Ref.ID()); holder != nil {
		return fail(&ClaimedError{By: holder.Owner, Wanted: self})
	}
	if seen.ClaimedElsewhere {
		return fail(&ClaimedError{By: mark, Wanted: self})
	}
	if deleted := live.GetDeletionTimestamp(); deleted != nil {
		return await(s, h.Ref, "the last run of "+h.String()+" to end", deleted.Time)
	}
	if step, err := awaitLastRun(s, h, h.Ref); step != nil || err != nil {
		return step, err
	}
	replaceable := h.disposable(beforeCreation) || h.Ref.RunsToEnd() && marked
	switch {
	case !replaceable && h.Ref.RunsToEnd():
		return fail(errors.New("it already exists, so the hook cannot run; delete it, or add before-hook-creation to its helm.sh/hook-delete-policy"))
	case !replaceable:
		return nil, nil
	}
	step, verdict := deleteHook(s, h, gate.ReplaceHook, live)
	if step == nil && (h.Ref.RunsToEnd() || verdict.Outcome == gate.Released) {
		return fail(errors.New(verdict.Reason))
	}
	return step, nil
}

// deleteHook returns a step towards deleting an object with a hook's name, or else the gate's refusal.
func deleteHook(s *State, h hookRun, purpose gate.Purpose, live *object.Object) (Step, gate.Verdict) {
	id, f := h.Ref.ID(), &s.Facts
	if err := errors.Join(f.Surveys[id].Err, f.Undeleted[id]); err != nil {
		return note(Failed{fmt.Errorf("deleting %s: %w", h, err)}), gate.Verdict{}
	}
	// As with Helm, a chart's policy for a hook also covers its own object of that name, which the apply then creates again.
	demand := &gate.Demand{}
	if wanter := f.Coordinator.claimsAbout(f.Self, id).wantedByRival(id); wanter != nil {
		demand.WantedBy = wanter.Owner.Bundle
	}
	permit, verdict := gate.Decide(gate.Request{
		Purpose: purpose, Owner: f.Self, Options: s.Record.Options, Entry: record.Entry{Ref: h.Ref}, Live: live,
		Demand: demand, Order: &gate.Order{}, Survey: f.Surveys[id].Survey,
	})
	switch verdict.Outcome {
	case gate.NeedsSurvey:
		return Survey{Objects: []*object.Object{live}}, verdict
	case gate.Proven:
		return Delete{Permits: []gate.Permit{permit}}, verdict
	}
	return nil, verdict
}

// discardHooks deletes the hooks that have a delete policy, last first. One that the gate refuses stays.
func discardHooks(s *State, runs []hookRun, policy string) Step {
	for _, h := range slices.Backward(runs) {
		run := h.run()
		if !h.disposable(policy) || run.UID == "" {
			continue
		}
		seen, step := look(s, h, true)
		if step == nil && h.is(seen.Live) {
			step, _ = deleteHook(s, h, gate.CleanUpHook, seen.Live)
		}
		if step != nil {
			return step
		}
		run.UID = ""
		return note(hookNoted{Key: h.key, Run: run})
	}
	return nil
}

// expire gives a Job its ttlSecondsAfterFinished once its outcome is stored. With that set from the
// start, it could finish and go during an outage, and nothing would tell whether it had run.
func expire(s *State, h hookRun) Step {
	seconds, set := h.ttl()
	if run := h.run(); !set || run.Outcome == "" || run.UID == "" || s.Facts.Expired[h.Ref.ID()] {
		return nil
	}
	seen, step := look(s, h, false)
	if step != nil || !h.is(seen.Live) || object.At(seen.Live.Object, "spec", TTLField) != nil {
		return step
	}
	return Expire{Ref: h.Ref, UID: seen.Live.GetUID(), Seconds: seconds}
}
