package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/hub/rollout"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

const maxHistory = 10

var errNoSuchBundle = errors.New("no such bundle or a broken one")

// noteRevision adds the head to the history if it changes the bundle.
func (p *pass) noteRevision(ctx context.Context, strategy *bundle.RolloutStrategy) error {
	if len(p.status.History) > 0 && !hasLeftGit(p.status) {
		if changed, err := p.changedAtHead(ctx); err != nil || !changed {
			return err
		}
	}
	p.addRevision(strategy)
	return nil
}

// addRevision makes the head the bundle's commit.
func (p *pass) addRevision(strategy *bundle.RolloutStrategy) {
	s, head := &p.status, p.look.head
	if len(s.History) > 0 {
		s.History[0].Outcome = status.OutcomeOf(*s)
		p.reviewOutgoing(strategy)
		settleResync(&s.History[0])
	}
	s.Commit, s.RolledBackContent = head.commit, ""
	s.History = slices.Insert(s.History, 0, api.Revision{Commit: head.commit, CommitInfo: head.info, Seen: metav1.NewMicroTime(head.seen)})
	s.History[0].Pinning, s.UnlistedPinnings = &api.Pinning{}, nil
	request.MarkRejected(p.bundle, s.History)
	if len(s.History) > maxHistory {
		oldest := maxHistory
		if slices.IndexFunc(s.History, request.IsGood) == oldest { // However many commits fail, the way back stays known.
			oldest--
		}
		s.History = slices.Delete(s.History, oldest, oldest+1)
	}
}

// reviewOutgoing keeps a rollback from returning to a revision that was failing everywhere when a commit replaced
// it: one that crashes less often than the soak lasts, or that became good without a soak. The only way back is kept.
// Doing this any earlier would roll a revision back over an outage that has nothing to do with it.
func (p *pass) reviewOutgoing(strategy *bundle.RolloutStrategy) {
	outgoing := &p.status.History[0]
	if !outgoing.Good || p.status.Rollout.Commit != outgoing.Commit || !slices.ContainsFunc(p.status.History[1:], request.IsGood) {
		return
	}
	in := rollout.Input{Strategy: strategy, Now: p.now}
	for _, m := range p.fleet.members {
		if d := p.deployed[m.Status.Namespace]; d != nil && !d.Spec.Grant.Remove {
			c := p.describe(m)
			c.Current = true
			in.Clusters = append(in.Clusters, c)
		}
	}
	if decision, err := rollout.Decide(in); err == nil && decision.Disproven { // The rollout itself reports a malformed strategy.
		outgoing.Good = false
	}
}

// changedAtHead compares what the head and the bundle's commit offer each cluster today.
// Nothing is stored about a commit that changes nothing, so it costs no write. If the bundle's commit cannot
// be read, the head counts as a change: it may be what mends that, and a cluster that has its version gets no grant.
func (p *pass) changedAtHead(ctx context.Context) (bool, error) {
	m, head, commit := p.memory, p.look.head, p.status.Commit
	if commit == head.commit || m.same == head.commit && m.sameAs == commit {
		return false, nil
	}
	known := commit
	if m.sameAs == commit {
		known = m.same // The last head is still in the cache.
	}
	if m.sameAs != commit && p.allHaveHead(ctx) || p.isWhatWasRolledBack(ctx) {
		m.same, m.sameAs = head.commit, commit
		return false, nil
	}
	old, err := p.look.earlier.at(known, client.ObjectKeyFromObject(p.bundle))
	// A change ends a rollback, so only then is a slow answer worth the wait.
	_, whyBack := p.rollbackTarget()
	back := whyBack != "" || len(request.Rollbacks(p.bundle, commit)) > 0
	if errors.Is(err, errFetching) && (back || !errors.Is(err, errSlowFetch)) {
		return false, err
	} else if err != nil {
		return true, nil
	}
	if b := old.Bundles[p.bundle.Name]; b == nil || b.Err != nil {
		return true, nil
	}
	targeted := false
	for _, cluster := range p.fleet.members {
		to := p.recipient(cluster)
		offer := head.OfferTo(ctx, p.bundle.Name, to)
		if p.isInDoubt(cluster, offer) || offer.Content != old.OfferTo(ctx, p.bundle.Name, to).Content {
			return true, nil
		}
		targeted = targeted || offer.Content != ""
	}
	if !targeted { // The first cluster will get the head, and must not prove an older commit good.
		return true, nil
	}
	m.same, m.sameAs = head.commit, commit
	return false, nil
}

