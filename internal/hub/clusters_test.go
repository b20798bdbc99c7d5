package hub

import (
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/link/join"
)

func TestLevelCountsOnlyIfThePresentAgentStatedIt(t *testing.T) {
	for stated, want := range map[string]int32{"2 v2": 2, "": 0, "3 v3": 0, "two v2": 0, "4294967298 v2": 0} {
		lease := &coordinationv1.Lease{}
		lease.Annotations = map[string]string{join.VersionAnnotation: "v2", join.LevelAnnotation: stated}
		if got := levelOf(lease); got != want {
			t.Errorf("%q: got %d, want %d", stated, got, want)
		}
	}
}

func TestRemovalIsConfirmedOnlyByAReportOnItsUnpausedGrant(t *testing.T) {
	confirmed := func(d *api.BundleDeployment) { d.Status.Removed = true }
	paused := func(d *api.BundleDeployment) { d.Spec.Grant.Paused = true }
	for name, c := range map[string]struct {
		deployment *api.BundleDeployment
		removed    bool
	}{
		"it is confirmed":             {answered("", 1, removing, confirmed), true},
		"it is under way":             {answered("", 1, removing), false},
		"it is paused":                {answered("", 1, removing, confirmed, paused), false},
		"it has been resumed since":   {answered("", 1, removing, confirmed, amended), false},
		"the bundle is granted again": {answered("new", 1, confirmed), false},
	} {
		if got := removed(c.deployment); got != c.removed {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestIsAsGranted(t *testing.T) {
	before, now := api.ClusterDescription{Name: "edge"}, api.ClusterDescription{Name: "edge", Labels: map[string]string{"env": "prod"}}
	for name, c := range map[string]struct {
		granted []api.ClusterDescription
		shards  []api.ShardSummary
		want    bool
	}{
		"no grant":                 {want: true},
		"each grant is current":    {granted: []api.ClusterDescription{now, now}, want: true},
		"one lacks a label":        {granted: []api.ClusterDescription{now, before}},
		"a shard has given others": {granted: []api.ClusterDescription{now}, shards: make([]api.ShardSummary, 1)},
	} {
		var deployments []api.BundleDeployment
		for _, cluster := range c.granted {
			deployments = append(deployments, api.BundleDeployment{Spec: api.BundleDeploymentSpec{Grant: &api.Grant{Cluster: cluster}}})
		}
		if got := isAsGranted(&api.Cluster{Status: api.ClusterStatus{Shards: c.shards}}, now, deployments); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
