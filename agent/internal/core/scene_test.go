package core

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// scene answers the steps of Next with events, as an executor would, so that a table can say which
// steps a turn takes. It knows nothing of applying or comparing: an object is a name and a version.
type scene struct {
	t           *testing.T
	now         time.Time
	coordinator *Coordinator
	actors      map[string]*actor
	live        map[object.ID]*object.Object
	accounts    []string
	// refuse makes each step whose description starts with a key fail. Drifted objects are Modified.
	refuse  map[string]error
	drifted map[object.ID]bool
	serial  int
}

// actor is one bundle of a scene.
type actor struct {
	State
	// git holds its objects and hooks. slow keeps its render from ending, and queued keeps it from getting a slot.
	git          []record.Desired
	hooks        []record.Hook
	slow, queued bool
	stored       bool
	// steps holds what the last turn did, without the reads that every turn makes, and wait is how it ended.
	steps []string
	wait  Wait
	// woke holds the bundles that it woke.
	woke []object.Owner
}

func newScene(t *testing.T) *scene {
	return &scene{
		t: t, now: time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC), coordinator: NewCoordinator(), actors: map[string]*actor{},
		live: map[object.ID]*object.Object{}, refuse: map[string]error{}, drifted: map[object.ID]bool{},
	}
}

// refOf reads "Kind/name", in which a second slash may add a version of the content.
func refOf(name string) object.Ref {
	parts := strings.Split(name, "/")
	ref := object.Ref{APIVersion: "v1", Kind: parts[0], Namespace: "shop", Name: parts[1]}
	switch ref.Kind {
	case "Job":
		ref.APIVersion = "batch/v1"
	case "Deployment":
		ref.APIVersion = "apps/v1"
	case "Widget":
		ref.APIVersion = "example.com/v1"
	case "Namespace":
		ref.Namespace = ""
	}
	return ref
}

func desired(names ...string) (all []record.Desired) {
	for _, name := range names {
		obj := refOf(name).Empty()
		obj.Object["content"] = name
		manifest, _ := record.Encode(obj)
		all = append(all, record.Desired{Ref: refOf(name), Manifest: manifest})
	}
	return all
}

func hook(name, event string, policies ...string) record.Hook {
	return record.Hook{Desired: desired(name)[0], Events: []string{event}, DeletePolicies: policies}
}

func short(ref object.Ref) string { return ref.Kind + "/" + ref.Name }

// bundle returns the one named "repo/bundle", or "bundle" in the repository shop.
func (s *scene) bundle(name string) *actor {
	if s.actors[name] == nil {
		owner := object.Owner{Namespace: "system", Repo: "shop", Bundle: name}
		if repo, bundle, found := strings.Cut(name, "/"); found {
			owner.Repo, owner.Bundle = repo, bundle
		}
		a := &actor{State: State{Record: record.Record{Repo: owner.Repo, Bundle: owner.Bundle}, Facts: Facts{Self: owner}}}
		s.actors[name] = a
		s.coordinator.Loaded(owner.Repo)
		s.coordinator.Update(PeerOf(&a.State))
	}
	return s.actors[name]
}

// assign gives a bundle a new version of its assignment.
func (s *scene) assign(name string, edit func(*Assignment)) *actor {
	a := s.bundle(name)
	s.serial++
	a.Assignment = Assignment{Version: fmt.Sprint(s.serial), Commit: fmt.Sprint("c", s.serial), MayPrune: api.PruneAll}
	edit(&a.Assignment)
	s.coordinator.Assign(a.Facts.Self, a.Assignment)
	return a
}

// commit assigns objects. The options stay as they were.
func (s *scene) commit(name string, objects ...string) *actor {
	options := s.bundle(name).Record.Options
	a := s.assign(name, func(a *Assignment) { a.Goal, a.Options = Deploy, &options })
	a.git = desired(objects...)
	return a
}

func (s *scene) remove(name string) *actor {
	return s.assign(name, func(a *Assignment) { a.Goal, a.Deliberate = Remove, true })
}

// deploy is commit and a turn, which must succeed.
func (s *scene) deploy(name string, options bundle.Options, objects ...string) *actor {
	s.t.Helper()
	a := s.commit(name, objects...)
	*a.Assignment.Options = options
	if s.turn(a); a.wait.Reason != nil {
		s.t.Fatalf("deploying %s: %v", name, a.wait.Reason)
	}
	return a
}

// finish ends a Job with the condition Complete or Failed.
func (s *scene) finish(name, condition string) {
	s.change(name, func(job *object.Object) {
		job.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": condition, "status": "True"}}}
	})
}

func (s *scene) change(name string, edit func(*object.Object)) {
	id := refOf(name).ID()
	s.live[id] = s.live[id].DeepCopy()
	edit(s.live[id])
}

// restart loses a bundle's memory. Its record passes through JSON.
func (s *scene) restart(a *actor) {
	text, _ := json.Marshal(a.Record)
	a.Record = record.Record{}
	if err := json.Unmarshal(text, &a.Record); err != nil {
		s.t.Fatal(err)
	}
	a.Facts = Facts{Self: a.Facts.Self}
}

