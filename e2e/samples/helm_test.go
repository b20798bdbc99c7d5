//go:build samples

package samples

import (
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// TestFleetExamplesByLabel takes each example through all the clusters that it describes, as upgrades of one install.
func TestFleetExamplesByLabel(t *testing.T) {
	repo := sample(t, "fleet-examples")
	cluster := harness.StartCluster(t, controlplane.Options{}) // No controller changes a status between two passes.
	// A want is the Deployments with their replicas, and then the frontend's type of Service.
	const guestbook = `{range .items[?(@.kind=="Deployment")]}{.metadata.name}={.spec.replicas} {end}{.items[?(@.metadata.name=="frontend")].spec.type}`
	type target struct{ label, want string }
	test := target{"env=test", "frontend=3 redis-master=1 redis-slave=2 NodePort"}
	prod := target{"env=prod", "frontend=3 redis-master=1 redis-slave=2 LoadBalancer"}
	var windows []target
	for _, tag := range []string{"ltsc2022", "ltsc2019", "2004", "1909", "1903", "1809"} {
		windows = append(windows, target{"windows.version=win" + strings.TrimPrefix(tag, "ltsc"), "mcr.microsoft.com/windows/servercore:" + tag})
	}
	for _, example := range []struct {
		path, namespace, query string
		targets                []target
	}{
		{"single-cluster/helm", "fleet-helm-example", guestbook, []target{{"env=any", "frontend=2 redis-master=1 redis-slave=2 NodePort"}}},
		{"multi-cluster/helm", "fleet-mc-helm-example", guestbook, []target{{"env=dev", "frontend=1 redis-master=1 NodePort"}, test, prod}},
		{"multi-cluster/kustomize", "fleet-mc-kustomize-example", guestbook, []target{{"env=dev", "frontend=1 redis-master=1 redis-slave=0 NodePort"}, test, prod}},
		{"multi-cluster/manifests", "fleet-mc-manifest-example", guestbook, []target{{"env=dev", "frontend=1 redis-master=1 NodePort"}, test, prod}},
		{"multi-cluster/windows-helm", "fleet-helm-windows-example", "{..containers[0].image}", windows},
	} {
		t.Run(example.path, func(t *testing.T) {
			agent := cluster.Agent(t, strings.ReplaceAll(example.path, "/", "-"), repo)
			for _, target := range example.targets {
				agent.Flags = []string{"--path", example.path, "--cluster-label", target.label}
				sync(t, agent)
				if got := cluster.MustKubectl(t, "-n", example.namespace, "get", "deployments,services", "--output=jsonpath="+example.query); got != target.want {
					t.Errorf("with %s: got %q, want %q", target.label, got, target.want)
				}
				syncQuietly(t, cluster, agent)
			}
		})
	}
}
