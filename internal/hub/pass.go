package hub

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/hub/pruning"
	"github.com/plumbline-gitops/plumbline/internal/hub/rollout"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// pass is one decision about one Bundle. It writes nothing.
type pass struct {
	bundle *api.Bundle
	repo   *api.GitRepo
	// look is nil while the GitRepo's present spec has not been tried.
	look   *look
	fleet  fleet
	memory *memory
	around surroundings
	// needs is grant.Needs.
	needs func(*api.Grant) int32
	// deployed holds the bundle's deployments by namespace.
	deployed map[string]*api.BundleDeployment
	// started is when the hub began to work.
	started, now time.Time

	status  api.BundleStatus
	changes []change
	pinning
	delivery
	// from is the commit that clusters are given or withdrawn by. It is nil if that is unknown.
	from *view
	// setbacks holds, by cluster, the rollbacks of single clusters.
	setbacks map[string]setback
	// wanted holds, by cluster, the version that each targeted cluster should have. It is nil if that is unknown.
	wanted map[string]string
	copies copies
	// pausedInGit holds the clusters for which fleet.yaml pauses the bundle.
	pausedInGit map[string]bool
	// tooOld holds the clusters whose agents could not enforce the wanted version.
	tooOld  sets.Set[string]
	recheck time.Time
	// inTheWay holds, by cluster, what its change waits for, unless that is only its turn.
	inTheWay map[string]rollout.Obstacle
	// obstacles holds what the pass waits for outside its bundle, and polls the GitRepos that are to be polled after some time.
	obstacles []pruning.Obstacle
	polls     map[string]time.Time
	// due is what memory.due becomes.
	due map[string]dueDeletion
	// leaving holds the clusters that wait to be told to remove the bundle. pacing is set while a strategy has yet to let one.
	leaving sets.Set[string]
	pacing  bool
	// gone is set when the Bundle can be deleted: it has left git and every cluster that can answer.
	gone bool
}

// decide fills in the status and the changes. An error means that no rollout could be decided, and is to be retried.
func (p *pass) decide(ctx context.Context) (err error) {
	request.MarkRejected(p.bundle, p.status.History)
	p.polls, p.due = map[string]time.Time{}, map[string]dueDeletion{}
	switch l := p.look; {
	case l == nil: // The poller is about to ring.
	case l.uninstall:
		p.wanted = map[string]string{}
		p.withdraw(nil, nil)
	case l.head == nil:
		p.hold(api.Held, "the repository to be readable: "+l.err.Error())
	case l.head.Bundles[p.bundle.Name] == nil:
		err = p.rollRemoval(ctx)
	default:
		err = p.roll(ctx, l.head.Bundles[p.bundle.Name])
	}
	if err = cmp.Or(err, p.concludePinning()); err != nil {
		err = p.readFailed(err)
	}
	p.refresh()
	p.deliver(ctx)
	p.permit(ctx)
	p.linger()
	p.markHeldBack()
	p.sum()
	return err
}

func (p *pass) hold(phase api.RolloutPhase, waitingFor string) {
	p.status.ObservedGeneration, p.status.Rollout.Phase, p.status.Rollout.WaitingFor = p.bundle.Generation, phase, status.Text(waitingFor)
}

func (p *pass) paused(m member) bool {
	return p.pausedOn(m.Name) && p.repo.DeletionTimestamp == nil || m.Spec.Paused || p.pausedInGit[m.Name]
}

// pausedOn reports whether the GitRepo or the Bundle is paused on a cluster, or on all.
func (p *pass) pausedOn(cluster string) bool {
	return request.Paused(p.repo, cluster) || request.Paused(p.bundle, cluster)
}

func (p *pass) pausedAsWhole() bool { return p.pausedOn("") }

// syncs returns the count of forced syncs that a cluster's grant adds to the GitRepo's.
func (p *pass) syncs(m member) int64 { return request.Syncs(p.repo, p.bundle, m.Name) }

