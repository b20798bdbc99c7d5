package ui

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/ui/feed"
)

// readyFleet has every bundle Ready on every cluster. Every tenth cluster is labelled env=canary.
func readyFleet(bundles, clusters int) *feed.Snapshot {
	s := &feed.Snapshot{Repos: []*api.GitRepo{{ObjectMeta: metav1.ObjectMeta{Name: "shop"}, Spec: api.GitRepoSpec{Repo: "https://bot:hunter2@git.example.com/shop.git"}}}}
	for i := range clusters {
		c := &api.Cluster{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("edge-%03d", i), Labels: map[string]string{"env": "prod"}}}
		if c.Status.Namespace = "of-" + c.Name; i%10 == 0 {
			c.Labels["env"] = "canary"
		}
		s.Clusters = append(s.Clusters, c)
	}
	for i := range bundles {
		b := &api.Bundle{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("app-%02d", i)}, Spec: api.BundleSpec{Repo: "shop"}}
		s.Bundles = append(s.Bundles, b)
		for _, c := range s.Clusters {
			s.Deployments = append(s.Deployments, &api.BundleDeployment{
				ObjectMeta: metav1.ObjectMeta{Namespace: c.Status.Namespace, Name: b.Name, Generation: 1},
				Spec:       api.BundleDeploymentSpec{Repo: "shop", Bundle: b.Name, Cluster: c.Name, Grant: &api.Grant{}},
				Status:     api.BundleDeploymentStatus{State: api.Ready, ObservedGeneration: 1},
			})
		}
	}
	return s
}

// arranged takes a snapshot's Deployments as its clusters'.
func arranged(s *feed.Snapshot) *fleet {
	s.Rows = map[string]*feed.Row{}
	for _, d := range s.Deployments {
		if s.Rows[d.Spec.Bundle] == nil {
			s.Rows[d.Spec.Bundle] = &feed.Row{}
		}
		s.Rows[d.Spec.Bundle].Deployments = append(s.Rows[d.Spec.Bundle].Deployments, d)
	}
	s.Deployments = nil
	return arrange("fleet", s, nil)
}

func render(t *testing.T, view view, f *fleet, query string) string {
	t.Helper()
	p, err := view(t.Context(), &visit{request: httptest.NewRequest("GET", "/n/fleet?"+query, nil)}, f)
	if err != nil {
		t.Fatal(err)
	}
	var html strings.Builder
	if err := content(p).Render(t.Context(), &html); err != nil {
		t.Fatal(err)
	}
	return html.String()
}

func TestLargeFleetIsPagedWithTheWorstFirst(t *testing.T) {
	s := readyFleet(50, 500)
	s.Deployments[len(s.Deployments)-1].Status.State = api.Modified
	f := arranged(s)
	for _, c := range []struct {
		query string
		cells int
		says  string
	}{
		{"", 50 * 30, "app-49 on edge-499: Modified"},
		{"clusters-page=2", 50 * 30, "31–60 of 500 clusters"},
		{"clusters-page=99", 50 * 20, "481–500 of 500 clusters"},
		{"clusters-page=-1&bundles-page=x", 50 * 30, "1–30 of 500 clusters"},
		{"state=Modified", 1, "app-49 on edge-499: Modified"},
		{"q=APP-07+edge-12", 10, "app-07 on edge-129: Ready"},
		{"labels=env%3Dcanary&clusters-page=2", 50 * 20, "clusters-page=1&amp;labels=env%3Dcanary"},
		{"labels=%3D%3D", 0, "not a selector"},
		{"repo=other", 0, "Nothing matches"},
	} {
		html := render(t, overviewPage, f, c.query)
		if cells := strings.Count(html, `id="cell:`); cells != c.cells || !strings.Contains(html, c.says) {
			t.Errorf("?%s: %d cells, want %d and %q", c.query, cells, c.cells, c.says)
		}
		if len(html) > 400<<10 || strings.Contains(html, "hunter2") {
			t.Errorf("?%s: the page has %d bytes, or the repository's password", c.query, len(html))
		}
	}
	if rows := strings.Count(render(t, clustersPage, f, ""), `id="cluster:`); rows != rowsPerPage {
		t.Errorf("the list of clusters has %d rows", rows)
	}
}

func TestStaleVerdictIsWithdrawn(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*api.Cluster, *api.BundleDeployment)
		want   api.State
	}{
		"a newer grant": {func(_ *api.Cluster, d *api.BundleDeployment) { d.Generation++ }, api.WaitApplied},
		"a silent cluster, before the hub has marked its deployments": {
			func(c *api.Cluster, _ *api.BundleDeployment) { c.Status.Agent.LastSeen = new(metav1.Now()) }, api.Offline,
		},
		"a marked deployment with a newer grant": {func(_ *api.Cluster, d *api.BundleDeployment) { d.Generation, d.Status.State = 2, api.Offline }, api.Offline},
	} {
		s := readyFleet(1, 1)
		s.Deployments[0].Status.State, s.Deployments[0].Status.ModifiedStatus = api.Modified, []api.ModifiedStatus{{Missing: true}}
		c.change(s.Clusters[0], s.Deployments[0])
		if at := arranged(s).bundles[0].sorted()[0]; at.state != c.want || at.verdictKnown() {
			t.Errorf("%s: the cell is %s with %+v, want %s and no verdict", name, at.state, at.status, c.want)
		}
	}
}

