package core

import (
	"time"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// causeOf returns what is wrong with the pods of an awaited object, or "". As with Helm, a CronJob's runs hold up no upgrade.
func causeOf(s *State, ref object.Ref) string {
	pods := s.Facts.Objects[ref.ID()].Pods
	if pods == nil || pods.Cause == nil || ref.Is(health.CronJob) {
		return ""
	}
	return pods.Cause.String()
}

// causeOfRun returns the cause to remember for a hook. The last one stands until the hook is seen to
// work, because a Job that restarts on failure deletes its pod when it gives up.
func causeOfRun(h hookRun, run record.HookRun, seen Observation) string {
	switch {
	case run.Outcome == health.Complete:
		return ""
	case seen.Pods == nil || !h.is(seen.Live):
		return run.Cause
	case seen.Pods.Cause != nil:
		return seen.Pods.Cause.String()
	case run.Outcome == "" && health.Of(seen.Live, nil).Ready():
		return ""
	}
	return run.Cause
}

func withCause(text, cause string) string {
	if cause == "" {
		return text
	}
	return text + " (" + cause + ")"
}

// nextLook returns when an awaited object's pods are due to be read again, or the deadline if that comes first.
func nextLook(s *State, ref object.Ref, deadline time.Time) time.Time {
	if pods := s.Facts.Objects[ref.ID()].Pods; pods != nil && !pods.Expires.IsZero() && pods.Expires.Before(deadline) {
		return pods.Expires
	}
	return deadline
}
