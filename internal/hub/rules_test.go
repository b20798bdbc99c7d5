package hub

import (
	"errors"
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func TestAddedRulesNeedNoTurn(t *testing.T) {
	const (
		one     = "\ndiff: {comparePatches: [{kind: ConfigMap, jsonPointers: [/data/a]}]}"
		two     = "\ndiff: {comparePatches: [{kind: Secret}, {kind: ConfigMap, jsonPointers: [/data/a]}]}"
		oneDown = "rolloutStrategy: {maxUnavailable: 1}"
		paced   = "c3, c2 held"
	)
	// The canary uses up the budget at c2, which has the first rules. Then c3 brings the next.
	change := func(first, next string, then ...func(*world)) func(*world) {
		return func(w *world) {
			w.commit("shop", "a/fleet.yaml", oneDown+first, "a/x.yaml", "2")
			w.settle()
			w.report("shop-a", erring, "canary")
			w.commit("shop", "a/fleet.yaml", oneDown+next)
			for _, step := range then {
				step(w)
			}
		}
	}
	lose := func(w *world) { w.failToRead("c2", errors.New("gone")) }
	decideAll(t, map[string]decision{
		"the first rule":             {given: change("", one), grants: "c3, c3"},
		"a further rule":             {given: change(one, two), grants: "c3, c3"},
		"a rule is removed":          {given: change(two, one), grants: paced, says: "room to update prod"},
		"the last rule is removed":   {given: change(one, ""), grants: paced},
		"an option changes too":      {given: change("", one+"\nkeepResources: true"), grants: paced},
		"a file changes too":         {given: change("", one, (*world).changeA), grants: "c4, c2 held"},
		"a sync is forced too":       {given: change("", one, func(w *world) { w.bundles["shop-a"].Spec.ForceSyncGeneration++ }), grants: paced},
		"a window is closed":         {given: change("", one, (*world).closeWindow), grants: "c3, c3"},
		"a cluster is paused":        {given: change("", one, func(w *world) { w.clusters["prod"].Spec.Paused = true }), grants: "c3, c2 paused held"},
		"the GitRepo is paused":      {given: change("", one, func(w *world) { w.gitRepos["shop"].Spec.Paused = true }), grants: "c2 paused held, c2 paused held"},
		"a cluster is offline":       {given: change("", one, (*world).silence), grants: "c3, c2"},
		"the hub has restarted":      {given: change("", one, (*world).restart), grants: "c3, c3"},
		"the granted commit is lost": {given: change("", one, lose), grants: "c3, c3"},
		"both":                       {given: change("", one, (*world).restart, lose), grants: paced},
		"it is rolled back":          {given: change("", one, (*world).settle, func(w *world) { w.rollBack("shop-a", "c2") }), grants: "c2, c2", phase: api.RollingBack},
		"a canary would go first":    {given: func(w *world) { w.commit("shop", "a/fleet.yaml", canaryFirst+one) }, grants: "c2, c2"},
		"prod waits for an earlier change": {
			given: func(w *world) {
				w.commit("shop", "a/fleet.yaml", canaryFirst, "a/x.yaml", "2")
				w.report("shop-a", erring)
				w.commit("shop", "a/fleet.yaml", canaryFirst+one)
			},
			grants: "c3, c1 held",
		},
		"the folder is a chart": {
			given: func(w *world) {
				w.commit("shop", "a/fleet.yaml", canaryFirst, "a/Chart.yaml", "{apiVersion: v2, name: a, version: 1.0.0}")
				w.settle()
				w.report("shop-a", ready)
				w.settle()
				w.commit("shop", "a/fleet.yaml", canaryFirst+one)
			},
			grants: "c3, c3",
		},
		"a dependency is not ready": {
			given: func(w *world) {
				w.commit("shop", "a/fleet.yaml", "dependsOn: [{name: shop-b}]")
				w.settle()
				w.report("shop-b", applying)
				w.commit("shop", "a/fleet.yaml", "dependsOn: [{name: shop-b}]"+one)
			},
			grants: "c3, c3",
		},
	})
}
