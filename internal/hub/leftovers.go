package hub

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// hasLeftovers reports whether a deployment is that of a removed bundle, some of whose objects still exist.
// Such a deployment stays until they are gone. It is the only place where their agent can report them.
func hasLeftovers(d *api.BundleDeployment) bool {
	return status.HasLeft(d) && len(d.Status.RetainedStatus) > 0
}

// isSpent reports whether a deployment has nothing more to tell, and can be deleted.
func isSpent(d *api.BundleDeployment) bool {
	return removed(d) && !hasLeftovers(d) && markOf(d) != pacesRemoval
}

// leftoversOf returns what removed bundles have left on their clusters.
func leftoversOf(deployments []api.BundleDeployment) (all []api.RetainedStatus) {
	for i := range deployments {
		for _, r := range deployments[i].Status.RetainedStatus {
			r.Cluster = deployments[i].Spec.Cluster
			all = append(all, r)
		}
	}
	return all
}

func repoOfLeftovers(ctx context.Context, obj client.Object) []key {
	if !hasLeftovers(obj.(*api.BundleDeployment)) {
		return nil
	}
	return repoOfDeployment(ctx, obj)
}

// leftoversChange passes the events of a deployment that has leftovers, or had them before.
func leftoversChange() predicate.Predicate {
	has := func(obj client.Object) bool { return hasLeftovers(obj.(*api.BundleDeployment)) }
	changes := predicate.NewPredicateFuncs(has)
	changes.UpdateFunc = func(e event.UpdateEvent) bool { return has(e.ObjectOld) || has(e.ObjectNew) }
	return changes
}