// fold also checks that an event leaves the state that it is given alone, and tells the truth about the record.
func (s *scene) fold(a *actor, events ...Event) {
	for _, event := range events {
		a.Facts.Now = s.now
		before := a.State
		text, _ := json.Marshal(before.Record)
		next, dirty := before.After(event)
		again, _ := json.Marshal(before.Record)
		changed, _ := json.Marshal(next.Record)
		if string(text) != string(again) || !dirty && string(text) != string(changed) {
			s.t.Fatalf("%T changed a record in place, or without saying so", event)
		}
		a.State = next
	}
}

// turn runs one, and returns its steps and how it ended, as in "plan, apply ConfigMap/a; Ready".
func (s *scene) turn(a *actor, inbox ...Event) string {
	a.steps, a.woke = nil, nil
	s.fold(a, Began{Assignment: a.Assignment, Progress: s.coordinator.Progress(a.Facts.Self)})
	s.fold(a, inbox...)
	for range 500 {
		a.woke = append(a.woke, s.coordinator.Update(PeerOf(&a.State))...)
		facts := a.Facts
		facts.Now, facts.Coordinator = s.now, s.coordinator
		a.stored = a.stored || WorthStoring(&a.Record)
		facts.Stored = a.stored
		switch step := Next(a.Record, a.Assignment, facts).(type) {
		case Note:
			s.fold(a, step.Events...)
		case Wait:
			a.wait = step
			s.fold(a, Reported{State: step.Status.Status().State})
			a.woke = append(a.woke, s.coordinator.Update(PeerOf(&a.State))...)
			return strings.TrimPrefix(strings.Join(a.steps, ", ")+"; "+ending(step), "; ")
		default:
			s.do(a, step)
		}
	}
	s.t.Fatalf("the turn does not end: %q", a.steps[:min(20, len(a.steps))])
	return ""
}

func ending(w Wait) string {
	s := w.Status.Status()
	text := strings.TrimSpace(string(s.State) + " " + string(w.Status.Reason))
	if w.Removed {
		text = "removed"
	} else if w.Withdrawn {
		text = "withdrawn"
	}
	for _, d := range w.Status.Departures {
		text += fmt.Sprintf(", %s %s", d.Fate, short(d.Ref))
	}
	return text
}

func (s *scene) do(a *actor, step Step) {
	if text := describe(step); text != "" {
		a.steps = append(a.steps, text)
		for prefix, err := range s.refuse {
			if strings.HasPrefix(text, prefix) {
				s.fail(a, step, err)
				return
			}
		}
	}
	s.fold(a, s.answer(a, step)...)
}

func (s *scene) fail(a *actor, step Step, err error) {
	switch step := step.(type) {
	case Render:
		s.fold(a, RenderStarted{}, Rendered{Serial: a.Facts.Render.Serial, Err: err})
	case Apply:
		s.fold(a, Applied{Plan: step.Plan}, Failed{err})
	case Delete:
		s.fold(a, Deleted{{Permit: step.Permits[0], Err: err}})
	default:
		s.fold(a, Failed{err})
	}
}

func describe(step Step) string {
	switch step := step.(type) {
	case Render:
		return "render"
	case Plan:
		return []string{"check", "", "plan", "plan return", "plan correction", "plan namespace"}[step.Purpose]
	case Apply:
		text := ""
		for _, c := range step.Plan.Changes {
			if c.Action != diff.Unchanged {
				text += " " + short(c.Desired.Ref)
			}
		}
		if text != "" {
			return "apply" + text
		}
	case RunHook:
		return "run " + short(step.Hook.Ref)
	case Expire:
		return "expire " + short(step.Ref)
	case WriteRelease:
		return "write release"
	case DropRelease:
		return "drop release"
	case Poll:
		return "poll"
	case Delete:
		text := "delete"
		for _, permit := range step.Permits {
			text += " " + short(object.RefOf(permit.Object()))
		}
		return text
	}
	return ""
}