// allHaveHead spares a restarted hub the fetch of an old commit for each bundle that is at rest.
func (p *pass) allHaveHead(ctx context.Context) bool {
	r := p.status.Rollout
	return r.Phase == api.Complete && r.Commit == p.status.Commit && len(p.deployed) > 0 && !slices.ContainsFunc(p.fleet.members, func(m member) bool {
		offer, d := p.look.head.OfferTo(ctx, p.bundle.Name, p.recipient(m)), p.present(m)
		return (d == nil) != (offer.Content == "") || d != nil && d.Spec.Grant.Version != grant.Pinned(offer.Version(p.repo.Spec, p.syncs(m)), d.Spec.Grant.Pins)
	})
}

// isWhatWasRolledBack reports whether the head would give the clusters just what a rollback has taken from them.
func (p *pass) isWhatWasRolledBack(ctx context.Context) bool {
	noted := p.status.RolledBackContent
	return noted != "" && noted == p.contentAtHead(ctx)
}

// contentAtHead returns a digest of what the head offers each cluster, or "" if that is nothing.
func (p *pass) contentAtHead(ctx context.Context) string {
	var text []byte
	for _, m := range p.fleet.members {
		if offer := p.look.head.OfferTo(ctx, p.bundle.Name, p.recipient(m)); offer.Content != "" {
			text = fmt.Appendln(text, m.Name, offer.Content)
		}
	}
	if text == nil {
		return ""
	}
	return object.Digest(text)
}

// mayRollBack reports whether an expired deadline is to be acted on. A hub that has just started may
// have old reports only, so it waits for new ones, and has the decision looked at again.
func (p *pass) mayRollBack(strategy *bundle.RolloutStrategy, decision *rollout.Decision) bool {
	wayBack := request.LastResync(p.status.History) != nil || slices.ContainsFunc(p.status.History[1:], request.IsGood)
	if strategy == nil || !strategy.AutoRollback || !wayBack {
		return false
	}
	grace := rollout.CatchingUp
	if seconds := strategy.ProgressDeadlineSeconds; seconds != nil {
		grace = min(grace, time.Duration(*seconds)*time.Second)
	}
	informed := p.started.Add(grace)
	if p.now.Before(informed) && (decision.Recheck.IsZero() || informed.Before(decision.Recheck)) {
		decision.Recheck = informed
	}
	return !p.now.Before(informed)
}

// rollbackTarget returns the revision that the clusters are to return to, and the reason, which is empty if there is no rollback.
func (p *pass) rollbackTarget() (target api.Revision, why string) {
	history, asked := p.status.History, p.bundle.Spec.Rollback
	switch good := slices.IndexFunc(history[1:], request.IsGood); {
	case asked != nil && asked.From == p.status.Commit && asked.To != asked.From:
		target, why = p.revisionOf(asked.To), "commit "+status.Abbreviate(asked.From)+" was rolled back by hand"
	case history[0].Failure != "" && good >= 0 && (asked == nil || asked.From != p.status.Commit):
		target, why = history[good+1], "commit "+status.Abbreviate(history[0].Commit)+" was rolled back: "+history[0].Failure
	}
	return target, why
}

// revisionOf finds an earlier commit in the history. One that is not there counts as just older than the newest.
func (p *pass) revisionOf(commit string) api.Revision {
	history := p.status.History
	if i := slices.IndexFunc(history, func(r api.Revision) bool { return r.Commit == commit }); i >= 0 {
		return history[i]
	}
	return api.Revision{Commit: commit, Seen: metav1.NewMicroTime(history[0].Seen.Add(-time.Microsecond))}
}

// source returns what the clusters are to be given: the head, or during a rollback an earlier commit and the reason.
func (p *pass) source() (from *view, why string, err error) {
	target, why := p.rollbackTarget()
	if why == "" {
		return p.look.head, "", nil
	}
	from, err = p.earlierView(target)
	return from, why, err
}

// earlierView reads a revision that a rollback returns to.
func (p *pass) earlierView(target api.Revision) (*view, error) {
	found, err := p.look.earlier.at(target.Commit, client.ObjectKeyFromObject(p.bundle))
	if err != nil {
		return nil, fmt.Errorf("reading commit %s to roll back to it: %w", status.Abbreviate(target.Commit), err)
	}
	if b := found.Bundles[p.bundle.Name]; b == nil || b.Err != nil {
		return nil, fmt.Errorf("cannot roll back to commit %s, which has %w", status.Abbreviate(target.Commit), errNoSuchBundle)
	}
	earlier := *found
	earlier.seen = target.Seen.Time
	return &earlier, nil
}
