// Package history remembers what was deployed, what drifted, and who asked for what.
//
// An agent keeps a log for each bundle in the status that it writes anyway. A hub copies those logs
// into History objects, which outlive the deployments. Requests are entered by whoever serves the
// GitRepo, from its spec, so an actor never comes from a managed cluster.
package history

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// Topic is a group of events that share a bound, so that a flood of one sort pushes out no other.
type Topic string

// The topics.
const (
	Deployments Topic = "deployments"
	Deletions   Topic = "deletions"
	Failures    Topic = "failures"
	Drift       Topic = "drift"
	Pauses      Topic = "pauses"
	Rollbacks   Topic = "rollbacks"
	Requests    Topic = "requests"
)

// Topics lists all topics. Those of an agent's log come first.
var Topics = []Topic{Deployments, Deletions, Failures, Drift, Pauses, Rollbacks, Requests}

var topicOf = map[api.LogEvent]Topic{
	api.EventDeployed: Deployments, api.EventRemoved: Deployments,
	api.EventDeleted: Deletions, api.EventKept: Deletions,
	api.EventFailed: Failures, api.EventRecovered: Failures,
	api.EventDrifted: Drift, api.EventDriftEnded: Drift, api.EventCorrected: Drift,
	api.EventPaused: Pauses, api.EventResumed: Pauses,
	api.EventRolledBack: Rollbacks, api.EventRollbackEnded: Rollbacks,
	api.EventSyncRequested: Requests, api.EventCorrectionRequested: Requests,
}

func (t Topic) isAgents() bool { return slices.Contains(Topics[:4], t) }

// budgets holds the bytes of JSON that a log may spend on each topic.
var budgets = map[Topic]int{
	Deployments: 20 << 10, Deletions: 10 << 10, Failures: 3 << 10, Drift: 8 << 10,
	Pauses: 32 << 10, Rollbacks: 32 << 10, Requests: 32 << 10,
}

// The bounds of an entry, in bytes. An entry fits into the budget of its topic.
const (
	maxName    = 200
	maxText    = 300
	maxActor   = 512
	maxReason  = 1024
	maxObjects = 3 << 10
)

// reportedEntries is how many entries of each topic an agent sends to its hub.
const reportedEntries = 5

// Add returns a log with one more entry, which is later than all others.
func Add(log api.Log, e api.LogEntry) api.Log {
	e.Time.Time = e.Time.Truncate(time.Microsecond)
	if newest := Newest(log); !e.Time.After(newest) {
		e.Time.Time = newest.Add(time.Microsecond)
	}
	log.Entries = append(slices.Clip(log.Entries), bounded(e))
	return trim(log, withinBudget())
}

// Newest returns the time of a log's last entry, or zero.
func Newest(log api.Log) time.Time {
	if len(log.Entries) == 0 {
		return time.Time{}
	}
	return log.Entries[len(log.Entries)-1].Time.Time
}

// last returns the newest entry of some topics, or zero.
func last(log api.Log, topics ...Topic) api.LogEntry {
	for _, e := range slices.Backward(log.Entries) {
		if slices.Contains(topics, topicOf[e.Event]) {
			return e
		}
	}
	return api.LogEntry{}
}

// Recent returns the end of a log, for a hub that has the rest.
func Recent(log api.Log) api.Log {
	counts := map[Topic]int{}
	log.Kept = ""
	return trim(log, func(e api.LogEntry) bool {
		counts[topicOf[e.Event]]++
		return counts[topicOf[e.Event]] <= reportedEntries
	})
}

// FromAgent returns what may be believed of an agent's log: its own events, within the bounds, and no actor.
func FromAgent(log api.Log) api.Log {
	believed := api.Log{}
	for _, e := range log.Entries {
		if topicOf[e.Event].isAgents() && !e.Time.IsZero() {
			e.By, e.Reason, e.Cluster = "", "", ""
			believed.Entries = append(believed.Entries, bounded(e))
		}
	}
	for topic, dropped := range log.Dropped {
		if Topic(topic).isAgents() {
			believed.Dropped = withDropped(believed.Dropped, Topic(topic), dropped)
		}
	}
	slices.SortStableFunc(believed.Entries, byTime)
	return trim(believed, withinBudget())
}

