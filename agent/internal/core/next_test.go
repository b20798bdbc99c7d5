package core

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

var (
	plain      = bundle.Options{}
	correcting = bundle.Options{CorrectDrift: bundle.CorrectDrift{Enabled: true}}
	chart      = bundle.Options{Namespace: "shop", ReleaseName: "web"}
	errDown    = errors.New("the server is down")
)

// expect runs a turn and compares its steps and its end.
func (s *scene) expect(a *actor, want string, inbox ...Event) {
	s.t.Helper()
	if got := s.turn(a, inbox...); got != want {
		s.t.Fatalf("bundle %s:\n got %s\nwant %s\nreason: %v", a.Facts.Self.Bundle, got, want, a.wait.Reason)
	}
}

func (s *scene) says(a *actor, text string) {
	s.t.Helper()
	status := a.wait.Status.Status()
	all := append([]string{status.Message}, status.Warnings...)
	for _, r := range status.RetainedStatus {
		all = append(all, r.Reason)
	}
	if !strings.Contains(strings.Join(all, "\n"), text) {
		s.t.Fatalf("the status says %q, and not %q", all, text)
	}
}

func (s *scene) pass(d time.Duration) { s.now = s.now.Add(d) }

func play(t *testing.T, stories map[string]func(*scene)) {
	for name, story := range stories {
		t.Run(name, func(t *testing.T) { story(newScene(t)) })
	}
}

func TestApplying(t *testing.T) {
	play(t, map[string]func(*scene){
		"only what changed is written, and a second turn does nothing": func(s *scene) {
			a := s.commit("web", "ConfigMap/a", "ConfigMap/b")
			s.expect(a, "render, plan, apply ConfigMap/a ConfigMap/b; Ready")
			s.expect(s.commit("web", "ConfigMap/a", "ConfigMap/b/2"), "render, plan, apply ConfigMap/b; Ready")
			s.expect(a, "Ready")
			s.restart(a)
			s.expect(a, "Ready")
		},
		"the zero assignment keeps what is there": func(s *scene) {
			s.deploy("web", plain, "ConfigMap/a")
			s.expect(s.assign("web", func(a *Assignment) { *a = Assignment{Version: "zero"} }), "Ready")
		},
		"a failure waits for its backoff, which doubles": func(s *scene) {
			s.refuse["apply"] = errDown
			a := s.commit("web", "ConfigMap/a")
			s.expect(a, "render, plan, apply ConfigMap/a; ErrApplied")
			s.expect(a, "ErrApplied")
			s.pass(time.Second)
			s.expect(a, "plan, apply ConfigMap/a; ErrApplied")
			if due := a.wait.Until.Sub(s.now); due != 2*time.Second || !a.wait.Retrying || len(a.Record.Inventory) > 0 {
				s.t.Errorf("the next try is in %s, with the inventory %v", due, a.Record.Inventory)
			}
		},
		"another bundle's apply ends the backoff": func(s *scene) {
			s.refuse["render"] = errDown
			a := s.commit("web", "ConfigMap/a")
			s.expect(a, "render; ErrApplied")
			clear(s.refuse)
			s.deploy("base", plain, "ConfigMap/b")
			s.expect(a, "render, plan, apply ConfigMap/a; Ready")
		},
		"a pause holds a change, and lets go of nothing": func(s *scene) {
			s.deploy("web", plain, "ConfigMap/a")
			a := s.commit("web", "ConfigMap/b")
			a.Assignment.Options.Paused = true
			s.expect(a, "render; OutOfSync Paused")
			s.expect(s.commit("api", "ConfigMap/a"), "render, plan; ErrApplied")
			a = s.commit("web", "ConfigMap/b")
			a.Assignment.Options.Paused = false
			s.expect(a, "render, plan, apply ConfigMap/b; Ready, Waiting ConfigMap/a")
		},
		"an empty render deletes nothing unless that is allowed": func(s *scene) {
			s.deploy("web", plain, "ConfigMap/a")
			s.expect(s.commit("web"), "render, plan; ErrApplied")
			a := s.commit("web")
			a.Assignment.Options.AllowEmpty = true
			s.expect(a, "plan, delete ConfigMap/a; Ready")
		},
		"a grant from before the last one is not followed": func(s *scene) {
			a := s.commit("web", "ConfigMap/a")
			a.Assignment.Issued = s.now
			s.turn(a)
			s.remove("web").Assignment.Issued = s.now.Add(-time.Hour)
			s.expect(a, "OutOfSync Hub")
		},
		"under an older hub the record is enforced, and nothing is deleted": func(s *scene) {
			s.deploy("web", correcting, "ConfigMap/a", "ConfigMap/b")
			a := s.commit("web", "ConfigMap/a")
			a.Assignment.MayPrune = api.PruneNothing
			s.turn(a)
			s.drifted[refOf("ConfigMap/a").ID()] = true
			s.assign("web", func(a *Assignment) { a.Hold = UpgradeNeeded{Side: "hub"} })
			s.expect(a, "plan correction, apply ConfigMap/a; OutOfSync Upgrade, Waiting ConfigMap/b")
			s.says(a, "upgrade the hub")
		},
		"a restart without git turns no failure into Ready": func(s *scene) {
			a := s.deploy("web", plain, "ConfigMap/a")
			s.turn(s.assign("web", func(a *Assignment) { a.Goal, a.Invalid = Deploy, errDown }))
			last := a.wait.Status.Status()
			s.restart(a)
			s.fold(a, Resumed{Status: last, Stored: true})
			s.expect(s.assign("web", func(*Assignment) {}), "ErrApplied")
			s.says(a, errDown.Error())
		},
		"what a lost record had is kept until somebody allows more": func(s *scene) {
			a := s.deploy("web", plain, "ConfigMap/a", "ConfigMap/b")
			last := a.wait.Status.Status()
			a.State = State{Facts: Facts{Self: a.Facts.Self}}
			s.fold(a, Resumed{Status: last})
			s.expect(s.commit("web", "ConfigMap/a"), "render, plan, apply ConfigMap/a; Ready, Kept ConfigMap/b")
		},
		"new labels for the namespace need no render": func(s *scene) {
			s.deploy("web", bundle.Options{Namespace: "shop"}, "ConfigMap/a")
			a := s.commit("web", "ConfigMap/a")
			a.Assignment.Options.NamespaceLabels = map[string]string{"team": "shop"}
			s.expect(a, "plan namespace; Ready")
			s.expect(a, "Ready")
		},
	})
}

