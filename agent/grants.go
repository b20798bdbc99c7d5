package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
	"github.com/plumbline-gitops/plumbline/internal/link/upstream"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// grantID identifies one version of a grant.
type grantID struct {
	uid        types.UID
	generation int64
}

func idOf(d upstream.Deployment) grantID { return grantID{d.UID, d.Generation} }

func termsOfGrant(g *api.Grant) terms {
	return terms{paused: g.Paused, account: &g.Source.ServiceAccount, mayPrune: g.MayPrune}
}

// grantReader turns one repository's grants into assignments. It reads git, or the hub's artifacts, only for grants that are new to it.
type grantReader struct {
	managed    *managed
	name       string
	local, hub *kube.View
	// downloads is nil while the repository has no grant.
	*downloads

	known map[string]reading
	// shared holds what the grants of one call have in common: snapshots and failures.
	shared map[string]any
}

// reading is a grant that has been read.
type reading struct {
	*assignment
	from   *api.Grant
	access chartsource.Access
	// snapshot is that of the commit which the assignment comes from, if any.
	snapshot *poll.Snapshot
	// heldBack is set while the hub says that the cluster should have another version.
	heldBack bool
}

// read returns an assignment for each deployment, and an error if any is to be read again later.
// A bundle keeps its assignment for as long as nothing about it changes.
func (r *grantReader) read(ctx context.Context, deployments []upstream.Deployment) (map[string]*assignment, error) {
	if len(deployments) == 0 {
		return nil, r.discard()
	}
	if r.downloads == nil {
		r.downloads = new(r.managed.downloadsOf(r.name))
	}
	r.shared = map[string]any{}
	defer clear(r.shared)
	newest := slices.MaxFunc(deployments, func(a, b upstream.Deployment) int { return a.Spec.Grant.Seen.Compare(b.Spec.Grant.Seen.Time) })
	var failures []error
	known, assignments := map[string]reading{}, map[string]*assignment{}
	for _, d := range deployments {
		read, err := r.readOne(ctx, d, newest.Spec.Grant.Commit)
		failures = append(failures, err)
		read.heldBack = d.Annotations[api.HeldBackAnnotation] != ""
		known[d.Spec.Bundle] = read
		assignments[d.Spec.Bundle] = read.assignment
	}
	failures = append(failures, r.leaveGit(known))
	markCycles(assignments)
	markBehind(ctx, assignments, known, newest.Spec.Grant)
	r.known = map[string]reading{}
	for name, read := range known {
		read.assignment = assignments[name]
		if read.snapshot != nil && read.snapshot.Spoiled() {
			failures = append(failures, errors.New("the git cache is damaged"))
		} else {
			r.known[name] = read
		}
	}
	return assignments, errors.Join(failures...)
}

// markBehind tells each bundle whether the newest granted commit changes or removes it. The hub paces each bundle
// by itself, so the grant for that may be a moment or a whole soak away. Without that commit, the hub tells:
// by its mark on the bundle's deployment, and until that is written, in the newest grants.
func markBehind(ctx context.Context, assignments map[string]*assignment, known map[string]reading, newest *api.Grant) {
	var latest *poll.Snapshot
	outdated := grant.Outdated{}
	for _, read := range known {
		if read.from.Commit == newest.Commit {
			outdated.Add(read.from.Artifact)
		}
		if read.fromGit() && read.snapshot.Commit == newest.Commit {
			latest = read.snapshot
		}
	}
	for name, a := range assignments {
		g := known[name].from
		behind := !g.Remove && g.Seen.Before(&newest.Seen)
		if latest != nil {
			behind = behind && !latest.Offer(ctx, name, g.Cluster).Gives(g)
		} else {
			behind = behind && newest.Artifact != nil && (known[name].heldBack || outdated.Has(name))
		}
		if behind != a.Behind {
			marked := *a
			marked.Behind = behind
			assignments[name] = &marked
		}
	}
}

