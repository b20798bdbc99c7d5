package hub

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// confirm makes a pass, and has clusters report that shop-a is gone but for some objects. It then deletes the spent deployments.
func (w *world) confirm(kept []api.RetainedStatus, clusters ...string) {
	w.pass("shop-a")
	for _, cluster := range clusters {
		d := w.deployed["shop-a"][cluster]
		d.Status = api.BundleDeploymentStatus{
			Removed: true, RetainedStatus: kept, Issued: new(d.Spec.Grant.Issued), ObservedGeneration: d.Generation, Since: new(metav1.NewTime(w.now)),
		}
	}
	w.pass("shop-a")
	for cluster, d := range w.deployed["shop-a"] {
		if isSpent(d) {
			delete(w.deployed["shop-a"], cluster)
		}
	}
}

func (w *world) wait(d time.Duration) { w.now = w.now.Add(d) }

func TestARemovalIsPaced(t *testing.T) {
	soak := strings.Replace(canaryFirst, ": 0", ": 60", 1)
	under := func(strategy string, next func(*world)) func(*world) {
		return func(w *world) {
			w.commit("shop", "a/fleet.yaml", strategy)
			w.settle()
			w.removeA()
			next(w)
		}
	}
	nothing := func(*world) {}
	canaryIsDone := func(w *world) { w.confirm(nil, "canary") }
	soaked := func(w *world) { canaryIsDone(w); w.wait(time.Minute) }
	const canaryOnly, both = "c3 remove All, c1 held", "c3 remove All, c3 remove All"
	decideAll(t, map[string]decision{
		"the canary goes first":        {given: under(soak, nothing), grants: canaryOnly, phase: api.Progressing, says: "canary to finish the removal", check: historyOf("c3 c1+")},
		"it soaks":                     {given: under(soak, canaryIsDone), grants: canaryOnly, state: api.OutOfSync, says: "without the bundle for 1m"},
		"it has soaked":                {given: under(soak, soaked), grants: both},
		"a restart ends no soak":       {given: under(soak, func(w *world) { canaryIsDone(w); clear(w.memories["shop-a"].healthChanges) }), grants: canaryOnly},
		"it does not finish":           {given: under(soak, func(w *world) { w.pass("shop-a"); w.wait(time.Hour) }), grants: canaryOnly, phase: api.Stalled},
		"the canary is paused":         {given: under(soak, func(w *world) { w.clusters["canary"].Spec.Paused = true }), grants: "c1 paused held, c1 held", phase: api.Held},
		"an offline cluster waits":     {given: under(soak, func(w *world) { w.silence(); canaryIsDone(w) }), grants: "c3 remove All, c1"},
		"until the others have soaked": {given: under(soak, func(w *world) { w.silence(); soaked(w) }), grants: both},
		"a budget holds":               {given: under("rolloutStrategy: {maxUnavailable: 1}", nothing), grants: canaryOnly, says: "room to update prod"},
		"and is given back":            {given: under("rolloutStrategy: {maxUnavailable: 1}", canaryIsDone), grants: "c3 remove All"},
		"an unlisted cluster is last":  {given: under("rolloutStrategy: {partitions: [{clusterName: canary}]}", canaryIsDone), grants: canaryOnly},
		"and has its turn":             {given: under("rolloutStrategy: {partitions: [{clusterName: canary}]}", soaked), grants: both},
		"the GitRepo is deleted":       {given: under(soak, (*world).deleteRepo), grants: "remove All, remove All"},
		"every cluster confirms":       {given: under(soak, func(w *world) { soaked(w); w.confirm(nil, "prod") }), phase: api.Complete},
		"a doubt forgets no soak": {
			given: under(soak, func(w *world) {
				canaryIsDone(w)
				w.commit("shop", "b/fleet.yaml", "{")
				w.confirm(nil)
				w.commit("shop", "b/fleet.yaml", "{}")
			}),
			grants: canaryOnly,
		},
		"a commit lets every cluster go": {
			given:  func(w *world) { w.commit("shop", "a/fleet.yaml", soak+"\noverrideTargets: [{clusterName: nobody}]") },
			grants: "c2 remove All, c1 held", phase: api.Progressing,
		},
	})
}

