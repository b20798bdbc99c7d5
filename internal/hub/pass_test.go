package hub

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/pruning"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

const (
	canaryFirst = "rolloutStrategy: {minReadySeconds: 0, partitions: [{clusterName: canary}, {clusterName: prod}]}"
	onlyCanary  = "overrideTargets: [{clusterName: canary}]"
	// byLabel gives a cluster with the label ring=two another version.
	byLabel = "targetCustomizations: [{clusterSelector: {matchLabels: {ring: two}}, defaultNamespace: two}]"
)

func (w *world) changeA() { w.commit("shop", "a/x.yaml", fmt.Sprint("version ", len(w.commits))) }
func (w *world) removeA() { w.commit("shop", "a/fleet.yaml", "", "a/x.yaml", "") }
func (w *world) changeBoth() {
	w.commit("shop", "a/x.yaml", fmt.Sprint(w.now), "b/x.yaml", fmt.Sprint(w.now))
}
func (w *world) silence() { w.clusters["prod"].Status.Conditions = nil }
func (w *world) relabel() { w.clusters["prod"].Labels = map[string]string{"ring": "two"} }
func (w *world) closeWindow() {
	w.clusters["prod"].Spec.MaintenanceWindows = []api.MaintenanceWindow{{Schedule: "0 2 * * *", Duration: metav1.Duration{Duration: time.Hour}}}
}

func (w *world) deleteRepo() {
	repo := w.gitRepos["shop"]
	repo.DeletionTimestamp, repo.look = new(metav1.NewTime(w.now)), &look{uninstall: true}
}

func writes(count int) func(*world, *pass) bool {
	return func(_ *world, p *pass) bool { return len(p.changes) == count }
}

func historyOf(commits string) func(*world, *pass) bool {
	return func(_ *world, p *pass) bool {
		var got []string
		for _, r := range p.status.History {
			got = append(got, r.Commit+map[bool]string{true: "+"}[r.Good])
		}
		return strings.Join(got, " ") == commits
	}
}

func TestRoll(t *testing.T) {
	decideAll(t, map[string]decision{
		"nothing has changed":     {given: func(*world) {}, grants: "c1, c1", phase: api.Complete, state: api.Ready, check: writes(0)},
		"a commit changes it":     {given: (*world).changeA, grants: "c2, c2", phase: api.Progressing, state: api.WaitApplied},
		"another bundle changes":  {given: func(w *world) { w.commit("shop", "b/x.yaml", "2") }, grants: "c1, c1", check: historyOf("c1+")},
		"a sync is forced":        {given: func(w *world) { w.bundles["shop-a"].Spec.ForceSyncGeneration++ }, grants: "c1, c1", check: writes(2)},
		"a cluster joins":         {given: func(w *world) { w.join("new") }, grants: "c1, c1, c1", check: writes(1)},
		"a canary goes first":     {given: func(w *world) { w.commit("shop", "a/fleet.yaml", canaryFirst, "a/x.yaml", "2") }, grants: "c2, c1 held", says: "canary"},
		"a window is closed":      {given: func(w *world) { w.closeWindow(); w.changeA() }, grants: "c2, c1 held", says: "window on prod"},
		"a cluster is offline":    {given: func(w *world) { w.silence(); w.changeA() }, grants: "c2, c1", says: "prod to come back"},
		"a cluster is paused":     {given: func(w *world) { w.clusters["prod"].Spec.Paused = true; w.changeA() }, grants: "c2, c1 paused held"},
		"fleet.yaml pauses it":    {given: func(w *world) { w.commit("shop", "a/fleet.yaml", "paused: true", "a/x.yaml", "2") }, grants: "c1 paused held, c1 paused held", phase: api.Held},
		"fleet.yaml is broken":    {given: func(w *world) { w.commit("shop", "a/fleet.yaml", "{") }, grants: "c1, c1", phase: api.Failed, state: api.ErrApplied},
		"git has not been polled": {given: func(w *world) { w.gitRepos["shop"].look = nil }, grants: "c1, c1", phase: api.Complete},
		"git cannot be read":      {given: func(w *world) { w.gitRepos["shop"].look = &look{err: errors.New("down")} }, grants: "c1, c1", phase: api.Held, says: "down"},
		"it is wanted again where its removal is unfinished, which uses no budget": {
			given: func(w *world) {
				w.commit("shop", "a/fleet.yaml", onlyCanary)
				w.pass("shop-a")
				w.commit("shop", "a/fleet.yaml", "rolloutStrategy: {maxUnavailable: 1, minReadySeconds: 5, autoPartitionSize: 1, autoPartitionThreshold: 1}", "a/x.yaml", "2")
			},
			grants: "c3, c2 remove held",
		},
		"the end of a pause is unconfirmed, and frees no budget": {
			given: func(w *world) {
				w.bundles["shop-a"].Spec.Paused = true
				w.commit("shop", "a/fleet.yaml", "rolloutStrategy: {maxUnavailable: 1}", "a/x.yaml", "2")
				w.report("shop-a", ready)
				w.bundles["shop-a"].Spec.Paused = false
				w.report("shop-a", erring, "canary")
			},
			grants: "c2, c1 held", says: "room to update prod",
		},
	})
}