func TestNothingBlocks(t *testing.T) {
	drift := func(s *scene) { s.drifted[refOf("ConfigMap/a").ID()] = true }
	play(t, map[string]func(*scene){
		"judging and correcting go on during the bundle's own render": func(s *scene) {
			s.deploy("web", correcting, "ConfigMap/a")
			a := s.commit("web", "ConfigMap/a/2")
			a.slow = true
			drift(s)
			s.expect(a, "render; WaitApplied Applying")
			s.says(a, "missing")
			s.pass(Patience)
			s.expect(a, "plan correction, apply ConfigMap/a; WaitApplied Applying")
			s.expect(a, "plan, apply ConfigMap/a; Ready", s.rendered(a))
		},
		"and while it waits for a slot": func(s *scene) {
			s.deploy("web", correcting, "ConfigMap/a")
			a := s.commit("web", "ConfigMap/a/2")
			a.queued = true
			s.expect(a, "render, plan; WaitApplied Applying")
			if !a.wait.Brief || !a.wait.Soon {
				s.t.Errorf("the wait for a slot is %+v", a.wait)
			}
			drift(s)
			s.pass(Patience)
			s.expect(a, "plan, plan correction, apply ConfigMap/a; WaitApplied Applying")
		},
		"a render that nobody waits for any more is ignored": func(s *scene) {
			a := s.commit("web", "ConfigMap/old")
			a.slow = true
			s.turn(a)
			late := s.rendered(a)
			s.turn(s.commit("web", "ConfigMap/new"))
			s.expect(a, "WaitApplied Applying", late)
		},
		"applying does not wait for another bundle's render, and deleting does": func(s *scene) {
			s.deploy("web", plain, "ConfigMap/a")
			other := s.commit("chart", "ConfigMap/c")
			other.slow = true
			s.turn(other)
			a := s.commit("web", "ConfigMap/b")
			s.expect(a, "render, plan, apply ConfigMap/b; Ready, Waiting ConfigMap/a")
			s.turn(other, s.rendered(other))
			s.expect(a, "delete ConfigMap/a; Ready")
		},
		"a correction that does not last backs off": func(s *scene) {
			a := s.deploy("web", correcting, "ConfigMap/a")
			for range freeCorrections {
				drift(s)
				s.expect(a, "plan correction, apply ConfigMap/a; Ready")
			}
			drift(s)
			s.expect(a, "Modified")
			s.says(a, "backing off")
			s.now = a.wait.Until
			s.expect(a, "plan correction, apply ConfigMap/a; Ready")
			s.pass(2 * truce)
			drift(s)
			s.expect(a, "plan correction, apply ConfigMap/a; Ready")
		},
		"a pause stops corrections": func(s *scene) {
			a := s.deploy("web", correcting, "ConfigMap/a")
			a.Assignment.Paused = true
			drift(s)
			s.expect(a, "Modified")
		},
	})
}

