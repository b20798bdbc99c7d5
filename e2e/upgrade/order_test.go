//go:build upgrade

package upgrade

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// TestAgentBeforeItsHub upgrades in the wrong order. The agent enforces what it has, and goes on once the hub has followed.
func TestAgentBeforeItsHub(t *testing.T) {
	before, after := released(t), current(t)
	center := harness.StartCluster(t, controlplane.Options{Controllers: controlplane.BasicControllers()})
	edge := &site{name: "edge", Cluster: harness.StartCluster(t, controlplane.Options{})}
	hub := &harness.Hub{Plumbline: before.on(t, center), Cluster: center}
	hub.Start(t)
	agent := &harness.Member{Plumbline: before.on(t, edge.Cluster), Config: hub.Invite(t, edge.name), Flags: daemonFlags}
	agent.Start(t)
	repo := harness.NewRepo(t)
	repo.Commit(t, map[string]string{
		"fleet.yaml": "defaultNamespace: shop\ncorrectDrift: {enabled: true}\n", "kept.yaml": configMap("kept", "1"), "dropped.yaml": configMap("dropped", "1"),
	})
	center.Apply(t, fmt.Sprintf("{apiVersion: plumbline.dev/v1alpha1, kind: GitRepo, metadata: {name: shop}, spec: {repo: %q, targets: [{clusterSelector: {}}]}}", repo.URL()), "-n", ownNamespace)
	awaitReport := func(want string) {
		t.Helper()
		const path = "{.items[0].spec.grant.commit} {.items[0].status.observedGeneration}={.items[0].metadata.generation} {.items[0].status.state}: {.items[0].status.message}"
		harness.Eventually(t, func() error {
			got, err := center.Kubectl(t.Context(), "get", "bundledeployments", "--all-namespaces", "--output=jsonpath="+path)
			if fields := strings.Fields(got); err == nil && len(fields) > 2 && fields[0] == repo.Head {
				if seen, generation, _ := strings.Cut(fields[1], "="); seen == generation && strings.Contains(got, want) {
					return nil
				}
			}
			return fmt.Errorf("the report is %q, want %q: %w", got, want, err)
		})
	}
	awaitReport("Ready:")

	agent.Daemon.Stop(t)
	agent.Plumbline = after.on(t, edge.Cluster)
	agent.Start(t)
	awaitReport("OutOfSync: upgrade the hub")
	repo.Remove(t, "dropped.yaml")
	repo.Commit(t, nil)
	awaitReport("OutOfSync: upgrade the hub")
	edge.kubectl(t, "patch", "configmap/kept", "--patch", `{"data":{"value":"by hand"}}`)
	edge.await(t, "configmap/kept", "{.data.value}", "1")
	edge.await(t, "configmap/dropped", "{.data.value}", "1")

	hub.Daemon.Stop(t)
	hub.Plumbline = after.on(t, center)
	hub.Start(t)
	edge.await(t, "configmap/dropped", "{.data.value}", "")
	awaitReport("Ready:")
}
