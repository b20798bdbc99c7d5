package apply

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// failureStands is how long a failed comparison is not repeated. An error that reads differently each
// time changes the status, which brings another turn at once. It is shorter than any wait for a retry.
const failureStands = 900 * time.Millisecond

// Inspect judges every applied object, and notes in the record what the server was asked. It
// reuses findings in known for objects that have not changed: pass nil after an apply or a change
// of options. It reports whether the record changed.
func (b *Bundle) Inspect(ctx context.Context, known status.Findings) (findings status.Findings, changed bool) {
	entries := slices.DeleteFunc(b.Record.Inventory.Sorted(), func(e record.Entry) bool { return e.Retired || e.Applied == nil })
	results := make([]status.Finding, len(entries))
	_ = each(len(entries), func(i int) error { // Each finding holds its own error.
		results[i] = b.inspect(ctx, &entries[i], known[entries[i].ID()])
		results[i].Source = entries[i].Source
		return nil
	})
	findings = make(status.Findings, len(entries))
	for i, entry := range entries {
		id := entry.ID()
		old := b.Record.Inventory[id]
		changed = changed || !old.Baseline.Equal(entry.Baseline) || old.Finished != entry.Finished ||
			len(old.Uses) != len(entry.Uses) || len(old.Attempted) != len(entry.Attempted)
		findings[id], b.Record.Inventory[id] = results[i], entry
	}
	return findings, changed
}

func (b *Bundle) inspect(ctx context.Context, entry *record.Entry, known status.Finding) status.Finding {
	live, err := b.Cluster.Live(ctx, entry.Ref)
	unserved := kube.IsNotServed(err)
	if unserved {
		// With its kind gone the object is missing. In another version it cannot be compared.
		if live, err = b.Cluster.Find(ctx, entry.Ref); live != nil && object.RefOf(live) != entry.Ref {
			err = &kube.NotServedError{Kind: entry.GVK()}
		}
	}
	if err != nil {
		return status.Finding{Ref: entry.Ref, Rolling: true, Err: &diff.ObjectError{Ref: entry.Ref, Err: fmt.Errorf("cannot be compared: %w", err)}}
	}
	if b.handedOver(entry.ID(), live) {
		return status.Finding{Ref: entry.Ref}
	}
	if known.Live == live && live != nil && (known.Reusable || known.Err != nil && time.Since(known.Judged) < failureStands) {
		return known
	}
	f := status.Finding{Ref: entry.Ref, Live: live, Unserved: unserved}
	b.noteFinished(entry, live)
	if gone := live == nil || live.GetDeletionTimestamp() != nil; gone && entry.Finished != "" {
		if entry.Finished == health.Failed {
			f.Health = health.Health{Error: true, Messages: []string{"the Job failed, and has been removed"}}
		}
		return f
	}
	desired, err := record.Decode(entry.Applied)
	if err == nil {
		f.Reusable, err = b.checkClaim(ctx, entry, live)
	}
	if err != nil {
		f.Err = &diff.ObjectError{Ref: entry.Ref, Source: entry.Source, Err: err}
		return f
	}

	comparer := *b.Comparer
	comparer.Autoscaled = func(ctx context.Context, ref object.Ref) (bool, error) {
		f.Reusable = false
		return b.Comparer.Autoscaled(ctx, ref)
	}
	f.Verdict, f.Err = comparer.Judge(ctx, desired, entry.Baseline, live)
	if entry.Baseline = f.Baseline; !f.Drift.Empty() {
		var landed bool
		if landed, f.Err = holdsAttempt(ctx, &comparer, *entry, live); landed || f.Err != nil {
			f.Drift, f.Added = diff.Report{}, diff.Report{}
		}
	}
	f.Reusable, f.Judged = f.Reusable && f.Err == nil, time.Now()
	if live != nil && !f.Missing {
		f.Health = health.Of(live, b.Record.Options.IgnoreConditions)
		if f.Rolling = len(entry.Uses) > 0 && !health.RolledOut(live); !f.Rolling && len(entry.Uses) > 0 {
			entry.Uses = configOf(desired)
		}
	}
	return f
}

// holdsAttempt reports whether live is what a write without an answer made of it. That is the
// bundle's own doing, and no drift. The apply is unfinished, so the bundle is not in sync either.
func holdsAttempt(ctx context.Context, comparer *diff.Comparer, entry record.Entry, live *object.Object) (bool, error) {
	last := len(entry.Attempted) - 1
	if last < 0 || bytes.Equal(entry.Attempted[last], entry.Applied) {
		return false, nil
	}
	attempted, err := record.Decode(entry.Attempted[last])
	if err != nil {
		return false, err
	}
	verdict, err := comparer.Judge(ctx, attempted, diff.Baseline{}, live)
	return err == nil && !verdict.Modified(), err
}

func (b *Bundle) noteFinished(entry *record.Entry, live *object.Object) {
	if live != nil {
		entry.Finished = health.Outcome(live)
	} else if last := b.Cluster.Departed(entry.Ref); last != nil && last.GetUID() == entry.UID && entry.Finished == "" {
		entry.Finished = health.Outcome(last)
	}
}

// checkClaim finds out whether another bundle has taken the object, and finishes the bookkeeping
// of a correction that was interrupted. It reports whether the answer can change only with live.
func (b *Bundle) checkClaim(ctx context.Context, entry *record.Entry, live *object.Object) (stable bool, err error) {
	if live == nil {
		return true, nil
	}
	switch mark, marked := object.OwnerOf(live); {
	case marked && mark != b.Comparer.Owner:
		_, err := b.admit(ctx, entry.ID(), false, live, b.Concerned(entry.ID()))
		return err == nil, err
	case marked && len(entry.Attempted) > 0 && isApplied(*entry, entry.Applied):
		entry.UID, entry.Attempted = live.GetUID(), nil
	}
	return true, nil
}

// handedOver reports whether the object has moved to another bundle. Its entry stays here until
// this bundle's own apply succeeds, and must not be judged or corrected meanwhile.
func (b *Bundle) handedOver(id object.ID, live *object.Object) bool {
	if live == nil {
		return false
	}
	if mark, marked := object.OwnerOf(live); !marked || mark == b.Comparer.Owner {
		return false
	}
	all := b.Repository() // A later entry of this name only holds pruning back, and claims nothing.
	i := slices.IndexFunc(all, func(n Neighbour) bool { return n.Name == b.Record.Bundle })
	return i >= 0 && !all[i].claims(id)
}

// Recorded returns the last applied versions of the given objects, to correct them.
func (b *Bundle) Recorded(ids []object.ID) []Desired {
	desired := make([]Desired, len(ids))
	for i, id := range ids {
		desired[i] = desiredOf(b.Record.Inventory[id])
	}
	return desired
}

func desiredOf(entry record.Entry) Desired {
	return Desired{Ref: entry.Ref, Manifest: entry.Applied, Source: entry.Source, ChartCRD: entry.ChartCRD}
}
