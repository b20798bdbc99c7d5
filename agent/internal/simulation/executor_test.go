package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// This file stands in for package apply. It reads from a watch where that does, and from the server where that does.

var (
	errDeposed  = errors.New("the Lease has run out")
	errNoAnswer = errors.New("the API server did not answer")
	errConflict = errors.New("the object has changed")
)

func manifestOf(name string, content int) record.Desired {
	return record.Desired{Ref: refOf(name), Manifest: fmt.Appendf(nil, `{"name":%q,"content":%d}`, name, content)}
}

func contentOf(manifest record.Manifest) int {
	var decoded struct{ Content int }
	if err := json.Unmarshal(manifest, &decoded); err != nil {
		panic(err)
	}
	return decoded.Content
}

// objectOf returns what a manifest stands for. Each version of the operator mounts another ConfigMap.
func objectOf(d record.Desired) *object.Object {
	obj := d.Ref.Empty()
	if nameOf(d.Ref) == operator {
		mounted := map[string]any{"name": refOf(configMaps[contentOf(d.Manifest)-1]).Name}
		obj.Object["spec"] = map[string]any{"containers": []any{}, "configMap": mounted}
	}
	return obj
}

func (w *worker) watch(name string) *thing {
	seen := w.agent.cache[name]
	w.watching[name], w.used[name] = seen.version, true
	return seen.thing
}

// answer ends a step, and goes on with the turn.
func (w *worker) answer(err error, events ...core.Event) {
	w.fold(events...)
	if err != nil {
		w.fold(core.Failed{Err: err})
	}
	w.later(w.step)
}

func (w *worker) execute(step core.Step) {
	a := w.agent
	if step.Writes() {
		if err := w.save(); err != nil {
			w.answer(err)
			return
		}
	}
	switch step := step.(type) {
	case core.ReadAccount:
		w.answer(nil, core.AccountRead{})
	case core.ReadInputs:
		w.answer(nil, core.InputsRead{Inputs: w.current.folder.String()})
	case core.ListDeployments:
		w.answer(nil, core.DeploymentsListed{})
	case core.Render:
		w.render()
	case core.Observe:
		observed := core.Observed{}
		for _, ref := range step.Refs {
			t := a.things[nameOf(ref)]
			if !step.Fresh {
				t = w.watch(nameOf(ref))
			}
			seen := w.observation(step.Claims, t)
			seen.Watched = !step.Fresh
			observed[ref.ID()] = seen
		}
		w.answer(nil, observed)
	case core.Plan:
		w.answer(nil, w.plan(step))
	case core.Apply:
		applied := core.Applied{Plan: step.Plan, Results: make([]core.Result, len(step.Plan.Changes))}
		w.later(func() { w.apply(applied, 0) })
	case core.RunHook:
		w.later(func() { w.runHook(step) })
	case core.Judge:
		w.answer(nil, w.judge(step.Claims))
	case core.Survey:
		done := core.SurveyDone{}
		for _, obj := range step.Objects {
			done[object.RefOf(obj).ID()] = core.Surveyed{Survey: w.survey(obj)}
		}
		w.answer(nil, done)
	case core.Poll:
		for _, r := range a.repos {
			if r != w.repo {
				a.poll(r, a.lag())
			}
		}
		w.answer(nil, core.Polling{Since: a.now})
	case core.Delete:
		w.later(func() { w.deleteAll(step.Permits, nil) })
	default:
		panic(fmt.Sprintf("the simulation has no answer to %T", step))
	}
}

func (w *worker) render() {
	a, f := w.agent, w.current.folder
	op := &record.Operation{ID: fmt.Sprint(a.next()), Inputs: w.state.Facts.Inputs, Commit: w.current.Commit, Event: core.Install}
	if core.IsUpgrade(&w.state.Record, false, false) {
		op.Event = core.Upgrade
	}
	for _, name := range sorted(f.objects) {
		op.Desired = append(op.Desired, manifestOf(name, f.objects[name]))
	}
	if f.hook != "" {
		policies := []string{"before-hook-creation"}
		if f.hook == "Job/seed" {
			policies = append(policies, "hook-succeeded")
		}
		hook := record.Desired{Ref: refOf(f.hook), Manifest: fmt.Appendf(nil, `{"name":%q,"event":%q,"fails":%t}`, f.hook, f.event, f.defect == failing)}
		op.Hooks = []record.Hook{{Desired: hook, Events: []string{f.event, f.event + "-install", f.event + "-upgrade"}, DeletePolicies: policies}}
	}
	if f.atomic {
		op.Previous = core.LastGood(&w.state.Record)
	}
	rendered := core.Rendered{Serial: w.state.Facts.Render.Serial, Operation: op}
	if f.defect == unrenderable {
		rendered.Operation, rendered.Err = nil, errors.New(string(unrenderable))
	}
	a.after(a.lag(), &a.process, func() {
		w.inbox = append(w.inbox, rendered)
		w.wake()
	})
	w.answer(nil, core.RenderStarted{})
}

