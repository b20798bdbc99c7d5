package ui_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// remembered reads what the earlier parts have done.
func remembered(t *testing.T, s *site, b tab) {
	s.repo.Commit(t, map[string]string{"settings/spare.yaml": configMap("spare", "text: short-lived")})
	b.open(t, s.overview+"/bundles/settings?cluster=prod")
	b.sees(t, "#objects", "spare")
	s.repo.Remove(t, "settings/spare.yaml")
	s.repo.Commit(t, nil)
	b.open(t, s.overview+"/history?bundle=web")
	b.sees(t, "#timeline", "Deployed", "Drifted", "written by kubectl-patch", "Paused", "RolledBack", workspace+":operator")
	b.sees(t, "#reach", "reaches back to")
	b.look(t, "history")

	b.open(t, s.overview+"/clusters/prod")
	b.sees(t, "#deletions", "Deleted", "ConfigMap shop/spare")
	b.sees(t, "#timeline", "settings on prod")
	b.look(t, "cluster-history")
	b.follow(t, "#whole-history")
	tomorrow := time.Now().UTC().AddDate(0, 0, 1).Format(time.DateOnly)
	b.run(t, element("#day")+`.value = "`+tomorrow+`"; `+element("#filters")+`.requestSubmit()`)
	b.sees(t, "#running", "web on prod", "settings on prod")
	b.sees(t, "#timeline", "no such entry")

	b.open(t, s.overview+"/repos/shop")
	b.sees(t, "#deletions", "ConfigMap shop/spare", "settings on canary, prod")
	b.look(t, "repo-deletions")
	b.open(t, s.overview+"/bundles/web")
	b.sees(t, "#timeline", "web on canary, prod")
	b.look(t, "bundle-history")

	repo := harness.NewRepo(t)
	repo.Commit(t, map[string]string{"brief.yaml": configMap("brief", "text: short-lived")})
	s.hub.Cluster.Apply(t, fmt.Sprintf(`{apiVersion: plumbline.dev/v1alpha1, kind: GitRepo, metadata: {name: brief, namespace: %s},
  spec: {repo: %q, targetNamespace: shop, targets: [{clusterName: prod}]}}`, workspace, repo.URL()))
	b.open(t, s.overview+"/bundles/brief")
	b.sees(t, "#objects", "brief")
	s.hub.Cluster.MustKubectl(t, "-n", workspace, "delete", "gitrepo", "brief")
	for _, gone := range []string{"/repos/brief", "/bundles/brief"} {
		b.open(t, s.overview+gone)
		b.sees(t, "#problem", "named brief")
		b.sees(t, "#deletions", "ConfigMap shop/brief", "the GitRepo was deleted")
	}
	b.look(t, "bundle-gone")
}
