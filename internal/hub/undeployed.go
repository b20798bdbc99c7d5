package hub

import (
	"slices"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// maxUndeployed bounds the clusters that a Bundle names for each reason.
const maxUndeployed = 1000

// addUndeployed puts a cluster without a deployment into the group of those that lack it for the same reason.
func addUndeployed(groups []api.Undeployed, part api.NonReadyResource) []api.Undeployed {
	i := slices.IndexFunc(groups, func(g api.Undeployed) bool { return g.State == part.BundleState && g.Message == part.Message })
	if i < 0 {
		i = len(groups)
		groups = append(groups, api.Undeployed{State: part.BundleState, Message: part.Message})
	}
	group := &groups[i]
	group.Count++
	if len(group.Clusters) < maxUndeployed {
		group.Clusters = append(group.Clusters, part.Cluster)
	}
	return groups
}
