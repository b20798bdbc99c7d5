package ui_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

const longAgo = "2020-01-01T00:00:00Z"

// backdate stands for the minutes that a silent sender would take to be missed.
func backdate(t *testing.T, c *harness.Cluster, namespace, repo, sender string) {
	t.Helper()
	c.MustKubectl(t, "-n", namespace, "patch", "gitrepo", repo, "--subresource=status", "--type=merge", "-p",
		fmt.Sprintf(`{"status":{"heartbeats":{%q:%q}}}`, sender, longAgo))
}

func oldVerdicts(t *testing.T, s *site, b tab) {
	cluster, repo := s.hub.Cluster, harness.NewRepo(t)
	repo.Commit(t, map[string]string{"notes.yaml": configMap("notes", "a: one")})
	plumbline := cluster.Plumbline(t)
	says := func(command, want string) {
		t.Helper()
		if result := plumbline.Run(t, append(strings.Fields(command), "-n", "aging")...); !strings.Contains(result.Stdout, want) {
			t.Errorf("%s lacks %q: %+v", command, want, result)
		}
	}
	agent := []string{"agent", "-n", "aging", "--name", "notes", "--repo", repo.URL(), "--target-namespace", "aging-notes"}
	plumbline.Run(t, append(agent, "--once")...)
	backdate(t, cluster, "aging", "notes", "once")
	says("status -o json", `"asOf": "`+longAgo)
	says("rollout status notes", "Complete")
	b.signIn(t, s.hub.URL+"/n/aging", account(t, cluster, "aging", "onlooker", "aging", "get, list, watch"))
	b.sees(t, "#single-pass", "notes", "days ago")
	b.look(t, "overview-single-pass")
	plumbline.Run(t, append(agent, "--once")...)
	b.await(t, `!`+element("#single-pass")+`.innerText.includes("days ago")`)

	daemon := plumbline.StartDaemon(t, agent...)
	b.await(t, `!`+element("#single-pass"))
	daemon.Stop(t)
	backdate(t, cluster, "aging", "notes", "agent/notes")
	says("status", "Stale (Ready ")
	says("explain notes", "Bundle notes is Stale")
	says("rollout status notes", "Progressing: stale, last known as Complete")
	b.sees(t, cell("notes", "local"), "Stale")
	b.sees(t, "main > [role=alert]", "notes is stale", "days ago")
	b.look(t, "overview-stale")
	b.open(t, s.hub.URL+"/n/aging/bundles/notes/drift")
	b.sees(t, "#cell-note", "last known as Ready")
	b.look(t, "drift-stale")
	plumbline.StartDaemon(t, agent...)
	b.sees(t, "#no-drift")

	backdate(t, cluster, workspace, "shop", "hub")
	harness.Eventually(t, func() error {
		if sent := cluster.MustKubectl(t, "-n", workspace, "get", "gitrepo", "shop", "-o", "jsonpath={.status.heartbeats.hub}"); sent <= longAgo {
			return fmt.Errorf("the hub's heartbeat is %q", sent)
		}
		return nil
	})
}

func longNamesAndPaging(t *testing.T, s *site, b tab) {
	var clusters []string
	for i := range 32 {
		clusters = append(clusters, fmt.Sprintf("{apiVersion: plumbline.dev/v1alpha1, kind: Cluster, metadata: {name: %s-%02d, namespace: %s}}",
			"production-europe-west-retail-store-frankfurt", i, workspace))
	}
	s.hub.Cluster.Apply(t, strings.Join(clusters, "\n---\n"))
	const uncut = `[...document.querySelectorAll("#grid th a")].every((a) => a.scrollWidth <= a.clientWidth && a.scrollHeight <= a.clientHeight)`
	b.signIn(t, s.overview, s.operator)
	b.sees(t, "#clusters-pages", "of 34")
	b.run(t, element("#grid tbody th a")+`.textContent = "platform-observability-prometheus-operator-crds"`)
	b.await(t, uncut)
	b.look(t, "overview-long-names")

	for _, step := range []struct{ link, shown string }{{"a:last-child", "31–34"}, {"a:first-of-type", "1–30"}} {
		link := element("#clusters-pages " + step.link)
		b.run(t, link+".focus()")
		b.do(t, chromedp.KeyEvent("\r"))
		b.sees(t, "#clusters-pages", step.shown)
		b.await(t, uncut)
		b.look(t, "overview-page-"+step.shown[:1])
		b.await(t, "document.activeElement == "+link)
	}
}

func signingOut(t *testing.T, s *site, b tab) {
	b.signIn(t, s.overview, s.operator)
	b.sees(t, "#pulse:not([hidden])")
	// The first tab is hidden from here on and has no stream, so only the browser can tell it.
	ctx, closeTab := chromedp.NewContext(b.ctx)
	defer closeTab()
	must(t, chromedp.Do(ctx, chromedp.Navigate(s.overview)))
	tab{ctx}.follow(t, ".who button")
	b.sees(t, "#token")
}
