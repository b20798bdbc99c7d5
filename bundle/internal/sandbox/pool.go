package sandbox

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	maxWorkers = 4
	// patience is how long tasks queue behind a running one before they get another worker. Most
	// take milliseconds, so one worker usually serves them all.
	patience = 500 * time.Millisecond
	idleTime = 10 * time.Second
)

var workers = &pool{front: semaphore.NewWeighted(1), busy: semaphore.NewWeighted(maxWorkers)}

type pool struct {
	// front is held by the newest task until it ends, asks a question or outlasts patience.
	front *semaphore.Weighted
	busy  *semaphore.Weighted

	mu   sync.Mutex
	idle []*worker
}

func (p *pool) run(ctx context.Context, task message, answer func(context.Context, []string) ([]byte, error)) ([]byte, error) {
	leaveFront, err := enter(ctx, p.front)
	if err != nil {
		return nil, err
	}
	defer leaveFront()
	leave, err := enter(ctx, p.busy)
	if err != nil {
		return nil, err
	}
	defer leave()
	w, err := p.take(ctx)
	if err != nil {
		return nil, err
	}
	defer p.put(w)
	defer time.AfterFunc(patience, leaveFront).Stop()
	return w.run(ctx, task, func(ctx context.Context, question []string) ([]byte, error) {
		leaveFront()
		return answer(ctx, question)
	})
}

func enter(ctx context.Context, places *semaphore.Weighted) (leave func(), err error) {
	if places.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	return sync.OnceFunc(func() { places.Release(1) }), nil
}

// take prefers the worker that was used last, so that the others run out of time.
func (p *pool) take(ctx context.Context) (*worker, error) {
	p.mu.Lock()
	for len(p.idle) > 0 {
		w := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		if w.retirement.Stop() && !w.ended() {
			p.mu.Unlock()
			return w, nil
		}
	}
	p.mu.Unlock()
	return start(ctx)
}

func (p *pool) put(w *worker) {
	if w.ended() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, w)
	w.retirement = time.AfterFunc(idleTime, func() {
		w.kill()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.idle = slices.DeleteFunc(p.idle, func(other *worker) bool { return other == w })
	})
}
