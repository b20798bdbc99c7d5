package hub

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// awaitHold waits until a bundle's rollout is held for a reason, and requires that no cluster was told to remove it.
func (a *app) awaitHold(t *testing.T, folder, reason string, sites ...*site) {
	t.Helper()
	await(t, a.objects, workspace, a.name+"-"+folder, func(b *api.Bundle) bool {
		s := b.Status
		return s.Rollout.Phase == api.Held && strings.Contains(s.Rollout.WaitingFor, reason) && s.Display.State != string(api.Ready)
	})
	for _, s := range sites {
		equal(t, "removal from "+s.name, a.deployment(t, s, folder).Spec.Grant.Remove, false)
	}
}

func (f *fleet) unfoundBundle(t *testing.T) {
	a := f.deploy(t, "unfound", folders("a", "b"), "paths: [a, b]", "targets: [{clusterName: dev}]")
	uid := a.awaitValue(t, f.dev, "b", "1").UID
	paths := func(list string) {
		f.kubectl(t, "patch", "gitrepo", a.name, "--type=merge", "-p", `{"spec":{"paths":`+list+`}}`)
	}
	paths(`["a", "bb"]`)
	a.awaitHold(t, "b", `"bb" finds no bundle`, f.dev)
	paths(`["a", "b"]`)
	a.awaitReady(t)

	a.Remove(t, "b")
	must(t, os.Symlink("common", filepath.Join(a.Dir, "b")))
	a.Commit(t, nil)
	a.awaitHold(t, "b", "does not exist", f.dev)
	a.Commit(t, map[string]string{"common/map.yaml": configMap("b", "2")})
	equal(t, "UID", a.awaitValue(t, f.dev, "b", "2").UID, uid)

	paths(`["a"]`)
	awaitGone[corev1.ConfigMap](t, f.dev.objects, a.name, "b")
	f.kubectl(t, "delete", "gitrepo", a.name)
}

// missingGroup has bundles that depend on one group in each way, and another group with the same label.
func (f *fleet) missingGroup(t *testing.T) {
	group := func(name, spec string) {
		f.hub.Cluster.Apply(t, "{apiVersion: plumbline.dev/v1alpha1, kind: ClusterGroup, metadata: {name: "+name+", labels: {trade: retail}}, spec: "+spec+"}", "-n", workspace)
	}
	const ofDev = "{selector: {matchLabels: {env: dev}}}"
	group("shops", ofDev)
	group("malls", "{}")
	files := folders("only", "labelled", "overridden", "ordered")
	files["only/fleet.yaml"] = "targetCustomizations: [{clusterGroup: shops}, {clusterSelector: {}, doNotDeploy: true}]\n"
	files["labelled/fleet.yaml"] = "targetCustomizations: [{clusterGroupSelector: {matchLabels: {trade: retail}}, yaml: {overlays: [shop]}}]\n"
	files["labelled/overlays/shop/map.yaml"] = configMap("labelled", "shop")
	files["overridden/fleet.yaml"] = "overrideTargets: [{clusterGroup: shops}]\n"
	files["ordered/fleet.yaml"] = "rolloutStrategy: {minReadySeconds: 0, partitions: [{clusterGroup: shops}, {clusterSelector: {}}]}\n"
	a := f.deploy(t, "grouped", files, "targets: [{clusterName: dev}]")

	f.kubectl(t, "delete", "clustergroup", "shops")
	const reason = "the ClusterGroup shops does not exist"
	for _, folder := range []string{"only", "labelled", "overridden"} {
		a.awaitHold(t, folder, reason, f.dev)
	}
	a.Commit(t, map[string]string{"only/map.yaml": configMap("only", "2"), "ordered/map.yaml": configMap("ordered", "2")})
	a.awaitHold(t, "ordered", reason, f.dev)
	a.awaitPhase(t, "only", api.Held)
	equal(t, "values", a.value(t, f.dev, "only")+a.value(t, f.dev, "ordered")+a.value(t, f.dev, "labelled"), "11shop")

	group("shops", "{selector: {matchExpressions: [{key: env, operator: Is}]}}")
	a.awaitHold(t, "only", "shops has a malformed selector", f.dev)

	group("shops", ofDev)
	a.awaitValue(t, f.dev, "only", "2")
	a.awaitValue(t, f.dev, "ordered", "2")

	group("shops", "{}") // An empty group has let the cluster go.
	awaitGone[corev1.ConfigMap](t, f.dev.objects, a.name, "only")
	awaitGone[corev1.ConfigMap](t, f.dev.objects, a.name, "overridden")
	a.awaitValue(t, f.dev, "labelled", "1")
	f.kubectl(t, "delete", "gitrepo", a.name)
	f.kubectl(t, "delete", "clustergroup", "shops", "malls")
}

// selectorSlips uses a client that does not ask for strict validation, whose unknown keys a server would drop.
func (f *fleet) selectorSlips(t *testing.T) {
	group := func(spec string) string {
		return "{apiVersion: plumbline.dev/v1alpha1, kind: ClusterGroup, metadata: {name: slip}, spec: " + spec + "}"
	}
	repo := func(target string) string { return gitRepo("slip", "file:///none", "targets: ["+target+"]") }
	for text, refused := range map[string]bool{
		repo("{clusterSelector: {env: dev}}"):                           true,
		repo("{clusterGroupSelector: {matchLabels: {a: b}, env: dev}}"): true,
		repo("{clusterGroup: a, clusterSelecter: {}}"):                  true,
		group("{selector: {env: dev}}"):                                 true,
		group("{matchLabels: {env: dev}}"):                              true,

		repo("{name: a, clusterName: a, clusterGroup: a, clusterSelector: {}, clusterGroupSelector: {}}"): false,
		repo("{clusterName: a, clusterGroup: null, clusterSelector: {matchExpressions: null}}"):           false,
		group("{selector: {matchLabels: {a: b}, matchExpressions: [{key: a, operator: Exists}]}}"):        false,
	} {
		object := &unstructured.Unstructured{}
		must(t, yaml.Unmarshal([]byte(text), &object.Object))
		object.SetNamespace(workspace)
		err := f.objects.Create(t.Context(), object, client.DryRunAll)
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "unknown key") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func (f *fleet) namesake(t *testing.T) {
	for _, label := range []string{"env=test", "extra=1"} {
		contains(t, f.run(t, 1, "cluster", "add", "prod", "--label", label), "has joined already", "env=prod")
	}
	labels := get[api.Cluster](t, f.objects, workspace, "prod").Labels
	equal(t, "labels", labels["env"]+labels["extra"], "prod")

	f.kubectl(t, "create", "namespace", "namesake")
	f.hub.Invite(t, "new", "-n", "namesake", "--label", "env=tset")
	f.hub.Invite(t, "new", "-n", "namesake", "--label", "env=test")
	equal(t, "label before joining", get[api.Cluster](t, f.objects, "namesake", "new").Labels["env"], "test")
	f.kubectl(t, "delete", "clusters", "--all", "-n", "namesake")
}
