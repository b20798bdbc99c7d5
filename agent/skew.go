package agent

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/internal/link/grant"
)

// skew is where a cluster's other bundles differ from one bundle's commit. A hub paces and rolls back
// each by itself, so an object that every commit has can be in none of the versions that are granted.
type skew struct {
	// seen is when the hub first saw the commit.
	seen time.Time
	// behind names the bundles that have yet to be granted it, and ahead those that have a later version.
	behind, ahead []string
}

func (s skew) equal(other skew) bool {
	return s.seen.Equal(other.seen) && slices.Equal(s.behind, other.behind) && slices.Equal(s.ahead, other.ahead)
}

// skewOf compares the grants with the newest known commit that gives the bundle what it has.
func (r *grantReader) skewOf(ctx context.Context, name string) skew {
	own := r.known[name]
	// A grant that a change to the cluster leaves alone keeps the old description.
	latest := slices.MaxFunc(slices.Collect(maps.Values(r.known)), func(a, b *reading) int { return a.grant.Issued.Compare(b.grant.Issued.Time) })
	cluster, at := grant.NewRecipient(latest.grant.Cluster), own
	for _, other := range slices.Sorted(maps.Keys(r.known)) {
		if theirs := r.known[other]; theirs.scan != nil && theirs.isAfter(at) && own.has(theirs.scan.OfferTo(ctx, name, cluster)) {
			at = theirs
		}
	}
	s := skew{seen: own.grant.Seen.Time}
	for _, other := range slices.Sorted(maps.Keys(at.scan.Bundles)) {
		offer := at.scan.OfferTo(ctx, other, cluster)
		switch theirs := r.known[other]; {
		case other == name || offer.Content == "" || theirs != nil && theirs.has(offer):
		case theirs != nil && theirs.isAfter(at):
			s.ahead = append(s.ahead, other)
		default:
			s.behind = append(s.behind, other)
		}
	}
	// If a change to the cluster is what alters its version, the bundle may again want what it dropped.
	if !own.has(at.scan.OfferTo(ctx, name, cluster)) && own.has(own.scan.Offer(ctx, name, own.grant.Cluster)) {
		s.behind = append(s.behind, name)
	}
	return s
}

// restingWants returns the applied wants that leave nothing to prune, and wait for no other bundle.
// A new skew would only cost their units a turn.
func (r *repository) restingWants() map[string]*want {
	resting, all := r.appliedWants(), r.allFacts()
	maps.DeleteFunc(resting, func(name string, w *want) bool {
		return len(w.skew.behind)+len(w.skew.ahead) > 0 || all[name].Inventory.HasRetired()
	})
	return resting
}

func (r *reading) isAfter(other *reading) bool { return other.grant.Seen.Before(&r.grant.Seen) }

// has reports whether the grant is for what a commit offers, or for a removal where it offers nothing.
func (r *reading) has(offer grant.Offer) bool {
	if r.grant.Remove {
		return offer.Content == ""
	}
	return offer.Version(r.grant.Source, r.grant.Sync) == r.grant.Version
}