func TestHistoryAndRollback(t *testing.T) {
	const automatic = "rolloutStrategy: {autoRollback: true, minReadySeconds: 0, progressDeadlineSeconds: 60}"
	failAfter := func(wait time.Duration, strategy string) func(*world) {
		return func(w *world) {
			w.commit("shop", "a/fleet.yaml", strategy, "a/x.yaml", "2")
			w.report("shop-a", erring)
			w.now = w.now.Add(wait)
		}
	}
	byHand := func(w *world) { w.changeA(); w.settle(); w.rollBack("shop-a", "c1") }
	decideAll(t, map[string]decision{
		"a commit is good once it is ready": {given: func(w *world) { w.changeA(); w.settle() }, grants: "c2, c2", check: historyOf("c2+ c1+")},
		"the deadline is still ahead":       {given: failAfter(time.Second, automatic), grants: "c2, c2", check: historyOf("c2 c1+")},
		"the deadline has passed":           {given: failAfter(time.Hour, automatic), grants: "c1, c1", phase: api.RollingBack},
		"it has passed without the option":  {given: failAfter(time.Hour, "{}"), grants: "c2, c2", phase: api.Stalled},
		"a rollback by hand is complete":    {given: func(w *world) { byHand(w); w.settle() }, grants: "c1, c1", phase: api.RolledBack, state: api.OutOfSync},
		"another bundle's commit leaves it": {given: func(w *world) { byHand(w); w.commit("shop", "b/x.yaml", "2") }, grants: "c1, c1", phase: api.RollingBack},
		"its own commit ends it":            {given: func(w *world) { byHand(w); w.settle(); w.changeA() }, grants: "c3, c3", phase: api.Progressing},
		"the way back was force-pushed":     {given: func(w *world) { byHand(w); w.forcePush("c1") }, grants: "c2, c2", phase: api.Held, says: "c1"},
		"its commit was force-pushed":       {given: func(w *world) { w.changeA(); w.forcePush("c1") }, grants: "c2, c2", check: historyOf("c2 c1+")},
		"many failures leave the way back": {
			given: func(w *world) {
				for range 11 {
					w.changeA()
					w.report("shop-a", erring)
				}
			},
			grants: "c12, c12", check: historyOf("c12 c11 c10 c9 c8 c7 c6 c5 c4 c1+"),
		},
	})
}