func TestDependencies(t *testing.T) {
	byLabel := &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "data"}}
	for name, c := range map[string]struct {
		dependency bundle.Dependency
		db         string
		state      func(*scene, string)
		want       string
	}{
		"ready":               {bundle.Dependency{Name: "db"}, "db", nil, "render, plan, apply ConfigMap/a; Ready"},
		"by label":            {bundle.Dependency{Selector: byLabel}, "db", nil, "render, plan, apply ConfigMap/a; Ready"},
		"other repository":    {bundle.Dependency{Name: "db"}, "base/db", nil, "render, plan, apply ConfigMap/a; Ready"},
		"unknown":             {bundle.Dependency{Name: "cache"}, "db", nil, "render; ErrApplied"},
		"new commit":          {bundle.Dependency{Name: "db"}, "db", func(s *scene, db string) { s.commit(db, "Secret/b/2") }, "render; WaitApplied Dependency"},
		"new commit there":    {bundle.Dependency{Name: "db"}, "base/db", func(s *scene, db string) { s.commit(db, "Secret/b/2") }, "render; WaitApplied Dependency"},
		"failed":              {bundle.Dependency{Name: "db"}, "db", breakBundle, "render; ErrApplied Dependency"},
		"failure is accepted": {bundle.Dependency{Name: "db", AcceptedStates: []string{"ErrApplied"}}, "db", breakBundle, "render, plan, apply ConfigMap/a; Ready"},
		"leaving":             {bundle.Dependency{Name: "db"}, "db", func(s *scene, db string) { s.remove(db) }, "render; ErrApplied"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.deploy(c.db, bundle.Options{Labels: byLabel.MatchLabels}, "Secret/b")
			if c.state != nil {
				c.state(s, c.db)
			}
			a := s.commit("web", "ConfigMap/a")
			a.Assignment.Options.DependsOn = []bundle.Dependency{c.dependency}
			s.expect(a, c.want)
		})
	}
	t.Run("a chart is not even rendered", func(t *testing.T) {
		s := newScene(t)
		breakBundle(s, "db")
		a := s.commit("web", "ConfigMap/a")
		a.Assignment.Chart = true
		a.Assignment.Options.DependsOn = []bundle.Dependency{{Name: "db"}}
		s.expect(a, "ErrApplied Dependency")
	})
}

func breakBundle(s *scene, name string) {
	s.turn(s.assign(name, func(a *Assignment) { a.Goal, a.Invalid = Deploy, errDown }))
}

func TestAccounts(t *testing.T) {
	for name, c := range map[string]struct {
		ofRepo, inFleetYAML string
		exist               []string
		required            bool
		account, says       string
	}{
		"none":                    {},
		"the default":             {exist: []string{DefaultAccount}, account: DefaultAccount},
		"from fleet.yaml":         {inFleetYAML: "team", exist: []string{"team", DefaultAccount}, account: "team"},
		"the GitRepo overrules":   {ofRepo: "team", inFleetYAML: "admin", exist: []string{"team", "admin"}, account: "team"},
		"missing":                 {ofRepo: "team", says: "does not exist"},
		"required":                {required: true, says: "requires a ServiceAccount"},
		"required, and chosen":    {required: true, inFleetYAML: "admin", exist: []string{"admin"}, says: "does not let a fleet.yaml"},
		"required, and the agent": {required: true, ofRepo: "agent", exist: []string{"agent"}, says: "agent's own"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.accounts = c.exist
			a := s.commit("web", "ConfigMap/a")
			a.Facts.Policy.RequireAccount = c.required
			a.Assignment.Account = &c.ofRepo
			a.Assignment.Options.ServiceAccount = c.inFleetYAML
			s.turn(a)
			s.says(a, c.says)
			if a.Facts.Account != c.account || (len(s.live) == 0) != (c.says != "") {
				t.Errorf("it acts as %q, and has deployed %d objects", a.Facts.Account, len(s.live))
			}
		})
	}
	t.Run("a default that vanishes widens nothing, not even for a new bundle", func(t *testing.T) {
		s := newScene(t)
		s.accounts = []string{DefaultAccount}
		a := s.deploy("web", plain, "ConfigMap/a")
		s.accounts = nil
		s.expect(a, "ErrApplied")
		s.expect(s.commit("api", "ConfigMap/b"), "ErrApplied")
	})
}

