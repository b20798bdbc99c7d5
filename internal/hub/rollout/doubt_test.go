package rollout_test

import (
	"strings"
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
)

func TestClusterInDoubtGetsNothingAndKeepsItsPlace(t *testing.T) {
	f := newFleet(t, "{}", "edge-1", "edge-2")
	f.cluster("edge-1").Doubt = "a group is missing"
	f.expect("edge-2", api.Progressing)
	f.ready("edge-2")
	f.expect("", api.Held, "what edge-1 should get (a group is missing)")
	if f.last.Proven {
		t.Error("the commit is proven without the cluster in doubt")
	}

	f = newFleet(t, canaryThenProd, "canary-1", "prod-1")
	f.cluster("canary-1").Doubt = "a group is missing"
	f.expect("", api.Held, "what canary-1 should get", `partition "canary"`)
	f.cluster("canary-1").Doubt = ""
	f.expect("canary-1", api.Progressing)
}

// groupedFleet has a partition for each of the groups canary and prod, of which one does not exist.
func groupedFleet(t *testing.T, missing string) *fleet {
	f := newFleet(t, "partitions: [{clusterGroup: canary}, {clusterGroup: prod}]", "canary-1", "prod-1")
	workspace := &bundle.Workspace{}
	for i := range f.Clusters {
		c := &f.Clusters[i]
		if group, _, _ := strings.Cut(c.Name, "-"); group != missing {
			c.Groups = []bundle.Group{{Name: group}}
			workspace.Groups = append(workspace.Groups, c.Groups...)
		}
		c.Workspace = workspace
	}
	return f
}

func TestPartitionWithAMissingGroupIsNotEmpty(t *testing.T) {
	f := groupedFleet(t, "canary")
	f.expect("", api.Held, "partitions[0]: the ClusterGroup canary does not exist")
	f.RollingBack = true // The way back has no order.
	f.expect("canary-1 prod-1", api.Progressing)

	f = groupedFleet(t, "prod")
	f.expect("canary-1", api.Progressing)
	f.ready("canary-1")
	f.wait(defaultSoak)
	f.expect("", api.Held, "what prod-1 should get", "partitions[1]: the ClusterGroup prod does not exist")

	f.grant("prod-1") // A cluster that has the commit no longer needs a turn.
	f.ready("prod-1")
	f.expect("", api.Complete)
}

func TestWithheldClusterUsesNoBudgetAndKeepsItsPlace(t *testing.T) {
	f := newFleet(t, "maxUnavailable: 1", "edge-1", "edge-2")
	f.cluster("edge-1").Withheld = "its dependency db"
	f.expect("edge-2", api.Progressing)
	f.ready("edge-2")
	f.expect("", api.Held, "its dependency db, on edge-1")

	f = newFleet(t, canaryThenProd, "canary-1", "prod-1")
	f.cluster("canary-1").Withheld = "a newer agent"
	f.expect("", api.Held, "a newer agent, on canary-1", `partition "canary"`)
	f.RollingBack = true
	f.expect("prod-1", api.Progressing)
}