func TestARemovalIsUndone(t *testing.T) {
	after := func(next func(*world)) func(*world) {
		return func(w *world) { w.removeA(); w.confirm(nil, "canary", "prod"); next(w) }
	}
	back := func(w *world) { w.rollBack("shop-a", "c1"); w.settle() }
	stays := func(_ *world, p *pass) bool { return !p.gone }
	isRollback := func(w *world, _ *pass) bool { return w.deployed["shop-a"]["prod"].Spec.Grant.Rollback }
	decideAll(t, map[string]decision{
		"its history stays":        {given: after(func(*world) {}), phase: api.Complete, check: func(w *world, p *pass) bool { return !p.gone && isOnlyHistory(w.bundles["shop-a"]) }},
		"but not for ever":         {given: after(func(w *world) { w.wait(rollbackPeriod) }), check: func(_ *world, p *pass) bool { return p.gone }},
		"nor beyond its GitRepo":   {given: after((*world).deleteRepo), check: func(_ *world, p *pass) bool { return p.gone }},
		"a typo elsewhere":         {given: after(func(w *world) { w.commit("shop", "b/fleet.yaml", "{") }), state: api.Ready, check: stays},
		"it is rolled back":        {given: after(back), grants: "c1, c1", phase: api.RolledBack, check: isRollback},
		"that does not expire":     {given: after(func(w *world) { back(w); w.wait(rollbackPeriod) }), grants: "c1, c1", check: stays},
		"another commit leaves it": {given: after(func(w *world) { back(w); w.commit("shop", "b/x.yaml", "1") }), grants: "c1, c1", phase: api.RolledBack},
		"the rollback is undone":   {given: after(func(w *world) { back(w); w.bundles["shop-a"].Spec.Rollback = nil }), grants: "c2 remove All, c2 remove All"},
		"the folder returns":       {given: after(func(w *world) { w.commit("shop", "a/fleet.yaml", "{}", "a/x.yaml", "1") }), grants: "c3, c3", check: historyOf("c3 c2 c1+")},
	})
}

func TestWhatIsKeptOutlivesItsBundle(t *testing.T) {
	claim := []api.RetainedStatus{{Reason: "it holds data"}}
	after := func(next func(*world)) func(*world) {
		return func(w *world) { w.removeA(); w.confirm(nil, "canary"); w.confirm(claim, "prod"); next(w) }
	}
	const left = "c2 remove All"
	isListed := func(w *world, p *pass) bool {
		listed := leftoversOf([]api.BundleDeployment{*w.deployed["shop-a"]["prod"]})
		return slices.Equal(listed, []api.RetainedStatus{{Cluster: "prod", Reason: "it holds data"}}) && p.status.Summary.DesiredReady == 0
	}
	decideAll(t, map[string]decision{
		"it counts nowhere":     {given: after(func(*world) {}), grants: left, phase: api.Complete, check: isListed},
		"it keeps the Bundle":   {given: after(func(w *world) { w.wait(rollbackPeriod) }), grants: left, check: func(_ *world, p *pass) bool { return !p.gone }},
		"but not the GitRepo":   {given: after((*world).deleteRepo), grants: left, check: func(_ *world, p *pass) bool { return p.gone }},
		"it is deleted":         {given: after(func(w *world) { w.confirm(nil, "prod") })},
		"the bundle comes back": {given: after(func(w *world) { w.commit("shop", "a/fleet.yaml", "{}") }), grants: "c3, c3"},
	})
}

func TestAListingOutdatesAGrant(t *testing.T) {
	to := member{Cluster: &api.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "prod", Generation: 2}}}
	for name, c := range map[string]struct {
		listed map[string]int64
		grant  *api.Grant
		want   bool
	}{
		"the cache is current":      {map[string]int64{"prod": 2}, &api.Grant{}, false},
		"it lacks a change":         {map[string]int64{"prod": 3}, &api.Grant{}, true},
		"to another cluster":        {map[string]int64{"prod": 2, "canary": 3}, &api.Grant{}, false},
		"it is newer than the list": {nil, &api.Grant{}, false},
		"only a mark is written":    {map[string]int64{"prod": 3}, nil, false},
	} {
		if got := (listing{generations: c.listed}).outdates([]change{{cluster: to, grant: c.grant}}); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