func (w *worker) observation(claims core.Claims, t *thing) core.Observation {
	seen := core.Observation{Live: t.live()}
	if mark, foreign := claims.Foreign(seen.Live); foreign {
		seen.ClaimedElsewhere = w.agent.records[mark].Inventory.Claims(refOf(t.name).ID())
	}
	return seen
}

// write is one change of a plan, with the object as it was read.
type write struct {
	change core.Change
	live   *thing
	permit gate.Permit
}

func (w *worker) plan(step core.Plan) *core.Planned {
	p := &core.Planned{Plan: step}
	w.writes = nil
	for _, d := range step.Objects {
		name := nameOf(d.Ref)
		t := w.agent.things[name]
		if step.TrustsWatch(&w.state.Record, d.Ref) {
			t = w.watch(name)
		}
		next, err := w.planOne(step.Claims, d, t)
		if step.Operation != nil && step.Purpose != core.Return && w.current.folder.defect == rejected {
			err = errors.New(string(rejected))
		}
		if err != nil {
			p.Err = errors.Join(p.Err, &diff.ObjectError{Ref: d.Ref, Err: err})
			continue
		}
		w.writes, p.Changes = append(w.writes, next), append(p.Changes, next.change)
	}
	return p
}

func (w *worker) planOne(claims core.Claims, d record.Desired, t *thing) (write, error) {
	admission, err := core.Admit(&w.state.Record, claims, d, w.observation(claims, t))
	action := diff.Update
	switch {
	case err != nil:
		return write{}, err
	case t == nil:
		action = diff.Create
	case t.terminating():
		return write{}, diff.ErrTerminating
	case t.content != contentOf(d.Manifest) && t.name == database:
		action = diff.Recreate
	case t.content == contentOf(d.Manifest) && t.mark == w.state.Facts.Self && core.WasApplied(admission.Before, d.Manifest):
		action = diff.Unchanged
	}
	next := write{change: core.NewChange(&w.state, d, action, admission.Before, t.live()), live: t}
	if action == diff.Recreate {
		var verdict gate.Verdict
		if next.permit, verdict = core.MayRecreate(&w.state, next.change, t.object, d.Ref.Empty(), w.survey(t.object)); verdict.Outcome != gate.Proven {
			return write{}, errors.New(verdict.Reason)
		}
	}
	return next, nil
}

// apply sends the writes from the i-th on, each in a step of its own.
func (w *worker) apply(applied core.Applied, i int) {
	a := w.agent
	if i == len(w.writes) {
		if applied.Plan.Purpose == core.Correct && applied.Plan.Err != nil {
			w.answer(applied.Plan.Err, applied)
			return
		}
		applied.At = a.now
		w.answer(nil, applied)
		return
	}
	next, c := w.writes[i], w.writes[i].change
	name := nameOf(c.Desired.Ref)
	var err error
	if c.Action != diff.Unchanged && a.things[name] != next.live { // The server answers with a conflict.
		next, err = w.planOne(applied.Plan.Claims, c.Desired, a.things[name])
	}
	step := diff.Step{Action: next.change.Action, Item: diff.Item{Live: next.live.live(), Desired: objectOf(c.Desired), Baseline: &diff.Baseline{}}}
	switch {
	case err != nil:
	case step.Action == diff.Unchanged:
		applied.Results[i] = c.LeftAlone(&w.state, step)
	default:
		if step.Action == diff.Recreate {
			err = next.permit.Delete(context.Background(), w)
		}
		if err == nil {
			err = w.put(name, contentOf(c.Desired.Manifest), "")
		}
		if applied.Results[i].Uncertain = true; err == nil {
			applied.Results[i] = c.Written(&w.state, step, a.things[name].object, diff.Baseline{})
		}
	}
	if err != nil {
		w.answer(&diff.ObjectError{Ref: c.Desired.Ref, Err: err}, applied)
		return
	}
	w.later(func() { w.apply(applied, i+1) })
}

// send makes one request that changes an object. One that gets no answer may have taken effect.
func (w *worker) send(name string, change func()) error {
	a := w.agent
	a.requests++
	switch {
	case a.deposed:
		return errDeposed
	case a.failures > 0:
		if a.failures--; a.rand.IntN(2) == 0 {
			change()
		}
		return errNoAnswer
	}
	change()
	if t := a.things[name]; t != nil {
		a.see(name, sighting{t, t.version})
	}
	return nil
}

