package history

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// directEdit explains why an entry has no actor.
const directEdit = "the spec was edited directly"

var eventOf = map[api.Action]api.LogEvent{
	api.ActionPause: api.EventPaused, api.ActionResume: api.EventResumed,
	api.ActionRollback: api.EventRolledBack, api.ActionUndoRollback: api.EventRollbackEnded,
	api.ActionSync: api.EventSyncRequested, api.ActionCorrect: api.EventCorrectionRequested,
}

// endOf holds the event that ends each lasting one.
var endOf = map[api.LogEvent]api.LogEvent{api.EventPaused: api.EventResumed, api.EventRolledBack: api.EventRollbackEnded}

// asked is a request that an object shows now, with its entry.
type asked struct {
	api.SeenRequest
	entry api.LogEntry
}

// subject is a GitRepo, a Bundle or a Cluster, as far as the history is concerned.
type subject struct {
	key     Key
	created time.Time
	asked   []asked
	// lapsed names the clusters, or with "" all, whose rollback is still in the spec although a new commit has ended it.
	lapsed []string
	// settled is set if its status is about its present spec, and untouched if that spec is the first and asks for nothing.
	settled, untouched bool
}

func subjectOf(o metav1.Object) subject {
	s := subject{key: Key{Namespace: o.GetNamespace(), Content: Requested}, created: o.GetCreationTimestamp().Time}
	var direct []api.ActionRequest
	var observed, syncs int64
	var automatic []asked
	var commit string
	switch o := o.(type) {
	case *api.GitRepo:
		s.key.Repo, observed, syncs = o.Name, o.Status.ObservedGeneration, o.Spec.ForceSyncGeneration
	case *api.Cluster:
		s.key.Part, observed = o.Name, o.Status.ObservedGeneration
	case *api.Bundle:
		s.key.Repo, s.key.Bundle, observed, syncs = o.Spec.Repo, o.Name, o.Status.ObservedGeneration, o.Spec.ForceSyncGeneration
		if o.Spec.Rollback != nil {
			direct = append(direct, api.ActionRequest{Action: api.ActionRollback, Rollback: o.Spec.Rollback})
		}
		automatic = automaticRollback(o)
		commit = o.Status.Commit
	}
	if request.Paused(o, "") {
		direct = append(direct, api.ActionRequest{Action: api.ActionPause})
	}
	if syncs != 0 {
		direct = append(direct, api.ActionRequest{Action: api.ActionSync, Count: syncs})
	}
	direct = slices.DeleteFunc(direct, func(r api.ActionRequest) bool {
		_, stamped := request.Find(o, r.Action, "")
		return stamped
	})
	for _, r := range slices.Concat(request.All(o), direct) {
		if r.Action == api.ActionRollback && r.Rollback != nil && r.Rollback.From != commit {
			s.lapsed = append(s.lapsed, r.Cluster)
		} else {
			s.asked = append(s.asked, askedOf(r))
		}
	}
	s.asked = append(s.asked, automatic...)
	s.settled = observed == o.GetGeneration()
	s.untouched = o.GetGeneration() == 1 && len(s.asked) == 0
	return s
}

func askedOf(r api.ActionRequest) asked {
	event := eventOf[r.Action]
	a := asked{
		SeenRequest: api.SeenRequest{Event: event, Cluster: r.Cluster, Effect: digest(r.Rollback, r.Count), Until: r.Until},
		entry:       api.LogEntry{Time: metav1.NewMicroTime(r.At.Time), Event: event, Cluster: r.Cluster, By: r.By, Reason: r.Reason},
	}
	switch {
	case r.Rollback != nil:
		a.entry.Commit = r.Rollback.To
		a.entry.Message = "in place of " + status.Abbreviate(r.Rollback.From)
		if r.Rollback.Syncs > 0 {
			a.entry.Message = beforeSync
		}
	case r.Correction != nil:
		a.entry.Cluster, a.entry.Objects = targetsOf(r.Correction)
	case r.Until != nil:
		a.entry.Message = "until " + r.Until.UTC().Format(time.RFC3339)
	}
	switch {
	case r.By != "" || !r.At.IsZero() || r.Cluster != "":
		a.Stamp = digest(r)
	case a.entry.Message == "":
		a.entry.Message = directEdit
	default:
		a.entry.Message += "; " + directEdit
	}
	return a
}

// onCluster stands between the names of a bundle and a cluster, neither of which can hold a space.
const onCluster = " on "

// targetsOf lists the deployments that a correction is for, and returns their cluster if they have only one.
func targetsOf(c *api.Correction) (cluster string, deployments []api.LogObject) {
	for i, t := range c.Targets {
		if i == 0 {
			cluster = t.Cluster
		} else if t.Cluster != cluster {
			cluster = ""
		}
		d := api.LogObject{Name: t.Bundle, Note: "all edits"}
		if t.Cluster != "" {
			d.Name += onCluster + t.Cluster
		}
		if t.All == "" {
			d.Note = fmt.Sprint("the edits of ", len(t.Objects), " of its objects")
		}
		deployments = append(deployments, d)
	}
	return cluster, deployments
}

const beforeSync = "with the charts from before its last sync"

