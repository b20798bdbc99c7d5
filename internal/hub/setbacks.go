package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/hub/rollout"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// setback is a rollback of one cluster. It keeps the cluster at an earlier commit, whatever the others are given.
type setback struct {
	// to is nil if the cluster cannot be given that commit, and err then says why. It keeps what it has.
	to  *view
	err error
}

// readSetbacks finds the rollbacks of single clusters. One that cannot be carried out holds up no other cluster.
func (p *pass) readSetbacks(ctx context.Context) error {
	asked := map[string]string{}
	for _, r := range request.Rollbacks(p.bundle, p.status.Commit) {
		asked[r.Cluster] = r.Rollback.To
	}
	p.setbacks = map[string]setback{}
	for _, m := range p.fleet.members {
		commit := asked[m.Name]
		if commit == "" {
			continue
		}
		to, err := p.earlierView(p.revisionOf(commit))
		if errors.Is(err, errFetching) && !errors.Is(err, errSlowFetch) {
			return err
		}
		if err == nil && to.OfferTo(ctx, p.bundle.Name, p.recipient(m)).Content == "" {
			to, err = nil, fmt.Errorf("commit %s does not give it the bundle", status.Abbreviate(commit))
		}
		p.setbacks[m.Name] = setback{to, err}
	}
	return nil
}

// sourceOf returns the commit that a cluster is given or withdrawn by, or nil if that is unknown.
func (p *pass) sourceOf(m member) *view {
	if setback, isSetBack := p.setbacks[m.Name]; isSetBack {
		return setback.to
	}
	return p.from
}

// awaited completes the sentence "The rollout is waiting for".
func (n setback) awaited() string {
	if n.err != nil {
		return "a rollback by hand that cannot be carried out (" + n.err.Error() + ")"
	}
	return "a new commit or the end of the rollback by hand to " + status.Abbreviate(n.to.commit)
}

// returnSetBack grants the clusters that are set back their commits, as a rollback of all clusters would. It returns how far that has come.
func (p *pass) returnSetBack(ctx context.Context, strategy *bundle.RolloutStrategy) api.RolloutStatus {
	if len(p.setbacks) == 0 {
		return api.RolloutStatus{}
	}
	in := rollout.Input{Paused: p.pausedAsWhole(), RollingBack: true, Now: p.now}
	if strategy != nil { // Its partitions are about all clusters.
		in.Strategy = &bundle.RolloutStrategy{ProgressDeadlineSeconds: strategy.ProgressDeadlineSeconds}
	}
	members := map[string]member{}
	for _, m := range p.fleet.members {
		switch setback, isSetBack := p.setbacks[m.Name]; {
		case !isSetBack:
		case setback.err != nil && p.wanted[m.Name] == "" && p.present(m) == nil: // It has nothing to keep.
		case setback.err != nil:
			p.wanted[m.Name] = unknownVersion
			p.recheckAt(p.now.Add(refetchWait.Limit))
		default:
			offer := setback.to.OfferTo(ctx, p.bundle.Name, p.recipient(m))
			p.wanted[m.Name] = p.pin(ctx, m, offer, setback.to, offer.Version(p.repo.Spec, p.syncs(m)))
			in.Clusters = append(in.Clusters, p.assess(ctx, m, offer, setback.to, nil))
			members[m.Name] = m
		}
	}
	decision, _ := rollout.Decide(in) // The rollout of the others reports a malformed strategy.
	for _, name := range decision.Grant {
		p.issue(members[name], p.setbacks[name].to, false)
	}
	for name := range members {
		delete(p.inTheWay, name)
	}
	if p.inTheWay == nil {
		p.inTheWay = map[string]rollout.Obstacle{}
	}
	maps.Copy(p.inTheWay, decision.Obstacles)
	p.recheckAt(decision.Recheck)
	return decision.Status
}

// showSetBack keeps a rollout from looking finished, or at rest, while single clusters are rolled back or on their way there.
func (p *pass) showSetBack(back api.RolloutStatus) {
	r := &p.status.Rollout
	if len(p.setbacks) == 0 || r.Phase == api.Failed {
		return
	}
	p.gone = false
	switch {
	case back.Phase != api.Complete && back.WaitingFor != "":
		if r.Phase == api.Complete || r.Phase == api.Held {
			r.Phase = back.Phase
		}
		r.WaitingFor = status.Text("the rollback of single clusters, which waits for " + back.WaitingFor)
	case r.Phase == api.Complete:
		p.hold(api.Held, "a new commit; it is rolled back by hand on single clusters")
	}
}
