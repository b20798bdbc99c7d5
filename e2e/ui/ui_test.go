// Package ui_test uses the web page in a headless Chromium, against real control planes.
package ui_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/plumbline-gitops/plumbline/e2e/browser"
	"github.com/plumbline-gitops/plumbline/e2e/faults/proxy"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// TestPage is one story: each part starts where the last one ended.
func TestPage(t *testing.T) {
	b := openBrowser(t)
	s := startSite(t)
	for _, part := range []struct {
		name string
		run  func(*testing.T, *site, tab)
	}{
		{"signing in", signingIn},
		{"a hand edit leads to its diff, and the rule ends it", handEdit},
		{"a rollout is paused, resumed and rolled back", rollout},
		{"the history says what happened, and who did it", remembered},
		{"one cluster is rolled back and paused", oneCluster},
		{"a broken commit and a closed window do not look finished", unfinished},
		{"markup stays text, and Secrets stay hidden", hostileText},
		{"a reader cannot act", reader},
		{"a confirmation holds only for what it showed, and only once", confirming},
		{"a user of another namespace sees nothing", stranger},
		{"guards", guards},
		{"a silent cluster does not look like its last state", silence},
		{"clusters that never joined are counted, and are one line", neverJoined},
		{"a standalone agent", standalone},
		{"plumbline ui", laptop},
		{"old verdicts say so", oldVerdicts},
		{"long names stay whole, and paging keeps the focus", longNamesAndPaging},
		{"signing out ends the other tabs", signingOut},
	} {
		if !t.Run(part.name, func(t *testing.T) { part.run(t, s, b) }) {
			return
		}
	}
}

func signingIn(t *testing.T, s *site, b tab) {
	b.open(t, s.overview+"/clusters?labels=env%3Dprod")
	b.look(t, "sign-in")
	b.submitToken(t, "not-a-token")
	b.sees(t, "[role=alert].note", "does not accept this token")
	b.submitToken(t, s.operator)
	b.sees(t, "#clusters", "prod", "Ready 2/2", "region=eu")
	b.await(t, `!`+element("#clusters")+`.innerText.includes("canary") && document.cookie == ""`)
	b.look(t, "clusters")
	b.follow(t, "#clusters a")
	b.sees(t, "#facts", "env=prod")
	b.sees(t, "#facts time")
	b.sees(t, "#bundles", "web", "settings")
	b.look(t, "cluster")
}

func handEdit(t *testing.T, s *site, b tab) {
	b.open(t, s.hub.URL)
	b.sees(t, "#attention", "Nothing needs attention")
	b.look(t, "overview-ready")

	// The visitor is in the middle of a search, on a page that is scrolled. Unlike a keyboard, chromedp also types the shortcut.
	b.do(t, browser.Screen{Width: 1280, Height: 300}.Use(), chromedp.KeyEvent("/"+kb.Backspace+"we"))
	b.await(t, `location.search == "?q=we" && !`+element(cell("settings", "prod")))
	b.run(t, `window.loadedOnce = true; scrollTo(0, 100)`)
	s.prod.Cluster.MustKubectl(t, "-n", "shop", "patch", "configmap", "web", "-p", `{"data":{"colour":"red"}}`)
	b.sees(t, cell("web", "prod"), "Modified")
	b.sees(t, "#attention", "ConfigMap shop/web: /data/colour", "by kubectl-patch")
	b.await(t, `window.loadedOnce && scrollY >= 100 && document.activeElement.value == "we" && document.activeElement.selectionStart == 2`)
	b.look(t, "overview")

	b.run(t, element("#grid tbody a")+".focus()")
	b.do(t, chromedp.KeyEvent(kb.ArrowRight))
	b.await(t, `document.activeElement.title == "web on prod: Modified"`)
	b.follow(t, ":focus")
	b.sees(t, ".line.git", "colour: blue")
	b.sees(t, ".line.live", "colour: red", "by kubectl-patch")
	b.sees(t, ".line.live time")
	b.look(t, "drift")

	b.run(t, `window.loadedOnce = true`)
	s.repo.Commit(t, map[string]string{"web/fleet.yaml": webOptions + b.text(t, ".rule")})
	b.sees(t, "h1", "Ready")
	b.sees(t, "#ignored", "comparePatches[0]", "/data/colour", "colour: red", "colour: blue", "kubectl-patch")
	b.await(t, `window.loadedOnce`)
	b.look(t, "drift-ruled-out")
	if colour := live(t, s.prod, "colour"); colour != "red" {
		t.Errorf("the rule let the colour become %q", colour)
	}
}