func (s *scene) answer(a *actor, step Step) []Event {
	switch step := step.(type) {
	case ReadAccount:
		return []Event{AccountRead{Exists: slices.Contains(s.accounts, step.Name), AgentsOwn: step.Name == "agent"}}
	case ReadInputs:
		text, _ := json.Marshal([]any{a.git, a.hooks, a.Record.Options.ReleaseName})
		return []Event{InputsRead{Inputs: object.Digest(text)}}
	case Render:
		if a.slow {
			return []Event{RenderStarted{}}
		}
		return []Event{RenderStarted{Paused: a.Record.Options.Paused, Provisional: step.Provisional}, Learned{Secrets: &record.Secrets{}}, s.rendered(a)}
	case ListDeployments:
		return []Event{DeploymentsListed{}}
	case Observe:
		observed := Observed{}
		for _, ref := range step.Refs {
			observed[ref.ID()] = Observation{Live: s.live[ref.ID()], Watched: !step.Fresh}
		}
		return []Event{observed}
	case Plan:
		if a.queued && step.Operation != nil {
			return []Event{Queued{}}
		}
		return []Event{s.plan(a, step)}
	case Apply:
		return []Event{s.apply(a, step.Plan)}
	case RunHook:
		obj := s.write(a, step.Hook.Desired)
		obj.SetAnnotations(merged(obj.GetAnnotations(), map[string]string{RunAnnotation: step.Mark}))
		return []Event{HookStarted{Key: step.Key, Live: obj, At: s.now}}
	case Expire:
		return []Event{Expired{Ref: step.Ref, Live: s.live[step.Ref.ID()]}}
	case WriteRelease:
		return []Event{ReleaseWritten{}}
	case DropRelease:
		return []Event{ReleaseDropped{Name: step.Name}}
	case Judge:
		return []Event{s.judge(a, step)}
	case Survey:
		done := SurveyDone{}
		for _, obj := range step.Objects {
			done[object.RefOf(obj).ID()] = Surveyed{Survey: &gate.Survey{}}
		}
		return []Event{done}
	case Poll:
		return []Event{Polling{Since: s.now}}
	case Delete:
		return []Event{s.delete(step)}
	}
	s.t.Fatalf("no answer to %T", step)
	return nil
}

func (s *scene) rendered(a *actor) Rendered {
	s.serial++
	op := &record.Operation{ID: fmt.Sprint(s.serial), Inputs: a.Facts.Inputs, Commit: a.Assignment.Commit, Event: Install, Desired: a.git, Hooks: a.hooks, Previous: LastGood(&a.Record)}
	if a.Record.Inputs != "" {
		op.Event = Upgrade
	}
	if a.Record.Options.ReleaseName != "" {
		op.Release, op.Revision = new(ReleaseName(&a.Record)), []byte("revision")
	}
	return Rendered{Serial: a.Facts.Render.Serial, Operation: op}
}

func (s *scene) plan(a *actor, step Plan) *Planned {
	p := &Planned{Plan: step}
	for _, d := range step.Objects {
		live := s.live[d.Ref.ID()]
		admission, err := Admit(&a.Record, step.Claims, d, Observation{Live: live})
		if err != nil {
			return &Planned{Plan: step, Err: &diff.ObjectError{Ref: d.Ref, Err: err}}
		}
		action := diff.Update
		if live == nil {
			action = diff.Create
		} else if WasApplied(admission.Before, d.Manifest) && a.Facts.Self.Marks(live) && !s.drifted[d.Ref.ID()] {
			action = diff.Unchanged
		}
		p.Changes = append(p.Changes, NewChange(&a.State, d, action, admission.Before, live))
	}
	return p
}

func (s *scene) apply(a *actor, p *Planned) Applied {
	applied := Applied{Plan: p, At: s.now, Decorated: new(DecorationOf(&a.Record).Wanted)}
	for _, c := range p.Changes {
		step := diff.Step{Action: c.Action, Item: diff.Item{Live: s.live[c.Desired.Ref.ID()], Desired: c.Desired.Ref.Empty(), Baseline: &diff.Baseline{}}}
		if c.Action == diff.Unchanged {
			applied.Results = append(applied.Results, c.LeftAlone(&a.State, step))
		} else {
			applied.Results = append(applied.Results, c.Written(&a.State, step, s.write(a, c.Desired), diff.Baseline{}))
		}
	}
	return applied
}

func (s *scene) write(a *actor, d record.Desired) *object.Object {
	obj := d.Ref.Empty()
	s.serial++
	obj.SetUID(types.UID(fmt.Sprint(s.serial)))
	obj.SetCreationTimestamp(metav1.Time{Time: s.now})
	if old := s.live[d.Ref.ID()]; old != nil {
		obj = old.DeepCopy()
	}
	a.Facts.Self.Mark(obj)
	s.live[d.Ref.ID()] = obj
	delete(s.drifted, d.Ref.ID())
	return obj
}

func (s *scene) judge(a *actor, step Judge) Judged {
	findings := status.Findings{}
	for _, id := range slices.Collect(maps.Keys(a.Record.Inventory)) {
		entry, live := a.Record.Inventory[id], s.live[id]
		switch {
		case entry.Retired || entry.Applied == nil:
		case step.Claims.HandedOver(live):
			findings[id] = status.Finding{Ref: entry.Ref}
		default:
			findings[id] = status.Finding{Ref: entry.Ref, Live: live, Verdict: diff.Verdict{Missing: live == nil || s.drifted[id]}}
		}
	}
	return Judged{Findings: findings}
}

func (s *scene) delete(step Delete) (deleted Deleted) {
	for _, permit := range step.Permits {
		ref := object.RefOf(permit.Object())
		if len(permit.Object().GetFinalizers()) == 0 {
			delete(s.live, ref.ID())
		} else {
			s.change(short(ref), func(obj *object.Object) { obj.SetDeletionTimestamp(&metav1.Time{Time: s.now}) })
		}
		deleted = append(deleted, Deletion{Permit: permit, Live: s.live[ref.ID()]})
	}
	return deleted
}
