package ui_test

import (
	"fmt"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

func oneCluster(t *testing.T, s *site, b tab) {
	cli := s.hub.Cluster.Plumbline(t)
	run := func(args ...string) {
		t.Helper()
		if result := cli.Run(t, append(args, "--namespace", workspace, "--cluster", "prod")...); result.ExitCode != 0 {
			t.Fatal(result.Stderr)
		}
	}
	run("rollback", "bundle/web", "--reason", "checkout is slow")
	harness.Eventually(t, func() error {
		if canary, prod := live(t, s.canary, "release"), live(t, s.prod, "release"); canary != "two" || prod != "one" {
			return fmt.Errorf("the releases are %s and %s", canary, prod)
		}
		return nil
	})
	run("pause", "--reason", markup, "--for", "1h")
	for name, path := range map[string]string{"overview": "", "bundle": "/bundles/web?cluster=prod", "cluster": "/clusters/prod"} {
		b.open(t, s.overview+path)
		b.sees(t, "#rolled-back", "bundle web", "prod", " by ", "checkout is slow")
		b.sees(t, "#paused-cluster", "cluster prod", "ends", markup)
		b.look(t, "holds-"+name)
	}
	b.open(t, s.overview+"/clusters/canary")
	b.await(t, "!"+element("#holds"))
	run("resume")
	run("rollback", "bundle/web", "--undo")
	awaitRelease(t, s, "two")
}
