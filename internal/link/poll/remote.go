package poll

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plumbline-gitops/plumbline/gitsource"
)

// remote is one URL under one set of credentials and TLS settings.
type remote struct {
	key   remoteKey
	cache *cache
	// users is guarded by Pool.mu.
	users int

	// The cache is served without credentials, and may have been filled under earlier ones. So only those
	// whose it was, the owners, may read it until the server has accepted the present ones.
	owners   map[string]bool
	accepted atomic.Bool

	listings  requests[*gitsource.Listing]
	checkouts requests[*gitsource.Tree]
}

func (r *remote) mayRead(id repoID) bool { return r.accepted.Load() || r.owners[id.marker()] }

func (r *remote) list(ctx context.Context, from gitsource.Remote, since time.Time) (*gitsource.Listing, time.Time, error) {
	return r.listings.share(ctx, "", since, func() (*gitsource.Listing, error) {
		listing, err := r.cache.git.List(ctx, from)
		if err == nil {
			r.accepted.Store(true)
		}
		return listing, err
	})
}

func (r *remote) resolve(ctx context.Context, from gitsource.Remote, since time.Time) (commit string, listed time.Time, err error) {
	resolve, listed := r.cache.git.Resolve, time.Now()
	if !from.Pinned() {
		var listing *gitsource.Listing
		if listing, listed, err = r.list(ctx, from, since); err != nil {
			return "", listed, err
		}
		resolve = listing.Resolve
	}
	commit, err = resolve(ctx, from)
	return commit, listed, err
}

func (r *remote) checkout(ctx context.Context, id repoID, from gitsource.Remote, commit string, since time.Time) (*gitsource.Tree, error) {
	if !r.mayRead(id) {
		if _, _, err := r.list(ctx, from, since); err != nil {
			return nil, err
		}
	}
	r.cache.mark(id) // The folder may have been deleted.
	tree, _, err := r.checkouts.share(ctx, commit, since, func() (*gitsource.Tree, error) {
		return r.cache.git.Checkout(ctx, from, commit)
	})
	return tree, err
}

// requests lets callers share the outcome of a request, whether it is under way or was the last to end.
type requests[T any] struct {
	mu    sync.Mutex
	byKey map[string]*request[T]
}

type request[T any] struct {
	began time.Time
	done  chan struct{}
	// The rest is set before done is closed. abandoned means that the caller gave up or ran out of time, while another may have more.
	ended, abandoned bool
	value            T
	err              error
}

// share returns the outcome of a request that began no earlier than since, and when it began. It calls
// send only if there is none. Only one request for a key is under way at a time.
func (r *requests[T]) share(ctx context.Context, key string, since time.Time, send func() (T, error)) (T, time.Time, error) {
	for {
		current, isOwn := r.current(key, since)
		if isOwn {
			value, err := send()
			r.end(current, value, err, ctx.Err() != nil)
			return value, current.began, err
		}
		select {
		case <-ctx.Done():
			var none T
			return none, since, ctx.Err()
		case <-current.done:
		}
		if current.serves(since) {
			return current.value, current.began, current.err
		}
	}
}

func (r *request[T]) serves(since time.Time) bool { return !r.abandoned && !r.began.Before(since) }

// current returns the request to wait for, or a new one that is the caller's own to send.
func (r *requests[T]) current(key string, since time.Time) (_ *request[T], isOwn bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.byKey[key]; last != nil && (!last.ended || last.serves(since)) {
		return last, false
	}
	next := &request[T]{began: time.Now(), done: make(chan struct{})}
	kept := map[string]*request[T]{key: next}
	for key, other := range r.byKey {
		if !other.ended {
			kept[key] = other
		}
	}
	r.byKey = kept
	return next, true
}

func (r *requests[T]) end(own *request[T], value T, err error, abandoned bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	own.value, own.err = value, err
	own.ended, own.abandoned = true, abandoned
	close(own.done)
}
