package ui_test

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

func confirming(t *testing.T, s *site, b tab) {
	edit := func(release string) {
		s.canary.Cluster.MustKubectl(t, "-n", "shop", "patch", "configmap", "web", "-p", `{"data":{"release":"`+release+`"}}`)
	}
	operator, drift := signedIn(t, s.hub.URL, s.operator), s.overview+"/bundles/web/drift?cluster=canary"
	b.signIn(t, drift, s.operator)
	edit("edited")
	b.sees(t, "#drift", "edited")
	b.follow(t, "a.correct")
	b.sees(t, "#reach", "web on canary", "Overwrites ConfigMap/shop/web: /data/release")
	b.look(t, "confirm-correct")
	edit("hotfix")
	harness.Eventually(t, func() error {
		if !strings.Contains(operator.get(t, drift).body, "hotfix") {
			return errors.New("the hub has not heard of the hotfix")
		}
		return nil
	})
	b.follow(t, "#confirm button")
	b.sees(t, "#problem", "have changed since they were shown")
	if release := live(t, s.canary, "release"); release != "hotfix" {
		t.Errorf("an outdated confirmation turned the hotfix into %q", release)
	}

	b.open(t, drift)
	b.act(t, "correct")
	b.sees(t, "#done", "web on canary: 1 object is restored")
	b.sees(t, "#no-drift")

	b.open(t, s.overview+"/clusters/canary")
	b.follow(t, "a#action-pause")
	b.run(t, element("#reason")+`.value = "moving house"; `+element("#length")+`.value = "1h"`)
	b.follow(t, "#confirm button")
	pause := s.hub.Cluster.MustKubectl(t, "-n", workspace, "get", "clusters.plumbline.dev", "canary", "-o", "jsonpath={.spec.requests[?(@.until)].reason}")
	if pause != "moving house" {
		t.Errorf("the pause with an end has the reason %q", pause)
	}
	b.look(t, "cluster-paused")
	b.act(t, "resume")

	b.open(t, s.overview+"/bundles/web/actions/sync?cluster=canary")
	seen, err := evaluate[string](b, element("#seen")+".value")
	must(t, err)
	for range 2 {
		operator.post(t, s.overview+"/bundles/web/actions/sync", url.Values{"seen": {seen}, "cluster": {"canary"}}).expect(t, http.StatusSeeOther)
	}
	syncs := s.hub.Cluster.MustKubectl(t, "-n", workspace, "get", "bundle", "web", "-o", `jsonpath={.spec.requests[?(@.cluster=="canary")].count}`)
	if syncs != "1" {
		t.Errorf("a form that was sent twice made %q syncs", syncs)
	}

	// A repository is rolled back by patching its Bundles, so the right to the GitRepo is not enough.
	token := account(t, s.hub.Cluster, workspace, "repo-owner", workspace, "get, list, watch")
	s.hub.Cluster.MustKubectl(t, "patch", "clusterrole", "repo-owner", "--type=json",
		`--patch=[{"op": "add", "path": "/rules/-", "value": {"apiGroups": ["plumbline.dev"], "resources": ["gitrepos"], "verbs": ["patch"]}}]`)
	b.signIn(t, s.overview+"/repos/shop", token)
	b.sees(t, "a#action-sync")
	b.await(t, element("#action-rollback")+".disabled")
	b.sees(t, "#obstacle", "you may not patch bundles")
}