func TestWithdraw(t *testing.T) {
	gone := func(want bool) func(*world, *pass) bool {
		return func(w *world, _ *pass) bool {
			w.now = w.now.Add(rollbackPeriod)
			return w.pass("shop-a").gone == want
		}
	}
	confirm := func(w *world, clusters ...string) {
		w.pass("shop-a")
		for _, cluster := range clusters {
			delete(w.deployed["shop-a"], cluster)
		}
	}
	removeBehindTypo := func(w *world) { w.commit("shop", "a/fleet.yaml", "", "a/x.yaml", "", "b/x.yaml", "{") }
	decideAll(t, map[string]decision{
		"its folder leaves git":    {given: (*world).removeA, grants: "c2 remove All, c2 remove All", phase: api.Progressing, check: gone(false)},
		"a cluster is let go":      {given: func(w *world) { w.commit("shop", "a/fleet.yaml", onlyCanary) }, grants: "c1, c2 remove All"},
		"a cluster is paused":      {given: func(w *world) { w.clusters["prod"].Spec.Paused = true; w.removeA(); confirm(w, "canary") }, grants: "c1 paused held", phase: api.Held, says: "resumed"},
		"a window is closed":       {given: func(w *world) { w.closeWindow(); w.removeA(); confirm(w, "canary") }, grants: "c1 held", phase: api.Held, says: "window"},
		"every cluster confirms":   {given: func(w *world) { w.removeA(); confirm(w, "canary", "prod") }, check: gone(true)},
		"an offline one has yet":   {given: func(w *world) { w.silence(); w.removeA(); confirm(w, "canary") }, grants: "c2 remove All", check: gone(true)},
		"it is not allowed there":  {given: func(w *world) { w.silence(); removeBehindTypo(w); confirm(w, "canary") }, grants: "c2 remove", says: "shop-b", check: gone(false)},
		"another fleet.yaml fails": {given: func(w *world) { w.commit("shop", "a/fleet.yaml", "", "a/x.yaml", "", "b/fleet.yaml", "{") }, grants: "c1, c1", state: api.ErrApplied},
		"the GitRepo is deleted":   {given: func(w *world) { w.changeBoth(); w.deleteRepo() }, grants: "remove All, remove All"},
		"it is deleted, paused":    {given: func(w *world) { w.gitRepos["shop"].Spec.Paused = true; w.deleteRepo() }, grants: "remove All, remove All"},
		"a paused cluster goes offline with its removal": {
			given:  func(w *world) { w.removeA(); confirm(w, "canary"); w.silence(); w.clusters["prod"].Spec.Paused = true },
			grants: "c2 remove paused All", check: gone(false),
		},
		"a pause comes between the removal and its permission": {
			given: func(w *world) {
				removeBehindTypo(w)
				w.report("shop-a", retaining)
				w.gitRepos["shop"].Spec.Paused = true
				w.report("shop-a", retaining)
				w.commit("shop", "b/x.yaml", "2")
				w.gitRepos["shop"].Spec.Paused = false
				w.report("shop-b", ready)
			},
			grants: "c2 remove All, c2 remove All",
		},
	})
}

