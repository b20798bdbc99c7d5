package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// update renders the want and applies it, if its objects have changed.
func (u *unit) update(ctx context.Context, t *turn) {
	u.inherited = nil
	u.retryAfterProgress()
	r, err := u.pending(ctx, t)
	if err != nil {
		u.rendered(t.want, nil)
		t.Failure, t.afterQuiet = err, true
		if t.want.deployment != nil {
			u.explainByDependencies(ctx, t)
		}
		return
	}
	u.rendered(t.want, u.wants(r))
	options := u.Record.Options
	if r != nil && u.changesNothing(t.want, r.op) {
		u.bundle.Complete(r.op)
		u.settled()
		r = nil
	}
	switch {
	case t.want.cycle != nil:
		t.Failure = t.want.cycle
	case r != nil && (options.Paused || t.paused):
		t.Held = "the bundle is paused, and commit " + status.Abbreviate(t.want.commit) + " changes it"
	case r != nil && u.dependenciesMet(ctx, t):
		t.Failure = u.advance(ctx, t, func() error { return u.deploy(ctx, t, r) })
		t.afterQuiet = t.afterQuiet || t.Failure != nil
	case r == nil && u.Record.Rejected != nil:
		t.Failure, u.retries.deploy = apply.Rejection(u.Record.Rejected), backoff{}
	case r == nil && !options.Paused && !t.paused && u.Record.Installed:
		before := u.Record.Decorated
		t.Failure = u.retries.deploy.try(func() error { return u.bundle.DecorateNamespace(ctx) })
		u.unsaved = u.unsaved || !before.Equal(u.Record.Decorated)
	default:
		u.retries.deploy = backoff{}
	}
}

// reclaim makes an applied render due again if another bundle has taken one of its objects and no longer
// wants it. That is a move which was reverted before this bundle had stored its half of it.
func (u *unit) reclaim(t *turn) bool {
	idle := t.want != nil && !t.removing() && t.Failure == nil && t.Waiting == "" && t.Held == "" && !t.paused && !u.Record.Options.Paused
	if !idle || len(u.bundle.TakenByNeighbours(t.Findings)) == 0 || !u.repo.beginDeploy(u, t.want) {
		return false
	}
	defer u.repo.update(func() { u.deploying = false })
	return u.bundle.Reclaim(t.Findings)
}

// changesNothing reports whether new inputs gave the objects that are applied. A chart's new inputs
// are an upgrade all the same, with hooks and a revision.
func (u *unit) changesNothing(w *want, op *record.Operation) bool {
	r := u.Record
	sameRelease := (op.Release == nil) == (r.Release == nil) && (op.Release == nil || *op.Release == *r.Release)
	return !w.deployment.Helm() && r.Operation == nil && sameRelease && !apply.Differs(r, op.Desired) &&
		r.Synced == r.Options.ForceSyncGeneration && r.Hooks == apply.DigestOfHooks(op.Hooks)
}

// advance runs a step of an operation. A daemon leaves the waiting to its watches and a timer, and
// a single pass does it here. A failure that a change in the cluster can end is looked at on every turn.
func (u *unit) advance(ctx context.Context, t *turn, step func() error) error {
	if errors.As(u.retries.deploy.err, new(*apply.FailedError)) {
		u.retries.deploy = backoff{}
	}
	err := u.retries.deploy.try(func() error {
		for {
			err := step()
			wait, waiting := errors.AsType[*apply.WaitError](err)
			if !waiting {
				return err
			}
			if !u.repo.agent.Once || wait.Deadline.IsZero() {
				t.Waiting, t.deadline, t.afterQuiet = wait.Error(), wait.Deadline, wait.Deadline.IsZero()
				return nil
			}
			if err := errors.Join(u.save(ctx), kube.Sleep(ctx, time.Second/2)); err != nil {
				return err
			}
		}
	})
	if failed, ok := errors.AsType[*apply.FailedError](err); ok && err.Error() == failed.Error() {
		u.retries.deploy.due = time.Time{} // Nothing but that change can help, so there is no timer.
	}
	return err
}

