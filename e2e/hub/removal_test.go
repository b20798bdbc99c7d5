package hub

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func isRemoved(b *api.Bundle) bool {
	return b.Status.History[0].Removed && b.Status.Rollout.Phase == api.Complete
}

// pacedRemoval removes a bundle whose canary soaks for longer than the test lasts, and rolls that back.
func (f *fleet) pacedRemoval(t *testing.T) {
	a := f.deploy(t, "paced", folders("a", "b"))
	await(t, f.objects, workspace, "paced-b", func(b *api.Bundle) bool { return b.Status.History[0].Good })
	a.Commit(t, map[string]string{"b/fleet.yaml": canaryFirst("minReadySeconds: 3600")})
	a.awaitReady(t)
	uid := a.awaitValue(t, f.prod, "b", "1").UID

	a.Remove(t, "b")
	a.Commit(t, nil)
	b := await(t, f.objects, workspace, "paced-b", func(b *api.Bundle) bool {
		return strings.Contains(b.Status.Rollout.WaitingFor, "test to be without the bundle for 1h")
	})
	equal(t, "clusters that wait", b.Status.Summary.OutOfSync, 2)
	awaitGone[corev1.ConfigMap](t, f.test.objects, a.name, "b")

	contains(t, f.run(t, 0, "rollback", "repo/paced"), "bundle/paced-b goes back")
	a.awaitPhase(t, "b", api.RolledBack)
	a.awaitValue(t, f.test, "b", "1")
	equal(t, "UID on prod", a.awaitValue(t, f.prod, "b", "1").UID, uid)
	f.kubectl(t, "delete", "gitrepo", a.name)
}

func (f *fleet) keptClaim(t *testing.T) { f.keepClaim(t, "kept", f.prod).releaseClaim(t, f.prod) }

// keepClaim removes a bundle with a claim, and waits until the GitRepo lists that.
func (f *fleet) keepClaim(t *testing.T, name string, s *site) *app {
	a := f.deploy(t, name, folders("a", "db"), "targets: [{clusterName: "+s.name+"}]")
	a.Commit(t, map[string]string{"db/claim.yaml": claim("data")})
	await(t, s.objects, name, "data", func(*corev1.PersistentVolumeClaim) bool { return true })
	a.Remove(t, "db")
	a.Commit(t, nil)
	await(t, f.objects, workspace, name, func(r *api.GitRepo) bool { return len(r.Status.RetainedStatus) == 1 && readyAt(a.Head)(r) })
	return a
}

// releaseClaim reads the advice about what keepClaim has left, and follows it.
func (a *app) releaseClaim(t *testing.T, s *site) {
	a.Commit(t, map[string]string{"a/map.yaml": configMap("a", "2")}) // So that the running hub has written the status.
	equal(t, "deployments", a.awaitReady(t).Status.Display.ReadyBundleDeployments, "1/1")
	shown := a.run(t, 0, "status", "--name", a.name)
	contains(t, shown, "/data left git and is kept on "+s.name, "plumbline.dev/prune=true")
	equal(t, "the removed bundle has a row", strings.Contains(shown, a.name+"-db"), false)

	s.Cluster.MustKubectl(t, "-n", a.name, "annotate", "pvc", "data", "plumbline.dev/prune=true")
	await(t, s.objects, a.name, "data", func(c *corev1.PersistentVolumeClaim) bool { return c.DeletionTimestamp != nil })
	// No controller here would take the claim's finalizer off.
	s.Cluster.MustKubectl(t, "-n", a.name, "patch", "pvc", "data", "-p", `{"metadata":{"finalizers":null}}`)
	await(t, a.objects, workspace, a.name, func(r *api.GitRepo) bool { return len(r.Status.RetainedStatus) == 0 })
	awaitGone[api.BundleDeployment](t, a.objects, a.namespaceOf(t, s), a.name+"-db")
	a.kubectl(t, "delete", "gitrepo", a.name)
}

func (f *fleet) removals(t *testing.T) {
	a := f.deploy(t, "removals", folders("a", "b"))
	a.Remove(t, "b")
	a.Commit(t, nil)
	await(t, f.objects, workspace, "removals-b", isRemoved)
	for _, s := range f.sites {
		awaitGone[corev1.ConfigMap](t, s.objects, "removals", "b")
	}

	target := func(targets string) {
		f.kubectl(t, "patch", "gitrepo", "removals", "--type=merge", "-p", `{"spec":{"targets":`+targets+`}}`)
	}
	target(`[{"clusterGroup":"misspelt"}]`)
	await(t, f.objects, workspace, "removals-a", func(b *api.Bundle) bool { return strings.Contains(b.Status.Rollout.WaitingFor, "ClusterGroup") })
	equal(t, "removal for a group that does not exist", a.deployment(t, f.dev, "a").Spec.Grant.Remove, false)

	target(`[{"clusterName":"test"},{"clusterName":"prod"}]`)
	awaitGone[corev1.ConfigMap](t, f.dev.objects, "removals", "a")
	await(t, f.objects, workspace, "removals", func(r *api.GitRepo) bool { return r.Status.Display.ReadyBundleDeployments == "2/2" })
	equal(t, "value on a cluster that is still targeted", a.value(t, f.prod, "a"), "1")

	f.kubectl(t, "delete", "gitrepo", "removals", "--wait=false")
	awaitGone[api.GitRepo](t, f.objects, workspace, "removals")
	for _, s := range f.sites {
		awaitGone[corev1.ConfigMap](t, s.objects, "removals", "a")
		awaitGone[api.BundleDeployment](t, f.objects, f.namespaceOf(t, s), "removals-a")
		s.Daemon.AwaitForgotten(t, a.name)
	}
}