func TestRefresh(t *testing.T) {
	onProd := func(accept func(*api.Grant) bool) func(*world, *pass) bool {
		return func(w *world, _ *pass) bool {
			d := w.deployed["shop-a"]["prod"]
			return accept(d.Spec.Grant) && d.Status.Issued.Equal(&d.Spec.Grant.Issued)
		}
	}
	fromOldHub := func(w *world) { w.deployed["shop-a"]["prod"].Spec.Grant.HubLevel = 0 }
	levelled := onProd(func(g *api.Grant) bool { return g.HubLevel == grant.Level })
	decideAll(t, map[string]decision{
		"a new grant has the level": {given: func(*world) {}, grants: "c1, c1", check: levelled},
		"an old grant gets it":      {given: fromOldHub, grants: "c1, c1", phase: api.Complete, check: levelled},
		"and does while paused":     {given: func(w *world) { fromOldHub(w); w.bundles["shop-a"].Spec.Paused = true }, grants: "c1 paused, c1 paused", check: levelled},
		"and does without git":      {given: func(w *world) { fromOldHub(w); w.gitRepos["shop"].look = nil }, grants: "c1, c1", check: levelled},
		"a pause in git outlasts it": {
			given: func(w *world) {
				w.commit("shop", "a/fleet.yaml", "paused: true")
				w.pass("shop-a")
				w.gitRepos["shop"].look = nil
			},
			grants: "c1 paused, c1 paused",
		},
		"credentials reach a cluster that is held back": {
			given:  func(w *world) { w.closeWindow(); w.changeA(); w.gitRepos["shop"].Spec.ClientSecretName = "new" },
			grants: "c2, c1 held", check: onProd(func(g *api.Grant) bool { return g.Source.ClientSecretName == "new" }),
		},
		"a key's name does not stop an agent that is too old for it": {
			given: func(w *world) {
				w.clusters["canary"].Status.Agent.Level, w.clusters["prod"].Status.Agent.Level = 3, 2
				w.gitRepos["shop"].Spec.DecryptionSecretName = "keys"
			},
			grants: "c1, c1",
			check: func(w *world, _ *pass) bool {
				grants := w.deployed["shop-a"]
				return grants["canary"].Spec.Grant.Source.DecryptionSecretName == "keys" && grants["prod"].Spec.Grant.AgentLevel == 1
			},
		},
		"another repository does not": {
			given: func(w *world) {
				w.closeWindow()
				w.changeA()
				w.gitRepos["shop"].Spec.Repo = "https://git.example.com/new"
			},
			grants: "c2, c1 held", check: onProd(func(g *api.Grant) bool { return g.Source.Repo == "" }),
		},
	})
}

func TestSum(t *testing.T) {
	counts := func(want api.Summary) func(*world, *pass) bool {
		return func(_ *world, p *pass) bool {
			got := p.status.Summary
			got.NonReadyResources = nil
			return fmt.Sprint(got) == fmt.Sprint(want)
		}
	}
	decideAll(t, map[string]decision{
		"one fails":         {given: func(w *world) { w.report("shop-a", erring, "prod") }, grants: "c1, c1", says: "rejected", check: counts(api.Summary{DesiredReady: 2, Ready: 1, ErrApplied: 1})},
		"one is silent":     {given: (*world).silence, grants: "c1, c1", says: "last Ready", check: counts(api.Summary{DesiredReady: 2, Ready: 1, Offline: 1})},
		"one is held back":  {given: func(w *world) { w.closeWindow(); w.changeA() }, grants: "c2, c1 held", check: counts(api.Summary{DesiredReady: 2, WaitApplied: 1, OutOfSync: 1})},
		"one has yet to be": {given: func(w *world) { w.join("new"); w.clusters["new"].Spec.Paused = true }, grants: "c1, c1", check: counts(api.Summary{DesiredReady: 3, Ready: 2, Pending: 1})},
	})
}

