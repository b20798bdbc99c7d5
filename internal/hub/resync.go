package hub

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// A sync can give the newest revision other charts. They have to prove themselves as a commit does,
// and a rollback of the sync keeps the commit and returns to the pins that were good.

// noteResync is called before a sync changes one of the newest revision's pins.
func (p *pass) noteResync(stored *api.Pinning) {
	if newest := &p.status.History[0]; newest.Good {
		stored.Resync = &api.Resync{Syncs: p.wholeSyncs(), Seen: metav1.NewMicroTime(p.now), Replaced: slices.Clone(stored.Resolutions)}
		newest.Good = false
	}
}

// reviewResync lets a new sync end the rollback of the last. The pins that are rolled back do not count as good.
func (p *pass) reviewResync() {
	if resync := request.LastResync(p.status.History); resync != nil && resync.Syncs != p.wholeSyncs() {
		resync.Syncs, resync.Seen, resync.Failure = p.wholeSyncs(), metav1.NewMicroTime(p.now), ""
	}
	if p.undoesSync() {
		p.status.History[0].Good = false
	}
}

func (p *pass) undoesSync() bool { return request.UndoesSync(p.bundle.Spec.Rollback, p.status.History) }

// missedSync reports whether a grant is still the one from before the sync that is undone. Its cluster has nothing to take back.
func (p *pass) missedSync(m member, offer grant.Offer, g *api.Grant, before *api.Resolution) bool {
	spec := p.repo.Spec
	spec.ForceSyncGeneration = g.Source.ForceSyncGeneration
	sameOwnSyncs := spec.ForceSyncGeneration+g.Sync-before.Syncs == p.repo.Spec.ForceSyncGeneration+p.syncs(m)-p.wholeSyncs()
	return sameOwnSyncs && !g.Remove && grant.Pinned(offer.Version(spec, g.Sync), before.Pins) == g.Version
}

// showUndoneSync keeps a bundle from looking finished while it lacks the charts that were asked for.
func (p *pass) showUndoneSync() {
	why := "the last sync was rolled back by hand"
	if failure := request.LastResync(p.status.History).Failure; failure != "" {
		why = "the last sync was rolled back: " + failure
	}
	if r := &p.status.Rollout; r.Phase == api.Complete {
		p.hold(api.Held, "a new commit or sync; "+why)
	} else {
		r.WaitingFor = status.Text(r.WaitingFor + "; " + why)
	}
}

// settleResync leaves a revision that a commit replaces with the last pins that were good.
func settleResync(outgoing *api.Revision) {
	pinning := outgoing.Pinning
	if pinning == nil || pinning.Resync == nil {
		return
	}
	if !outgoing.Good {
		pinning.Resolutions, outgoing.Good = pinning.Resync.Replaced, true
	}
	pinning.Resync = nil
}

// awaitsPins reports whether a cluster that has another bundle's sources has yet to be granted what they now resolve to.
func awaitsPins(repo *api.GitRepo, b *api.Bundle, cluster, origin string, g *api.Grant) bool {
	history := b.Status.History
	if origin == "" || len(history) == 0 || history[0].Pinning == nil ||
		status.IsRolledBack(b.Status) || request.IsRolledBackOn(b, cluster) || request.UndoesSync(b.Spec.Rollback, history) {
		return false
	}
	pinning, syncs := history[0].Pinning, repo.Spec.ForceSyncGeneration+b.Spec.ForceSyncGeneration
	if pinning.Inherited && len(g.Pins) == 0 { // It keeps its grant until a sync.
		return g.Source.ForceSyncGeneration != repo.Spec.ForceSyncGeneration || g.Sync != request.Syncs(repo, b, cluster)
	}
	i := slices.IndexFunc(pinning.Resolutions, func(r api.Resolution) bool { return r.Origin == origin && r.Syncs == syncs })
	return i < 0 || grant.Pinned("", pinning.Resolutions[i].Pins) != grant.Pinned("", g.Pins)
}
