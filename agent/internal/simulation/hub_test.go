package simulation

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/hub/pruning"
	"github.com/plumbline-gitops/plumbline/internal/hub/rollout"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// hub stands in for the pass of package hub. Packages rollout and pruning make its decisions.
type hub struct {
	*world
	strategy *bundle.RolloutStrategy
	// bundles and deployments are stored, and outlive a process.
	bundles     map[string]*hubBundle
	deployments map[placement]*deployment
	*hubProcess
}

type hubProcess struct {
	process
	looks  map[*repo]*look
	due    map[placement]dueDeletion
	asked  map[*repo]time.Time
	queued map[string]bool
	timers map[string]time.Time
}

type placement struct {
	cluster *cluster
	bundle  string
}

// look is a commit, with when the hub first saw it and when it last asked for the head.
type look struct {
	*commit
	seen, listed time.Time
}

type dueDeletion struct{ issued, since time.Time }

type hubBundle struct {
	paused bool
	// history and revisions hold the revisions, newest first. rollback is one of those, or nil.
	history   []api.Revision
	revisions []*look
	rollback  *look
}

// deployment is one version of a BundleDeployment. It is never changed.
type deployment struct {
	api.BundleDeployment
	// folder is nil for a removal.
	folder *folder
	from   *look
	basis  basis
}

func (d *deployment) stored() *api.BundleDeployment {
	if d == nil {
		return nil
	}
	return &d.BundleDeployment
}

func (d *deployment) answered() bool { return d.Status.Issued.Equal(&d.Spec.Grant.Issued) }

func (h *hub) restart() {
	if h.hubProcess != nil {
		h.dead = true
	}
	h.hubProcess = &hubProcess{
		looks: map[*repo]*look{}, due: map[placement]dueDeletion{}, asked: map[*repo]time.Time{}, queued: map[string]bool{}, timers: map[string]time.Time{},
	}
	for _, r := range h.repos {
		h.poll(r, h.lag())
	}
}

func (h *hub) poll(r *repo, delay time.Duration) {
	h.after(delay, &h.process, func() {
		if r.down {
			return
		}
		next := &look{commit: r.head, seen: h.now, listed: h.now}
		if last := h.looks[r]; last != nil && last.commit == r.head {
			next.seen = last.seen
		}
		h.looks[r] = next
		h.changed()
	})
}

// changed brings a pass for every bundle, each at a moment of its own.
func (h *hub) changed() {
	for _, r := range h.repos {
		for _, name := range bundlesOf(r) {
			exists := h.bundles[name] != nil || h.looks[r] != nil && h.looks[r].tree[name] != nil
			if exists && !h.queued[name] {
				h.queued[name] = true
				h.after(h.lag(), &h.process, func() { h.pass(r, name) })
			}
		}
	}
}

func (h *hub) recheck(name string, at time.Time) {
	if !at.IsZero() && !h.timers[name].Equal(at) {
		h.timers[name] = at
		h.after(at.Sub(h.now), &h.process, h.changed)
	}
}

// grantsOf returns nil without a hub.
func (h *hub) grantsOf(c *cluster, r *repo) map[string]*deployment {
	if h == nil {
		return nil
	}
	grants := map[string]*deployment{}
	for _, name := range bundlesOf(r) {
		grants[name] = h.deployments[placement{c, name}]
	}
	return grants
}

// receive stores a report, unless the grant has changed since.
func (h *hub) receive(c *cluster, name string, about *deployment, s api.BundleDeploymentStatus) {
	d := h.deployments[placement{c, name}]
	if d == nil || d.Generation != about.Generation {
		return
	}
	old := &d.Status
	if old.ObservedGeneration == d.Generation && old.State == s.State && old.Removed == s.Removed && slices.Equal(old.RetainedStatus, s.RetainedStatus) {
		return
	}
	next := *d
	next.Status = s
	next.Status.ObservedGeneration, next.Status.Issued = d.Generation, &d.Spec.Grant.Issued
	h.deployments[placement{c, name}] = &next
	h.changed()
}

func offerOf(f *folder, c *cluster) grant.Offer {
	if !f.offered(c) {
		return grant.Offer{}
	}
	untargeted := *f
	untargeted.target = ""
	return grant.Offer{Content: "{" + untargeted.String() + "}"}
}

// pass is one decision about one bundle.
type pass struct {
	*hub
	*hubBundle
	repo *repo
	name string
	// from is nil if the bundle cannot be read. wanted holds the version for each targeted cluster.
	head, from *look
	wanted     map[*cluster]string
	// leaving names the clusters whose turn it is to lose the bundle.
	leaving []string
}

