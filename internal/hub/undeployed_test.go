package hub

import (
	"fmt"
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func TestABundleNamesTheClustersThatItHasNotReached(t *testing.T) {
	for _, absent := range []int{40, maxUndeployed + 1} {
		w := newWorld(t)
		for i := range absent {
			name := fmt.Sprintf("edge-%04d", i)
			w.join(name)
			w.clusters[name].Status.Conditions = nil
		}
		w.join("paused")
		w.clusters["paused"].Spec.Paused = true
		s := w.pass("shop-a").status
		var got []string
		for _, group := range s.Undeployed {
			got = append(got, fmt.Sprintln(group.State, group.Count, len(group.Clusters)))
		}
		want := []string{fmt.Sprintln(api.Offline, absent, min(absent, maxUndeployed)), fmt.Sprintln(api.Pending, 1, 1)}
		if fmt.Sprint(got) != fmt.Sprint(want) || s.Summary.Offline != absent {
			t.Errorf("the groups are %q, want %q; the sum has %d Offline", got, want, s.Summary.Offline)
		}
	}
}
