package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/history"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/request"
)

const gitRepoKind = "GitRepo"

// origin is where a repository's settings come from: flags, or a GitRepo object.
type origin interface {
	// object returns the GitRepo that takes the status, or nil if it is gone.
	object(ctx context.Context, view *kube.View) (*object.Object, error)
	// source returns the settings as they are now.
	source(ctx context.Context, view *kube.View, repo *api.GitRepo) *source
}

// server serves one repository without a hub: one goroutine polls it, and one writes its status.
type server struct {
	*poller
	origin origin
	status *repoStatus
	// edited tells the poller that the GitRepo or its Secret may have changed.
	edited signal
	// uninstalling is the generation of the deleted GitRepo whose bundles are being removed, or zero.
	uninstalling atomic.Int64
	requests     history.Observer
}

// serve runs one repository until ctx ends or its GitRepo is gone, or with Once for one pass.
// assigned is called once the pass has made its assignments.
func (a *agent) serve(parent context.Context, name string, from origin, assigned func()) error {
	ctx, stop := context.WithCancel(parent)
	defer stop()
	s := &server{origin: from, edited: newSignal(), status: &repoStatus{origin: from, changed: newSignal()}}
	view := a.ownView(s.edited.send)
	defer view.Close()
	gitRepo, err := s.read(ctx, view)
	if err != nil {
		return err
	}
	if gitRepo == nil {
		a.forget(name)
		return nil
	}
	r, err := a.openRepository(ctx, name, view, s.turnEnded)
	if err != nil {
		return err
	}
	s.poller = a.newPoller(r, gitRepo.Status)
	s.status.resume(r, gitRepo.Status)
	s.enterRequests(ctx, gitRepo)
	var gone bool
	if a.Once {
		gone, err = s.pass(ctx, view, gitRepo, assigned)
	} else {
		var writer sync.WaitGroup
		writer.Go(func() { s.status.keepCurrent(ctx) })
		gone, err = s.pollUntilGone(ctx, view)
		stop()
		writer.Wait()
	}
	stop()
	r.close()
	if gone {
		s.forget(parent)
	}
	return err
}

func (s *server) turnEnded() {
	s.status.changed.send()
	if s.uninstalling.Load() != 0 {
		s.edited.send()
	}
}

func (s *server) read(ctx context.Context, view *kube.View) (*api.GitRepo, error) {
	obj, err := s.origin.object(ctx, view)
	if err != nil || obj == nil {
		return nil, err
	}
	return kube.Decode[api.GitRepo](obj)
}

// pass handles the newest commit, or the GitRepo's deletion, and returns what went wrong.
func (s *server) pass(ctx context.Context, view *kube.View, gitRepo *api.GitRepo, assigned func()) (gone bool, err error) {
	var result pollResult
	if isDeleted(gitRepo) {
		if gone, err := s.uninstall(ctx, view, gitRepo); gone || err != nil {
			return gone, err
		}
	} else {
		s.repo.askToCorrect(request.Corrections(gitRepo.Spec.Requests))
		result = s.poll(ctx, s.origin.source(ctx, view, gitRepo))
		s.status.show(result)
	}
	s.repo.polledForGood()
	assigned()
	// The status does not wait for the other repositories. The workers do, because one of those may yet let go of an object.
	a := s.repo.agent
	a.scheduler.settle(ctx, s.repo)
	if isDeleted(gitRepo) {
		if gone, err := s.uninstall(ctx, view, gitRepo); gone || err != nil {
			return gone, err
		}
	}
	if err := s.status.write(ctx, view); err != nil {
		return false, errors.Join(result.err, err)
	}
	a.firstPolls.Wait()
	a.scheduler.settle(ctx, nil)
	failures := []error{ctx.Err(), result.err, s.status.write(ctx, view), s.notePass(ctx, view)}
	all, _ := s.repo.standings()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if o := all[name].outcome; o != nil && o.status.State == api.ErrApplied {
			failures = append(failures, fmt.Errorf("bundle %s: %s", name, o.status.Message))
		}
	}
	return false, errors.Join(failures...)
}

func (s *server) pollUntilGone(ctx context.Context, view *kube.View) (gone bool, err error) {
	var polled *source
	var timer <-chan time.Time
	var pauseEnd time.Time
	for due := true; ; {
		gitRepo, err := s.read(ctx, view)
		switch {
		case err != nil && polled == nil && s.uninstalling.Load() == 0:
			return false, err
		case err != nil: // The watch recovers by itself, and polling goes on with the last settings.
		case gitRepo == nil:
			return true, nil
		case isDeleted(gitRepo):
			if gone, err := s.uninstall(ctx, view, gitRepo); gone || err != nil {
				return gone, err
			}
		default:
			s.repo.askToCorrect(request.Corrections(gitRepo.Spec.Requests))
			s.enterRequests(ctx, gitRepo)
			current := s.origin.source(ctx, view, gitRepo)
			due = due || polled == nil || !polled.equal(current)
			if !due && s.last.generation != gitRepo.Generation {
				s.last.generation = gitRepo.Generation
				s.status.show(s.last)
			}
			polled = current
			_, pauseEnd = request.Expire(gitRepo.DeepCopy(), time.Time{}) // Reading it has ended those that were due.
			view.Sweep()
		}
		if due && s.uninstalling.Load() == 0 {
			result := s.poll(ctx, polled)
			s.status.show(result)
			timer = nil
			if !polled.repo.Spec.DisablePolling || result.snapshot == nil {
				timer = time.After(result.next)
			}
		}
		select {
		case <-ctx.Done():
			return false, nil
		case <-s.edited:
			due = false
		case <-alarm(pauseEnd):
			due = false
		case <-timer:
			due = true
		case <-s.repo.pollAsked:
			due = timer != nil
			if !due { // Polling is switched off, so its last commit is what it wants.
				s.repo.polled(time.Now())
			}
		}
	}
}

// alarm fires at a time, and never if that is zero. For one that has passed it waits a second, which paces the retries.
func alarm(at time.Time) <-chan time.Time {
	if at.IsZero() {
		return nil
	}
	return time.After(max(time.Until(at), time.Second))
}