func (h *hub) pass(r *repo, name string) {
	h.queued[name] = false
	if h.bundles[name] == nil {
		h.bundles[name] = &hubBundle{}
	}
	p := pass{hub: h, hubBundle: h.bundles[name], repo: r, name: name, head: h.looks[r], wanted: map[*cluster]string{}}
	var granted []string
	if p.head != nil {
		if f := p.head.tree[name]; f == nil {
			p.from, p.rollback = p.head, nil
		} else if f.defect != invalid {
			granted = p.roll(f)
		}
	}
	p.paceRemoval()
	left := false
	for _, c := range h.clusters {
		p.update(c, slices.Contains(granted, c.name))
		left = left || h.deployments[placement{c, name}] != nil
	}
	if p.head != nil && p.head.tree[name] == nil && !left {
		delete(h.bundles, name)
	}
}

func (p *pass) roll(f *folder) []string {
	if len(p.revisions) == 0 || p.revisions[0].tree[p.name].String() != f.String() {
		p.revisions = slices.Insert(p.revisions, 0, p.head)
		p.history = slices.Insert(p.history, 0, api.Revision{Commit: p.head.id, Seen: metav1.NewMicroTime(p.head.seen)})
		p.rollback = nil
	}
	if p.from = p.head; p.rollback != nil {
		p.from = p.rollback
	}
	in := rollout.Input{Strategy: p.strategy, Paused: p.repo.paused || p.paused, RollingBack: p.rollback != nil, Now: p.now}
	for _, c := range p.clusters {
		offer := offerOf(p.from.tree[p.name], c)
		if offer.Content == "" {
			continue
		}
		p.wanted[c] = offer.Version(api.GitRepoSpec{}, 0)
		d := p.deployments[placement{c, p.name}]
		member := describe(c, d)
		member.Current = member.Deployed && d.Spec.Grant.Version == p.wanted[c]
		in.Clusters = append(in.Clusters, member)
	}
	return p.decide(in)
}

// describe says how a bundle stands on a cluster. d may be nil.
func describe(c *cluster, d *deployment) rollout.Cluster {
	member := rollout.Cluster{Cluster: bundle.Cluster{Name: c.name}, Paused: c.paused, OnlineSince: c.start}
	if d == nil {
		return member
	}
	member.Deployed, member.GrantedAt = !d.Spec.Grant.Remove, d.Spec.Grant.Issued.Time
	if member.Deployed && d.answered() {
		holds := func(condition string) bool { return meta.IsStatusConditionTrue(d.Status.Conditions, condition) }
		member.Failing = d.Status.State == api.ErrApplied
		member.AwaitsBundle = !member.Failing && status.WaitReason(d.Status) == api.WaitBundle && !meta.IsStatusConditionFalse(d.Status.Conditions, api.ConditionHealthy)
		if member.Available = !member.Failing && holds(api.ConditionDeployed) && holds(api.ConditionHealthy); !member.Available {
			member.UnavailableSince = member.GrantedAt
		}
	}
	return member
}

func (p *pass) decide(in rollout.Input) (granted []string) {
	decision, err := rollout.Decide(in)
	if err != nil {
		panic(err)
	}
	p.recheck(p.name, decision.Recheck)
	return decision.Grant
}

func (p *pass) paceRemoval() {
	in := rollout.Input{Strategy: p.strategy, Paused: p.repo.paused || p.paused, Removing: true, Now: p.now}
	for _, c := range p.clusters {
		if d := p.deployments[placement{c, p.name}]; d != nil && p.from != nil && p.wanted[c] == "" {
			member := describe(c, d)
			member.Deployed, member.Current = true, d.Spec.Grant.Remove
			member.Available = member.Available || member.Current && d.answered() && d.Status.Removed
			in.Clusters = append(in.Clusters, member)
			if !member.Current {
				p.leaving = append(p.leaving, c.name)
			}
		}
	}
	if p.leaving != nil && p.strategy != nil && p.rollback == nil {
		p.leaving = p.decide(in)
	}
}

