package hub

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/delay"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
)

// errFetching means that a commit is on its way, and that the Bundle will be rung.
var errFetching = errors.New("the commit is being fetched")

// errSlowFetch is errFetching once fetchPatience has passed.
var errSlowFetch = fmt.Errorf("%w, which takes long", errFetching)

const fetchPatience = 5 * time.Second

var refetchWait = delay.Backoff{First: time.Second, Limit: 30 * time.Second}

// earlierCommits reads a GitRepo's commits other than its head. It fetches them in the background,
// because a few workers serve the Bundles of all GitRepos.
type earlierCommits struct {
	// recent returns nil for a commit that is not in memory, and read may wait for the network.
	recent func(commit string) *poll.Snapshot
	read   func(commit string) (*poll.Snapshot, error)
	ring   func(bundle key)

	mu      sync.Mutex
	fetches map[string]*fetch
}

// fetch lasts until each Bundle that waits for it has been given the snapshot.
type fetch struct {
	waiting  sets.Set[key]
	running  bool
	snapshot *poll.Snapshot
	// err stands during the next attempt, which does not begin before retry.
	err      error
	failures int
	retry    time.Time
}

func newEarlierCommits(ctx context.Context, git *poll.Repo, settings poll.Settings, ring func(bundle key)) *earlierCommits {
	return &earlierCommits{
		recent: func(commit string) *poll.Snapshot { return git.Recent(settings, commit) },
		read:   func(commit string) (*poll.Snapshot, error) { return git.At(ctx, settings, commit) },
		ring:   ring, fetches: map[string]*fetch{},
	}
}

// at returns a commit for a Bundle, or errFetching, or why the last attempt failed. It never waits.
func (e *earlierCommits) at(commit string, bundle key) (*view, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	f, snapshot := e.fetches[commit], e.recent(commit)
	if f != nil && f.snapshot != nil && !f.snapshot.Spoiled() {
		snapshot = f.snapshot // More commits may be needed at once than stay in memory.
	}
	if snapshot != nil {
		if f != nil && !f.running && f.waiting.Delete(bundle).Len() == 0 {
			delete(e.fetches, commit)
		}
		return newView(snapshot), nil
	}
	if f == nil {
		f = &fetch{waiting: sets.New[key](), err: errFetching}
		e.fetches[commit] = f
	}
	f.waiting.Insert(bundle)
	if !f.running && !time.Now().Before(f.retry) {
		f.running = true
		go e.fetch(commit, f)
	}
	return nil, f.err
}

func (e *earlierCommits) fetch(commit string, f *fetch) {
	slow := time.AfterFunc(fetchPatience, func() { e.losePatience(f) })
	snapshot, err := e.read(commit)
	slow.Stop()
	e.mu.Lock()
	defer e.mu.Unlock()
	f.running, f.snapshot, f.err = false, snapshot, errFetching
	if err != nil {
		f.failures++
		f.err, f.retry = err, time.Now().Add(refetchWait.After(f.failures))
	}
	for bundle := range f.waiting {
		e.ring(bundle)
	}
}

// losePatience tells the Bundles that wait for a fetch that it is slow, so that those which can do without it go on.
func (e *earlierCommits) losePatience(f *fetch) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !f.running || !errors.Is(f.err, errFetching) {
		return
	}
	f.err = errSlowFetch
	for bundle := range f.waiting {
		e.ring(bundle)
	}
}

// readFailed handles a rollout that could not be decided for want of a commit. While that is only on its way, the
// pass goes on as if git had not been read yet: it decides nothing, and the status stays as it was.
func (p *pass) readFailed(err error) error {
	if !errors.Is(err, errFetching) {
		p.hold(api.Held, "git: "+err.Error())
		return err
	}
	p.look, p.from, p.setbacks = nil, nil, nil
	p.wanted, p.pausedInGit, p.tooOld = nil, nil, nil
	p.changes, p.pinning = nil, pinning{}
	p.status = *p.bundle.Status.DeepCopy()
	return nil
}
