package rollout_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/rollout"
)

const canaryThenProd = `
partitions:
- {name: canary, clusterSelector: {matchLabels: {env: canary}}}
- {name: prod, clusterSelector: {matchLabels: {env: prod}}}
`

func TestFleetsExampleOfTenClusters(t *testing.T) {
	f := newFleet(t, "maxUnavailable: 25%", numbered("c", 10)...)
	f.expect("c-000 c-001", api.Progressing, "c-000, c-001 to become available", "maxUnavailable is 2")
	f.ready("c-001")
	f.expect("c-002", api.Progressing)

	f = newFleet(t, "maxUnavailable: 25%", numbered("c", 10)...)
	f.fail(f.step()...)
	f.expect("", api.Stalled, "c-000: it broke", "room to update c-002, c-003, c-004 and 5 more")
	if s := f.last.Status; s.Clusters != 10 || s.Updated != 2 || s.Available != 0 || s.Unavailable != 2 || s.MaxUnavailable != 2 {
		t.Errorf("status = %+v", s)
	}
	f.commit()
	f.expect("c-000 c-001", api.Progressing)
}

func TestFleetsExampleOf230Clusters(t *testing.T) {
	names := numbered("c", 230)
	f := newFleet(t, "maxUnavailable: 10%", names...)
	f.expect(strings.Join(names[:5], " "), api.Progressing, `maxUnavailable of partition "Partition 1" is 5`)
	var shape [][2]int
	for _, p := range f.last.Status.Partitions {
		shape = append(shape, [2]int{p.Clusters, p.MaxUnavailable})
	}
	if want := [][2]int{{57, 5}, {57, 5}, {57, 5}, {57, 5}, {2, 1}}; !slices.Equal(shape, want) || f.last.Status.MaxUnavailable != 23 {
		t.Fatalf("status = %+v", f.last.Status)
	}
	for i := range 51 {
		f.ready(names[i])
		f.expect(names[i+5], api.Progressing)
	}
	f.ready(names[51])
	f.expect(strings.Join(names[56:62], " "), api.Progressing)
}

func TestAmounts(t *testing.T) {
	for strategy, want := range map[string]int{
		"": 10, "maxUnavailable: 0%": 1, "maxUnavailable: 39.9%": 3, "maxUnavailable: 400%": 10, "maxUnavailable: 99": 10,
		"maxUnavailable: '4'": 4, "maxUnavailable: -1": 0,
		"{maxUnavailable: 50%, autoPartitionThreshold: 10, autoPartitionSize: 4}": 2,
		"{maxUnavailable: 50%, autoPartitionThreshold: 10, autoPartitionSize: 0}": 5,
		"{maxUnavailable: 50%, autoPartitionThreshold: 0, autoPartitionSize: 4}":  5,
	} {
		if got := newFleet(t, strategy, numbered("c", 10)...).step(); len(got) != want {
			t.Errorf("%q grants %v, want %d", strategy, got, want)
		}
	}
}

func TestMalformedStrategyNamesItsField(t *testing.T) {
	for strategy, want := range map[string]string{
		"maxUnavailable: half":                                 "rolloutStrategy.maxUnavailable",
		"maxUnavailablePartitions: NaN%":                       "rolloutStrategy.maxUnavailablePartitions",
		"autoPartitionSize: -5%":                               "rolloutStrategy.autoPartitionSize",
		"partitions: [{clusterName: a, maxUnavailable: some}]": "rolloutStrategy.partitions[0].maxUnavailable",
		"partitions: [{clusterSelector: {matchExpressions: [{key: a, operator: Is}]}}]": "rolloutStrategy.partitions[0].clusterSelector",
	} {
		if _, err := rollout.Decide(newFleet(t, strategy, "a").Input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", strategy, err)
		}
	}
}

