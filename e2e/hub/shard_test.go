package hub

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// shards moves a GitRepo with shared credentials to a second hub and back.
func (f *fleet) shards(t *testing.T) {
	repo := gittest.NewRepo(f.owner)
	server := gittest.NewHTTPServer(f.owner, gittest.HTTPOptions{TLS: true, Username: "deploy", Password: "sharded"})
	head := repo.Commit("First", folders("a", "b"))
	a := &app{fleet: f, name: "sharded"}
	f.hub.Cluster.Apply(t, "{apiVersion: v1, kind: Secret, metadata: {name: sharded}, stringData: {username: deploy, password: sharded}}", "-n", workspace)
	f.hub.Cluster.Apply(t, gitRepo("sharded", server.URL(repo), "clientSecretName: sharded", "shareCredentials: true", "pollingInterval: 500ms",
		"caBundle: "+base64.StdEncoding.EncodeToString(server.CABundle)), "-n", workspace)
	servedBy := func(shard string) {
		t.Helper()
		await(t, f.objects, workspace, "sharded", func(r *api.GitRepo) bool {
			return readyAt(head)(r) && r.Status.Shard == shard && r.Status.Display.State == "Ready" && r.Status.Summary.Ready == 6
		})
		for _, s := range f.sites {
			equal(t, "the deployment's shard", a.deployment(t, s, "a").Labels[api.ShardLabel], shard)
			f.awaitSum(t, s, shard != "")
		}
	}
	// Nothing in here may change with a move.
	untouched := func() (all string) {
		for _, s := range f.sites {
			d := a.deployment(t, s, "b")
			all += fmt.Sprintln(d.UID, d.Generation, get[corev1.ConfigMap](t, s.objects, "sharded", "b").ResourceVersion,
				get[corev1.Secret](t, f.objects, d.Namespace, grant.SharedName("sharded")).UID)
		}
		return all
	}
	change := func(value string) {
		head = repo.Commit("Change", map[string]string{"a/map.yaml": configMap("a", value)})
	}
	servedBy("")
	before := untouched()

	f.kubectl(t, "label", "gitrepo", "sharded", api.FleetShardLabel+"=blue")
	waiting := await(t, f.objects, workspace, "sharded", func(r *api.GitRepo) bool { return r.Status.Display.State == "WaitShard" })
	contains(t, waiting.Status.Display.Message, "--shard=blue")
	awaitLetGo(t, f.hub)
	change("2")
	busy := f.startBusyServer(t)
	blue := f.hub.Cluster.StartHub(t, "--shard", "blue", "--leader-elect=true", "--qps", "200", "--concurrency", "3", "--kubeconfig", busy.kubeconfig)
	servedBy("blue")
	busy.requireHonoured(t, 6)
	get[coordinationv1.Lease](t, f.objects, "plumbline-system", "plumbline-hub-blue")
	equal(t, "prod", a.value(t, f.prod, "a"), "2")
	equal(t, "the main hub has read the commit", strings.Contains(f.hub.Daemon.Log(), head[:10]), false)
	equal(t, "repositories that the shard has read", strings.Count(blue.Daemon.Log(), "scanned"), 1)

	a.edit(t, f.prod, "a", "value", "by hand")
	await(t, f.objects, workspace, "prod", func(c *api.Cluster) bool { return strings.Contains(c.Status.Display.Message, "sharded-a") })
	await(t, f.objects, workspace, "default", func(g *api.ClusterGroup) bool { return strings.Contains(g.Status.Display.Message, "sharded-a on prod") })
	change("3")
	servedBy("blue")

	f.kubectl(t, "label", "gitrepo", "sharded", api.FleetShardLabel+"-")
	servedBy("")
	awaitLetGo(t, blue)
	f.kubectl(t, "label", "gitrepo", "sharded", api.ShardLabel+"=blue")
	servedBy("blue")
	blue.Daemon.Stop(t)
	if log := blue.Daemon.Log(); strings.Contains(log, "election lost") {
		t.Errorf("a clean stop logs an error:\n%s", blue.Daemon.Tail())
	}
	f.kubectl(t, "label", "gitrepo", "sharded", api.ShardLabel+"-")
	servedBy("")
	equal(t, "what the moves leave alone", untouched(), before)

	// A hub that had not yet heard of the way back takes one more, of a bundle that nothing else would touch.
	f.kubectl(t, "patch", "gitrepo", "sharded", "--type=merge", "--patch", `{"spec":{"paused":true}}`)
	namespace := f.namespaceOf(t, f.prod)
	await(t, f.objects, namespace, "sharded-a", func(d *api.BundleDeployment) bool { return d.Spec.Grant.Paused })
	f.hub.Cluster.MustKubectl(t, "label", "bundledeployment", "sharded-a", api.ShardLabel+"=blue", "-n", namespace)
	await(t, f.objects, namespace, "sharded-a", func(d *api.BundleDeployment) bool { return d.Labels[api.ShardLabel] == "" })

	f.kubectl(t, "delete", "gitrepo", "sharded")
	for _, s := range f.sites {
		awaitGone[corev1.Secret](t, f.objects, f.namespaceOf(t, s), grant.SharedName("sharded"))
	}
}

// awaitLetGo waits until a hub has heard that the GitRepo is another's, and has ended its last poll.
func awaitLetGo(t *testing.T, hub *harness.Hub) {
	t.Helper()
	harness.Eventually(t, func() error {
		response, err := http.Get(hub.URL + "/metrics")
		must(t, err)
		metrics, err := io.ReadAll(response.Body)
		must(t, errors.Join(err, response.Body.Close()))
		if contains(t, string(metrics), "plumbline_"); strings.Contains(string(metrics), `plumbline_repo_fetch_errors_total{repo="`+workspace+`/sharded"}`) {
			return errors.New("the hub still polls the repository")
		}
		return nil
	})
}

// awaitSum waits until a Cluster counts each of its deployments once.
func (f *fleet) awaitSum(t *testing.T, s *site, sharded bool) {
	t.Helper()
	harness.Eventually(t, func() error {
		status := get[api.Cluster](t, f.objects, workspace, s.name).Status
		counted := f.countDeployments(t, status.Namespace)
		if status.Summary.DesiredReady != counted || len(status.Shards) > 0 != sharded {
			return fmt.Errorf("%s has %d deployments, and the status %+v", s.name, counted, status)
		}
		return nil
	})
}
