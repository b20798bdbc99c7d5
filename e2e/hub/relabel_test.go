package hub

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// relabelledCluster gives one bundle a new grant, while another has one with the cluster's old description.
func (f *fleet) relabelledCluster(t *testing.T) {
	files := folders("keeper", "sized")
	files["sized/fleet.yaml"] = "targetCustomizations: [{name: large, clusterSelector: {matchLabels: {size: large}}, yaml: {overlays: [large]}}]\n"
	files["sized/overlays/large/map.yaml"] = configMap("sized", "large")
	a := f.deploy(t, "relabelled", files, "targets: [{clusterName: prod}]")
	a.Commit(t, map[string]string{"keeper/claim.yaml": claim("data")})
	await(t, f.prod.objects, a.name, "data", func(*corev1.PersistentVolumeClaim) bool { return true })
	a.Remove(t, "keeper/claim.yaml")
	a.Commit(t, nil)
	a.awaitReady(t)
	a.Commit(t, map[string]string{"sized/map.yaml": configMap("sized", "2")})
	a.awaitReady(t)
	f.kubectl(t, "label", "cluster", "prod", "size=large")
	a.awaitValue(t, f.prod, "sized", "large")

	f.prod.Cluster.MustKubectl(t, "-n", a.name, "annotate", "pvc", "data", "plumbline.dev/prune=true")
	await(t, f.prod.objects, a.name, "data", func(c *corev1.PersistentVolumeClaim) bool { return c.DeletionTimestamp != nil })
	f.kubectl(t, "delete", "gitrepo", a.name)
}

// relabelledMove has a label decide which bundle has the object. The label is set and taken off
// again, and each time one of the two bundles does not follow.
func (f *fleet) relabelledMove(t *testing.T) {
	const swap = "targetCustomizations: [{name: swap, clusterSelector: {matchLabels: {swap: 'on'}}, yaml: {overlays: [swap]}}]\n"
	files := folders("from", "to", "other")
	files["from/fleet.yaml"], files["to/fleet.yaml"], files["other/fleet.yaml"] = swap, swap, swap
	files["from/map.yaml"], files["from/overlays/swap/map.yaml"] = configMap("moved", "1"), configMap("from", "swapped")
	files["to/overlays/swap/map.yaml"], files["other/overlays/swap/map.yaml"] = configMap("moved", "2"), configMap("other", "swapped")
	a := f.deploy(t, "swapped", files, "targets: [{clusterName: prod}]")
	uid := a.awaitValue(t, f.prod, "moved", "1").UID
	f.run(t, 0, "pause", "bundle/swapped-to")
	f.kubectl(t, "label", "cluster", "prod", "swap=on")
	a.awaitKept(t, f.prod, "from", "swapped-to, which is not rendered")
	a.awaitValue(t, f.prod, "other", "swapped")

	a.Commit(t, map[string]string{"from/fleet.yaml": "{\n"})
	await(t, f.objects, workspace, "swapped-from", func(b *api.Bundle) bool { return b.Status.Rollout.Phase == api.Failed })
	f.kubectl(t, "label", "cluster", "prod", "swap-")
	a.awaitValue(t, f.prod, "other", "1")
	a.awaitKept(t, f.prod, "from", "its bundle is not up to date")

	a.Commit(t, map[string]string{"from/fleet.yaml": swap})
	awaitGone[corev1.ConfigMap](t, f.prod.objects, a.name, "from")
	equal(t, "UID", a.awaitValue(t, f.prod, "moved", "1").UID, uid)
	f.kubectl(t, "delete", "gitrepo", a.name)
}

// outdatedGrant has a bundle wait for its canary, with a grant from before the cluster was relabelled.
// Meanwhile the object moves on, to a bundle that only the new label brings.
func (f *fleet) outdatedGrant(t *testing.T) {
	const tiered = "targetCustomizations: [{name: tier, clusterSelector: {matchLabels: {tier: two}}, yaml: {overlays: [two]}}]\n"
	files := folders("from", "via", "other")
	files["from/moved.yaml"], files["from/overlays/two/map.yaml"], files["from/fleet.yaml"] = configMap("moved", "1"), configMap("from", "two"), tiered
	a := f.deploy(t, "outdated", files, "targets: [{clusterName: test}, {clusterName: prod}]")
	uid := a.awaitValue(t, f.prod, "moved", "1").UID
	f.run(t, 0, "pause", "bundle/outdated-via")
	a.Remove(t, "from/moved.yaml")
	a.Commit(t, map[string]string{"via/moved.yaml": configMap("moved", "2")})
	a.awaitKept(t, f.prod, "from", "outdated-via, which is not rendered")

	soak := canaryFirst("minReadySeconds: 3600")
	a.Commit(t, map[string]string{"from/fleet.yaml": tiered + soak, "other/map.yaml": configMap("other", "2")})
	a.awaitValue(t, f.prod, "other", "2")
	f.kubectl(t, "label", "cluster", "prod", "tier=two")
	await(t, f.objects, workspace, "outdated-from", func(b *api.Bundle) bool { return b.Status.Summary.OutOfSync == 1 })
	a.Remove(t, "via/moved.yaml")
	const targets = "overrideTargets: [{clusterName: test}, {clusterSelector: {matchLabels: {tier: two}}}]\n"
	a.Commit(t, map[string]string{"to/fleet.yaml": targets + soak, "to/moved.yaml": configMap("moved", "2"), "other/map.yaml": configMap("other", "3")})
	a.awaitValue(t, f.prod, "other", "3")
	f.wholeBeat(t)
	equal(t, "value while both wait", a.value(t, f.prod, "moved"), "1")
	f.prod.Cluster.MustKubectl(t, "-n", a.name, "patch", "configmap", "from", "-p",
		`{"metadata":{"annotations":{"plumbline.dev/owner":"default/other/other"}},"data":{"value":"by hand"}}`)
	await(t, f.objects, f.namespaceOf(t, f.prod), "outdated-from", func(d *api.BundleDeployment) bool { return d.Status.State == api.Modified })

	a.Commit(t, map[string]string{"from/fleet.yaml": tiered, "to/fleet.yaml": targets})
	equal(t, "UID", a.awaitValue(t, f.prod, "moved", "2").UID, uid)
	f.kubectl(t, "delete", "gitrepo", a.name)
}
