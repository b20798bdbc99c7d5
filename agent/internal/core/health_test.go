package core

import (
	"errors"
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

func TestAtomicAwaitsPods(t *testing.T) {
	const timeout = time.Minute
	applied := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	ref := object.Ref{APIVersion: "example.com/v1", Kind: "Workload", Namespace: "shop", Name: "web"}
	restarting := health.Pods{Cause: &health.Cause{Pod: "web-0"}}
	trialUntil := func(d time.Duration) health.Pods { return health.Pods{OnTrial: true, Expires: applied.Add(d)} }
	for name, c := range map[string]struct {
		pods           health.Pods
		elapsed, until time.Duration
		fails          bool
	}{
		"steady":                     {},
		"on trial":                   {pods: trialUntil(time.Second), until: time.Second},
		"a trial beyond the timeout": {pods: trialUntil(time.Hour), until: timeout},
		"on trial at the timeout":    {pods: trialUntil(time.Hour), elapsed: timeout},
		"restarting":                 {pods: restarting, until: timeout},
		"restarting at the timeout":  {pods: restarting, elapsed: timeout, fails: true},
	} {
		s := &State{Record: record.Record{Inventory: record.Inventory{ref.ID(): {Ref: ref}}}}
		s.Record.Options.Atomic, s.Record.Options.TimeoutSeconds = true, 60
		s.Facts.Now = applied.Add(c.elapsed)
		s.Facts.Objects = map[object.ID]Observation{ref.ID(): {Live: ref.Empty(), Watched: true, Pods: &c.pods}}
		desired := []record.Desired{{Ref: ref}}
		step, err := awaitReady(s, &record.Operation{Desired: desired, Previous: desired, Applied: applied})
		awaiting, waits := errors.AsType[AwaitingObject](err)
		if is[*FailedError](err) != c.fails || waits != (c.until > 0) || waits && awaiting.Deadline.Sub(applied) != c.until || (step == nil) == (err == nil) {
			t.Errorf("%s: got %v and %#v", name, step, err)
		}
	}
}
