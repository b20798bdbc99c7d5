package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// Plan is what applying some objects would do. Making it writes nothing.
type Plan struct {
	diff.Plan
	// Namespace is the release namespace, if it has to be created first.
	Namespace string

	desired []Desired
	// entries holds, for each step, the entry that describes what is live.
	entries []record.Entry
}

// Plan decides how to bring objects into line. On an update every change is dry-run, so that one
// rejected object stops the bundle before anything is written. If only some objects fail, the
// returned plan still holds the steps of the others.
func (b *Bundle) Plan(ctx context.Context, desired []Desired) (Plan, error) {
	b.Cluster.ExpireShapes()
	var plan Plan
	var err error
	if plan.Namespace, err = b.missingNamespace(ctx, desired); err != nil {
		return Plan{}, err
	}
	ids := make([]object.ID, len(desired))
	for i, d := range desired {
		ids[i] = d.Ref.ID()
	}
	neighbours := b.Concerned(ids...)
	all, entries, shared := make([]diff.Item, len(desired)), make([]record.Entry, len(desired)), make([]bool, len(desired))
	err = each(len(desired), func(i int) (err error) {
		all[i], entries[i], err = b.item(ctx, desired[i], plan.Namespace, neighbours)
		// Charts often ship the same definition, and Helm lets the first one have it.
		if _, claimed := errors.AsType[*ClaimedError](err); claimed && desired[i].ChartCRD {
			shared[i] = true
		} else if err != nil {
			return &diff.ObjectError{Ref: desired[i].Ref, Source: desired[i].Source, Err: err}
		}
		return nil
	})
	if err != nil {
		return Plan{}, err
	}
	var items []diff.Item
	for i, d := range desired {
		if !shared[i] {
			items, plan.desired, plan.entries = append(items, all[i]), append(plan.desired, d), append(plan.entries, entries[i])
		}
	}
	var missing []object.ID
	if plan.Namespace != "" {
		missing = append(missing, object.NamespaceRef(plan.Namespace).ID())
	}
	plan.Plan, err = b.Comparer.Plan(ctx, items, missing, b.Record.Installed)
	return plan, b.hintAtDepartures(ctx, err, items)
}

func (b *Bundle) item(ctx context.Context, d Desired, missingNamespace string, neighbours []Neighbour) (item diff.Item, entry record.Entry, err error) {
	item.Source = d.Source
	if item.Desired, err = record.Decode(d.Manifest); err != nil {
		return item, entry, err
	}
	own, held := b.Record.Inventory[d.Ref.ID()]
	switch {
	case missingNamespace != "" && d.Ref.Namespace == missingNamespace:
	case held && own.Ref == d.Ref && own.Applied != nil:
		item.Live, err = b.live(ctx, d.Ref)
	case !held && b.isAbsent(ctx, d.Ref):
		item.Presumed = true
	default:
		item.Live, err = b.Cluster.Find(ctx, d.Ref)
	}
	if err != nil {
		return item, entry, err
	}
	if entry, err = b.admit(ctx, d.Ref.ID(), d.ChartCRD, item.Live, neighbours); err != nil {
		return item, entry, err
	}
	// An object that left git and came back, and is gone by now, is new again.
	if isApplied(entry, d.Manifest) && (item.Live != nil || !own.Retired) {
		item.Baseline, item.Finished = &entry.Baseline, entry.Finished != ""
		return item, entry, nil
	}
	item.Earlier, err = decodeAll(entry.Versions())
	return item, entry, err
}

// isAbsent reports whether a first install may do without reading an object.
func (b *Bundle) isAbsent(ctx context.Context, ref object.Ref) bool {
	if b.Record.Installed {
		return false
	}
	seen, known := b.Cluster.Seen(ctx, ref)
	return known && !seen
}

// hintAtDepartures explains a rejection that is caused by an object which the same commit removes.
func (b *Bundle) hintAtDepartures(ctx context.Context, err error, items []diff.Item) error {
	if err == nil {
		return nil
	}
	neighbours := b.Repository()
	for _, failure := range objectErrors(err) {
		i := slices.IndexFunc(items, func(item diff.Item) bool { return item.Ref() == failure.Ref })
		if i < 0 || failure.Hint != "" || !apierrors.IsInvalid(failure) {
			continue
		}
		for _, n := range neighbours {
			for id, entry := range n.Inventory {
				if id.Kind != failure.Ref.Kind || wantedBy(neighbours, id) != "" {
					continue
				}
				if other, _ := b.live(ctx, entry.Ref); other != nil && diff.Contests(failure, items[i].Desired, other) { // No hint is better than a second error.
					failure.Hint = fmt.Sprintf("%s still holds that value, because pruning comes last; use two commits, and remove it in the first", id)
				}
			}
		}
	}
	return err
}

func wantedBy(neighbours []Neighbour, id object.ID) string {
	for _, n := range neighbours {
		if n.claims(id) {
			return n.Name
		}
	}
	return ""
}

// objectErrors returns the failures inside a joined error.
func objectErrors(err error) (all []*diff.ObjectError) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, e := range joined.Unwrap() {
			all = append(all, objectErrors(e)...)
		}
	} else if one, ok := errors.AsType[*diff.ObjectError](err); ok {
		all = append(all, one)
	}
	return all
}
