package cli

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// reportFromSums is what a viewer reads of three bundles that are Modified on prod, and wait for forty clusters that never joined.
func reportFromSums() report {
	r := report{Repos: []repoReport{{Name: "shop"}}}
	group := api.Undeployed{State: api.Offline, Count: 40}
	for i := range 40 {
		c := clusterReport{Name: fmt.Sprintf("edge-%02d", i)}
		c.Display = api.Display{State: api.WaitCheckIn, ReadyBundles: "0/0"}
		r.Clusters, group.Clusters = append(r.Clusters, c), append(group.Clusters, c.Name)
	}
	r.Clusters = append(r.Clusters, clusterReport{Name: "prod"})
	r.UnreadableClusters = []string{"prod"}
	var bundles []*api.Bundle
	for _, name := range []string{"api", "db", "web"} {
		b := &api.Bundle{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: api.BundleSpec{Repo: "shop"}}
		b.Status.Undeployed = []api.Undeployed{group}
		b.Status.Summary = api.Summary{DesiredReady: 41, Modified: 1, Offline: 40, NonReadyResources: []api.NonReadyResource{
			{Name: name, Cluster: "prod", BundleState: api.Modified}, {Name: name, Cluster: "edge-00", BundleState: api.Offline},
		}}
		bundles = append(bundles, b)
	}
	r.addSums(bundles)
	return r
}

func TestStatusCountsFromTheSums(t *testing.T) {
	for name, c := range map[string]struct {
		filter statusFilter
		// want says how often each text occurs.
		want map[string]int
	}{
		"no filter": {statusFilter{}, map[string]int{"40 Offline, 1 Modified": 3, "120 Offline: api, db, web not yet": 1, "0/3": 40, "You may not list": 1}},
		"a state":   {statusFilter{states: []string{"Offline"}}, map[string]int{"WaitCheckIn": 40, "120 Offline": 1}},
		"another":   {statusFilter{states: []string{"Modified"}}, map[string]int{"WaitCheckIn": 0, "not yet deployed": 0, "1 Modified": 3}},
		"a cluster": {statusFilter{clusters: []string{"edge-39"}}, map[string]int{"WaitCheckIn": 1, "3 Offline: api, db, web not yet deployed on edge-39:": 1}},
		"a bundle":  {statusFilter{bundles: []string{"db"}}, map[string]int{"WaitCheckIn": 40, "40 Offline: db not yet": 1}},
	} {
		var out strings.Builder
		if err := c.filter.apply(reportFromSums()).print(&out); err != nil {
			t.Fatal(err)
		}
		for text, want := range c.want {
			if got := strings.Count(out.String(), text); got != want {
				t.Errorf("%s: %q occurs %d times, want %d:\n%s", name, text, got, want, &out)
			}
		}
	}
}

func TestExplainFallsBackOnTheSums(t *testing.T) {
	for cluster, want := range map[string]string{
		"":        "40 Offline: web not yet deployed",
		"edge-39": "1 Offline: web not yet deployed on edge-39:",
		"prod":    "You may not list the bundledeployments of prod",
		"unknown": "",
	} {
		var e bundleExplanation
		e.addSum(reportFromSums(), "web", cluster)
		p := &page{}
		e.describe(p)
		if got := p.String(); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("--cluster %q: want %q in:\n%s", cluster, want, got)
		}
	}
}
