package agent

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/delay"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/upstream"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// follower serves one repository for a hub. One goroutine turns grants into assignments, and one reports.
type follower struct {
	managed *managed
	name    string
	repo    *repository
	// regranted says that a grant or a Secret may have changed, and unreported that the hub may lack a status.
	regranted, unreported signal
	// ungranted is set while the hub has no grant for the repository. The end of its last worker then ends the follower.
	ungranted atomic.Bool
	// describer is the reporter's.
	describer describer

	// granted holds the terms of each bundle's newest grant.
	granted atomic.Pointer[map[string]terms]

	mu sync.Mutex
	// assigned holds what each bundle with a grant was last given.
	assigned map[string]*assignment
}

// run returns nil when ctx ends, or when the repository has neither a grant nor a record left.
func (f *follower) run(parent context.Context) (err error) {
	ctx, stop := context.WithCancel(parent)
	defer stop()
	f.granted.Store(&map[string]terms{})
	local := f.managed.ownView(f.regranted.send)
	defer local.Close()
	if f.repo, err = f.managed.openRepository(ctx, f.name, local, f.turnEnded); err != nil {
		return err
	}
	defer f.repo.close()
	defer stop()
	defer time.AfterFunc(gitPatience, f.enforceRecords).Stop()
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
	reader := &grantReader{managed: f.managed, name: f.name, local: local, hub: hub}
	retrying(ctx, f.regranted, f.repo.pollAsked, func() error {
		defer f.repo.polled(time.Now())
		deployments, err := f.managed.link.Deployments(ctx, hub, f.name)
		if err != nil {
			f.enforceRecords() // The workers keep their assignments, and the watch tells when the hub is back.
			return nil
		}
		if err = f.follow(ctx, reader, deployments); err == nil && f.isOver() {
			stop()
		}
		return err
	})
	reporter.Wait()
	if parent.Err() == nil {
		f.describer.save(parent, f.repo, nil)
	}
	return nil
}

func (f *follower) turnEnded() {
	f.unreported.send()
	if f.ungranted.Load() {
		f.regranted.send()
	}
}

func (f *follower) isOver() bool {
	standings, _ := f.repo.standings()
	return f.ungranted.Load() && len(standings) == 0
}

func (f *follower) enforceRecords() {
	granted := *f.granted.Load()
	f.repo.enforceRecords(func(bundle string) terms {
		return terms{paused: granted[bundle].paused, account: granted[bundle].account}
	})
}

// follow hands the workers their assignments. A bundle without a grant keeps what it has: only a grant removes.
func (f *follower) follow(ctx context.Context, reader *grantReader, deployments []upstream.Deployment) error {
	f.ungranted.Store(len(deployments) == 0)
	assignments, err := reader.read(ctx, deployments)
	if ctx.Err() != nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.assigned = assignments
	f.repo.assign(assignments, forgotten)
	f.unreported.send()
	reader.local.Sweep()
	reader.hub.Sweep()
	return err
}

// forgotten is for a bundle that a hub which can be reached has no grant for. If its removal was
// confirmed, what was kept of it may still be released by its annotation.
var forgotten = enforcement(terms{mayPrune: gate.OnlyAnnotated})

// restrict passes on at once, before git has been read, whatever in the grants lets a bundle do less.
// While any grant is unread nothing is pruned, because that one may want the objects. The caller holds f.mu.
func (f *follower) restrict(deployments []upstream.Deployment) {
	granted, unread := make(map[string]terms, len(deployments)), false
	for _, d := range deployments {
		granted[d.Spec.Bundle] = termsOfGrant(d.Spec.Grant)
		a := f.assigned[d.Spec.Bundle]
		unread = unread || a == nil || a.grant != idOf(d) && !a.Issued.Equal(d.Spec.Grant.Issued.Time)
	}
	f.granted.Store(&granted)
	f.repo.amend(func(bundle string, t *terms) {
		now, ok := granted[bundle]
		if !ok {
			return
		}
		t.account = now.account
		t.paused = t.paused || now.paused
		if unread || t.mayPrune != now.mayPrune {
			t.mayPrune = api.PruneNothing
		}
	})
}

// retrying calls work at first, on each signal, and after a pause while it fails. A signal after a
// failure waits a little: reporting an error whose text keeps changing is itself a signal.
func retrying(ctx context.Context, first, second signal, work func() error) {
	least := delay.Backoff{First: time.Second / 2, Limit: 2 * time.Second, Jitter: 0.1}
	for failures := 0; ; {
		var again <-chan time.Time
		if work() == nil {
			failures = 0
		} else {
			failures++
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

func (f *follower) report(ctx context.Context) {
	hub := f.managed.link.View(f.unreported.send)
	defer hub.Close()
	retrying(ctx, f.unreported, nil, func() error {
		f.mu.Lock()
		deployments, err := f.managed.link.Deployments(ctx, hub, f.name)
		if err == nil {
			f.restrict(deployments)
			f.repo.askToCorrect(relayedCorrections(deployments))
		}
		assigned := f.assigned
		standings, _ := f.repo.standings()
		f.mu.Unlock()
		if err != nil {
			return nil // The watch tells when the hub is back.
		}
		if cluster, heard := f.managed.link.Cluster(); heard {
			f.describer.save(ctx, f.repo, describeGranted(deployments, cluster))
		}
		var failures []error
		for _, d := range deployments {
			b, running := standings[d.Spec.Bundle]
			if s, known := statusFor(d, assigned[d.Spec.Bundle], b, running); known {
				if s.Log, err = f.repo.logForHub(ctx, d.BundleDeployment, b); err != nil {
					failures = append(failures, err)
					continue
				}
				if len(d.Unknown) > 0 { // A field that has to be enforced raises the grant's level too, and then it is not followed.
					s.Warnings = append(slices.Clip(s.Warnings), status.Text("upgrade the agent: it ignores these fields of its grant: "+strings.Join(d.Unknown, ", ")))
				}
				failures = append(failures, f.managed.link.Report(ctx, hub, d, s))
			}
		}
		if err = errors.Join(failures...); err != nil && ctx.Err() == nil {
			f.repo.log.Warn("cannot report to the hub", "error", err)
		}
		return err
	})
}

// statusFor returns the status to report, or false while the worker has no verdict about this grant. a may be nil.
func statusFor(d upstream.Deployment, a *assignment, b standing, running bool) (s api.BundleDeploymentStatus, known bool) {
	switch {
	case a == nil || a.grant != idOf(d):
		return s, false
	case !running:
		return api.BundleDeploymentStatus{Commit: d.Spec.Grant.Commit, Removed: true}, a.Goal == core.Remove
	case b.outcome == nil || b.about != a:
		return s, false
	case a.Goal != core.Remove || !b.withdrawn:
		return b.status, true
	}
	s = b.status
	if b.removed {
		s.Removed = true
		return s, true
	}
	waiting := status.Bundle{Commit: d.Spec.Grant.Commit, Waiting: "the removal waits for the other bundles to render", Reason: api.WaitBundle}
	if left, waits := status.AwaitedRemoval(s); waits {
		waiting.Waiting, waiting.Reason = left, api.WaitObject
	}
	waiting.Remove, waiting.Partial = true, true
	s = waiting.Status()
	s.RetainedStatus = b.status.RetainedStatus
	return s, true
}
