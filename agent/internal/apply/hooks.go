package apply

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// objectOfHook returns a hook's object as it is created.
func objectOfHook(step core.RunHook) (*object.Object, error) {
	desired, err := record.Decode(step.Hook.Manifest)
	if err != nil {
		return nil, err
	}
	desired.SetName(step.Hook.Ref.Name)
	if step.Hook.Ref.Is(object.Job) {
		unstructured.RemoveNestedField(desired.Object, "spec", core.TTLField)
	}
	if err := unstructured.SetNestedField(desired.Object, step.Mark, "metadata", "annotations", core.RunAnnotation); err != nil {
		return nil, &diff.ObjectError{Ref: step.Hook.Ref, Source: step.Hook.Source, Err: err}
	}
	return desired, nil
}

// runHook writes a hook's object as if it were new: no rule, and nothing that was there, has a say.
func runHook(ctx context.Context, a access, step core.RunHook) ([]core.Event, error) {
	desired, err := objectOfHook(step)
	if err != nil {
		return nil, err
	}
	t := &task{change: core.Change{Desired: step.Hook.Desired}, patient: true, hook: true}
	t.Item = diff.Item{Desired: desired, Source: step.Hook.Source}
	w := writer{planner: &planner{access: a, comparer: a.comparer(core.Claims{}, nil)}}
	if err := w.replan(ctx, t, false, false); err != nil {
		return nil, err
	}
	if err := w.write(ctx, t); err != nil {
		return nil, err
	}
	return []core.Event{core.HookStarted{Key: step.Key, Live: t.answer, At: time.Now()}}, nil
}

func expire(ctx context.Context, a access, step core.Expire) ([]core.Event, error) {
	expired := core.Expired{Ref: step.Ref}
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		expired.Live, err = a.view.Get(ctx, step.Ref)
		live := expired.Live
		if err != nil || live == nil || live.GetUID() != step.UID || object.At(live.Object, "spec", core.TTLField) != nil {
			return err
		}
		live = live.DeepCopy()
		if err := unstructured.SetNestedField(live.Object, step.Seconds, "spec", core.TTLField); err != nil {
			return err
		}
		expired.Live, err = a.view.Write(ctx, object.Write{Verb: object.Update, Object: live})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("hook %s: setting %s: %w", step.Ref, core.TTLField, err)
	}
	return []core.Event{expired}, nil
}
