package simulation

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// agent is one process of an agent. It stands in for the scheduler, the poller and the follower of package agent.
type agent struct {
	process
	*cluster
	coordinator *core.Coordinator
	// workers are by bundle. No two repositories have a bundle of one name.
	workers map[string]*worker
	// cache is what its watches have shown. arrives is when each kind's watch has delivered all that is on its way.
	cache    map[string]sighting
	arrives  map[string]time.Time
	inFlight map[string]int
	// polled holds the commit that each repository's assignments come from, and grants each bundle's assignment under a hub.
	polled map[string]*commit
	grants map[string]*assignment
	// lastPoll numbers each repository's newest poll that has ended.
	lastPoll map[string]int
	// deposed is set once its Lease has run out, so that its writes are refused.
	deposed bool
}

// sighting is an object at some resource version. thing is nil if it did not exist.
type sighting struct {
	*thing
	version int
}

// assignment is the core's, with what it was made from.
type assignment struct {
	core.Assignment
	// folder is nil unless the goal is to deploy.
	folder *folder
	basis  basis
	// grant is nil without a hub.
	grant *deployment
}

// worker is one bundle's loop, cut into single steps.
type worker struct {
	agent *agent
	repo  *repo
	name  string
	state core.State
	// assignment is the newest, and current that of the turn.
	assignment, current *assignment
	inbox               []core.Event
	woken, running      bool
	closed              bool
	until               time.Time
	// watching holds the resource version of each object whose change brings a turn, and used those that this turn has read.
	watching map[string]int
	used     map[string]bool
	// writes are those of the last plan.
	writes   []write
	surveyed time.Time
	// wait is how the last turn ended, and outcome what was last reported.
	wait    core.Wait
	outcome *outcome
}

type outcome struct {
	about              *assignment
	at                 time.Time
	status             api.BundleDeploymentStatus
	withdrawn, removed bool
}

// startAgent starts a process from what the cluster has stored.
func (c *cluster) startAgent() {
	a := &agent{
		cluster: c, coordinator: core.NewCoordinator(), workers: map[string]*worker{}, cache: map[string]sighting{},
		arrives: map[string]time.Time{}, inFlight: map[string]int{}, lastPoll: map[string]int{},
		polled: map[string]*commit{}, grants: map[string]*assignment{},
	}
	c.agent = a
	for name, t := range c.things {
		a.cache[name] = sighting{t, t.version}
	}
	for _, r := range c.repos {
		a.coordinator.Loaded(r.name)
		for _, name := range bundlesOf(r) {
			if stored, ok := c.records[ownerOf(r, name)]; ok {
				a.newWorker(r, name, reread(stored))
			}
		}
		a.poll(r, c.lag())
	}
}

func reread(r record.Record) (read record.Record) {
	text, err := json.Marshal(r)
	if err = errors.Join(err, json.Unmarshal(text, &read)); err != nil {
		panic(err)
	}
	return read
}

func bundlesOf(r *repo) []string { return []string{r.name + "-a", r.name + "-b", r.name + "-c"} }

func ownerOf(r *repo, bundle string) object.Owner {
	return object.Owner{Namespace: "system", Repo: r.name, Bundle: bundle}
}

func (a *agent) newWorker(r *repo, name string, stored record.Record) {
	w := &worker{agent: a, repo: r, name: name, watching: map[string]int{}}
	w.state.Facts.Self = ownerOf(r, name)
	w.fold(core.Loaded{Record: stored})
	a.workers[name] = w
	w.announce()
}

// notify sends a change down the watch of its kind. One kind's changes stay in order, and two kinds' do not.
func (a *agent) notify(name string, seen sighting) {
	delay := max(a.lag(), a.arrives[kindOf(name)].Sub(a.now))
	a.arrives[kindOf(name)] = a.now.Add(delay)
	a.inFlight[name]++
	a.after(delay, &a.process, func() {
		a.inFlight[name]--
		a.oracle.stale = true
		a.see(name, seen)
		for _, bundle := range sorted(a.workers) {
			if read, watching := a.workers[bundle].watching[name]; watching && read < seen.version {
				a.workers[bundle].wake()
			}
		}
	})
}

func (a *agent) see(name string, seen sighting) {
	if seen.version > a.cache[name].version {
		a.cache[name] = seen
	}
}

// poll reads a repository, or under a hub its grants. The answer takes a while, and one that is overtaken is dropped.
func (a *agent) poll(r *repo, delay time.Duration) {
	a.after(delay, &a.process, func() {
		began, head, grants := a.now, r.head, a.hub.grantsOf(a.cluster, r)
		down := r.down && a.hub == nil
		order := a.next()
		a.after(a.lag(), &a.process, func() {
			if order < a.lastPoll[r.name] {
				return
			}
			a.lastPoll[r.name] = order
			switch {
			case a.hub != nil:
				a.follow(r, grants)
			case down: // The server never answers.
				a.enforceRecords(r)
				return
			case a.polled[r.name] != head:
				a.assignFrom(r, head)
			}
			a.wakeAll(a.coordinator.Polled(r.name, began))
		})
	})
}