// In each row, shop-a has dropped an object, and its agents hold the deletion back.
func TestPermit(t *testing.T) {
	drop := func(w *world) { w.changeBoth(); w.report("shop-a", retaining) }
	allowed := func(w *world) { drop(w); w.report("shop-b", ready); w.pass("shop-a") }
	undo := func(w *world, to string) { w.settle(); w.rollBack("shop-a", to); w.report("shop-a", retaining) }
	decideAll(t, map[string]decision{
		"nothing waits":                  {given: func(w *world) { w.changeA(); w.settle() }, grants: "c2, c2", check: writes(0)},
		"the other is not granted yet":   {given: drop, grants: "c2, c2", says: "bundle shop-b", check: writes(0)},
		"it has reported on one cluster": {given: func(w *world) { drop(w); w.report("shop-b", erring, "prod") }, grants: "c2, c2 All", phase: api.Complete},
		"it is paused":                   {given: func(w *world) { drop(w); w.bundles["shop-b"].Spec.Paused = true; w.report("shop-b", ready) }, grants: "c2, c2"},
		"it is rolled back":              {given: func(w *world) { allowed(w); w.rollBack("shop-b", "c1"); w.report("shop-b", ready) }, grants: "c2, c2"},
		"it has left git":                {given: func(w *world) { drop(w); w.commit("shop", "b/fleet.yaml", "", "b/x.yaml", "") }, grants: "c2 All, c2 All"},
		"a new bundle is on its way":     {given: func(w *world) { allowed(w); w.commit("shop", "c/fleet.yaml", "{}") }, grants: "c2, c2", says: "bundle shop-c"},
		"a restart changes nothing":      {given: func(w *world) { allowed(w); w.gitRepos["shop"].look = nil }, grants: "c2 All, c2 All", check: writes(0)},
		"a new grant starts without":     {given: func(w *world) { allowed(w); w.changeA() }, grants: "c3, c3"},
		"its own next commit is held":    {given: func(w *world) { allowed(w); w.closeWindow(); w.changeA() }, grants: "c3, c2 held"},
		"its own fleet.yaml is broken":   {given: func(w *world) { allowed(w); w.commit("shop", "a/fleet.yaml", "{") }, grants: "c2, c2"},
		"a commit for another cluster brings no grant": {
			given: func(w *world) {
				drop(w)
				w.commit("shop", "a/fleet.yaml", "targetCustomizations: [{clusterName: canary, defaultNamespace: two}]")
			},
			grants: "c3, c2",
		},
		"a label gives it another version, which is held": {
			given: func(w *world) {
				w.commit("shop", "a/fleet.yaml", byLabel)
				allowed(w)
				w.closeWindow()
				w.relabel()
			},
			grants: "c3 All, c3 held",
		},
		"a label brings a bundle that is held": {
			given: func(w *world) {
				w.commit("shop", "c/fleet.yaml", "{paused: true, overrideTargets: [{clusterSelector: {matchLabels: {ring: two}}}]}")
				allowed(w)
				w.relabel()
			},
			grants: "c3 All, c3", says: "bundle shop-c",
		},
		"raising restarts no soak": {
			given: func(w *world) {
				w.commit("shop", "a/fleet.yaml", strings.Replace(canaryFirst, ": 0", ": 60", 1))
				drop(w)
				w.now = w.now.Add(50 * time.Second)
				w.report("shop-b", ready)
				w.pass("shop-a")
				w.now = w.now.Add(20 * time.Second)
			},
			grants: "c3 All, c3",
		},

		"a rollback undoes a commit that all followed": {given: func(w *world) { w.changeBoth(); undo(w, "c1") }, grants: "c1 UndoneOnly, c1 UndoneOnly"},
		"a cluster joined after that commit":           {given: func(w *world) { w.changeBoth(); w.settle(); w.join("z"); undo(w, "c1") }, grants: "c1 UndoneOnly, c1 UndoneOnly, c1"},
		"a cluster skipped the commit before the move": {
			given: func(w *world) {
				w.clusters["prod"].Spec.Paused = true
				w.commit("shop", "b/x.yaml", "2")
				w.settle()
				w.changeBoth()
				w.settle()
				w.clusters["prod"].Spec.Paused = false
				undo(w, "c1")
			},
			grants: "c1 UndoneOnly, c1",
		},
		"a commit ends the rollback with the same version": {
			given:  func(w *world) { w.changeA(); undo(w, "c1"); w.pass("shop-a"); w.commit("shop", "a/x.yaml", "1") },
			grants: "c1 All, c1 All",
		},
		"a commit ends the rollback with the same removal": {
			given: func(w *world) {
				w.commit("shop", "a/fleet.yaml", onlyCanary)
				w.settle()
				w.commit("shop", "a/fleet.yaml", "{}")
				undo(w, "c2")
				w.commit("shop", "a/fleet.yaml", onlyCanary)
			},
			grants: "c1 All, c2 remove All",
		},
	})
}