func TestOneCauseIsOneConcern(t *testing.T) {
	s := readyFleet(3, 4)
	s.Clusters[0].Status.Agent.LastSeen = new(metav1.Now())
	for _, d := range s.Deployments[:4] {
		d.Status.State = api.Modified
	}
	var got []string
	for _, c := range concerns(arranged(s), filterOf(&url.URL{})) {
		got = append(got, fmt.Sprint(c.state, " ", c.name, " ", c.where))
	}
	if want := "Offline edge-000 cluster; Modified app-00 on edge-001 and 2 more"; strings.Join(got, "; ") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNamespaceSaysWhoseDeploymentItIs(t *testing.T) {
	s := readyFleet(1, 2)
	s.Deployments[0].Namespace = "of-another-workspace"
	if cells := arranged(s).bundles[0].sorted(); len(cells) != 1 || cells[0].cluster.name != "edge-001" {
		t.Errorf("the bundle has %d cells", len(cells))
	}
}

func TestClusterThatARolloutHasNotReachedIsOutOfSync(t *testing.T) {
	s := readyFleet(1, 3)
	for _, d := range s.Deployments[1:] {
		d.Annotations = map[string]string{api.HeldBackAnnotation: "true"}
	}
	s.Deployments[2].Status.State = api.Modified
	f := arranged(s)
	for name, want := range map[string]api.State{"edge-000": api.Ready, "edge-001": api.OutOfSync, "edge-002": api.Modified} {
		if got := f.cluster(name).state(); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestOneChangeRearrangesOneBundleAndShowsTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	f, shared := arranged(readyFleet(4, 5)), 0
	for step := range 300 {
		s := *f.Snapshot
		s.Rows, s.Clusters, s.Bundles = maps.Clone(s.Rows), slices.Clone(s.Clusters), slices.Clone(s.Bundles)
		b, c := random.IntN(4), random.IntN(5)
		name, state := s.Bundles[b].Name, looks[random.IntN(len(looks))].state
		kind := random.IntN(6)
		switch kind {
		case 0:
			s.Clusters[c] = s.Clusters[c].DeepCopy()
			s.Clusters[c].Status.Agent.LastSeen = []*metav1.Time{nil, nil, new(metav1.Unix(int64(step+1), 0))}[random.IntN(3)]
		case 1:
			s.Bundles[b] = s.Bundles[b].DeepCopy()
			s.Bundles[b].Status.Summary = api.Summary{DesiredReady: 6, NonReadyResources: []api.NonReadyResource{{Cluster: s.Clusters[c].Name, BundleState: state}}}
		case 2:
			own := &api.BundleDeployment{Spec: api.BundleDeploymentSpec{Repo: "own", Bundle: name, Cluster: []string{"", "edge-001"}[c%2]}}
			own.Status.State, s.Deployments = state, []*api.BundleDeployment{own}[:random.IntN(2)]
		default:
			row := slices.Clone(s.Rows[name].Deployments)
			row[c] = row[c].DeepCopy()
			row[c].Status.State, row[c].Namespace = state, []string{s.Clusters[c].Status.Namespace, "elsewhere"}[kind/5]
			s.Rows[name] = &feed.Row{Deployments: row}
		}
		next, fresh := arrange("fleet", &s, f), arrange("fleet", &s, nil)
		for _, view := range []view{overviewPage, clustersPage} {
			if render(t, view, next, "") != render(t, view, fresh, "") {
				t.Fatalf("step %d: the page differs from one that is arranged anew", step)
			}
		}
		for _, other := range s.Bundles {
			if kind > 0 && other.Name != name {
				if shared++; next.bundle(other.Name) != f.bundle(other.Name) {
					t.Fatalf("step %d: a change to %s rearranged %s", step, name, other.Name)
				}
			}
		}
		f = next
	}
	t.Logf("%d bundles were shared", shared)
}

func TestOverviewShowsTheSumsWhileDeploymentsLoad(t *testing.T) {
	s := readyFleet(2, 3)
	s.Deployments, s.LoadingRows = nil, true
	s.Bundles[0].Status.Summary = api.Summary{
		DesiredReady: 3, Ready: 2, Modified: 1, NonReadyResources: []api.NonReadyResource{{Cluster: "edge-002", BundleState: api.Modified}},
	}
	html := render(t, overviewPage, arranged(s), "")
	if !strings.Contains(html, "on edge-002") || !strings.Contains(html, "Loading 3 deployments") || strings.Contains(html, `id="cell:`) {
		t.Errorf("the page is:\n%s", html)
	}
}