func TestHooks(t *testing.T) {
	install := func(s *scene, options bundle.Options, hooks ...record.Hook) *actor {
		a := s.commit("web", "ConfigMap/a")
		*a.Assignment.Options = options
		a.Assignment.Chart = true
		a.hooks = hooks
		return a
	}
	upgrade := func(s *scene, object string, hooks ...record.Hook) *actor {
		a := s.commit("web", object)
		a.Assignment.Chart = true
		a.hooks = hooks
		return a
	}
	atomic := chart
	atomic.Atomic = true
	play(t, map[string]func(*scene){
		"each runs once, in order, across a restart, and none goes before all are done": func(s *scene) {
			a := install(s, chart, hook("ServiceAccount/m", "pre-install", hookSucceeded), hook("Job/m", "pre-install", hookSucceeded), hook("Job/test", "post-install"))
			s.expect(a, "render, check, run ServiceAccount/m, run Job/m; WaitApplied Object")
			s.restart(a)
			s.expect(a, "WaitApplied Object")
			s.finish("Job/m", "Complete")
			s.expect(a, "delete Job/m, delete ServiceAccount/m, plan, apply ConfigMap/a, run Job/test; WaitApplied Object")
			s.finish("Job/test", "Complete")
			s.expect(a, "write release; Ready")
		},
		"a failed one runs again once somebody deletes it": func(s *scene) {
			a := install(s, chart, hook("Job/m", "pre-install"))
			s.turn(a)
			s.finish("Job/m", "Failed")
			s.expect(a, "ErrApplied")
			if a.wait.Retrying {
				s.t.Error("time alone cannot mend a failed hook")
			}
			delete(s.live, refOf("Job/m").ID())
			s.expect(a, "check, run Job/m; WaitApplied Object")
		},
		"one that goes before it has ended is a failure": func(s *scene) {
			a := install(s, chart, hook("Job/m", "pre-install"))
			s.turn(a)
			delete(s.live, refOf("Job/m").ID())
			s.expect(a, "ErrApplied")
			s.says(a, "deleted before it was seen to succeed")
		},
		"one that takes too long is a failure": func(s *scene) {
			a := install(s, chart, hook("Job/m", "pre-install"))
			s.turn(a)
			s.now = a.wait.Until
			s.expect(a, "ErrApplied")
			s.says(a, "timed out after 5m0s")
		},
		"a newer commit waits for the running one, and until that is gone": func(s *scene) {
			migration := hook("Job/m", "pre-upgrade", beforeCreation)
			s.turn(install(s, chart))
			s.turn(upgrade(s, "ConfigMap/a/2", migration))
			a := upgrade(s, "ConfigMap/a/3", migration)
			s.expect(a, "render, check; WaitApplied Object")
			s.change("Job/m", func(job *object.Object) { job.SetFinalizers([]string{metav1.FinalizerDeleteDependents}) })
			s.pass(defaultTimeout)
			s.expect(a, "check, delete Job/m; WaitApplied Object")
			delete(s.live, refOf("Job/m").ID())
			s.expect(a, "check, run Job/m; WaitApplied Object")
		},
		"two bundles that wait for their last runs do not wake each other": func(s *scene) {
			var waiting []*actor
			for _, version := range []string{"1", "2"} {
				for _, name := range []string{"a", "b"} {
					a := s.commit(name, "ConfigMap/"+name+"/"+version)
					a.hooks = []record.Hook{hook("Job/"+name, "pre-install", beforeCreation)}
					s.turn(a)
					waiting = append(waiting, a)
				}
			}
			for _, a := range waiting {
				if s.expect(a, "check; WaitApplied Object"); len(a.woke) > 0 {
					s.t.Errorf("a turn that changed nothing woke %v", a.woke)
				}
			}
		},
		"a stranger's object of that name stays": func(s *scene) {
			s.live[refOf("Secret/m").ID()] = refOf("Secret/m").Empty()
			a := install(s, chart, hook("Secret/m", "pre-install", beforeCreation))
			s.expect(a, "render, check; ErrApplied")
			s.says(a, "is no hook")
		},
		"an object that becomes one is not pruned, also after a restart": func(s *scene) {
			s.turn(install(s, chart))
			a := upgrade(s, "ConfigMap/b", hook("ConfigMap/a", "pre-install"))
			a.Assignment.MayPrune = api.PruneNothing
			s.turn(a)
			s.restart(a)
			a.Assignment.MayPrune = api.PruneAll
			s.expect(a, "Ready")
			if s.live[refOf("ConfigMap/a").ID()] == nil {
				s.t.Error("it was deleted")
			}
		},
		"one takes the name of an object only once the bundle that holds it has let go": func(s *scene) {
			s.deploy("app", plain, "ConfigMap/moved", "ConfigMap/stays")
			a := install(s, chart, hook("ConfigMap/moved", "pre-install", beforeCreation))
			s.expect(a, "render, check; ErrApplied")
			app := s.commit("app", "ConfigMap/stays")
			app.Assignment.Options.DependsOn = []bundle.Dependency{{Name: "web"}}
			s.turn(app)
			s.pass(time.Minute)
			s.expect(a, "check, delete ConfigMap/moved, run ConfigMap/moved, plan, apply ConfigMap/a, write release; Ready")
			s.expect(app, "plan; Ready")
		},
		"atomic returns after a failed one, and does not try again": func(s *scene) {
			s.turn(install(s, atomic))
			a := upgrade(s, "ConfigMap/b", hook("Job/test", "post-upgrade"))
			s.expect(a, "render, plan, apply ConfigMap/b, run Job/test; WaitApplied Object")
			s.finish("Job/test", "Failed")
			s.expect(a, "plan return, delete ConfigMap/b; ErrApplied")
			s.pass(time.Hour)
			s.expect(a, "ErrApplied")
			s.expect(upgrade(s, "ConfigMap/a"), "Ready")
		},
		"atomic does not return over trouble that may pass": func(s *scene) {
			s.turn(install(s, atomic))
			s.refuse["apply"] = &diff.ObjectError{Err: errDown}
			a := upgrade(s, "ConfigMap/b")
			s.expect(a, "render, plan, apply ConfigMap/b; ErrApplied")
			s.refuse["apply"] = &diff.ObjectError{Err: apierrors.NewInvalid(schema.GroupKind{}, "b", nil)}
			s.pass(time.Minute)
			s.expect(a, "plan, apply ConfigMap/b, plan return; ErrApplied")
		},
		"a revert of a half-applied chart renders nothing": func(s *scene) {
			s.turn(install(s, chart))
			s.turn(upgrade(s, "ConfigMap/a/2", hook("Job/test", "post-upgrade")))
			s.expect(upgrade(s, "ConfigMap/a"), "plan, apply ConfigMap/a; Ready")
		},
		"a sealed operation is completed before the next": func(s *scene) {
			s.refuse["write release"] = errDown
			s.expect(install(s, chart), "render, plan, apply ConfigMap/a, write release; ErrApplied")
			clear(s.refuse)
			s.expect(upgrade(s, "ConfigMap/a/2"), "write release, render, plan, apply ConfigMap/a, write release; Ready")
		},
	})
}

