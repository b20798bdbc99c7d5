package hub

import (
	"strings"
	"testing"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// rollBackOn rolls shop-a back on one cluster, in alice's name.
func (w *world) rollBackOn(cluster, to string) {
	b := w.bundles["shop-a"]
	back := &api.Rollback{From: b.Status.Commit, To: to}
	request.Put(b, api.ActionRequest{Action: api.ActionRollback, Request: api.Request{By: "alice"}, Cluster: cluster, Rollback: back})
}

// release changes shop-a, and lets every cluster that gets it become ready.
func (w *world) release(content string) {
	w.commit("shop", "a/x.yaml", content)
	w.settle()
}

func TestARequestForOneClusterLeavesTheOthersAlone(t *testing.T) {
	pause := api.ActionRequest{Action: api.ActionPause, Cluster: "prod"}
	sync := api.ActionRequest{Action: api.ActionSync, Cluster: "prod", Count: 1}
	syncsProd := func(_ *world, p *pass) bool {
		return len(p.changes) == 1 && p.changes[0].cluster.Name == "prod" && p.changes[0].grant.Sync == 1
	}
	setBack := func(w *world) {
		w.release("2")
		w.rollBackOn("prod", "c1")
		w.settle()
	}
	decideAll(t, map[string]decision{
		"a pause of the bundle": {
			given:  func(w *world) { request.Put(w.bundles["shop-a"], pause); w.release("2") },
			grants: "c2, c1 paused held", phase: api.Held, says: "prod to be resumed",
			check: func(_ *world, p *pass) bool { return strings.HasPrefix(p.status.Display.Held, "paused on prod") },
		},
		"a pause of the repository": {
			given:  func(w *world) { request.Put(w.gitRepos["shop"].GitRepo, pause); w.release("2") },
			grants: "c2, c1 paused held",
		},
		"a pause of another bundle": {given: func(w *world) { request.Put(w.bundles["shop-b"], pause); w.release("2") }, grants: "c2, c2"},
		"a sync of the bundle":      {given: func(w *world) { request.Put(w.bundles["shop-a"], sync) }, grants: "c1, c1", check: syncsProd},
		"a sync of the repository":  {given: func(w *world) { request.Put(w.gitRepos["shop"].GitRepo, sync) }, grants: "c1, c1", check: syncsProd},
		"a rollback begins": {
			given:  func(w *world) { w.release("2"); w.rollBackOn("prod", "c1") },
			grants: "c2, c1", phase: api.Progressing,
		},
		"a rollback holds": {
			given: setBack, grants: "c2, c1", phase: api.Held, says: "rollback by hand to c1, on prod",
			check: func(w *world, p *pass) bool {
				d := w.deployed["shop-a"]["prod"]
				standing := status.StandingOf(d, w.bundles["shop-a"])
				return d.Spec.Grant.Rollback && p.status.History[0].Rejected.By == "alice" && standing.Wanted == "c2" && standing.Reason == api.WaitCommit
			},
		},
		"it outlasts a restart and a commit to another bundle": {
			given:  func(w *world) { setBack(w); w.restart(); w.commit("shop", "b/x.yaml", "2") },
			grants: "c2, c1",
		},
		"a commit to the bundle ends it": {given: func(w *world) { setBack(w); w.release("3") }, grants: "c3, c3", phase: api.Complete},
		"it deletes only what the undone commit created": {
			given:  func(w *world) { setBack(w); w.report("shop-a", retaining, "prod") },
			grants: "c2, c1 UndoneOnly",
		},
		"a canary that is rolled back does not let the commit through": {
			given: func(w *world) {
				w.commit("shop", "a/x.yaml", "2", "a/fleet.yaml",
					"rolloutStrategy: {minReadySeconds: 0, partitions: [{clusterName: canary}, {clusterName: prod}]}")
				w.report("shop-a", erring, "canary")
				w.rollBackOn("canary", "c1")
				w.settle()
			},
			grants: "c1, c1 held",
		},
		"a commit that cannot be read holds up only that cluster": {
			given: func(w *world) {
				w.commit("shop", "a/x.yaml", "2")
				w.pass("shop-a")
				w.forcePush("c1")
				w.rollBackOn("prod", "c1")
				w.settle()
			},
			grants: "c2, c2 held", says: "cannot be carried out",
		},
		"a removed bundle returns to one cluster": {
			given: func(w *world) {
				w.commit("shop", "a/x.yaml", "", "a/fleet.yaml", "")
				w.pass("shop-a")
				w.rollBackOn("prod", "c1")
			},
			grants: "c2 remove All, c1", check: func(_ *world, p *pass) bool { return !p.gone },
		},
	})
}

func TestAutoRollbackPassesOverWhatWasRolledBackByHand(t *testing.T) {
	// c2 to c4 complete, and c5 fails.
	after := func(byHand func(w *world)) func(*world) {
		return func(w *world) {
			w.commit("shop", "a/fleet.yaml", "rolloutStrategy: {autoRollback: true, minReadySeconds: 0}", "a/x.yaml", "2")
			w.settle()
			w.release("3")
			w.release("4")
			byHand(w)
			w.commit("shop", "a/x.yaml", "5")
			w.report("shop-a", erring)
			w.pass("shop-a")
			w.now = w.now.Add(time.Hour)
		}
	}
	decideAll(t, map[string]decision{
		"on all clusters":       {given: after(func(w *world) { w.rollBack("shop-a", "c3"); w.settle() }), grants: "c3, c3"},
		"on one cluster":        {given: after(func(w *world) { w.rollBackOn("prod", "c3"); w.settle() }), grants: "c3, c3"},
		"past another revision": {given: after(func(w *world) { w.rollBack("shop-a", "c2"); w.settle() }), grants: "c2, c2"},
		"just before a commit":  {given: after(func(w *world) { w.rollBack("shop-a", "c3") }), grants: "c3, c3"},
		"unless that was undone": {
			given: after(func(w *world) {
				w.rollBack("shop-a", "c2")
				w.settle()
				w.bundles["shop-a"].Spec.Rollback = nil
				w.settle()
			}),
			grants: "c4, c4",
			check:  func(_ *world, p *pass) bool { return strings.Contains(p.status.Display.Held, "by autoRollback at") },
		},
	})
}