// In each row, shop-a leaves git, and the GitRepo twin has a bundle for prod that is not granted yet.
func TestPermitBesideAnotherGitRepo(t *testing.T) {
	then := func(next func(w *world, twin *polledRepo)) func(*world) {
		return func(w *world) {
			w.addRepo("twin", api.Target{ClusterName: "prod"})
			w.commit("twin", "a/fleet.yaml", "{}")
			w.removeA()
			w.pass("shop-a")
			w.gitRepos["twin"].look.listed = w.now
			next(w, w.gitRepos["twin"])
		}
	}
	const neither, onlyCanary, both = "c3 remove, c3 remove", "c3 remove All, c3 remove", "c3 remove All, c3 remove All"
	asksForPoll := func(_ *world, p *pass) bool { return !p.polls["twin"].IsZero() }
	decideAll(t, map[string]decision{
		"its poll is older":       {given: then(func(_ *world, twin *polledRepo) { twin.look.listed = noon }), grants: neither, check: asksForPoll},
		"it is never polled":      {given: then(func(_ *world, twin *polledRepo) { twin.look.listed, twin.Spec.DisablePolling = noon, true }), grants: onlyCanary},
		"its bundle is to come":   {given: then(func(*world, *polledRepo) {}), grants: onlyCanary, says: "bundle twin-a"},
		"its bundle has reported": {given: then(func(w *world, _ *polledRepo) { w.report("twin-a", applying) }), grants: both},
		"it is paused":            {given: then(func(_ *world, twin *polledRepo) { twin.Spec.Paused = true }), grants: both},
		"its bundle is paused":    {given: then(func(w *world, _ *polledRepo) { w.bundles["twin-a"].Spec.Paused = true }), grants: both},
		"it has a typo":           {given: then(func(w *world, _ *polledRepo) { w.commit("twin", "a/fleet.yaml", "{") }), grants: both},
		"its server is dead":      {given: then(func(_ *world, twin *polledRepo) { twin.look.head = nil }), grants: both},
		"its time is up":          {given: then(func(w *world, _ *polledRepo) { w.now = w.now.Add(pruning.OtherRepoPatience) }), grants: both},
		"the cluster is offline":  {given: then(func(w *world, _ *polledRepo) { w.silence(); w.now = w.now.Add(time.Hour) }), grants: onlyCanary},
		"shop is deleted too":     {given: then(func(w *world, _ *polledRepo) { w.deleteRepo() }), grants: "remove, remove", check: asksForPoll},
	})
}

