package hub

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func (f *fleet) hubKilled(t *testing.T) {
	a := f.deploy(t, "killed", map[string]string{"web/fleet.yaml": oneAtATime, "web/web.yaml": web("web:1")})
	for _, s := range f.sites {
		s.node.FailImage("web:slow")
	}
	a.Commit(t, map[string]string{"web/web.yaml": web("web:slow")})
	a.awaitStuck(t)
	f.hub.Daemon.Kill()
	f.dev.node.RestoreImage("web:slow")
	await(t, f.objects, f.namespaceOf(t, f.dev), "killed-web", func(d *api.BundleDeployment) bool { return d.Status.State == api.Ready })

	f.hub.CacheDir = f.owner.TempDir()
	f.hub.Start(f.owner)
	await(t, f.objects, workspace, "killed-web", func(b *api.Bundle) bool {
		return b.Status.Summary.Ready == 1 && b.Status.Summary.NotReady == 1 && b.Status.Summary.OutOfSync == 1
	})
	equal(t, "granted", a.granted(t, "web"), "dev prod")
	f.prod.node.RestoreImage("web:slow")
	f.test.node.RestoreImage("web:slow")
	a.awaitReady(t)
	equal(t, "images", a.images(t), "web:slow web:slow web:slow")
}

func (f *fleet) serverDown(t *testing.T) {
	files := folders("corrected", "reported")
	files["corrected/fleet.yaml"] = "correctDrift: {enabled: true}\n"
	a := f.deploy(t, "down", files)
	uid := get[corev1.ConfigMap](t, f.dev.objects, "down", "reported").UID
	kept := f.keepClaim(t, "outlived", f.dev)
	f.hub.Daemon.Kill()
	f.hub.Cluster.StopAPIServer()

	f.dev.Daemon.Stop(t)
	f.dev.CacheDir = f.owner.TempDir()
	f.dev.Start(f.owner)
	for _, s := range []*site{f.prod, f.dev} {
		a.edit(t, s, "reported", "value", "by hand")
		a.edit(t, s, "corrected", "value", "by hand")
		a.awaitValue(t, s, "corrected", "1")
	}

	must(t, f.hub.Cluster.StartAPIServer(t.Context()))
	f.hub.Start(f.owner)
	await(t, f.objects, workspace, "down", func(r *api.GitRepo) bool { return r.Status.Summary.Modified == 2 && r.Status.Summary.Ready == 4 })
	equal(t, "UID", get[corev1.ConfigMap](t, f.dev.objects, "down", "reported").UID, uid)
	kept.releaseClaim(t, f.dev)
}

// restore ends the fleet, so it comes last.
func (f *fleet) restore(t *testing.T) {
	a := f.deploy(t, "restore", folders("a"), "correctDrift: {enabled: true}")
	backup := a.deployment(t, f.prod, "a")
	files := folders("b")
	files["a/added.yaml"] = configMap("added", "1")
	a.Commit(t, files)
	a.awaitReady(t)
	uids := func() string {
		return f.prod.Cluster.MustKubectl(t, "-n", "restore", "get", "configmap", "a", "added", "b", "-o", "jsonpath={.items[*].metadata.uid}")
	}
	before, edits := uids(), 0
	// A correction shows that the agent has had a turn, in which it could have deleted.
	intact := func() {
		t.Helper()
		for _, name := range []string{"added", "b"} {
			edits++
			a.edit(t, f.prod, name, "value", fmt.Sprint("edit ", edits))
			a.awaitValue(t, f.prod, name, "1")
		}
		equal(t, "UIDs", uids(), before)
	}

	f.hub.Daemon.Stop(t)
	f.hub.Cluster.MustKubectl(t, "delete", "bundledeployments,bundles", "-A", "-l", api.RepoLabel+"=restore", "--wait=false")
	intact()

	backup.UID, backup.ResourceVersion = "", ""
	must(t, f.objects.Create(t.Context(), backup))
	await(t, f.objects, backup.Namespace, backup.Name, func(d *api.BundleDeployment) bool { return strings.Contains(d.Status.Message, "restore") })
	intact()

	f.hub.Start(f.owner)
	await(t, f.objects, workspace, "restore-a", func(b *api.Bundle) bool { return b.Status.Summary.Ready == 3 })
	await(t, f.objects, workspace, "restore-b", func(b *api.Bundle) bool { return b.Status.Summary.Ready == 3 })
	intact()

	f.kubectl(t, "delete", "namespace", workspace, "--wait=false")
	awaitGone[api.GitRepo](t, f.objects, workspace, "restore")
	awaitGone[api.BundleDeployment](t, f.objects, backup.Namespace, backup.Name)
	intact()
}
