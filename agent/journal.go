package agent

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/history"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// pruned is the action of deleting an object that left git.
const pruned diff.Action = "pruned"

// journal turns what happens to one bundle into log lines, Kubernetes events and metrics. It also
// knows what to keep out of those, and out of the status.
type journal struct {
	w        *worker
	recorder *status.Recorder
	// known hides the secret values of the state whose Secrecy was secrecy.
	known   *redact.Hider
	secrecy int

	// last is the status that events have been told of. A restart takes it from the cluster, and so repeats none.
	last api.BundleDeploymentStatus
	// logged and gauged are what the log and the metrics show.
	logged status.Brief
	gauged string
	// reason is the one that the metrics show.
	reason string
	// changes counts the writes since the last report, by action. Those of a correction are listed in corrected instead.
	changes   map[diff.Action]int
	corrected []string
	sampler   status.Sampler

	// history outlasts the events. stored is the time of its newest entry that is in a History.
	history history.Journal
	credit  history.Credit
	stored  time.Time
}

func newJournal(w *worker) journal {
	recorder := &status.Recorder{Log: w.log, Budget: rate.NewLimiter(rate.Every(time.Minute), 25), Pause: time.Second}
	return journal{w: w, recorder: recorder, changes: map[diff.Action]int{}}
}

func (j *journal) resume(last api.BundleDeploymentStatus) {
	j.last = api.BundleDeploymentStatus{State: last.State, Message: last.Message, ModifiedStatus: last.ModifiedStatus, Omitted: last.Omitted, NonReadyStatus: last.NonReadyStatus}
}

// hider returns what all output about the bundle passes through. It also knows what people have put into the bundle's Secrets.
func (j *journal) hider(findings status.Findings) *redact.Hider {
	s := &j.w.state
	if j.known == nil || j.secrecy != s.Facts.Secrecy {
		j.known = redact.New(core.KnownSecrets(s))
		j.secrecy = s.Facts.Secrecy
	}
	more := core.Suspects(s)
	for _, f := range findings {
		if f.Live != nil && f.Ref.Is(object.Secret) && f.Differs() {
			more = append(more, redact.OfSecret(f.Live.Object)...)
		}
	}
	return j.known.With(more)
}

// note logs and counts what a step has changed.
func (j *journal) note(step core.Step, events []core.Event) {
	if !step.Writes() || len(events) == 0 {
		return
	}
	hider := j.hider(nil)
	changed := func(ref object.Ref, action diff.Action) {
		j.w.log.Info(string(action), "object", hider.Name(ref.String()))
		j.changes[action]++
		if action == pruned {
			j.history.Deleted(hider.Name(ref.String()))
		} else {
			j.history.Wrote(string(action))
		}
	}
	switch e := events[0].(type) {
	case core.HookStarted:
		changed(object.RefOf(e.Live), diff.Create)
	case core.Deleted:
		for _, d := range e {
			if d.Err == nil && d.Permit.Purpose() == gate.Prune {
				changed(object.RefOf(d.Permit.Object()), pruned)
			}
		}
	case core.Applied:
		if e.Plan.Purpose == core.Correct {
			changed = func(ref object.Ref, action diff.Action) { j.noteCorrection(hider.Name(ref.String()), ref.ID(), action) }
		}
		if e.Namespace != nil {
			changed(object.NamespaceRef(e.Namespace.Name), diff.Create)
		}
		if e.Redecorated {
			changed(object.NamespaceRef(j.w.state.Record.Options.Namespace), diff.Update)
		}
		for _, result := range e.Results {
			if result.Entry != nil && result.Action != diff.Unchanged {
				changed(result.Entry.Ref, result.Action)
			}
		}
	}
}

func (j *journal) noteCorrection(name string, id object.ID, action diff.Action) {
	j.w.log.Info("correcting drift", "object", name, "writer", core.Opponent(j.w.state.Facts.Findings[id]))
	j.w.log.Info(string(action), "object", name)
	j.corrected = append(j.corrected, name)
	j.history.Corrected(name, core.Opponent(j.w.state.Facts.Findings[id]))
}

// report tells what has changed since the last report.
func (j *journal) report(ctx context.Context, s api.BundleDeploymentStatus, withdrawn bool) {
	w, state := j.w, string(s.State)
	if withdrawn {
		state = ""
	} else {
		j.logState(ctx, s)
	}
	w.repo.agent.Metrics.MoveState(w.repo.name, w.name, j.gauged, state)
	w.repo.agent.Metrics.SetDrifted(w.repo.name, w.name, !withdrawn && status.HasDrift(s))
	w.repo.agent.Metrics.MoveReason(w.repo.name, w.name, j.reason, string(s.Standing.Reason))
	j.reason = string(s.Standing.Reason)
	w.repo.agent.Metrics.Corrected(w.repo.name, len(j.corrected))
	j.gauged = state
	about := func() corev1.ObjectReference { return w.repo.board.Reference(ctx, w.own, w.name) }
	for _, event := range j.events(s) {
		j.recorder.Record(ctx, w.own.Client, about, event)
	}
	j.resume(s)
	clear(j.changes)
	j.corrected = nil
}

func (j *journal) logState(ctx context.Context, s api.BundleDeploymentStatus) {
	brief := status.Brief{State: s.State, Message: s.Message}
	if brief == j.logged {
		return
	}
	j.logged = brief
	level := slog.LevelInfo
	if status.HasFailed(s) {
		level = slog.LevelError
	}
	j.w.log.Log(ctx, level, "state", "state", s.State, "commit", status.Abbreviate(s.Commit), "message", s.Message)
}

func (j *journal) close() {
	r := j.w.repo
	r.agent.Metrics.MoveState(r.name, j.w.name, j.gauged, "")
	r.agent.Metrics.SetRetrying(r.name, j.w.name, false)
	r.agent.Metrics.SetDrifted(r.name, j.w.name, false)
	r.agent.Metrics.MoveReason(r.name, j.w.name, j.reason, "")
}

func (j *journal) events(s api.BundleDeploymentStatus) (events []status.Event) {
	if len(j.changes) > 0 {
		var counts []string
		for _, action := range slices.Sorted(maps.Keys(j.changes)) {
			counts = append(counts, fmt.Sprint(j.changes[action], " ", action))
		}
		events = append(events, status.Event{Reason: "Applied", Note: "commit " + status.Abbreviate(s.Commit) + ": " + strings.Join(counts, ", ")})
	}
	if len(j.corrected) > 0 {
		slices.Sort(j.corrected)
		events = append(events, status.Event{Reason: "DriftCorrected", Note: strings.Join(j.corrected, ", ")})
	}
	if status.HasFailed(s) && (j.last.State != s.State || j.last.Message != s.Message) {
		events = append(events, status.Event{Reason: "Failed", Note: s.Message, Warning: true})
	}
	current := status.Bundle{Findings: j.w.state.Facts.Findings, Sensitive: j.hider(j.w.state.Facts.Findings)}
	events = append(events, current.CauseEvents(j.last.NonReadyStatus, s.NonReadyStatus)...)
	switch drift, before := status.DriftMessage(s), status.DriftMessage(j.last); {
	case drift != "" && drift != before:
		events = append(events, status.Event{Reason: "DriftDetected", Note: drift, Warning: true})
	case drift == "" && before != "" && s.ResourceCounts.Unknown == 0 && s.State != api.ErrApplied && len(j.corrected) == 0:
		events = append(events, status.Event{Reason: "DriftEnded", Note: "the live objects match git again"})
	}
	return events
}
