package apply

import (
	"context"
	"slices"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// abandon drops the operation under way, if any. Its hooks that were to be cleaned up are left to pruning.
func abandon(r *record.Record) {
	op := r.Operation
	if r.Operation = nil; op == nil {
		return
	}
	for _, h := range slices.Concat(hooksAt(op, "pre"), hooksAt(op, "post")) {
		policies := slices.DeleteFunc([]string{"hook-succeeded", "hook-failed"}, func(policy string) bool {
			_, expires := h.ttl()
			return !expires && !h.disposable(policy)
		})
		run, started := op.Runs[h.key]
		own, held := r.Inventory[h.Ref.ID()]
		if cleaned := started && run.UID == ""; len(policies) > 0 && !cleaned && (!held || own.DeletePolicies != nil) {
			r.Inventory[h.Ref.ID()] = record.Entry{Ref: h.Ref, Source: h.Source, Attempted: []record.Manifest{h.Manifest}, Retired: true, DeletePolicies: policies}
		}
		if !started { // It may have been created all the same, but no later one has.
			return
		}
	}
}

// fateOfHook decides about what abandon left to pruning. Delete means that the usual guards decide.
func (b *Bundle) fateOfHook(entry record.Entry, live *object.Object, removed bool) (status.Fate, string) {
	policy := map[string]string{health.Complete: "hook-succeeded", health.Failed: "hook-failed"}[outcomeOf(live)]
	switch {
	case policy == "" && !removed:
		return status.Waiting, "it is a hook of an earlier commit, and still runs"
	case !slices.Contains(entry.DeletePolicies, policy) || object.At(live.Object, "spec", ttlField) != nil:
		return status.Released, "it is a hook of an earlier commit"
	}
	for _, other := range b.Record.Inventory {
		if other.DeletePolicies != nil && runsToEnd(other.Ref) && !runsToEnd(entry.Ref) {
			return status.Waiting, "a hook of an earlier commit may still need it"
		}
	}
	return status.Delete, ""
}

// leaveToExpire gives a hook that outlives its bundle the time to live that it would have got on finishing.
func (b *Bundle) leaveToExpire(ctx context.Context, entry record.Entry) error {
	if entry.DeletePolicies == nil || len(entry.Attempted) == 0 {
		return nil
	}
	seconds, set := hookRun{Hook: record.Hook{Desired: Desired{Ref: entry.Ref, Manifest: entry.Attempted[0]}}}.ttl()
	if !set {
		return nil
	}
	return b.setTTL(ctx, entry.Ref, seconds, func(live *object.Object) bool {
		return live != nil && b.Comparer.Owner.Marks(live) && outcomeOf(live) == ""
	})
}

func runsToEnd(ref object.Ref) bool { return ref.Is(object.Job) || ref.Is(object.Pod) }
