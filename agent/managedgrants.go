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

	"k8s.io/apimachinery/pkg/util/wait"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/depend"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
	"github.com/plumbline-gitops/plumbline/internal/link/upstream"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// grantReader turns one repository's grants into wants. It fetches git only for grants that are new to it.
type grantReader struct {
	*managed
	name       string
	local, hub *kube.View
	downloads

	known map[string]*reading
	// shared holds what the grants of one call have in common: scans and failures.
	shared map[string]any
}

// reading is a grant that has been read from git.
type reading struct {
	assignment
	grant  *api.Grant
	access chartsource.Access
	// scan is at the commit that the want comes from. It is nil if there is none.
	scan *poll.Snapshot
}

func (m *managed) newGrantReader(name string, local, hub *kube.View) *grantReader {
	return &grantReader{managed: m, name: name, local: local, hub: hub, downloads: m.downloadsOf(name)}
}

// read returns an assignment for each deployment, and an error if any is to be read again later.
// An assignment keeps its want for as long as nothing about it changes. resting is repository.restingWants.
func (r *grantReader) read(ctx context.Context, deployments []upstream.Deployment, resting func() map[string]*want) (map[string]assignment, error) {
	r.shared = map[string]any{}
	var newest *api.Grant
	for _, d := range deployments {
		if g := d.Spec.Grant; newest == nil || newest.Seen.Before(&g.Seen) {
			newest = g
		}
	}
	var failures []error
	known, options := map[string]*reading{}, map[string]bundle.Options{}
	for _, d := range deployments {
		read, err := r.readOne(ctx, d, newest.Commit)
		if failures, known[d.Spec.Bundle] = append(failures, err), read; read.want != nil && read.want.deployment != nil {
			options[d.Spec.Bundle] = read.want.deployment.Options
		}
	}
	r.known, r.shared = known, nil
	cycles, atRest, assignments := depend.Cycles(options), resting(), map[string]assignment{}
	for name, read := range known {
		if read.scan != nil {
			w := *read.want
			if atRest[name] != read.want {
				w.skew = r.skewOf(ctx, name)
			}
			if w.cycle = nil; cycles[name] != nil {
				w.cycle = cycles[name]
			}
			if !w.skew.equal(read.want.skew) || !reflect.DeepEqual(w.cycle, read.want.cycle) {
				read.want = &w
			}
		}
		assignments[name] = read.assignment
	}
	for _, read := range known {
		if read.scan != nil && read.scan.Spoiled() {
			r.known, failures = nil, append(failures, errors.New("the git cache is damaged"))
			break
		}
	}
	return assignments, errors.Join(failures...)
}

func (r *grantReader) readOne(ctx context.Context, d upstream.Deployment, newest string) (*reading, error) {
	g, before := d.Spec.Grant, r.known[d.Spec.Bundle]
	read := &reading{assignment: assignment{uid: string(d.UID), generation: d.Generation}, grant: g}
	unchanged := before != nil && before.isFor(d)
	if g.Remove && g.Commit == "" { // The GitRepo was deleted, so git has no say.
		if unchanged {
			return before, nil
		}
		read.want = &want{removed: true, deliberate: true, issued: g.Issued.Time, paused: g.Paused, keepResources: g.Source.KeepResources}
		return read, nil
	}
	if g.Source.ShareCredentials && !unchanged {
		r.awaitShared(ctx)
	}
	s := r.source(ctx, g)
	if read.access = s.charts; unchanged && before.scan != nil && (s.err != nil || reflect.DeepEqual(before.access, s.charts)) {
		return before, nil
	}
	err := s.err
	if err == nil {
		err = r.readGit(ctx, d.Spec.Bundle, s, newest, before, read)
	}
	switch {
	case err == nil:
		return read, nil
	case unchanged && before.scan != nil:
		return before, err
	case unchanged && before.want != nil && before.want.err.Error() == err.Error():
		return before, err
	case d.Status.ObservedGeneration == d.Generation && !g.Remove && status.IsDeployed(d.Status):
		read.warning = "git cannot be read, so the record is enforced as it is: " + err.Error()
	default:
		read.want = &want{commit: g.Commit, err: err, issued: g.Issued.Time, paused: g.Paused}
	}
	return read, err
}

// awaitShared gives the hub a moment to share the credentials, which it does only after a grant that needs them.
func (r *grantReader) awaitShared(ctx context.Context) {
	_, _ = share(r, []any{"shared"}, func() (struct{}, error) { // Reading them says what is wrong.
		return struct{}{}, wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 10*time.Second, true, func(context.Context) (bool, error) {
			_, found, err := secretData(ctx, r.hub, r.link.Namespace, grant.SharedName(r.name))
			return found, err
		})
	})
}

