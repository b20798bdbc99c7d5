package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/hub/rollout"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// rollbackPeriod is how long a Bundle outlives its folder, so that a rollback can bring it back.
const rollbackPeriod = 7 * 24 * time.Hour

// hasLeftGit reports whether a bundle's newest revision is its removal.
func hasLeftGit(s api.BundleStatus) bool { return len(s.History) > 0 && s.History[0].Removed }

// isOnlyHistory reports whether a Bundle remains for nothing but a rollback that nobody has asked for.
func isOnlyHistory(b *api.Bundle) bool {
	s := b.Status
	return hasLeftGit(s) && s.ObservedGeneration == b.Generation && s.Rollout.Phase == api.Complete && s.Rollout.WaitingFor == ""
}

// rollRemoval decides the next step for a bundle that the newest commit lacks: of its removal, or of the way back.
// While it may still be in git, the clusters keep it.
func (p *pass) rollRemoval(ctx context.Context) error {
	head := p.look.head
	doubt := head.Holds(p.bundle.Name, p.status.Path).Doubt()
	if doubt == nil && len(p.status.History) > 0 && !hasLeftGit(p.status) {
		p.addRevision(p.lastStrategy())
		p.status.History[0].Removed = true
	}
	if hasLeftGit(p.status) {
		p.status.Warnings, p.status.Error = nil, ""
		if err := p.readSetbacks(ctx); err != nil {
			return err
		}
		switch from, why, err := p.source(); {
		case errors.Is(err, errNoSuchBundle): // The GitRepo's paths have let it go, and they hold for every commit.
			p.status.Warnings = []string{status.Text(err.Error())}
		case err != nil:
			return err
		case from != head:
			decision, err := p.step(ctx, p.lastStrategy(), from, true)
			if err == nil {
				p.carryOut(ctx, decision, from, why)
			}
			return err
		}
	}
	p.wanted, p.tooOld, p.from = map[string]string{}, sets.New[string](), head
	back := p.returnSetBack(ctx, p.lastStrategy())
	p.withdraw(head, doubt)
	p.showSetBack(back)
	if doubt != nil && !p.gone {
		p.status.Error = status.Text("the bundle was not found, and is kept: " + doubt.Error())
	}
	return nil
}

// noteStrategy stores a valid strategy, for when fleet.yaml is gone.
func (p *pass) noteStrategy(strategy *bundle.RolloutStrategy) {
	p.status.Strategy = ""
	if strategy != nil {
		text, _ := json.Marshal(strategy) // It is plain data.
		p.status.Strategy = string(text)
	}
}

// lastStrategy returns what noteStrategy has stored, or nil.
func (p *pass) lastStrategy() (strategy *bundle.RolloutStrategy) {
	_ = json.Unmarshal([]byte(p.status.Strategy), &strategy) // It is empty if the bundle had none.
	return strategy
}

// leaver is a cluster that has a deployment of the bundle, and should have none.
type leaver struct {
	member
	deployment *api.BundleDeployment
	// instructed is set once it has the grant that removes the bundle, and doubt while it may have to keep it.
	instructed bool
	doubt      error
}

func (p *pass) leavers(from *view, doubt error) (leavers []leaver) {
	for _, m := range p.fleet.members {
		d := p.deployed[m.Status.Namespace]
		if _, wanted := p.wanted[m.Name]; wanted || d == nil {
			continue
		}
		g := d.Spec.Grant
		l := leaver{member: m, deployment: d, instructed: g.Remove && (from != nil || g.Commit == "" || status.HasLeft(d)), doubt: doubt}
		if doubt == nil && from != nil && from.Bundles[p.bundle.Name] == nil {
			l.doubt = p.doubtAboutTargets(m, g)
		}
		leavers = append(leavers, l)
	}
	return leavers
}

// paceRemoval says whose turn it is to lose the bundle. It returns nil if nothing paces that, as under
// a rollback or for a deleted GitRepo, or if every cluster has had its turn.
func (p *pass) paceRemoval(from *view, leavers []leaver) *rollout.Decision {
	if from == nil || from != p.look.head || p.status.Strategy == "" || !slices.ContainsFunc(leavers, func(l leaver) bool { return !l.instructed }) {
		return nil
	}
	in := rollout.Input{Strategy: p.lastStrategy(), Paused: p.pausedAsWhole(), Removing: true, Now: p.now}
	for _, l := range leavers {
		in.Clusters = append(in.Clusters, p.describeLeaver(l))
	}
	decision, _ := rollout.Decide(in) // Only a strategy that it has accepted is stored.
	return &decision
}

