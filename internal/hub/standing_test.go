package hub

import (
	"errors"
	"strings"
	"testing"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// answer has the clusters, or the given ones, report on shop-a as an agent that has run c1 would.
func (w *world) answer(verdict status.Bundle, clusters ...string) {
	w.pass("shop-a")
	if len(clusters) == 0 {
		clusters = []string{"canary", "prod"}
	}
	for _, cluster := range clusters {
		verdict.Commit, verdict.History = w.deployed["shop-a"][cluster].Spec.Grant.Commit, []api.Revision{{Commit: "c1"}}
		w.report("shop-a", verdict, cluster)
	}
}

func TestStandingLabelsAndReadinessAgree(t *testing.T) {
	sync := func(w *world) { w.bundles["shop-a"].Spec.ForceSyncGeneration++ }
	spoilWindow := func(w *world) { w.closeWindow(); w.clusters["prod"].Spec.MaintenanceWindows[0].TimeZone = "Mars/Base" }
	canaryFollows := func(w *world) { w.answer(ready, "canary") }
	all := func(verdict status.Bundle) func(*world) { return func(w *world) { w.answer(verdict) } }
	change, remove, closeWindow := (*world).changeA, (*world).removeA, (*world).closeWindow
	rollBack := func(w *world) { w.rollBack("shop-a", "c1") }
	waits := status.Bundle{Failure: errors.New("dependent bundle(s) are not ready"), Reason: api.WaitDependency}
	later := func(w *world) { w.now = w.now.Add(time.Hour) }
	type steps = []func(*world)
	for name, c := range map[string]struct {
		given steps
		// differs and says are about prod. labels are those of the history, and applied counts the clusters that run the rollout's commit.
		differs, says, labels string
		applied               int
		phase                 api.RolloutPhase
	}{
		"at rest":                   {nil, "", "", "Current", 2, api.Complete},
		"granted":                   {steps{change}, "runs c1, should run c2 (Applying)", "not yet reported", "Rolling out, Still running", 0, api.Progressing},
		"applied":                   {steps{change, all(ready)}, "", "", "Current, Was good", 2, api.Complete},
		"a broken template":         {steps{change, all(erring)}, "runs c1, should run c2 (Failed)", "rejected", "Failed, Still running", 0, api.Progressing},
		"which is mended":           {steps{change, all(erring), change, all(ready)}, "", "", "Current, Failed, Was good", 2, api.Complete},
		"a broken fleet.yaml":       {steps{func(w *world) { w.commit("shop", "a/fleet.yaml", "{") }}, "runs c1, should run c2 (Failed)", "fleet.yaml", "Current", 2, api.Failed},
		"a closed window":           {steps{closeWindow, change, canaryFollows}, "runs c1, should run c2 (Window)", "the change waits for a maintenance window, which opens at", "Held, Still running", 1, api.Held},
		"a malformed window":        {steps{spoilWindow, change, canaryFollows}, "runs c1, should run c2 (InvalidWindow)", "Mars/Base", "Held, Still running", 1, api.Held},
		"a window holds a sync":     {steps{closeWindow, sync, canaryFollows}, "runs c1, should apply it again (Window)", "the sync waits", "Held", 1, api.Held},
		"a window holds a removal":  {steps{closeWindow, remove}, "runs c1, should be removed (Window)", "the removal waits", "Removing the bundle, Still running", 0, api.Progressing},
		"a bad one holds a removal": {steps{spoilWindow, remove}, "runs c1, should be removed (InvalidWindow)", "Mars/Base", "Removing the bundle, Still running", 0, api.Progressing},
		"a pause":                   {steps{func(w *world) { w.bundles["shop-a"].Spec.Paused = true }, change}, "runs c1, should run c2 (Paused)", "pause", "Held, Still running", 0, api.Held},
		"a canary":                  {steps{func(w *world) { w.commit("shop", "a/fleet.yaml", canaryFirst, "a/x.yaml", "2") }}, "runs c1, should run c2 (Rollout)", "has not reached", "Rolling out, Still running", 0, api.Progressing},
		"a rollback":                {steps{change, all(ready), rollBack, all(ready)}, "runs c1, git has c2 (RolledBack)", "by hand", "Rolled back, Restored", 2, api.RolledBack},
		"a commit after a rollback": {steps{change, all(ready), rollBack, all(ready), change, all(ready)}, "", "", "Current, Rolled back, Was good", 2, api.Complete},
		"a dependency, for an hour": {steps{change, all(waits), later}, "runs c1, should run c2 (Dependency)", "not ready", "Held, Still running", 0, api.Held},
		"its end starts the clock":  {steps{change, all(waits), later, all(applying)}, "runs c1, should run c2 (Applying)", "a hook", "Rolling out, Still running", 0, api.Progressing},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.answer(ready)
			for _, step := range c.given {
				step(w)
				w.pass("shop-a")
			}
			s := w.pass("shop-a").status
			standing := status.StandingOf(w.deployed["shop-a"]["prod"], w.bundles["shop-a"])
			if got := status.Difference(standing); got != c.differs || !strings.Contains(standing.Message, c.says) {
				t.Errorf("prod %q and says %q, want %q and %q", got, standing.Message, c.differs, c.says)
			}
			var labels []string
			for i := range s.History {
				labels = append(labels, string(status.LabelOf(s, i, status.StillRuns(w.deployed["shop-a"]["prod"], w.bundles["shop-a"], i))))
			}
			if got := strings.Join(labels, ", "); got != c.labels || s.Rollout.Applied() != c.applied || s.Rollout.Phase != c.phase {
				t.Errorf("it is %s with %d applied, and labelled %q", s.Rollout.Phase, s.Rollout.Applied(), got)
			}
			if isReady := s.Display.State == string(api.Ready); isReady != (c.differs == "") {
				t.Errorf("the Bundle is %s", s.Display.State)
			}
			if again := w.pass("shop-a"); len(again.changes) > 0 {
				t.Error("another pass writes again")
			}
		})
	}
}
