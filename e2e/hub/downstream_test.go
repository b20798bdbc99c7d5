package hub

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/link/downstream"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// downstreamResources takes its turn, because it restarts the hub, and other stories count the Secrets that a cluster can read.
func (f *fleet) downstreamResources(t *testing.T) {
	const options = `rolloutStrategy: {minReadySeconds: 0, partitions: [{clusterName: dev}, {clusterName: test}, {clusterName: prod}]}
downstreamResources: [{kind: Secret, name: db}]
`
	db, zone := api.DownstreamResource{Kind: "Secret", Name: "db"}, api.DownstreamResource{Kind: "ConfigMap", Name: "site"}
	rotate := func(password string) {
		f.hub.Cluster.Apply(t, "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: "+password+"}}", "-n", workspace)
	}
	awaitPassword := func(s *site, password string) {
		t.Helper()
		await(t, s.objects, "copies", "db", func(c *corev1.Secret) bool { return string(c.Data["password"]) == password })
	}
	awaitWait := func(text string) {
		t.Helper()
		await(t, f.objects, workspace, "copies-a", func(b *api.Bundle) bool { return strings.Contains(b.Status.Rollout.WaitingFor, text) })
	}
	pause := func(s *site, paused bool) {
		f.kubectl(t, "patch", "cluster", s.name, "--type=merge", "-p", fmt.Sprintf(`{"spec":{"paused":%t}}`, paused))
	}
	carried := func(s *site, r api.DownstreamResource) string {
		t.Helper()
		var carrier corev1.Secret
		must(t, client.IgnoreNotFound(f.objects.Get(t.Context(), client.ObjectKey{Namespace: f.namespaceOf(t, s), Name: downstream.CarrierName("copies-a", r)}, &carrier)))
		return string(carrier.Data["password"]) + string(carrier.Data["value"])
	}
	rotate("first-horse")
	f.hub.Cluster.Apply(t, configMap("site", "north"), "-n", workspace)
	a := f.deploy(t, "copies", map[string]string{"a/fleet.yaml": options, "a/map.yaml": configMap("a", "1")}, "allowedDownstreamResources: [{kind: Secret, name: db}]")
	awaitPassword(f.prod, "first-horse")
	equal(t, "the level that the grant needs", a.deployment(t, f.prod, "a").Spec.Grant.AgentLevel, 3)

	// A cluster gets only what the GitRepo allows, and what its own customization names.
	a.Commit(t, map[string]string{"a/fleet.yaml": options + "targetCustomizations: [{clusterName: prod, downstreamResources: [{kind: ConfigMap, name: site}]}]"})
	awaitWait("add {kind: ConfigMap, name: site} to allowedDownstreamResources of GitRepo copies")
	await(t, f.objects, f.namespaceOf(t, f.prod), "copies-a", func(d *api.BundleDeployment) bool { return status.HoldbackOf(d).Reason == api.WaitSource })
	equal(t, "what prod can read before it is allowed", carried(f.prod, zone), "")
	f.kubectl(t, "patch", "gitrepo", "copies", "--type=json", "-p", `[{"op":"add","path":"/spec/allowedDownstreamResources/-","value":{"kind":"ConfigMap","name":"site"}}]`)
	a.awaitValue(t, f.prod, "site", "north")
	a.awaitReady(t)
	equal(t, "what dev can read", carried(f.dev, zone), "")

	f.awaitRest(t)
	t.Run("copies-cost-nothing-while-idle", f.idle)

	// No list allows the credentials of another GitRepo, whichever hub serves that.
	f.hub.Cluster.Apply(t, strings.Replace(gitRepo("beside", a.URL(), "clientSecretName: db"), "metadata: {", "metadata: {labels: {"+api.ShardLabel+": none}, ", 1), "-n", workspace)
	awaitWait("Secret db is the clientSecretName of GitRepo beside")
	f.kubectl(t, "delete", "gitrepo", "beside")
	a.awaitPhase(t, "a", api.Complete)
	a.awaitReady(t)

	// A new value is a rollout. A cluster cannot read it before its turn, also after the hub has restarted.
	pause(f.test, true)
	rotate("second-horse")
	awaitPassword(f.dev, "second-horse")
	f.hub.Daemon.Stop(t)
	f.hub.Start(f.owner)
	await(t, f.objects, f.namespaceOf(t, f.prod), "copies-a", status.IsHeldBack)
	equal(t, "what prod can read", carried(f.prod, db), "first-horse")
	awaitPassword(f.prod, "first-horse")
	pause(f.test, false)
	awaitPassword(f.prod, "second-horse")
	a.awaitReady(t)

	f.prod.Cluster.MustKubectl(t, "-n", "copies", "patch", "secret", "db", "-p", `{"stringData":{"password":"third-horse"}}`)
	await(t, f.objects, workspace, "copies", func(r *api.GitRepo) bool { return r.Status.Summary.Modified == 1 })
	shown := f.kubectl(t, "get", "plumbline,events", "-A", "-o", "yaml") + f.hub.Daemon.Log() + f.prod.Daemon.Log()
	equal(t, "a password shows", strings.Contains(shown, "-horse") || strings.Contains(shown, base64.StdEncoding.EncodeToString([]byte("second-horse"))), false)

	f.kubectl(t, "delete", "secret", "db")
	awaitWait("Secret fleet-default/db does not exist")
	equal(t, "what dev keeps", carried(f.dev, db), "second-horse")
	awaitPassword(f.dev, "second-horse")

	// A grant from before the hub made copies names none. The agent keeps to it, and deletes nothing.
	f.kubectl(t, "patch", "bundledeployment", "copies-a", "-n", f.namespaceOf(t, f.dev), "--type=json", "-p", `[{"op":"remove","path":"/spec/grant/copies"}]`)
	kept := await(t, f.objects, f.namespaceOf(t, f.dev), "copies-a", func(d *api.BundleDeployment) bool {
		return len(d.Spec.Grant.Copies) == 0 && d.Status.ObservedGeneration == d.Generation
	})
	equal(t, "the state under a grant without copies", kept.Status.State != api.ErrApplied, true)
	awaitPassword(f.dev, "second-horse")
	f.kubectl(t, "delete", "secret", downstream.CarrierName("copies-a", db), "-n", kept.Namespace) // No grant names it any more.

	f.kubectl(t, "delete", "gitrepo", "copies")
	awaitGone[corev1.Secret](t, f.prod.objects, "copies", "db")
	harness.Eventually(t, func() error {
		if left := carried(f.dev, db) + carried(f.prod, db) + carried(f.prod, zone); left != "" {
			return fmt.Errorf("the hub still holds %q", left)
		}
		return nil
	})
}
