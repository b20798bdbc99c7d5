package request

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

var noon = time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)

func TestAPauseEndsAtItsOwnTime(t *testing.T) {
	pause := func(cluster string, hours time.Duration) api.ActionRequest {
		return api.ActionRequest{
			Action: api.ActionPause, Cluster: cluster, Until: new(metav1.NewTime(noon.Add(hours * time.Hour))),
			Request: api.Request{By: "alice", At: metav1.NewTime(noon.Add(-time.Hour)), Reason: "a hotfix"},
		}
	}
	const words = " by alice at 2030-01-31 11:00:00 UTC, until 2030-01-31 13:00:00 UTC: a hotfix"
	for name, c := range map[string]struct {
		requests []api.ActionRequest
		manager  string
		changed  bool
		next     time.Time
		held     string
	}{
		"not yet":            {[]api.ActionRequest{pause("", 1), pause("edge", 2)}, Manager, false, noon.Add(time.Hour), "paused" + words + " (and 1 more)"},
		"on all clusters":    {[]api.ActionRequest{pause("", 0), pause("edge", 1)}, Manager, true, noon.Add(time.Hour), "paused on edge" + words},
		"on one cluster":     {[]api.ActionRequest{pause("", 1), pause("edge", 0)}, Manager, true, noon.Add(time.Hour), "paused" + words},
		"set again directly": {[]api.ActionRequest{pause("", 0)}, "kubectl-patch", true, time.Time{}, "paused by a direct edit of its spec"},
	} {
		b := &api.Bundle{Spec: api.BundleSpec{Paused: true, Requests: c.requests}}
		b.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: c.manager, FieldsV1: metav1.NewFieldsV1(`{"f:spec": {"f:paused": {}}}`)}}
		changed, next := Expire(b, noon)
		if held := Column(b, Holds(b)); changed != c.changed || !next.Equal(c.next) || held != c.held {
			t.Errorf("%s: changed is %t, the next end is %s, and it is %q", name, changed, next, held)
		}
	}
}

func TestTheDefaultOfARollbackIsNothingThatWasRolledBack(t *testing.T) {
	on := func(cluster, from, to string) api.BundleSpec {
		return api.BundleSpec{Requests: []api.ActionRequest{{Action: api.ActionRollback, Cluster: cluster, Rollback: &api.Rollback{From: from, To: to}}}}
	}
	for name, c := range map[string]struct {
		spec api.BundleSpec
		want string
	}{
		"no rollback":                  {api.BundleSpec{}, "c"},
		"one that has ended":           {api.BundleSpec{Rollback: &api.Rollback{From: "c", To: "b"}}, "b"},
		"one that skipped a revision":  {on("other", "c", "a"), "a"},
		"one in force does not go up":  {api.BundleSpec{Rollback: &api.Rollback{From: "d", To: "a"}}, "a"},
		"one in force on this cluster": {on("edge", "d", "b"), "b"},
		"one in force on another":      {on("other", "d", "b"), "c"},
	} {
		b := &api.Bundle{Spec: c.spec, Status: api.BundleStatus{Commit: "d"}}
		for _, commit := range []string{"d", "c", "b", "a"} {
			b.Status.History = append(b.Status.History, api.Revision{Commit: commit, Good: true})
		}
		if got, _ := LastGood(b, "edge"); got.Commit != c.want {
			t.Errorf("%s: it returns to %q, want %q", name, got.Commit, c.want)
		}
	}
}
