package core

import (
	"time"

	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// Goal is what an assignment asks for.
type Goal int

// The goals.
const (
	// Enforce keeps what the record holds: it is judged and corrected, and nothing else.
	Enforce Goal = iota
	Deploy
	Remove
)

// Assignment says what one bundle should be on this cluster. A poll or a grant makes it, and nothing
// downstream knows which. Its zero value keeps what is there.
type Assignment struct {
	Goal Goal
	// Version changes whenever what the bundle is made from may have. A pause, an account or a
	// scope of pruning can change within one version.
	Version string
	Commit  string
	Info    api.CommitInfo

	// Dir, Options and Chart describe a bundle to deploy. Options is nil if Invalid says why it cannot be read.
	Dir     string
	Options *bundle.Options
	Chart   bool
	Invalid error
	// Pins are a hub's. Without any, the agent resolves the downloads itself.
	Pins []api.Pin
	// Cycle is set when the bundle's dependencies lead back to it.
	Cycle    error
	Warnings []string

	// Hold, if set, says why the goal may not be what is meant. The bundle then keeps what it has.
	Hold     error
	Paused   bool
	MayPrune api.PruneScope
	// Account is the ServiceAccount that the GitRepo names, if any. It is nil while that is unknown.
	Account *string

	// Issued is when a hub granted the commit, and Seen when it first saw it. Without a hub both are zero.
	Issued, Seen time.Time
	// Rollback means that the commit takes the place of a later one.
	Rollback bool
	// Behind means that another bundle has been granted a later commit, which changes or removes this one.
	Behind bool

	// Deliberate means that a removal was asked for, so that an empty repository is no reason to doubt it.
	Deliberate    bool
	KeepResources bool
}

// inForce returns the assignment as it applies to this record.
func (a Assignment) inForce(r *record.Record, f *Facts) Assignment {
	switch {
	case !a.Issued.IsZero() && a.Issued.Before(r.Granted):
		return Assignment{Version: a.Version, Hold: OutdatedGrant{}, Paused: a.Paused, Account: a.Account}
	case a.Goal == Remove && (!holdsObjects(r) || uninstalled(r)):
		a.Hold = nil // There is nothing to keep, or the removal was decided while there was no doubt.
	case a.Goal == Enforce && a.MayPrune == gate.OnlyAnnotated && f.Stored && uninstalled(r):
		a.Goal = Remove // A hub forgets a removal once it is confirmed. What was kept can still be released by its annotation.
	case a.Goal == Enforce:
		a.MayPrune = api.PruneNothing
	}
	return a
}

// paused reports whether changes, corrections and deletions are held back. A pause in fleet.yaml does not outlive its bundle.
func paused(s *State) bool {
	return s.Assignment.Paused || s.Record.Options.Paused && s.Assignment.Goal != Remove
}

// uninstalled reports whether all that the record still holds has been retired.
func uninstalled(r *record.Record) bool {
	for _, entry := range r.Inventory {
		if !entry.Retired {
			return false
		}
	}
	return r.Inputs == "" && !r.Unfinished && r.Rejected == nil && len(r.Lost) == 0
}

// holdsObjects reports whether removing the bundle could delete anything.
func holdsObjects(r *record.Record) bool { return len(r.Inventory)+len(r.Lost) > 0 }
