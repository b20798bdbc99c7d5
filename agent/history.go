package agent

import (
	"context"
	"encoding/json"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/history"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// A bundle's log is part of its status, so it costs no write of its own. Only when the bundle is
// removed, and its status goes, is the log stored in a History.

// remember enters what has happened since the last report, and returns the log for the status.
func (w *worker) remember(a *assignment, wait *core.Wait, s api.BundleDeploymentStatus) api.Log {
	hider := wait.Status.Sensitive
	r := history.Report{
		Now: time.Now(), Status: s, Commit: a.Commit, Info: a.Info, Rollback: a.Rollback,
		Removing: a.Goal == core.Remove || wait.Withdrawn, Removed: wait.Removed,
	}
	// A hub names no commit then. Without one, a removal that comes from git describes its commit.
	r.RepoDeleted = a.Goal == core.Remove && (a.Commit == "" || a.Issued.IsZero() && a.Info == api.CommitInfo{})
	for _, d := range wait.Status.Departures {
		if d.Fate == status.Kept {
			r.Kept = append(r.Kept, api.LogObject{Name: hider.Name(d.Ref.String()), Note: hider.Name(d.Reason)})
		}
	}
	if w.state.Record.Granted.IsZero() { // A hub grants only the commits that change the bundle.
		r = w.journal.credit.Assign(r, w.content())
	}
	w.journal.history.Enter(r)
	return w.journal.history.Log
}

// content identifies the inputs and the options in the record, apart from a pause.
func (w *worker) content() string {
	options := w.state.Record.Options
	options.Paused = false
	text, _ := json.Marshal(options) // They are plain data.
	return object.Digest(append(text, w.state.Record.Inputs...))
}

// noteSpared notes the objects that left the bundle and stay. Only one turn knows of them, and it may not report.
func (w *worker) noteSpared(spared []status.Departure) {
	for _, d := range spared {
		hider := w.journal.hider(nil)
		w.journal.history.Spared(hider.Name(d.Ref.String()), hider.Name(d.Reason))
	}
}

func (r *repository) historyStore() history.Store { return history.Store{Client: r.agent.client} }

func (r *repository) removedKey(bundle string) history.Key {
	return history.Key{Namespace: r.agent.Namespace, Content: history.Removed, Repo: r.name, Bundle: bundle}
}

// storeLog keeps the log of a bundle whose status is about to be deleted.
func (w *worker) storeLog(ctx context.Context) error {
	log, r := w.journal.history.Log, w.repo
	newest := history.Newest(log)
	if w.store.readOnly || !newest.After(w.journal.stored) {
		return nil
	}
	created, err := r.historyStore().Update(ctx, r.removedKey(w.name), func(h *api.History) {
		stored := history.LogOf(h, r.board.Cluster)
		*stored = history.Merge(*stored, log)
	})
	if err != nil && !isUnavailable(err) {
		return err
	}
	w.journal.stored = newest
	if created {
		err = r.historyStore().Expire(ctx, r.agent.Namespace, time.Now(), func(h *api.History) bool { return h.Labels[history.ContentLabel] == history.Removed })
	}
	if err != nil {
		w.log.Warn("cannot keep the history", "error", err)
	}
	return nil
}

// isUnavailable reports whether the agent was installed without the definition of History, or without the right to it. That holds up no removal.
func isUnavailable(err error) bool { return apierrors.IsForbidden(err) || kube.IsNotServed(err) }

// removedLog returns the stored log of a bundle that has no status, which is empty unless it was removed.
func (r *repository) removedLog(ctx context.Context, bundle string) (api.Log, error) {
	h, err := r.historyStore().Get(ctx, r.removedKey(bundle))
	if isUnavailable(err) {
		return api.Log{}, nil
	} else if err != nil {
		return api.Log{}, err
	}
	return *history.LogOf(h, r.board.Cluster), nil
}

// resumeRemoved gives their logs back to the bundles that have a record and no status, such as one whose removal kept an object.
func (r *repository) resumeRemoved(ctx context.Context) error {
	for name, w := range r.workers {
		if w.outcome != nil {
			continue
		}
		log, err := r.removedLog(ctx, name)
		if err != nil {
			return err
		}
		w.journal.history.Log = log
		w.journal.stored = history.Newest(log)
	}
	return nil
}

// logForHub returns the end of a bundle's log. A worker that has finished a removal has left it in a History.
func (r *repository) logForHub(ctx context.Context, d *api.BundleDeployment, b standing) (api.Log, error) {
	switch {
	case b.outcome != nil:
		return history.Recent(b.status.Log), nil
	case status.HasLeft(d):
		return d.Status.Log, nil
	}
	log, err := r.removedLog(ctx, d.Spec.Bundle)
	return history.Recent(log), err
}

// enterRequests enters the pauses and syncs of a GitRepo that the agent serves itself. After a failure, the next call does.
func (s *server) enterRequests(ctx context.Context, repo *api.GitRepo) {
	if _, err := s.requests.Observe(ctx, s.repo.historyStore(), repo, time.Now()); err != nil && ctx.Err() == nil {
		s.repo.log.Warn("cannot enter a request into the history", "error", err)
	}
}
