package core

import (
	"slices"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

func TestWhoIsWoken(t *testing.T) {
	// In each row the bundle db stops being busy.
	for name, c := range map[string]struct {
		arrange func(*scene)
		want    []string
	}{
		"nobody at rest":  {func(s *scene) { s.deploy("web", plain, "ConfigMap/a") }, nil},
		"one that failed": {func(s *scene) { breakBundle(s, "web") }, []string{"web"}},
		"not one that failed in another repository": {func(s *scene) { breakBundle(s, "base/web") }, nil},
		"nobody while a third is busy": {func(s *scene) {
			breakBundle(s, "web")
			s.commit("third")
		}, nil},
		"a dependent, all the same": {func(s *scene) {
			s.commit("third")
			web := s.commit("base/web", "ConfigMap/a")
			web.Assignment.Options.DependsOn = []bundle.Dependency{{Name: "db"}}
			s.turn(web)
		}, []string{"web"}},
		"one that wants its object, all the same": {func(s *scene) {
			s.commit("third")
			s.turn(s.commit("base/web", "Secret/b"))
		}, []string{"web"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			db := s.deploy("db", plain, "Secret/b")
			s.commit("db", "Secret/b")
			c.arrange(s)
			done := db.State
			done.Facts.Version = db.Assignment.Version
			var got []string
			for _, owner := range s.coordinator.Update(PeerOf(&done)) {
				got = append(got, owner.Bundle)
			}
			if got = slices.Compact(got); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestARepositoryThatIsForgottenLeavesNothing(t *testing.T) {
	s := newScene(t)
	s.deploy("web", chart, "ConfigMap/a", "Secret/b")
	other := s.commit("base/api", "ConfigMap/a")
	s.turn(other)
	if woken := s.coordinator.Forget("shop"); !slices.Contains(woken, other.Facts.Self) {
		t.Errorf("it wakes %v", woken)
	}
	if claims := s.coordinator.ClaimsOf(other.Facts.Self); len(claims.rivals) > 0 {
		t.Errorf("the other bundle still has the rivals %v", claims.rivals)
	}
	s.coordinator.Forget("base")
	if c := s.coordinator; len(c.repos)+len(c.stakes)+len(c.expectant)+len(c.dependents) > 0 {
		t.Errorf("the coordinator still holds %+v", c)
	}
}

func TestAnObjectMayHaveANameInTwoGroups(t *testing.T) {
	for uid, want := range map[string]string{"the same": "render, plan, apply Event/a; Ready", "another": "render, plan, apply Event/a, delete Event/a; Ready"} {
		s := newScene(t)
		s.deploy("web", plain, "Event/a")
		a := s.commit("web")
		a.git = desired("Event/a")
		a.git[0].Ref.APIVersion = "events.k8s.io/v1"
		if uid == "the same" {
			twin := s.live[refOf("Event/a").ID()].DeepCopy()
			twin.SetAPIVersion("events.k8s.io/v1")
			s.live[object.RefOf(twin).ID()] = twin
		}
		s.expect(a, want)
	}
}