func TestMoving(t *testing.T) {
	play(t, map[string]func(*scene){
		"the taker waits until the holder has rendered, and nothing is deleted": func(s *scene) {
			s.deploy("old", plain, "ConfigMap/a", "ConfigMap/b")
			old, taker := s.commit("old", "ConfigMap/b"), s.commit("new", "ConfigMap/a")
			s.expect(taker, "render; WaitApplied Bundle")
			s.expect(old, "render, plan; Ready, Waiting ConfigMap/a")
			s.expect(taker, "plan, apply ConfigMap/a; Ready")
			s.expect(old, "Ready")
		},
		"the first holder keeps an object, and both report the clash": func(s *scene) {
			holder := s.deploy("z", plain, "ConfigMap/a")
			other := s.commit("base/a", "ConfigMap/a")
			s.expect(other, "render, plan; ErrApplied")
			s.says(other, "z of repository shop has it")
			s.expect(holder, "Ready")
			s.says(holder, "both bundle z of repository shop and bundle a define it")
		},
		"of two that want a new object, the first to say so gets it": func(s *scene) {
			first, second := s.commit("z", "ConfigMap/a"), s.commit("a", "ConfigMap/a")
			first.queued = true
			s.turn(first)
			s.expect(second, "render, plan; ErrApplied")
			first.queued = false
			s.expect(first, "plan, apply ConfigMap/a; Ready")
		},
		"a broken bundle may be where an object went": func(s *scene) {
			s.deploy("web", plain, "ConfigMap/a", "ConfigMap/b")
			breakBundle(s, "api")
			a := s.commit("web", "ConfigMap/b")
			s.expect(a, "render, plan; Ready, Waiting ConfigMap/a")
			s.says(a, "bundle api, which is not rendered")
		},
		"another repository gets one poll, which may find that it wants the object": func(s *scene) {
			s.deploy("base/api", plain, "Secret/c")
			s.deploy("web", plain, "ConfigMap/a", "ConfigMap/b")
			a := s.commit("web", "ConfigMap/b")
			s.expect(a, "render, plan, poll; Ready, Waiting ConfigMap/a")
			s.coordinator.Polled("base", s.now.Add(-time.Second))
			s.expect(a, "Ready, Waiting ConfigMap/a")
			other := s.commit("base/api", "Secret/c", "ConfigMap/a")
			s.coordinator.Polled("base", s.now)
			s.expect(a, "Ready, Waiting ConfigMap/a")
			s.expect(other, "render, plan, apply ConfigMap/a; Ready")
			s.expect(a, "Ready")
		},
		"a typo in another repository freezes nobody": func(s *scene) {
			s.deploy("web", plain, "ConfigMap/a", "ConfigMap/b")
			breakBundle(s, "base/api")
			a := s.commit("web", "ConfigMap/b")
			s.turn(a)
			if woken := s.coordinator.Polled("base", s.now); !slices.Contains(woken, a.Facts.Self) {
				s.t.Errorf("the poll wakes %v", woken)
			}
			s.expect(a, "delete ConfigMap/a; Ready")
		},
		"nor does its dead server": func(s *scene) {
			s.deploy("web", plain, "ConfigMap/a", "ConfigMap/b")
			s.coordinator.Expect("base")
			a := s.commit("web", "ConfigMap/b")
			s.turn(a)
			s.pass(Patience)
			s.expect(a, "Ready, Waiting ConfigMap/a")
			s.now = a.wait.Until
			s.expect(a, "delete ConfigMap/a; Ready")
		},
		"a kept claim has nobody polled": func(s *scene) {
			s.deploy("web", plain, "PersistentVolumeClaim/a", "ConfigMap/b")
			s.coordinator.Expect("base")
			s.expect(s.commit("web", "ConfigMap/b"), "render, plan; Ready, Kept PersistentVolumeClaim/a")
		},
		"a move that is reverted half-way is undone": func(s *scene) {
			old := s.deploy("old", plain, "ConfigMap/a", "ConfigMap/b")
			s.commit("old", "ConfigMap/b").queued = true
			s.turn(old)
			s.deploy("new", plain, "ConfigMap/a", "ConfigMap/c")
			s.commit("old", "ConfigMap/a", "ConfigMap/b").queued = false
			s.turn(s.commit("new", "ConfigMap/c"))
			s.turn(old)
			if !old.Facts.Self.Marks(s.live[refOf("ConfigMap/a").ID()]) {
				s.t.Errorf("the object is not back: %q", old.steps)
			}
		},
		"a release keeps its record if another bundle takes its name": func(s *scene) {
			s.deploy("web", chart, "ConfigMap/a")
			taker, a := s.commit("api", "ConfigMap/b"), s.commit("web", "ConfigMap/a")
			*taker.Assignment.Options = chart
			a.Assignment.Options.ReleaseName = "renamed"
			s.refuse["render"] = errDown
			s.turn(taker)
			clear(s.refuse)
			s.expect(a, "render, plan, write release; Ready, Waiting Release/web")
			s.expect(taker, "render, plan, apply ConfigMap/b, write release; Ready")
			s.expect(a, "Ready")
		},
		"and otherwise loses it, once the hub agrees": func(s *scene) {
			s.deploy("web", chart, "ConfigMap/a")
			a := s.commit("web", "ConfigMap/a")
			a.Assignment.Options.ReleaseName = "renamed"
			a.Assignment.MayPrune = api.PruneNothing
			s.expect(a, "render, plan, write release; Ready, Waiting Release/web")
			a.Assignment.MayPrune = api.PruneAll
			s.expect(a, "drop release; Ready")
		},
		"an object moves from a chart into its own dependency": func(s *scene) {
			db := s.deploy("db", plain, "Secret/c")
			s.deploy("web", bundle.Options{DependsOn: []bundle.Dependency{{Name: "db"}}}, "ConfigMap/a", "ConfigMap/b")
			s.commit("db", "Secret/c", "ConfigMap/a")
			web := s.commit("web", "ConfigMap/b")
			web.Assignment.Chart = true
			s.expect(web, "WaitApplied Dependency")
			s.expect(db, "render, plan; ErrApplied")
			s.expect(web, "render; ErrApplied Dependency")
			s.expect(db, "plan, apply ConfigMap/a; Ready")
			s.expect(web, "render, plan; Ready")
		},
		"one that has failed on a clash rests while the holder renders": func(s *scene) {
			holder := s.deploy("base/api", plain, "ConfigMap/a")
			a := s.commit("web", "ConfigMap/a")
			s.turn(a)
			s.commit("base/api", "ConfigMap/b").slow = true
			s.turn(holder)
			s.pass(time.Minute)
			s.expect(a, "WaitApplied Bundle")
			if !a.wait.Until.IsZero() {
				s.t.Errorf("it is due again at %s", a.wait.Until)
			}
		},
	})
}