func TestClusterThatWaitsForAnotherBundleGivesItsBudgetBackAtTheDeadline(t *testing.T) {
	for awaits, want := range map[bool]string{true: "b", false: ""} {
		f := newFleet(t, "{maxUnavailable: 1, progressDeadlineSeconds: 60}", "a", "b", "c")
		f.expect("a", api.Progressing)
		f.Clusters[0].AwaitsBundle = awaits
		f.wait(59 * time.Second)
		f.expect("", api.Progressing)
		f.wait(time.Second)
		if got := strings.Join(f.step(), " "); got != want {
			t.Errorf("if waiting is %t, it grants %q", awaits, got)
		}
	}
}

func TestBudgetOfZeroSaysSo(t *testing.T) {
	newFleet(t, "maxUnavailable: 0", "a").expect("", api.Stalled, "maxUnavailable is 0")
	newFleet(t, "partitions: [{name: p, clusterName: a, maxUnavailable: 0}]", "a").expect("", api.Stalled, `partition "p" is 0`)
}

func TestWithoutListedPartitionsDefaultLimitsNeverBlock(t *testing.T) {
	newFleet(t, "", "prod-1", "canary-1").expect("canary-1 prod-1", api.Progressing)
	newFleet(t, "{autoPartitionThreshold: 1, autoPartitionSize: 1}", "a", "b").expect("a b", api.Progressing)
	newFleet(t, "").expect("", api.Complete)
}

func TestNewClustersBypassTheBudgetUpToMaxNew(t *testing.T) {
	f := newFleet(t, "{maxUnavailable: 1, maxNew: 2}", "a", "b", "c")
	for i := range f.Clusters {
		f.Clusters[i].Deployed, f.Clusters[i].Available = false, false
	}
	f.expect("a b", api.Progressing, "maxNew is 2")
	f.expect("c", api.Progressing)
}

func TestCanarySoaksBeforeTheNextPartition(t *testing.T) {
	f := newFleet(t, "minReadySeconds: 60"+canaryThenProd, "canary-1", "prod-1")
	f.expect("canary-1", api.Progressing, `partition "canary" to prove the commit, ahead of prod-1`)
	f.ready("canary-1")
	f.wait(50 * time.Second)
	f.fail("canary-1")
	f.ready("canary-1") // The soak starts again.
	f.wait(59 * time.Second)
	f.expect("", api.Progressing, "canary-1 to stay available for 1m0s")
	if want := f.Now.Add(time.Second); !f.last.Recheck.Equal(want) {
		t.Fatalf("recheck at %s, want %s", f.last.Recheck, want)
	}
	f.wait(time.Second)
	f.expect("prod-1", api.Progressing)
	f.ready("prod-1")
	if f.expect("", api.Complete, "prod-1 to stay available"); f.last.Proven {
		t.Fatal("proven before the last soak")
	}
	f.wait(time.Minute)
	if f.expect("", api.Complete); !f.last.Proven || f.last.Status.WaitingFor != "" || !f.last.Recheck.IsZero() {
		t.Fatalf("decision = %+v", f.last)
	}
}

func TestToleratedPartitionLetsTheNextStart(t *testing.T) {
	newFleet(t, "{autoRollback: true, maxUnavailablePartitions: 1, autoPartitionThreshold: 1, autoPartitionSize: 1}", "a", "b", "c").
		expect("a b", api.Progressing)
}

func TestDeadlineRunsOnlyWhileTheClusterIsOnline(t *testing.T) {
	f := newFleet(t, "autoRollback: true"+canaryThenProd, "canary-1", "prod-1")
	f.expect("canary-1", api.Progressing)
	canary := f.cluster("canary-1")
	canary.Offline, canary.Message = true, "no pod is ready"
	f.wait(time.Hour)
	f.expect("", api.Held, "canary-1 to come back online")
	canary.Offline, canary.OnlineSince = false, f.Now
	f.wait(599 * time.Second)
	f.expect("", api.Progressing)
	f.wait(time.Second)
	f.expect("", api.Stalled)
	if want := "canary-1 did not become available within 10m0s (no pod is ready)"; f.last.Expired != want {
		t.Errorf("expired = %q", f.last.Expired)
	}
}

