package agent

import (
	"context"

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
