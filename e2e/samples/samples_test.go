//go:build samples

// Package samples deploys real repositories that others wrote. They are not
// part of this project; docs/development.md says where to get them.
package samples

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// sample commits a copy of one sample to a new repository.
func sample(t *testing.T, name string) *harness.Repo {
	t.Helper()
	dir := os.Getenv("PLUMBLINE_TEST_SAMPLES")
	if !filepath.IsAbs(dir) {
		t.Fatal("set PLUMBLINE_TEST_SAMPLES to the absolute path of the samples folder")
	}
	repo := harness.NewRepo(t)
	repo.CopyFrom(t, filepath.Join(dir, name))
	repo.Commit(t, nil)
	return repo
}

// sync makes one pass with an empty cache, which must leave the one bundle in sync.
func sync(t *testing.T, agent *harness.Agent) {
	t.Helper()
	agent.CacheDir = t.TempDir()
	if result := agent.Once(t); result.ExitCode != 0 {
		t.Fatalf("exit %d: %s", result.ExitCode, result.Stderr)
	}
	if status := agent.Status(t); status.Repos[0].Error != "" || len(status.Bundles) != 1 || !status.Bundles[0].InSync() {
		t.Fatalf("want one bundle in sync, got %+v", status)
	}
}

// syncQuietly is sync without any write or dry run, in the agent's own namespace either.
func syncQuietly(t *testing.T, cluster *harness.Cluster, agent *harness.Agent) {
	t.Helper()
	for _, request := range cluster.RequestsDuring(t, func() { sync(t, agent) }) {
		if request.Mutating() && !request.Heartbeat() {
			t.Errorf("a pass with nothing to do sent: %s", request)
		}
	}
}

func configMap(name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, namespace: default}\ndata: {a: b}\n", name)
}

// addAndPrune checks that an object comes and goes with its file.
func addAndPrune(t *testing.T, cluster *harness.Cluster, agent *harness.Agent) {
	t.Helper()
	name := agent.Name + "-extra"
	agent.Repo.Commit(t, map[string]string{"extra.yaml": configMap(name)})
	sync(t, agent)
	cluster.MustKubectl(t, "get", "configmap", name)
	agent.Repo.Remove(t, "extra.yaml")
	agent.Repo.Commit(t, nil)
	sync(t, agent)
	if left := cluster.MustKubectl(t, "get", "configmap", name, "--ignore-not-found"); left != "" {
		t.Errorf("not pruned: %s", left)
	}
}

func TestKubePrometheus(t *testing.T) {
	repo := sample(t, "kube-prometheus")
	cluster := harness.StartCluster(t, controlplane.Options{Controllers: controlplane.BasicControllers()})
	agent := cluster.Agent(t, "monitoring", repo)

	sync(t, agent)
	live := cluster.MustKubectl(t, "get", "--recursive", "--filename", filepath.Join(repo.Dir, "manifests"), "--output=name")
	if got := len(strings.Fields(live)); got != 131 {
		t.Errorf("%d objects are live, want 131", got)
	}
	cluster.MustKubectl(t, "wait", "apiservice/v1beta1.metrics.k8s.io", "--for=condition=Available=false", "--timeout=1m")

	t.Run("a second pass writes nothing", func(t *testing.T) { syncQuietly(t, cluster, agent) })
	t.Run("the unavailable APIService spares its own bundle", func(t *testing.T) { addAndPrune(t, cluster, agent) })
	t.Run("the unavailable APIService spares another repository", func(t *testing.T) {
		neighbour := cluster.Agent(t, "neighbour", harness.NewRepo(t))
		neighbour.Repo.Commit(t, map[string]string{"config.yaml": configMap("neighbour")})
		sync(t, neighbour)
		addAndPrune(t, cluster, neighbour)
		syncQuietly(t, cluster, neighbour)
	})
}

func TestFleetExamples(t *testing.T) {
	repo := sample(t, "fleet-examples")
	cluster, _ := harness.StartClusterWithNode(t)
	guestbook := []string{
		"deployment.apps/frontend", "deployment.apps/redis-master", "deployment.apps/redis-slave",
		"service/frontend", "service/redis-master", "service/redis-slave",
	}
	for _, example := range []struct{ path, namespace, podSecurity string }{
		{path: "simple", namespace: "default"},
		{path: "hardened", namespace: "hardened-fleet-deployments", podSecurity: "baseline"},
		{path: "single-cluster/manifests", namespace: "fleet-manifest-example"},
		{path: "single-cluster/kustomize", namespace: "fleet-kustomize-example"},
	} {
		t.Run(example.path, func(t *testing.T) {
			agent := cluster.Agent(t, filepath.Base(example.path), repo, "--path", example.path)
			sync(t, agent)
			live := strings.Fields(cluster.MustKubectl(t, "-n", example.namespace, "get", "deployments,services",
				"--field-selector=metadata.name!=kubernetes", "--output=name"))
			if !slices.Equal(live, guestbook) {
				t.Errorf("namespace %s holds %v, want %v", example.namespace, live, guestbook)
			}
			level := cluster.MustKubectl(t, "get", "namespace", example.namespace, `--output=jsonpath={.metadata.labels.pod-security\.kubernetes\.io/enforce}`)
			if level != example.podSecurity {
				t.Errorf("the namespace enforces %q, want %q", level, example.podSecurity)
			}

			cluster.MustKubectl(t, "-n", example.namespace, "rollout", "status", "deployment", "--timeout=2m")
			sync(t, agent)
			if bundle := agent.Status(t).Bundles[0]; bundle.State != "Ready" {
				t.Errorf("after the rollout the bundle is %s: %s", bundle.State, bundle.Message)
			}
			syncQuietly(t, cluster, agent)
		})
	}
}
