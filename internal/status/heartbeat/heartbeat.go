// Package heartbeat tells whether anybody still keeps a namespace's verdicts true. It is pure.
//
// A status is written only when it changes, so its age says nothing. Each hub, shard and standalone
// agent therefore notes the time in the status of a GitRepo, which every reader of verdicts may read,
// unlike a Lease. One heartbeat speaks for all the sender's GitRepos in the namespace.
package heartbeat

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

const (
	// Interval is the time between two heartbeats of one sender in one namespace.
	Interval = time.Minute
	// Timeout is the age at which a heartbeat no longer counts: the next two are overdue.
	Timeout = 2*Interval + 10*time.Second
	// Retry is the wait after a heartbeat that could not be written.
	Retry = 5 * time.Second
	// Manager is the field manager of a write that is only a heartbeat, so that an audit log can tell.
	Manager = "plumbline-heartbeat"
)

// Sender is a key of a GitRepo's status.heartbeats.
type Sender string

const (
	// Hub is the main hub.
	Hub Sender = "hub"
	// Agent is the standalone agent that serves a namespace's GitRepos.
	Agent Sender = "agent"
	// Once is a single pass of an agent. It promises no further heartbeat, and speaks for one GitRepo.
	Once Sender = "once"

	shardPrefix = "shard/"
)

// OfShard returns the hub of a shard, which is the main hub for "".
func OfShard(shard string) Sender {
	if shard == "" {
		return Hub
	}
	return Sender(shardPrefix + shard)
}

// OfFlags returns the agent that has a repository from its flags.
func OfFlags(repo string) Sender { return Agent + "/" + Sender(repo) }

func (s Sender) isShard() bool { return strings.HasPrefix(string(s), shardPrefix) }

// Describe names the sender in a sentence.
func (s Sender) Describe() string {
	if shard, ok := strings.CutPrefix(string(s), shardPrefix); ok {
		return "the hub of shard " + shard
	}
	if s == Hub {
		return "the hub"
	}
	return "the agent"
}

// sendersOf returns those on whom a GitRepo's verdicts depend. A shard's depend on the main hub too,
// because only that one notices a silent cluster.
func sendersOf(repo *api.GitRepo) (senders []Sender) {
	for name := range repo.Status.Heartbeats {
		senders = append(senders, Sender(name))
	}
	if slices.ContainsFunc(senders, Sender.isShard) {
		senders = append(senders, Hub)
	}
	slices.Sort(senders)
	return slices.Compact(senders)
}

// Stamp returns the heartbeats for a status that is about to replace old. A status that is written
// anyway carries a new heartbeat, and an unchanged one stays equal to old.
func (s Sender) Stamp(next, old api.GitRepoStatus, now time.Time) map[string]metav1.Time {
	next.Heartbeats = old.Heartbeats
	if _, known := old.Heartbeats[string(s)]; known && equality.Semantic.DeepEqual(next, old) {
		return old.Heartbeats
	}
	kept := map[string]metav1.Time{}
	if last, known := old.Heartbeats[string(Hub)]; known && s.isShard() {
		kept[string(Hub)] = last
	}
	return s.Added(kept, now)
}

// Added returns a copy of heartbeats with a new one of this sender.
func (s Sender) Added(heartbeats map[string]metav1.Time, now time.Time) map[string]metav1.Time {
	added := map[string]metav1.Time{}
	maps.Copy(added, heartbeats)
	added[string(s)] = metav1.NewTime(now).Rfc3339Copy()
	return added
}

// Next returns a copy of one of a namespace's GitRepos with a new heartbeat, or nil if none is due,
// and how long to wait before asking again. The GitRepos take turns, so that deleting the one with
// the newest heartbeat leaves another that is recent enough.
func (s Sender) Next(repos []*api.GitRepo, now time.Time) (due *api.GitRepo, wait time.Duration) {
	sent := func(repo *api.GitRepo) time.Time { return repo.Status.Heartbeats[string(s)].Time }
	repos = slices.DeleteFunc(slices.Clone(repos), func(repo *api.GitRepo) bool { return !slices.Contains(sendersOf(repo), s) })
	if len(repos) == 0 {
		return nil, Interval
	}
	slices.SortFunc(repos, func(a, b *api.GitRepo) int { return sent(a).Compare(sent(b)) })
	due, newest := repos[0], repos[len(repos)-1]
	switch age := now.Sub(sent(newest)); {
	case age < -Interval: // It was written by a clock that ran ahead, and would outlast its sender.
		due = newest
	case age < Interval:
		return nil, Interval - max(age, 0)
	}
	due = due.DeepCopy()
	due.Status.Heartbeats = s.Added(due.Status.Heartbeats, now)
	return due, Interval
}
