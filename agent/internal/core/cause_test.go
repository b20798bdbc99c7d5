package core

import (
	"testing"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

func TestAHookRemembersItsCause(t *testing.T) {
	h := hookRun{op: &record.Operation{ID: "op"}, key: "pre-install/0"}
	for name, c := range map[string]struct {
		outcome string
		ready   int64
		pods    *health.Pods
		want    string
	}{
		"another failure":      {pods: &health.Pods{Cause: &health.Cause{Reason: "new"}}, want: "new"},
		"its pod is gone":      {outcome: health.Failed, pods: &health.Pods{}, want: "old"},
		"between two attempts": {pods: &health.Pods{}, want: "old"},
		"its pods are unread":  {ready: 1, want: "old"},
		"it runs after all":    {ready: 1, pods: &health.Pods{}},
		"it has succeeded":     {outcome: health.Complete},
	} {
		job := object.Ref{APIVersion: "batch/v1", Kind: "Job", Name: "migrate"}.Empty()
		job.SetAnnotations(map[string]string{RunAnnotation: h.mark()})
		job.Object["status"] = map[string]any{"startTime": "2026-01-01T00:00:00Z", "active": int64(1), "ready": c.ready}
		if got := causeOfRun(h, record.HookRun{Outcome: c.outcome, Cause: "old"}, Observation{Live: job, Pods: c.pods}); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