// retryAfterProgress makes a failure due again once another bundle has been applied. That one may
// have brought the missing definition or namespace, or let go of an object.
func (u *unit) retryAfterProgress() {
	u.repo.update(func() {
		if u.progress != u.repo.progress {
			u.progress = u.repo.progress
			u.retries.render.hasten()
			u.retries.deploy.hasten()
		}
	})
}

func (u *unit) deploy(ctx context.Context, t *turn, r *render) (err error) {
	if !u.repo.beginDeploy(u, t.want) {
		t.Waiting = "a newer commit has arrived"
		return nil
	}
	defer u.repo.update(func() {
		if u.deploying = false; err == nil {
			u.repo.progress++
		}
	})
	op := r.op
	if op.Release != nil {
		if err := u.bundle.ClaimRelease(*op.Release); err != nil {
			return err
		}
	}
	if r.inheritance != nil {
		var undo func()
		if undo, err = u.bundle.TakeOver(ctx, r.inheritance, op); err != nil {
			return err
		}
		// A takeover that was refused leaves nothing that a later commit could prune.
		defer func() {
			if err != nil && u.render == r && u.Record.Operation != op {
				undo()
			} else {
				r.inheritance = nil
			}
		}()
	}
	if err := u.refuseEmpty(r); err != nil {
		return err
	}
	// Old values stay hidden for as long as they may be live.
	u.Record.Sensitive = slices.Compact(slices.Sorted(slices.Values(slices.Concat(u.Record.Sensitive, op.Sensitive))))
	t.Findings = u.findings // A slow apply goes on showing them.
	u.findings, u.unsaved = nil, true
	if err := u.repo.agent.deploying.Acquire(ctx, 1); err != nil {
		return err
	}
	defer u.repo.agent.deploying.Release(1)
	defer u.showProgress(ctx, t, "applying commit "+status.Abbreviate(t.want.commit))()
	u.applying = op
	began := time.Now()
	err = u.bundle.Advance(ctx, op)
	u.applying, u.unsaved = nil, true
	u.repo.agent.Metrics.Applied(u.repo.name, time.Since(began), err != nil && !errors.As(err, new(*apply.WaitError)))
	if err == nil || u.Record.Rejected != nil && u.Record.Rejected.Inputs == op.Inputs {
		u.settled()
		u.rendered(t.want, u.wants(nil))
	}
	return err
}

// refuseEmpty holds a render that would delete all that the bundle has.
func (u *unit) refuseEmpty(r *render) error {
	if len(r.op.Desired) > 0 || u.Record.Options.AllowEmpty {
		return nil
	}
	doomed := 0
	for id, entry := range u.Record.Inventory {
		if !entry.Retired && !u.isWanted(id) {
			doomed++
		}
	}
	if doomed == 0 {
		return nil
	}
	return fmt.Errorf("the bundle renders no object, and so would delete the %d that it has; if that is meant, set allowEmpty: true in its fleet.yaml", doomed)
}

// settled drops what was needed only until the render was applied, or undone.
func (u *unit) settled() {
	u.findings, u.render, u.unsaved = nil, nil, true
	u.updateHider()
}

// showProgress publishes WaitApplied if the work takes long enough for anyone to look.
// The function that it returns ends that, and must be called before the status is written again.
func (u *unit) showProgress(ctx context.Context, t *turn, message string) (stop func()) {
	waiting, labels := status.Bundle{Commit: t.want.commit, Waiting: message, Findings: t.Findings, History: u.Record.History, Sensitive: u.hiderFor(t.Findings)}, u.Record.Options.Labels
	done := make(chan struct{})
	timer := time.AfterFunc(2*time.Second, func() {
		defer close(done)
		if err := u.repo.board.Publish(ctx, u.own, u.name, labels, waiting.Status()); err != nil && !errors.Is(err, context.Canceled) {
			u.log.Warn("cannot report progress", "error", err)
		}
	})
	if u.retries.deploy.err != nil && timer.Stop() {
		return func() {} // A retry keeps showing the failure.
	}
	return func() {
		if !timer.Stop() {
			<-done
		}
	}
}
