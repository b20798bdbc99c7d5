package hub

import (
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/plumbline-gitops/plumbline/internal/link/join"
)

func TestLevelCountsOnlyIfThePresentAgentStatedIt(t *testing.T) {
	for stated, want := range map[string]int32{"2 v2": 2, "": 0, "3 v3": 0, "two v2": 0, "4294967298 v2": 0} {
		lease := &coordinationv1.Lease{}
		lease.Annotations = map[string]string{join.VersionAnnotation: "v2", join.LevelAnnotation: stated}
		if got := levelOf(lease); got != want {
			t.Errorf("%q: got %d, want %d", stated, got, want)
		}
	}
}