// source returns how to reach a grant's repository: with the agent's own Secrets, or with those that the hub shares.
func (r *grantReader) source(ctx context.Context, g *api.Grant) *source {
	repo := &api.GitRepo{Spec: g.Source}
	repo.Name, repo.Labels = r.name, g.Labels
	var secrets grant.Secrets
	var err error
	if g.Source.ShareCredentials {
		data, found, readErr := secretData(ctx, r.hub, r.link.Namespace, grant.SharedName(r.name))
		if err = readErr; err == nil && !found {
			err = errors.New("the hub has not shared the credentials yet")
		} else if err == nil {
			secrets, err = grant.Unpack(data)
		}
		if gitsource.SafeURL(secrets.URL) != g.Source.Repo && err == nil {
			secrets = grant.Secrets{URL: g.Source.Repo} // They are for another repository.
		}
	} else {
		secrets, err = readSecrets(ctx, r.local, r.Namespace, g.Source)
	}
	git, charts, parseErr := secrets.Credentials()
	repo.Spec.Repo = secrets.URL
	return newSource(repo, git, charts, errors.Join(err, parseErr))
}

// snapshotFor finds a commit that gives the granted version. Any will do, so it tries the newest granted
// commit first, which most bundles share, and at last the remote's head, in case of a force-push.
func (r *grantReader) snapshotFor(ctx context.Context, name string, s *source, g *api.Grant, newest string) (*poll.Snapshot, error) {
	gives := func(scan *poll.Snapshot) bool {
		return !g.Remove && scan.Offer(ctx, name, g.Cluster).Version(g.Source, g.Sync) == g.Version
	}
	at := func(commit string) (*poll.Snapshot, error) {
		return share(r, []any{"scan", commit, g.Source, g.Labels}, func() (*poll.Snapshot, error) { return r.git.At(ctx, s.settings(), commit) })
	}
	if newest != "" && newest != g.Commit && !g.Remove {
		if scan, err := at(newest); err == nil && gives(scan) {
			return scan, nil
		}
	}
	scan, err := at(g.Commit)
	if err == nil {
		return scan, nil
	}
	head, _ := share(r, []any{"head", g.Source, g.Labels}, func() (*poll.Snapshot, error) {
		return r.git.Head(ctx, s.settings(), time.Now()).Snapshot, nil // The granted commit's error is the one to report.
	})
	if head == nil || !g.Remove && !gives(head) {
		return nil, err
	}
	return head, nil
}

// sameContent reports whether two grants differ only in what git has no say in, such as a pause.
func sameContent(a, b *api.Grant) bool {
	return a.Commit == b.Commit && a.Version == b.Version && a.Remove == b.Remove &&
		maps.Equal(a.Labels, b.Labels) && reflect.DeepEqual(a.Source, b.Source)
}

// readGit gives a reading its want. before is the bundle's last reading, or nil.
func (r *grantReader) readGit(ctx context.Context, name string, s *source, newest string, before, read *reading) (err error) {
	g := read.grant
	var scan *poll.Snapshot
	if before != nil && before.scan != nil && sameContent(before.grant, g) && (g.Remove || read.has(before.scan.Offer(ctx, name, g.Cluster))) {
		scan = before.scan
	} else if scan, err = r.snapshotFor(ctx, name, s, g, newest); err != nil {
		return err
	}
	gone := &want{commit: g.Commit, removed: true, paused: g.Paused, keepResources: g.Source.KeepResources, issued: g.Issued.Time}
	if g.Remove {
		// Git's emptiness is in doubt only if the bundle left it while others are still for this cluster.
		gone.deliberate = g.Source.AllowEmpty || scan.Bundles[name] != nil ||
			!slices.ContainsFunc(slices.Collect(maps.Keys(scan.Bundles)), func(other string) bool { return scan.Offer(ctx, other, g.Cluster).Content != "" })
		read.want, read.scan = gone, scan
		return nil
	}
	if b := scan.Bundles[name]; b != nil {
		if w := wantOf(scan, b, grant.Cluster(g.Cluster), g.Source.ForceSyncGeneration+g.Sync, r.charts.With(s.charts), gone); !w.removed {
			w.issued = g.Issued.Time
			read.want, read.scan = w, scan
			return nil
		}
	}
	return fmt.Errorf("commit %s has no bundle %s for this cluster; check that the hub and the agent have the same version", status.Abbreviate(g.Commit), name)
}

// share computes a value once in a call of read.
func share[T any](r *grantReader, key []any, compute func() (T, error)) (T, error) {
	text, _ := json.Marshal(key) // The keys are plain data.
	if r.shared[string(text)] == nil {
		r.shared[string(text)] = sync.OnceValues(compute)
	}
	return r.shared[string(text)].(func() (T, error))()
}