// roll decides the next step of the rollout of the newest commit, or of the way back from it.
func (p *pass) roll(ctx context.Context, b *bundle.Bundle) error {
	head := p.look.head
	p.status.Path, p.status.Warnings, p.status.Error = b.Dir, status.Lines(b.Warnings), ""
	if b.Err != nil {
		p.status.Error = status.Text(b.Err.Error())
		p.hold(api.Failed, "a commit that mends the bundle: "+b.Err.Error())
		return nil
	}
	if err := p.noteRevision(ctx, b.RolloutStrategy); err != nil {
		return err
	}
	p.reviewResync()
	if err := p.readSetbacks(ctx); err != nil {
		return err
	}
	from, why, err := p.source()
	if err != nil {
		return err
	}
	back := from != head || p.undoesSync()
	decision, err := p.step(ctx, b.RolloutStrategy, from, back)
	if newest := &p.status.History[0]; err == nil && !back && decision.Expired != "" && !newest.Good && p.mayRollBack(b.RolloutStrategy, &decision) {
		if resync := request.LastResync(p.status.History); resync != nil {
			resync.Failure = status.Text(decision.Expired)
		} else {
			newest.Failure, newest.FailedAt = status.Text(decision.Expired), new(metav1.NewTime(p.now).Rfc3339Copy())
		}
		if from, why, err = p.source(); err != nil {
			return err
		}
		decision, err = p.step(ctx, b.RolloutStrategy, from, true)
	}
	if err != nil {
		p.status.Error = status.Text("rolloutStrategy: " + err.Error())
		p.hold(api.Failed, "a commit that mends the bundle: "+p.status.Error)
		return nil
	}
	p.noteStrategy(b.RolloutStrategy)
	p.status.RolledBackContent = ""
	if from != head {
		p.status.RolledBackContent = p.contentAtHead(ctx)
	}
	p.carryOut(ctx, decision, from, why)
	return nil
}

// carryOut shows a decision, and makes its grants. why is the reason for a rollback.
func (p *pass) carryOut(ctx context.Context, decision rollout.Decision, from *view, why string) {
	p.status.ObservedGeneration, p.status.Rollout, p.recheck = p.bundle.Generation, decision.Status, decision.Recheck
	switch r := &p.status.Rollout; {
	case from == p.look.head && p.undoesSync():
		r.Commit = p.status.Commit
		p.showUndoneSync()
	case from == p.look.head:
		r.Commit = p.status.Commit
		p.status.History[0].Good = p.status.History[0].Good || decision.Proven
	case r.Phase == api.Complete:
		r.Commit, r.Phase, r.WaitingFor = from.commit, api.RolledBack, status.Text("a new commit; "+why)
	case r.Phase == api.Progressing:
		r.Commit, r.Phase = from.commit, api.RollingBack
	default:
		r.Commit = from.commit
	}
	p.from, p.inTheWay = from, decision.Obstacles
	granted := sets.New(decision.Grant...)
	for _, m := range p.fleet.members {
		if granted.Has(m.Name) {
			p.issue(m, from, false)
		}
	}
	back := p.returnSetBack(ctx, p.lastStrategy())
	p.withdraw(from, nil)
	p.showSetBack(back)
}

