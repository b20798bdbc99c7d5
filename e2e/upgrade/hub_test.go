//go:build upgrade

package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// TestHubBeforeItsAgents upgrades a hub and then its first agent while a canary soaks. The second
// agent stays on the release through the end of that rollout, and through deletions.
func TestHubBeforeItsAgents(t *testing.T) {
	before, after := released(t), current(t)
	center := harness.StartCluster(t, controlplane.Options{Controllers: controlplane.BasicControllers()})
	canary, prod := startSite(t, "canary"), startSite(t, "prod")
	hub := &harness.Hub{Plumbline: before.on(t, center), Cluster: center}
	hub.Start(t)
	s := newShop(t, &hub.Plumbline, canary, prod)
	agents := map[*site]*harness.Member{}
	for _, site := range s.sites {
		agents[site] = &harness.Member{Plumbline: before.on(t, site.Cluster), Config: hub.Invite(t, site.name), Flags: daemonFlags}
		agents[site].Start(t)
	}
	upgradeAgent := func(site *site) {
		agent := agents[site]
		agent.Daemon.Stop(t)
		agent.Plumbline = after.on(t, site.Cluster) // A new pod has an empty cache.
		agent.Start(t)
		awaitVerdicts(t, agent.Daemon, s.states)
	}
	center.Apply(t, s.gitRepo("[{clusterSelector: {}}]"))
	s.age(t)
	canary.newWrites(t)
	prod.newWrites(t)

	s.Commit(t, map[string]string{"web/deployment.yaml": deployment("web:2"), "web/fleet.yaml": soakFor(3600)})
	s.heldBack = "prod shop-web"
	s.wantWebToLand(t, "web:2", canary)
	awaitRollout(t, center, "Progressing 1 1")
	granted := grants(t, center)
	wantSoakUndisturbed := func() {
		t.Helper()
		s.wantUntouched(t)
		awaitRollout(t, center, "Progressing 1 1")
		if now := grants(t, center); now != granted {
			t.Fatalf("the upgrade has changed the grants from\n%s\nto\n%s", granted, now)
		}
	}

	t.Log("Upgrade the hub.")
	hub.Daemon.Stop(t)
	hub.Plumbline = after.on(t, center)
	hub.Start(t)
	wantSoakUndisturbed()

	t.Log("Upgrade the canary's agent.")
	upgradeAgent(canary)
	wantSoakUndisturbed()

	t.Log("End the soak. The new hub changes and removes objects through an old agent and a new one.")
	s.Commit(t, map[string]string{"web/fleet.yaml": soakFor(1)})
	s.heldBack = ""
	s.wantWebToLand(t, "web:2", prod)
	awaitRollout(t, center, "Complete 2 2")
	s.wantDeletionsToLand(t)

	t.Log("Change only an option of the chart from a repository. That pins it, which the old agent cannot enforce.")
	awaitQueue(t, hub, "canary", "Ready", "")
	awaitQueue(t, hub, "prod", "Ready", "")
	s.Commit(t, map[string]string{"queue/fleet.yaml": s.queueOptions("migrate:1") + "keepResources: true\n"})
	awaitQueue(t, hub, "canary", "Ready", "1.0.0")
	awaitQueue(t, hub, "prod", "upgrade the agent", "")
	s.publishQueue(t, "1.1.0")
	s.wantWrites(t)

	t.Log("Upgrade the last agent.")
	upgradeAgent(prod)
	awaitQueue(t, hub, "prod", "Ready", "1.0.0")
	s.wantUntouched(t)
	s.wantChartToUpgrade(t)
	s.wantQueueToUpgrade(t, "1.1.0")
	for _, agent := range agents {
		agent.Daemon.Stop(t)
	}
	s.wantWrites(t)
}

// awaitQueue waits until a cluster's shop-queue has a text as its state or in its message, and runs a pinned version or none.
func awaitQueue(t *testing.T, hub *harness.Hub, cluster, says, version string) {
	t.Helper()
	harness.Eventually(t, func() error {
		status, err := hub.Status(t.Context())
		if err != nil {
			return err
		}
		path := `{range .items[?(@.spec.cluster=="` + cluster + `")]}{.status.pins[*].version}{end}`
		runs := hub.Cluster.MustKubectl(t, "get", "bundledeployments", "--all-namespaces", "--output=jsonpath="+path)
		for _, b := range status.Bundles {
			if b.Cluster == cluster && b.Name == "shop-queue" && (b.State == says || strings.Contains(b.Message, says)) && runs == version {
				return nil
			}
		}
		return fmt.Errorf("shop-queue on %s should say %q and run %q; it runs %q: %+v", cluster, says, version, runs, status)
	})
}

func soakFor(seconds int) string {
	return webOptions + fmt.Sprintf("rolloutStrategy: {minReadySeconds: %d, %s}\n", seconds, canaryFirst)
}

// awaitRollout waits for the phase of shop-web, followed by the counts of its updated and its available clusters.
func awaitRollout(t *testing.T, hub *harness.Cluster, want string) {
	t.Helper()
	const path = "{.status.rollout.phase} {.status.rollout.updated} {.status.rollout.available}"
	harness.Eventually(t, func() error {
		if got := hub.MustKubectl(t, "get", "bundle/shop-web", "--namespace", ownNamespace, "--output=jsonpath="+path); got != want {
			return fmt.Errorf("the rollout is %q, want %q", got, want)
		}
		return nil
	})
}

// grants describes each grant, and since when its bundle has been healthy. A soak counts from those two.
// It leaves out shop-news, which the test keeps changing.
func grants(t *testing.T, hub *harness.Cluster) string {
	t.Helper()
	const path = `{range .items[*]}{.spec.bundle} {.spec.cluster} {.spec.grant.commit} {.spec.grant.version} {.spec.grant.issued} ` +
		`{.status.conditions[?(@.type=="Healthy")].lastTransitionTime}{"\n"}{end}`
	lines := strings.Split(hub.MustKubectl(t, "get", "bundledeployments", "--all-namespaces", "--output=jsonpath="+path), "\n")
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "shop-news ") })
	for _, line := range lines {
		if len(strings.Fields(line)) != 6 {
			t.Fatalf("a grant lacks one of its six values: %q", line)
		}
	}
	return strings.Join(lines, "\n")
}
