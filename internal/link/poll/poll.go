// Package poll polls git remotes and scans what changed, for the hub and for both kinds of agent.
//
// A Pool gives each GitRepo a Repo. Repo.Head follows its branch or tag, Repo.At reads a given commit,
// and both return a Snapshot of the bundles. GitRepos with the same URL, credentials and TLS settings
// share a cache folder, each download, and the ref listings of polls that fall close together.
//
// Where a GitRepo requires signatures, no call returns the Snapshot of a commit that lacks them.
//
// Calls wait for the network on the caller's goroutine, and hold up only callers of the same remote.
package poll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// Repo reads git for one GitRepo. It is safe for concurrent use, but calls of Head must not overlap.
type Repo struct {
	pool *Pool
	id   repoID
	// remote is nil until the first read. Pool.mu guards it and closed.
	remote *remote
	closed bool
	// reading is held, shared, by each call that may write to the cache.
	reading sync.RWMutex
	// life ends when Close begins.
	life context.Context
	end  context.CancelFunc

	// polled and listed are the settings and the listing of the last Head. failures counts the polls in a row that got no answer.
	polled   Settings
	listed   time.Time
	failures int

	keyring keyring

	mu sync.Mutex
	// head is the last snapshot that Head returned, or nil.
	head *Snapshot
	// recent holds the snapshots that were used last, the latest at the end.
	recent []*Snapshot
}

// Result is the outcome of one poll.
type Result struct {
	// Commit is what the branch or tag names. It is empty if that is unknown.
	Commit string
	// Info is empty if the commit could not be fetched.
	Info api.CommitInfo
	// Snapshot is the same pointer for as long as the commit and the settings that shape its bundles are.
	// Beside an Err it is nil, or has no bundles and is good only for its warnings.
	Snapshot *Snapshot
	Err      error
	// Listed is when the ref listing began, and never before since. Without an Err, Commit was the head at some moment since.
	Listed time.Time
	// Next is the wait until the next poll. It grows only while the remote cannot be read, because
	// a bad commit is no reason to be slow to see its fix.
	Next time.Duration
}

// Head polls once. An unchanged remote costs at most one ref listing.
//
// The listing began no earlier than since. With the zero time, one that another GitRepo made in the last
// half interval will do, except for the first poll and the first after a change of the settings.
func (r *Repo) Head(ctx context.Context, s Settings, since time.Time) Result {
	ctx, done := r.begin(ctx)
	defer done()
	schedule, start := grant.Schedule(s.Spec, r.pool.config.Interval), time.Now()
	if !reflect.DeepEqual(r.polled, s) {
		since = start
	}
	since = slices.MaxFunc([]time.Time{since, start.Add(-schedule.Interval / 2), r.listed.Add(time.Nanosecond)}, time.Time.Compare)
	result := r.poll(ctx, s, since)
	r.polled, r.listed = s, result.Listed
	r.failures++
	if !isUnreachable(result.Err) {
		r.failures = 0
	}
	// Counting from the listing keeps the GitRepos that shared it together, and none falls behind its interval.
	result.Next = schedule.Next(r.failures) - max(0, start.Sub(result.Listed))
	return result
}

func (r *Repo) poll(ctx context.Context, s Settings, since time.Time) Result {
	result := Result{Listed: time.Now()}
	required, err := r.policyOfHead(s)
	if err != nil {
		result.Err = err
		return result
	}
	from, err := r.join(s)
	if err == nil {
		result.Commit, result.Listed, err = from.resolve(ctx, s.remote(), since)
	}
	if err != nil {
		result.Err = r.gitError(err)
		return result
	}
	result.Snapshot, result.Info, result.Err = r.read(ctx, s, required, result.Commit, result.Listed, r.head)
	if result.Err != nil {
		return result
	}
	result.Err = result.Snapshot.CheckEmpty(s.Spec)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.head = result.Snapshot
	return result
}

// At returns the snapshot of a commit, given as a full hash. One that is cached needs no network.
// The error matches gitsource.ErrRefNotFound if the remote no longer has the commit.
func (r *Repo) At(ctx context.Context, s Settings, commit string) (*Snapshot, error) {
	ctx, done := r.begin(ctx)
	defer done()
	required, err := r.policyOf(s)
	if err != nil {
		return nil, err
	}
	snapshot, _, err := r.read(ctx, s, required, commit, time.Now(), r.latest())
	return snapshot, err
}