func (p *pass) step(ctx context.Context, strategy *bundle.RolloutStrategy, from *view, back bool) (rollout.Decision, error) {
	in := rollout.Input{Strategy: strategy, Paused: p.pausedAsWhole(), RollingBack: back, Now: p.now}
	size := len(p.fleet.members)
	in.Clusters, p.wanted, p.pausedInGit = make([]rollout.Cluster, 0, size), make(map[string]string, size), map[string]bool{}
	p.tooOld, p.obstacles = sets.New[string](), nil
	var dependencies func() []dependency
	if !back { // The way back must be open when a dependency is what broke.
		dependencies = sync.OnceValue(func() []dependency { return p.dependencies(ctx) })
	}
	versions := map[syncedOffer]string{}
	for _, m := range p.fleet.members {
		offer := from.OfferTo(ctx, p.bundle.Name, p.recipient(m))
		synced := syncedOffer{offer, p.syncs(m)}
		switch {
		case p.isInDoubt(m, offer):
			versions[synced] = unknownVersion
		case offer.Content == "":
			p.warnOfDoubt(offer)
			continue
		case versions[synced] == "":
			versions[synced] = offer.Version(p.repo.Spec, synced.syncs)
		}
		if p.wanted[m.Name] = versions[synced]; offer.Paused {
			p.pausedInGit[m.Name] = true
		}
		if setback, isSetBack := p.setbacks[m.Name]; isSetBack { // It stays behind, so a canary that was rolled back proves nothing.
			c := p.describe(m)
			c.Withheld = setback.awaited()
			in.Clusters = append(in.Clusters, c)
			continue
		}
		if p.wanted[m.Name] != unknownVersion {
			p.wanted[m.Name] = p.pin(ctx, m, offer, from, versions[synced])
		}
		in.Clusters = append(in.Clusters, p.assess(ctx, m, offer, from, dependencies))
	}
	p.rememberOffers(versions)
	return rollout.Decide(in)
}

// syncedOffer is all that a cluster's version follows from, beside the GitRepo.
type syncedOffer struct {
	grant.Offer
	syncs int64
}

// assess says how a cluster stands to the version that it should have. Without dependencies, it waits for none.
func (p *pass) assess(ctx context.Context, m member, offer grant.Offer, from *view, dependencies func() []dependency) rollout.Cluster {
	p.copies.want(ctx, p.repo, m.Name, offer)
	c := p.describe(m)
	c.Paused, c.Doubt = c.Paused || offer.Paused || p.pausedInGit[m.Name], offer.Doubt
	if d := p.deployed[m.Status.Namespace]; d != nil {
		// A cluster that is losing the bundle counts as new. Only its grant could give back its share of the budget.
		c.Deployed = !d.Spec.Grant.Remove
		sameCopies := p.copies.areIn(d.Spec.Grant, m.Name)
		c.Current = c.Deployed && sameCopies && d.Spec.Grant.Version == p.wanted[m.Name]
		c.RulesOnly = c.Deployed && sameCopies && !c.Current && !c.Offline && p.onlyAddsRules(ctx, offer, d.Spec.Grant)
	}
	switch {
	case c.Current:
	case p.unresolved[m.Name] != "":
		c.Withheld, c.WithheldFor, c.RulesOnly = p.unresolved[m.Name], api.WaitSource, false
	case p.copies.lacking[m.Name] != "":
		c.Withheld, c.WithheldFor = p.copies.lacking[m.Name], api.WaitSource
	case p.grantFor(m, from).AgentLevel > max(m.Status.Agent.Level, 1), p.throughHub(m) && !p.takesArtifacts(m):
		p.tooOld.Insert(m.Name)
		c.Withheld = "you to upgrade the agent"
	case dependencies != nil && !c.Offline && !c.RulesOnly:
		c.Withheld = p.awaitDependencies(ctx, m, dependencies())
	}
	if !c.Current && c.Withheld == "" && c.Doubt == "" {
		if c.Withheld = p.awaitArtifact(ctx, m, from); c.Withheld != "" {
			c.WithheldFor = api.WaitSource
		}
	}
	return c
}

// grantFor returns the grant of the version that a cluster should have.
func (p *pass) grantFor(m member, from *view) *api.Grant {
	g := &api.Grant{
		Seen: metav1.NewMicroTime(p.now), Issued: metav1.NewMicroTime(p.now), Paused: p.paused(m), HubLevel: grant.Level,
		Version: p.wanted[m.Name], Sync: p.syncs(m), Pins: p.pins[m.Name], Copies: p.copies.wanted[m.Name],
		Source: grant.Source(p.repo.Spec), Labels: bundleLabels(p.repo), Cluster: m.description,
	}
	if from != nil {
		g.Commit, g.Seen.Time = from.commit, from.seen
		g.Rollback = from != p.look.head
	}
	g.AgentLevel = p.needs(g)
	return g
}

