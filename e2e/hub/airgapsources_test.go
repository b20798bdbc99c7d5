package hub

import (
	"encoding/hex"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// ballastBytes is what ballast takes up at least, however it is compressed.
const ballastBytes = 64 << 10

func ballast(seed byte) string {
	noise := make([]byte, ballastBytes)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(noise) // It never fails.
	return hex.EncodeToString(noise)
}

func (g *airGap) awaitDeployment(t *testing.T, folder string, accept func(*api.BundleDeployment) bool) *api.BundleDeployment {
	t.Helper()
	return await(t, g.objects, get[api.Cluster](t, g.objects, gap, "ship").Status.Namespace, gap+"-"+folder, accept)
}

func (g *airGap) awaitValue(t *testing.T, name, value string) *corev1.ConfigMap {
	t.Helper()
	return await(t, g.dev.objects, gap, name, func(c *corev1.ConfigMap) bool { return c.Data["value"] == value })
}

func (g *airGap) deliverOtherSources(t *testing.T) {
	t.Log("A submodule, a remote base and an unlocked dependency arrive.")
	other := gittest.NewRepo(t)
	g.repo.Submodule("module/vendor", g.urlOf(other), other.Commit("Share", map[string]string{
		"base/kustomization.yaml": "resources: [map.yaml]\n", "base/map.yaml": configMap("base", "1"), "base/ballast.txt": ballast(1),
		"plain/kustomization.yaml": "resources: [map.yaml]\n", "plain/map.yaml": configMap("module", "1"),
	}))
	g.charts.Publish(charttest.Package(t, "part", "1.2.0", map[string]string{"templates/map.yaml": configMap("part", "{{ .Chart.Version }}"), "ballast.txt": ballast(2)}))
	g.repo.Write(shopFiles("gold")) // That ends its rollback, during which nothing would be pruned.
	g.repo.Commit("Use other sources", map[string]string{
		"module/fleet.yaml": "{}\n", "module/kustomization.yaml": "resources: [vendor/plain]\n",
		"overlay/fleet.yaml": "{}\n", "overlay/kustomization.yaml": "resources: ['" + g.urlOf(other) + "//base', map.yaml]\n", "overlay/map.yaml": configMap("overlay", "1"),
		"whole/fleet.yaml": "{}\n", "whole/templates/map.yaml": configMap("whole", "1"),
		"whole/Chart.yaml": "{apiVersion: v2, name: whole, version: 1.0.0, dependencies: [{name: part, version: ^1.0.0, repository: 'http://charts.test'}]}\n",
	})
	for name, value := range map[string]string{"module": "1", "base": "1", "overlay": "1", "whole": "1", "part": "1.2.0"} {
		g.awaitValue(t, name, value)
	}

	t.Log("Neither the base nor the dependency is sent again.")
	before := g.service.sent.Load()
	g.repo.Commit("Change both", map[string]string{"overlay/map.yaml": configMap("overlay", "2"), "whole/templates/map.yaml": configMap("whole", "2")})
	g.awaitValue(t, "overlay", "2")
	g.awaitValue(t, "whole", "2")
	if sent := g.service.sent.Load() - before; before < 2*ballastBytes || sent >= ballastBytes {
		t.Fatalf("%d bytes were sent for the change, and %d before it", sent, before)
	}
}

// moveAnObject has the bundle that gives an object up wait for its chart, so that the other's grant comes first.
func (g *airGap) moveAnObject(t *testing.T) {
	t.Log("An object moves between bundles, with no error on the way.")
	uid := g.awaitValue(t, "whole", "2").UID
	_, release := g.charts.Hang()
	g.repo.Remove("whole/templates/map.yaml")
	commit := g.repo.Commit("Move", map[string]string{"notes/whole.yaml": configMap("whole", "3")})
	waiting := g.awaitDeployment(t, "notes", func(d *api.BundleDeployment) bool {
		return d.Spec.Grant.Commit == commit && d.Status.ObservedGeneration == d.Generation && strings.Contains(d.Status.Message, gap+"-whole")
	})
	equal(t, "the error "+waiting.Status.Message, waiting.Status.State == api.ErrApplied, false)
	release()
	equal(t, "UID", g.awaitValue(t, "whole", "3").UID, uid)

	t.Log("A bundle that leaves git is uninstalled.")
	g.repo.Remove("overlay/fleet.yaml", "overlay/kustomization.yaml", "overlay/map.yaml")
	g.repo.Commit("Remove", nil)
	awaitGone[corev1.ConfigMap](t, g.dev.objects, gap, "base")
}

// outliveAForcePush replaces the hub.
func (g *airGap) outliveAForcePush(t *testing.T, hub *harness.Daemon) {
	t.Log("A hub that starts while git and the charts are away removes nothing.")
	hub.Stop(t)
	g.repo.Git("reset", "--hard", g.repo.Git("commit-tree", "-m", "Squash", "HEAD^{tree}"))
	g.repo.Git("reflog", "expire", "--expire=now", "--all")
	g.repo.Git("gc", "--prune=now")
	g.git.AnswerWith(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	g.charts.Fail(http.StatusBadGateway)
	g.service.routeTo(t, g.startReplica(t))
	g.ship.Daemon.Stop(t)
	g.ship.CacheDir = t.TempDir()
	g.ship.Start(t)
	d := g.awaitDeployment(t, "whole", func(d *api.BundleDeployment) bool {
		return strings.Contains(strings.Join(d.Status.Warnings, "\n"), "cannot pack the bundle again")
	})
	equal(t, "state", d.Status.State, api.Ready)

	t.Log("Once they are back, it packs from the new history what it had granted from the old.")
	g.git.AnswerWith(nil)
	g.charts.Reset()
	back := g.awaitDeployment(t, "whole", func(d *api.BundleDeployment) bool { return len(d.Status.Warnings) == 0 })
	equal(t, "the granted commit", back.Spec.Grant.Commit, d.Spec.Grant.Commit)
	equal(t, "the artifact", back.Spec.Grant.Artifact.Digest, d.Spec.Grant.Artifact.Digest)
}
