package agent

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// gitPatience is how long the records wait for the first poll, or for the first grants.
const gitPatience = 5 * time.Second

// pollResult is the outcome of one poll.
type pollResult struct {
	generation int64
	commit     string
	info       api.CommitInfo
	err        error
	warnings   []string
	// snapshot is nil unless the commit was scanned.
	snapshot *poll.Snapshot
	// next is the wait until the next poll.
	next time.Duration
}

// poller turns a repository's commits into assignments.
type poller struct {
	repo *repository
	downloads
	describer describer
	// last is the newest poll. The workers have their assignments from the poll scanned, under the source assigned.
	last, scanned pollResult
	assigned      *source
}

func (a *agent) newPoller(r *repository, last api.GitRepoStatus) *poller {
	return &poller{repo: r, downloads: a.downloadsOf(r.name), last: pollResult{commit: last.Commit, info: last.CommitInfo}}
}

// termsOf returns a GitRepo's. Without a hub, every bundle has the same commit, so pruning needs nobody's consent.
func termsOf(spec api.GitRepoSpec) terms {
	return terms{paused: spec.Paused, account: &spec.ServiceAccount, mayPrune: api.PruneAll}
}

// poll looks at the remote once. An unchanged remote costs one ref listing, and wakes no worker.
func (p *poller) poll(ctx context.Context, s *source) pollResult {
	now := termsOf(s.repo.Spec)
	if p.assigned == nil { // Without git, the records are still enforced.
		enforce := func() {
			p.repo.enforceRecords(func(string) terms { return terms{paused: now.paused, account: now.account} })
		}
		defer enforce()
		defer time.AfterFunc(gitPatience, enforce).Stop()
	}
	// A pause starts before anything else happens, and ends once the workers have their new assignments.
	p.repo.amend(func(_ string, t *terms) {
		t.account = now.account
		t.paused = t.paused || now.paused
	})
	defer p.repo.amend(func(_ string, t *terms) { t.paused = now.paused })

	since := p.repo.pollDue()
	result := p.head(ctx, s, since)
	switch {
	case result.snapshot == nil:
		p.dropDistrusted(s, now)
	case result.err != nil:
		result.warnings = result.snapshot.Warnings
	case result.snapshot == p.scanned.snapshot && p.assigned.same(s):
		result.warnings = p.scanned.warnings
	default:
		result.warnings = p.assignFrom(result.snapshot, s)
		p.assigned = s
		p.scanned = result
		p.repo.log.Info("new commit", "commit", status.Abbreviate(result.commit))
	}
	if result.err != nil && (p.last.err == nil || p.last.err.Error() != result.err.Error()) && ctx.Err() == nil {
		p.repo.log.Error("cannot use the repository", "error", result.err)
	}
	p.repo.agent.Metrics.Fetched(p.repo.name, result.err)
	p.last = result
	p.repo.polled(since)
	p.describer.save(ctx, p.repo, describeOwn(p.repo))
	return result
}

// dropDistrusted leaves the workers to their records if the commit that they were given lacks a signature
// that counts today. What of it still waits, for a pause or for another bundle, is then not applied.
func (p *poller) dropDistrusted(s *source, now terms) {
	if p.scanned.snapshot != nil && !p.git.Trusts(s.settings(), p.scanned.snapshot) {
		p.repo.assign(nil, enforcement(terms{paused: now.paused, account: now.account}))
		p.scanned, p.assigned = pollResult{}, nil
	}
}

func (p *poller) head(ctx context.Context, s *source, since time.Time) pollResult {
	result := pollResult{generation: s.repo.Generation, commit: p.last.commit, info: p.last.info, err: s.err}
	if s.err != nil {
		result.next = grant.Schedule(s.repo.Spec, p.repo.agent.PollInterval).Next(0)
		return result
	}
	head := p.git.Head(ctx, s.settings(), since)
	result.snapshot = head.Snapshot
	result.err = head.Err
	result.next = head.Next
	if head.Commit != "" {
		result.commit = head.Commit
		result.info = head.Info
	}
	return result
}

