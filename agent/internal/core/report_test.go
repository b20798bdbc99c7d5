package core

import (
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

func TestAnApplyThatEndsUnderALaterCommitIsKnownToRun(t *testing.T) {
	s := newScene(t)
	a := s.commit("web", "ConfigMap/a")
	a.hooks = []record.Hook{hook("Job/migrate", "pre-install")}
	if turn := s.turn(a); a.wait.Reason == nil {
		t.Fatalf("the hook is not waited for: %s", turn)
	}
	a.Assignment.Commit, a.Assignment.Info = "later", api.CommitInfo{Subject: "Change another bundle"}
	s.finish("Job/migrate", "Complete")
	s.turn(a)
	if h := a.Record.History; len(h) != 1 || h[0].Commit != "c1" || h[0].Subject != "" {
		t.Errorf("the history is %+v", h)
	}
	s.assign("web", func(a *Assignment) { a.Goal, a.Deliberate, a.Paused = Remove, true, true })
	s.turn(a)
	if standing := a.wait.Status.Status().Standing; standing.Running != "c1" || !standing.Remove {
		t.Errorf("the standing is %+v", standing)
	}
}
