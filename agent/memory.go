package agent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// memory is a unit's record, and how it stands to the stored one.
type memory struct {
	record.Loaded
	unsaved bool
	// stale is set when somebody else has changed the stored record.
	stale bool
}

// open takes over a loaded record. A damaged one counts as empty, so nothing is pruned on a guess.
func (m *memory) open(loaded record.Loaded) {
	*m = memory{Loaded: loaded, unsaved: loaded.File.Untidy()}
	if damaged, ok := errors.AsType[*record.DamagedError](m.Err); ok {
		m.Err = nil
		m.noteLoss(damaged.Error())
	}
}

func (m *memory) noteLoss(how string) {
	m.Record.Notice = how + "; a new one was started, and objects that left git before then are not pruned"
	m.unsaved = true
}

// isLost reports whether the record was lost, and nothing has been applied since.
func (m *memory) isLost() bool {
	return m.Record.Notice != "" && m.Record.Empty() && m.Record.Inputs == ""
}

func (m *memory) usable() bool { return m.Err == nil && !m.stale }

// leftGit reports whether all that the record still holds has been retired.
func (m *memory) leftGit() bool {
	for _, entry := range m.Record.Inventory {
		if !entry.Retired {
			return false
		}
	}
	return m.File.Stored() && m.Record.Inputs == "" && !m.Record.Unfinished && m.Record.Rejected == nil && len(m.Record.Lost) == 0
}

// holdsObjects reports whether removing the bundle could delete anything.
func (m *memory) holdsObjects() bool { return len(m.Record.Inventory)+len(m.Record.Lost) > 0 }

// reload reads the record again if it is unusable, or if the watch shows that somebody has touched it.
func (u *unit) reload(ctx context.Context) error {
	if disturbed := u.follow(ctx, u.File); u.usable() && !disturbed {
		return nil
	}
	loaded, err := record.Load(ctx, u.repo.agent.client, u.repo.owner(u.name))
	if err != nil {
		return err
	}
	u.follow(ctx, loaded.File)
	damaged, isDamaged := errors.AsType[*record.DamagedError](loaded.Err)
	switch {
	case u.File.Sound() && isDamaged:
		u.restore(loaded.File, damaged.Error())
	case u.File.Sound() && !loaded.File.Stored():
		u.restore(loaded.File, recordDeleted)
	case u.usable() && loaded.Err == nil:
		u.File.Acknowledge(loaded.File)
		u.unsaved = u.unsaved || u.File.Untidy()
	default:
		u.open(loaded)
	}
	return u.Err
}

func (u *unit) follow(ctx context.Context, file *record.File) (disturbed bool) {
	return !u.repo.agent.Once && file.Follow(ctx, u.own)
}

const recordDeleted = "the record was deleted"

// restore makes the next save replace a stored record that is lost with the one in memory.
func (m *memory) restore(lost *record.File, how string) {
	m.File, m.stale, m.unsaved = lost, false, true
	m.Record.Notice = how + "; it was written again from the agent's memory, and nothing is lost"
}

// save stores the record if it has changed. A bundle that has never applied anything needs none,
// unless it has a notice or an account to remember.
func (m *memory) save(ctx context.Context) error {
	r := m.Record
	blank := r.Empty() && !r.Unfinished && r.Inputs == "" && r.Notice == "" && !r.DefaultAccount
	if !m.unsaved || !m.usable() || !m.File.Stored() && blank {
		return nil
	}
	err := m.File.Save(ctx, m.Record)
	m.unsaved, m.stale = err != nil, apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
	return err
}

func (m *memory) saveOrDelete(ctx context.Context) error {
	if !m.Record.Empty() {
		return m.save(ctx)
	}
	m.unsaved = false
	return m.File.Delete(ctx)
}

// saveIntent stores the record before a write, and shows the other bundles what this one now holds.
func (u *unit) saveIntent(ctx context.Context) error {
	u.repo.tell(u, u.handling, func(f *facts) { f.Inventory, f.Release = maps.Clone(u.Record.Inventory), u.Record.Release })
	if u.stale {
		return errors.New("another agent has changed the record")
	}
	u.unsaved = true
	err := u.save(ctx)
	u.unsaved = true // The outcome follows.
	return err
}

// sameOptions compares options as they are stored, where empty and unset are the same.
func sameOptions(a, b bundle.Options) bool {
	first, _ := json.Marshal(a) // Options are plain data.
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

func (a *agent) claimedElsewhere(ctx context.Context, owner object.Owner, id object.ID) (bool, error) {
	loaded, err := record.Load(ctx, a.client, owner)
	if err != nil {
		return false, err
	}
	return loaded.Record.Inventory.Claims(id), loaded.Err
}
