package hub

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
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
