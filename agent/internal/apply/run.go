package apply

import (
	"bytes"
	"context"
	"slices"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// task is a step on its way.
type task struct {
	diff.Step
	desired Desired
	// entry describes what was live before. held is the bundle's own entry from then, if it had one.
	entry   record.Entry
	held    *record.Entry
	arrival record.Arrival
	// patient is set when something that the object needs has only just been written.
	patient bool
	hook    bool
	// uncertain is set while a write may have happened without an answer.
	uncertain bool
	done      bool
	answer    *object.Object
}

// Run carries out a plan, and notes in the record whatever happened, also when it fails.
// It saves the record before its first write. Saving it afterwards is up to the caller.
func (b *Bundle) Run(ctx context.Context, plan Plan) error {
	var tasks []*task
	for i, step := range plan.Steps {
		if step.Action != "" { // A step without an action failed when it was planned.
			tasks = append(tasks, &task{Step: step, desired: plan.desired[i], entry: plan.entries[i], patient: step.Action == diff.Deferred})
		}
	}
	for _, t := range tasks {
		b.noteIntent(t)
	}
	defer func() {
		for _, t := range tasks {
			b.noteOutcome(t)
		}
	}()
	if plan.Namespace != "" {
		b.Record.Namespace, b.Record.Decorated = &record.Created{Name: plan.Namespace}, record.Decoration{}
	}
	if plan.Writes() || plan.Namespace != "" {
		if err := b.Save(ctx); err != nil {
			return err
		}
	}
	if err := b.prepareNamespace(ctx, plan.Namespace); err != nil {
		return err
	}

	// What others need goes first. Then they are checked, and only then is the rest written.
	needed := slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return !plan.Needs[t.Ref().ID()] })
	if err := b.writeAll(ctx, needed, plan.CheckCreates); err != nil {
		return err
	}
	if err := b.DecorateNamespace(ctx); err != nil { // It may be one of the objects just written.
		return err
	}
	rest := slices.DeleteFunc(slices.Clone(tasks), func(t *task) bool { return t.done })
	if err := each(len(rest), func(i int) error { return b.resolve(ctx, rest[i], plan.CheckCreates) }); err != nil {
		return err
	}
	items := make([]diff.Item, len(rest))
	for i, t := range rest {
		items[i] = t.Item
	}
	return b.hintAtDepartures(ctx, b.writeAll(ctx, rest, plan.CheckCreates), items)
}

func (b *Bundle) writeAll(ctx context.Context, tasks []*task, checkCreates bool) error {
	for _, wave := range inWaves(tasks, func(t *task) object.Ref { return t.desired.Ref }) {
		err := each(len(wave), func(i int) error {
			if err := b.resolve(ctx, wave[i], checkCreates); err != nil {
				return err
			}
			return b.write(ctx, wave[i])
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Bundle) noteIntent(t *task) {
	id := t.desired.Ref.ID()
	if own, ok := b.Record.Inventory[id]; ok {
		t.held = &own
	}
	if t.arrival = b.arrival(t); t.Action == diff.Unchanged {
		return
	}
	intent := t.entry
	if intent.Applied == nil {
		intent.Ref = t.desired.Ref
	}
	if t.held == nil {
		// Until the write, the object is not this bundle's to judge or to prune.
		intent = record.Entry{Ref: t.desired.Ref, Source: t.desired.Source, Attempted: t.entry.Versions(), Uses: t.entry.Uses}
	}
	if !slices.ContainsFunc(intent.Attempted, func(m record.Manifest) bool { return bytes.Equal(m, t.desired.Manifest) }) {
		intent.Attempted = append(slices.Clip(intent.Attempted), t.desired.Manifest)
	}
	intent.Retired, intent.DeletePolicies, intent.Unproven, intent.Arrival = false, nil, false, t.arrival
	b.Record.Inventory[id] = intent
}

// arrival is zero where the cluster cannot tell whether an earlier commit has the object too.
func (b *Bundle) arrival(t *task) record.Arrival {
	from := b.neighbourOn(t.Live)
	switch {
	case t.held != nil && (from == "" || b.Seen.IsZero()):
		return t.held.Arrival
	case b.Seen.IsZero() || from == "" && (t.Live != nil || !b.Record.Installed):
		return record.Arrival{}
	}
	return record.Arrival{Seen: b.Seen, From: from}
}

func (b *Bundle) noteOutcome(t *task) {
	id := t.desired.Ref.ID()
	entry := t.entry
	switch {
	case t.answer != nil:
		entry = record.Entry{
			UID: t.answer.GetUID(), Applied: t.desired.Manifest, Baseline: t.BaselineFrom(t.answer),
			Finished: health.Outcome(t.answer), Uses: configOf(t.Desired),
		}
		if t.Action == diff.Update && t.Live != nil {
			entry.Uses = sortedIDs(slices.Concat(entry.Uses, t.entry.Uses, configOf(t.Live)))
		}
	case t.Action == diff.Unchanged:
		if entry.Baseline, entry.Attempted = *t.Baseline, nil; t.Live != nil && b.Comparer.Owner.Marks(t.Live) {
			entry.UID = t.Live.GetUID()
		}
	case t.uncertain:
		return
	case t.held == nil:
		delete(b.Record.Inventory, id)
		return
	default:
		b.Record.Inventory[id] = *t.held
		return
	}
	entry.Ref, entry.Source, entry.ChartCRD, entry.Retired, entry.Arrival = t.desired.Ref, t.desired.Source, t.desired.ChartCRD, false, t.arrival
	b.Record.Inventory[id] = entry
}
