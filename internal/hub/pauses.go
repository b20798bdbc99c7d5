package hub

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// listingLife is how long the steps of rollouts that are under way share one listing of the Clusters.
const listingLife = time.Second

// listing holds the generation of each Cluster in a namespace, as the API server had them.
type listing struct {
	began       time.Time
	generations map[string]int64
}

// outdates reports whether a grant was decided from an older spec of its Cluster, which may lack a pause.
func (l listing) outdates(changes []change) bool {
	return slices.ContainsFunc(changes, func(c change) bool { return c.grant != nil && c.cluster.Generation < l.generations[c.cluster.Name] })
}

// listedAfter returns how recent a listing has to be: it must show what was stored before the commit or the request that the pass acts on.
func (p *pass) listedAfter() time.Time {
	if p.look == nil || p.look.head == nil || p.bundle.Generation != p.bundle.Status.ObservedGeneration {
		return p.now
	}
	return slices.MaxFunc([]time.Time{p.look.head.seen, p.now.Add(-listingLife)}, time.Time.Compare)
}

// clustersAreCurrent compares the Clusters that are to get a grant with the API server's. All bundles of a commit share the request.
func (r *bundles) clustersAreCurrent(ctx context.Context, p *pass) (bool, error) {
	if !slices.ContainsFunc(p.changes, func(c change) bool { return c.grant != nil }) {
		return true, nil
	}
	k := key{Namespace: p.bundle.Namespace}
	last := r.listings.get(k)
	if last.began.Before(p.listedAfter()) {
		last = listing{began: time.Now(), generations: map[string]int64{}}
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(api.GroupVersion.WithKind("ClusterList"))
		if err := r.server.List(ctx, &list, client.InNamespace(k.Namespace)); err != nil {
			return false, err
		}
		for i := range list.Items {
			last.generations[list.Items[i].Name] = list.Items[i].Generation
		}
		r.listings.set(k, last)
	}
	return !last.outdates(p.changes), nil
}
