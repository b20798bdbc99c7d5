package ui

import (
	"net/url"
	"strings"
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func TestDriftCountsAndShowsWhileNotReady(t *testing.T) {
	s := readyFleet(2, 2)
	d := &s.Deployments[0].Status
	d.State, d.NonReadyStatus = api.NotReady, []api.NonReadyStatus{{}}
	d.ModifiedStatus = []api.ModifiedStatus{{Fields: []api.FieldStatus{{Path: "/spec/image", Writer: "kubectl-set"}}}}
	f := arranged(s)
	wanted := filterOf(&url.URL{RawQuery: "state=Modified"})
	bundles, clusters := wanted.apply(f)
	if f.matching(api.Modified) != 1 || f.matching(api.NotReady) != 1 || len(bundles) != 1 || len(clusters) != 1 {
		t.Errorf("%d have drift, and the filter finds %d bundles on %d clusters", f.matching(api.Modified), len(bundles), len(clusters))
	}
	if all := concerns(f, wanted); len(all) != 1 || !strings.Contains(all[0].what, "/spec/image") || all[0].who != "kubectl-set" {
		t.Errorf("the concerns are %+v", all)
	}
}

func TestMalformedWindowNeedsAttention(t *testing.T) {
	s := readyFleet(1, 3)
	for _, c := range s.Clusters[1:] {
		c.Spec.MaintenanceWindows = []api.MaintenanceWindow{{Schedule: "0 2 * * *"}}
	}
	if all := concerns(arranged(s), filterOf(&url.URL{})); len(all) != 1 || !strings.Contains(all[0].what, "duration") {
		t.Errorf("the concerns are %+v", all)
	}
}

func TestWhatHoldsAReadyFleetNeedsAttention(t *testing.T) {
	s := readyFleet(2, 2)
	s.Repos[0].Status.Display = api.GitRepoDisplay{State: string(api.OutOfSync), Message: "the removal of a claim waits"}
	if all := concerns(arranged(s), filterOf(&url.URL{})); len(all) != 1 || !strings.Contains(all[0].what, "a claim waits") {
		t.Errorf("with a held removal, the concerns are %+v", all)
	}
	s = readyFleet(2, 2)
	s.Repos[0].Status.Display.State = string(api.OutOfSync)
	s.Bundles[0].Status.Rollout = api.RolloutStatus{Phase: api.Held, WaitingFor: "the rollback of edge-001 to end"}
	if all := concerns(arranged(s), filterOf(&url.URL{})); len(all) != 1 || !strings.Contains(all[0].what, "edge-001") {
		t.Errorf("with one cluster rolled back, the concerns are %+v", all)
	}
}
