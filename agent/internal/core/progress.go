package core

import (
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// The events in this file enter an operation's progress into the record.

// begun comes before an operation's first write. One that a restart can make again from git is not stored.
type begun struct{ Plan *Planned }

func (e begun) change(r *record.Record) {
	op := *e.Plan.Operation
	if r.Operation != nil && r.Operation.ID == op.ID {
		op = *r.Operation
	} else if r.Operation != nil {
		op.Existing = r.Operation.Existing
		op.Inherited = r.Operation.Inherited
		op.Overtaken = leftRunning(r.Operation)
		abandoned{}.change(r)
	}
	if e.Plan.Takeover != nil {
		e.Plan.Takeover.change(r)
		op.Inherited = union(op.Inherited, e.Plan.Takeover.ids())
	}
	var found []object.ID
	for _, c := range e.Plan.Changes {
		if c.Exists && c.Held == nil {
			found = append(found, c.Desired.Ref.ID())
		}
	}
	op.Existing = union(op.Existing, found)
	if r.Operation != nil || op.Release != nil || len(op.Hooks) > 0 || r.Options.Atomic {
		r.Operation = &op
	}
	if op.Number > 0 {
		r.Attempt = record.Attempt{Release: *op.Release, Number: op.Number}
	}
	r.Unfinished = true
	r.Rejected = nil
	r.Sensitive = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Sensitive, op.Sensitive)))) // Old values stay hidden for as long as they may be live.
}

func (e begun) learn(f *Facts) {
	if e.Plan.Purpose == Check {
		f.Done[Check] = true
		f.Plan = nil
	}
}

func union(lists ...[]object.ID) []object.ID {
	return slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(lists...)), object.ID.Compare))
}

type becameReady struct{ onlyRecorded }

func (becameReady) change(r *record.Record) { ownOperation(r).Ready = true }

// sealed says whether only the release record is left to write.
type sealed struct {
	onlyRecorded
	Sealed bool
}

func (e sealed) change(r *record.Record) { ownOperation(r).Sealed = e.Sealed }

// ReleaseWritten answers WriteRelease. Warning is set if the revision was too large for Helm to store.
type ReleaseWritten struct{ Warning string }

func (e ReleaseWritten) change(r *record.Record) {
	if e.Warning != "" && r.Operation != nil && !slices.Contains(r.Operation.Warnings, e.Warning) {
		op := ownOperation(r)
		op.Warnings = append(slices.Clip(op.Warnings), e.Warning)
	}
}

func (ReleaseWritten) learn(f *Facts) { f.ReleaseWritten = true }

// completed says that an operation's render is applied in full.
type completed struct {
	Operation *record.Operation
	// Wrote is set if that took an apply. Overtaken is set if the record already has the options of a newer commit.
	Wrote, Overtaken bool
}

func (e completed) change(r *record.Record) {
	op := e.Operation
	finish(r, op.Desired)
	if r.Inputs != "" {
		r.Notice = ""
	}
	if !e.Overtaken {
		r.Synced = r.Options.ForceSyncGeneration
	}
	r.Inputs = op.Inputs
	r.Answers = op.Answers
	r.Pinning = op.Pinning
	r.Commit = op.Commit
	replaceRelease(r, op.Release)
	if op.Number > 0 {
		r.Attempt = record.Attempt{}
	}
	r.Draws = withDraw(r, op)
	r.Rejected = nil
	r.Sensitive = stillSensitive(r, op)
	r.Warnings = op.Warnings
	r.Hooks = digestOfHooks(op.Hooks)
	r.HookObjects = idsOfHooks(op.Hooks)
	r.IdleHooks = idleHooks(op.Hooks)
	r.DeleteHooks = slices.DeleteFunc(slices.Clone(op.Hooks), func(h record.Hook) bool {
		return !slices.Contains(h.Events, "pre-delete") && !slices.Contains(h.Events, "post-delete")
	})
}

func (e completed) learn(f *Facts) {
	f.ReleaseWritten = false
	f.Outdated = true
	f.Secrecy++
	if e.Wrote {
		f.Applies++
	}
	if !e.Overtaken {
		f.settle()
	}
}

// settle drops what was needed only until a render was applied, or undone. The record now says what the bundle wants.
func (f *Facts) settle() {
	renderDropped{}.learn(f)
	f.Wants = Wants{Certainty: Known, Recorded: true}
	f.DeletionDue = time.Time{}
	f.Objects = nil
}

// finish notes that a render has been applied in full: whatever it lacks is now to be pruned.
func finish(r *record.Record, desired []record.Desired) {
	sources := make(map[object.ID]string, len(desired))
	for _, d := range desired {
		sources[d.Ref.ID()] = d.Source
	}
	inventory := ownInventory(r)
	for id, entry := range inventory {
		source, wanted := sources[id]
		entry.Retired = !wanted
		if wanted {
			entry.Source = source
		}
		inventory[id] = entry
	}
	for _, ref := range r.Lost {
		_, wanted := sources[ref.ID()]
		if _, held := inventory[ref.ID()]; !held && !wanted {
			inventory[ref.ID()] = record.Entry{Ref: ref, Retired: true, Unproven: true}
		}
	}
	noteStorage(r, inventory)
	r.Unfinished = false
	r.Operation = nil
	r.Lost = nil
	r.Installed = r.Installed || len(desired) > 0
}

// gaveUp turns an operation under helm.atomic back towards the last good render.
type gaveUp struct {
	onlyRecorded
	Failure string
}

func (e gaveUp) change(r *record.Record) { ownOperation(r).Failure = e.Failure }

// returned says that the last good render is applied again. What the failed one created is pruned,
// and what it only found in place is let go.
type returned struct{ Previous []record.Desired }

func (e returned) change(r *record.Record) {
	op := r.Operation
	rejected := &record.Rejected{Inputs: op.Inputs, Answers: op.Answers, Failure: op.Failure, Terms: record.Terms(r.Options)}
	for _, d := range op.Desired {
		id := d.Ref.ID()
		if _, held := r.Inventory[id]; !held || slices.Contains(op.Existing, id) {
			rejected.Wants = append(rejected.Wants, id)
		}
	}
	abandoned{}.change(r)
	finish(r, e.Previous)
	for _, id := range op.Existing {
		if r.Inventory[id].Retired {
			delete(r.Inventory, id)
		}
	}
	r.Rejected = rejected
	if op.Number > 0 {
		r.Attempt.Number++ // Helm counts the way back as a revision too.
	}
}

func (returned) learn(f *Facts) {
	f.Outdated = true
	f.settle()
}

// abandoned drops the operation under way, if any. Its hooks that were to be cleaned up are left to pruning.
type abandoned struct{ onlyRecorded }

func (abandoned) change(r *record.Record) {
	op := r.Operation
	if op == nil {
		return
	}
	r.Operation = nil
	inventory := ownInventory(r)
	for _, h := range slices.Concat(hooksAt(op, pre), hooksAt(op, post)) {
		_, expires := h.ttl()
		policies := slices.DeleteFunc([]string{hookSucceeded, hookFailed}, func(policy string) bool { return !expires && !h.disposable(policy) })
		run, started := op.Runs[h.key]
		cleaned := started && run.UID == ""
		own, held := inventory[h.Ref.ID()]
		if len(policies) > 0 && !cleaned && (!held || own.DeletePolicies != nil) {
			inventory[h.Ref.ID()] = record.Entry{Ref: h.Ref, Source: h.Source, Attempted: []record.Manifest{h.Manifest}, Retired: true, DeletePolicies: policies}
		}
		if !started { // It may have been created all the same, but no later one has.
			return
		}
	}
}
