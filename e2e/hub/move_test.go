package hub

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

func (f *fleet) movedObject(t *testing.T) {
	files := folders("from", "to")
	files["from/moved.yaml"] = configMap("moved", "1")
	a := f.deploy(t, "move", files)
	uid := get[corev1.ConfigMap](t, f.prod.objects, "move", "moved").UID
	owner := get[corev1.ConfigMap](t, f.prod.objects, "move", "from").Annotations["plumbline.dev/owner"]

	f.run(t, 0, "pause", "bundle/move-to")
	a.Remove(t, "from/moved.yaml")
	a.Commit(t, map[string]string{"to/moved.yaml": configMap("moved", "2")})
	namespace := f.namespaceOf(t, f.prod)
	await(t, f.objects, namespace, "move-from", func(d *api.BundleDeployment) bool { return len(d.Status.RetainedStatus) == 1 })
	equal(t, "value while paused", a.value(t, f.prod, "moved"), "1")
	// The bundle is still judged while its deletion waits.
	f.prod.Cluster.MustKubectl(t, "-n", a.name, "patch", "configmap", "from", "-p",
		`{"metadata":{"annotations":{"plumbline.dev/owner":"default/other/other"}},"data":{"value":"by hand"}}`)
	await(t, f.objects, namespace, "move-from", func(d *api.BundleDeployment) bool { return d.Status.State == api.Modified })
	f.prod.Cluster.MustKubectl(t, "-n", a.name, "patch", "configmap", "from", "-p", fmt.Sprintf(
		`{"metadata":{"annotations":{"plumbline.dev/owner":%q}},"data":{"value":"1"}}`, owner))

	f.run(t, 0, "resume", "bundle/move-to")
	a.awaitReady(t)
	await(t, f.objects, namespace, "move-from", func(d *api.BundleDeployment) bool { return len(d.Status.RetainedStatus) == 0 })
	equal(t, "UID", a.awaitValue(t, f.prod, "moved", "2").UID, uid)
}

// awaitKept waits until a bundle holds back the deletion of the object "moved".
func (a *app) awaitKept(t *testing.T, s *site, folder string) {
	t.Helper()
	await(t, a.objects, a.namespaceOf(t, s), a.name+"-"+folder, func(d *api.BundleDeployment) bool {
		return slices.ContainsFunc(d.Status.RetainedStatus, func(r api.RetainedStatus) bool { return r.Name == "moved" })
	})
}

// rolledBackMove takes a bundle back to a commit from before the object, which it has from another.
func (f *fleet) rolledBackMove(t *testing.T) {
	a := f.deploy(t, "undone", folders("from", "to"), "targets: [{clusterName: prod}]")
	a.Commit(t, map[string]string{"from/moved.yaml": configMap("moved", "1")})
	a.awaitReady(t)
	uid := a.awaitValue(t, f.prod, "moved", "1").UID
	a.Remove(t, "from/moved.yaml")
	a.Commit(t, map[string]string{"to/moved.yaml": configMap("moved", "2"), "to/new.yaml": configMap("new", "1"), "from/map.yaml": configMap("from", "2")})
	a.awaitReady(t)
	a.awaitValue(t, f.prod, "new", "1")

	f.run(t, 0, "rollback", "bundle/undone-to")
	awaitGone[corev1.ConfigMap](t, f.prod.objects, a.name, "new")
	a.awaitKept(t, f.prod, "to")

	a.run(t, 0, "rollback", "bundle/"+a.name+"-from")
	equal(t, "UID", a.awaitValue(t, a.prod, "moved", "1").UID, uid)
	a.kubectl(t, "delete", "gitrepo", a.name)
}

// cededObject rolls back the bundle that an object has left, and then the one that it went to.
func (f *fleet) cededObject(t *testing.T) {
	files := folders("from", "to")
	files["from/moved.yaml"] = configMap("moved", "1")
	a := f.deploy(t, "ceded", files, "targets: [{clusterName: prod}]")
	uid := a.awaitValue(t, f.prod, "moved", "1").UID
	a.Remove(t, "from/moved.yaml")
	a.Commit(t, map[string]string{"to/moved.yaml": configMap("moved", "2"), "from/map.yaml": configMap("from", "2")})
	a.awaitReady(t)

	f.run(t, 0, "rollback", "bundle/ceded-from")
	a.awaitPhase(t, "from", api.RolledBack)
	equal(t, "values", a.value(t, f.prod, "from")+" "+a.value(t, f.prod, "moved"), "1 2")
	f.run(t, 0, "rollback", "bundle/ceded-to")
	equal(t, "UID", a.awaitValue(t, f.prod, "moved", "1").UID, uid)
	f.kubectl(t, "delete", "gitrepo", a.name)
}

