package status

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func TestStandingWithoutAHub(t *testing.T) {
	ran, broken := []api.Revision{{Commit: "c1"}}, errors.New("broken")
	for want, b := range map[string]Bundle{
		"":                                                      {Commit: "c1", Wanted: "c1", History: ran, Trouble: broken},
		"runs c1, should run c2 (Failed)":                       {Commit: "c2", History: ran, Failure: broken},
		"runs nothing, should run c1 (Failed)":                  {Commit: "c1", Failure: broken},
		"runs c1, should run c2 (Paused)":                       {Commit: "c1", Wanted: "c2", History: ran, Held: "paused", Reason: api.WaitPause},
		"runs c1, should be removed (Paused)":                   {Commit: "c1", Wanted: "c2", Remove: true, History: ran, Held: "paused", Reason: api.WaitPause},
		"runs c1, should run c2 (Dependency)":                   {Commit: "c2", History: ran, Failure: broken, Reason: api.WaitDependency},
		"runs c1, should apply it again (Object)":               {Commit: "c1", History: ran, Waiting: "a hook", Reason: api.WaitObject},
		"runs c1 with part of a change, should run c2 (Failed)": {Commit: "c2", History: ran, Failure: broken, Partial: true},
	} {
		s := StandingOf(&api.BundleDeployment{Status: b.Status()}, nil)
		if got := Difference(s); got != want || (s.Message == "") != (want == "") {
			t.Errorf("got %q with the message %q, want %q", got, s.Message, want)
		}
	}
}

func TestSumsCountDriftInAnyStateAndWaitsForDependencies(t *testing.T) {
	drift := []api.ModifiedStatus{{Missing: true}}
	var sum, merged Sum
	for _, part := range []api.NonReadyResource{
		{BundleState: api.Modified, ModifiedStatus: drift}, {BundleState: api.NotReady, ModifiedStatus: drift}, {BundleState: api.Offline, ModifiedStatus: drift},
		{BundleState: api.ErrApplied, Reason: api.WaitDependency}, {BundleState: api.WaitApplied, Reason: api.WaitDependency}, {BundleState: api.ErrApplied},
	} {
		sum.Add(part)
	}
	merged.Merge(sum.Summary())
	own := BriefOf(api.BundleDeploymentStatus{State: api.NotReady, ModifiedStatus: drift})
	s := Repo{Summary: merged.Summary(), Bundles: map[string]Brief{"web": own}}.Status().Summary
	if s.Drifted != 3 || s.Modified != 1 || s.AwaitingDependency != 1 || s.ErrApplied != 2 {
		t.Errorf("got %+v", s)
	}
}

func TestWaitsForDependenciesNeitherAreNorHideAnError(t *testing.T) {
	repo := Repo{Commit: "c1", Bundles: map[string]Brief{}}
	for i := range 2 * maxExamples {
		repo.Bundles[fmt.Sprint("app-", i)] = Brief{State: api.ErrApplied, Reason: api.WaitDependency, Message: "db is not ready"}
	}
	if d := repo.Status().Display; d.Error || d.State != string(api.ErrApplied) {
		t.Errorf("with only waits: %+v", d)
	}
	repo.Bundles["db"] = Brief{State: api.ErrApplied, Reason: api.WaitFix, Message: "broken"}
	if d := repo.Status().Display; !d.Error || !strings.Contains(d.Message, "Bundle db: broken") {
		t.Errorf("with their cause: %+v", d)
	}
}

func TestRepoIsReadyOnlyIfItsBundlesFollowTheCommit(t *testing.T) {
	for _, c := range []struct {
		rollout api.RolloutStatus
		ready   bool
	}{
		{api.RolloutStatus{Phase: api.Complete, Commit: "c2"}, true},
		{api.RolloutStatus{Phase: api.Held, Commit: "c2"}, false},
		{api.RolloutStatus{Phase: api.Stalled, Commit: "c2"}, false},
		{api.RolloutStatus{Phase: api.Failed, Commit: "c2"}, false},
		{api.RolloutStatus{Phase: api.RolledBack, Commit: "c1"}, false},
		{api.RolloutStatus{Phase: api.RollingBack, Commit: "c1"}, false},
	} {
		repo := Repo{Commit: "c2", Summary: api.Summary{DesiredReady: 1, Ready: 1}}
		if why := Unfinished(api.BundleStatus{Commit: "c2", History: []api.Revision{{Commit: "c2"}}, Rollout: c.rollout}); why != "" {
			repo.Unfinished = map[string]string{"web": why}
		}
		s := repo.Status()
		if meta.IsStatusConditionTrue(s.Conditions, api.ConditionReady) != c.ready || (s.Display.State == string(api.Ready)) != c.ready {
			t.Errorf("%s: the GitRepo is %s", c.rollout.Phase, s.Display.State)
		}
	}
}
