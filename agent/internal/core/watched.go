package core

import (
	"slices"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// TrustsWatch reports whether the plan may read an object from a watch. That may still show one which the bundle
// has just deleted, by pruning it or for a hook of its name. The plan would then not create it again.
func (p Plan) TrustsWatch(r *record.Record, ref object.Ref) bool {
	own := r.Inventory[ref.ID()]
	isHook := p.Operation != nil && slices.ContainsFunc(p.Operation.Hooks, func(h record.Hook) bool { return h.Ref.ID() == ref.ID() })
	return own.Ref == ref && own.Applied != nil && !own.Retired && !isHook
}

// IsForced reports whether the plan is for a forced sync, which reuses no answer of the server.
func (p Plan) IsForced(r *record.Record) bool {
	return p.Purpose == Objects && r.Synced != r.Options.ForceSyncGeneration
}
