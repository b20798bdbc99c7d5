package poll

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/gitsource"
)

// Config holds the settings of a Pool.
type Config struct {
	// Dir gets one cache folder for each remote. Other files in it are left alone.
	Dir string
	// Interval is the time between the polls of a GitRepo that sets none.
	Interval time.Duration
	// Timeout bounds each call of Head and At.
	Timeout time.Duration

	GitLimits    gitsource.Limits
	BundleLimits bundle.Limits
	// Spare is how many snapshots each Repo keeps in memory beside its head and the one that it used last.
	Spare int
}

// Pool holds the remotes that GitRepos share. It is safe for concurrent use.
type Pool struct {
	config Config

	mu      sync.Mutex
	repos   map[repoID]*Repo
	remotes map[remoteKey]*remote
}

type repoID struct{ workspace, name string }

// marker is the name of the GitRepo's file in the cache folder that it uses.
func (id repoID) marker() string { return object.Digest([]byte(id.workspace + "/" + id.name)) }

// remoteKey is equal for GitRepos with the same access to the same URL.
type remoteKey [sha256.Size]byte

func keyOf(workspace string, s Settings) remoteKey {
	access := s.remote()
	access.Branch, access.Revision = "", ""
	return sha256.Sum256(fmt.Appendf(nil, "%q %#v", workspace, access))
}

// NewPool returns an empty pool. It does no I/O.
func NewPool(config Config) *Pool {
	return &Pool{config: config, repos: map[repoID]*Repo{}, remotes: map[remoteKey]*remote{}}
}

// Repo returns the reader of a GitRepo, which is the same until it is closed. Workspaces share nothing.
func (p *Pool) Repo(workspace, name string) *Repo {
	p.mu.Lock()
	defer p.mu.Unlock()
	id := repoID{workspace, name}
	if p.repos[id] == nil {
		life, end := context.WithCancel(context.Background())
		p.repos[id] = &Repo{pool: p, id: id, life: life, end: end}
	}
	return p.repos[id]
}

var errClosed = errors.New("the GitRepo is gone")

// Close is for a GitRepo that is gone. It ends the reads that are under way, and removes the
// cache folder unless another GitRepo uses it. A process that merely stops closes nothing.
func (r *Repo) Close() error {
	r.end()
	r.reading.Lock()
	defer r.reading.Unlock()
	p := r.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.closed {
		return nil
	}
	r.closed = true
	delete(p.repos, r.id)
	return p.release(r.id, r.leave())
}

// join makes the GitRepo a user of the remote that the settings name. If it is the first, it brings
// along what it has cached, so that new credentials cost no full download.
func (r *Repo) join(s Settings) (*remote, error) {
	p, key := r.pool, keyOf(r.id.workspace, s)
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.closed {
		return nil, errClosed
	}
	if r.remote != nil && r.remote.key == key {
		return r.remote, nil
	}
	mayRead := r.remote == nil || r.remote.mayRead(r.id)
	former := r.leave()
	if p.remotes[key] == nil {
		p.remotes[key] = p.newRemote(key, r.id, former, mayRead)
	}
	r.remote = p.remotes[key]
	r.remote.users++
	if former != nil && former.dir != r.remote.cache.dir {
		_ = p.release(r.id, former) // A folder that cannot be removed must not stop the poll.
	}
	if r.remote.mayRead(r.id) {
		r.remote.cache.mark(r.id)
	}
	return r.remote, nil
}

// leave ends the GitRepo's use of its remote. It returns the cache that it last used, in this run or an earlier one, or nil.
func (r *Repo) leave() *cache {
	left := r.remote
	if left == nil {
		return findCache(r.pool.config, r.id)
	}
	r.remote = nil
	left.users--
	if left.users == 0 {
		delete(r.pool.remotes, left.key)
	}
	return left.cache
}

// newRemote starts from the cache that its first user had before, if that user was allowed to read it.
func (p *Pool) newRemote(key remoteKey, first repoID, former *cache, mayRead bool) *remote {
	r := &remote{key: key, owners: map[string]bool{}}
	switch {
	case former == nil || !mayRead:
		r.cache = newCache(p.config)
	case p.inUse(former):
		r.cache = newCache(p.config)
		r.cache.linkFrom(former)
	default:
		r.cache = former
		r.owners = former.takeMarkers()
	}
	r.owners[first.marker()] = true
	return r
}

func (p *Pool) inUse(c *cache) bool {
	for _, r := range p.remotes {
		if r.cache.dir == c.dir {
			return true
		}
	}
	return false
}

// release takes a GitRepo off a cache, which may be nil, and removes the cache if nobody uses it.
func (p *Pool) release(id repoID, c *cache) error {
	switch {
	case c == nil:
		return nil
	case p.inUse(c):
		return c.unmark(id)
	}
	return c.remove()
}
