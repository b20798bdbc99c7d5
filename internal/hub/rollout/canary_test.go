package rollout_test

import (
	"strings"
	"testing"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/rollout"
)

const defaultSoak = 30 * time.Second

func TestListedPartitionHoldsTheNextUntilItsOnlineClustersHaveSoaked(t *testing.T) {
	f := newFleet(t, canaryThenProd, "canary-1", "canary-2", "canary-3", "prod-1")
	f.cluster("canary-3").Offline = true
	f.expect("canary-1 canary-2", api.Progressing)
	f.ready("canary-1")
	f.fail("canary-2")
	f.wait(time.Hour)
	f.expect("", api.Stalled, "canary-2 to become available", `partition "canary"`)

	f.commit()
	f.expect("canary-1 canary-2", api.Progressing)
	f.ready("canary-1", "canary-2")
	f.wait(defaultSoak - time.Second)
	f.expect("", api.Progressing, "to stay available for 30s")
	f.wait(time.Second)
	f.expect("prod-1", api.Progressing)
}

func TestLimitOfTheStrategySaysHowManyCanariesMayFail(t *testing.T) {
	const ownLimit = "partitions: [{clusterSelector: {matchLabels: {env: canary}}, maxUnavailable: 1}, {clusterName: prod-1}]"
	const laterLimit = "partitions: [{clusterSelector: {matchLabels: {env: canary}}}, {clusterName: prod-1, maxUnavailable: 1}]"
	for strategy, passes := range map[string]bool{
		canaryThenProd:                                 false,
		"minReadySeconds: 0" + canaryThenProd:          false,
		laterLimit:                                     false,
		"autoRollback: true\n" + ownLimit:              false,
		ownLimit:                                       true,
		"maxUnavailable: 100%" + canaryThenProd:        true,
		"maxUnavailablePartitions: 1" + canaryThenProd: true,
	} {
		f := newFleet(t, strategy, "canary-1", "canary-2", "prod-1")
		f.grant("canary-1", "canary-2")
		f.ready("canary-1")
		f.fail("canary-2")
		f.wait(defaultSoak)
		if granted := f.step(); len(granted) > 0 != passes {
			t.Errorf("%s\ngrants %v", strategy, granted)
		}
	}
}

func TestCanariesThatAreAllOfflineHoldOnlyIfTheyLeftACommitUnproven(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*fleet)
		grants string
	}{
		"it never got the commit":      {func(*fleet) {}, "prod-1"},
		"it never reported":            {func(f *fleet) { f.step() }, ""},
		"it failed":                    {func(f *fleet) { f.fail(f.step()...) }, ""},
		"it went silent in mid-run":    {func(f *fleet) { f.ready(f.step()...); f.wait(time.Second) }, ""},
		"the commit before cut it off": {func(f *fleet) { f.step(); f.commit() }, ""},
		"it had soaked":                {func(f *fleet) { f.ready(f.step()...); f.wait(defaultSoak) }, "prod-1"},
	} {
		f := newFleet(t, canaryThenProd, "canary-1", "prod-1")
		c.before(f)
		f.cluster("canary-1").Offline, f.cluster("canary-1").LastSeen = true, f.Now
		f.wait(time.Hour)
		if got := strings.Join(f.step(), " "); got != c.grants {
			t.Errorf("%s: granted %q, want %q", name, got, c.grants)
		}
	}
}

func TestDefaultSoak(t *testing.T) {
	for strategy, want := range map[string]time.Duration{
		"": 0, "maxUnavailable: 1": 0, "minReadySeconds: 5": 5 * time.Second,
		"autoRollback: true": defaultSoak, canaryThenProd: defaultSoak, "maxUnavailable: 1" + canaryThenProd: defaultSoak,
		"{autoRollback: true, progressDeadlineSeconds: 5}": defaultSoak,
		"{autoRollback: true, minReadySeconds: 0}":         0, "minReadySeconds: 0" + canaryThenProd: 0,
	} {
		f := newFleet(t, strategy, "canary-1")
		f.ready(f.step()...)
		for f.step(); !f.last.Proven && f.last.Expired == "" && f.Now.Sub(noon) < time.Hour; f.step() {
			f.wait(time.Second)
		}
		if got := f.Now.Sub(noon); got != want || !f.last.Proven {
			t.Errorf("%q: after %s, want %s: %+v", strategy, got, want, f.last)
		}
	}
}

func TestCanaryThatIsReadyBetweenCrashesProvesNothing(t *testing.T) {
	for _, strategy := range []string{"", "autoRollback: true", "maxUnavailable: 1", "progressDeadlineSeconds: 10"} {
		f := newFleet(t, strategy+canaryThenProd, "canary-1", "prod-1")
		f.expect("canary-1", api.Progressing)
		for range 30 {
			f.ready("canary-1")
			f.wait(defaultSoak - time.Second)
			if f.expect("", api.Progressing); f.last.Proven {
				t.Fatalf("%q: it is proven", strategy)
			}
			f.cluster("canary-1").Available = false
			f.wait(time.Second)
		}
		if f.expect("", api.Stalled); f.last.Expired == "" {
			t.Errorf("%q: its deadline never passes", strategy)
		}
	}
}

func TestSoakOutlastsARestartButDoesNotEndOnAnOldReport(t *testing.T) {
	for _, c := range []struct {
		strategy  string
		away, end time.Duration
	}{
		{"", time.Minute, time.Minute + defaultSoak},
		{"minReadySeconds: 3600", time.Minute, time.Hour},
		{"minReadySeconds: 3600", 2 * time.Hour, 2*time.Hour + rollout.CatchingUp},
	} {
		f := newFleet(t, c.strategy+canaryThenProd, "canary-1", "prod-1")
		f.ready(f.step()...)
		f.wait(c.away)
		f.cluster("canary-1").WatchedSince = f.Now
		f.expect("", api.Progressing, "to stay available")
		if f.Now = f.last.Recheck; f.Now.Sub(noon) != c.end {
			t.Errorf("%+v: it ends after %s", c, f.Now.Sub(noon))
		}
		f.expect("prod-1", api.Progressing)
	}
}
