package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
)

// plan is what applying some objects would do. Making it writes nothing.
type plan struct {
	*core.Planned
	planner
	// tasks has one for each of the changes. refused holds the steps that the server rejected.
	tasks   []*task
	refused []diff.Step
	// needs holds the objects that deferred tasks wait for.
	needs map[object.ID]bool
	// decoration is what the namespace had before the plan. namespace is that object, if it was read and exists.
	decoration core.Decoration
	namespace  *object.Object
}

// planner holds what one plan and its writes share.
type planner struct {
	access
	comparer *diff.Comparer
	claims   core.Claims
	// checkCreates is set on an update, where creates are dry-run too.
	checkCreates bool
}

// makePlan decides how to bring objects into line. On an update every change is dry-run, so that one
// rejected object stops the bundle before anything is written.
func makePlan(ctx context.Context, a access, step core.Plan) *plan {
	p := &plan{Planned: &core.Planned{Plan: step}}
	if step.Inheritance != nil {
		if p.Takeover, p.Err = takeOver(ctx, a, step); p.Err != nil {
			return p
		}
		a.Record, _ = core.After(a.Record, p.Takeover) // The plan is for the record as it will be.
	}
	var target []record.Desired
	if step.Operation != nil {
		target = step.Operation.Target()
	}
	p.planner = planner{access: a, comparer: a.comparer(step.Claims, target), claims: step.Claims, checkCreates: a.Record.Installed}
	if p.Err = p.planNamespace(ctx); p.Err == nil && len(step.Objects) > 0 {
		p.Err = p.planObjects(ctx)
	}
	return p
}

func (p *plan) planObjects(ctx context.Context) error {
	p.view.ExpireShapes()
	p.comparer.AskAgain = p.IsForced(&p.Record)
	tasks, err := p.readObjects(ctx)
	if err != nil {
		return err
	}
	items := make([]diff.Item, len(tasks))
	for i, t := range tasks {
		items[i] = t.Item
		if err := core.RefuseReinstall(p.State, p.Operation, t.Desired, t.Live); err != nil && !t.change.Desired.Copy { // A copy holds nothing that was generated.
			return err
		}
	}
	var missing []object.ID
	if p.Namespace != "" {
		missing = append(missing, object.NamespaceRef(p.Namespace).ID())
	}
	steps, err := p.comparer.Plan(ctx, items, missing, p.checkCreates)
	p.needs = steps.Needs
	for i, t := range tasks {
		t.Step = steps.Steps[i]
	}
	failures := []error{p.deferObjections(ctx, tasks, err)}
	for _, t := range tasks {
		t.change = core.NewChange(p.State, t.change.Desired, t.Action, t.change.Before, t.Live)
		t.patient = t.Action == diff.Deferred
		if err := p.permitRecreate(ctx, t); err != nil {
			failures = append(failures, err)
		} else if t.Action != "" {
			p.tasks = append(p.tasks, t)
			p.Changes = append(p.Changes, t.change)
			continue
		}
		p.refused = append(p.refused, t.Step)
	}
	return p.hintAtDepartures(ctx, errors.Join(failures...), tasks)
}

// readObjects returns a task for each object that the bundle may write, with what is live.
func (p *plan) readObjects(ctx context.Context) ([]*task, error) {
	tasks := make([]*task, len(p.Objects))
	warnings := make([]string, len(tasks))
	failures := make([]error, len(tasks))
	_ = each(len(tasks), func(i int) error { // The failures are weighed below, once the definitions are known.
		tasks[i], failures[i] = p.read(ctx, p.Objects[i])
		return nil
	})
	weigh := func(i int) error {
		d, err := p.Objects[i], failures[i]
		if awaitsDefinition(d.Ref, err, tasks) {
			if tasks[i] = p.asLastApplied(d); tasks[i] != nil {
				return nil
			}
		}
		// Charts often ship the same definition, and Helm lets the first one have it.
		if _, claimed := errors.AsType[*core.ClaimedError](err); err == nil || claimed && d.ChartCRD {
			return nil
		}
		failure := &diff.ObjectError{Ref: d.Ref, Source: d.Source, Err: err}
		// Helm would not touch the definition either, so the rest of the chart goes on.
		if _, kept := errors.AsType[*core.KeptDefinitionError](err); kept && p.Purpose != core.Correct {
			warnings[i] = failure.Error()
			return nil
		}
		return failure
	}
	for i := range failures {
		failures[i] = weigh(i)
	}
	p.Warnings = slices.DeleteFunc(warnings, func(warning string) bool { return warning == "" })
	return slices.DeleteFunc(tasks, func(t *task) bool { return t == nil }), errors.Join(failures...)
}

