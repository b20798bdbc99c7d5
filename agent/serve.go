package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

const gitRepoKind = "GitRepo"

// origin is where a repository's settings come from: flags, or a GitRepo object.
type origin interface {
	// object returns the GitRepo that takes the status, or nil if it is gone.
	object(ctx context.Context, view *kube.View) (*object.Object, error)
	// source returns the settings as they are now.
	source(ctx context.Context, view *kube.View, repo *api.GitRepo) *source
}

// server serves one repository: one goroutine polls it, and one writes its status.
type server struct {
	*poller
	origin origin
	// edited tells the poller that the GitRepo or its Secret may have changed.
	edited signal

	lookMu sync.Mutex
	// newest is the last poll. shown is the one in the status, which names a commit only once it is handled.
	newest, shown look
	// resuming is set until a look is first handled. The status of an earlier run stands meanwhile.
	resuming bool
}

// serve runs one repository until ctx ends or its GitRepo is gone, or with Once for one pass.
func (a *agent) serve(parent context.Context, name string, from origin) error {
	ctx, stop := context.WithCancel(parent)
	defer stop()
	s := &server{origin: from, edited: newSignal(), resuming: true}
	view, err := a.view("", s.edited.send)
	if err != nil {
		return err
	}
	defer view.Close()
	repo, err := s.read(ctx, view)
	if err != nil || repo == nil {
		return err
	}
	r, err := a.openRepository(ctx, name, view)
	if err != nil {
		return err
	}
	gone := false
	defer func() {
		stop()
		if r.close(); gone {
			a.Metrics.Forget(name)
			s.forget(parent)
		}
	}()
	s.poller = a.newPoller(r, repo.Status)
	s.shown = look{generation: repo.Status.ObservedGeneration, commit: repo.Status.Commit, info: repo.Status.CommitInfo}
	if a.Once && repo.DeletionTimestamp == nil {
		return s.pass(ctx, view, repo)
	}
	var writer sync.WaitGroup
	writer.Go(func() { s.writeStatuses(ctx) })
	defer writer.Wait()
	defer stop()
	err = s.pollUntilGone(ctx, view)
	gone = err == nil && ctx.Err() == nil
	return err
}

func (s *server) read(ctx context.Context, view *kube.View) (*api.GitRepo, error) {
	obj, err := s.origin.object(ctx, view)
	if err != nil || obj == nil {
		return nil, err
	}
	return kube.Decode[api.GitRepo](obj)
}

// pass handles the newest commit, and returns what went wrong.
func (s *server) pass(ctx context.Context, view *kube.View, repo *api.GitRepo) error {
	s.newest = s.poll(ctx, s.origin.source(ctx, view, repo))
	s.settle()
	failures := []error{ctx.Err(), s.newest.err, s.writeStatus(ctx, view)}
	all := s.allFacts()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if f := all[name]; f.State == api.ErrApplied {
			failures = append(failures, fmt.Errorf("bundle %s: %s", name, f.Message))
		}
	}
	return errors.Join(failures...)
}

func (s *server) pollUntilGone(ctx context.Context, view *kube.View) error {
	var polled *source
	var due <-chan time.Time
	for isDue := true; ; {
		repo, err := s.read(ctx, view)
		switch {
		case err != nil && polled == nil:
			return err
		case err != nil: // The watch recovers by itself, and polling goes on with the last settings.
		case repo == nil:
			return nil
		case repo.DeletionTimestamp != nil && slices.Contains(repo.Finalizers, finalizer):
			return s.uninstall(ctx, view, repo)
		default:
			current := s.origin.source(ctx, view, repo)
			isDue, polled = isDue || polled == nil || !polled.equal(current), current
			view.Sweep()
		}
		if isDue {
			result := s.poll(ctx, polled)
			s.show(result)
			due = nil
			if !polled.repo.Spec.DisablePolling || result.snapshot == nil {
				due = time.After(result.next)
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-s.edited:
			isDue = false
		case <-due:
			isDue = true
		}
	}
}

func (s *server) show(result look) {
	s.lookMu.Lock()
	defer s.lookMu.Unlock()
	same := result.commit == s.newest.commit && result.generation == s.newest.generation && result.err == nil && s.newest.err == nil
	if s.newest = result; !same {
		s.changed.send()
	}
}

// writeStatuses keeps the GitRepo's status current. While a commit is under way it writes at most
// once every two seconds.
func (s *server) writeStatuses(ctx context.Context) {
	view, err := s.agent.view("", s.changed.send)
	if err != nil {
		s.log.Error("cannot write the repository's status", "error", err)
		return
	}
	defer view.Close()
	var later <-chan time.Time
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
			if failures > 0 {
				continue // The retry is due at its own time, and will show this change too.
			}
			if !s.handled() {
				if later == nil {
					later = time.After(2 * time.Second)
				}
				continue
			}
		case <-later:
		}
		later = nil
		if err := s.writeStatus(ctx, view); err != nil && ctx.Err() == nil {
			failures++
			later = time.After(retryWait.After(failures))
			s.log.Warn("cannot write the repository's status", "error", err)
		} else {
			failures = 0
		}
	}
}

func (s *server) writeStatus(ctx context.Context, view *kube.View) error {
	s.lookMu.Lock()
	newest := s.newest
	s.lookMu.Unlock()
	if newest.generation == 0 {
		return nil // The first poll is still under way.
	}
	if s.handled() {
		s.shown, s.resuming = newest, false
	} else if s.resuming && newest.err == nil && newest.commit == s.shown.commit && newest.generation == s.shown.generation {
		return nil
	}
	repo := status.Repo{Generation: s.shown.generation, Commit: s.shown.commit, CommitInfo: s.shown.info, Warnings: s.shown.warnings, Bundles: map[string]status.Brief{}}
	if newest.err != nil {
		repo.Error = newest.err.Error()
	}
	for name, f := range s.allFacts() {
		switch {
		case f.removed:
			repo.Retained = append(repo.Retained, f.retained...)
		case f.Busy && s.shown.commit != newest.commit:
			repo.Bundles[name] = status.Brief{State: api.WaitApplied}
		default:
			repo.Bundles[name] = f.Brief
		}
	}
	obj, err := s.origin.object(ctx, view)
	if err != nil {
		return err
	}
	if obj != nil {
		repo.URL = object.Text(obj.Object, "spec", "repo")
	}
	return status.WriteRepo(ctx, view, obj, repo.Status())
}
