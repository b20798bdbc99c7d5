package ui

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/ui/feed"
)

// withUnjoined has three bundles that are Ready on two clusters, and wait for forty that never joined. The hub names some of those.
func withUnjoined(named int) *feed.Snapshot {
	s := readyFleet(3, 42)
	s.Deployments = slices.DeleteFunc(s.Deployments, func(d *api.BundleDeployment) bool { return d.Spec.Cluster > "edge-001" })
	group := api.Undeployed{State: api.Offline, Count: 40}
	for _, c := range s.Clusters[2:] {
		c.Status.Display.State = api.WaitCheckIn
		group.Clusters = append(group.Clusters, c.Name)
	}
	group.Clusters = group.Clusters[:named]
	for _, b := range s.Bundles {
		b.Status.Summary, b.Status.Undeployed = api.Summary{DesiredReady: 42, Ready: 2, Offline: 40}, []api.Undeployed{group}
	}
	return s
}

func concernLines(f *fleet, query string) string {
	var lines []string
	for _, c := range concerns(f, filterOf(&url.URL{RawQuery: query})) {
		lines = append(lines, c.name+" "+c.where)
	}
	return strings.Join(lines, "; ")
}

func TestClustersThatNeverJoinedAreCountedAndAreOneCause(t *testing.T) {
	whole := arranged(withUnjoined(40))
	sums := arrange("fleet", whole.For(feed.Rights{Repos: true, Bundles: true, Clusters: true}), nil)
	for name, f := range map[string]*fleet{"with deployments": whole, "from sums": sums} {
		if f.states != tallyOf(api.Summary{Ready: 6, Offline: 120}) || f.cluster("edge-041").states.of(api.Offline) != 3 {
			t.Errorf("%s: the totals are %v, and the last cluster's %v", name, f.states, f.cluster("edge-041").states)
		}
		if bundles, clusters := filterOf(&url.URL{RawQuery: "state=Offline"}).apply(f); len(bundles) != 3 || len(clusters) != 40 {
			t.Errorf("%s: the filter finds %d bundles on %d clusters", name, len(bundles), len(clusters))
		}
		if got := concernLines(f, ""); got != "40 clusters edge-002 and 39 more" {
			t.Errorf("%s: the concerns are %q", name, got)
		}
	}

	cut := arranged(withUnjoined(10))
	if cut.states != whole.states {
		t.Errorf("where the hub names only ten clusters, the totals are %v", cut.states)
	}
	empty := httptest.NewServer(http.NotFoundHandler())
	defer empty.Close()
	c, err := connectWith(&rest.Config{Host: empty.URL}, "token")
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range []*fleet{whole, cut} {
		request := httptest.NewRequest("GET", "/", nil)
		request.SetPathValue("name", "edge-041")
		p, err := clusterPage(t.Context(), &visit{request: request, client: c}, f)
		if err != nil {
			t.Fatal(err)
		}
		var html strings.Builder
		if err := p.body.Render(t.Context(), &html); err != nil || strings.Contains(html.String(), "No bundle targets") {
			t.Errorf("the cluster's page is (%v):\n%s", err, &html)
		}
	}
}

func TestFiltersNarrowWhatNeedsAttention(t *testing.T) {
	s := readyFleet(2, 4)
	s.Repos = append(s.Repos, &api.GitRepo{ObjectMeta: metav1.ObjectMeta{Name: "broken"}, Status: api.GitRepoStatus{Error: "no such host"}})
	s.Clusters[3].Status.Agent.LastSeen = new(metav1.Now())
	for _, d := range s.Deployments[:3] {
		d.Status.State = api.Modified
	}
	s.Deployments[5].Status.State = api.NotReady
	f := arranged(s)
	for query, want := range map[string]string{
		"":                    "broken repository; edge-003 cluster; app-00 on edge-000 and 2 more; app-01 on edge-001",
		"state=Modified":      "app-00 on edge-000 and 2 more",
		"state=Offline":       "edge-003 cluster",
		"state=Ready":         "",
		"repo=broken":         "broken repository",
		"labels=env%3Dcanary": "app-00 on edge-000",
		"labels=env%3Dprod":   "edge-003 cluster; app-00 on edge-001 and 1 more; app-01 on edge-001",
		"q=app-01":            "edge-003 cluster; app-01 on edge-001",
		"q=edge-002":          "app-00 on edge-002",
	} {
		if got := concernLines(f, query); got != want {
			t.Errorf("?%s: got %q, want %q", query, got, want)
		}
	}
	if html := render(t, overviewPage, f, "state=Ready"); !strings.Contains(html, "but something else does") {
		t.Error("a filter that hides all trouble does not say so")
	}
}

func TestAVisitorSeesOnlyTheKindsThatTheyMayList(t *testing.T) {
	s := readyFleet(1, 2)
	s.Deployments[0].Status.State, s.Deployments[0].Status.Message = api.ErrApplied, "in a deployment"
	s.Bundles[0].Status.Error = "in a bundle"
	whole := arranged(s)
	for rights, want := range map[feed.Rights]string{
		{Repos: true, Bundles: true, Clusters: true, Deployments: true}: "true true true",
		{Repos: true, Bundles: true, Clusters: true}:                    "true true false",
		{Repos: true, Clusters: true, Deployments: true}:                "false true true",
		{Repos: true, Bundles: true}:                                    "true false false",
		{Repos: true}:                                                   "false false false",
	} {
		html := render(t, overviewPage, arrange("fleet", whole.For(rights), nil), "")
		if got := fmt.Sprint(strings.Contains(html, "in a bundle"), strings.Contains(html, "edge-00"), strings.Contains(html, "in a deployment")); got != want {
			t.Errorf("with %+v, the bundle, the clusters and the deployment show: %s, want %s", rights, got, want)
		}
	}
}