// discard frees the cache and the memory of a repository without grants.
func (r *grantReader) discard() error {
	r.known = nil
	if r.downloads == nil {
		return nil
	}
	defer func() { r.downloads = nil }()
	return r.downloads.discard()
}

func (r *grantReader) readOne(ctx context.Context, d upstream.Deployment, newest string) (reading, error) {
	g, before := d.Spec.Grant, r.known[d.Spec.Bundle]
	unchanged := before.assignment != nil && before.grant == idOf(d)
	removedWithoutGit := unchanged && before.Goal == core.Remove && before.snapshot == nil
	if a := withoutGit(d); a != nil && unchanged || removedWithoutGit {
		return before, nil
	} else if a != nil {
		return reading{assignment: granted(a, d), from: g}, nil
	}
	if g.Source.ShareCredentials && !unchanged {
		r.awaitShared(ctx)
	}
	s := r.source(ctx, g)
	if before.snapshot != nil && !r.git.Trusts(s.settings(), before.snapshot) { // Its key was withdrawn, or signatures are now required.
		before.snapshot = nil
	}
	if before.snapshot != nil && sameContent(before.from, g) && (s.err != nil || reflect.DeepEqual(before.access, s.charts)) {
		if !unchanged {
			before.assignment, before.from = granted(before.assignment, d), g
		}
		return before, nil
	}
	read, err := reading{from: g, access: s.charts}, s.err
	if err == nil {
		read.assignment, read.snapshot, err = r.readContent(ctx, d, s, newest)
	}
	if err == nil && read.Goal == core.Deploy {
		read, err = r.withCopies(ctx, d, read, !unchanged)
	}
	switch {
	case err == nil:
	case unchanged && (before.snapshot != nil || sameFailure(before.assignment, g, err)):
		return before, err
	case d.Status.ObservedGeneration == d.Generation && !g.Remove && status.IsDeployed(d.Status):
		read.assignment = enforcement(terms{})
		read.Warnings = []string{unreadable(g, err)}
	default:
		read.assignment = removalAt(g.Commit, api.CommitInfo{}, terms{})
		read.Goal = core.Deploy
		read.Invalid = err
	}
	read.assignment = granted(read.assignment, d)
	return read, err
}

func unreadable(g *api.Grant, err error) string {
	if g.Artifact != nil {
		return "the record is enforced as it is, for want of " + err.Error()
	}
	if errors.Is(err, poll.ErrUnverified) {
		return "the record is enforced as it is: " + err.Error()
	}
	return "git cannot be read, so the record is enforced as it is: " + err.Error()
}

func sameFailure(a *assignment, g *api.Grant, err error) bool {
	return a.Invalid != nil && a.Invalid.Error() == err.Error() || slices.Contains(a.Warnings, unreadable(g, err))
}

// granted returns a copy of an assignment with what a grant says besides its content.
func granted(a *assignment, d upstream.Deployment) *assignment {
	g := d.Spec.Grant
	t := termsOfGrant(g)
	if a.Goal == core.Enforce {
		t.mayPrune = api.PruneNothing
	}
	a = a.under(t)
	a.grant = idOf(d)
	a.Seen = g.Seen.Time
	a.Rollback = g.Rollback
	a.Pins = g.Pins
	a.KeepResources = g.Source.KeepResources
	if a.Goal != core.Enforce {
		a.Issued = g.Issued.Time
	}
	return a
}

// withoutGit returns the assignment for a grant that git has no say in, or nil.
func withoutGit(d upstream.Deployment) *assignment {
	g := d.Spec.Grant
	var hold error
	switch mismatch := grant.Check(g); {
	case mismatch == grant.HubTooOld:
		hold = core.UpgradeNeeded{Side: "hub", Because: "it is older than this agent"}
	case mismatch == grant.AgentTooOld:
		hold = core.UpgradeNeeded{Side: "agent", Because: "its grant needs a later protocol level"}
	case g.Remove && g.Commit == "", status.HasLeft(d.BundleDeployment): // The GitRepo was deleted, or only what was kept is left.
		a := removalAt(g.Commit, api.CommitInfo{}, terms{})
		a.Deliberate = true
		return a
	default:
		return nil
	}
	a := enforcement(terms{})
	a.Version = "mismatch"
	a.Hold = hold
	return a
}