func live(t *testing.T, m *harness.Member, key string) string {
	t.Helper()
	return m.Cluster.MustKubectl(t, "-n", "shop", "get", "configmap", "web", "-o", "jsonpath={.data."+key+"}")
}

func awaitRelease(t *testing.T, s *site, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if canary, prod := live(t, s.canary, "release"), live(t, s.prod, "release"); canary != want || prod != want {
			return fmt.Errorf("the releases are %s and %s, not %s", canary, prod, want)
		}
		return nil
	})
}

func rollout(t *testing.T, s *site, b tab) {
	b.open(t, s.overview+"/bundles/web/rollout")
	b.sees(t, "#phase", "Complete")
	b.act(t, "pause")
	b.sees(t, "#done", "bundle/web is paused")
	b.sees(t, "#paused-bundle")
	commit := s.repo.Commit(t, map[string]string{"web/web.yaml": configMap("web", "colour: blue, release: two")})
	b.sees(t, "#rollout", commit[:7], "Held", "Waiting for", "2 to go")
	b.sees(t, "#partitions", "canary", "production", "0 of 1")
	b.sees(t, "h1", "OutOfSync")
	b.look(t, "rollout")
	b.open(t, s.overview+"/bundles/web?cluster=prod")
	b.sees(t, "#standing", "Runs", "Wanted", commit[:7], "Paused")
	b.sees(t, "#history", "Held", "Still running")
	b.look(t, "bundle-held")
	b.open(t, s.overview+"/bundles/web/rollout")
	awaitRelease(t, s, "one")

	b.act(t, "resume")
	b.sees(t, "#rollout", "Complete", "2 updated and healthy")
	awaitRelease(t, s, "two")

	b.act(t, "rollback")
	b.sees(t, "#phase", "RolledBack")
	b.sees(t, "h1", "OutOfSync")
	b.sees(t, "#history", "Rolled back", "Restored")
	b.look(t, "rolled-back")
	awaitRelease(t, s, "one")
	b.act(t, "undo-rollback")
	b.sees(t, "#phase", "Complete")
	awaitRelease(t, s, "two")
}

func hostileText(t *testing.T, s *site, b tab) {
	path := filepath.Join(s.repo.Dir, "settings", "banner.yaml")
	must(t, os.WriteFile(path, []byte(configMap("banner", "text: Welcome, currency: CHF")), 0o644))
	commit, err := s.repo.CommitAll(t.Context(), markup)
	must(t, err)
	b.open(t, s.overview+"/bundles/settings?cluster=prod")
	b.sees(t, "#commit", markup, "Plumbline")
	b.sees(t, `[id="cell:prod"]`, "Ready", commit[:7])
	b.sees(t, "#warnings", "comparePatches[1]")

	kubectl := func(args ...string) { s.prod.Cluster.MustKubectl(t, append([]string{"-n", "shop"}, args...)...) }
	// Kubernetes refuses markup in a label's value, so it comes as a label in the filter, and as an annotation and a writer.
	kubectl("patch", "configmap", "banner", "--field-manager", markup, "-p", `{"data":{"text":"Back at noon","currency":`+strconv.Quote(markup+"\n\nevent: reload\n")+`}}`)
	kubectl("annotate", "configmap", "banner", "note="+markup)
	kubectl("patch", "secret", "database", "-p", `{"stringData":{"password":"`+secretByHand+`"}}`)
	b.sees(t, `[id="object:v1/Secret/shop/database"]`, "Healthy", "Modified", "settings/secret.yaml")
	b.look(t, "bundle")
	b.follow(t, `#tabs a[href*="/drift"]`)
	b.sees(t, `[id="drift:v1/ConfigMap/shop/banner"] .diff`, "by "+markup, "event: reload")
	b.sees(t, `[id="drift:v1/Secret/shop/database"]`, "password: (hidden)")
	b.sees(t, "#additions", markup)
	b.sees(t, "#suggestion", "indented like its other entries", "name: banner", "name: database")
	b.await(t, `[...document.querySelectorAll(".line.live code")].some(line => line.textContent.trim() == "event: reload")`)
	b.look(t, "drift-hostile")

	operator := signedIn(t, s.hub.URL, s.operator)
	for _, page := range []string{"?labels=%22%3E%3Cimg+src%3Dx%3E", "/repos/shop", "/clusters/prod", "/bundles/settings", "/bundles/settings/drift", "/bundles/settings/rollout"} {
		checkHarmless(t, page, operator.get(t, s.overview+page).body)
		checkHarmless(t, "the stream of "+page, operator.firstEvent(t, s.overview+page))
	}
	b.open(t, s.overview+"/repos/shop")
	b.sees(t, "#facts", markup)
	b.look(t, "repo")
}

