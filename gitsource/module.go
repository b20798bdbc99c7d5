package gitsource

import (
	"context"
	"errors"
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
	// submodules are keyed by their path in this module. It is nil if none
	// is declared, and holds nil for one that is declared as not to be fetched.
	submodules map[string]*module
	snapshot   atomic.Pointer[snapshot]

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

// read returns an object's content.
func (m *module) read(ctx context.Context, id plumbing.Hash) ([]byte, error) {
	return healed(ctx, m, id, (*snapshot).read)
}

// folder returns a tree object's entries, sorted by name. Callers share them.
func (m *module) folder(ctx context.Context, id plumbing.Hash) ([]object.TreeEntry, error) {
	return healed(ctx, m, id, (*snapshot).folder)
}

// healed reads an object, fetching the commit again if the cache is damaged.
// That may take two tries, as the first can meet another damaged copy.
func healed[T any](ctx context.Context, m *module, id plumbing.Hash, read func(*snapshot, plumbing.Hash) (T, error)) (T, error) {
	for tries := 0; ; tries++ {
		snap := m.snapshot.Load()
		result, err := read(snap, id)
		if !errors.Is(err, errDamaged) {
			return result, err
		}
		if tries < 2 {
			err = m.heal(ctx, snap)
		}
		if err != nil {
			m.source.spoiled.Store(true)
			return result, err
		}
	}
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
	snap, err := m.source.snapshot(ctx, m.at, damaged.commit, true)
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

func (m *module) size(id plumbing.Hash) int64 {
	r, _ := m.snapshot.Load().find(id)
	return r.size
}
