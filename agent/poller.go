package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/depend"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// source is a GitRepo as the poller needs it.
type source struct {
	repo   *api.GitRepo
	remote gitsource.Remote
	charts chartsource.Access
	// err says why the remote cannot be used, such as a missing Secret.
	err error
}

func (s *source) settings() poll.Settings {
	return poll.Settings{Name: s.repo.Name, Labels: s.repo.Labels, Spec: s.repo.Spec, Credentials: s.remote.Credentials}
}

// look is the outcome of one poll.
type look struct {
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

// gitPatience is how long the records wait for the first poll.
const gitPatience = 5 * time.Second

// poller turns a repository's commits into wants.
type poller struct {
	*repository
	downloads
	// last is the newest look. assigned is the source from which the units have their wants, at the commit scanned.
	last     look
	assigned *source
	scanned  look
	// wanted holds what each bundle was last assigned.
	wanted map[string]*want
}

func (a *agent) newPoller(r *repository, last api.GitRepoStatus) *poller {
	return &poller{repository: r, downloads: a.downloadsOf(r.name), last: look{commit: last.Commit, info: last.CommitInfo}}
}

func newPool(config Config) *poll.Pool {
	pool := poll.Config{
		Dir: config.CacheDir, Interval: config.PollInterval, Timeout: config.GitTimeout,
		GitLimits: config.Limits.Git, BundleLimits: config.Limits.Bundle,
	}
	if config.Hub != nil {
		pool.Spare = 7 // Its bundles may be granted different commits.
	}
	return poll.NewPool(pool)
}

// downloads fetches one repository's commits and charts, and caches the charts in dir.
type downloads struct {
	dir    string
	git    *poll.Repo
	charts *chartsource.Source
}

func (a *agent) downloadsOf(repo string) downloads {
	// What is cached is served without credentials, so repositories share no charts.
	dir := filepath.Join(a.CacheDir, object.Digest([]byte(a.Namespace+"/"+repo)))
	return downloads{dir, a.remotes.Repo(a.Namespace, repo), chartsource.New(filepath.Join(dir, "charts"), a.Limits.Charts)}
}

// poll looks at the remote once. An unchanged remote costs one ref listing, and wakes no unit.
func (p *poller) poll(ctx context.Context, s *source) look {
	if p.assigned == nil { // Without git, the records are still enforced.
		defer p.enforceRecords()
		defer time.AfterFunc(gitPatience, p.enforceRecords).Stop()
	}
	p.bind(s.repo.Spec.ServiceAccount)
	// A pause starts before anything else happens, and ends once the units have their new wants.
	p.setPaused(p.paused.Load() || s.repo.Spec.Paused)
	defer p.setPaused(s.repo.Spec.Paused)
	next := look{generation: s.repo.Generation, commit: p.last.commit, info: p.last.info, err: s.err}
	if s.err != nil {
		next.next = grant.Schedule(s.repo.Spec, p.agent.PollInterval).Next(0)
	} else {
		result := p.git.Head(ctx, s.settings(), time.Time{})
		next.snapshot, next.err, next.next = result.Snapshot, result.Err, result.Next
		if result.Commit != "" {
			next.commit, next.info = result.Commit, result.Info
		}
	}
	switch {
	case next.snapshot == nil:
	case next.err != nil:
		next.warnings = next.snapshot.Warnings
	case next.snapshot == p.scanned.snapshot && p.assigned.same(s):
		next.warnings = p.scanned.warnings
	default:
		next.warnings = p.assignFrom(next.snapshot, s)
		p.assigned, p.scanned = s, next
		p.log.Info("new commit", "commit", status.Abbreviate(next.commit))
	}
	if next.err != nil && (p.last.err == nil || p.last.err.Error() != next.err.Error()) && p.ctx.Err() == nil {
		p.log.Error("cannot use the repository", "error", next.err)
	}
	p.agent.Metrics.Fetched(p.name, next.err)
	p.last = next
	return next
}

func (s *source) same(other *source) bool {
	return equality.Semantic.DeepEqual(s.repo.Spec, other.repo.Spec) && maps.Equal(s.repo.Labels, other.repo.Labels) &&
		reflect.DeepEqual(s.charts, other.charts)
}

// assignFrom gives the units the wants of a commit.
func (p *poller) assignFrom(scan *poll.Snapshot, s *source) (warnings []string) {
	spec := s.repo.Spec
	if p.assigned == nil || !p.assigned.same(s) {
		p.wanted = nil
	}
	gone := &want{commit: scan.Commit, info: scan.Info, removed: true, deliberate: spec.AllowEmpty, paused: spec.Paused, keepResources: spec.KeepResources}
	warnings = append(idleFields(spec), scan.Warnings...)
	bundles := slices.SortedFunc(maps.Values(scan.Bundles), func(a, b *bundle.Bundle) int { return cmp.Compare(a.Name, b.Name) })
	if gone.doubt = untargeted(spec, p.agent.Cluster); gone.doubt != nil {
		warnings = append(warnings, gone.doubt.Error())
		bundles = slices.DeleteFunc(bundles, func(b *bundle.Bundle) bool {
			return !bundle.MatchAny(b.OverrideTargets, p.agent.Cluster).Yes()
		})
	}
	wants := p.wantsOf(scan, bundles, s, gone)
	if gone.doubt == nil {
		p.keepDoubtful(wants, scan, gone)
	}
	p.assign(wants, gone)
	return warnings
}

var errUntargeted = errors.New("the GitRepo's targets do not match this cluster")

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
		return fmt.Errorf("%w, so nothing is deployed or removed; change them, or describe the cluster with the --cluster flags", errUntargeted)
	default:
		return fmt.Errorf("%w, so nothing is deployed or removed: %w", errUntargeted, match.Doubt())
	}
}

