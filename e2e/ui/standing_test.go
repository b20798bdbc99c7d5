package ui_test

import "testing"

func unfinished(t *testing.T, s *site, b tab) {
	b.signIn(t, s.overview+"/bundles/web/rollout", s.operator)
	broken := s.repo.Commit(t, map[string]string{"web/broken.yaml": configMap("Not_Valid", "a: one")})
	b.sees(t, "#progress", "0 updated and healthy", "0 updated, not yet healthy", "1 failed to apply it")
	b.sees(t, "#history tbody tr", broken[:7], "Failed")
	b.sees(t, "#history", "Still running")
	b.look(t, "rollout-broken")
	b.open(t, s.overview+"/bundles/web?cluster=canary")
	b.sees(t, "#standing", "Runs", "Wanted "+broken[:7], "Failed")
	b.look(t, "bundle-broken")
	s.repo.Remove(t, "web/broken.yaml")
	mended := s.repo.Commit(t, nil)
	b.sees(t, "#history tbody tr", mended[:7], "Current")
	b.sees(t, "#history tbody tr:nth-child(2)", broken[:7], "Failed")

	windows := func(list string) {
		s.hub.Cluster.MustKubectl(t, "-n", workspace, "patch", "clusters.plumbline.dev", "prod", "--type=merge", "-p", `{"spec":{"maintenanceWindows":`+list+`}}`)
	}
	windows(`[{"schedule": "61 2 * * *", "duration": "1h"}]`)
	b.open(t, s.overview+"/clusters/prod")
	b.sees(t, "#window", "valid maintenance window")
	s.hub.Cluster.Plumbline(t).Run(t, "sync", "bundle/web", "-n", workspace)
	b.sees(t, `[id="bundle:web"]`, "OutOfSync", "InvalidWindow", "the sync waits")
	b.look(t, "cluster-window")
	b.open(t, s.overview)
	b.sees(t, "#attention", "InvalidWindow", "prod")
	b.sees(t, `[id="repo:shop"]`, "OutOfSync")
	b.look(t, "overview-window")
	windows("null")
	b.sees(t, `[id="repo:shop"]`, "Ready")
}
