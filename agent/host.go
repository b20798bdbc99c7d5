package agent

import (
	"context"
	"net/http"
	"time"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// host is a worker as its executor sees it. It is safe for concurrent use.
type host struct{ *worker }

// Wake implements apply.Host.
func (h host) Wake() {
	s := h.repo.agent.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wake(h.worker, false)
}

// post brings a turn that begins with the events, unless their job has been cancelled.
func (h host) post(job context.Context, events ...core.Event) {
	s := h.repo.agent.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	if job.Err() == nil {
		h.inbox = append(h.inbox, events...)
		s.wake(h.worker, true)
	}
}

// Start implements apply.Host. A single pass has nothing to judge meanwhile, and so waits.
func (h host) Start(ctx context.Context, job func(context.Context) []core.Event) []core.Event {
	if h.repo.agent.Once {
		return job(ctx)
	}
	h.repo.turns.Go(func() { h.post(ctx, job(ctx)...) })
	return nil
}

// Render implements apply.Host.
func (h host) Render(ctx context.Context, d *bundle.Deployment, env bundle.Env, slow core.Event) (*bundle.Rendered, error) {
	slot, err := h.repo.agent.rendering.acquire(ctx, h.repo.name)
	defer slot.release()
	if err != nil {
		return nil, err
	}
	if slow != nil && !h.repo.agent.Once {
		defer time.AfterFunc(core.Patience, func() { h.post(ctx, slow) }).Stop()
	}
	env.Charts = leasedFetcher{env.Charts, slot}
	return d.Render(ctx, env)
}

// leasedFetcher keeps a slow download from holding a slot.
type leasedFetcher struct {
	charts bundle.ChartFetcher
	slot   *lease
}

func (f leasedFetcher) Fetch(ctx context.Context, ref bundle.ChartRef) ([]byte, error) {
	archive, _, err := f.Resolve(ctx, ref)
	return archive, err
}

func (f leasedFetcher) Resolve(ctx context.Context, ref bundle.ChartRef) (archive []byte, version string, err error) {
	err = f.slot.during(ctx, func() (err error) {
		archive, version, err = bundle.Resolve(ctx, f.charts, ref)
		return err
	})
	return archive, version, err
}

// Departing implements apply.Host.
func (h host) Departing(kind string) []object.Ref {
	s := h.repo.agent.scheduler
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.coordinator.Departing(h.repo.name, kind)
}

// applySlot is a worker's place among those that apply. The worker does not wait for it: a free slot
// brings a turn. One whose writes get no answer, as behind a dead webhook, goes on without it.
type applySlot struct {
	ticket
	// began is zero unless this turn is applying. stalled passes the slot on, and stopShowing ends showProgress.
	began       time.Time
	stalled     *time.Timer
	stopShowing func()
}

func (s *applySlot) enter(ctx context.Context, w *worker) bool {
	if !s.began.IsZero() {
		return true
	}
	if !s.request() {
		return false
	}
	s.began = time.Now()
	s.stalled = time.AfterFunc(stall, s.release)
	s.stopShowing = w.showProgress(ctx)
	return true
}

// leave ends an apply, and gives up the slot unless the worker is still in line for it.
func (s *applySlot) leave(w *worker) {
	f := &w.state.Facts
	if !s.began.IsZero() {
		s.stalled.Stop()
		s.stopShowing()
		w.repo.agent.Metrics.Applied(w.repo.name, time.Since(s.began), core.StateOf(f.Reasons[core.StageApply]) == api.ErrApplied)
		s.began = time.Time{}
	}
	if !f.Queued {
		s.release()
	}
}

type stallTimer struct{}

// watch returns a context whose requests keep the slot from passing on.
func (s *applySlot) watch(ctx context.Context) context.Context {
	if s.began.IsZero() {
		return ctx
	}
	return context.WithValue(ctx, stallTimer{}, s.stalled)
}

// noteAnswers puts off the stall of an apply whenever one of its writes is answered.
type noteAnswers struct{ next http.RoundTripper }

func (n noteAnswers) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := n.next.RoundTrip(r)
	if timer, applying := r.Context().Value(stallTimer{}).(*time.Timer); applying && r.Method != http.MethodGet && timer.Stop() {
		timer.Reset(stall)
	}
	return response, err
}
