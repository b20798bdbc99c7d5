package apply

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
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

// inspector judges the objects of one bundle.
type inspector struct{ planner }

// judge compares every applied object. It reuses the last finding for one that has not changed.
func judge(ctx context.Context, a access, step core.Judge) core.Judged {
	known := a.Facts.Findings
	if a.Facts.Outdated {
		known = nil
	}
	in := inspector{planner{access: a, comparer: a.comparer(step.Claims, nil), claims: step.Claims}}
	entries := make([]record.Entry, 0, len(a.Record.Inventory))
	for _, entry := range a.Record.Inventory {
		if !entry.Retired && entry.Applied != nil {
			entries = append(entries, entry)
		}
	}
	findings := make([]status.Finding, len(entries))
	_ = each(len(entries), func(i int) error { // Each finding holds its own error.
		findings[i] = in.inspect(ctx, &entries[i], known[entries[i].ID()])
		findings[i].Source = entries[i].Source
		return nil
	})
	judged := core.Judged{Findings: make(status.Findings, len(entries)), Entries: record.Inventory{}}
	for i, entry := range entries {
		id := entry.ID()
		judged.Findings[id] = findings[i]
		old := a.Record.Inventory[id]
		if !old.Baseline.Equal(entry.Baseline) || old.Finished != entry.Finished || !slices.Equal(old.Uses, entry.Uses) || len(old.Attempted) != len(entry.Attempted) {
			judged.Entries[id] = entry
		}
	}
	in.inspectDecoration(ctx, judged.Findings)
	return judged
}

// inspect returns the finding for one object, and notes in entry what is to be remembered.
func (in inspector) inspect(ctx context.Context, entry *record.Entry, known status.Finding) status.Finding {
	if predicted := in.world.written(entry.ID()); predicted != nil {
		return status.Finding{Ref: entry.Ref, Live: predicted}
	}
	live, unserved, err := in.read(ctx, entry.Ref)
	generation := in.view.ShapeGeneration(entry.GVK())
	if known.ShapeGeneration != generation {
		known = status.Finding{}
	}
	switch {
	case err != nil:
		return status.Finding{Ref: entry.Ref, Rolling: true, Err: &diff.ObjectError{Ref: entry.Ref, Err: fmt.Errorf("cannot be compared: %w", err)}}
	case in.claims.HandedOver(live):
		return status.Finding{Ref: entry.Ref}
	case known.Live == live && live != nil && (known.Reusable && !expired(known.Expires) || known.Err != nil && time.Since(known.Judged) < failureStands):
		return known
	}
	f := status.Finding{Ref: entry.Ref, Live: live, Unserved: unserved, ShapeGeneration: generation}
	in.noteFinished(entry, live)
	if gone := live == nil || live.GetDeletionTimestamp() != nil; gone && entry.Finished != "" {
		if entry.Finished == health.Failed {
			f.Health = health.Health{Error: true, Messages: []string{"the Job failed, and has been removed"}}
		}
		return f
	}
	desired, err := record.Decode(entry.Applied)
	if err == nil {
		err = in.checkClaim(ctx, entry, live)
	}
	if err != nil {
		f.Err = &diff.ObjectError{Ref: entry.Ref, Source: entry.Source, Err: err}
		return f
	}
	in.compare(ctx, &f, entry, desired)
	if live != nil && !f.Missing {
		in.checkHealth(ctx, &f)
		f.Rolling = len(entry.Uses) > 0 && !health.RolledOut(live)
		if !f.Rolling && len(entry.Uses) > 0 {
			entry.Uses = core.ConfigOf(desired)
		}
	}
	return f
}

func (in inspector) checkHealth(ctx context.Context, f *status.Finding) {
	f.Health = health.Of(f.Live, in.Record.Options.IgnoreConditions)
	var err error
	switch f.Pods, err = in.pods(ctx, f.Live); {
	case err != nil:
		f.Err = errors.Join(f.Err, &diff.ObjectError{Ref: f.Ref, Err: err})
		f.Reusable = false
	case f.Pods != nil:
		f.Health = f.Health.With(*f.Pods)
		if !f.Health.Ready() || f.Ref.Is(health.CronJob) { // The end of a trial changes no verdict.
			f.Expires = f.Pods.Expires
		} else if !f.Pods.LivenessDue.IsZero() {
			f.Expires = f.Pods.LivenessDue
		}
	}
}

// read returns an object from the watch. With its kind gone it is missing. In another version it cannot be compared.
func (in inspector) read(ctx context.Context, ref object.Ref) (live *object.Object, unserved bool, err error) {
	live, err = in.view.Live(ctx, ref)
	if !kube.IsNotServed(err) {
		return live, false, err
	}
	live, err = in.view.Find(ctx, ref)
	if live != nil && object.RefOf(live) != ref {
		err = &object.NotServedError{Kind: ref.GVK()}
	}
	return live, true, err
}

func (in inspector) compare(ctx context.Context, f *status.Finding, entry *record.Entry, desired *object.Object) {
	askedForAutoscaler := false
	comparer := *in.comparer
	comparer.Autoscaled = func(ctx context.Context, ref object.Ref) (bool, error) {
		askedForAutoscaler = true
		return in.comparer.Autoscaled(ctx, ref)
	}
	f.Verdict, f.Err = comparer.Judge(ctx, desired, entry.Baseline, f.Live)
	entry.Baseline = f.Baseline
	if !f.Drift.Empty() {
		var landed bool
		if landed, f.Err = holdsAttempt(ctx, &comparer, *entry, f.Live); landed || f.Err != nil {
			f.Drift = diff.Report{}
			f.Added = diff.Report{}
		}
	}
	f.Reusable = !askedForAutoscaler && f.Err == nil
	f.Judged = time.Now()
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

func (in inspector) noteFinished(entry *record.Entry, live *object.Object) {
	if live != nil {
		entry.Finished = health.Outcome(live)
	} else if last := in.view.Departed(entry.Ref); last != nil && last.GetUID() == entry.UID && entry.Finished == "" {
		entry.Finished = health.Outcome(last)
	}
}

// checkClaim fails if another bundle has taken the object. It also finishes the bookkeeping of a correction that was interrupted.
func (in inspector) checkClaim(ctx context.Context, entry *record.Entry, live *object.Object) error {
	if live == nil {
		return nil
	}
	switch mark, marked := object.OwnerOf(live); {
	case marked && mark != in.Facts.Self:
		_, err := in.admit(ctx, record.Desired{Ref: entry.Ref}, live)
		return err
	case marked && len(entry.Attempted) > 0 && core.WasApplied(*entry, entry.Applied):
		entry.UID = live.GetUID()
		entry.Attempted = nil
	}
	return nil
}
