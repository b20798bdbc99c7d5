package hub

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
)

var noon = time.Date(2026, 3, 6, 12, 0, 0, 0, time.UTC)

// passOver returns a pass at noon over online clusters. Each was granted the version "old" a day ago, and is Ready since.
func passOver(names ...string) *pass {
	yesterday := noon.Add(-24 * time.Hour)
	p := &pass{
		bundle: &api.Bundle{}, repo: &api.GitRepo{},
		started: yesterday, now: noon, needs: grant.Needs, deployed: map[string]*api.BundleDeployment{},
		memory: &memory{healthChanges: map[string]healthChange{}},
		status: api.BundleStatus{History: []api.Revision{{Commit: "second"}, {Commit: "first"}}, Rollout: api.RolloutStatus{Commit: "second"}},
	}
	holds := func(name string) metav1.Condition {
		return metav1.Condition{Type: name, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(yesterday)}
	}
	for _, name := range names {
		cluster := api.Cluster{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     api.ClusterStatus{Namespace: name, Conditions: []metav1.Condition{holds(api.ConditionOnline)}},
		}
		p.fleet.members = append(p.fleet.members, newMember(cluster, nil, nil, grant.NewWorkspace(nil, nil)))
		issued := metav1.NewMicroTime(yesterday)
		p.deployed[name] = &api.BundleDeployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: name},
			Spec:       api.BundleDeploymentSpec{Cluster: name, Grant: &api.Grant{Version: "old", Issued: issued}},
			Status: api.BundleDeploymentStatus{
				State: api.Ready, Issued: &issued, Conditions: []metav1.Condition{holds(api.ConditionDeployed), holds(api.ConditionHealthy)},
			},
		}
	}
	return p
}

func (p *pass) reportHealth(cluster string, healthy metav1.ConditionStatus, since time.Time) {
	p.deployed[cluster].Status.Conditions[1] = metav1.Condition{Type: api.ConditionHealthy, Status: healthy, LastTransitionTime: metav1.NewTime(since)}
}

func TestLapseThatTheHubMissedRestartsTheSoakWhateverTheAgentsClockSays(t *testing.T) {
	for _, skew := range []time.Duration{0, time.Second, time.Hour, -time.Hour} {
		p := passOver("edge")
		p.describe(p.fleet.members[0])
		p.reportHealth("edge", metav1.ConditionTrue, noon.Add(skew))
		for range 2 {
			if since := p.describe(p.fleet.members[0]).AvailableSince; !since.Equal(noon) {
				t.Errorf("with a clock %s ahead, it is available since %s", skew, since)
			}
			p.now = p.now.Add(time.Minute)
		}
	}
}

func TestClusterAwaitsABundleOnlyWhileItIsHealthy(t *testing.T) {
	for healthy, want := range map[metav1.ConditionStatus]bool{metav1.ConditionTrue: true, metav1.ConditionFalse: false} {
		p := passOver("edge")
		s := &p.deployed["edge"].Status
		s.State = api.WaitApplied
		s.Conditions = append(s.Conditions, metav1.Condition{Type: api.ConditionWaiting, Status: metav1.ConditionTrue, Reason: string(api.WaitBundle)})
		p.reportHealth("edge", healthy, noon)
		if got := p.describe(p.fleet.members[0]).AwaitsBundle; got != want {
			t.Errorf("with Healthy %s, it is %t", healthy, got)
		}
	}
}

func TestHubThatHasJustStartedTakesTheAgentsTimeUnlessItIsAhead(t *testing.T) {
	for reported, want := range map[time.Duration]time.Duration{-time.Minute: -time.Minute, time.Minute: 0} {
		p := passOver("edge")
		p.started = noon
		p.reportHealth("edge", metav1.ConditionTrue, noon.Add(reported))
		if c := p.describe(p.fleet.members[0]); c.AvailableSince.Sub(noon) != want || !c.WatchedSince.Equal(noon) {
			t.Errorf("reported at %s: %+v", reported, c)
		}
	}
}

func TestRevisionThatFailsEverywhereWhenItIsReplacedIsNoLongerGood(t *testing.T) {
	down := func(p *pass, cluster string) { p.reportHealth(cluster, metav1.ConditionFalse, noon) }
	betweenCrashes := func(p *pass, cluster string) { p.reportHealth(cluster, metav1.ConditionTrue, noon.Add(-time.Second)) }
	for name, c := range map[string]struct {
		change func(*pass)
		good   bool
	}{
		"it is healthy":           {func(*pass) {}, true},
		"one cluster is down":     {func(p *pass) { down(p, "a") }, true},
		"it crashes everywhere":   {func(p *pass) { down(p, "a"); betweenCrashes(p, "b") }, false},
		"it is the only way back": {func(p *pass) { down(p, "a"); down(p, "b"); p.status.History[1].Good = false }, true},
		"it was just synced":      {func(p *pass) { down(p, "a"); p.deployed["b"].Spec.Grant.Issued.Time = noon }, true},
	} {
		p := passOver("a", "b")
		p.status.History[0].Good, p.status.History[1].Good = true, true
		c.change(p)
		if p.reviewOutgoing(&bundle.RolloutStrategy{AutoRollback: true}); p.status.History[0].Good != c.good {
			t.Errorf("%s: good is not %t", name, c.good)
		}
	}
}