// sameContent reports whether two grants differ only in what no assignment's version depends on, such as the scope of pruning.
func sameContent(a, b *api.Grant) bool {
	return a.Commit == b.Commit && a.Version == b.Version && a.Remove == b.Remove && a.Paused == b.Paused && a.Sync == b.Sync &&
		slices.Equal(a.Copies, b.Copies) && maps.Equal(a.Labels, b.Labels) && reflect.DeepEqual(a.Source, b.Source) && reflect.DeepEqual(a.Cluster, b.Cluster) &&
		reflect.DeepEqual(a.Artifact, b.Artifact)
}

// awaitShared gives the hub a moment to share the credentials, which it does only after a grant that needs them.
func (r *grantReader) awaitShared(ctx context.Context) {
	_, _ = share(r, []any{"shared"}, func() (struct{}, error) { // Reading them says what is wrong.
		return struct{}{}, wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 10*time.Second, true, func(context.Context) (bool, error) {
			_, found, err := apply.SecretData(ctx, r.hub, r.managed.link.Namespace, grant.SharedName(r.name))
			return found, err
		})
	})
}

// source returns how to reach a grant's repository: with the agent's own Secrets, or with those that the hub shares.
func (r *grantReader) source(ctx context.Context, g *api.Grant) *source {
	repo := &api.GitRepo{Spec: g.Source}
	repo.Name = r.name
	repo.Labels = g.Labels
	if g.Artifact != nil { // The Secrets that the GitRepo names are the hub's alone, and so is the check of signatures.
		repo.Spec.Verify = nil
		return &source{repo: repo}
	}
	var secrets grant.Secrets
	var err error
	if g.Source.ShareCredentials {
		secrets, err = r.sharedSecrets(ctx, g)
	} else {
		secrets, err = r.managed.readSecrets(ctx, r.local, r.name, g.Source)
	}
	git, charts, parseErr := secrets.Credentials()
	repo.Spec.Repo = secrets.URL
	return newSource(repo, git, charts, errors.Join(err, parseErr)).trusting(secrets.Signers)
}

func (r *grantReader) sharedSecrets(ctx context.Context, g *api.Grant) (grant.Secrets, error) {
	data, found, err := apply.SecretData(ctx, r.hub, r.managed.link.Namespace, grant.SharedName(r.name))
	if err != nil {
		return grant.Secrets{}, err
	}
	if !found {
		return grant.Secrets{}, errors.New("the hub has not shared the credentials yet")
	}
	secrets, err := grant.Unpack(data)
	if err == nil && gitsource.SafeURL(secrets.URL) != g.Source.Repo {
		secrets = grant.Secrets{URL: g.Source.Repo} // They are for another repository.
	}
	return secrets, err
}

func (r *grantReader) readContent(ctx context.Context, d upstream.Deployment, s *source, newest string) (_ *assignment, snapshot *poll.Snapshot, err error) {
	name, g := d.Spec.Bundle, d.Spec.Grant
	charts := r.charts.With(s.charts)
	if g.Artifact != nil {
		snapshot, charts, err = r.pull(ctx, d, s)
	} else {
		snapshot, err = r.snapshotFor(ctx, name, s, g, newest)
	}
	if err != nil {
		return nil, nil, err
	}
	removal := removalAt(r.commitToName(ctx, d, s, snapshot), api.CommitInfo{}, termsOfGrant(g))
	b := snapshot.Bundles[name]
	if g.Remove {
		if g.Artifact != nil {
			removal.Deliberate = g.Source.AllowEmpty || g.Artifact.Deliberate
		} else {
			removal.Deliberate = g.Source.AllowEmpty || snapshot.RemovesOnPurpose(ctx, name, g.Cluster)
		}
		return removal, snapshot, nil
	}
	if b != nil {
		to := recipient{cluster: grant.Cluster(g.Cluster), forceSync: g.Source.ForceSyncGeneration + g.Sync, charts: charts, removal: removal}
		if a := to.assignmentOf(snapshot, b); a.Goal == core.Deploy {
			return a, snapshot, nil
		}
	}
	return nil, nil, fmt.Errorf("commit %s has no bundle %s for this cluster; check that the hub and the agent have the same version", status.Abbreviate(g.Commit), name)
}

