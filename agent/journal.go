package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

const maxHistory = 10

// journal turns what happens to one bundle into Kubernetes events and metrics.
type journal struct {
	// last is the status that events have been told of. A restart takes it from the cluster, and so repeats none.
	last api.BundleDeploymentStatus
	// gauged is the state that the metrics show.
	gauged   string
	recorder *status.Recorder

	mu sync.Mutex
	// changes counts this turn's writes by action. Those of a correction are counted by their objects instead.
	changes    map[diff.Action]int
	correcting bool
	corrected  []string
}

func (u *unit) changed(ref object.Ref, action diff.Action) {
	name := u.hider.Name(ref.String())
	u.log.Info(string(action), "object", name)
	j := &u.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.correcting {
		j.corrected = append(j.corrected, name)
		return
	}
	if j.changes == nil {
		j.changes = map[diff.Action]int{}
	}
	j.changes[action]++
}

// tellEvents emits what the turn has changed.
func (u *unit) tellEvents(ctx context.Context, s api.BundleDeploymentStatus, removed bool) {
	j, metrics := &u.journal, u.repo.agent.Metrics
	state := string(s.State)
	if removed {
		state = ""
	}
	metrics.MoveState(u.repo.name, u.name, j.gauged, state)
	metrics.Corrected(u.repo.name, len(j.corrected))
	j.gauged = state
	if j.recorder == nil {
		j.recorder = &status.Recorder{Log: u.log, Budget: rate.NewLimiter(rate.Every(time.Minute), 25), Pause: time.Second}
	}
	about := func() corev1.ObjectReference { return u.repo.board.Reference(ctx, u.own, u.name) }
	for _, event := range j.events(s) {
		j.recorder.Record(ctx, u.own.Client, about, event)
	}
	j.last, j.changes, j.corrected = api.BundleDeploymentStatus{State: s.State, Message: s.Message, ModifiedStatus: s.ModifiedStatus}, nil, nil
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
	if s.State == api.ErrApplied && (j.last.State != s.State || j.last.Message != s.Message) {
		events = append(events, status.Event{Reason: "Failed", Note: s.Message, Warning: true})
	}
	switch drift, before := status.DriftMessage(s), status.DriftMessage(j.last); {
	case drift != "" && drift != before:
		events = append(events, status.Event{Reason: "DriftDetected", Note: drift, Warning: true})
	case drift == "" && before != "" && s.ResourceCounts.Unknown == 0 && s.State != api.ErrApplied && len(j.corrected) == 0:
		events = append(events, status.Event{Reason: "DriftEnded", Note: "the live objects match git again"})
	}
	return events
}

// noteHistory enters a commit into the record once it has taken effect.
func (u *unit) noteHistory(t *turn) {
	r := u.Record
	if t.want == nil || t.want.commit != r.Commit || t.Failure != nil || t.Waiting != "" || t.Held != "" || r.Inputs == "" ||
		len(r.History) > 0 && r.History[0].Commit == r.Commit {
		return
	}
	applied := api.Revision{Commit: r.Commit, CommitInfo: t.want.info, Seen: metav1.NewMicroTime(time.Now().Truncate(time.Second))}
	r.History, u.unsaved = append([]api.Revision{applied}, r.History[:min(len(r.History), maxHistory-1)]...), true
}
