package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

const finalizer = api.AgentFinalizer

// serveGitRepos serves each GitRepo in the agent's namespace for as long as it exists.
func (a *agent) serveGitRepos(ctx context.Context) error {
	changed := newSignal()
	view, err := a.view("", changed.send)
	if err != nil {
		return err
	}
	defer view.Close()
	var (
		servers  sync.WaitGroup
		mu       sync.Mutex
		running  = map[string]bool{}
		failures []error
	)
	defer servers.Wait()
	for {
		objects, err := view.All(ctx, status.Ref(gitRepoKind, a.Namespace, ""), "")
		if err != nil && a.Once {
			return err
		} else if err != nil && ctx.Err() == nil {
			a.Log.Error("cannot read the GitRepos", "error", err)
		}
		mu.Lock()
		for _, obj := range objects {
			name := obj.GetName()
			if running[name] || !isServed(obj) {
				continue
			}
			running[name] = true
			servers.Go(func() {
				var err error
				if from := (objectOrigin{a.Namespace, name}); a.Once {
					err = a.serve(ctx, name, from)
				} else {
					a.keepServing(ctx, name, from, false)
				}
				mu.Lock()
				defer mu.Unlock()
				if delete(running, name); err != nil {
					failures = append(failures, fmt.Errorf("repository %s: %w", name, err))
				}
				changed.send()
			})
		}
		mu.Unlock()
		if a.Once {
			servers.Wait()
			return errors.Join(failures...)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
	}
}

func isServed(obj *object.Object) bool {
	done := obj.GetDeletionTimestamp() != nil && !slices.Contains(obj.GetFinalizers(), finalizer)
	return !done && !slices.Contains(obj.GetFinalizers(), api.HubFinalizer) && obj.GetAnnotations()[api.FromFlagsAnnotation] == ""
}

// objectOrigin is a GitRepo that somebody created.
type objectOrigin struct{ namespace, name string }

func (o objectOrigin) object(ctx context.Context, view *kube.View) (*object.Object, error) {
	live, err := view.Own(ctx, status.Ref(gitRepoKind, o.namespace, o.name), "")
	if err != nil || live == nil || !isServed(live) {
		return nil, err
	}
	return status.Change(ctx, view, object.Update, live, func(repo *api.GitRepo) {
		if repo.DeletionTimestamp == nil && !slices.Contains(repo.Finalizers, finalizer) {
			repo.Finalizers = append(repo.Finalizers, finalizer)
		}
	})
}

func (o objectOrigin) source(ctx context.Context, view *kube.View, repo *api.GitRepo) *source {
	secrets, err := readSecrets(ctx, view, o.namespace, repo.Spec)
	credentials, charts, parseErr := secrets.Credentials()
	return newSource(repo, credentials, charts, errors.Join(err, parseErr))
}

// uninstall removes the bundles of a deleted GitRepo, and then lets it go. A GitRepo that goes
// because its namespace or its definition does is no instruction to delete anything.
func (s *server) uninstall(ctx context.Context, view *kube.View, repo *api.GitRepo) error {
	collateral, err := s.isCollateral(ctx, view)
	if err != nil {
		return err
	}
	if collateral {
		s.log.Warn("the GitRepo goes with its namespace or its definition; its objects stay")
	} else {
		s.log.Info("the GitRepo was deleted; removing its bundles")
		s.bind(repo.Spec.ServiceAccount)
		s.assign(nil, &want{commit: repo.Status.Commit, removed: true, deliberate: true, keepResources: repo.Spec.KeepResources})
		s.setPaused(false)
		s.show(look{generation: repo.Generation, commit: repo.Status.Commit})
		s.settle()
		for name, f := range s.allFacts() {
			if !f.removed {
				return errors.Join(ctx.Err(), fmt.Errorf("bundle %s cannot be removed: %s", name, f.Message))
			}
			for _, kept := range f.retained {
				s.log.Warn("left in place", "object", object.Ref(kept.ObjectReference).String(), "reason", kept.Reason)
			}
		}
	}
	live, err := view.Get(ctx, status.Ref(gitRepoKind, repo.Namespace, repo.Name))
	if err != nil {
		return err
	}
	_, err = status.Change(ctx, view, object.Update, live, func(repo *api.GitRepo) {
		repo.Finalizers = slices.DeleteFunc(repo.Finalizers, func(f string) bool { return f == finalizer })
	})
	return err
}

// forget removes what would mislead or pile up once a GitRepo is gone: verdicts that nobody keeps
// true any more, and the cache. Records stay, for a GitRepo of the same name.
func (s *server) forget(ctx context.Context) {
	if err := errors.Join(s.board.Clear(ctx, s.agent.client), os.RemoveAll(s.dir), s.git.Close()); err != nil && ctx.Err() == nil {
		s.log.Warn("cannot clean up after the GitRepo", "error", err)
	}
}

func (s *server) isCollateral(ctx context.Context, view *kube.View) (bool, error) {
	for _, ref := range []object.Ref{object.NamespaceRef(s.agent.Namespace), object.CRDRef("gitrepos." + api.GroupVersion.Group)} {
		container, err := view.Get(ctx, ref)
		if err != nil {
			return false, fmt.Errorf("checking that %s is not being deleted: %w", ref, err)
		}
		if container == nil || container.GetDeletionTimestamp() != nil {
			return true, nil
		}
	}
	return false, nil
}