func TestOfflineClusterUsesNoBudgetAndCatchesUp(t *testing.T) {
	f := newFleet(t, "maxUnavailable: 1", "a", "b", "c")
	f.expect("a", api.Progressing)
	f.cluster("a").Offline, f.cluster("c").Offline = true, true
	f.expect("b", api.Progressing)
	f.ready("b")
	f.expect("", api.Complete, "a, c to come back online")
	f.cluster("a").Offline, f.cluster("c").Offline = false, false
	f.expect("", api.Progressing, "room to update c")
	f.ready("a")
	f.expect("c", api.Progressing)
}

func TestCountOffline(t *testing.T) {
	f := newFleet(t, "{maxUnavailable: 1, countOffline: true}", "a", "b")
	f.cluster("b").Offline = true
	f.expect("", api.Held, "is used by b", "b to come back online")
}

func TestSilentFleetIsNotComplete(t *testing.T) {
	f := newFleet(t, "", "a")
	f.cluster("a").Offline = true
	f.expect("", api.Held, "a to come back online")
}

func TestCanaryThatProvedNothingHolds(t *testing.T) {
	for _, strategy := range []string{"autoRollback: true", "minReadySeconds: 1", "maxUnavailable: 1"} {
		for reason, change := range map[string]func(*rollout.Cluster){
			"canary-1 to come back online":           func(c *rollout.Cluster) { c.Offline = true },
			"canary-1 to be resumed":                 func(c *rollout.Cluster) { c.Paused = true },
			"the next opens at 2026-03-07T02:00:00Z": func(c *rollout.Cluster) { c.Windows = nightly },
		} {
			f := newFleet(t, strategy+canaryThenProd, "canary-1", "prod-1")
			change(f.cluster("canary-1"))
			f.expect("", api.Held, reason, `partition "canary"`)
		}
	}
}

func TestOneCanaryProvesForThoseThatAreAway(t *testing.T) {
	f := newFleet(t, "autoRollback: true\nminReadySeconds: 0"+canaryThenProd, "canary-1", "canary-2", "canary-3", "prod-1")
	f.cluster("canary-2").Offline, f.cluster("canary-3").Paused = true, true
	f.expect("canary-1", api.Progressing)
	f.ready("canary-1")
	f.expect("prod-1", api.Progressing)
}

func TestCanaryThatVanishesAfterItsGrantHoldsUntilItsDeadline(t *testing.T) {
	f := newFleet(t, "autoRollback: true\nminReadySeconds: 0"+canaryThenProd, "canary-1", "canary-2", "prod-1")
	f.expect("canary-1 canary-2", api.Progressing)
	f.ready("canary-1")
	f.cluster("canary-2").Offline = true
	f.expect("", api.Held, "canary-2 to come back online")
	f.Now = f.last.Recheck
	f.expect("prod-1", api.Progressing)
}

func TestCanaryThatGoesOfflineHoldsOnlyIfItHadNotSoaked(t *testing.T) {
	f := newFleet(t, "minReadySeconds: 60\nmaxUnavailable: 1"+canaryThenProd, "canary-1", "prod-1", "prod-2")
	f.ready(f.step()...)
	f.cluster("canary-1").Offline = true
	f.wait(time.Hour)
	f.expect("", api.Held, "canary-1 to come back online")
	f.cluster("canary-1").Offline = false
	f.expect("prod-1", api.Progressing)
	f.cluster("canary-1").Offline = true
	f.ready("prod-1")
	f.expect("prod-2", api.Progressing)
}