// update issues, amends or forgets the bundle's grant for one cluster.
func (p *pass) update(c *cluster, granted bool) {
	at, paused := placement{c, p.name}, p.repo.paused || p.paused || c.paused
	old := p.deployments[at]
	if old == nil && !granted {
		return
	}
	var next deployment
	var g api.Grant
	if old != nil {
		next, g = *old, *old.Spec.Grant
	}
	if !granted && g.Remove && !g.Paused && old.Status.Removed && len(old.Status.RetainedStatus) == 0 && old.Status.ObservedGeneration == old.Generation {
		p.trace("hub: forgets %s on %s", p.name, c.name)
		delete(p.deployments, at)
		p.wrote(c)
		return
	}
	if granted || slices.Contains(p.leaving, c.name) && !paused {
		g = api.Grant{Commit: p.from.id, Version: p.wanted[c], Remove: !granted, Seen: metav1.NewMicroTime(p.from.seen), Issued: metav1.NewMicroTime(p.now)}
		g.Rollback = p.rollback != nil
		next.folder, next.from, next.basis = nil, p.from, basis{assigned: p.head.trueAt(p.now)}
		if granted {
			next.folder = p.from.tree[p.name]
		}
		if missed := pruning.LastMissed(old.stored(), p.history); !missed.IsZero() {
			next.Annotations = map[string]string{api.MissedAnnotation: missed.Format(time.RFC3339Nano)}
		}
	}
	g.Paused = paused
	if scope := p.mayPrune(c, old, &g); scope != g.MayPrune {
		g.MayPrune, next.basis.allowed, next.basis.rollback = scope, p.head.trueAt(p.now), nil
		if p.rollback != nil {
			next.basis.rollback = p.rollback.commit
		}
	}
	if old != nil && g.Issued == old.Spec.Grant.Issued && g.Paused == old.Spec.Grant.Paused && g.MayPrune == old.Spec.Grant.MayPrune {
		return
	}
	p.trace("hub: grants %s on %s: commit %s, remove %t, paused %t, mayPrune %q", p.name, c.name, g.Commit, g.Remove, g.Paused, g.MayPrune)
	next.Spec.Grant, next.Generation = &g, int64(p.next())
	p.deployments[at] = &next
	p.wrote(c)
}

func (p *pass) wrote(c *cluster) {
	c.agent.poll(p.repo, p.lag())
	p.changed()
}

func (p *pass) mayPrune(c *cluster, d *deployment, g *api.Grant) api.PruneScope {
	answered := d != nil && d.Status.Issued.Equal(&g.Issued)
	waits := answered && slices.ContainsFunc(d.Status.RetainedStatus, func(r api.RetainedStatus) bool { return r.Waiting })
	if g.Remove {
		waits = !answered || !d.Status.Removed
	}
	if p.head == nil || !waits {
		return g.MayPrune
	}
	if p.from == nil || g.Version != p.wanted[c] {
		return api.PruneNothing
	}
	waiting := pruning.Deletion{Siblings: p.peers(c, p.repo, p.from)}
	if p.rollback != nil {
		waiting.Undone = pruning.RevisionsAfter(p.history, p.from.seen)
		waiting.Outdated = len(waiting.Undone) == 0
	}
	scope, _ := waiting.Scope()
	if scope == api.PruneAll && g.MayPrune != api.PruneAll && p.awaitsOtherRepos(c, g) {
		return api.PruneNothing
	}
	return scope
}

func (p *pass) peers(c *cluster, r *repo, at *look) (peers []pruning.Peer) {
	for _, name := range bundlesOf(r) {
		f, head := at.tree[name], p.looks[r].tree[name]
		if name == p.name || f == nil && head == nil {
			continue
		}
		peer := pruning.Peer{Name: name, Offer: offerOf(f, c), Deployment: p.deployments[placement{c, name}].stored()}
		peer.Stopped = r.paused || head != nil && head.defect == invalid
		if b := p.bundles[name]; b != nil {
			peer.History, peer.Stopped = b.history, peer.Stopped || b.paused || b.rollback != nil
		}
		peers = append(peers, peer)
	}
	return peers
}

func (p *pass) awaitsOtherRepos(c *cluster, g *api.Grant) bool {
	at := placement{c, p.name}
	if !p.due[at].issued.Equal(g.Issued.Time) {
		p.due[at] = dueDeletion{issued: g.Issued.Time, since: p.now}
	}
	since := p.due[at].since
	var others []pruning.OtherRepo
	for _, r := range p.repos {
		if r == p.repo {
			continue
		}
		l := p.looks[r]
		other := pruning.OtherRepo{Name: r.name, Unread: l == nil}
		if l != nil {
			other.Stale, other.Bundles = l.listed.Before(since), p.peers(c, r, l)
		}
		if other.Stale && since.After(p.asked[r]) {
			p.asked[r] = since
			p.poll(r, p.lag())
		}
		others = append(others, other)
	}
	obstacle := pruning.AwaitOtherRepos(others, since, p.now)
	if obstacle.WaitsFor != "" { // The end of a first poll brings a pass here, so only the deadline needs a timer.
		p.recheck(p.name+c.name, since.Add(pruning.OtherRepoPatience))
	}
	return obstacle.WaitsFor != ""
}