// keepDoubtful adds a want for each deployed bundle that the scan lacks, and that may not have left git.
func (p *poller) keepDoubtful(wants map[string]*want, scan *poll.Snapshot, gone *want) {
	for name, dir := range p.recordedDirs() {
		if wants[name] != nil {
			continue
		}
		if doubt := scan.Holds(name, dir).Doubt(); doubt != nil {
			kept := *gone
			kept.doubt = fmt.Errorf("the bundle was not found, and is kept: %w", doubt)
			wants[name] = &kept
		}
	}
}

// wantsOf returns each bundle's want. One that the commit leaves alone, and that is applied, keeps
// the want it has, and so is neither read nor woken.
func (p *poller) wantsOf(scan *poll.Snapshot, bundles []*bundle.Bundle, s *source, gone *want) map[string]*want {
	charts, applied := p.charts.With(s.charts), p.appliedWants()
	wants, wanted := make(map[string]*want, len(bundles)), make(map[string]*want, len(bundles))
	dependent := map[string]bundle.Options{}
	for _, b := range bundles {
		w := p.wanted[b.Name]
		if w == nil || applied[b.Name] != w || !w.deployment.MoveTo(b) {
			w = wantOf(scan, b, p.agent.Cluster, s.repo.Spec.ForceSyncGeneration, charts, gone)
		}
		wants[b.Name], wanted[b.Name] = w, w
		if d := w.deployment; d != nil && len(d.Options.DependsOn) > 0 {
			dependent[b.Name] = d.Options
		}
	}
	for _, b := range bundles {
		if b.Err == nil {
			continue
		}
		if name := cmp.Or(p.recordedName(b.Dir), b.Name); wants[name] == nil {
			wants[name] = wants[b.Name]
			delete(wants, b.Name)
		}
	}
	for name, cycle := range depend.Cycles(dependent) {
		caught := *wants[name] // A kept want is in use, and is never changed.
		caught.cycle, wants[name] = cycle, &caught
	}
	p.wanted = wanted
	return wants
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

// wantOf returns what a bundle asks of a cluster. One that is not meant for the cluster is removed from it.
func wantOf(scan *poll.Snapshot, b *bundle.Bundle, cluster bundle.Cluster, forceSync int64, charts bundle.ChartFetcher, gone *want) *want {
	deployment, err := scan.Deployment(b.Name, cluster, gone.paused, forceSync)
	if err == nil && deployment.Excluded {
		excluded := *gone
		excluded.deliberate = true
		return &excluded
	}
	return &want{commit: gone.commit, info: gone.info, dir: b.Dir, deployment: deployment, err: err, warnings: b.Warnings, charts: charts, paused: gone.paused}
}
