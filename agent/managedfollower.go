package agent

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/delay"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/upstream"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// hubPatience is how long a starting agent waits for its grants before it enforces its records.
const hubPatience = 5 * time.Second

// follower serves one repository for a hub. One goroutine turns grants into wants, and one reports.
type follower struct {
	managed *managed
	repo    *repository
	// regranted says that a grant or a Secret may have changed, and unreported that the hub may lack a status.
	regranted, unreported signal

	mu sync.Mutex
	// assigned holds what the units were last given, by bundle.
	assigned map[string]assignment
}

// assignment is a want, and the grant that it comes from.
type assignment struct {
	// uid and generation identify the grant.
	uid        string
	generation int64
	// want is nil when the grant was deployed before, and git cannot be read now. warning then says so.
	want    *want
	warning string
}

func (a assignment) isFor(d upstream.Deployment) bool {
	return a.uid == string(d.UID) && a.generation == d.Generation
}

func (f *follower) run(ctx context.Context, name string) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	local, err := f.managed.view("", f.regranted.send)
	if err != nil {
		return err
	}
	defer local.Close()
	if f.repo, err = f.managed.openRepository(ctx, name, local); err != nil {
		return err
	}
	defer f.repo.close()
	defer stop()
	impatient := time.AfterFunc(hubPatience, func() { f.assign(nil, true) })
	defer impatient.Stop()
	select {
	case <-ctx.Done():
		return nil
	case <-f.managed.linked:
	}
	var reporter sync.WaitGroup
	reporter.Go(func() { f.report(ctx) })
	defer reporter.Wait()

	hub := f.managed.link.View(f.regranted.send)
	defer hub.Close()
	reader := f.managed.newGrantReader(name, local, hub)
	retrying(ctx, f.regranted, nil, func() error {
		deployments, err := f.managed.link.Deployments(ctx, hub, name)
		if err != nil {
			f.assign(nil, true) // The units keep their wants, and the watch tells when the hub is back.
			return nil
		}
		f.repo.bindGrants(deployments)
		assignments, err := reader.read(ctx, deployments, f.repo.restingWants)
		if ctx.Err() == nil {
			f.assign(assignments, false)
			local.Sweep()
			hub.Sweep()
		}
		return err
	})
	return nil
}

// retrying calls work at first, on each signal, and after a pause while it fails. A signal after a
// failure waits a little: reporting an error whose text keeps changing is itself a signal.
func retrying(ctx context.Context, first, second signal, work func() error) {
	least := delay.Backoff{First: time.Second / 2, Limit: 2 * time.Second, Jitter: 0.1}
	for failures := 0; ; {
		var again <-chan time.Time
		if failures++; work() == nil {
			failures = 0
		} else {
			again = time.After(retryWait.After(failures))
			if kube.Sleep(ctx, least.After(failures)) != nil {
				return
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-first:
		case <-second:
		case <-again:
		}
	}
}

// assign hands the units their wants. A bundle without a grant keeps what it has: only a grant removes.
func (f *follower) assign(assignments map[string]assignment, onlyAtStart bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if onlyAtStart && f.assigned != nil {
		return
	}
	wants, previous := map[string]*want{}, f.assigned
	f.assigned = map[string]assignment{}
	all := f.repo.allFacts()
	for name, a := range assignments {
		f.assigned[name] = a
		if _, running := all[name]; running || a.want == nil || !a.want.removed || previous[name].want != a.want {
			wants[name] = a.want
		}
	}
	f.repo.assign(wants, nil)
	f.unreported.send()
}

func (f *follower) report(ctx context.Context) {
	hub := f.managed.link.View(f.unreported.send)
	defer hub.Close()
	retrying(ctx, f.unreported, f.repo.changed, func() error {
		deployments, err := f.managed.link.Deployments(ctx, hub, f.repo.name)
		if err != nil {
			return nil // The watch tells when the hub is back.
		}
		f.mu.Lock()
		assigned, all := f.assigned, f.repo.allFacts()
		f.mu.Unlock()
		var failures []error
		for _, d := range deployments {
			if s, ok := statusFor(d, assigned[d.Spec.Bundle], all); ok {
				failures = append(failures, f.managed.link.Report(ctx, hub, d, s))
			}
		}
		if err = errors.Join(failures...); err != nil && ctx.Err() == nil {
			f.repo.log.Warn("cannot report to the hub", "error", err)
		}
		return err
	})
}

// statusFor returns the status to report, or false while the unit has no verdict about this grant.
func statusFor(d upstream.Deployment, a assignment, all map[string]facts) (s api.BundleDeploymentStatus, ok bool) {
	f, running := all[d.Spec.Bundle]
	removal := a.want != nil && a.want.removed
	switch {
	case !a.isFor(d):
		return s, false
	case !running:
		return api.BundleDeploymentStatus{Commit: d.Spec.Grant.Commit, Removed: true}, removal
	case f.Busy || f.status == nil || f.about != a.want:
		return s, false
	}
	s = *f.status
	if removal && f.removed {
		if i := slices.IndexFunc(f.retained, func(r api.RetainedStatus) bool { return r.Waiting }); i >= 0 {
			s = status.Bundle{Waiting: "the removal of " + object.Ref(f.retained[i].ObjectReference).String() + " waits: " + f.retained[i].Reason}.Status()
			s.Commit, s.RetainedStatus = d.Spec.Grant.Commit, f.retained
		} else {
			s.Removed = true
		}
	}
	if a.warning != "" {
		s.Warnings = append(slices.Clip(s.Warnings), a.warning)
	}
	return s, true
}
