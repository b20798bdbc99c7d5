package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/internal/apply"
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
	if r != nil && !apply.Differs(u.Record, r.desired) && u.Record.Synced == options.ForceSyncGeneration {
		u.finish(t.want, r)
		r = nil
	}
	switch {
	case t.want.cycle != nil:
		t.Failure = t.want.cycle
	case r != nil && options.Paused:
		t.Held = "the bundle is paused, and commit " + status.Abbreviate(t.want.commit) + " changes it"
	case r != nil && u.dependenciesMet(ctx, t):
		t.Failure = u.retries.deploy.try(func() error { return u.deploy(ctx, t, r) })
		t.afterQuiet = t.Failure != nil
	case r == nil && !options.Paused && u.Record.Installed:
		before := u.Record.Decorated
		t.Failure = u.retries.deploy.try(func() error { return u.bundle.DecorateNamespace(ctx) })
		u.unsaved = u.unsaved || !before.Equal(u.Record.Decorated)
	default:
		u.retries.deploy = backoff{}
	}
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
	if err := u.refuseEmpty(r); err != nil {
		return err
	}
	// Old values stay hidden for as long as they may be live.
	u.Record.Sensitive = slices.Compact(slices.Sorted(slices.Values(slices.Concat(u.Record.Sensitive, r.Sensitive))))
	u.bundle.Comparer.Sensitive, u.findings = u.Record.Sensitive, nil
	return u.repo.agent.deploying.with(ctx, func() error {
		defer u.showProgress(ctx, t, "applying commit "+status.Abbreviate(t.want.commit))()
		u.applying = true
		defer func() { u.applying = false }()
		plan, err := u.bundle.Plan(ctx, r.desired)
		if err != nil {
			return err
		}
		u.Record.Unfinished, u.unsaved = true, true
		if err := u.bundle.Run(ctx, plan); err != nil {
			return err
		}
		u.finish(t.want, r)
		return nil
	})
}

// refuseEmpty holds a render that would delete all that the bundle has.
func (u *unit) refuseEmpty(r *render) error {
	if len(r.desired) > 0 || u.Record.Options.AllowEmpty {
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

// finish notes that r is applied in full.
func (u *unit) finish(w *want, r *render) {
	u.bundle.Finish(r.desired)
	record := u.Record
	if record.Inputs != "" {
		record.Notice = ""
	}
	record.Inputs, record.Synced, record.Commit = r.inputs, record.Options.ForceSyncGeneration, w.commit
	record.Sensitive, record.Warnings = r.Sensitive, r.Warnings
	u.bundle.Comparer.Sensitive, u.findings, u.render, u.unsaved = r.Sensitive, nil, nil, true
}

// showProgress publishes WaitApplied if the work takes long enough for anyone to look.
// The function that it returns ends that, and must be called before the status is written again.
func (u *unit) showProgress(ctx context.Context, t *turn, message string) (stop func()) {
	waiting, labels := status.Bundle{Commit: t.want.commit, Waiting: message, Findings: t.Findings}, u.Record.Options.Labels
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
