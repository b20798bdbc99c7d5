package core

import (
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

const maxHistory = 10

// report ends a turn.
func report(s *State) Step {
	r, a, f := &s.Record, &s.Assignment, &s.Facts
	reason := f.obstacle()
	tookEffect := a.Goal == Deploy && r.Commit != "" && reason == nil && r.Inputs != ""
	if tookEffect && (len(r.History) == 0 || r.History[0].Commit != r.Commit || !slices.Equal(r.History[0].Pins, r.Pinning.Pins)) {
		revision := api.Revision{Commit: r.Commit, Pins: r.Pinning.Pins, Seen: metav1.NewMicroTime(f.Now.Truncate(time.Second))}
		if !a.Seen.IsZero() { // The hub's time places the commit among the bundle's revisions.
			revision.Seen.Time = a.Seen
		}
		if a.Commit == r.Commit { // An apply that had to wait can end under a later commit, which changed only other bundles.
			revision.CommitInfo = a.Info
		}
		return note(remembered{Revision: revision})
	}
	w := Wait{Reason: reason, Status: statusOf(s, reason), Spared: f.Spared}
	gone := a.Goal == Remove || a.Goal == Enforce && f.Stored && uninstalled(r)
	w.Withdrawn = gone && reason == nil && w.Status.Trouble == nil
	w.Removed = w.Withdrawn && a.Goal == Remove && isCleanedUp(r) && !slices.ContainsFunc(w.Status.Departures, isPending)
	schedule(s, &w)
	return w
}

func statusOf(s *State, reason error) status.Bundle {
	r, a, f := &s.Record, &s.Assignment, &s.Facts
	class := classify(reason)
	b := status.Bundle{
		Commit: r.Commit, History: r.History, Pins: r.Pinning.Pins, Reason: class.kind, Findings: f.Findings, Notes: f.Notes,
		Trouble: errors.Join(f.Reasons[StageCorrect], f.Reasons[StagePrune]),
	}
	switch class.state {
	case api.ErrApplied:
		b.Failure = reason
	case api.WaitApplied:
		b.Waiting = reason.Error()
	case api.OutOfSync:
		b.Held = reason.Error()
	}
	b.Wanted, b.Remove, b.Partial = a.Commit, a.Goal == Remove, r.Unfinished
	if earlier, ok := errors.AsType[Earlier](reason); ok {
		b.Wanted, b.Remove = earlier.Wanted, earlier.Remove
	}
	if a.Commit != "" && (b.Failure != nil || b.Waiting != "" || b.Commit == "") {
		b.Commit = a.Commit
	}
	if f.Reasons[StagePrepare] == nil {
		b.Departures = slices.Concat(f.Departures, stayingObstacles(s), departingReleases(s))
	}
	if r.Notice != "" {
		b.Warnings = []string{r.Notice}
	}
	b.Warnings = slices.Concat(b.Warnings, a.Warnings, r.Warnings, claimsOf(s).clashes(), cededWarnings(s))
	if b.Failure == nil && b.Waiting == "" {
		b.Warnings = append(b.Warnings, ruleWarnings(f)...)
	}
	return b
}

// ruleWarnings names the rules that match nothing.
func ruleWarnings(f *Facts) []string {
	var objects []object.Ref
	used, complete := map[diff.RulePart]bool{}, true
	for _, finding := range f.Findings {
		objects = append(objects, finding.Ref)
		for _, part := range finding.Used {
			used[part] = true
		}
		complete = complete && finding.Err == nil && !finding.Missing
	}
	if !complete {
		used = nil // A path may be in an object that cannot be read.
	}
	return diff.RuleWarnings(f.Rules, objects, used)
}

// schedule says when the next turn comes if no watch and no other bundle brings one, and how urgent the wait is.
func schedule(s *State, w *Wait) {
	f := &s.Facts
	at := func(t time.Time) {
		if w.Until.IsZero() || t.Before(w.Until) {
			w.Until = t
		}
	}
	for stage, retry := range f.Retries[:StageReport] {
		running := Stage(stage) == StageRender && f.Render.Running || Stage(stage) == StageTrace && f.Tracing
		skipped := Stage(stage) != StagePrepare && f.Reasons[StagePrepare] != nil
		if retry.Err == nil || running || skipped || classify(f.Reasons[stage]).busy {
			continue
		}
		w.Retrying = true
		at(retry.Due)
		// The apply that it missed may have been the repository's last, so that nothing else wakes it.
		if profitsFromProgress(Stage(stage)) && retry.Progress != f.Coordinator.Progress(f.Self) && !f.Coordinator.Busy(f.Self.Repo) {
			w.Soon = true
			at(f.Now)
		}
	}
	for _, fight := range f.Fights {
		if fight.Due.After(f.Reviewed) && !f.Reviewed.IsZero() {
			w.Retrying = true
			at(fight.Due)
		}
	}
	for _, finding := range f.Findings {
		if !finding.Expires.IsZero() {
			at(finding.Expires)
		}
	}
	if awaited, ok := errors.AsType[AwaitingObject](w.Reason); ok {
		at(awaited.Deadline)
	}
	awaitsPolls := f.AwaitsPolls || is[AwaitingPoll](w.Reason)
	if awaitsPolls {
		at(f.DeletionDue.Add(pollLimit))
	}
	w.Soon = w.Soon || awaitsPolls || f.Render.Running || f.Tracing || f.Queued

	applying, isApplying := errors.AsType[Applying](w.Reason)
	deletionsWait := slices.ContainsFunc(f.Departures, isPending) && f.Coordinator.Busy(f.Self.Repo)
	young := f.Now.Before(f.Since.Add(Patience))
	w.Brief = young && (classify(w.Reason).busy || awaitsPolls || deletionsWait)
	if w.Brief || !f.Reviewed.IsZero() && justAssigned(f, f.Reviewed) {
		at(f.Since.Add(Patience))
	}
	w.Brief = w.Brief || isApplying && !applying.Slow
}

// remembered enters a commit into the history once it has taken effect.
type remembered struct {
	onlyRecorded
	Revision api.Revision
}

func (e remembered) change(r *record.Record) {
	earlier := r.History
	if len(earlier) > 0 && earlier[0].Commit == e.Revision.Commit { // A sync has resolved its downloads again.
		e.Revision.CommitInfo, earlier = earlier[0].CommitInfo, earlier[1:]
	}
	r.History = append([]api.Revision{e.Revision}, earlier[:min(len(earlier), maxHistory-1)]...)
}