func TestFixReachesTheClustersThatUseUpTheBudget(t *testing.T) {
	const strategy = "autoRollback: true\nmaxUnavailable: 1" + canaryThenProd
	f := newFleet(t, strategy, "canary-1", "prod-1", "prod-2")
	f.fail("prod-1")
	f.expect("prod-1", api.Progressing)
	f.ready("prod-1")
	f.expect("canary-1", api.Progressing)

	// A passing outage is no reason to skip the canary.
	f = newFleet(t, strategy, "canary-1", "prod-1", "prod-2")
	f.cluster("prod-1").Available, f.cluster("prod-1").UnavailableSince = false, f.Now
	f.expect("", api.Progressing, "is used by prod-1")
	f.wait(10 * time.Minute)
	f.expect("prod-1", api.Progressing)
}

func TestUnlistedClusterIsNeverUpdatedAndStallsTheRollout(t *testing.T) {
	f := newFleet(t, "maxUnavailable: 1"+canaryThenProd, "lab-1", "prod-1")
	f.fail("lab-1")
	f.expect("prod-1", api.Progressing)
	f.ready("prod-1")
	f.wait(time.Minute)
	if f.expect("", api.Stalled, "a partition that lists lab-1"); !f.last.Proven || f.last.Expired != "" {
		t.Errorf("it leaves no revision to roll back to, or is rolled back: %+v", f.last)
	}
	f.RollingBack = true
	f.expect("", api.Complete)
	newFleet(t, canaryThenProd, "lab-1").expect("", api.Stalled, "never updated")
}

func TestWindowHoldsAChangeUntilItOpens(t *testing.T) {
	f := newFleet(t, "", "a", "b")
	f.cluster("a").Windows = nightly
	f.cluster("b").Windows = []api.MaintenanceWindow{window("0 25 * * *", time.Hour, "")}
	f.expect("", api.Held, "a maintenance window on a", `a valid maintenance window on b (maintenanceWindows[0]: the schedule "0 25 * * *"`)
	f.Now = f.last.Recheck
	f.expect("a", api.Progressing)
}

func TestRollbackHeedsOnlyPausesAndTheWindowsOfHealthyClusters(t *testing.T) {
	f := newFleet(t, "minReadySeconds: 60\nmaxUnavailable: 1"+canaryThenProd, "canary-1", "canary-2", "prod-1", "prod-2")
	f.cluster("canary-1").Windows, f.cluster("canary-2").Windows = nightly, nightly
	f.fail("canary-1")
	f.RollingBack, f.Paused = true, true
	f.expect("", api.Held, "the rollout to be resumed")
	if f.last.Status.Paused == 0 {
		t.Error("no cluster counts as paused")
	}
	f.Paused = false
	f.expect("canary-1 prod-1 prod-2", api.Progressing, "a maintenance window on canary-2")
}

func TestStatusIsBoundedAndShowsTheActivePartition(t *testing.T) {
	f := newFleet(t, "{autoRollback: true, minReadySeconds: 0, autoPartitionSize: 2}", numbered("c", 500)...)
	f.grant(numbered("c", 302)...)
	f.ready(numbered("c", 300)...)
	f.cluster("c-300").Message = strings.Repeat("é", 1e5)
	s := f.decide().Status
	text, err := json.Marshal(s)
	if err != nil || len(text) > 8000 || len(s.Partitions) != 50 || s.Partitions[25].Name != "Partition 151" || s.Partitions[26].Reached {
		t.Errorf("%v: %d bytes: %s", err, len(text), text)
	}
}

func BenchmarkDecideFor500Clusters(b *testing.B) {
	f := newFleet(b, "minReadySeconds: 60\nmaxUnavailable: 10%"+canaryThenProd, append(numbered("canary", 20), numbered("prod", 480)...)...)
	for i := range f.Clusters {
		f.Clusters[i].Windows = []api.MaintenanceWindow{window("0 9 * * MON-FRI", 8*time.Hour, "Europe/Oslo")}
	}
	b.ReportAllocs()
	for b.Loop() {
		f.decide()
	}
}