func TestPruning(t *testing.T) {
	finalize := func(obj *object.Object) { obj.SetFinalizers([]string{"example.com/cleanup"}) }
	play(t, map[string]func(*scene){
		"it goes in the reverse order of writing": func(s *scene) {
			s.deploy("web", plain, "ConfigMap/a", "Deployment/a", "ServiceAccount/a", "Widget/a")
			s.expect(s.remove("web"), "delete Widget/a, delete Deployment/a, delete ConfigMap/a, delete ServiceAccount/a; removed")
		},
		"an operator outlives what it must finalize, in any bundle": func(s *scene) {
			s.deploy("operator", plain, "Deployment/operator")
			s.deploy("web", plain, "Widget/a")
			s.change("Widget/a", finalize)
			operator, web := s.remove("operator"), s.remove("web")
			s.expect(operator, "WaitApplied Bundle")
			s.turn(web)
			s.expect(operator, "withdrawn, Waiting Deployment/operator")
			s.expect(web, "delete Widget/a; withdrawn, Waiting Widget/a")
			s.says(web, "example.com/cleanup")
			delete(s.live, refOf("Widget/a").ID())
			s.expect(web, "removed")
			s.expect(operator, "delete Deployment/operator; removed")
		},
		"a failed deletion holds up no other, and is retried": func(s *scene) {
			s.deploy("web", plain, "ConfigMap/a", "Deployment/a", "Secret/b")
			s.refuse["delete Deployment"] = errDown
			a := s.commit("web", "Secret/b")
			s.expect(a, "render, plan, delete Deployment/a, delete ConfigMap/a; ErrApplied, Delete Deployment/a")
			s.expect(a, "ErrApplied, Delete Deployment/a")
			clear(s.refuse)
			s.now = a.wait.Until
			s.expect(a, "delete Deployment/a; Ready")
		},
		"what a later commit adopted survives its revert": func(s *scene) {
			s.deploy("web", plain, "Secret/b")
			s.live[refOf("ConfigMap/a").ID()] = refOf("ConfigMap/a").Empty()
			s.deploy("web", plain, "Secret/b", "ConfigMap/a")
			s.deploy("web", plain, "Secret/b", "ConfigMap/a/2")
			s.expect(s.commit("web", "Secret/b"), "render, plan; Ready, Kept ConfigMap/a")
		},
		"and so does a copy that came with a bundle's mark": func(s *scene) {
			s.deploy("web", plain, "Secret/b")
			mirror := refOf("Secret/mirror").Empty()
			mirror.SetAnnotations(s.live[refOf("Secret/b").ID()].GetAnnotations())
			fields := metav1.NewFieldsV1(`{"f:metadata":{"f:annotations":{"f:` + object.OwnerAnnotation + `":{}}}}`)
			mirror.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "reflector", Time: new(metav1.NewTime(s.now)), FieldsV1: fields}})
			s.live[refOf("Secret/mirror").ID()] = mirror
			s.deploy("web", plain, "Secret/b", "Secret/mirror")
			s.expect(s.commit("web", "Secret/b"), "render, plan; Ready, Kept Secret/mirror")
		},
		"the owner of another bundle's object stays": func(s *scene) {
			s.deploy("web", plain, "Widget/a", "Secret/b")
			other := s.deploy("api", plain, "Secret/c")
			owner := metav1.OwnerReference{UID: s.live[refOf("Widget/a").ID()].GetUID()}
			s.change("Secret/c", func(obj *object.Object) { obj.SetOwnerReferences([]metav1.OwnerReference{owner}) })
			s.turn(other)
			s.expect(s.commit("web", "Secret/b"), "render, plan; Ready, Kept Widget/a")
		},
		"a namespace stays while a bundle would create it again": func(s *scene) {
			options := bundle.Options{Namespace: "shop", CreateNamespace: true, DeleteNamespace: true}
			s.deploy("web", options, "Namespace/shop", "Namespace/other")
			a := s.commit("web", "Namespace/other")
			*a.Assignment.Options = options
			s.expect(a, "render, plan; Ready, Kept Namespace/shop")
			s.says(a, "the release namespace of bundle")
		},
		"a first install adopts nothing": func(s *scene) {
			s.live[refOf("ConfigMap/a").ID()] = refOf("ConfigMap/a").Empty()
			s.expect(s.commit("web", "ConfigMap/a"), "render, plan; ErrApplied")
		},
		"a namespace that another repository uses stays": func(s *scene) {
			s.deploy("web", bundle.Options{DeleteNamespace: true}, "Namespace/shop")
			s.deploy("base/api", plain, "Secret/b")
			a := s.remove("web")
			s.expect(a, "removed, Kept Namespace/shop")
			s.says(a, "Secret shop/b")
		},
		"and one that is being emptied waits": func(s *scene) {
			s.deploy("web", bundle.Options{DeleteNamespace: true}, "Namespace/shop")
			s.deploy("api", plain, "Secret/b")
			web, other := s.remove("web"), s.remove("api")
			s.turn(other)
			s.expect(web, "withdrawn, Waiting Namespace/shop")
			s.turn(other)
			s.expect(web, "delete Namespace/shop; removed")
		},
		"a rollback deletes what the undone commit created, and not what it moved": func(s *scene) {
			at := func(a *actor, seen time.Time, scope api.PruneScope) *actor {
				a.Assignment.Seen, a.Assignment.MayPrune = seen, scope
				return a
			}
			good, bad := s.now, s.now.Add(time.Hour)
			s.deploy("api", plain, "ConfigMap/moved", "Secret/c")
			s.turn(at(s.commit("web", "Secret/b"), good, ""))
			s.turn(at(s.commit("api", "Secret/c"), bad, ""))
			s.turn(at(s.commit("web", "Secret/b", "ConfigMap/moved", "ConfigMap/new"), bad, ""))
			a := at(s.commit("web", "Secret/b"), good, api.PruneUndoneOnly)
			s.expect(a, "render, plan, delete ConfigMap/new; Ready, Waiting ConfigMap/moved")
		},
	})
}

