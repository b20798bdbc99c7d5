package agent

import (
	"context"
	"errors"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/handover"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

func isFromFlags(obj *object.Object) bool { return obj.GetAnnotations()[api.FromFlagsAnnotation] != "" }

// takeOver makes one attempt at a handover. The records have the same name before and after it, so
// nothing is deployed or deleted that the new spec does not ask for.
func (a *agent) takeOver(ctx context.Context, name string) (handover.Outcome, error) {
	view := a.ownView(func() {})
	defer view.Close()
	outcome, err := handover.Agent.Take(ctx, view, a.Namespace, name)
	if err == nil {
		outcome.Log(a.Log, name)
	}
	return outcome, err
}

// keepTakingOver tries until the GitRepo no longer awaits a handover, or ctx ends.
func (a *agent) keepTakingOver(ctx context.Context, name string) {
	for {
		outcome, err := a.takeOver(ctx, name)
		if err != nil && ctx.Err() == nil {
			a.Log.Error("cannot serve the repository", "repo", name, "error", err)
		}
		if err == nil && outcome != handover.Refused || kube.Sleep(ctx, handover.Retry) != nil {
			return
		}
	}
}

// markUnserved looks for GitRepos whose flags were dropped when this agent started, and that nobody has applied anew.
func (a *agent) markUnserved(ctx context.Context) {
	view := a.ownView(func() {})
	defer view.Close()
	_ = retryWait.Until(ctx, func(ctx context.Context) (bool, error) { // It fails only when ctx ends.
		names, err := a.gitRepos(ctx, view, handover.MayBeUnserved)
		for _, name := range names {
			marked, markErr := handover.Agent.MarkIfUnserved(ctx, view, a.Namespace, name)
			if marked {
				a.Log.Warn("nobody serves the repository, which an agent had from --repo; its status says what to do", "repo", name)
			}
			err = errors.Join(err, markErr)
		}
		if err != nil && ctx.Err() == nil {
			a.Log.Warn("cannot check the GitRepos that show an agent's flags", "error", err)
		}
		return err == nil, nil
	})
}

// untilHandedOver returns a context that ends as soon as the GitRepo is no longer from the agent's flags.
func (a *agent) untilHandedOver(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancel(parent)
	go func() {
		defer stop()
		changed := newSignal()
		view := a.ownView(changed.send)
		defer view.Close()
		for ours := false; ; {
			// The view tells when a broken watch is back.
			if live, _ := view.OwnNamed(ctx, status.Ref(gitRepoKind, a.Namespace, a.Repo.Name)); live != nil {
				if ours && !isFromFlags(live) {
					return
				}
				ours = isFromFlags(live)
			}
			select {
			case <-ctx.Done():
				return
			case <-changed:
			}
		}
	}()
	return ctx, stop
}
