package apply

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline-gitops/plumbline/agent/forecast"
	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// World holds what the dry runs of all bundles have pretended to write, and nil for what they have
// pretended to delete. Their turns must not overlap. A nil World holds nothing.
type World struct{ objects map[object.ID]*object.Object }

// NewWorld returns a world that is the cluster as it is.
func NewWorld() *World { return &World{objects: map[object.ID]*object.Object{}} }

func (w *World) written(id object.ID) *object.Object {
	if w == nil {
		return nil
	}
	return w.objects[id]
}

func (w *World) definitionOf(kind schema.GroupKind) *object.Object {
	if w == nil {
		return nil
	}
	for id, obj := range w.objects {
		if id.Kind == object.CRD.Kind && obj != nil && object.Defines(obj) == kind {
			return obj
		}
	}
	return nil
}

// write pretends that an owner has applied desired over live, which may be nil.
func (w *World) write(owner object.Owner, desired, live *object.Object) *object.Object {
	obj := desired.DeepCopy()
	owner.Mark(obj)
	obj.SetUID(types.UID("predicted " + object.RefOf(obj).String()))
	if live != nil {
		obj.SetUID(live.GetUID())
	}
	w.objects[object.RefOf(obj).ID()] = obj
	return obj
}

// DryRun is an executor that writes nothing. It takes every hook to succeed and every workload to roll out.
type DryRun struct {
	*Executor
	// Changes lists what the steps so far would have done.
	Changes []forecast.Change
}

// NewDryRun returns a dry run that reads through an executor.
func NewDryRun(e *Executor, world *World) *DryRun {
	e.world = world
	return &DryRun{Executor: e}
}

// Do is Executor.Do.
func (d *DryRun) Do(ctx context.Context, s *core.State, step core.Step) ([]core.Event, error) {
	switch step := step.(type) {
	case core.Apply:
		applied, err := d.apply(ctx)
		return []core.Event{applied}, err
	case core.RunHook:
		return d.runHook(s, step)
	case core.Expire:
		return []core.Event{core.Expired{Ref: step.Ref, Live: s.Facts.Objects[step.Ref.ID()].Live}}, nil
	case core.WriteRelease:
		return []core.Event{core.ReleaseWritten{}}, nil
	case core.DropRelease:
		return []core.Event{core.ReleaseDropped{Name: step.Name}}, nil
	case core.Delete:
		return []core.Event{d.delete(step)}, nil
	}
	events, err := d.Executor.Do(ctx, s, step)
	for _, event := range events {
		switch event := event.(type) {
		case core.Observed:
			d.settle(event)
		case core.Judged:
			assumeHealthy(event.Findings)
		case *core.Planned:
			event.Err = d.unexcused(event)
		}
	}
	return events, err
}

func (d *DryRun) settle(observed core.Observed) {
	for id, seen := range observed {
		if predicted, touched := d.world.objects[id]; touched {
			seen = core.Observation{Live: predicted}
		} else if seen.Live != nil && seen.Live.GetDeletionTimestamp() != nil {
			seen.Live = nil
		}
		seen.Settled = true
		seen.Watched = true
		observed[id] = seen
	}
}

func assumeHealthy(findings status.Findings) {
	for id, f := range findings {
		f.Health = health.Health{}
		f.Rolling = false
		findings[id] = f
	}
}

// unexcused drops the rejections that will be over by the time of the write, because a hook or another bundle brings what is missing.
func (d *DryRun) unexcused(p *core.Planned) error {
	rejections := core.ObjectErrors(p.Err)
	if len(rejections) == 0 || len(d.plan.refused) == 0 {
		return p.Err
	}
	var rest []error
	for _, e := range rejections {
		arriving := d.world.written(object.NamespaceRef(e.Ref.Namespace).ID()) != nil || d.world.definitionOf(e.Ref.GVK().GroupKind()) != nil
		excused := core.HasHooksFirst(p.Operation) && core.HookMayCure(e) || arriving && (kube.IsNotServed(e) || apierrors.IsNotFound(e))
		if !excused {
			rest = append(rest, e)
		}
	}
	return errors.Join(rest...)
}

func (d *DryRun) apply(ctx context.Context) (core.Applied, error) {
	p := d.plan
	applied := core.Applied{Plan: p.Planned, At: time.Now()}
	if p.Err != nil {
		return core.Applied{Plan: p.Planned}, p.Err
	}
	if p.Purpose == core.Definitions { // The server will not have them, so the plan for all objects finds them again.
		return applied, nil
	}
	d.Changes = append(d.Changes, d.namespaceChanges(p)...)
	if p.decoration.Due {
		applied.Decorated = &p.decoration.Wanted
	}
	steps := slices.Clone(p.refused)
	for _, t := range p.tasks {
		steps = append(steps, t.Step)
	}
	findings := p.Facts.Findings
	if p.comparer.Strict && p.Purpose != core.Correct {
		findings = judge(ctx, p.access, core.Judge{Claims: p.claims}).Findings
	}
	for _, step := range slices.Concat(core.InWaves(steps, diff.Step.Ref)...) {
		d.Changes = append(d.Changes, describe(ctx, p, step, findings[step.Ref().ID()]))
		if step.Action != diff.Unchanged {
			d.world.write(p.Facts.Self, step.Desired, step.Live)
		}
	}
	for _, t := range p.tasks {
		if t.Action == diff.Unchanged {
			applied.Results = append(applied.Results, t.change.LeftAlone(p.State, t.Step))
		} else {
			applied.Results = append(applied.Results, t.change.Written(p.State, t.Step, d.world.written(t.Ref().ID()), diff.Baseline{}))
		}
	}
	return applied, nil
}

func (d *DryRun) namespaceChanges(p *plan) []forecast.Change {
	if p.Decorates && p.namespace != nil {
		return []forecast.Change{describeDecoration(p.namespace, p.decoration.Of(p.namespace))}
	}
	ref := object.NamespaceRef(p.Namespace)
	if p.Namespace == "" || d.world.written(ref.ID()) != nil {
		return nil
	}
	d.world.objects[ref.ID()] = ref.Empty()
	return []forecast.Change{{Ref: ref, Action: forecast.Create, Reason: "it is the bundle's namespace"}}
}

func (d *DryRun) runHook(s *core.State, step core.RunHook) ([]core.Event, error) {
	desired, err := objectOfHook(step)
	if err != nil {
		return nil, err
	}
	d.Changes = append(d.Changes, forecast.Change{Ref: step.Hook.Ref, Action: forecast.RunHook, Source: step.Hook.Source, Reason: step.Event})
	live := d.world.write(s.Facts.Self, desired, nil)
	return []core.Event{core.HookStarted{Key: step.Key, Live: live, At: time.Now(), Settled: true}}, nil
}

func (d *DryRun) delete(step core.Delete) (deleted core.Deleted) {
	for _, permit := range step.Permits {
		ref := object.RefOf(permit.Object())
		d.world.objects[ref.ID()] = nil
		deleted = append(deleted, core.Deletion{Permit: permit})
		if permit.Purpose() == gate.Prune {
			d.Changes = append(d.Changes, forecast.Change{Ref: ref, Action: forecast.Prune})
		}
	}
	return deleted
}