// Merge returns a stored log with the entries of another that it lacks. It never changes an entry.
// If the other has dropped entries that the stored one never had, the result says so.
func Merge(stored, other api.Log) api.Log {
	has := map[int64]bool{}
	for _, e := range stored.Entries {
		has[e.Time.UnixMicro()] = true
	}
	merged := api.Log{Entries: slices.Clone(stored.Entries), Dropped: stored.Dropped, Kept: other.Kept}
	for topic, dropped := range other.Dropped {
		if !has[dropped.UnixMicro()] {
			merged.Dropped = withDropped(merged.Dropped, Topic(topic), dropped)
		}
	}
	for _, e := range other.Entries {
		if !has[e.Time.UnixMicro()] && e.Time.After(stored.Dropped[string(topicOf[e.Event])].Time) {
			has[e.Time.UnixMicro()] = true
			merged.Entries = append(merged.Entries, e)
		}
	}
	slices.SortStableFunc(merged.Entries, byTime)
	return trim(merged, withinBudget())
}

func byTime(a, b api.LogEntry) int { return a.Time.Compare(b.Time.Time) }

// trim asks about each entry, newest first, and drops those that do not fit.
func trim(log api.Log, fits func(api.LogEntry) bool) api.Log {
	var kept []api.LogEntry
	for _, e := range slices.Backward(log.Entries) {
		if fits(e) {
			kept = append(kept, e)
		} else {
			log.Dropped = withDropped(log.Dropped, topicOf[e.Event], e.Time)
		}
	}
	slices.Reverse(kept)
	log.Entries = kept
	return log
}

func withinBudget() func(api.LogEntry) bool {
	spent := map[Topic]int{}
	return func(e api.LogEntry) bool {
		topic := topicOf[e.Event]
		spent[topic] += sizeOf(e)
		return spent[topic] <= budgets[topic]
	}
}

// withDropped returns dropped, or a copy in which a topic has a later time.
func withDropped(dropped map[string]metav1.MicroTime, topic Topic, at metav1.MicroTime) map[string]metav1.MicroTime {
	if !at.After(dropped[string(topic)].Time) {
		return dropped
	}
	later := make(map[string]metav1.MicroTime, len(dropped)+1)
	maps.Copy(later, dropped)
	later[string(topic)] = at
	return later
}

func sizeOf(value any) int {
	text, _ := json.Marshal(value) // It is plain data.
	return len(text)
}

// bounded cuts an entry's texts. It names as many objects as fit, and then adds their notes while there is room.
func bounded(e api.LogEntry) api.LogEntry {
	e.Commit = cut(e.Commit, 64)
	e.Author = cut(e.Author, 100)
	e.Subject = cut(e.Subject, 100)
	e.Message = cut(e.Message, maxText)
	e.By = cut(e.By, maxActor)
	e.Reason = cut(e.Reason, maxReason)
	var named []api.LogObject
	spent := 0
	for _, o := range e.Objects {
		name := api.LogObject{Name: cut(o.Name, maxName)}
		if spent+sizeOf(name) > maxObjects*2/3 {
			break
		}
		spent += sizeOf(name)
		named = append(named, name)
	}
	for i := range named {
		note := cut(e.Objects[i].Note, maxText)
		if spent += sizeOf(note); spent <= maxObjects {
			named[i].Note = note
		}
	}
	e.MoreObjects = max(e.MoreObjects, 0) + len(e.Objects) - len(named)
	e.Objects = named
	return e
}

// cut leaves alone a text that it has cut before.
func cut(text string, limit int) string {
	const mark = "…"
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(mark)], "") + mark
}