// describeLeaver counts a cluster as available once the bundle is gone from it, so that its soak begins then.
func (p *pass) describeLeaver(l leaver) rollout.Cluster {
	c, d := p.describe(l.member), l.deployment
	c.Current = l.instructed
	switch {
	case status.HasLeft(d):
		c.Deployed, c.Available, c.GrantedAt = true, true, d.Spec.Grant.Issued.Time
		if d.Status.Since != nil {
			c.AvailableSince = p.timeChange(d.Namespace, d.Status.Since.Time)
		}
	case l.instructed && reported(d):
		c.Failing, c.Message = d.Status.State == api.ErrApplied, d.Status.Message
	case !l.instructed && l.doubt != nil:
		c.Doubt = l.doubt.Error()
	}
	return c
}

// withdraw tells the clusters that should no longer have the bundle to remove it, each in its turn, unless there is a doubt.
func (p *pass) withdraw(from *view, doubt error) {
	leavers := p.leavers(from, doubt)
	turn := p.paceRemoval(from, leavers)
	var due sets.Set[string]
	if turn != nil {
		due = sets.New(turn.Grant...)
		p.recheckAt(turn.Recheck)
	}
	var waits string
	phase, paused := api.Held, 0
	p.leaving = sets.New[string]()
	if p.inTheWay == nil {
		p.inTheWay = map[string]rollout.Obstacle{}
	}
	for _, l := range leavers {
		_, online := l.online()
		open, next, malformed := rollout.Open(l.Spec.MaintenanceWindows, p.now)
		var reason string
		instructed := l.instructed
		switch {
		case instructed && (!online || status.HasLeft(l.deployment)):
			continue // An offline one follows the instruction when it returns.
		case instructed:
		case l.doubt != nil:
			reason = "because " + l.doubt.Error()
		case p.paused(l.member):
			reason = "to be resumed"
			paused++
			p.inTheWay[l.Name] = rollout.Pause
		case !open:
			p.inTheWay[l.Name] = rollout.WindowObstacle(next, malformed)
			reason = "for " + p.inTheWay[l.Name].WaitsFor
			p.recheckAt(next)
		case turn == nil || due.Has(l.Name) || !online && turn.Proven:
			p.issue(l.member, from, true)
			instructed = true
		case online:
			reason, phase = "for "+turn.Status.WaitingFor, turn.Status.Phase
		}
		if instructed {
			reason, phase = "to finish", api.Progressing
		} else if l.doubt == nil {
			p.leaving.Insert(l.Name)
		}
		p.pacing = p.pacing || turn != nil && !instructed
		if waits == "" && reason != "" {
			waits = fmt.Sprintf("the removal from %s, which waits %s", l.Name, reason)
		}
	}
	if from == nil || from.Bundles[p.bundle.Name] == nil {
		p.gone = waits == "" && !p.pacing
		p.status.ObservedGeneration, p.status.Error = p.bundle.Generation, ""
		p.status.Rollout = api.RolloutStatus{Commit: p.status.Commit, Phase: api.Complete}
		if p.pacing && doubt == nil {
			p.status.Rollout = turn.Status
			p.status.Rollout.Commit, p.status.Rollout.WaitingFor = p.status.Commit, status.Text(turn.Status.WaitingFor)
			return
		}
	}
	p.status.Rollout.Paused += paused
	if waits != "" && p.status.Rollout.Phase == api.Complete {
		p.hold(phase, waits)
	}
}

// recheckAt brings the next pass forward to a time, unless that is zero.
func (p *pass) recheckAt(t time.Time) {
	if p.recheck.IsZero() || !t.IsZero() && t.Before(p.recheck) {
		p.recheck = t
	}
}

// linger keeps the Bundle of a finished removal for the rollback period, and for as long as a
// cluster has kept something of it, because deleting that may need the hub's permission.
func (p *pass) linger() {
	if !p.gone || p.look.uninstall || !hasLeftGit(p.status) {
		return
	}
	if end := p.status.History[0].Seen.Add(rollbackPeriod); p.now.Before(end) {
		p.gone = false
		p.recheckAt(end)
	}
	for _, d := range p.deployed {
		p.gone = p.gone && !hasLeftovers(d)
	}
}