func (w *worker) put(name string, content int, run string) error {
	a := w.agent
	return w.send(name, func() {
		t := a.create(name)
		t.restored = a.tampered[name]
		if old := a.things[name]; old != nil {
			t = *old
		}
		t.done = t.done && t.content == content
		t.content, t.mark, t.run, t.replaced = content, w.state.Facts.Self, run, false
		t.fails = w.current.folder != nil && w.current.folder.defect == failing
		a.trace("%s: %s writes %s@%d %s", a.name, w.name, name, content, run)
		a.put(t)
		delete(a.tampered, name)
	})
}

func (w *worker) runHook(step core.RunHook) {
	name := nameOf(step.Hook.Ref)
	if seen := w.state.Facts.Objects[step.Hook.Ref.ID()]; seen.Live != w.agent.things[name].live() {
		w.answer(errConflict)
	} else if err := w.put(name, 1, step.Mark); err != nil {
		w.answer(err)
	} else {
		w.answer(nil, core.HookStarted{Key: step.Key, Live: w.agent.things[name].object, At: w.agent.now})
	}
}

func (w *worker) deleteAll(permits []gate.Permit, deleted core.Deleted) {
	permit := permits[len(deleted)]
	d := core.Deletion{Permit: permit, Err: permit.Delete(context.Background(), w)}
	d.Stale = errors.Is(d.Err, errConflict)
	if d.Stale || d.Err == nil && permit.Lingers() {
		d.Live = w.agent.things[nameOf(object.RefOf(permit.Object()))].live()
	}
	if deleted = append(deleted, d); len(deleted) == len(permits) {
		w.answer(nil, deleted)
	} else {
		w.later(func() { w.deleteAll(permits, deleted) })
	}
}

// Delete implements gate.Server.
func (w *worker) Delete(_ context.Context, live *object.Object, propagation metav1.DeletionPropagation) error {
	a, name := w.agent, nameOf(object.RefOf(live))
	t, orphan := a.things[name], propagation == metav1.DeletePropagationOrphan
	switch {
	case t == nil:
		return nil
	case t.object != live:
		return errConflict
	}
	return w.send(name, func() {
		a.trace("%s: %s deletes %s", a.name, w.name, name)
		a.oracle.checkDeletion(deletion{cluster: a.cluster, repo: w.repo, bundle: w.name, folder: w.current.folder, basis: w.current.basis, thing: t, orphan: orphan, surveyed: w.surveyed})
		a.delete(name, orphan)
	})
}

func (w *worker) survey(live *object.Object) *gate.Survey {
	name := nameOf(object.RefOf(live))
	if w.surveyed.IsZero() {
		w.surveyed = w.agent.now
	}
	survey := &gate.Survey{BuiltIn: name != widget}
	for _, claim := range data {
		if t := w.agent.things[claim]; t != nil {
			found := gate.Data{Live: t.object}
			if t.ownedBy != 0 {
				found.Owners = []gate.Owner{{Kind: refOf(database).GVK().GroupKind(), UID: uidOf(t.ownedBy)}}
			}
			survey.Data = append(survey.Data, found)
		}
	}
	if lost := gate.Casualty(gate.Request{Live: live, Survey: survey}); lost != nil {
		w.watch(nameOf(object.RefOf(lost)))
	}
	return survey
}

func (w *worker) judge(claims core.Claims) core.Judged {
	judged, self := core.Judged{Findings: status.Findings{}, Entries: record.Inventory{}}, w.state.Facts.Self
	for id, entry := range w.state.Record.Inventory {
		if entry.Retired || entry.Applied == nil {
			continue
		}
		t := w.watch(nameOf(entry.Ref))
		f := status.Finding{Ref: entry.Ref, Live: t.live()}
		switch {
		case claims.HandedOver(f.Live):
			judged.Findings[id] = status.Finding{Ref: entry.Ref}
			continue
		case t == nil || t.mark == object.Owner{}:
		case t.mark != self:
			_, f.Err = core.Admit(&w.state.Record, claims, record.Desired{Ref: entry.Ref}, w.observation(claims, t))
		case len(entry.Attempted) > 0 && core.WasApplied(entry, entry.Applied):
			entry.UID, entry.Attempted = uidOf(t.uid), nil
			judged.Entries[id] = entry
		}
		if f.Err == nil { // Drift is reported as absence, because only package diff can describe it.
			last := len(entry.Attempted) - 1
			f.Missing = t == nil || t.terminating() || t.content != contentOf(entry.Applied) && (last < 0 || t.content != contentOf(entry.Attempted[last]))
			f.Health.Transitioning = !f.Missing && t.name == operator && !t.done
			f.Rolling = f.Health.Transitioning
			if !f.Missing && !f.Rolling && len(entry.Uses) > 1 {
				entry.Uses = core.ConfigOf(objectOf(record.Desired{Ref: entry.Ref, Manifest: entry.Applied}))
				judged.Entries[id] = entry
			}
		}
		judged.Findings[id] = f
	}
	return judged
}
