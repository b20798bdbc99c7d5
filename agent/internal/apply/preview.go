package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/plumbline-gitops/plumbline/agent/forecast"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// The previews in this file send only reads and dry runs. They change Record as the real thing
// would, so it must never be saved afterwards.

// Arriving reports whether another bundle is about to bring what an object needs: its namespace, or its kind.
type Arriving func(object.Ref) bool

// Preview returns what Advance would do, in that order, and completes the operation in the record.
func (b *Bundle) Preview(ctx context.Context, op *record.Operation, arriving Arriving) ([]forecast.Change, error) {
	b.release = op.Release
	defer func() { b.release = nil }()
	before := hookChanges(op, "pre")
	changes, err := b.previewPlan(ctx, op, func(e *diff.ObjectError) bool {
		return len(before) > 0 && !noHookCures(e) || (kube.IsNotServed(e) || apierrors.IsNotFound(e)) && arriving(e.Ref)
	})
	if err != nil {
		return nil, err
	}
	b.Complete(op)
	return slices.Concat(before, changes, hookChanges(op, "post")), nil
}

// PreviewCorrection returns what correcting these objects would do.
func (b *Bundle) PreviewCorrection(ctx context.Context, drifted []object.ID) ([]forecast.Change, error) {
	return b.previewPlan(ctx, &record.Operation{Desired: b.Recorded(drifted)}, func(*diff.ObjectError) bool { return false })
}

// previewPlan describes a plan. A rejection that is excused will be over by the time of the write.
func (b *Bundle) previewPlan(ctx context.Context, op *record.Operation, excused func(*diff.ObjectError) bool) (changes []forecast.Change, err error) {
	plan, err := b.planOperation(ctx, op)
	failures := objectErrors(err)
	if err != nil && (len(plan.Steps) == 0 || len(failures) == 0) {
		return nil, err
	}
	var rejections []error
	for _, failure := range slices.DeleteFunc(failures, excused) {
		rejections = append(rejections, failure)
	}
	if len(rejections) > 0 {
		return nil, errors.Join(rejections...)
	}
	if plan.Namespace != "" {
		changes = append(changes, forecast.Change{Ref: object.NamespaceRef(plan.Namespace), Action: forecast.Create, Reason: "it is the bundle's namespace"})
	}
	for _, wave := range inWaves(plan.Steps, diff.Step.Ref) {
		for _, step := range wave {
			if step.Action == diff.Deferred && step.Live != nil {
				// Its definition changes first. The present one mostly gives the same answer, and otherwise none.
				step, _ = b.Comparer.Step(ctx, step.Item, false)
			}
			changes = append(changes, b.describe(step))
		}
	}
	return changes, nil
}

func (b *Bundle) describe(step diff.Step) forecast.Change {
	c := forecast.Change{Ref: step.Ref(), Source: step.Source, Action: forecast.Update}
	switch {
	case step.Action == diff.Unchanged:
		c.Action = forecast.LeaveAlone
		return c
	case step.Live == nil:
		c.Action, c.Object = forecast.Create, step.Desired.Object
		return c
	case step.Action == diff.Recreate:
		// No dry run can predict this, so git is compared as it is written.
		step.Action, step.Predicted = diff.Update, step.Desired
		c.Action, c.Reason, c.Fields = forecast.Recreate, "an immutable field changes", step.Changes().Fields
		return c
	case step.Predicted == nil:
		c.Reason = "its fields can be compared only once what it needs is in place"
		return c
	}
	c.Fields = step.Changes().Fields
	switch mark, marked := object.OwnerOf(step.Live); {
	case marked && mark != b.Comparer.Owner:
		c.Action, c.Reason = forecast.HandOver, "from bundle "+mark.Bundle
	case !marked:
		c.Action, c.Reason = forecast.HandOver, "it exists, and belongs to no bundle"
	case equality.Semantic.DeepEqual(content(step.Live), content(step.Predicted)):
		c.Action = forecast.LeaveAlone // Git spells the same object in another way.
	}
	return c
}

// content returns an object without what any write changes.
func content(obj *object.Object) map[string]any {
	obj = obj.DeepCopy()
	for _, field := range []string{"managedFields", "generation", "resourceVersion"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", field)
	}
	return obj.Object
}