// commitToName returns the commit under which a snapshot is deployed. That is the granted one, unless it lacks
// a required signature and another stands in. One that runs already keeps its name, so a restart fetches no old commits.
func (r *grantReader) commitToName(ctx context.Context, d upstream.Deployment, s *source, snapshot *poll.Snapshot) string {
	g := d.Spec.Grant
	if s.repo.Spec.Verify == nil || snapshot.Commit == g.Commit || d.Status.Commit == g.Commit && status.IsDeployed(d.Status) {
		return g.Commit
	}
	if _, err := r.at(ctx, s, g, g.Commit); err != nil {
		return snapshot.Commit
	}
	return g.Commit
}

// at reads a commit with a grant's settings.
func (r *grantReader) at(ctx context.Context, s *source, g *api.Grant, commit string) (*poll.Snapshot, error) {
	return share(r, []any{"scan", commit, g.Source, g.Labels}, func() (*poll.Snapshot, error) { return r.git.At(ctx, s.settings(), commit) })
}

// snapshotFor finds a commit that gives the granted version. Any will do, so it tries the one that
// the bundle has, then the newest granted commit, which most bundles share, and at last the remote's
// head, in case of a force-push. Where signatures are required, only a commit that has them will do.
func (r *grantReader) snapshotFor(ctx context.Context, name string, s *source, g *api.Grant, newest string) (*poll.Snapshot, error) {
	gives := func(snapshot *poll.Snapshot) bool {
		return !g.Remove && snapshot.Offer(ctx, name, g.Cluster).Gives(g)
	}
	last := r.known[name]
	if last.fromGit() && r.git.Trusts(s.settings(), last.snapshot) && maps.Equal(last.from.Labels, g.Labels) && reflect.DeepEqual(last.from.Source, g.Source) && gives(last.snapshot) {
		return last.snapshot, nil
	}
	if newest != "" && newest != g.Commit && !g.Remove {
		if snapshot, err := r.at(ctx, s, g, newest); err == nil && gives(snapshot) {
			return snapshot, nil
		}
	}
	snapshot, err := r.at(ctx, s, g, g.Commit)
	if err == nil {
		return snapshot, nil
	}
	head, _ := share(r, []any{"head", g.Source, g.Labels}, func() (*poll.Snapshot, error) {
		return r.git.Head(ctx, s.settings(), time.Now()).Snapshot, nil // The granted commit's error is the one to report.
	})
	if head == nil || !g.Remove && !gives(head) {
		return nil, err
	}
	if offer := head.Offer(ctx, name, g.Cluster); g.Remove && g.Source.Verify != nil && (offer.Content != "" || offer.Doubt != "") {
		return nil, fmt.Errorf("%w; the signed commit %s does not remove the bundle", err, status.Abbreviate(head.Commit))
	}
	return head, nil
}

// share computes a value once in a call of read.
func share[T any](r *grantReader, key []any, compute func() (T, error)) (T, error) {
	text, _ := json.Marshal(key) // The keys are plain data.
	if r.shared[string(text)] == nil {
		r.shared[string(text)] = sync.OnceValues(compute)
	}
	return r.shared[string(text)].(func() (T, error))()
}
