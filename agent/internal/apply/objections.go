package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// lifting is how long admission may take to notice a new limit, quota, policy or webhook configuration.
const lifting = 8 * time.Second

var guardKinds = []string{"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}

// rejection is a task's failure. Its Objection is set if admission refused.
type rejection struct {
	core.Refusal
	task *task
	err  *diff.ObjectError
	// lifters are the tasks that may end the refusal.
	lifters []object.Ref
}

// rejections finds, for each failure in err, what the tasks that are still to be written could do about it.
func (p *plan) rejections(ctx context.Context, tasks []*task, err error, leaving []*object.Object) []rejection {
	failures := core.ObjectErrors(err)
	byID := make(map[object.ID]*task, len(tasks))
	steps := make([]diff.Step, len(tasks))
	guards := slices.Clone(leaving)
	for i, t := range tasks {
		byID[t.Ref().ID()] = t
		if steps[i] = t.Step; t.done {
			steps[i].Action = diff.Unchanged
		}
		if t.Live != nil && core.MayGuard(t.Ref()) {
			guards = append(guards, t.Live)
		}
	}
	all := make([]rejection, len(failures))
	_ = each(len(all), func(i int) error { // A failure that cannot be looked into stands as it is.
		r := &all[i]
		r.err = failures[i]
		r.Ref = r.err.Ref
		r.task = byID[r.Ref.ID()]
		if resource, err := p.view.Resource(ctx, r.Ref.GVK()); err == nil && r.task != nil {
			r.Resource = resource.GVR.GroupResource()
			r.Objection = p.comparer.ObjectionIn(ctx, r.err)
		}
		return nil
	})
	if slices.ContainsFunc(all, rejection.byAdmission) {
		guards = append(guards, p.listGuards(ctx)...)
	}
	for i := range all {
		if r := &all[i]; r.byAdmission() {
			r.Guards = guards
			r.Cleared = p.Facts.Way.Cleared
			r.lifters = r.LiftedBy(steps)
		}
	}
	return all
}

func (r rejection) byAdmission() bool { return r.Objection != diff.NoObjection }

// listGuards returns the cluster's webhook configurations and policies. An account that may not list them knows only its own.
func (p *plan) listGuards(ctx context.Context) (guards []*object.Object) {
	for _, kind := range guardKinds {
		listed, _ := p.view.List(ctx, object.Ref{APIVersion: core.AdmissionGroup + "/v1", Kind: kind}, "")
		for i := range listed {
			guards = append(guards, &listed[i])
		}
	}
	return guards
}

// leavingGuards reads the limits, quotas, webhooks and policies that the commit removes.
func (p *plan) leavingGuards(ctx context.Context) (guards []*object.Object) {
	if p.Purpose != core.Check && p.Purpose != core.Objects || p.Facts.Way.Tried {
		return nil
	}
	for _, ref := range core.LeavingGuards(&p.Record, p.claims) {
		if live, _ := p.view.Find(ctx, ref); live != nil { // One that cannot be read cannot pass the gate.
			guards = append(guards, live)
		}
	}
	return guards
}

// deferObjections puts off each task that admission has refused, if the commit changes or removes
// what may have objected. It returns the other failures in err.
func (p *plan) deferObjections(ctx context.Context, tasks []*task, err error) error {
	if err == nil || p.Purpose == core.Correct {
		return err
	}
	leaving := p.leavingGuards(ctx)
	var standing []error
	for _, r := range p.rejections(ctx, tasks, err, leaving) {
		if !r.byAdmission() {
			if !p.deferValid(r, tasks) {
				standing = append(standing, r.err)
			}
			continue
		}
		obstructed := p.noteObstacles(r, leaving)
		relabelled := p.Decorates && r.Ref.Namespace == p.Record.Options.Namespace
		if len(r.lifters) > 0 || obstructed || relabelled || p.Facts.Way.Cleared {
			p.putOff(r)
			continue
		}
		for _, d := range p.Facts.Way.Staying {
			r.err.Hint = fmt.Sprintf("%s has left git, but may still refuse it: %s", d.Ref, d.Reason)
		}
		standing = append(standing, r.err)
	}
	return errors.Join(standing...)
}

// deferValid puts off a task that has failed through no fault of its object, and reports whether it did. Its
// predecessor is still being deleted, or it needs a node port that another task gives up.
func (p *plan) deferValid(r rejection, tasks []*task) bool {
	if r.task == nil {
		return false
	}
	holdsOthers := r.Ref.Is(object.Namespace) || r.Ref.Is(object.CRD)
	if errors.Is(r.err, diff.ErrTerminating) && !holdsOthers {
		r.task.Action = diff.Deferred
		r.task.last = true
		return true
	}
	if !diff.LacksNodePort(r.err) {
		return false
	}
	for _, t := range tasks {
		if t.Action != diff.Update || t.Predicted == nil || t.Ref().GVK() != r.Ref.GVK() {
			continue
		}
		if diff.Contests(r.err, r.task.Desired, t.Live) && !diff.Contests(r.err, r.task.Desired, t.Predicted) {
			r.lifters = append(r.lifters, t.Ref())
		}
	}
	if len(r.lifters) == 0 {
		return false
	}
	p.putOff(r)
	return true
}

// noteObstacles adds to the plan those of the leaving guards that may have refused, and reports whether there are any.
func (p *plan) noteObstacles(r rejection, leaving []*object.Object) (found bool) {
	for _, guard := range leaving {
		if !r.MayComeFrom(guard) {
			continue
		}
		found = true
		if id := object.RefOf(guard).ID(); !slices.Contains(p.Obstacles, id) {
			p.Obstacles = append(p.Obstacles, id)
		}
	}
	return found
}

// putOff has a refused task checked again once its lifters are written.
func (p *plan) putOff(r rejection) {
	r.task.Action = diff.Deferred
	r.task.objected = true
	for _, ref := range r.lifters {
		p.needs[ref.ID()] = true
	}
}

// liftLateObjections is deferObjections for the tasks that were deferred from the start, and so had
// no dry run until now. It reports whether every failure in err may yet be lifted.
func (p *plan) liftLateObjections(ctx context.Context, err error) bool {
	if p.Purpose == core.Correct {
		return false
	}
	all := p.rejections(ctx, p.tasks, err, nil)
	if len(all) == 0 || slices.ContainsFunc(all, func(r rejection) bool { return len(r.lifters) == 0 }) {
		return false
	}
	for _, r := range all {
		p.putOff(r)
	}
	return true
}
