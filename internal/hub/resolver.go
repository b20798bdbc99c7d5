package hub

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// resolver resolves one Bundle's downloads. It works in the background, because a few workers serve all Bundles.
type resolver struct {
	// ring brings the Bundle another pass.
	ring func()

	mu   sync.Mutex
	jobs map[resolveKey]*resolveJob
}

// resolveKey says what is resolved: one origin of a revision, after so many syncs.
type resolveKey struct {
	commit, origin string
	syncs          int64
	// needed means that the hub has to deliver the downloads, and so cannot leave them to an agent.
	needed bool
}

// resolveJob lasts until a pass no longer asks for it, which is once its result is stored.
type resolveJob struct {
	// stop is nil between attempts.
	stop   context.CancelFunc
	result *api.Resolution
	// err stands during the next attempt, which does not begin before retry.
	err      error
	failures int
	retry    time.Time
}

// get returns a resolution, or errFetching, or why the last attempt failed and when to ask again. It never waits.
func (r *resolver) get(ctx context.Context, k resolveKey, now time.Time, work func(context.Context) (api.Resolution, error)) (*api.Resolution, time.Time, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	job := r.jobs[k]
	if job == nil {
		if r.jobs == nil {
			r.jobs = map[resolveKey]*resolveJob{}
		}
		job = &resolveJob{err: errFetching}
		r.jobs[k] = job
	}
	if job.result != nil {
		return job.result, time.Time{}, nil
	}
	if job.stop == nil && now.Before(job.retry) {
		return nil, job.retry, job.err
	}
	if job.stop == nil {
		ctx, job.stop = context.WithCancel(context.WithoutCancel(ctx))
		go r.run(ctx, job, now, work)
	}
	return nil, time.Time{}, job.err
}

func (r *resolver) run(ctx context.Context, job *resolveJob, asked time.Time, work func(context.Context) (api.Resolution, error)) {
	began := time.Now()
	slow := time.AfterFunc(fetchPatience, func() {
		r.update(func() {
			if job.stop != nil && errors.Is(job.err, errFetching) {
				job.err = errSlowFetch
			}
		})
	})
	result, err := work(ctx)
	slow.Stop()
	r.update(func() {
		job.stop()
		if job.stop, job.err = nil, err; err == nil {
			job.result = &result
			return
		}
		job.failures++
		job.retry = asked.Add(time.Since(began) + refetchWait.After(job.failures))
	})
}

func (r *resolver) update(change func()) {
	r.mu.Lock()
	change()
	r.mu.Unlock()
	r.ring()
}

// keep ends all jobs but these.
func (r *resolver) keep(asked sets.Set[resolveKey]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for k, job := range r.jobs {
		if asked.Has(k) {
			continue
		}
		if delete(r.jobs, k); job.stop != nil {
			job.stop()
		}
	}
}

// resolve pins a deployment's downloads. Those in known keep their pins.
func resolve(ctx context.Context, d *bundle.Deployment, charts bundle.ChartFetcher, known []api.Pin, needed bool) (api.Resolution, error) {
	seen := &attempts{charts: charts}
	pins, err := d.Pins(ctx, bundle.Env{Charts: seen, Pins: grant.Pins(known)})
	if err != nil && !needed && !errors.Is(err, bundle.ErrRepublished) && seen.mayBeLeftToAgents() {
		return api.Resolution{Unpinned: status.Text(err.Error())}, nil
	}
	return api.Resolution{Pins: grant.StoredPins(pins)}, err
}

// attempts notes how each download ended.
type attempts struct {
	charts bundle.ChartFetcher

	mu sync.Mutex
	// open is set by a reference that leaves a choice, refused by a host that was reached and lacks
	// the chart, and unreached by any other failure.
	open, refused, unreached bool
}

// Fetch implements bundle.ChartFetcher.
func (a *attempts) Fetch(ctx context.Context, ref bundle.ChartRef) ([]byte, error) {
	archive, _, err := a.Resolve(ctx, ref)
	return archive, err
}

// Resolve implements bundle.Resolver.
func (a *attempts) Resolve(ctx context.Context, ref bundle.ChartRef) ([]byte, string, error) {
	archive, version, err := bundle.Resolve(ctx, a.charts, ref)
	answered := slices.ContainsFunc([]error{chartsource.ErrNotFound, chartsource.ErrInvalid, chartsource.ErrDamaged}, func(kind error) bool { return errors.Is(err, kind) })
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open = a.open || !chartsource.IsExact(ref)
	switch {
	case err == nil:
	case answered && !errors.Is(err, errNoChartSecret): // A host may hide a private chart from a stranger.
		a.refused = true
	default:
		a.unreached = true
	}
	return archive, version, err
}

// mayBeLeftToAgents reports whether the hub only lacks a route or credentials, and the agents would have no version to choose.
func (a *attempts) mayBeLeftToAgents() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.unreached && !a.open && !a.refused
}
