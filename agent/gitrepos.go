package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/handover"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

const finalizer = api.AgentFinalizer

// serveGitRepos serves each GitRepo in the agent's namespace for as long as it exists.
func (a *agent) serveGitRepos(ctx context.Context) error {
	changed := newSignal()
	view := a.ownView(changed.send)
	defer view.Close()
	if a.Once {
		return a.passOverGitRepos(ctx, view)
	}
	var servers sync.WaitGroup
	defer servers.Wait()
	servers.Go(func() { a.markUnserved(ctx) })
	var running, takingOver sync.Map
	for {
		handovers, _ := a.gitRepos(ctx, view, handover.IsAwaited) // The next call has the same error.
		for _, name := range handovers {
			if _, already := takingOver.LoadOrStore(name, true); !already {
				servers.Go(func() {
					a.keepTakingOver(ctx, name)
					takingOver.Delete(name)
					changed.send()
				})
			}
		}
		names, err := a.gitRepos(ctx, view, isServed)
		if err != nil && ctx.Err() == nil {
			a.Log.Error("cannot read the GitRepos", "error", err)
		}
		names = slices.DeleteFunc(names, func(name string) bool {
			_, already := running.LoadOrStore(name, true)
			return already
		})
		a.scheduler.expect(names...)
		for _, name := range names {
			servers.Go(func() {
				a.keepServing(ctx, name, objectOrigin{a, name}, false)
				running.Delete(name)
				changed.send()
			})
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
	}
}

// passOverGitRepos makes one pass over all of them together, so that objects can move between them.
func (a *agent) passOverGitRepos(ctx context.Context, view *kube.View) error {
	handovers, err := a.gitRepos(ctx, view, handover.IsAwaited)
	if err != nil {
		return err
	}
	var failures []error
	for _, name := range handovers {
		_, err := a.takeOver(ctx, name)
		failures = append(failures, err)
	}
	names, err := a.gitRepos(ctx, view, isServed)
	if err != nil {
		return err
	}
	a.scheduler.expect(names...)
	a.firstPolls.Add(len(names))
	failures = append(make([]error, len(names)), failures...)
	var passes sync.WaitGroup
	for i, name := range names {
		passes.Go(func() {
			assigned := sync.OnceFunc(a.firstPolls.Done)
			defer assigned()
			if err := a.serve(ctx, name, objectOrigin{a, name}, assigned); err != nil {
				failures[i] = fmt.Errorf("repository %s: %w", name, err)
			}
		})
	}
	passes.Wait()
	return errors.Join(failures...)
}

// gitRepos returns the names of those in the agent's namespace that pass a test.
func (a *agent) gitRepos(ctx context.Context, view *kube.View, test func(*object.Object) bool) (names []string, err error) {
	objects, err := view.All(ctx, status.Ref(gitRepoKind, a.Namespace, ""), "")
	for _, obj := range objects {
		if test(obj) {
			names = append(names, obj.GetName())
		}
	}
	return names, err
}

func isDeleted(repo *api.GitRepo) bool {
	return repo.DeletionTimestamp != nil && slices.Contains(repo.Finalizers, finalizer)
}

func isServed(obj *object.Object) bool {
	done := obj.GetDeletionTimestamp() != nil && !slices.Contains(obj.GetFinalizers(), finalizer)
	return !done && !slices.Contains(obj.GetFinalizers(), api.HubFinalizer) && !isFromFlags(obj)
}

// objectOrigin is a GitRepo that somebody created.
type objectOrigin struct {
	agent *agent
	name  string
}

func (o objectOrigin) object(ctx context.Context, view *kube.View) (*object.Object, error) {
	live, err := view.Own(ctx, status.Ref(gitRepoKind, o.agent.Namespace, o.name), "")
	if err != nil || live == nil || !isServed(live) {
		return nil, err
	}
	return status.Change(ctx, view, object.Update, live, func(repo *api.GitRepo) {
		if repo.DeletionTimestamp == nil && !slices.Contains(repo.Finalizers, finalizer) {
			repo.Finalizers = append(repo.Finalizers, finalizer)
		}
		request.Expire(repo, time.Now())
	})
}

func (o objectOrigin) source(ctx context.Context, view *kube.View, repo *api.GitRepo) *source {
	secrets, err := o.agent.readSecrets(ctx, view, o.name, repo.Spec)
	credentials, charts, parseErr := secrets.Credentials()
	return newSource(repo, credentials, charts, errors.Join(err, parseErr)).trusting(secrets.Signers)
}

// uninstall has the bundles of a deleted GitRepo removed, and lets it go once they are. Until then it
// is called again after each turn. A GitRepo that goes because its namespace or its definition does
// is no instruction to delete anything.
func (s *server) uninstall(ctx context.Context, view *kube.View, repo *api.GitRepo) (gone bool, err error) {
	if s.uninstalling.Load() != repo.Generation {
		collateral, err := s.isCollateral(ctx, view)
		if err != nil {
			return false, err
		}
		if collateral {
			s.repo.log.Warn("the GitRepo goes with its namespace or its definition; its objects stay")
			return letGo(ctx, view, repo)
		}
		s.repo.log.Info("the GitRepo was deleted; removing its bundles")
		s.uninstalling.Store(repo.Generation)
		removal := removalAt(repo.Status.Commit, api.CommitInfo{}, terms{account: &repo.Spec.ServiceAccount, mayPrune: api.PruneAll})
		removal.Deliberate = true
		removal.KeepResources = repo.Spec.KeepResources
		s.repo.assign(nil, removal)
		s.repo.polledForGood()
		s.status.show(pollResult{generation: repo.Generation, commit: repo.Status.Commit})
	}
	standings, handled := s.repo.standings()
	var left []api.RetainedStatus
	for _, b := range standings {
		if !handled || !b.current || !b.removed {
			return false, nil
		}
		left = append(left, b.status.RetainedStatus...)
	}
	for _, kept := range left {
		s.repo.log.Warn("left in place", "object", object.Ref(kept.ObjectReference).String(), "reason", kept.Reason)
	}
	return letGo(ctx, view, repo)
}

// letGo removes the agent's finalizer from a GitRepo.
func letGo(ctx context.Context, view *kube.View, repo *api.GitRepo) (gone bool, err error) {
	live, err := view.Get(ctx, status.Ref(gitRepoKind, repo.Namespace, repo.Name))
	if err != nil {
		return false, err
	}
	_, err = status.Change(ctx, view, object.Update, live, func(repo *api.GitRepo) {
		repo.Finalizers = slices.DeleteFunc(repo.Finalizers, func(f string) bool { return f == finalizer })
	})
	return err == nil, err
}

// forget removes what would mislead or pile up once a GitRepo is gone: verdicts that nobody keeps
// true any more, and the cache. Records stay, for a GitRepo of the same name.
func (s *server) forget(ctx context.Context) {
	a := s.repo.agent
	a.forget(s.repo.name)
	s.describer.save(ctx, s.repo, nil)
	if err := errors.Join(s.repo.board.Clear(ctx, a.client), s.discard()); err != nil && ctx.Err() == nil {
		s.repo.log.Warn("cannot clean up after the GitRepo", "error", err)
	}
}

func (s *server) isCollateral(ctx context.Context, view *kube.View) (bool, error) {
	for _, ref := range []object.Ref{object.NamespaceRef(s.repo.agent.Namespace), object.CRDRef("gitrepos." + api.GroupVersion.Group)} {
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