// assignFrom gives the workers the assignments of a commit.
func (p *poller) assignFrom(snapshot *poll.Snapshot, s *source) (warnings []string) {
	spec, cluster := s.repo.Spec, p.repo.agent.Cluster
	removal := removalAt(snapshot.Commit, snapshot.Info, termsOf(spec))
	removal.Deliberate = spec.AllowEmpty
	removal.KeepResources = spec.KeepResources
	removal.Hold = untargeted(spec, cluster)
	warnings = append(idleFields(spec), snapshot.Warnings...)
	bundles := slices.SortedFunc(maps.Values(snapshot.Bundles), func(a, b *bundle.Bundle) int { return cmp.Compare(a.Name, b.Name) })
	if removal.Hold != nil {
		warnings = append(warnings, removal.Hold.Error())
		bundles = slices.DeleteFunc(bundles, func(b *bundle.Bundle) bool { return !bundle.MatchAny(b.OverrideTargets, cluster).Yes() })
	}

	to := recipient{cluster: cluster, forceSync: spec.ForceSyncGeneration, charts: p.charts.With(s.charts), removal: removal}
	to.copies = p.repo.agent.copiesBeside(s)
	standings, _ := p.repo.standings()
	sameSource := p.assigned != nil && p.assigned.same(s)
	assignments := make(map[string]*assignment, len(bundles))
	for _, b := range bundles {
		// A bundle that the commit leaves alone, and that is applied, is neither read nor woken.
		last := standings[b.Name]
		if sameSource && last.current && last.applied && last.assignment.Goal == core.Deploy && last.assignment.source.Deployment.MoveTo(b) {
			assignments[b.Name] = last.assignment
		} else {
			assignments[b.Name] = to.assignmentOf(snapshot, b)
		}
	}
	keepNames(assignments, bundles, standings)
	markCycles(assignments)
	if removal.Hold == nil {
		keepDoubtful(assignments, snapshot, standings, removal)
	}
	p.repo.assign(assignments, removal)
	return warnings
}

// keepNames gives a broken bundle the name under which its folder was last deployed. A fleet.yaml
// that cannot be read no longer tells a name that it sets.
func keepNames(assignments map[string]*assignment, bundles []*bundle.Bundle, standings map[string]standing) {
	for _, b := range bundles {
		if b.Err == nil {
			continue
		}
		var names []string
		for name, s := range standings {
			if s.dir == b.Dir && (s.outcome == nil || !s.withdrawn) {
				names = append(names, name)
			}
		}
		if len(names) == 1 && assignments[names[0]] == nil {
			assignments[names[0]] = assignments[b.Name]
			delete(assignments, b.Name)
		}
	}
}

// keepDoubtful holds the removal of each deployed bundle that the snapshot lacks, and that may not have left git.
func keepDoubtful(assignments map[string]*assignment, snapshot *poll.Snapshot, standings map[string]standing, removal *assignment) {
	for name, s := range standings {
		if assignments[name] != nil {
			continue
		}
		if doubt := snapshot.Holds(name, s.dir).Doubt(); doubt != nil {
			held := *removal
			held.Hold = fmt.Errorf("the bundle was not found, and is kept: %w", doubt)
			assignments[name] = &held
		}
	}
}

// untargeted says why a GitRepo is not for the cluster, or returns nil. That removes nothing, because
// the agent knows its cluster only from flags, and one of them may have been left out.
func untargeted(spec api.GitRepoSpec, cluster bundle.Cluster) error {
	if len(spec.Targets) == 0 {
		return nil
	}
	switch match := bundle.MatchAny(grant.Targets(spec, nil), cluster); {
	case match.Yes():
		return nil
	case match.No():
		return core.Untargeted{Detail: "; change them, or describe the cluster with the --cluster flags"}
	default:
		return core.Untargeted{Detail: ": " + match.Doubt().Error()}
	}
}

// idleFields warns of each field that an agent without a hub does not act on.
func idleFields(spec api.GitRepoSpec) (warnings []string) {
	for name, set := range map[string]bool{
		"shareCredentials": spec.ShareCredentials, "webhookSecret": spec.WebhookSecret != "",
		"ociRegistrySecret": spec.OCIRegistrySecret != "", "imageScanInterval": spec.ImageScanInterval != "", "imageScanCommit": len(spec.ImageScanCommit) > 0,
	} {
		if set {
			warnings = append(warnings, "spec."+name+" has no effect on a GitRepo that an agent serves")
		}
	}
	slices.Sort(warnings)
	return warnings
}
