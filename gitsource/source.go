// Package gitsource turns a repository and a ref into a read-only tree at one
// commit. It speaks to HTTP and SSH servers and reads local repositories
// without a git program.
//
// Each commit that is checked out becomes a snapshot: one immutable file in
// the cache folder, with no history. Most are thin layers, which hold only
// what an earlier, whole snapshot lacks. Snapshots appear by rename and
// readers hold them open, so the folder needs no lock.
package gitsource

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sync/semaphore"
)

// Remote names a repository and a ref in it.
type Remote struct {
	URL    string
	Branch string
	// Revision is a ref's name as git reads it, such as v1 or tags/v1, or the
	// hash of a commit or an annotated tag, which may be abbreviated. It wins
	// over Branch. With neither, the remote's HEAD is followed.
	Revision string
	// PreferBranch makes Revision mean the branch if a tag has the same name.
	PreferBranch bool
	Credentials  Credentials
	// CABundle holds PEM certificates to trust beside the system's.
	CABundle              []byte
	InsecureSkipTLSVerify bool
}

// Pinned reports whether Revision is a full hash, which needs no listing after the first.
func (r Remote) Pinned() bool { return plumbing.IsHash(r.Revision) }

// Credentials go only to the repository's own host. They appear in no error
// and are not written to disk.
type Credentials struct {
	Username, Password string
	// Token wins over Password, and needs no Username.
	Token            string
	SSHKey           []byte
	SSHKeyPassphrase string
	// GitHubApp, if it has an ID, wins over Token and Password. It serves only HTTP.
	GitHubApp GitHubApp
	// KnownHosts replaces the user's known_hosts files.
	KnownHosts []byte
	// Unnamed marks a default, which nobody chose for this repository. Like the credentials of git's
	// helpers, it is sent over HTTP only to an address that has answered 401.
	Unnamed bool
}

// Source reads one repository. It is safe for concurrent use, and several
// processes may share its cache folder.
type Source struct {
	limits Limits
	cache  *snapshotCache
	http   httpTransports
	tokens appTokens
	// fetching admits one download at a time, and guards lastMiss.
	fetching *semaphore.Weighted
	// lastMiss identifies the last search of a whole history that found
	// nothing. It is not repeated until the remote's refs move.
	lastMiss string
	spoiled  atomic.Bool
	// peeled maps each full hash that a repository was asked about, by its fileName, to a commit.
	peeled sync.Map
}

// New returns a Source that keeps its cache in cacheDir. It does no I/O.
func New(cacheDir string, limits Limits) *Source {
	return &Source{
		limits:   limits.withDefaults(),
		cache:    newSnapshotCache(cacheDir),
		fetching: semaphore.NewWeighted(1),
	}
}

// Resolve returns the full hash of the commit that r names. It costs one ref
// listing. A full hash costs that only once, to see whether it is a tag's, and
// not at all if its commit is cached. An abbreviated hash that is
// neither cached nor at a ref's tip also costs one download of the history.
func (s *Source) Resolve(ctx context.Context, r Remote) (string, error) {
	at, err := locate(r)
	if err != nil {
		return "", err
	}
	if r.Pinned() {
		return s.commitOf(ctx, at, plumbing.NewHash(r.Revision)).String(), nil
	}
	if err := ctx.Err(); err != nil {
		return "", at.explain(ctx, err)
	}
	resolve := s.resolveRemote
	if at.isLocal() {
		resolve = resolveLocal
	}
	commit, err := resolve(ctx, at, r)
	if err != nil {
		return "", at.explain(ctx, err)
	}
	return commit.String(), nil
}

// Checkout returns the tree at a commit, given as a full hash, with its
// submodules. Any commit that a ref of the remote reaches will do. A cached
// commit needs no network.
func (s *Source) Checkout(ctx context.Context, r Remote, commit string) (*Tree, error) {
	at, err := locate(r)
	if err != nil {
		return nil, err
	}
	if !plumbing.IsHash(commit) {
		return nil, at.explain(ctx, fmt.Errorf("%q is not a full commit hash; resolve it first", commit))
	}
	c := checkout{source: s, patience: patience(ctx), used: map[string]bool{}}
	root, err := c.mount(ctx, at, plumbing.NewHash(commit), 0)
	if err != nil {
		return nil, at.explain(ctx, err)
	}
	s.cache.evict(c.used)
	return &Tree{root: root, fileBytes: s.limits.FileBytes}, nil
}

// Spoiled reports whether, since the last call, a Tree has failed a read because the cache was
// damaged and could not be repaired. What was made of its trees may then hold errors that are not
// the commit's, and has to be made again.
func (s *Source) Spoiled() bool { return s.spoiled.Swap(false) }

// snapshot returns the commit's snapshot, from the cache if it is there.
// Otherwise it builds on another commit's, unless damage has made them suspect.
func (s *Source) snapshot(ctx context.Context, at *location, commit plumbing.Hash, suspect bool) (*snapshot, error) {
	if snap := s.cache.get(at, commit); snap != nil {
		return snap, nil
	}
	if err := s.fetching.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.fetching.Release(1)
	if snap := s.cache.get(at, commit); snap != nil {
		return snap, nil
	}
	fetch := s.fetchRemote
	if at.isLocal() {
		fetch = s.fetchLocal
	}
	var base *snapshot
	if !suspect {
		base = s.cache.newest(at)
	}
	snap, err := fetch(ctx, at, commit, base)
	if errors.Is(err, syscall.ENOSPC) {
		s.cache.clear()
	} else if base == nil || !errors.Is(err, errDamaged) {
		return snap, err
	}
	return fetch(ctx, at, commit, nil)
}
