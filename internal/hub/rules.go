package hub

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/request"
)

// onlyAddsRules reports whether an offer has nothing but more rules than a cluster's grant. While the
// granted commit cannot be read the answer is no, and the cluster waits for its turn as with any change.
func (p *pass) onlyAddsRules(ctx context.Context, offer grant.Offer, g *api.Grant) bool {
	if !offer.HasRules() {
		return false
	}
	granted, known := p.memory.offers[g.Version]
	if !known {
		old, err := p.look.earlier.at(g.Commit, client.ObjectKeyFromObject(p.bundle))
		if err != nil {
			return false
		}
		granted = old.Offer(ctx, p.bundle.Name, g.Cluster)
		p.memory.offers[g.Version] = granted
	}
	// The version differs after a forced sync, and if the GitRepo's spec has changed since the grant.
	version := granted.Version(p.repo.Spec, request.Syncs(p.repo, p.bundle, g.Cluster.Name))
	return grant.Pinned(version, g.Pins) == g.Version && slices.Equal(p.pins[g.Cluster.Name], g.Pins) && offer.OnlyAddsRulesTo(granted)
}

// rememberOffers keeps the offers that are wanted or granted, so that the next commit need not read this one.
func (p *pass) rememberOffers(wanted map[syncedOffer]string) {
	granted := sets.New[string]()
	for _, d := range p.deployed {
		granted.Insert(d.Spec.Grant.Version)
	}
	maps.DeleteFunc(p.memory.offers, func(version string, _ grant.Offer) bool { return !granted.Has(version) })
	for offer, version := range wanted {
		p.memory.offers[version] = offer.Offer
	}
}
