package hub

import (
	"testing"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/hub/rollout"
)

func TestAHubThatHasJustStartedWaitsForReportsBeforeItRollsBack(t *testing.T) {
	started := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	p := &pass{started: started, now: started.Add(time.Second), status: api.BundleStatus{History: []api.Revision{{}, {Good: true}}}}
	strategy := &bundle.RolloutStrategy{AutoRollback: true}
	var decision rollout.Decision
	if p.mayRollBack(strategy, &decision) || !decision.Recheck.Equal(started.Add(rollout.CatchingUp)) {
		t.Fatalf("it rolls back at once, or looks again at %s", decision.Recheck)
	}
	if p.now = decision.Recheck; !p.mayRollBack(strategy, &decision) {
		t.Error("it still waits when the time is up")
	}
}
