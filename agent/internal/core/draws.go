package core

import (
	"maps"
	"slices"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// What a chart has drawn is data, because a database remembers its password. The functions in this
// file decide which values a render should keep, and which claims depend on them.

// EarlierDraws returns the values that a render should keep if it can, the most wanted first: those
// of the revision that a rollback returns to, those of an operation under way, and the last that were applied.
func EarlierDraws(r *record.Record, a *Assignment) (earlier []bundle.Drawn) {
	var draws []*record.Draw
	if op := r.Operation; op != nil && op.Draw != nil {
		draws = append(draws, op.Draw)
	}
	if len(r.Draws) > 0 {
		draws = append(draws, &r.Draws[0])
	}
	resumed := len(draws) > 0 && draws[0].Commit == a.Commit
	if target := revisionOf(r, a); target != nil && !resumed {
		draws = slices.Insert(slices.DeleteFunc(draws, func(d *record.Draw) bool { return d == target }), 0, target)
	}
	for _, draw := range draws {
		earlier = append(earlier, draw.Drawn)
	}
	return earlier
}

// revisionOf returns the draw that was in force at the assignment's commit, if the bundle has been there or past it.
func revisionOf(r *record.Record, a *Assignment) (found *record.Draw) {
	passed := false
	for i := range r.Draws {
		switch draw := &r.Draws[i]; {
		case draw.Commit == a.Commit:
			return draw
		case draw.Seen.After(a.Seen):
			passed = true
		case found == nil || draw.Seen.After(found.Seen):
			found = draw
		}
	}
	if !passed || a.Seen.IsZero() {
		return nil
	}
	return found
}

// AsksToRedraw reports whether helm.redraw has been raised since the last render that was applied.
func AsksToRedraw(r *record.Record, drawn bundle.Drawn) bool {
	if len(r.Draws) == 0 {
		return drawn.Redraw > 0
	}
	return drawn.Redraw > r.Draws[0].Redraw
}

// withDraw returns the record's draws once an operation is complete.
func withDraw(r *record.Record, op *record.Operation) []record.Draw {
	if op.Draw == nil {
		return r.Draws
	}
	others := slices.DeleteFunc(slices.Clone(r.Draws), func(d record.Draw) bool { return d.Commit == op.Draw.Commit })
	return append([]record.Draw{*op.Draw}, others[:min(len(others), maxHistory-1)]...)
}

// IsReturning reports whether the bundle left git, and comes back to generated Secrets that were kept.
func IsReturning(r *record.Record) bool {
	return r.Inputs == "" && slices.ContainsFunc(retiredOf(r), func(e record.Entry) bool { return e.Generated })
}

// noteStorage remembers the claims that the bundle's generated Secrets may open, while its inventory
// still names them. A chart's record without draws does not tell its Secrets apart, so each that leaves counts.
func noteStorage(r *record.Record, inventory record.Inventory) {
	generates := false
	for id, entry := range inventory {
		if entry.Retired && entry.Is(object.Secret) && r.Release != nil && len(r.Draws) == 0 {
			entry.Generated = true
			inventory[id] = entry
		}
		generates = generates || entry.Generated
	}
	if !generates {
		return
	}
	var found record.Storage
	for _, id := range slices.SortedFunc(maps.Keys(inventory), object.ID.Compare) {
		switch entry := inventory[id]; {
		case entry.Is(object.Claim):
			found.Claims = append(found.Claims, id)
		case id.Kind == "StatefulSet":
			found.Templates = append(found.Templates, claimTemplates(entry)...)
		case !object.IsBuiltInGroup(id.Group):
			found.Owners = append(found.Owners, entry.UID)
		}
	}
	r.Storage = record.Storage{Claims: union(r.Storage.Claims, found.Claims), Templates: union(r.Storage.Templates, found.Templates), Owners: found.Owners}
}

func claimTemplates(set record.Entry) (ids []object.ID) {
	for _, manifest := range set.Versions() {
		obj, err := record.Decode(manifest)
		if err != nil {
			continue
		}
		templates, _ := object.At(obj.Object, "spec", "volumeClaimTemplates").([]any)
		for _, template := range templates {
			fields, _ := template.(map[string]any)
			ids = append(ids, object.ID{Kind: object.Claim.Kind, Namespace: set.Namespace, Name: object.Text(fields, "metadata", "name") + "-" + set.Name + "-"})
		}
	}
	return ids
}
