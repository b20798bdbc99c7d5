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

// TestDownstreamResourcesAreHeld upgrades a bundle whose key the release ignored, and whose ConfigMap somebody made by hand.
func TestDownstreamResourcesAreHeld(t *testing.T) {
	before, after := released(t), current(t)
	repo := harness.NewRepo(t)
	repo.Commit(t, map[string]string{"app/fleet.yaml": inShop + "downstreamResources: [{kind: ConfigMap, name: site}]", "app/app.yaml": configMap("app", "1")})
	local, edge := startSite(t, "local"), startSite(t, "edge")
	ready, refused := map[string]string{"shop-app": "Ready"}, map[string]string{"shop-app": "ErrApplied"}
	makeByHand := func(s *site) {
		s.Apply(t, configMap("site", "by hand"), "--namespace=shop")
		s.newWrites(t)
	}

	t.Log("Without a hub, the bundle fails and keeps what it has.")
	plumbline := before.on(t, local.Cluster)
	command := slices.Concat([]string{"agent", "--repo", repo.URL(), "--name", "shop"}, daemonFlags)
	alone := plumbline.StartDaemon(t, command...)
	awaitVerdicts(t, alone, ready)
	alone.Stop(t)
	makeByHand(local)
	plumbline.Binary = after.binary
	alone = plumbline.StartDaemon(t, command...)
	awaitVerdicts(t, alone, refused)
	alone.Stop(t)
	local.wantWrites(t)

	t.Log("Under a hub, the earlier grant holds until the copy is allowed.")
	central := harness.StartCluster(t, controlplane.Options{Controllers: controlplane.BasicControllers()})
	hub := &harness.Hub{Plumbline: before.on(t, central), Cluster: central}
	hub.Start(t)
	agent := &harness.Member{Plumbline: before.on(t, edge.Cluster), Config: hub.Invite(t, edge.name), Flags: daemonFlags}
	agent.Start(t)
	central.Apply(t, (&shop{Repo: repo}).gitRepo("[{clusterSelector: {}}]"))
	central.Apply(t, configMap("site", "from the hub"), "--namespace", ownNamespace)
	awaitVerdicts(t, agent.Daemon, ready)
	agent.Daemon.Stop(t)
	hub.Daemon.Stop(t)
	makeByHand(edge)
	hub.Plumbline, agent.Plumbline = after.on(t, central), after.on(t, edge.Cluster)
	hub.Start(t)
	agent.Start(t)
	harness.Eventually(t, func() error {
		got := central.MustKubectl(t, "get", "bundle/shop-app", "--namespace", ownNamespace, "--output=jsonpath={.status.rollout.waitingFor}")
		if !strings.Contains(got, "allowedDownstreamResources") {
			return fmt.Errorf("the rollout waits for %q", got)
		}
		return nil
	})
	awaitVerdicts(t, agent.Daemon, ready)
	edge.wantWrites(t)

	central.MustKubectl(t, "patch", "gitrepo/shop", "--namespace", ownNamespace, "--type=merge", "--patch", `{"spec": {"allowedDownstreamResources": [{"kind": "ConfigMap", "name": "site"}]}}`)
	edge.await(t, "configmap/site", "{.data.value}", "from the hub")
	edge.wantWrites(t, "configmaps/site")
}
