//go:build upgrade

package upgrade

import (
	"slices"
	"testing"
)

var daemonFlags = []string{"--poll-interval", "250ms", "--listen", "127.0.0.1:0"}

func TestStandaloneAgent(t *testing.T) {
	t.Run("with --repo", func(t *testing.T) { upgradeStandalone(t, false) })
	t.Run("with a GitRepo", func(t *testing.T) { upgradeStandalone(t, true) })
}

func upgradeStandalone(t *testing.T, withGitRepo bool) {
	before, after := released(t), current(t)
	local := startSite(t, "local")
	plumbline := before.on(t, local.Cluster)
	s := newShop(t, &plumbline, local)
	command := []string{"agent", "--repo", s.URL(), "--name", "shop"}
	if withGitRepo {
		command = []string{"agent"}
		if result := plumbline.Run(t, "agent", "--once"); result.ExitCode != 0 {
			t.Fatalf("installing the definitions: %s", result.Stderr)
		}
		local.Apply(t, s.gitRepo("[]"))
	}
	agent := plumbline.StartDaemon(t, slices.Concat(command, daemonFlags)...)
	s.age(t)
	agent.Stop(t)
	local.newWrites(t)
	s.publishQueue(t, "1.1.0")

	t.Log("Upgrade the agent. It keeps the cache of the release.")
	plumbline.Binary = after.binary
	if !withGitRepo {
		if result := plumbline.Run(t, slices.Concat(command, []string{"--once"})...); result.ExitCode != 1 {
			t.Errorf("--once should exit with 1, for the undone upgrade of shop-mail: %+v", result)
		}
		s.wantWrites(t)
	}
	agent = plumbline.StartDaemon(t, slices.Concat(command, daemonFlags)...)
	awaitVerdicts(t, agent, s.states)
	s.wantUntouched(t)

	t.Log("The new agent changes and removes what the release deployed.")
	s.Commit(t, map[string]string{"web/deployment.yaml": deployment("web:2")})
	s.wantWebToLand(t, "web:2", local)
	s.wantDeletionsToLand(t)
	s.wantChartToUpgrade(t)
	s.wantQueueToUpgrade(t, "1.1.0")
	agent.Stop(t)
	s.wantWrites(t)
}
