package agent

import (
	"context"
	"sync"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// repoStatus writes the status of a GitRepo that the agent serves itself.
type repoStatus struct {
	repo    *repository
	origin  origin
	changed signal

	mu sync.Mutex
	// newest is the last poll. shown is the one in the status, which names a commit only once it is handled.
	newest, shown pollResult
	// resuming is set until a poll is first handled. The status of an earlier process stands meanwhile.
	resuming bool
}

func (s *repoStatus) resume(repo *repository, last api.GitRepoStatus) {
	s.repo = repo
	s.shown = pollResult{generation: last.ObservedGeneration, commit: last.Commit, info: last.CommitInfo}
	s.resuming = true
}

func (s *repoStatus) show(result pollResult) {
	s.mu.Lock()
	defer s.mu.Unlock()
	same := result.commit == s.newest.commit && result.generation == s.newest.generation && result.err == nil && s.newest.err == nil
	s.newest = result
	if !same {
		s.changed.send()
	}
}

// keepCurrent writes the status until ctx ends. While a commit is under way it does so at most once every two seconds.
func (s *repoStatus) keepCurrent(ctx context.Context) {
	view := s.repo.agent.ownView(s.changed.send)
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
			if !s.repo.handled() {
				if later == nil {
					later = time.After(2 * time.Second)
				}
				continue
			}
		case <-later:
		}
		later = nil
		if err := s.write(ctx, view); err != nil && ctx.Err() == nil {
			failures++
			later = time.After(retryWait.After(failures))
			s.repo.log.Warn("cannot write the repository's status", "error", err)
		} else {
			failures = 0
		}
	}
}

func (s *repoStatus) write(ctx context.Context, view *kube.View) error {
	s.mu.Lock()
	newest := s.newest
	s.mu.Unlock()
	if newest.generation == 0 {
		return nil // The first poll is still under way.
	}
	standings, handled := s.repo.standings()
	if handled {
		s.shown = newest
		s.resuming = false
	} else if s.resuming && newest.err == nil && newest.commit == s.shown.commit && newest.generation == s.shown.generation {
		return nil
	}
	repo := status.Repo{Generation: s.shown.generation, Commit: s.shown.commit, CommitInfo: s.shown.info, Warnings: s.shown.warnings, Bundles: map[string]status.Brief{}}
	repo.Unfinished = map[string]string{}
	if newest.err != nil {
		repo.Error = newest.err.Error()
	}
	for name, b := range standings {
		switch {
		case b.outcome != nil && b.withdrawn:
			repo.Retained = append(repo.Retained, b.status.RetainedStatus...)
			if left, waits := status.AwaitedRemoval(b.status); waits {
				repo.Unfinished[name] = left
			}
		case !b.current && s.shown.commit != newest.commit:
			repo.Bundles[name] = status.Brief{State: api.WaitApplied}
		case b.outcome == nil:
			repo.Bundles[name] = status.Brief{State: api.Pending}
		default:
			repo.Bundles[name] = status.BriefOf(b.status)
		}
	}
	obj, err := s.origin.object(ctx, view)
	if err != nil {
		return err
	}
	if obj != nil {
		gitRepo, err := kube.Decode[api.GitRepo](obj)
		if err != nil {
			return err
		}
		holds := request.Holds(gitRepo)
		repo.URL, repo.Held = gitRepo.Spec.Repo, request.Column(gitRepo, holds)
		s.repo.agent.Metrics.ShowHolds(s.repo.name, func() []api.Hold { return holds })
	}
	return status.WriteRepo(ctx, view, obj, repo.Status(), s.repo.agent.sender())
}