// issue gives a cluster a commit, or with remove the instruction to uninstall. from is nil once the GitRepo is deleted.
func (p *pass) issue(m member, from *view, remove bool) {
	existing := p.deployed[m.Status.Namespace]
	if existing != nil && existing.Spec.Repo != p.repo.Name && existing.Spec.Grant.Remove && !removed(existing) {
		return // A deleted GitRepo had a bundle of this name. Its removal comes first, and its end brings another pass.
	}
	g := p.grantFor(m, from)
	if g.Remove = remove; remove {
		g.Pins, g.Copies = nil, nil
	}
	if existing != nil && !existing.Spec.Grant.Issued.Before(&g.Issued) { // Another replica's clock may be ahead.
		g.Issued.Time = existing.Spec.Grant.Issued.Add(time.Millisecond)
	}
	p.changes = append(p.changes, change{cluster: m, existing: existing, grant: g, missed: pruning.LastMissed(existing, p.status.History)})
}

// refresh passes on, outside any rollout, what changes no object: a pause, the hub's level, and how to reach the repository.
func (p *pass) refresh() {
	source, changed := grant.Source(p.repo.Spec), sets.New[*api.BundleDeployment]()
	for _, c := range p.changes {
		changed.Insert(c.existing)
	}
	for _, m := range p.fleet.members {
		d := p.deployed[m.Status.Namespace]
		if d == nil || d.Spec.Repo != p.repo.Name || changed.Has(d) {
			continue
		}
		g := *d.Spec.Grant // Only whole fields are replaced.
		g.HubLevel = grant.Level
		if paused := p.paused(m); paused || p.pausedInGit != nil || p.wanted != nil { // Otherwise fleet.yaml may be what pauses it.
			g.Paused = paused
		}
		if s := &g.Source; s.Repo == source.Repo || p.wanted[m.Name] == g.Version && !g.Remove {
			s.Repo, s.Branch, s.Revision, s.CABundle, s.InsecureSkipTLSVerify = source.Repo, source.Branch, source.Revision, source.CABundle, source.InsecureSkipTLSVerify
			s.ShareCredentials, s.ClientSecretName = source.ShareCredentials && (s.ShareCredentials || !p.throughHub(m)), source.ClientSecretName
			s.HelmSecretName, s.HelmSecretNameForPaths, s.HelmRepoURLRegex = source.HelmSecretName, source.HelmSecretNameForPaths, source.HelmRepoURLRegex
			if p.needs(&api.Grant{Commit: g.Commit, Source: api.GitRepoSpec{Verify: source.Verify, DecryptionSecretName: source.DecryptionSecretName}}) <= max(m.Status.Agent.Level, 1) { // An older agent keeps what it runs.
				s.Verify, s.DecryptionSecretName = source.Verify, source.DecryptionSecretName
			}
		}
		if g.Remove || p.wanted[m.Name] == g.Version {
			g.Source.ServiceAccount = source.ServiceAccount
		}
		if g.Remove {
			g.Source.KeepResources, g.Source.AllowEmpty = source.KeepResources, source.AllowEmpty
		}
		if old := d.Spec.Grant; g.Paused != old.Paused || g.HubLevel != old.HubLevel || accessTo(&g.Source) != accessTo(&old.Source) {
			g.AgentLevel = p.needs(&g)
			p.changes = append(p.changes, change{cluster: m, existing: d, grant: g.DeepCopy()})
		}
	}
}