func (a *agent) enforceRecords(r *repo) {
	for _, name := range bundlesOf(r) {
		if w := a.workers[name]; w != nil && w.assignment == nil {
			w.give(&assignment{Assignment: core.Assignment{Version: "record", Paused: r.paused}})
		}
	}
}

// assignmentOf returns a new version, which removes the bundle if f is nil.
func (a *agent) assignmentOf(f *folder, commit string) *assignment {
	next := &assignment{folder: f, Assignment: core.Assignment{Goal: core.Deploy, Version: fmt.Sprint(a.next()), Commit: commit, Account: new("")}}
	switch {
	case f == nil:
		next.Goal, next.Deliberate = core.Remove, true
	case f.defect == invalid:
		next.Invalid = errors.New(string(invalid))
	default:
		next.Options = &bundle.Options{AllowEmpty: true, Force: true, DeleteNamespace: true, CorrectDrift: bundle.CorrectDrift{Enabled: f.corrects}}
		next.Options.Atomic = f.atomic
		if f.dependsOn != "" {
			next.Options.DependsOn = []bundle.Dependency{{Name: f.dependsOn}}
		}
	}
	return next
}

func (a *agent) assignFrom(r *repo, head *commit) {
	a.polled[r.name] = head
	assignments, read := map[string]*assignment{}, head.trueAt(a.now)
	for _, name := range bundlesOf(r) {
		f, w := head.tree[name], a.workers[name]
		if !f.offered(a.cluster) {
			f = nil
		}
		if f != nil && w != nil && w.hasApplied(f) {
			assignments[name] = w.assignment
			continue
		}
		next := a.assignmentOf(f, head.id)
		next.Paused, next.MayPrune, next.basis = r.paused, api.PruneAll, basis{assigned: read, allowed: read}
		assignments[name] = next
	}
	a.assign(r, assignments, nil)
}

// hasApplied reports whether a commit leaves the bundle as it is, so that it keeps its assignment.
func (w *worker) hasApplied(f *folder) bool {
	o := w.outcome
	return o != nil && o.about == w.assignment && o.status.State == api.Ready && o.about.folder != nil && o.about.folder.String() == f.String()
}

// pause passes a GitRepo's pause on without a poll.
func (a *agent) pause(r *repo) {
	for _, name := range bundlesOf(r) {
		if w := a.workers[name]; w != nil && w.assignment != nil {
			next := *w.assignment
			next.Paused = r.paused
			w.give(&next)
		}
	}
}

var forgotten = &assignment{Assignment: core.Assignment{Version: "record", MayPrune: gate.OnlyAnnotated}}

func (a *agent) follow(r *repo, grants map[string]*deployment) {
	assignments, newest := map[string]*assignment{}, &look{}
	for _, d := range grants {
		if d != nil && d.from.seen.After(newest.seen) {
			newest = d.from
		}
	}
	for _, name := range bundlesOf(r) {
		d, before := grants[name], a.grants[name]
		switch {
		case d == nil:
			delete(a.grants, name)
			continue
		case before == nil || before.grant.Generation != d.Generation:
			g := d.Spec.Grant
			next := a.assignmentOf(d.folder, g.Commit)
			if before != nil && before.Issued.Equal(g.Issued.Time) && before.Paused == g.Paused {
				next.Version = before.Version
			}
			next.Paused, next.MayPrune, next.Issued, next.Seen = g.Paused, g.MayPrune, g.Issued.Time, g.Seen.Time
			next.Rollback, next.basis, next.grant = g.Rollback, d.basis, d
			a.grants[name] = next
		}
		if behind := d.folder != nil && d.from.seen.Before(newest.seen) && offerOf(newest.tree[name], a.cluster).Version(api.GitRepoSpec{}, 0) != d.Spec.Grant.Version; behind != a.grants[name].Behind {
			marked := *a.grants[name]
			marked.Behind = behind
			a.grants[name] = &marked
		}
		assignments[name] = a.grants[name]
	}
	a.assign(r, assignments, forgotten)
	a.report(r)
}

func (a *agent) assign(r *repo, assignments map[string]*assignment, rest *assignment) {
	for _, name := range sorted(assignments) {
		if a.workers[name] == nil && assignments[name].Goal != core.Remove {
			a.newWorker(r, name, record.Record{Repo: r.name, Bundle: name})
		}
	}
	for _, name := range bundlesOf(r) {
		if w := a.workers[name]; w != nil {
			w.give(cmp.Or(assignments[name], rest))
		}
	}
}

// report tells the hub of each verdict that is about the present grant.
func (a *agent) report(r *repo) {
	if a.hub == nil || a.deposed {
		return
	}
	for _, name := range bundlesOf(r) {
		switch granted, w := a.grants[name], a.workers[name]; {
		case granted == nil:
		case w == nil:
			a.hub.receive(a.cluster, name, granted.grant, api.BundleDeploymentStatus{Removed: true})
		case w.outcome != nil && w.outcome.about == granted:
			s := w.outcome.status
			s.Removed = w.outcome.removed
			a.hub.receive(a.cluster, name, granted.grant, s)
		}
	}
}

