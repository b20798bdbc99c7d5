package gitsource

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const (
	defaultPatience = time.Minute
	// healPause keeps a walk over a damaged snapshot from asking a server
	// that is down once for each file.
	healPause = 5 * time.Second
)

// module is one repository in a Tree: the top one, or a submodule.
type module struct {
	source *Source
	at     *location
	commit object.Commit
	// submodules are keyed by their path in this module.
	submodules map[string]*module
	snapshot   atomic.Pointer[snapshot]
	folders    sync.Map // plumbing.Hash to []object.TreeEntry

	patience  time.Duration
	healing   sync.Mutex
	healErr   error
	healErrAt time.Time
}

// patience is how long a Tree may wait for the server when it finds damage
// late. fs.FS has no context, so the checkout's own allowance stands in.
func patience(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return max(time.Until(deadline), time.Second)
	}
	return defaultPatience
}

// read returns an object, fetching the commit again if the cache is damaged.
func (m *module) read(ctx context.Context, id plumbing.Hash) ([]byte, error) {
	snap := m.snapshot.Load()
	if content, err := snap.read(id); err == nil {
		return content, nil
	}
	if err := m.heal(ctx, snap); err != nil {
		return nil, err
	}
	return m.snapshot.Load().read(id)
}

func (m *module) heal(ctx context.Context, damaged *snapshot) error {
	m.healing.Lock()
	defer m.healing.Unlock()
	if m.snapshot.Load() != damaged {
		return nil
	}
	if time.Since(m.healErrAt) < healPause {
		return m.healErr
	}
	ctx, cancel := context.WithTimeout(ctx, m.patience)
	defer cancel()
	snap, err := m.source.snapshot(ctx, m.at, damaged.commit)
	if err != nil {
		// Not wrapped: a cause that matches fs.ErrNotExist would make an
		// unreadable file look like an absent one.
		m.healErr = fmt.Errorf("%w in the cache, and fetching it again failed: %s", errDamaged, m.at.explain(ctx, err).Error())
		m.healErrAt = time.Now()
		return m.healErr
	}
	m.snapshot.Store(snap)
	return nil
}

func (m *module) size(id plumbing.Hash) int64 { return m.snapshot.Load().records[id].size }

// folder returns a tree object's entries, sorted by name. Callers share them.
func (m *module) folder(ctx context.Context, id plumbing.Hash) ([]object.TreeEntry, error) {
	if known, ok := m.folders.Load(id); ok {
		return known.([]object.TreeEntry), nil
	}
	content, err := m.read(ctx, id)
	if err != nil {
		return nil, err
	}
	entries, err := decodeFolder(content)
	if err == nil {
		m.folders.Store(id, entries)
	}
	return entries, err
}
