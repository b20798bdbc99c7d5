package hub

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

func (f *fleet) movedObject(t *testing.T) {
	files := folders("from", "to")
	files["from/moved.yaml"] = configMap("moved", "1")
	a := f.deploy(t, "move", files)
	uid := get[corev1.ConfigMap](t, f.prod.objects, "move", "moved").UID

	f.run(t, 0, "pause", "bundle/move-to")
	a.Remove(t, "from/moved.yaml")
	a.Commit(t, map[string]string{"to/moved.yaml": configMap("moved", "2")})
	namespace := f.namespaceOf(t, f.prod)
	await(t, f.objects, namespace, "move-from", func(d *api.BundleDeployment) bool { return len(d.Status.RetainedStatus) == 1 })
	equal(t, "value while paused", a.value(t, f.prod, "moved"), "1")

	f.run(t, 0, "resume", "bundle/move-to")
	a.awaitReady(t)
	await(t, f.objects, namespace, "move-from", func(d *api.BundleDeployment) bool { return len(d.Status.RetainedStatus) == 0 })
	equal(t, "UID", a.awaitValue(t, f.prod, "moved", "2").UID, uid)
}

// awaitKept waits until a bundle holds back the deletion of the object "moved", for that reason.
func (a *app) awaitKept(t *testing.T, s *site, folder, reason string) {
	t.Helper()
	await(t, a.objects, a.namespaceOf(t, s), a.name+"-"+folder, func(d *api.BundleDeployment) bool {
		return slices.ContainsFunc(d.Status.RetainedStatus, func(r api.RetainedStatus) bool { return r.Name == "moved" && strings.Contains(r.Reason, reason) })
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
	a.awaitKept(t, f.prod, "to", "came from bundle undone-from")
	a.takeBack(t, uid)
}

// takeBack rolls the first bundle back too, which must find the object as it was, and ends the story.
func (a *app) takeBack(t *testing.T, uid types.UID) {
	t.Helper()
	a.run(t, 0, "rollback", "bundle/"+a.name+"-from")
	equal(t, "UID", a.awaitValue(t, a.prod, "moved", "1").UID, uid)
	a.kubectl(t, "delete", "gitrepo", a.name)
}

// endedRollback follows a rolled-back move with a commit that gives both clusters what they have:
// test the earlier version, and prod a removal.
func (f *fleet) endedRollback(t *testing.T) {
	files := folders("from", "to")
	files["from/moved.yaml"], files["to/fleet.yaml"] = configMap("moved", "1"), "overrideTargets: [{clusterName: test}]\n"
	a := f.deploy(t, "ended", files, "targets: [{clusterName: test}, {clusterName: prod}]")
	a.Remove(t, "from/moved.yaml")
	a.Commit(t, map[string]string{"to/moved.yaml": configMap("moved", "2"), "to/fleet.yaml": "{}\n"})
	a.awaitReady(t)
	a.awaitValue(t, f.prod, "moved", "2")
	f.run(t, 0, "rollback", "bundle/ended-to")
	a.awaitKept(t, f.test, "to", "rolled back")
	a.awaitKept(t, f.prod, "to", "rolled back")

	a.Remove(t, "to/moved.yaml")
	a.Commit(t, map[string]string{"to/fleet.yaml": files["to/fleet.yaml"]})
	awaitGone[corev1.ConfigMap](t, f.test.objects, a.name, "moved")
	awaitGone[corev1.ConfigMap](t, f.prod.objects, a.name, "moved")
	a.awaitPhase(t, "to", api.Complete)
	f.kubectl(t, "delete", "gitrepo", a.name)
}

// endedRollbackWithHook has a rollback remove a chart, whose delete hook waits before any object is retired.
func (f *fleet) endedRollbackWithHook(t *testing.T) {
	const elsewhere = "overrideTargets: [{clusterName: test}]\n"
	files := folders("other")
	files["chart/fleet.yaml"], files["chart/Chart.yaml"] = elsewhere, "{apiVersion: v2, name: chart, version: 1.0.0}"
	files["chart/templates/map.yaml"] = configMap("chart", "1")
	files["chart/templates/hook.yaml"] = "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-delete}}}"
	a := f.deploy(t, "hooked", files, "targets: [{clusterName: test}, {clusterName: prod}]")
	a.Commit(t, map[string]string{"chart/fleet.yaml": "{}\n", "other/map.yaml": configMap("other", "2")})
	a.awaitReady(t)
	a.awaitValue(t, f.prod, "chart", "1")
	f.run(t, 0, "rollback", "bundle/hooked-chart")
	await(t, f.objects, f.namespaceOf(t, f.prod), "hooked-chart", func(d *api.BundleDeployment) bool {
		return strings.Contains(d.Status.Message, "the later commit that bundle hooked-other has")
	})

	a.Commit(t, map[string]string{"chart/fleet.yaml": elsewhere})
	awaitGone[corev1.ConfigMap](t, f.prod.objects, a.name, "chart")
	f.kubectl(t, "delete", "gitrepo", a.name)
}

// moveBeforeJoining rolls a move back on a cluster that has only seen its outcome.
func (f *fleet) moveBeforeJoining(t *testing.T) {
	files := folders("from", "to")
	files["from/moved.yaml"] = configMap("moved", "1")
	a := f.deploy(t, "latecomer", files, "targets: [{clusterName: test}]")
	a.Remove(t, "from/moved.yaml")
	a.Commit(t, map[string]string{"to/moved.yaml": configMap("moved", "2")})
	a.awaitReady(t)
	f.kubectl(t, "patch", "gitrepo", a.name, "--type=merge", "-p", `{"spec":{"targets":[{"clusterName":"test"},{"clusterName":"prod"}]}}`)
	uid := a.awaitValue(t, f.prod, "moved", "2").UID
	a.awaitReady(t)

	f.run(t, 0, "rollback", "bundle/latecomer-to")
	a.awaitKept(t, f.prod, "to", "latecomer-from, which has since been granted a later commit")
	a.takeBack(t, uid)
}

// waitingDeletion holds a prune and a removal back, and then commits what changes neither on that cluster.
func (f *fleet) waitingDeletion(t *testing.T) {
	files := folders("from", "gone", "to", "other")
	files["from/moved.yaml"] = configMap("moved", "1")
	files["from/fleet.yaml"] = "targetCustomizations: [{name: test, clusterName: test, yaml: {overlays: [test]}}]\n"
	files["from/overlays/test/map.yaml"] = configMap("from", "test")
	a := f.deploy(t, "waiting", files, "targets: [{clusterName: test}, {clusterName: prod}]")
	f.run(t, 0, "pause", "bundle/waiting-to")
	a.Remove(t, "from/moved.yaml", "gone/fleet.yaml", "gone/map.yaml")
	a.Commit(t, map[string]string{"to/moved.yaml": configMap("moved", "2"), "to/gone.yaml": configMap("gone", "2")})
	a.awaitKept(t, f.prod, "from", "waiting-to, which is not rendered")
	await(t, f.objects, f.namespaceOf(t, f.prod), "waiting-gone", func(d *api.BundleDeployment) bool { return len(d.Status.RetainedStatus) == 1 })
	moved := a.Head

	a.Commit(t, map[string]string{"from/overlays/test/map.yaml": configMap("from", "2"), "other/map.yaml": configMap("other", "2")})
	a.awaitValue(t, f.test, "from", "2")
	a.awaitValue(t, f.prod, "other", "2")
	f.wholeBeat(t)
	for _, folder := range []string{"from", "gone"} {
		equal(t, "the commit of "+folder, a.deployment(t, f.prod, folder).Spec.Grant.Commit, moved)
	}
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
	a.awaitKept(t, f.prod, "from", "moving to bundle crowded-to")
	equal(t, "removed", a.deployment(t, f.prod, "from").Status.Removed, false)
	a.Commit(t, map[string]string{"to/fleet.yaml": "{}\n"})
	awaitGone[api.BundleDeployment](t, f.objects, namespace, "crowded-from")
	equal(t, "UID", get[corev1.ServiceAccount](t, f.prod.objects, a.name, "moved").UID, uid)
	f.kubectl(t, "delete", "gitrepo", a.name)
}

func claim(name string) string {
	return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name + "}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n"
}

// skippedMove moves two objects to a bundle that is never granted that commit.
func (f *fleet) skippedMove(t *testing.T) {
	both := configMap("moved", "1") + "---\n" + configMap("dropped", "1")
	files := folders("from", "via", "to")
	files["from/both.yaml"] = both
	a := f.deploy(t, "skipped", files, "targets: [{clusterName: prod}]")
	uid := a.awaitValue(t, f.prod, "moved", "1").UID
	f.run(t, 0, "pause", "bundle/skipped-via")
	f.run(t, 0, "pause", "bundle/skipped-to")
	a.Remove(t, "from/both.yaml")
	a.Commit(t, map[string]string{"via/both.yaml": both})
	a.awaitKept(t, f.prod, "from", "skipped-via, which is not rendered")

	// They move back, in a commit that the first bundle is not granted.
	a.Remove(t, "via/both.yaml")
	a.Commit(t, map[string]string{"from/both.yaml": both, "from/fleet.yaml": "{\n", "via/map.yaml": configMap("via", "2")})
	a.awaitPhase(t, "via", api.Held)
	f.run(t, 0, "resume", "bundle/skipped-via")
	a.awaitKept(t, f.prod, "from", "skipped-via, which has since been granted a later commit")

	// One leaves git, and one moves on, in a commit that gives the first bundle what it has.
	a.Remove(t, "from/both.yaml")
	a.Commit(t, map[string]string{"from/fleet.yaml": files["from/fleet.yaml"], "via/map.yaml": configMap("via", "3"), "to/moved.yaml": configMap("moved", "2")})
	a.awaitKept(t, f.prod, "from", "skipped-to, which is not rendered")
	f.run(t, 0, "resume", "bundle/skipped-to")
	equal(t, "UID", a.awaitValue(t, f.prod, "moved", "2").UID, uid)
	awaitGone[corev1.ConfigMap](t, f.prod.objects, a.name, "dropped")
	f.kubectl(t, "delete", "gitrepo", a.name)
}
