package grant

import (
	"context"
	"sync"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// Offers works out, and remembers, what one bundle of one commit has for each cluster. It is safe for concurrent use.
type Offers struct {
	bundle  *bundle.Bundle
	targets []bundle.Target

	mu sync.Mutex
	// known holds each offer by recipient. Those that do not depend on the recipient are also held by
	// variant, so that each further cluster costs little.
	known map[offerKey]knownOffer
}

type offerKey struct{ recipient, variant string }

type knownOffer struct {
	Offer
	// broken means that the offer stands for an error, which the next commit must not inherit.
	broken bool
	// idle counts the commits since the offer was last asked for.
	idle int
}

// maxIdle is for how many commits an offer outlives its cluster, or that cluster's old labels.
const maxIdle = 4

// NewOffers returns the offers of a bundle. If it is unchanged since previous, which may be nil and
// must have had the same targets, what was worked out there is not worked out again.
func NewOffers(spec api.GitRepoSpec, b *bundle.Bundle, previous *Offers) *Offers {
	o := &Offers{bundle: b, targets: Targets(spec, b), known: map[offerKey]knownOffer{}}
	if previous == nil {
		return o
	}
	// Under the lock no offer is added that has read a file which Unchanged did not compare.
	previous.mu.Lock()
	defer previous.mu.Unlock()
	if !b.Unchanged(previous.bundle) {
		return o
	}
	for key, known := range previous.known {
		if !known.broken && known.idle < maxIdle {
			known.idle++
			o.known[key] = known
		}
	}
	return o
}

// To returns what the bundle has for a cluster. It renders nothing. A bundle that is broken for the
// cluster is offered all the same, so that its agent reports the error and the rollout stops there.
func (o *Offers) To(ctx context.Context, to *Recipient) Offer {
	key := offerKey{recipient: to.digest}
	known, ok := o.recall(key)
	if !ok {
		known = o.workOut(context.WithoutCancel(ctx), to.Cluster)
		o.remember(key, known)
	}
	return known.Offer
}

func (o *Offers) recall(key offerKey) (knownOffer, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	known, ok := o.known[key]
	if known.idle > 0 {
		known.idle = 0
		o.known[key] = known
	}
	return known, ok
}

func (o *Offers) remember(key offerKey, known knownOffer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.known[key] = known
}

func (o *Offers) workOut(ctx context.Context, cluster bundle.Cluster) knownOffer {
	b := o.bundle
	switch targeted := bundle.Known(b.Err != nil).Or(bundle.MatchAny(o.targets, cluster)); {
	case targeted.No():
		return knownOffer{}
	case !targeted.Yes():
		return knownOffer{Offer: Offer{Doubt: "targets: " + targeted.Doubt().Error(), Paused: b.Paused}}
	}
	if doubt := b.Doubt(cluster); doubt != nil {
		return knownOffer{Offer: Offer{Doubt: doubt.Error(), Targeted: true, Paused: b.Paused}}
	}
	variant := offerKey{variant: b.Variant(cluster)}
	if known, ok := o.recall(variant); ok {
		return known
	}
	d, err := b.For(cluster)
	known := offerOf(ctx, d, err)
	if err == nil && (d.Excluded || !d.Personal()) {
		o.remember(variant, known)
	}
	return known
}

func offerOf(ctx context.Context, d *bundle.Deployment, err error) knownOffer {
	if err == nil && d.Excluded {
		return knownOffer{}
	}
	var inputs string
	if err == nil {
		inputs, err = d.Inputs(ctx, bundle.Env{})
	}
	if err != nil {
		return knownOffer{Offer: Offer{Content: object.Digest([]byte(err.Error()))}, broken: true}
	}
	offer := newOffer(d.Options, inputs)
	offer.Origin = d.Origin(ctx)
	return knownOffer{Offer: offer}
}
