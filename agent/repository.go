package agent

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// repository holds the workers of one repository. A poller or a follower gives them their assignments.
type repository struct {
	agent *agent
	name  string
	board status.Board
	log   *slog.Logger
	ctx   context.Context
	// changed is called after each turn, and must not block.
	changed func()
	// pollAsked says that a deletion in another repository waits for a poll of this one.
	pollAsked signal
	// turns counts the turns and the jobs that are running.
	turns sync.WaitGroup

	// The scheduler's lock guards the rest.
	workers map[string]*worker
	// urgent counts the workers with work that follows from a commit.
	urgent int
	// pollSince is the earliest start of a poll that counts for those deletions.
	pollSince time.Time
}

// openRepository loads the records, and with a view the last statuses. The workers take turns from
// their first assignment until ctx ends.
func (a *agent) openRepository(ctx context.Context, name string, view *kube.View, changed func()) (*repository, error) {
	r := &repository{
		agent: a, name: name, log: a.Log.With("repo", name), ctx: ctx, changed: changed, pollAsked: newSignal(), workers: map[string]*worker{},
		board: status.Board{Namespace: a.Namespace, Repo: name, Cluster: a.Cluster.Name},
	}
	records, err := record.LoadAll(ctx, a.client, a.Namespace, name)
	if err != nil {
		return nil, err
	}
	for bundle, loaded := range records {
		r.workers[bundle] = r.newWorker(bundle, loaded)
	}
	if view != nil {
		published, err := r.board.Published(ctx, view)
		if err != nil {
			return nil, err
		}
		for bundle, last := range published {
			r.worker(bundle).resume(last)
		}
		if err := r.resumeRemoved(ctx); err != nil {
			return nil, err
		}
	}
	a.Metrics.AddBusy(name, 0)
	a.scheduler.update(func(c *core.Coordinator) []object.Owner {
		woken := c.Forget(name) // An earlier attempt to serve it has left what it knew, so that nothing was deleted meanwhile.
		c.Loaded(name)
		for _, w := range r.workers {
			woken = append(woken, c.Update(core.PeerOf(&w.state))...)
		}
		a.scheduler.repos[name] = r
		return woken
	})
	return r, nil
}

func (r *repository) worker(bundle string) *worker {
	if r.workers[bundle] == nil {
		r.workers[bundle] = r.newWorker(bundle, record.New(r.agent.client, r.owner(bundle)))
	}
	return r.workers[bundle]
}

func (r *repository) owner(bundle string) object.Owner {
	return object.Owner{Namespace: r.agent.Namespace, Repo: r.name, Bundle: bundle}
}

// assign gives the named bundles their assignments, and all others rest. It does so at one moment, so
// that no bundle takes another's old assignment for its answer to the same commit.
func (r *repository) assign(assignments map[string]*assignment, rest *assignment) {
	r.agent.forgetCensus()
	r.agent.scheduler.update(func(c *core.Coordinator) (woken []object.Owner) {
		for name, a := range assignments {
			if r.workers[name] == nil && a.Goal != core.Remove { // Otherwise there is nothing to remove.
				c.Update(core.PeerOf(&r.worker(name).state))
			}
		}
		for _, name := range slices.Sorted(maps.Keys(r.workers)) {
			woken = append(woken, r.give(c, r.workers[name], cmp.Or(assignments[name], rest))...)
		}
		return woken
	})
}

func (r *repository) give(c *core.Coordinator, w *worker, a *assignment) []object.Owner {
	if a == w.assignment {
		return nil
	}
	w.assignment = a
	r.agent.scheduler.wake(w, true)
	return c.Assign(r.owner(w.name), a.Assignment)
}

// enforceRecords starts the workers that have no assignment yet, on their records alone.
func (r *repository) enforceRecords(t func(bundle string) terms) {
	r.agent.scheduler.update(func(c *core.Coordinator) (woken []object.Owner) {
		for name, w := range r.workers {
			if w.assignment == nil {
				woken = append(woken, r.give(c, w, enforcement(t(name)))...)
			}
		}
		return woken
	})
}

// amend changes the assignments in what does not have to wait for git, such as a pause or an account.
// So it also counts for a bundle that cannot be read, for one that is being removed, and while git is away.
func (r *repository) amend(change func(bundle string, t *terms)) {
	r.agent.scheduler.update(func(c *core.Coordinator) (woken []object.Owner) {
		for name, w := range r.workers {
			if w.assignment == nil {
				continue
			}
			t := w.assignment.terms()
			change(name, &t)
			if !reflect.DeepEqual(t, w.assignment.terms()) {
				woken = append(woken, r.give(c, w, w.assignment.under(t))...)
			}
		}
		return woken
	})
}

// pollDue returns the earliest start of a poll that would end the wait of all other repositories' deletions.
func (r *repository) pollDue() time.Time {
	r.agent.scheduler.mu.RLock()
	defer r.agent.scheduler.mu.RUnlock()
	return r.pollSince
}

// polled says that a poll which began at a time has ended, and that its assignments have been made.
func (r *repository) polled(began time.Time) {
	r.agent.scheduler.update(func(c *core.Coordinator) []object.Owner { return c.Polled(r.name, began) })
}

// polledForGood is for a repository that no deletion elsewhere has to wait for, because it will not be polled again.
func (r *repository) polledForGood() { r.polled(time.Now().AddDate(100, 0, 0)) }

// standing is where one worker is.
type standing struct {
	dir        string
	assignment *assignment
	// outcome is nil before the worker's first report. current is set if it is about the assignment's version.
	*outcome
	current bool
}

// standings returns one for each worker, and whether all that follows from the last assignments is done.
func (r *repository) standings() (all map[string]standing, handled bool) {
	r.agent.scheduler.mu.RLock()
	defer r.agent.scheduler.mu.RUnlock()
	all = make(map[string]standing, len(r.workers))
	for name, w := range r.workers {
		current := w.outcome != nil && w.assignment != nil && w.outcome.about != nil && w.outcome.about.Version == w.assignment.Version
		all[name] = standing{dir: w.dir, assignment: w.assignment, outcome: w.outcome, current: current}
	}
	return all, r.urgent == 0
}

// handled is the second result of standings.
func (r *repository) handled() bool {
	r.agent.scheduler.mu.RLock()
	defer r.agent.scheduler.mu.RUnlock()
	return r.urgent == 0
}

// close waits for the last turns and ends the watches. The repository's context must have ended.
func (r *repository) close() {
	s := r.agent.scheduler
	s.mu.Lock()
	workers := slices.Collect(maps.Values(r.workers))
	for _, w := range workers {
		w.closed = true
		s.setUrgent(w, false)
		s.count(w)
	}
	s.mu.Unlock()
	r.turns.Wait()
	for _, w := range workers {
		w.close()
	}
}
