package hub

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/delay"
)

var retryWait = delay.Backoff{First: 50 * time.Millisecond, Limit: 30 * time.Second}

// pollLoops holds a loop for each GitRepo. Each has a goroutine of its own, so that a remote which never
// answers holds up no other. The zero value is ready.
type pollLoops struct {
	mu     sync.Mutex
	byRepo map[key]*pollLoop
}

// pollLoop is guarded by pollLoops.mu.
type pollLoop struct {
	running bool
	wake    chan struct{}
	// since is the earliest that the next poll's listing may have begun.
	since time.Time
	// waiting holds the Bundles to ring after a poll, each with the since that it asked for.
	waiting map[key]time.Time
	// polled is the GitRepo as the last poll began with it, and interrupt ends that poll.
	polled    *api.GitRepo
	interrupt context.CancelFunc
}

// demand has a GitRepo polled as soon as may be. The caller holds the lock.
func (l *pollLoops) demand(repo key, since time.Time) *pollLoop {
	if l.byRepo == nil {
		l.byRepo = map[key]*pollLoop{}
	}
	loop := l.byRepo[repo]
	if loop == nil {
		loop = &pollLoop{wake: make(chan struct{}, 1), waiting: map[key]time.Time{}}
		l.byRepo[repo] = loop
	}
	if since.After(loop.since) {
		loop.since = since
		select {
		case loop.wake <- struct{}{}:
		default:
		}
	}
	return loop
}

// requestPoll asks for a poll of a GitRepo whose listing begins no earlier than since, and has a Bundle rung
// once look.listed shows it. Asking again with the same time costs no further poll.
func (l *looks) requestPoll(repo key, since time.Time, bundle key) {
	l.loops.mu.Lock()
	defer l.loops.mu.Unlock()
	if last := l.byRepo.get(repo); last != nil && !last.listed.Before(since) {
		l.bundles.ring(bundle)
		return
	}
	l.loops.demand(repo, since).waiting[bundle] = since
}

// answerRequests rings the Bundles whose requests a published look meets.
func (l *looks) answerRequests(repo key, listed time.Time) {
	l.loops.mu.Lock()
	defer l.loops.mu.Unlock()
	loop := l.loops.byRepo[repo]
	if loop == nil {
		return
	}
	for bundle, since := range loop.waiting {
		if !listed.Before(since) {
			delete(loop.waiting, bundle)
			l.bundles.ring(bundle)
		}
	}
}

// trigger starts or wakes a GitRepo's loop, and gives up a poll of a spec that is no longer the GitRepo's.
func (p *poller) trigger(ctx context.Context, k key) (time.Duration, error) {
	repo, err := p.servedRepo(ctx, k)
	if err != nil {
		return 0, err
	}
	loops := &p.looks.loops
	loops.mu.Lock()
	defer loops.mu.Unlock()
	loop := loops.demand(k, time.Now())
	if old := loop.polled; old != nil && (repo == nil || repo.UID != old.UID || repo.Generation != old.Generation) {
		loop.interrupt()
	}
	if !loop.running {
		loop.running = true
		go p.run(ctx, k, loop) // The controller's context lasts as long as the hub.
	}
	return 0, nil
}

// run reconciles a GitRepo whenever it is woken or due, until the GitRepo is no longer this hub's.
func (p *poller) run(ctx context.Context, k key, loop *pollLoop) {
	var due <-chan time.Time
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-loop.wake:
		case <-due:
		}
		again, served, err := p.turn(ctx, k, loop)
		if err == nil {
			failures = 0
		} else {
			failures++
			again = retryWait.After(failures)
		}
		if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) {
			p.Log.Error("cannot serve the GitRepo", "repo", k.String(), "error", err)
		}
		if err == nil && !served && p.looks.loops.end(k) {
			return
		}
		due = nil
		if again > 0 {
			due = time.After(again)
		}
	}
}

func (p *poller) turn(ctx context.Context, k key, loop *pollLoop) (again time.Duration, served bool, err error) {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	// Under the lock, so that a trigger either is seen here or finds this poll to interrupt. The GitRepo is cached.
	p.looks.loops.mu.Lock()
	repo, err := p.servedRepo(ctx, k)
	loop.polled, loop.interrupt = repo.DeepCopy(), interrupt
	since := loop.since
	p.looks.loops.mu.Unlock()
	if err != nil {
		return 0, false, err
	}
	if repo == nil {
		return 0, false, p.forget(k)
	}
	again, err = p.reconcile(ctx, repo, since)
	if ctx.Err() != nil { // The trigger has woken the loop for another turn.
		return 0, true, nil
	}
	return again, true, err
}

// end removes a loop, unless it has been woken meanwhile.
func (l *pollLoops) end(repo key) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.byRepo[repo].wake) > 0 {
		return false
	}
	delete(l.byRepo, repo)
	return true
}