// sourceAccess is the part of a grant's source that refresh changes, in a form that is quick to compare.
type sourceAccess struct {
	texts    [10]string
	switches [4]bool
	verified bool
	verify   api.Verification
}

func accessTo(s *api.GitRepoSpec) sourceAccess {
	return sourceAccess{
		[...]string{s.Repo, s.Branch, s.Revision, string(s.CABundle), s.ClientSecretName, s.HelmSecretName, s.HelmSecretNameForPaths, s.HelmRepoURLRegex, s.ServiceAccount, s.DecryptionSecretName},
		[...]bool{s.InsecureSkipTLSVerify, s.ShareCredentials, s.KeepResources, s.AllowEmpty},
		s.Verify != nil, ptr.Deref(s.Verify, api.Verification{}),
	}
}

// sum counts the clusters as they will be once the changes are written.
func (p *pass) sum() {
	if p.look == nil && p.status.Commit == "" {
		return
	}
	changes := map[string]change{}
	for _, c := range p.changes {
		changes[c.cluster.Name] = c
	}
	var sum status.Sum
	var undeployed []api.Undeployed
	for _, m := range p.fleet.members {
		d := p.present(m)
		c, changed := changes[m.Name]
		_, wanted := p.wanted[m.Name]
		_, online := m.online()
		next := api.NonReadyResource{Name: p.bundle.Name, Cluster: m.Name, BundleState: api.Pending}
		switch {
		case d == nil && !wanted && p.deployed[m.Status.Namespace] != nil:
			continue // The bundle has left it.
		case c.grant != nil && online:
			next.BundleState, next.Reason, next.Commit = api.WaitApplied, api.WaitApply, c.grant.Commit
		case d != nil && changed:
			next = part(c.marked(), online)
		case d != nil:
			next = part(d, online)
		case !wanted && (p.wanted != nil || !p.wasPending(m.Name)):
			continue
		case !online:
			next.BundleState, next.Message = api.Offline, "it has never had the bundle"
		default:
			holdback := p.holdback(m, nil)
			next.Reason, next.Message = cmp.Or(holdback.Reason, api.WaitRollout), holdback.Message
		}
		sum.Add(next)
		if d == nil && next.BundleState != api.WaitApplied {
			undeployed = addUndeployed(undeployed, next)
		}
	}
	s := &p.status
	s.Summary, s.Undeployed = sum.Summary(), undeployed
	worst := status.Worst(s.Summary)
	if s.Error != "" {
		worst = status.Brief{State: api.ErrApplied, Message: s.Error}
	} else if p.failure != "" {
		worst = status.Brief{State: api.ErrApplied, Message: p.failure}
	} else if why := status.Unfinished(*s); worst.State == api.Ready && why != "" {
		worst = status.Brief{State: api.OutOfSync, Message: status.Text(why)}
	}
	if s.Error == "" {
		s.ErrorCommit = ""
	} else if p.look != nil && p.look.head != nil {
		s.ErrorCommit = p.look.head.commit
	}
	s.Display = api.Display{ReadyClusters: status.Ratio(s.Summary.Ready, s.Summary.DesiredReady), State: string(worst.State), Message: worst.Message}
	s.Display.Held = held(&api.Bundle{ObjectMeta: p.bundle.ObjectMeta, Spec: p.bundle.Spec, Status: *s}, request.Holds(p.repo)...)
	s.Conditions = status.Stamp([]metav1.Condition{worst.ReadyCondition()}, p.bundle.Status.Conditions, s.ObservedGeneration)
}

// wasPending keeps a cluster without a deployment in the sum while the targets are unknown.
func (p *pass) wasPending(cluster string) bool {
	s := &p.bundle.Status
	return slices.ContainsFunc(s.Undeployed, func(group api.Undeployed) bool { return slices.Contains(group.Clusters, cluster) }) ||
		slices.ContainsFunc(s.Summary.NonReadyResources, func(r api.NonReadyResource) bool { return r.Cluster == cluster })
}
