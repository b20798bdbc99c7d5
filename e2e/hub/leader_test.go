package hub

import (
	"net/http"
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// deposedLeaders takes the Leases from a hub and an agent. Both run for another 20 seconds.
func (f *fleet) deposedLeaders(t *testing.T) {
	const refusal = `.*(not sure to hold the Lease)`
	hub := f.hub.Cluster.StartHub(t, "--shard", "green", "--leader-elect=true")
	f.dev.Daemon.Stop(t)
	agent := f.dev.Cluster.StartMember(t, f.dev.Config, "--leader-elect", "--hub-heartbeat", "2s")

	repo, server := gittest.NewRepo(f.owner), gittest.NewHTTPServer(f.owner, gittest.HTTPOptions{})
	first := repo.Commit("First", folders("a"))
	f.kubectl(t, "create", "secret", "generic", "deposed", "--from-literal=github=shared")
	f.hub.Cluster.Apply(t, gitRepo("deposed", server.URL(repo), "webhookSecret: deposed", "correctDrift: {enabled: true}"), "-n", workspace)
	f.kubectl(t, "label", "gitrepo", "deposed", api.ShardLabel+"=green")
	await(t, f.objects, workspace, "deposed", func(r *api.GitRepo) bool { return readyAt(first)(r) && r.Status.Shard == "green" })
	a := &app{fleet: f, name: "deposed"}

	takeLease(t, f.hub.Cluster, "plumbline-hub-green")
	takeLease(t, f.dev.Cluster, "plumbline-agent")
	agent.Daemon.Logged(t, "cannot reach the hub"+refusal)
	a.edit(t, f.dev, "a", "value", "by hand")
	agent.Daemon.Logged(t, "deposed-a"+refusal)
	equal(t, "the edited value", a.value(t, f.dev, "a"), "by hand")

	hub.Daemon.Logged(t, "(the lease was lost)")
	second := repo.Commit("Second", map[string]string{"a/map.yaml": configMap("a", "2")})
	equal(t, "answer to a webhook", push(t, hub, server.URL(repo), second, "shared"), http.StatusAccepted)
	hub.Daemon.Logged(t, refusal)
	equal(t, "the granted commit", a.deployment(t, f.prod, "a").Spec.Grant.Commit, first)

	hub.Daemon.Stop(t)
	agent.Daemon.Stop(t)
	f.dev.Start(f.owner)
	f.kubectl(t, "label", "gitrepo", "deposed", api.ShardLabel+"-")
	await(t, f.objects, workspace, "deposed", readyAt(second))
}

func takeLease(t *testing.T, cluster *harness.Cluster, name string) {
	t.Helper()
	cluster.MustKubectl(t, "-n", "plumbline-system", "patch", "lease", name, "--patch", `{"spec":{"holderIdentity":"other"}}`)
}
