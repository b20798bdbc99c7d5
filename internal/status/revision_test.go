package status

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func TestACommitCountsAsTheRevisionBeforeIt(t *testing.T) {
	at := func(commit string, minute int64) api.Revision {
		return api.Revision{Commit: commit, Seen: metav1.NewMicroTime(time.Unix(60*minute, 0))}
	}
	b := &api.Bundle{Status: api.BundleStatus{Commit: "third", History: []api.Revision{at("third", 30), at("second", 20), at("first", 10)}}}
	for name, c := range map[string]struct {
		runs api.Revision
		want int
	}{
		"a revision":                  {at("first", 25), 2},
		"a commit to another bundle":  {at("readme", 25), 1},
		"one before the second":       {at("readme", 15), 2},
		"one older than all it knows": {at("ancient", 5), -1},
	} {
		d := &api.BundleDeployment{Spec: api.BundleDeploymentSpec{Grant: &api.Grant{Commit: "third"}}}
		d.Status.Standing = api.Standing{Running: c.runs.Commit, Wanted: "third", Reason: api.WaitFix}
		d.Status.History = []api.Revision{c.runs}
		for index := range b.Status.History {
			if got := StillRuns(d, b, index); got != (index == c.want) {
				t.Errorf("%s: StillRuns is %t for revision %d", name, got, index)
			}
		}
	}
}
