package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/plumbline-gitops/plumbline/agent/forecast"
	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// describe returns the forecast for one step of a plan. finding is the object's verdict before it, if that is known.
func describe(ctx context.Context, p *plan, step diff.Step, finding status.Finding) forecast.Change {
	if step.Action == diff.Deferred && step.Live != nil {
		// Its definition changes first. The present one mostly gives the same answer, and otherwise none.
		step, _ = p.comparer.Step(ctx, step.Item, false)
	}
	c := describeStep(p.Facts.Self, step)
	if slices.ContainsFunc(p.tasks, func(t *task) bool { return t.objected && t.change.Desired.Ref == c.Ref }) {
		c.Reason = "admission refuses it now; the commit changes what may object, and it is checked again after that"
	}
	if p.Purpose == core.Correct {
		c.Reason = "correctDrift undoes its drift"
	}
	// A step knows only git's fields, and not those that diff.strict removes.
	for _, field := range finding.Drift.Fields {
		named := slices.ContainsFunc(c.Fields, func(other diff.Field) bool { return other.Path == field.Path })
		if c.Action == forecast.Update && field.Desired == "" && !named {
			c.Fields = append(c.Fields, field)
		}
	}
	return c
}

func describeStep(self object.Owner, step diff.Step) forecast.Change {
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
		c.Action, c.Reason = forecast.Recreate, "an immutable field changes"
		c.Fields = step.Changes().Fields
		return c
	case step.Predicted == nil:
		c.Reason = "its fields can be compared only once what it needs is in place"
		return c
	}
	c.Fields = step.Changes().Fields
	switch mark, marked := object.OwnerOf(step.Live); {
	case marked && mark != self:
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

func describeDecoration(live, decorated *object.Object) forecast.Change {
	return forecast.Change{
		Ref: object.RefOf(live), Action: forecast.Update, Reason: "by namespaceLabels and namespaceAnnotations",
		Fields: slices.Concat(
			mapChanges("annotations", live.GetAnnotations(), decorated.GetAnnotations()),
			mapChanges("labels", live.GetLabels(), decorated.GetLabels())),
	}
}

func mapChanges(name string, live, desired map[string]string) (fields []diff.Field) {
	quoted := func(m map[string]string, key string) string {
		if value, ok := m[key]; ok {
			return fmt.Sprintf("%q", value)
		}
		return ""
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(live)), maps.Keys(desired))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if from, to := quoted(live, key), quoted(desired, key); from != to {
			fields = append(fields, diff.Field{Path: rule.Pointer{{Text: "metadata"}, {Text: name}, {Text: key}}.String(), Live: from, Desired: to})
		}
	}
	return fields
}