func silence(t *testing.T, s *site, b tab) {
	b.signIn(t, s.overview, s.operator)
	b.sees(t, cell("web", "prod"), "Ready")
	s.prod.Daemon.Stop(t)
	b.sees(t, cell("web", "prod"), "Offline")
	b.sees(t, cell("settings", "prod"), "Offline")
	b.sees(t, "#attention", "Offline", "prod")
	b.look(t, "overview-offline")
	b.open(t, s.overview+"/bundles/web/drift?cluster=prod")
	b.sees(t, "#drift", "Offline", "It last reported Ready")
	b.await(t, `!`+element("#no-drift, #ignored"))
	b.look(t, "drift-offline")
}

func standalone(t *testing.T, s *site, b tab) {
	cluster := s.prod.Cluster
	token := account(t, cluster, "solo", "owner", "solo", "get, list, watch, patch")
	server, plumbline := proxy.Start(t, cluster.Config(controlplane.Agent)), cluster.Plumbline(t)
	plumbline.Kubeconfig = server.Kubeconfig
	agent := plumbline.StartDaemon(t, "agent", "-n", "solo", "--listen", "127.0.0.1:0", "--poll-interval", "250ms")
	b.signIn(t, agent.URL(t), token)
	b.sees(t, "#empty", "Nothing is deployed from solo")
	b.look(t, "empty")

	repo := harness.NewRepo(t)
	repo.Commit(t, map[string]string{"notes.yaml": configMap("notes", "a: one")})
	harness.Eventually(t, func() error {
		_, err := cluster.KubectlWithInput(t.Context(), fmt.Sprintf(`{apiVersion: plumbline.dev/v1alpha1, kind: GitRepo,
  metadata: {name: notes, namespace: solo}, spec: {repo: %q, targetNamespace: notes}}`, repo.URL()), "apply", "--filename=-")
		return err
	})
	b.sees(t, "#grid", "notes", "Ready")
	cluster.MustKubectl(t, "-n", "notes", "delete", "configmap", "notes")
	b.follow(t, "#attention a")
	b.sees(t, "#drift", "notes/notes", "Missing")
	b.look(t, "drift-missing")
	b.act(t, "sync")
	b.sees(t, "#no-drift")
	cluster.MustKubectl(t, "-n", "notes", "get", "configmap", "notes")

	cluster.StopAPIServer()
	b.sees(t, "h1", "The API server does not answer")
	b.look(t, "api-server-away")
	var checks atomic.Int32
	server.Intercept(func(c *proxy.Call) {
		if c.Refuse(http.StatusUnauthorized, "a server that is starting refuses good tokens"); strings.HasSuffix(c.HTTP.URL.Path, "/selfsubjectaccessreviews") {
			checks.Add(1)
		}
	})
	harness.Eventually(t, func() error {
		if checks.Load() < 2 {
			return errors.New("the page has not tried the token twice")
		}
		return nil
	})
	server.Intercept(nil)
	must(t, cluster.StartAPIServer(t.Context()))
	b.sees(t, "#no-drift")
	agent.Stop(t)
	b.sees(t, "#offline:not([hidden])", "Not connected")
	b.look(t, "not-connected")
}