func (a *agent) wakeAll(owners []object.Owner) {
	if len(owners) == 0 {
		return
	}
	woken := map[string]*worker{}
	for _, owner := range owners {
		if w := a.workers[owner.Bundle]; w != nil {
			woken[w.name] = w
		}
	}
	for _, name := range sorted(woken) {
		woken[name].wake()
	}
}

func (w *worker) give(next *assignment) {
	if next == w.assignment {
		return
	}
	w.assignment = next
	w.wake()
	w.agent.wakeAll(w.agent.coordinator.Assign(w.state.Facts.Self, next.Assignment))
}

func (w *worker) wake() {
	if w.closed || w.assignment == nil || w.woken {
		return
	}
	if w.woken = true; !w.running {
		w.later(w.begin)
	}
}

// later lets everybody else run first. Now and then it takes as long as a slow request.
func (w *worker) later(run func()) {
	var delay time.Duration
	if w.agent.rand.IntN(10) == 0 {
		delay = w.agent.lag()
	}
	w.agent.after(delay, &w.agent.process, run)
}

func (w *worker) fold(events ...core.Event) {
	w.state.Facts.Now = w.agent.now
	for _, event := range events {
		w.state, _ = w.state.After(event)
	}
}

func (w *worker) announce() { w.agent.wakeAll(w.agent.coordinator.Update(core.PeerOf(&w.state))) }

func (w *worker) begin() {
	w.woken, w.running, w.current, w.used = false, true, w.assignment, map[string]bool{}
	w.state.Assignment = w.current.Assignment
	w.fold(core.Began{Assignment: w.current.Assignment, Progress: w.agent.coordinator.Progress(w.state.Facts.Self)})
	w.fold(w.inbox...)
	w.inbox, w.surveyed = nil, time.Time{}
	w.later(w.step)
}

// step is one round of the loop. Others can run between choosing a step and carrying it out.
func (w *worker) step() {
	w.announce()
	a, facts := w.agent, w.state.Facts
	_, facts.Stored = a.records[facts.Self]
	facts.Now, facts.Superseded, facts.Coordinator = a.now, w.assignment != w.current, a.coordinator
	switch step := core.Next(w.state.Record, w.state.Assignment, facts).(type) {
	case core.Wait:
		w.later(func() { w.end(step) })
	case core.Note:
		w.fold(step.Events...)
		w.later(w.step)
	default:
		w.later(func() { w.execute(step) })
	}
}

func (w *worker) save() error {
	a, self := w.agent, w.state.Facts.Self
	if a.deposed {
		return errDeposed
	}
	if _, stored := a.records[self]; stored || core.WorthStoring(&w.state.Record) {
		a.records[self] = w.state.Record
	}
	return nil
}

func (w *worker) end(wait core.Wait) {
	a := w.agent
	if !wait.Superseded {
		w.conclude(wait)
	}
	w.running, w.wait, w.until = false, wait, wait.Until
	a.oracle.stale = true
	switch {
	case wait.Removed && w.state.Record.Empty() && w.assignment.Version == w.state.Facts.Version:
		w.closed = true
		delete(a.workers, w.name)
		a.wakeAll(a.coordinator.Remove(w.state.Facts.Self))
	case w.woken:
		w.later(w.begin)
	case !wait.Until.IsZero():
		a.after(wait.Until.Sub(a.now), &a.process, func() {
			if w.until.Equal(wait.Until) && !w.running {
				w.wake()
			}
		})
	}
	a.report(w.repo)
}

func (w *worker) conclude(wait core.Wait) {
	a, s := w.agent, wait.Status.Status()
	if !wait.Brief && w.save() == nil {
		if wait.Withdrawn && w.state.Record.Empty() {
			delete(a.records, w.state.Facts.Self)
		}
		if last := w.outcome; a.verbose && (last == nil || last.about != w.current || fmt.Sprint(last.status.Message, last.status.RetainedStatus) != fmt.Sprint(s.Message, s.RetainedStatus)) {
			a.trace("%s: %s at %s is %s %s %v", a.name, w.name, w.current.Commit, s.State, s.Message, s.RetainedStatus)
		}
		w.outcome = &outcome{about: w.current, at: a.now, status: s, withdrawn: wait.Withdrawn, removed: wait.Removed}
	}
	for _, spared := range wait.Spared {
		a.letGo[nameOf(spared.Ref)] = a.now
		a.trace("%s: %s lets go of %s: %s", a.name, w.name, nameOf(spared.Ref), spared.Reason)
	}
	w.fold(core.Reported{State: s.State})
	w.announce()
	maps.DeleteFunc(w.watching, func(name string, _ int) bool { return !w.used[name] })
}
