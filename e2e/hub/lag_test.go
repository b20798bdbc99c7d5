package hub

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/faults/proxy"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// laggingHub holds back one watch at a time, of a hub that serves one GitRepo for prod.
func (f *fleet) laggingHub(t *testing.T) {
	p := proxy.Start(t, f.hub.Cluster.Config(controlplane.Agent))
	f.hub.Cluster.StartHub(t, "--shard", "slow", "--kubeconfig", p.Kubeconfig)
	a := f.deploy(t, "lag", folders("a"), "targets: [{clusterName: prod}]", "shareCredentials: true")
	f.kubectl(t, "label", "gitrepo", "lag", api.ShardLabel+"=slow")
	await(t, f.objects, workspace, "lag", func(r *api.GitRepo) bool { return r.Status.Shard == "slow" && readyAt(a.Head)(r) })
	defer f.kubectl(t, "delete", "gitrepo", "lag")
	namespace := f.namespaceOf(t, f.prod)
	stall := func(resource string) (catchUp func()) {
		f.wholeBeat(t) // The watch brings what was written so far.
		match := func(r proxy.Request) bool { return r.Resource == resource }
		equal(t, "there is a watch to stall", p.StallWatches(match) > 0, true)
		return func() { p.DropWatches(match) }
	}
	sent := func(request string) (count int) {
		for _, r := range p.Requests() {
			if r.String() == request {
				count++
			}
		}
		return count
	}
	awaitState := func(state api.State) {
		t.Helper()
		await(t, f.objects, workspace, "lag-a", func(b *api.Bundle) bool { return b.Status.Display.State == string(state) })
	}

	t.Log("a status that changes back to what the cache still shows")
	awaitState(api.Ready)
	catchUp := stall("bundles")
	a.edit(t, f.prod, "a", "value", "by hand")
	awaitState(api.Modified)
	a.edit(t, f.prod, "a", "value", "1")
	await(t, f.objects, workspace, "lag", readyAt(a.Head))
	await(t, f.objects, namespace, "lag-a", func(d *api.BundleDeployment) bool { return d.Status.State == api.Ready })
	f.wholeBeat(t)
	catchUp()
	awaitState(api.Ready)

	t.Log("a deployment that leaves the cache, though its cluster still needs the credentials")
	shared := func() *corev1.Secret { return get[corev1.Secret](t, f.objects, namespace, grant.SharedName("lag")) }
	uid := shared().UID
	stray := func() (adopt func()) {
		arrived, adopt := p.Hold(func(r proxy.Request) bool { return r.String() == "patch bundledeployments "+namespace+"/lag-a" })
		f.hub.Cluster.MustKubectl(t, "label", "bundledeployment", "lag-a", api.ShardLabel+"=other", "--overwrite", "-n", namespace)
		harness.Eventually(t, arrived)
		return adopt
	}
	adopt := stray()
	f.wholeBeat(t)
	adopt()
	await(t, f.objects, namespace, "lag-a", func(d *api.BundleDeployment) bool { return d.Labels[api.ShardLabel] == "slow" })
	equal(t, "UID of the shared credentials", shared().UID, uid)

	t.Log("a commit that follows a pause which the cache does not show")
	catchUp = stall("gitrepos")
	f.run(t, 0, "pause", "lag")
	const look = "get gitrepos " + workspace + "/lag"
	before := sent(look)
	a.Commit(t, map[string]string{"a/map.yaml": configMap("a", "2")})
	harness.Eventually(t, func() error {
		if a.deployment(t, f.prod, "a").Spec.Grant.Commit != a.Head && sent(look) < before+3 {
			return errors.New("the hub has not decided about the commit")
		}
		return nil
	})
	equal(t, "granted while paused", a.deployment(t, f.prod, "a").Spec.Grant.Commit == a.Head, false)
	catchUp()
	a.awaitPhase(t, "a", api.Held)

	t.Log("a commit that follows a Cluster's new spec, such as a pause, which the cache does not show")
	catchUp = stall("clusters")
	f.kubectl(t, "patch", "cluster", "prod", "--type=merge", "-p", `{"spec":{"templateValues":{"lag":"1"}}}`)
	f.run(t, 0, "resume", "lag")
	before = sent(look)
	harness.Eventually(t, func() error {
		if a.deployment(t, f.prod, "a").Spec.Grant.Commit != a.Head && sent(look) < before+3 {
			return errors.New("the hub has not decided about the commit")
		}
		return nil
	})
	equal(t, "granted by the old spec", a.deployment(t, f.prod, "a").Spec.Grant.Commit == a.Head, false)
	catchUp()
	a.awaitValue(t, f.prod, "a", "2")

	t.Log("a deployment that goes while it is outside the cache")
	adopt = stray()
	f.kubectl(t, "patch", "gitrepo", "lag", "--type=merge", "-p", `{"spec":{"targets":[{"clusterName":"nobody"}]}}`)
	f.wholeBeat(t)
	shared()
	f.hub.Cluster.MustKubectl(t, "delete", "bundledeployment", "lag-a", "-n", namespace)
	adopt()
	awaitGone[corev1.Secret](t, f.objects, namespace, grant.SharedName("lag"))
}
