package core

import (
	"fmt"
	"maps"
	"slices"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// A rollback returns one bundle to an earlier commit, while the others stay at theirs. So an object that has
// moved to another bundle since is in both. The rollback cedes it: it applies the rest, goes on wanting
// the object so that nobody deletes it, and takes it back once the other bundle lets go.
// Bundles that have the same downstreamResources copied into one namespace share the copy in that way too.

// keeper returns the other bundle that holds an object and still wants it, or nil.
func (c Claims) keeper(id object.ID) *Peer {
	return c.find(id, func(p *Peer) bool { return p.holds(id) && p.wants(id) })
}

// cede splits a render into the objects that the bundle applies, and those that it leaves where they are.
func cede(s *State, objects []record.Desired) (own []record.Desired, others []object.ID) {
	if !s.Assignment.Rollback && !slices.ContainsFunc(objects, func(d record.Desired) bool { return d.Copy }) {
		return objects, nil
	}
	claims := claimsOf(s)
	for _, d := range objects {
		id := d.Ref.ID()
		if keeper := claims.keeper(id); keeper != nil && !d.ChartCRD && (s.Assignment.Rollback || d.Copy && keeper.Inventory[id].Copy) {
			others = append(others, id)
		} else {
			own = append(own, d)
		}
	}
	return own, others
}

// mayReclaim reports whether an object that the applied render has ceded is free again.
func mayReclaim(s *State) bool {
	r := &s.Record
	if len(r.Ceded) == 0 || r.Inputs != s.Facts.Inputs || !isApplied(s) || paused(s) || !s.Facts.Coordinator.allLoaded() {
		return false
	}
	claims := claimsOf(s)
	return slices.ContainsFunc(r.Ceded, func(id object.ID) bool { return claims.keeper(id) == nil })
}

// allLoaded reports whether the records of every repository are known.
func (c *Coordinator) allLoaded() bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(c.repos)), func(r *repository) bool { return !r.loaded })
}

func cededWarnings(s *State) (warnings []string) {
	for _, id := range s.Record.Ceded {
		if keeper := claimsOf(s).keeper(id); keeper != nil && !keeper.Inventory[id].Copy {
			warnings = append(warnings, fmt.Sprintf("%s is not rolled back: it has moved to bundle %s, which keeps it", id, nameFor(s.Facts.Self, keeper.Owner)))
		}
	}
	return warnings
}

// ceded replaces the list of objects that are left with other bundles.
type ceded struct {
	onlyRecorded
	IDs []object.ID
}

func (e ceded) change(r *record.Record) {
	released{IDs: e.IDs}.change(r)
	r.Ceded = e.IDs
}

// reapplied has the present inputs applied again.
type reapplied struct{ onlyRecorded }

func (reapplied) change(r *record.Record) { r.Unfinished = true }
