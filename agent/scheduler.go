package agent

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// scheduler gives the workers of all repositories their turns, and guards what they share.
type scheduler struct {
	queue workqueue.TypedDelayingInterface[*worker]

	// mu guards the fields below, each repository's workers, and each worker's mailbox.
	mu          sync.RWMutex
	coordinator *core.Coordinator
	repos       map[string]*repository
	// calm is broadcast when a repository has no work left, or has stopped.
	calm *sync.Cond
}

// mailbox is the part of a worker that others write to, or read.
type mailbox struct {
	// assignment is nil until the worker may take its first turn.
	assignment *assignment
	// corrections holds those that people have asked for, answered or not.
	corrections []api.ActionRequest
	// inbox holds the events of jobs that have ended.
	inbox []core.Event
	// woken asks for a turn now, and until for one at that time.
	woken bool
	until time.Time
	// urgent is set from when a commit brings work until a turn leaves none. The commit is not handled before.
	urgent, urgentAgain bool
	running, closed     bool
	// busy is what the metrics show.
	busy bool

	// dir is the folder that the record names. outcome is nil until the first report.
	dir     string
	outcome *outcome
}

func newScheduler() *scheduler {
	s := &scheduler{queue: workqueue.NewTypedDelayingQueue[*worker](), coordinator: core.NewCoordinator(), repos: map[string]*repository{}}
	s.calm = sync.NewCond(&s.mu)
	return s
}

// run starts turns until the queue is shut down. Each has a goroutine of its own, so that one which
// waits on the network holds up no other. Slots bound the work that costs memory.
func (s *scheduler) run() {
	for {
		w, stopped := s.queue.Get()
		if stopped {
			return
		}
		a, inbox := s.begin(w)
		if a == nil {
			s.queue.Done(w)
			continue
		}
		go func() {
			defer s.queue.Done(w)
			wait := w.turn(w.repo.ctx, a, inbox)
			s.end(w, w.conclude(w.repo.ctx, a, wait))
		}()
	}
}

// begin returns what a turn starts from, or nil if none is due. The queue cannot take back a delay that is no longer needed.
func (s *scheduler) begin(w *worker) (*assignment, []core.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w.closed || w.assignment == nil || w.repo.ctx.Err() != nil {
		return nil, nil
	}
	if !w.woken && (w.until.IsZero() || time.Now().Before(w.until)) {
		s.delay(w)
		return nil, nil
	}
	inbox := w.inbox
	w.inbox = nil
	w.woken = false
	w.urgentAgain = false
	w.running = true
	w.repo.turns.Add(1)
	s.count(w)
	return w.assignment, inbox
}

// end follows a turn.
func (s *scheduler) end(w *worker, wait core.Wait) {
	defer w.repo.turns.Done()
	s.mu.Lock()
	w.running = false
	w.dir = w.state.Record.Dir
	w.until = dueAt(wait, w.repo.agent.Once)
	finished := !w.closed && wait.Removed && w.state.Record.Empty() && w.assignment.Version == w.state.Facts.Version
	s.setUrgent(w, !finished && !w.closed && (w.urgentAgain || wait.Soon || w.repo.agent.Once && !w.until.IsZero()))
	if finished {
		w.closed = true
		delete(w.repo.workers, w.name)
		s.wakeAll(s.coordinator.Remove(w.state.Facts.Self))
	}
	s.delay(w)
	s.count(w)
	s.mu.Unlock()
	if finished {
		w.close()
	}
	w.repo.changed()
}

// dueAt returns when a wait ends by itself, or the zero time. A single pass has no watches, so it
// looks again at what it waits for. It retries nothing, unless another bundle may have helped.
func dueAt(w core.Wait, once bool) time.Time {
	_, awaitsObject := w.Reason.(core.AwaitingObject) //nolint:errorlint // A wait is never wrapped.
	switch left := time.Until(w.Until); {
	case once && awaitsObject:
		return time.Now().Add(time.Second / 2)
	case w.Until.IsZero() || once && !w.Soon:
		return time.Time{}
	case w.Retrying && !w.Soon:
		return time.Now().Add(wait.Jitter(max(left, time.Second/4), 0.1))
	}
	return w.Until
}

func (s *scheduler) delay(w *worker) {
	if !w.until.IsZero() && !w.closed {
		s.queue.AddAfter(w, time.Until(w.until))
	}
}

// wake asks for a turn. An urgent one follows from a commit.
func (s *scheduler) wake(w *worker, urgent bool) {
	if w.closed || w.assignment == nil {
		return
	}
	w.woken = true
	if urgent {
		w.urgentAgain = true
		s.setUrgent(w, true)
	}
	s.count(w)
	s.queue.Add(w)
}

func (s *scheduler) wakeAll(owners []object.Owner) {
	for _, owner := range owners {
		if repo := s.repos[owner.Repo]; repo != nil && repo.workers[owner.Bundle] != nil {
			s.wake(repo.workers[owner.Bundle], true)
		}
	}
}

func (s *scheduler) setUrgent(w *worker, urgent bool) {
	switch {
	case urgent && !w.urgent:
		w.repo.urgent++
	case !urgent && w.urgent:
		w.repo.urgent--
	}
	w.urgent = urgent
	if w.repo.urgent == 0 {
		s.calm.Broadcast()
	}
}

// count keeps the number of busy bundles in the metrics.
func (s *scheduler) count(w *worker) {
	busy := !w.closed && (w.woken || w.running || w.urgent)
	switch {
	case busy && !w.busy:
		w.repo.agent.Metrics.AddBusy(w.repo.name, 1)
	case !busy && w.busy:
		w.repo.agent.Metrics.AddBusy(w.repo.name, -1)
	}
	w.busy = busy
}

// update runs a change under the lock, and wakes the bundles that it returns.
func (s *scheduler) update(change func(*core.Coordinator) []object.Owner) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakeAll(change(s.coordinator))
}

// expect announces repositories that are about to be served, so that no deletion elsewhere overlooks them.
func (s *scheduler) expect(names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		s.coordinator.Expect(name)
	}
}

// forget is for a repository that is no longer served.
func (s *scheduler) forget(name string) {
	s.update(func(c *core.Coordinator) []object.Owner {
		delete(s.repos, name)
		return c.Forget(name)
	})
}

// pollOthers asks all repositories but one for a poll that begins after the time which it returns.
func (s *scheduler) pollOthers(own *repository) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	for _, repo := range s.repos {
		if repo != own {
			repo.pollSince = now
			repo.pollAsked.send()
		}
	}
	return now
}

// settle waits until a repository, or for nil every one, has no work left that follows from a commit.
func (s *scheduler) settle(ctx context.Context, only *repository) {
	defer context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.calm.Broadcast()
	})()
	s.mu.Lock()
	defer s.mu.Unlock()
	for ctx.Err() == nil && s.working(only) {
		s.calm.Wait()
	}
}

func (s *scheduler) working(only *repository) bool {
	for _, repo := range s.repos {
		if repo.urgent > 0 && (only == nil || repo == only) {
			return true
		}
	}
	return false
}