func hookChanges(op *record.Operation, phase string) (changes []forecast.Change) {
	for _, h := range hooksAt(op, phase) {
		if op.Runs[h.key].Outcome != health.Complete {
			changes = append(changes, forecast.Change{Ref: h.Ref, Action: forecast.RunHook, Source: h.Source, Reason: h.event})
		}
	}
	return changes
}

// PreviewNamespace returns what DecorateNamespace would do.
func (b *Bundle) PreviewNamespace(ctx context.Context) ([]forecast.Change, error) {
	options := b.Record.Options
	before, due := b.decoration()
	if !due {
		return nil, nil
	}
	c := forecast.Change{Ref: object.NamespaceRef(options.Namespace), Action: forecast.Update, Reason: "by namespaceLabels and namespaceAnnotations"}
	live, err := b.Cluster.Get(ctx, c.Ref)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.Ref, err)
	} else if live == nil {
		return nil, nil
	}
	c.Fields = slices.Concat(
		mapChanges("annotations", live.GetAnnotations(), redecorate(live.GetAnnotations(), before.Annotations, options.NamespaceAnnotations)),
		mapChanges("labels", live.GetLabels(), redecorate(live.GetLabels(), before.Labels, options.NamespaceLabels)))
	if len(c.Fields) == 0 {
		return nil, nil
	}
	return []forecast.Change{c}, nil
}

func mapChanges(name string, live, desired map[string]string) (fields []diff.Field) {
	quoted := func(m map[string]string, key string) string {
		if value, ok := m[key]; ok {
			return fmt.Sprintf("%q", value)
		}
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(redecorate(live, nil, desired))) {
		if from, to := quoted(live, key), quoted(desired, key); from != to {
			fields = append(fields, diff.Field{Path: rule.Pointer{{Text: "metadata"}, {Text: name}, {Text: key}}.String(), Live: from, Desired: to})
		}
	}
	return fields
}

// PreviewRemoval returns the hooks that BeginRemoval and EndRemoval would run, and retires what they would.
func (b *Bundle) PreviewRemoval(ctx context.Context) (before, after []forecast.Change, err error) {
	// BeginRemoval saves the record before the first hook, and that is where it is stopped.
	hooksAhead, stopped := errors.New("hooks are about to run"), *b
	stopped.Save = func(context.Context) error { return hooksAhead }
	CancelRemoval(b.Record)
	if err := stopped.BeginRemoval(ctx); errors.Is(err, hooksAhead) {
		before, after = hookChanges(b.Record.Operation, "pre"), hookChanges(b.Record.Operation, "post")
		b.finish(nil)
	} else if err != nil {
		return nil, nil, err
	}
	b.Record.Release = nil // Without hooks and a release, EndRemoval only retires the namespace.
	_, err = b.EndRemoval(ctx)
	return before, after, err
}

// PreviewPrune returns what Prune would do, once the objects in taken have passed to their new
// bundles. Like Prune, it drops from the inventory what would leave it.
func (b *Bundle) PreviewPrune(ctx context.Context, removed bool, taken map[object.ID]bool) (changes []forecast.Change, err error) {
	retired := slices.DeleteFunc(b.Record.Inventory.Sorted(), func(e record.Entry) bool { return !e.Retired })
	for _, wave := range slices.Backward(inWaves(retired, func(e record.Entry) object.Ref { return e.Ref })) {
		for _, entry := range wave {
			live, err := b.live(ctx, entry.Ref)
			if err != nil {
				return nil, &diff.ObjectError{Ref: entry.Ref, Err: fmt.Errorf("cannot be read: %w", err)}
			}
			d := b.Decide(entry, live, removed, b.Repository())
			if taken[entry.ID()] || d.Fate == status.Delete || d.Fate == status.Released {
				delete(b.Record.Inventory, entry.ID())
			}
			if live != nil && live.GetDeletionTimestamp() == nil && !taken[entry.ID()] {
				action := map[status.Fate]forecast.Action{status.Delete: forecast.Prune, status.Waiting: forecast.Wait, status.Kept: forecast.Keep, status.Released: forecast.Keep}[d.Fate]
				changes = append(changes, forecast.Change{Ref: entry.Ref, Action: action, Reason: d.Reason})
			}
		}
	}
	return changes, nil
}