// In each row, shop-a depends on shop-b unless it says otherwise.
func TestDependsOn(t *testing.T) {
	dependsOn := func(entry string, next func(*world)) func(*world) {
		return func(w *world) {
			w.commit("shop", "a/fleet.yaml", "dependsOn: ["+entry+"]", "b/fleet.yaml", "labels: {tier: db}")
			w.settle()
			next(w)
		}
	}
	const onB, held = "{name: shop-b}", "c2 held, c2 held"
	after := func(verdict status.Bundle, clusters ...string) func(*world) {
		return func(w *world) { w.changeBoth(); w.report("shop-b", verdict, clusters...) }
	}
	inOtherRepo := func(next func(*world)) func(*world) {
		return dependsOn("{name: base-db}", func(w *world) {
			w.addRepo("base", api.Target{ClusterName: "prod"})
			w.commit("base", "db/fleet.yaml", "{}")
			w.settle()
			w.commit("base", "db/x.yaml", "2")
			w.changeA()
			next(w)
		})
	}
	decideAll(t, map[string]decision{
		"the commit leaves it alone":   {given: dependsOn(onB, (*world).changeA), grants: "c3, c3"},
		"the commit changes it too":    {given: dependsOn(onB, (*world).changeBoth), grants: held, phase: api.Held, says: "its dependency shop-b to be updated, on canary, prod"},
		"a selector finds it":          {given: dependsOn("{selector: {matchLabels: {tier: db}}}", (*world).changeBoth), grants: held},
		"it is ready on one cluster":   {given: dependsOn(onB, after(ready, "prod")), grants: "c2 held, c3"},
		"it is not ready":              {given: dependsOn(onB, after(applying)), grants: held, says: "shop-b, which is WaitApplied"},
		"that state is accepted":       {given: dependsOn("{name: shop-b, acceptedStates: [WaitApplied]}", after(applying)), grants: "c3, c3"},
		"it waits for an object":       {given: dependsOn(onB, after(status.Bundle{Waiting: "shop-a", Reason: api.WaitBundle})), grants: "c3, c3"},
		"it reports a clash":           {given: dependsOn(onB, after(erring)), grants: "c3, c3"},
		"it waits to delete":           {given: dependsOn(onB, after(status.Bundle{Waiting: "room", Departures: retaining.Departures})), grants: "c3, c3"},
		"its fleet.yaml is broken":     {given: dependsOn(onB, func(w *world) { w.commit("shop", "a/x.yaml", "2", "b/fleet.yaml", "{") }), grants: held},
		"it is not for the cluster":    {given: dependsOn(onB, func(w *world) { w.commit("shop", "a/x.yaml", "2", "b/x.yaml", "2", "b/fleet.yaml", onlyCanary) }), grants: "c2 held, c3"},
		"nothing matches":              {given: dependsOn("{name: absent}", (*world).changeBoth), grants: "c3, c3"},
		"there is a cycle":             {given: dependsOn(onB, func(w *world) { w.commit("shop", "a/x.yaml", "2", "b/fleet.yaml", "dependsOn: [{name: shop-a}]") }), grants: "c3, c3"},
		"a first install comes second": {given: dependsOn(onB, func(w *world) { w.join("z") }), grants: "c2, c2", state: api.Pending},
		"but needs no ready one":       {given: dependsOn(onB, func(w *world) { w.join("z"); w.report("shop-b", applying, "z") }), grants: "c2, c2, c2"},
		"a rollback does not wait": {
			given:  dependsOn(onB, func(w *world) { w.changeA(); w.settle(); w.report("shop-b", applying); w.rollBack("shop-a", "c2") }),
			grants: "c2, c2", phase: api.RollingBack,
		},
		"it is in another GitRepo": {given: inOtherRepo(func(*world) {}), grants: "c5, c2 held", says: "base-db"},
		"which is paused":          {given: inOtherRepo(func(w *world) { w.gitRepos["base"].Spec.Paused = true; w.pass("base-db") }), grants: "c5, c5"},
	})
}

// In each row, commit c2 needs level 3, which the canary's agent has.
func TestGrantIsWithheldFromAnAgentThatIsTooOld(t *testing.T) {
	prodAt := func(level int32, next func(*world)) func(*world) {
		return func(w *world) {
			w.needs = func(g *api.Grant) int32 { return map[string]int32{"c2": 3}[g.Commit] }
			w.clusters["canary"].Status.Agent.Level, w.clusters["prod"].Status.Agent.Level = 3, level
			w.changeA()
			w.settle()
			next(w)
		}
	}
	saysSo := func(w *world, _ *pass) bool {
		s := status.Of(w.deployed["shop-a"]["prod"])
		return s.State == api.OutOfSync && strings.HasPrefix(s.Message, "upgrade the agent") && w.deployed["shop-a"]["canary"].Spec.Grant.AgentLevel == 3
	}
	nothing := func(*world) {}
	decideAll(t, map[string]decision{
		"it states no level":     {given: prodAt(0, nothing), grants: "c2, c1 upgrade", phase: api.Held, says: "upgrade the agent, on prod", check: saysSo},
		"it is one level short":  {given: prodAt(2, nothing), grants: "c2, c1 upgrade", state: api.OutOfSync},
		"it is newer":            {given: prodAt(4, nothing), grants: "c2, c2", phase: api.Complete},
		"it is upgraded":         {given: prodAt(2, func(w *world) { w.clusters["prod"].Status.Agent.Level = 3 }), grants: "c2, c2"},
		"the next needs less":    {given: prodAt(2, (*world).changeA), grants: "c3, c3"},
		"it never had a version": {given: prodAt(3, func(w *world) { w.join("z") }), grants: "c2, c2", state: api.Pending, says: status.UpgradeMessage},
	})
}
