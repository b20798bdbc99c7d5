package ui

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

func TestASilentHubLeavesNothingReady(t *testing.T) {
	s := readyFleet(2, 3)
	f := arranged(s)
	for _, step := range []struct {
		age   time.Duration
		want  api.State
		notes int
	}{{time.Hour, heartbeat.Stale, 1}, {time.Second, api.Ready, 0}} {
		s.Repos[0].Status.Heartbeats = map[string]metav1.Time{string(heartbeat.Hub): {Time: time.Now().Add(-step.age)}}
		f = arrange("shop", s, f)
		b, c := f.bundles[0], f.clusters[0]
		for what, got := range map[string]api.State{"repository": f.repoState(f.repos[0]), "bundle": b.state(), "cluster": c.state(), "cell": stateAt(b, c)} {
			if got != step.want {
				t.Errorf("after %s the %s is %s", step.age, what, got)
			}
		}
		if f.states.of(step.want) != 6 || c.states.of(step.want) != 2 || len(f.ageNotes()) != step.notes || len(concerns(f, filter{})) != 0 {
			t.Errorf("after %s the totals are %v, with the notes %v", step.age, f.states, f.ageNotes())
		}
	}
}
