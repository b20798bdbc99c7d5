package ui_test

import (
	"testing"
	"time"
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
	b.sees(t, "#deletions", "ConfigMap shop/spare", "settings on prod")
	b.look(t, "repo-deletions")
	b.open(t, s.overview+"/bundles/web")
	b.sees(t, "#timeline", "web on canary")
	b.look(t, "bundle-history")
}