// autoRollback tells a rollback that the hub decided on from one that was asked for. No entry has it.
const autoRollback api.LogEvent = "AutoRollback"

func automaticRollback(b *api.Bundle) []asked {
	s := b.Status
	if resync := request.LastResync(s.History); resync != nil && resync.Failure != "" {
		return []asked{{
			SeenRequest: api.SeenRequest{Event: autoRollback, Effect: digest(s.Commit, resync.Syncs)},
			entry:       api.LogEntry{Event: api.EventRolledBack, Commit: s.Commit, Message: "automatically, " + beforeSync + ": " + resync.Failure},
		}}
	}
	byHand := b.Spec.Rollback != nil && b.Spec.Rollback.From == s.Commit
	if byHand || len(s.History) == 0 || s.History[0].Failure == "" || s.Rollout.Commit == "" || s.Rollout.Commit == s.Commit {
		return nil
	}
	message := "automatically, in place of " + status.Abbreviate(s.Commit) + ": " + s.History[0].Failure
	return []asked{{
		SeenRequest: api.SeenRequest{Event: autoRollback, Effect: digest(s.Commit)},
		entry:       api.LogEntry{Event: api.EventRolledBack, Commit: s.Rollout.Commit, Message: message},
	}}
}

func digest(values ...any) string {
	text, _ := json.Marshal(values) // They are plain data.
	return object.Digest(text)[:12]
}

// changes returns the entries that lead from the requests that were seen to those of now, and what has been seen then.
func (s subject) changes(before []api.SeenRequest, now time.Time) (entries []api.LogEntry, seen []api.SeenRequest) {
	for _, a := range s.asked {
		seen = append(seen, a.SeenRequest)
		known := slices.ContainsFunc(before, func(b api.SeenRequest) bool {
			return b.Event == a.Event && b.Cluster == a.Cluster && b.Effect == a.Effect && (a.Stamp == "" || a.Stamp == b.Stamp)
		})
		if !known {
			entries = append(entries, a.entry)
		}
	}
	for _, b := range before {
		if slices.ContainsFunc(s.asked, func(a asked) bool { return a.Event == b.Event && a.Cluster == b.Cluster }) {
			continue
		}
		end, lasting := endOf[b.Event]
		supersedes := func(e api.LogEntry) bool {
			return (e.Event == end || e.Event == b.Event) && (e.Cluster == b.Cluster || e.Cluster == "" && e.By != "")
		}
		switch {
		case b.Cluster == "" && (b.Event == api.EventResumed || b.Event == api.EventRollbackEnded):
			// Two direct edits make such a stamp look current again. The second is not that user's.
			seen = append(seen, b)
		case !lasting || slices.ContainsFunc(entries, supersedes):
		case b.Event == api.EventRolledBack && slices.Contains(s.lapsed, b.Cluster):
			entries = append(entries, api.LogEntry{Event: end, Cluster: b.Cluster, Message: "a new commit changed the bundle"})
		case b.Until != nil && !now.Before(b.Until.Time):
			entries = append(entries, api.LogEntry{Time: metav1.NewMicroTime(b.Until.Time), Event: end, Cluster: b.Cluster, Message: "the pause came to its end"})
		default:
			entries = append(entries, api.LogEntry{Event: end, Cluster: b.Cluster, Message: directEdit})
		}
	}
	return entries, seen
}

// Observer enters the requests to one GitRepo, Bundle or Cluster. Its zero value has seen nothing yet.
type Observer struct {
	seen    []api.SeenRequest
	started bool
}

// Observe enters what is new in an object's spec, and reports whether that created a History. It sends nothing if nothing is new.
func (o *Observer) Observe(ctx context.Context, store Store, obj metav1.Object, now time.Time) (created bool, err error) {
	s := subjectOf(obj)
	if entries, seen := s.changes(o.seen, now); len(entries) == 0 && (o.started || s.untouched) && equality.Semantic.DeepEqual(seen, o.seen) {
		o.started = true
		return false, nil
	}
	var seen []api.SeenRequest
	created, err = store.Update(ctx, s.key, func(h *api.History) { seen = o.enter(h, s, now) })
	if err == nil {
		o.seen, o.started = seen, true
	}
	return created, err
}

func (o *Observer) enter(h *api.History, s subject, now time.Time) []api.SeenRequest {
	before := h.Seen
	switch {
	case len(h.Logs) > 0:
	case o.started:
		before = o.seen
	case s.settled: // What was handled before there was a history has no known time.
		for _, a := range s.asked {
			if a.Stamp == "" {
				before = append(before, a.SeenRequest)
			}
		}
	}
	entries, seen := s.changes(before, now)
	for i, e := range entries {
		// The user's clock counts only for a request that was made while nobody was there to see it.
		if o.started || e.Time.IsZero() || e.Time.Time.Before(s.created) || e.Time.After(now) {
			entries[i].Time = metav1.NewMicroTime(now)
		}
	}
	slices.SortStableFunc(entries, byTime)
	for _, e := range entries {
		log := LogOf(h, s.key.Part)
		*log = Add(*log, e)
	}
	if len(h.Logs) > 0 {
		h.Seen = seen
	}
	return seen
}
