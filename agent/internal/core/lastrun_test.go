package core

import (
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

func TestLastRun(t *testing.T) {
	commit := func(s *scene, version, name string) *actor {
		a := s.commit("web", "ConfigMap/a/"+version)
		*a.Assignment.Options = chart
		a.Assignment.Chart = true
		a.hooks = []record.Hook{hook(name, "pre-install", beforeCreation)}
		return a
	}
	waits := func(s *scene, state map[string]any) {
		s.change("Pod/m", func(pod *object.Object) {
			pod.Object["spec"] = map[string]any{"containers": []any{map[string]any{"name": "m"}}}
			pod.Object["status"] = map[string]any{"containerStatuses": []any{map[string]any{"name": "m", "state": state}}}
		})
	}
	play(t, map[string]func(*scene){
		"one that cannot start is replaced at once": func(s *scene) {
			s.turn(commit(s, "1", "Pod/m"))
			waits(s, map[string]any{"waiting": map[string]any{"reason": "ErrImagePull"}})
			s.expect(commit(s, "2", "Pod/m"), "render, check, delete Pod/m, run Pod/m; WaitApplied Object")
		},
		"one that has not started gets a minute": func(s *scene) {
			s.turn(commit(s, "1", "Pod/m"))
			a := commit(s, "2", "Pod/m")
			s.expect(a, "render, check; WaitApplied Object")
			if want := s.now.Add(timeToStart); !a.wait.Until.Equal(want) {
				s.t.Errorf("it waits until %s, want %s", a.wait.Until, want)
			}
			s.pass(timeToStart)
			s.expect(a, "check, delete Pod/m, run Pod/m; WaitApplied Object")
		},
		"one that runs gets its whole time": func(s *scene) {
			s.turn(commit(s, "1", "Pod/m"))
			waits(s, map[string]any{"running": map[string]any{}})
			s.pass(2 * timeToStart)
			s.expect(commit(s, "2", "Pod/m"), "render, check; WaitApplied Object")
		},
		"one with another name is awaited too, through several commits and a restart": func(s *scene) {
			s.turn(commit(s, "1", "Job/m-1"))
			s.expect(commit(s, "2", "Job/m-2"), "render, check; WaitApplied Object")
			a := commit(s, "3", "Job/m-3")
			s.expect(a, "render, check; WaitApplied Object")
			s.restart(a)
			s.finish("Job/m-1", "Complete")
			s.expect(a, "check, run Job/m-3; WaitApplied Object")
		},
		"one with another name that cannot start is deleted, so that it cannot start later": func(s *scene) {
			s.turn(commit(s, "1", "Pod/m"))
			waits(s, map[string]any{"waiting": map[string]any{"reason": "CreateContainerConfigError"}})
			s.expect(commit(s, "2", "Pod/n"), "render, check, delete Pod/m, run Pod/n; WaitApplied Object")
		},
		"its delete policy then leaves nothing to wait for": func(s *scene) {
			first := commit(s, "1", "Pod/m")
			first.hooks[0].DeletePolicies = []string{hookSucceeded}
			s.turn(first)
			s.pass(timeToStart)
			a := commit(s, "2", "Job/n")
			s.turn(a)
			s.finish("Job/n", "Complete")
			s.expect(a, "plan, apply ConfigMap/a, write release; Ready")
		},
		"one with another name that runs is never deleted": func(s *scene) {
			s.turn(commit(s, "1", "Pod/m"))
			waits(s, map[string]any{"running": map[string]any{}})
			s.pass(defaultTimeout)
			s.expect(commit(s, "2", "Pod/n"), "render, check, run Pod/n; WaitApplied Object")
		},
		"nor is one that somebody else has put in its place": func(s *scene) {
			s.turn(commit(s, "1", "Pod/m"))
			s.live[refOf("Pod/m").ID()] = refOf("Pod/m").Empty()
			s.expect(commit(s, "2", "Pod/n"), "render, check, run Pod/n; WaitApplied Object")
		},
		"one whose line has moved is awaited": func(s *scene) {
			a := commit(s, "1", "Job/m-1")
			a.hooks[0].Source = "jobs.yaml:1"
			s.turn(a)
			commit(s, "2", "Job/m-2").hooks[0].Source = "jobs.yaml:9"
			s.expect(a, "render, check; WaitApplied Object")
		},
		"a generated name is found again after a restart, and is new for the next render": func(s *scene) {
			a := commit(s, "1", "Job/m-"+record.GeneratedSuffix)
			s.turn(a)
			first := strings.TrimPrefix(a.steps[len(a.steps)-1], "run ")
			s.restart(a)
			s.expect(a, "WaitApplied Object")
			s.finish(first, "Failed")
			s.turn(commit(s, "2", "Job/m-"+record.GeneratedSuffix))
			if last := a.steps[len(a.steps)-1]; len(last) != len("run Job/m-12345") || last == "run "+first {
				s.t.Errorf("after %s came %q", first, a.steps)
			}
		},
	})
}
