package hub

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func (f *fleet) removals(t *testing.T) {
	files := folders("a", "b")
	files["b/claim.yaml"] = claim("data")
	a := f.deploy(t, "removals", files)
	a.Remove(t, "b")
	a.Commit(t, nil)
	await(t, f.objects, workspace, "removals-b", func(b *api.Bundle) bool { return b.Status.History[0].Removed && b.Status.Rollout.Phase == api.Complete })
	for _, s := range f.sites {
		awaitGone[corev1.ConfigMap](t, s.objects, "removals", "b")
		// The hub has forgotten the bundle. No controller runs that would lift the claim's protection.
		s.Cluster.MustKubectl(t, "-n", a.name, "patch", "pvc/data", "--type=merge", "-p", `{"metadata":{"finalizers":null,"annotations":{"plumbline.dev/prune":"true"}}}`)
		awaitGone[corev1.PersistentVolumeClaim](t, s.objects, "removals", "data")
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