func (p *plan) read(ctx context.Context, d record.Desired) (_ *task, err error) {
	var item diff.Item
	_, held := p.Record.Inventory[d.Ref.ID()]
	switch {
	case p.Namespace != "" && d.Ref.Namespace == p.Namespace:
	case p.TrustsWatch(&p.Record, d.Ref):
		item.Live, err = p.watched(ctx, d.Ref)
	case !held && p.isAbsent(ctx, d.Ref):
		item.Presumed = true
	default:
		item.Live, err = p.view.Find(ctx, d.Ref)
	}
	if err != nil {
		return nil, err
	}
	before, err := p.admit(ctx, d, item.Live)
	if err != nil {
		return nil, err
	}
	return p.newTask(d, before, item)
}

// newTask completes an item that so far says only what is live. before is the entry that describes that.
func (p *plan) newTask(d record.Desired, before record.Entry, item diff.Item) (_ *task, err error) {
	item.Source = d.Source
	if item.Desired, err = record.Decode(d.Manifest); err != nil {
		return nil, err
	}
	own := p.Record.Inventory[d.Ref.ID()]
	// An object that left git and came back, and is gone by now, is new again.
	unchanged := core.WasApplied(before, d.Manifest) && (item.Live != nil || !own.Retired)
	if unchanged && !core.JoinsRelease(&p.Record, p.Operation, d, item.Live) {
		item.Baseline = &before.Baseline
		item.Finished = before.Finished != ""
	} else if item.Earlier, err = decodeAll(before.Versions()); err != nil {
		return nil, err
	}
	if len(p.Facts.Rules) > 0 {
		core.ExcuseDraws(d, item.Desired, item.Earlier)
	}
	return &task{Step: diff.Step{Item: item}, change: core.Change{Desired: d, Before: before}}, nil
}

// isAbsent reports whether a first install may do without reading an object.
func (p *planner) isAbsent(ctx context.Context, ref object.Ref) bool {
	if p.Record.Installed {
		return false
	}
	seen, known := p.view.Seen(ctx, ref)
	return known && !seen
}

// admit returns the entry that describes what is live, if the bundle may write the object.
func (p *planner) admit(ctx context.Context, d record.Desired, live *object.Object) (record.Entry, error) {
	seen := p.sighting(ctx, p.claims, live)
	if seen.Err != nil {
		return record.Entry{}, seen.Err
	}
	admission, err := core.Admit(&p.Record, p.claims, d, seen)
	if err == nil && d.ChartCRD && live != nil {
		err = p.refuseNarrowing(ctx, d, live)
	}
	if err == nil && admission.FromFleet {
		err = release.CheckFleetStopped(ctx, p.cluster.Client, nil)
	}
	return admission.Before, err
}

// refuseNarrowing fails if a definition from crds/ would make the server drop fields that stored objects have.
func (p *planner) refuseNarrowing(ctx context.Context, d record.Desired, live *object.Object) error {
	change, err := core.NewSchemaChange(d, live)
	if change == nil {
		return err
	}
	stored, err := p.view.List(ctx, change.Kind, "")
	if apierrors.IsForbidden(err) {
		stored, err = p.cluster.Client.List(ctx, change.Kind, "")
	}
	if err != nil && !apierrors.IsForbidden(err) && !kube.IsNotServed(err) {
		return err
	}
	return change.Loss(stored, !apierrors.IsForbidden(err))
}

// permitRecreate takes a task that would recreate its object through the gate.
func (p *planner) permitRecreate(ctx context.Context, t *task) error {
	if t.Action != diff.Recreate {
		return nil
	}
	survey, err := newSurveyor(p.access).survey(ctx, t.Live)
	if err != nil {
		return p.comparer.Explain(t.Item, err)
	}
	permit, verdict := core.MayRecreate(p.State, t.change, t.Live, t.Desired, survey)
	if verdict.Outcome != gate.Proven {
		refusal := p.comparer.Redact(t.Immutable, t.Desired, t.Live)
		return &diff.ObjectError{Ref: t.Ref(), Source: t.Source, Err: refusal, Hint: verdict.Reason}
	}
	t.permit = permit
	return nil
}

// hintAtDepartures explains a rejection that is caused by an object which the same commit removes.
func (p *planner) hintAtDepartures(ctx context.Context, err error, tasks []*task) error {
	for _, failure := range core.ObjectErrors(err) {
		i := slices.IndexFunc(tasks, func(t *task) bool { return t.Ref() == failure.Ref })
		if i < 0 || failure.Hint != "" || !apierrors.IsInvalid(failure) {
			continue
		}
		for _, ref := range p.host.Departing(failure.Ref.Kind) {
			other, _ := p.watched(ctx, ref) // No hint is better than a second error.
			if other != nil && diff.Contests(failure, tasks[i].Desired, other) {
				failure.Hint = fmt.Sprintf("%s still holds that value, because pruning comes last; use two commits, and remove it in the first", ref.ID())
			}
		}
	}
	return err
}

func decodeAll(manifests []record.Manifest) ([]*object.Object, error) {
	objects := make([]*object.Object, len(manifests))
	for i, manifest := range manifests {
		var err error
		if objects[i], err = record.Decode(manifest); err != nil {
			return nil, err
		}
	}
	return objects, nil
}
