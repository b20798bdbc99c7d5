package hub

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

func canaryFirst(options string) string {
	return `rolloutStrategy: {` + options + `, partitions: [
  {name: canary, clusterName: test},
  {name: rest, clusterSelector: {matchExpressions: [{key: env, operator: NotIn, values: [test]}]}}]}
`
}

func (f *fleet) canary(t *testing.T) {
	a := f.deploy(t, "canary", map[string]string{"web/fleet.yaml": canaryFirst("minReadySeconds: 0"), "web/web.yaml": web("web:1")})
	good := a.Head
	await(t, f.objects, workspace, "canary-web", func(b *api.Bundle) bool { return b.Status.History[0].Good })

	a.Commit(t, map[string]string{"web/web.yaml": web(brokenImage)})
	await(t, f.objects, f.namespaceOf(t, f.test), "canary-web", func(d *api.BundleDeployment) bool {
		return d.Status.Commit == a.Head && d.Status.State == api.NotReady
	})
	b := await(t, f.objects, workspace, "canary-web", func(b *api.Bundle) bool { return b.Status.Summary.NotReady == 1 && b.Status.Summary.OutOfSync == 2 })
	contains(t, b.Status.Rollout.WaitingFor, "test")
	equal(t, "images", a.images(t), "web:1 web:broken web:1")
	a.awaitOnProd(t, api.OutOfSync)

	a.Commit(t, map[string]string{"web/fleet.yaml": canaryFirst("autoRollback: true, progressDeadlineSeconds: 1"), "web/web.yaml": web(brokenImage) + "  replicas: 2\n"})
	equal(t, "commit", a.awaitPhase(t, "web", api.RolledBack).Status.Rollout.Commit, good)
	equal(t, "images", a.images(t), "web:1 web:1 web:1")
	a.awaitOnProd(t, api.Ready)
	equal(t, "grants to prod", a.deployment(t, f.prod, "web").Generation, 1)
	contains(t, f.run(t, 1, "rollout", "status", "canary", "--watch"), "RolledBack")

	a.Commit(t, map[string]string{"web/fleet.yaml": canaryFirst("minReadySeconds: 0"), "web/web.yaml": web("web:2")})
	f.run(t, 0, "rollout", "status", "canary", "--watch", "--timeout", "3m", "--commit", a.Head)
	equal(t, "images", a.images(t), "web:2 web:2 web:2")
}

// awaitOnProd waits until the deployment, the Cluster and the status command agree that the bundle web is Ready or OutOfSync.
func (a *app) awaitOnProd(t *testing.T, state api.State) {
	t.Helper()
	name := a.name + "-web"
	await(t, a.objects, a.namespaceOf(t, a.prod), name, func(d *api.BundleDeployment) bool {
		return d.Status.State == state && meta.IsStatusConditionTrue(d.Status.Conditions, api.ConditionReady) == (state == api.Ready)
	})
	contains(t, a.run(t, 0, "status", "--name", a.name, "--cluster", "prod", "--state", string(state)), name)
	if state == api.OutOfSync {
		await(t, a.objects, workspace, "prod", func(c *api.Cluster) bool { return c.Status.Summary.OutOfSync > 0 })
	}
}

// briefHealth leaves the soak at its default, which a commit that keeps crashing never has to wait out.
func (f *fleet) briefHealth(t *testing.T) {
	a := f.deploy(t, "brief", map[string]string{"web/fleet.yaml": canaryFirst("minReadySeconds: 0"), "web/web.yaml": web("web:1")})
	good := a.Head
	await(t, f.objects, workspace, "brief-web", func(b *api.Bundle) bool { return b.Status.History[0].Good })

	a.Commit(t, map[string]string{"web/fleet.yaml": canaryFirst("autoRollback: true"), "web/web.yaml": web(briefImage)})
	waitsFor := func(text string) {
		await(t, f.objects, workspace, "brief-web", func(b *api.Bundle) bool { return strings.Contains(b.Status.Rollout.WaitingFor, text) })
	}
	waitsFor("test to stay available for 30s")
	f.test.node.CrashImage(briefImage, 2*time.Second)
	waitsFor("test to become available")
	a.Commit(t, map[string]string{"web/fleet.yaml": canaryFirst("autoRollback: true, progressDeadlineSeconds: 1")})
	b := await(t, f.objects, workspace, "brief-web", func(b *api.Bundle) bool { return b.Status.Rollout.Phase == api.RolledBack })
	equal(t, "commit", b.Status.Rollout.Commit, good)
	equal(t, "the crashing commit is good", b.Status.History[0].Good, false)
	equal(t, "images", a.images(t), "web:1 web:1 web:1")
	equal(t, "grants to prod", a.deployment(t, f.prod, "web").Generation, 1)
}

func (f *fleet) unlistedCluster(t *testing.T) {
	a := f.deploy(t, "unlisted", folders("a"))
	const partitions = "rolloutStrategy: {minReadySeconds: 0, partitions: [{clusterName: dev}, {clusterName: test}]}\n"
	a.Commit(t, map[string]string{"a/fleet.yaml": partitions, "a/map.yaml": configMap("a", "2")})
	contains(t, f.run(t, 1, "rollout", "status", "unlisted", "--watch", "--timeout", "3m", "--commit", a.Head), "Stalled", "a partition that lists prod")
	equal(t, "granted", a.granted(t, "a"), "dev test")
	f.kubectl(t, "delete", "gitrepo", a.name)
}