// slowRename grants a folder's new name, while a pause holds back the removal of its old one.
func (f *fleet) slowRename(t *testing.T) {
	a := f.deploy(t, "rename", folders("old"), "targets: [{clusterName: prod}]")
	uid := a.awaitValue(t, f.prod, "old", "1").UID
	f.run(t, 0, "pause", "bundle/rename-old")
	a.Remove(t, "old")
	a.Commit(t, map[string]string{"new/fleet.yaml": "{}\n", "new/map.yaml": configMap("old", "2")})
	await(t, f.objects, f.namespaceOf(t, f.prod), "rename-new", func(d *api.BundleDeployment) bool {
		equal(t, "an error is reported", d.Status.State == api.ErrApplied, false)
		return strings.Contains(d.Status.Message, "waiting for the rollout of bundle rename-old")
	})
	f.run(t, 0, "resume", "bundle/rename-old")
	equal(t, "UID", a.awaitValue(t, f.prod, "old", "2").UID, uid)
	f.kubectl(t, "delete", "gitrepo", a.name)
}

// removalWithHook removes a chart while another bundle is behind. Its delete hook waits as its objects do.
func (f *fleet) removalWithHook(t *testing.T) {
	files := folders("other")
	files["chart/fleet.yaml"], files["chart/Chart.yaml"] = "{}\n", "{apiVersion: v2, name: chart, version: 1.0.0}"
	files["chart/templates/map.yaml"] = configMap("chart", "1")
	files["chart/templates/hook.yaml"] = "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-delete}}}"
	a := f.deploy(t, "hooks", files, "targets: [{clusterName: prod}]")
	f.run(t, 0, "pause", "bundle/hooks-other")
	a.Remove(t, "chart")
	a.Commit(t, map[string]string{"other/map.yaml": configMap("other", "2")})
	d := await(t, f.objects, f.namespaceOf(t, f.prod), "hooks-chart", func(d *api.BundleDeployment) bool {
		return d.Spec.Grant.Remove && d.Status.ObservedGeneration == d.Generation
	})
	equal(t, "removed", d.Status.Removed, false)
	equal(t, "the hook has run", strings.Contains(f.prod.Cluster.MustKubectl(t, "-n", a.name, "get", "configmaps"), "hook"), false)

	f.run(t, 0, "resume", "bundle/hooks-other")
	awaitGone[corev1.ConfigMap](t, f.prod.objects, a.name, "chart")
	f.kubectl(t, "delete", "gitrepo", a.name)
}

// crowdedWait removes a bundle that keeps more claims than a status lists, while an object that sorts after them is moving.
func (f *fleet) crowdedWait(t *testing.T) {
	const account = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: moved}}"
	files := folders("from", "to", "other")
	files["from/moved.yaml"] = account
	a := f.deploy(t, "crowded", files, "targets: [{clusterName: prod}]")
	var claims strings.Builder
	for i := range 10 {
		claims.WriteString(claim(fmt.Sprint("data", i)) + "---\n")
	}
	a.Commit(t, map[string]string{"from/claims.yaml": claims.String()})
	namespace := f.namespaceOf(t, f.prod)
	await(t, f.objects, namespace, "crowded-from", func(d *api.BundleDeployment) bool { return d.Status.Commit == a.Head && status.IsDeployed(d.Status) })
	uid := get[corev1.ServiceAccount](t, f.prod.objects, a.name, "moved").UID

	a.Remove(t, "from/fleet.yaml", "from/map.yaml", "from/claims.yaml", "from/moved.yaml")
	a.Commit(t, map[string]string{"to/moved.yaml": account, "to/fleet.yaml": "dependsOn: [{name: crowded-absent}]\n"})
	a.awaitKept(t, f.prod, "from")
	equal(t, "removed", a.deployment(t, f.prod, "from").Status.Removed, false)
	a.Commit(t, map[string]string{"to/fleet.yaml": "{}\n"})
	await(t, f.objects, namespace, "crowded-from", status.HasLeft)
	equal(t, "UID", get[corev1.ServiceAccount](t, f.prod.objects, a.name, "moved").UID, uid)
	f.kubectl(t, "delete", "gitrepo", a.name)
}

func claim(name string) string {
	return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name + "}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n"
}
