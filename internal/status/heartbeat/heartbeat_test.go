package heartbeat

import (
	"maps"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

var now = time.Date(2026, 3, 3, 12, 0, 0, 0, time.UTC)

// beats gives the age of each sender's heartbeat in seconds.
type beats map[Sender]int

func ago(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }

func (b beats) stored() map[string]metav1.Time {
	stored := map[string]metav1.Time{}
	for sender, age := range b {
		stored[string(sender)] = metav1.NewTime(ago(age))
	}
	return stored
}

func (b beats) equal(stored map[string]metav1.Time) bool {
	return maps.EqualFunc(b.stored(), stored, func(x, y metav1.Time) bool { return x.Equal(&y) })
}

// repos names its GitRepos a, b and so on.
func repos(all ...beats) (made []*api.GitRepo) {
	for i, b := range all {
		made = append(made, &api.GitRepo{ObjectMeta: metav1.ObjectMeta{Name: string(rune('a' + i))}, Status: api.GitRepoStatus{Heartbeats: b.stored()}})
	}
	return made
}

func TestRead(t *testing.T) {
	east := OfShard("east")
	for name, c := range map[string]struct {
		repos []*api.GitRepo
		want  Ages
	}{
		"one heartbeat was missed":     {repos(beats{Hub: 125}), nil},
		"two were missed":              {repos(beats{Hub: 131}), Ages{"a": {Hub, ago(131)}}},
		"one speaks for all":           {repos(beats{Agent: 900}, beats{Agent: 5}), nil},
		"the newest gives the age":     {repos(beats{Agent: 900}, beats{Agent: 200}), Ages{"a": {Agent, ago(200)}, "b": {Agent, ago(200)}}},
		"agents from flags stay apart": {repos(beats{OfFlags("a"): 200}, beats{OfFlags("b"): 5}), Ages{"a": {OfFlags("a"), ago(200)}}},
		"a dead shard":                 {repos(beats{Hub: 5}, beats{east: 200, Hub: 5}), Ages{"b": {east, ago(200)}}},
		"a shard without its main hub": {repos(beats{Hub: 200}, beats{east: 5}), Ages{"a": {Hub, ago(200)}, "b": {Hub, ago(200)}}},
		"each pass has its own age":    {repos(beats{Once: 900}, beats{Once: 1}), Ages{"a": {Once, ago(900)}, "b": {Once, ago(1)}}},
		"nobody has reported":          {repos(beats{}), nil},
	} {
		if got := Read(c.repos, now); !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAClusterIsAsOldAsItsParts(t *testing.T) {
	east := Age{OfShard("east"), ago(200)}
	plain, sharded := api.ClusterStatus{}, api.ClusterStatus{Shards: []api.ShardSummary{{Name: "east"}}}
	ages := Ages{"a": east, "b": {Agent, ago(200)}}
	if ages.OfCluster(plain).IsStale() || ages.OfCluster(sharded) != east || !(Ages{"a": {Hub, ago(200)}}).OfCluster(plain).IsStale() {
		t.Error("a cluster must be stale exactly if the main hub or one of its own shards is silent")
	}
}

func TestNext(t *testing.T) {
	east := OfShard("east")
	for name, c := range map[string]struct {
		repos []*api.GitRepo
		due   string
		want  beats
		wait  time.Duration
	}{
		"none is due within a minute of any": {repos(beats{Hub: 900}, beats{Hub: 20}), "", nil, 40 * time.Second},
		"the oldest takes its turn":          {repos(beats{Hub: 60}, beats{Hub: 120}), "b", beats{Hub: 0}, Interval},
		"an agent's is left alone":           {repos(beats{Agent: 900}, beats{}), "", nil, Interval},
		"a shard's hears of the main hub":    {repos(beats{east: 7}), "a", beats{east: 7, Hub: 0}, Interval},
		"one from the future is replaced":    {repos(beats{Hub: 5}, beats{Hub: -900}), "b", beats{Hub: 0}, Interval},
	} {
		due, wait := Hub.Next(c.repos, now)
		if due == nil {
			due = &api.GitRepo{}
		}
		if due.Name != c.due || !c.want.equal(due.Status.Heartbeats) || wait != c.wait {
			t.Errorf("%s: got %q with %v, then %s", name, due.Name, due.Status.Heartbeats, wait)
		}
	}
}

func TestStamp(t *testing.T) {
	east := OfShard("east")
	for name, c := range map[string]struct {
		sender    Sender
		commit    string
		old, want beats
	}{
		"no change, no write":          {Agent, "", beats{Agent: 900}, beats{Agent: 900}},
		"a change carries a heartbeat": {Agent, "new", beats{Agent: 9}, beats{Agent: 0}},
		"a daemon follows a pass":      {Agent, "", beats{Once: 9}, beats{Agent: 0}},
		"a pass follows a daemon":      {Once, "", beats{Agent: 9}, beats{Once: 0}},
		"a shard keeps the main hub's": {east, "", beats{Hub: 9, OfShard("west"): 9}, beats{Hub: 9, east: 0}},
		"the main hub takes it back":   {Hub, "new", beats{Hub: 9, east: 9}, beats{Hub: 0}},
	} {
		if got := c.sender.Stamp(api.GitRepoStatus{Commit: c.commit}, api.GitRepoStatus{Heartbeats: c.old.stored()}, now); !c.want.equal(got) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