func (f *fleet) commands(t *testing.T) {
	a := f.deploy(t, "commands", folders("a"))
	first := a.Head
	f.run(t, 0, "pause", "commands")
	a.Commit(t, map[string]string{"a/map.yaml": configMap("a", "2")})
	a.awaitPhase(t, "a", api.Held)
	equal(t, "granted while paused", a.granted(t, "a"), "")
	f.run(t, 1, "rollout", "status", "commands")

	watch := []string{"rollout", "status", "commands", "--watch", "--timeout", "3m"}
	f.run(t, 0, "resume", "commands")
	f.run(t, 0, watch...)
	equal(t, "after resume", a.value(t, f.prod, "a"), "2")

	a.edit(t, f.prod, "a", "value", "by hand")
	await(t, f.objects, f.namespaceOf(t, f.prod), "commands-a", func(d *api.BundleDeployment) bool { return d.Status.State == api.Modified })
	f.run(t, 0, "sync", "bundle/commands-a")
	f.run(t, 0, watch...)
	equal(t, "after sync", a.value(t, f.prod, "a"), "2")

	f.run(t, 0, "rollback", "commands")
	equal(t, "commit", a.awaitPhase(t, "a", api.RolledBack).Status.Rollout.Commit, first)
	equal(t, "after rollback", a.value(t, f.prod, "a"), "1")

	a.Commit(t, map[string]string{"a/map.yaml": configMap("a", "3")})
	f.run(t, 0, append(watch, "--commit", a.Head)...)
	equal(t, "after a new commit", a.value(t, f.prod, "a"), "3")
}

const oneAtATime = "rolloutStrategy: {maxUnavailable: 1}\n"

// awaitStuck waits until the hub knows that the newest commit is not ready on one cluster, and that two wait for it.
func (a *app) awaitStuck(t *testing.T) {
	t.Helper()
	await(t, a.objects, workspace, a.name+"-web", func(b *api.Bundle) bool {
		return b.Status.Commit == a.Head && b.Status.Summary.NotReady == 1 && b.Status.Summary.OutOfSync == 2
	})
	equal(t, "granted", a.granted(t, "web"), "dev")
}

func (f *fleet) window(t *testing.T) {
	s := f.script(t, "window")
	defer s.end(t)
	repo := s.addRepo(t, "shop", "a", folders("a"))
	first := repo.Head
	s.report(t, "shop-a", first, status.Bundle{})
	open := func(schedule string) {
		f.kubectl(t, "patch", "cluster", "edge", "-n", s.workspace, "--type=merge", "-p", fmt.Sprintf(`{"spec":{"maintenanceWindows":[{"schedule":%q,"duration":"1h"}]}}`, schedule))
		await(t, f.objects, s.workspace, "edge", func(c *api.Cluster) bool { return c.Status.ObservedGeneration == c.Generation })
	}
	open(fmt.Sprintf("0 %d * * *", (time.Now().UTC().Hour()+12)%24))
	repo.Commit(t, map[string]string{"a/map.yaml": configMap("a", "2")})
	s.awaitWait(t, "shop-a", "a maintenance window on edge")
	equal(t, "commit", s.grant(t, "shop-a").Commit, first)
	open("* * * * *")
	s.awaitGrant(t, "shop-a", func(g *api.Grant) bool { return g.Commit == repo.Head })
}

func (f *fleet) webhook(t *testing.T) {
	repo, server := gittest.NewRepo(f.owner), gittest.NewHTTPServer(f.owner, gittest.HTTPOptions{})
	f.kubectl(t, "create", "secret", "generic", "hook", "--from-literal=github=shared")
	first := repo.Commit("First", folders("a"))
	f.hub.Cluster.Apply(t, gitRepo("hooked", server.URL(repo), "disablePolling: true", "webhookSecret: hook"), "-n", workspace)
	await(t, f.objects, workspace, "hooked", readyAt(first))

	second := repo.Commit("Second", map[string]string{"a/map.yaml": configMap("a", "2")})
	equal(t, "answer to a wrong secret", push(t, f.hub, server.URL(repo), second, "wrong"), http.StatusUnauthorized)
	equal(t, "commit before the push", get[api.GitRepo](t, f.objects, workspace, "hooked").Status.Commit, first)
	equal(t, "answer", push(t, f.hub, server.URL(repo), second, "shared"), http.StatusAccepted)
	await(t, f.objects, workspace, "hooked", readyAt(second))
	equal(t, "value", get[corev1.ConfigMap](t, f.prod.objects, "hooked", "a").Data["value"], "2")
}

// push sends a hub a signed push event, and returns the status of its answer.
func push(t *testing.T, hub *harness.Hub, url, commit, secret string) int {
	t.Helper()
	body := fmt.Sprintf(`{"ref":"refs/heads/main","after":%q,"repository":{"clone_url":%q,"default_branch":"main"}}`, commit, url)
	signature := hmac.New(sha256.New, []byte(secret))
	signature.Write([]byte(body))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, hub.URL+"/webhook", strings.NewReader(body))
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-GitHub-Event", "push")
	request.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", signature.Sum(nil)))
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, response.Body.Close())
	return response.StatusCode
}
