package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

// sender is the name under which a standalone agent sends heartbeats.
func (a *agent) sender() heartbeat.Sender {
	switch {
	case a.Once:
		return heartbeat.Once
	case a.Repo != nil:
		return heartbeat.OfFlags(a.Repo.Name)
	}
	return heartbeat.Agent
}

// keepBeating shows readers that a standalone agent is alive, until ctx ends.
func (a *agent) keepBeating(ctx context.Context) {
	view := a.ownView(func() {})
	defer view.Close()
	for {
		var wait time.Duration
		objects, err := a.ownGitRepos(ctx, view)
		if err == nil {
			wait, err = a.beat(ctx, view, objects...)
		}
		if err != nil && ctx.Err() == nil {
			a.Log.Warn("the verdicts may soon show as stale", "error", err)
			wait = heartbeat.Retry
		}
		if kube.Sleep(ctx, wait) != nil {
			return
		}
	}
}

// ownGitRepos reads from the watches that serving has open anyway.
func (a *agent) ownGitRepos(ctx context.Context, view *kube.View) ([]*object.Object, error) {
	if a.Repo == nil {
		objects, err := view.All(ctx, status.Ref(gitRepoKind, a.Namespace, ""), "")
		return slices.DeleteFunc(objects, func(obj *object.Object) bool { return !isServed(obj) }), err
	}
	live, err := view.OwnNamed(ctx, status.Ref(gitRepoKind, a.Namespace, a.Repo.Name))
	if live == nil || !isFromFlags(live) {
		return nil, err
	}
	return []*object.Object{live}, err
}

// beat writes a heartbeat to one of the GitRepos if one is due, and returns when to call it again.
func (a *agent) beat(ctx context.Context, view *kube.View, objects ...*object.Object) (wait time.Duration, err error) {
	repos := make([]*api.GitRepo, len(objects))
	for i, obj := range objects {
		if repos[i], err = kube.Decode[api.GitRepo](obj); err != nil {
			return 0, err
		}
	}
	due, wait := a.sender().Next(repos, time.Now())
	if due == nil {
		return wait, nil
	}
	obj, err := kube.Encode(due)
	if err != nil {
		return 0, err
	}
	err = view.UpdateStatusAs(ctx, heartbeat.Manager, obj)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return heartbeat.Retry, nil
	} else if err != nil {
		return 0, fmt.Errorf("writing a heartbeat to GitRepo %s: %w", due.Name, err)
	}
	return wait, nil
}

// notePass renews the time of a single pass that had no status to write, at most once a minute.
func (s *server) notePass(ctx context.Context, view *kube.View) error {
	obj, err := s.origin.object(ctx, view)
	if err == nil && obj != nil {
		_, err = s.repo.agent.beat(ctx, view, obj)
	}
	return err
}
