package agent

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/history"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// outcome is a worker's last report, for the status of its repository or for the hub. It is never changed.
type outcome struct {
	// about is nil for the status that an earlier process left.
	about  *assignment
	status api.BundleDeploymentStatus
	// applied is set when the assignment is carried out in full, with nothing wrong.
	applied bool
	// withdrawn and removed are as in core.Wait.
	withdrawn, removed bool
}

// resume takes over the status that an earlier process left.
func (w *worker) resume(last api.BundleDeploymentStatus) {
	w.fold(core.Resumed{Status: last, Stored: w.store.file.Stored()})
	w.journal.resume(last)
	w.journal.history = history.Resume(last)
	w.journal.credit = history.ResumeCredit(last, w.state.Record.Commit, w.content())
	w.outcome = &outcome{status: last}
}

// conclude ends a turn. It writes the status and then the record, each only if it has changed.
func (w *worker) conclude(ctx context.Context, a *assignment, wait core.Wait) core.Wait {
	w.noteSpared(wait.Spared)
	if wait.Superseded || ctx.Err() != nil {
		return core.Wait{Soon: true}
	}
	wait.Status.Sensitive = w.journal.hider(wait.Status.Findings)
	s := w.statusOf(&wait)
	var err error
	if !wait.Brief || w.hasNewVerdict(s) {
		s.Log = w.remember(a, &wait, s)
		if err = w.report(ctx, &wait, s); err != nil {
			s = w.statusOf(&wait)
			s.Log = w.journal.history.Log
			_ = w.publish(ctx, s) // If this fails too, the log and the repository's status tell.
		}
		w.journal.report(ctx, s, wait.Withdrawn)
		w.setOutcome(&outcome{about: a, status: s, applied: wait.Reason == nil && s.State != api.ErrApplied, withdrawn: wait.Withdrawn, removed: wait.Removed})
	}
	w.repo.agent.Metrics.SetRetrying(w.repo.name, w.name, wait.Retrying)
	w.endTurn(core.Reported{State: s.State, Err: err})
	return wait
}

// statusOf returns the status to report. If that holds back newer hidden values, it ends the wait when they are due.
func (w *worker) statusOf(wait *core.Wait) api.BundleDeploymentStatus {
	s := w.operable(wait.Status)
	if len(s.ModifiedStatus) > 0 {
		s.Rules = len(w.state.Record.Options.ComparePatches)
	}
	due := w.journal.sampler.Sample(&s, w.lastStatus(), time.Now())
	if !due.IsZero() && (wait.Until.IsZero() || due.Before(wait.Until)) {
		wait.Until = due
	}
	return s
}

func (w *worker) lastStatus() api.BundleDeploymentStatus {
	if w.outcome == nil { // Only the worker's own turn sets it.
		return api.BundleDeploymentStatus{}
	}
	return w.outcome.status
}

func (w *worker) endTurn(reported core.Reported) {
	w.fold(reported)
	w.announce()
	w.executor.EndTurn(&w.state)
	w.own.Sweep()
}

// hasNewVerdict reports whether a status says anything about the objects that the last one did not.
func (w *worker) hasNewVerdict(s api.BundleDeploymentStatus) bool {
	last := w.lastStatus()
	// Workloads that have just been written are not ready, and that is no news either.
	waitsToApply := core.StateOf(w.state.Facts.Reasons[core.StageRender]) == api.WaitApplied || w.state.Facts.Queued
	return s.ResourceCounts.Unknown != last.ResourceCounts.Unknown || s.Edits.All != last.Edits.All ||
		!equality.Semantic.DeepEqual(s.ModifiedStatus, last.ModifiedStatus) ||
		waitsToApply && !equality.Semantic.DeepEqual(s.NonReadyStatus, last.NonReadyStatus)
}

func (w *worker) setOutcome(o *outcome) {
	w.repo.agent.scheduler.mu.Lock()
	defer w.repo.agent.scheduler.mu.Unlock()
	w.outcome = o
}

// report changes wait if it fails, so that the failure shows and is retried.
func (w *worker) report(ctx context.Context, wait *core.Wait, s api.BundleDeploymentStatus) error {
	err := core.Backoff(&w.state)
	if err == nil {
		if err = w.write(ctx, wait.Withdrawn, s); err == nil {
			return nil
		}
		w.fold(core.Failed{Err: err})
	}
	wait.Status.Trouble = errors.Join(wait.Status.Trouble, err)
	wait.Withdrawn = false
	wait.Removed = false
	wait.Retrying = true
	if due := w.state.Facts.Retries[core.StageReport].Due; wait.Until.IsZero() || due.Before(wait.Until) {
		wait.Until = due
	}
	return err
}

func (w *worker) write(ctx context.Context, withdrawn bool, s api.BundleDeploymentStatus) error {
	save := func() error {
		if !w.store.usable() { // The turn has said why.
			return nil
		}
		return w.store.save(ctx, &w.state.Record)
	}
	if !withdrawn {
		return errors.Join(w.publish(ctx, s), save())
	}
	if err := w.storeLog(ctx); err != nil {
		return errors.Join(err, save())
	}
	// A status that outlived its record would tell the next start that the record was lost.
	if err := w.repo.board.Withdraw(ctx, w.own, w.name); err != nil {
		return errors.Join(err, save())
	}
	return w.store.saveOrDelete(ctx, &w.state.Record)
}

func (w *worker) publish(ctx context.Context, s api.BundleDeploymentStatus) error {
	return w.repo.board.Publish(ctx, w.own, w.name, w.state.Record.Options.Labels, s)
}

// showProgress publishes WaitApplied if an apply takes long enough for anyone to look. A retry keeps showing
// the failure. The function that it returns ends that, and must be called before the status is written again.
func (w *worker) showProgress(ctx context.Context) (stop func()) {
	r, f := &w.state.Record, &w.state.Facts
	if f.Retries[core.StageApply].Err != nil || w.store.readOnly {
		return func() {}
	}
	commit, labels := w.state.Assignment.Commit, r.Options.Labels
	waiting := status.Bundle{
		Commit: commit, Waiting: core.Applying{Commit: commit}.Error(), Reason: api.WaitApply,
		Findings: f.Findings, History: r.History, Pins: r.Pinning.Pins, Sensitive: w.journal.hider(f.Findings),
	}
	s := w.operable(waiting)
	s.Log = w.journal.history.Log
	done := make(chan struct{})
	timer := time.AfterFunc(core.Patience, func() {
		defer close(done)
		if err := w.repo.board.Publish(ctx, w.own, w.name, labels, s); err != nil && ctx.Err() == nil {
			w.log.Warn("cannot report progress", "error", err)
		}
	})
	return func() {
		if !timer.Stop() {
			<-done
		}
	}
}