// begin starts a call that has a time limit, and that Close interrupts and waits for.
func (r *Repo) begin(ctx context.Context) (_ context.Context, done func()) {
	r.reading.RLock()
	ctx, cancel := context.WithTimeout(ctx, r.pool.config.Timeout)
	stop := context.AfterFunc(r.life, cancel)
	return ctx, func() {
		stop()
		cancel()
		r.reading.RUnlock()
	}
}

// Recent returns what At would, if that is in memory, and otherwise nil. It never waits.
func (r *Repo) Recent(s Settings, commit string) *Snapshot {
	if known := r.inMemory(s, commit); known != nil && r.Trusts(s, known) {
		return known
	}
	return nil
}

func (r *Repo) inMemory(s Settings, commit string) *Snapshot {
	shape := s.shape(r.pool.config.BundleLimits)
	r.mu.Lock()
	defer r.mu.Unlock()
	serves := func(known *Snapshot) bool {
		return known != nil && known.Commit == commit && reflect.DeepEqual(known.shape, shape) && !known.Spoiled()
	}
	if serves(r.head) {
		return r.head
	}
	i := slices.IndexFunc(r.recent, serves)
	if i < 0 {
		return nil
	}
	found := r.recent[i]
	r.recent = append(slices.Delete(r.recent, i, i+1), found)
	return found
}

// read fetches a commit, and scans what differs from base, which may be nil. A download that another
// GitRepo began no earlier than since counts, even if it failed.
func (r *Repo) read(ctx context.Context, s Settings, required policy, commit string, since time.Time, base *Snapshot) (*Snapshot, api.CommitInfo, error) {
	if known := r.inMemory(s, commit); known != nil {
		if err := r.verify(ctx, s, required, known.evidence); err != nil {
			return nil, known.Info, err
		}
		return known, known.Info, nil
	}
	from, err := r.join(s)
	if err != nil {
		return nil, api.CommitInfo{}, err
	}
	damages := from.cache.damages()
	tree, err := from.checkout(ctx, r.id, s.remote(), commit, since)
	if err != nil {
		return nil, api.CommitInfo{}, r.gitError(err)
	}
	info, shown := status.Describe(tree.Commit()), &evidence{commit: commit}
	if shown.object, shown.tree, err = tree.CommitObject(ctx); err != nil {
		return nil, info, r.gitError(err)
	}
	if err := r.verify(ctx, s, required, shown); err != nil { // Before any bundle is parsed.
		return nil, info, err
	}
	snapshot, err := cmp.Or(base, &Snapshot{}).update(ctx, tree, s, r.pool.config.BundleLimits)
	if err != nil {
		return nil, info, r.explainTimeout(err)
	}
	snapshot.Commit, snapshot.Info, snapshot.evidence = commit, info, shown
	snapshot.cache, snapshot.damages = from.cache, damages
	r.remember(snapshot)
	return snapshot, info, nil
}

// latest returns the snapshot that the next one most likely resembles, or nil.
func (r *Repo) latest() *Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.recent) == 0 {
		return nil
	}
	return r.recent[len(r.recent)-1]
}

func (r *Repo) remember(snapshot *Snapshot) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recent = append(r.recent, snapshot)
	r.recent = slices.Delete(r.recent, 0, max(0, len(r.recent)-1-r.pool.config.Spare))
}

// fetchError is about getting a commit, and not about what is in it.
type fetchError struct{ error }

func (e fetchError) Unwrap() error { return e.error }

func (r *Repo) gitError(err error) error { return fetchError{r.explainTimeout(err)} }

func (r *Repo) explainTimeout(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w; git took longer than %s", err, r.pool.config.Timeout)
	}
	return err
}

// isUnreachable is false of a remote which answers that it has nothing yet.
func isUnreachable(err error) bool {
	return errors.As(err, new(fetchError)) && !errors.Is(err, gitsource.ErrEmptyRepository) && !errors.Is(err, gitsource.ErrRefNotFound)
}