func TestRemoving(t *testing.T) {
	forgotten := func(a *Assignment) { a.MayPrune = gate.OnlyAnnotated }
	withHooks := func(s *scene) {
		a := s.commit("web", "ConfigMap/a")
		*a.Assignment.Options = chart
		a.hooks = []record.Hook{hook("Job/before", "pre-delete"), hook("Secret/after", "post-delete")}
		s.turn(a)
	}
	play(t, map[string]func(*scene){
		"hooks, objects, hooks, release": func(s *scene) {
			withHooks(s)
			a := s.remove("web")
			s.expect(a, "run Job/before; WaitApplied Object")
			s.finish("Job/before", "Complete")
			s.expect(a, "delete ConfigMap/a, run Secret/after, drop release; removed")
			if !a.Record.Empty() {
				s.t.Errorf("the record still holds %+v", a.Record)
			}
		},
		"a rename runs no hook": func(s *scene) {
			withHooks(s)
			old, renamed := s.remove("web"), s.commit("shop", "ConfigMap/a")
			*renamed.Assignment.Options = chart
			s.turn(old)
			s.turn(renamed)
			s.expect(old, "removed")
		},
		"nor does a move to another agent": func(s *scene) {
			withHooks(s)
			s.change("ConfigMap/a", object.Owner{Namespace: "elsewhere", Repo: "shop", Bundle: "web"}.Mark)
			s.expect(s.remove("web"), "drop release; removed")
		},
		"nor one that comes when the removal is half done": func(s *scene) {
			withHooks(s)
			a := s.remove("web")
			s.turn(a)
			s.finish("Job/before", "Complete")
			s.refuse["delete"] = errDown
			s.turn(a)
			s.deploy("api", plain, "ConfigMap/a")
			s.pass(time.Minute)
			s.expect(a, "drop release; removed")
		},
		"the polls from before a hook do not cover the deletion after it": func(s *scene) {
			withHooks(s)
			s.coordinator.Expect("base")
			a := s.remove("web")
			s.expect(a, "poll; WaitApplied Bundle")
			s.coordinator.Polled("base", s.now)
			s.expect(a, "run Job/before; WaitApplied Object")
			s.pass(time.Minute)
			s.finish("Job/before", "Complete")
			s.expect(a, "poll; withdrawn, Waiting ConfigMap/a")
		},
		"no hook runs while a bundle is broken": func(s *scene) {
			withHooks(s)
			breakBundle(s, "api")
			s.expect(s.remove("web"), "WaitApplied Bundle")
		},
		"a bundle that comes back is not removed further": func(s *scene) {
			withHooks(s)
			s.turn(s.remove("web"))
			s.expect(s.commit("web", "ConfigMap/a"), "Ready")
		},
		"nothing begins before the hub allows it": func(s *scene) {
			withHooks(s)
			a := s.remove("web")
			a.Assignment.MayPrune = api.PruneNothing
			s.expect(a, "WaitApplied Hub")
		},
		"a doubt keeps everything": func(s *scene) {
			s.deploy("web", plain, "ConfigMap/a")
			a := s.remove("web")
			a.Assignment.Hold = Untargeted{}
			s.expect(a, "OutOfSync Source")
		},
		"a repository that renders nothing is taken for an accident": func(s *scene) {
			s.deploy("web", plain, "ConfigMap/a")
			s.deploy("empty", plain)
			a := s.remove("web")
			a.Assignment.Deliberate = false
			s.expect(a, "ErrApplied")
			s.deploy("empty", bundle.Options{AllowEmpty: true})
			s.expect(a, "delete ConfigMap/a; removed")
		},
		"keepResources leaves the objects and their release": func(s *scene) {
			withHooks(s)
			a := s.remove("web")
			a.Assignment.KeepResources = true
			s.expect(a, "removed")
		},
		"a pause does not confirm one that is half done": func(s *scene) {
			s.deploy("web", plain, "ConfigMap/a")
			breakBundle(s, "api")
			a := s.remove("web")
			s.turn(a)
			s.deploy("api", plain, "Secret/b")
			a.Assignment.Paused = true
			s.expect(a, "withdrawn, Waiting ConfigMap/a")
			a.Assignment.Paused = false
			s.expect(a, "delete ConfigMap/a; removed")
		},
		"a kept claim can be released after the hub has forgotten the bundle": func(s *scene) {
			s.deploy("web", plain, "PersistentVolumeClaim/a")
			a := s.remove("web")
			s.expect(a, "removed, Kept PersistentVolumeClaim/a")
			s.change("PersistentVolumeClaim/a", func(claim *object.Object) { claim.SetAnnotations(map[string]string{"plumbline.dev/prune": "true"}) })
			s.expect(s.assign("web", func(a *Assignment) { a.MayPrune = api.PruneNothing }), "withdrawn, Waiting PersistentVolumeClaim/a")
			s.expect(s.assign("web", forgotten), "delete PersistentVolumeClaim/a; removed")
		},
		"what was still waiting then is not deleted for want of a grant": func(s *scene) {
			s.deploy("web", plain, "ConfigMap/a")
			breakBundle(s, "api")
			a := s.remove("web")
			s.turn(a)
			s.turn(s.assign("api", forgotten))
			s.expect(s.assign("web", forgotten), "removed, Kept ConfigMap/a")
		},
		"a bundle that the hub has forgotten is not removed for that": func(s *scene) {
			s.deploy("web", plain, "ConfigMap/a")
			s.expect(s.assign("web", forgotten), "Ready")
		},
	})
}
