package core

import (
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

func TestMovesUnderAHub(t *testing.T) {
	// move has web lose an object to base, in a commit that also changes web.
	move := func(s *scene) (web, base *actor) {
		s.deploy("web", plain, "Deployment/web/1", "ConfigMap/moved")
		web, base = s.commit("web", "Deployment/web/2"), s.commit("base", "Secret/base", "ConfigMap/moved")
		s.turn(web)
		s.turn(base)
		return web, base
	}
	rollBack := func(s *scene) *actor {
		web := s.commit("web", "Deployment/web/1", "ConfigMap/moved")
		web.Assignment.Rollback = true
		return web
	}
	play(t, map[string]func(*scene){
		"a rollback leaves what has moved, and takes it back once it is free": func(s *scene) {
			web, base := move(s)
			s.turn(web)
			s.expect(rollBack(s), "render, plan, apply Deployment/web; Ready")
			s.says(web, "moved to bundle base")
			s.expect(base, "Ready")
			s.restart(web)
			s.expect(web, "Ready")
			s.expect(s.commit("base", "Secret/base"), "render, plan; Ready, Waiting ConfigMap/moved")
			s.expect(web, "render, plan, apply ConfigMap/moved; Ready")
			s.expect(web, "Ready")
			s.expect(base, "Ready")
		},
		"it does so while its inventory still lists the object": func(s *scene) {
			move(s)
			s.expect(rollBack(s), "render, plan, apply Deployment/web; Ready")
		},
		"the next commit no longer wants it": func(s *scene) {
			move(s)
			s.turn(rollBack(s))
			s.expect(s.commit("web", "Deployment/web/1"), "render, plan; Ready")
			s.expect(s.commit("base", "Secret/base"), "render, plan, delete ConfigMap/moved; Ready")
		},
		"a rollback says that the whole release has moved": func(s *scene) {
			holder := s.deploy("renamed", chart, "ConfigMap/a")
			web := rollBack(s)
			web.Facts.Coordinator = s.coordinator
			claims := Claims{self: &Peer{}, rivals: map[object.ID][]rival{}}
			name := ReleaseName(&holder.Record)
			claims.rivals[name.ID()] = []rival{{Peer: s.coordinator.ClaimsOf(holder.Facts.Self).self}}
			if err := claimRelease(&web.State, name, claims); err == nil || !strings.Contains(err.Error(), "has since moved to bundle renamed") {
				s.t.Errorf("got %v", err)
			}
		},
		"a commit that defines it twice is a clash": func(s *scene) {
			move(s)
			s.expect(s.commit("web", "Deployment/web/1", "ConfigMap/moved"), "render, plan; ErrApplied")
		},
		"a holder whose next grant is to come is waited for": func(s *scene) {
			old := s.deploy("old", plain, "ConfigMap/a")
			old.Assignment.Behind = true
			s.coordinator.Assign(old.Facts.Self, old.Assignment)
			renamed := s.commit("new", "ConfigMap/a")
			s.expect(renamed, "render; WaitApplied Bundle")
			s.expect(old, "Ready")
			if warnings := old.wait.Status.Warnings; len(warnings) > 0 {
				s.t.Errorf("the holder warns: %q", warnings)
			}
			s.turn(s.remove("old"))
			s.expect(renamed, "plan, apply ConfigMap/a; Ready")
		},
	})
}
