package core

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// timeToStart is how long a newer commit waits for a run in which no container has started, and none is known to be stuck.
const timeToStart = time.Minute

// JobPods are all the pods of a Job.
type JobPods struct{ Items []*object.Object }

// IsEarlierJob reports whether an object is a hook's Job that has not ended, and is no run of the
// operation under way. Its pods decide whether the next run waits for it. live may be nil.
func IsEarlierJob(r *record.Record, live *object.Object) bool {
	if live == nil || r.Operation == nil || !object.RefOf(live).Is(object.Job) || health.Outcome(live) != "" {
		return false
	}
	annotations := live.GetAnnotations()
	return annotations["helm.sh/hook"] != "" && !strings.HasPrefix(annotations[RunAnnotation], r.Operation.ID+"/")
}

// awaitLastRun waits for an earlier run of a hook, until its time is up. A migration is neither
// killed half-way nor joined by a second one because a newer commit has arrived. A run that does
// not get started has nothing to lose, and the newer commit may be what mends it.
func awaitLastRun(s *State, h hookRun, last object.Ref) (Step, error) {
	seen, known := s.Facts.Objects[last.ID()]
	switch {
	case !known:
		return watch(s, last), nil
	case seen.Err != nil:
		return note(Failed{fmt.Errorf("the last run of %s: %w", h, seen.Err)}), nil
	case seen.Live == nil || seen.Settled || health.OutcomeOfHook(seen.Live) != "":
		return nil, nil
	}
	created, start := seen.Live.GetCreationTimestamp().Time, startOf(seen)
	overdue := created.Add(timeToStart)
	if start == health.CannotStart || start == health.NotStarted && !s.Facts.Now.Before(overdue) {
		return nil, nil
	}
	step, err := await(s, last, "the last run of "+h.String(), created)
	if is[*FailedError](err) {
		return nil, nil
	}
	if waiting, ok := errors.AsType[AwaitingObject](err); ok && start == health.NotStarted && overdue.Before(waiting.Deadline) {
		waiting.Deadline = overdue
		return nil, waiting
	}
	return step, err
}

// replaceLastRun deals with an earlier run that has another name. One that has not started is deleted, as it
// would be under the same name. Otherwise it could yet start, beside this run or after it.
func replaceLastRun(s *State, h hookRun, last object.Ref) (Step, error) {
	if step, err := awaitLastRun(s, h, last); step != nil || err != nil {
		return step, err
	}
	seen := s.Facts.Objects[last.ID()]
	if seen.Live == nil || seen.Settled || health.OutcomeOfHook(seen.Live) != "" || startOf(seen) == health.Started {
		return nil, nil
	}
	h.Ref = last
	step, _ := deleteHook(s, h, gate.CleanUpHook, seen.Live) // One that the gate refuses stays.
	return step, nil
}

// startOf takes a Job whose pods are not known to have started.
func startOf(seen Observation) health.Start {
	switch {
	case object.RefOf(seen.Live).Is(object.Pod):
		return health.StartOfPod(seen.Live)
	case seen.JobPods == nil:
		return health.Started
	}
	return health.StartOfJob(seen.Live, seen.JobPods.Items)
}
