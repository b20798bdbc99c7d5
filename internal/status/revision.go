package status

import (
	"fmt"
	"slices"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// OutcomeOf says how far a bundle's newest revision has come. It is empty if its rollout has not been decided on.
func OutcomeOf(s api.BundleStatus) api.Outcome {
	switch r := s.Rollout; {
	case IsRolledBack(s):
		return api.OutcomeRolledBack
	case r.Commit != s.Commit || len(s.History) == 0:
		return ""
	case r.Phase == api.Complete && (r.Clusters > 0 || s.History[0].Removed), r.Clusters > 0 && r.Applied() == r.Clusters:
		return api.OutcomeDeployed
	case r.Applied() > 0:
		return api.OutcomePartial
	case r.Failed > 0:
		return api.OutcomeFailed
	}
	return api.OutcomeSkipped
}

// Label says what became of a revision, in a word or two.
type Label string

// The labels.
const (
	LabelCurrent     Label = "Current"
	LabelRestored    Label = "Restored"
	LabelRestoring   Label = "Being restored"
	LabelRollingOut  Label = "Rolling out"
	LabelHeld        Label = "Held"
	LabelStalled     Label = "Stalled"
	LabelFailed      Label = "Failed"
	LabelRolledBack  Label = "Rolled back"
	LabelUntargeted  Label = "On no cluster"
	LabelRemoved     Label = "Removed the bundle"
	LabelRemoving    Label = "Removing the bundle"
	LabelStillRuns   Label = "Still running"
	LabelWasGood     Label = "Was good"
	LabelWasDeployed Label = "Was deployed"
	LabelPartial     Label = "Reached some clusters"
	LabelSuperseded  Label = "Superseded"
)

// StillRuns reports whether a deployment that should run something else runs the revision at an index of a hub's history.
// Its commit may be none of them: a sync, or a cluster that joins late, gets the head, which need not have changed the bundle.
func StillRuns(d *api.BundleDeployment, b *api.Bundle, index int) bool {
	s := StandingOf(d, b)
	if s.Reason == "" || s.Wanted == s.Running {
		return false
	}
	isRunning := func(r api.Revision) bool { return r.Commit == s.Running }
	running := slices.IndexFunc(b.Status.History, isRunning)
	if own := slices.IndexFunc(d.Status.History, isRunning); running < 0 && own >= 0 {
		running = slices.IndexFunc(b.Status.History, func(r api.Revision) bool { return !r.Seen.After(d.Status.History[own].Seen.Time) })
	}
	return running == index
}

// LabelOf labels the revision at an index of a hub's history. running says whether some cluster still runs it.
// The label is empty if nothing is known.
func LabelOf(s api.BundleStatus, index int, running bool) Label {
	r := s.History[index]
	restored := IsRolledBack(s) && r.Commit == s.Rollout.Commit
	switch {
	case index == 0:
		return labelOfNewest(s)
	case restored && s.Rollout.Phase == api.RolledBack:
		return LabelRestored
	case restored:
		return LabelRestoring
	case r.Failure != "" || r.Rejected != nil || r.Outcome == api.OutcomeRolledBack:
		return LabelRolledBack
	case running:
		return LabelStillRuns
	case r.Removed && r.Outcome == api.OutcomeDeployed:
		return LabelRemoved
	case r.Good && !r.Removed:
		return LabelWasGood
	}
	return map[api.Outcome]Label{
		api.OutcomeDeployed: LabelWasDeployed, api.OutcomePartial: LabelPartial, api.OutcomeFailed: LabelFailed, api.OutcomeSkipped: LabelSuperseded,
	}[r.Outcome]
}

func labelOfNewest(s api.BundleStatus) Label {
	outcome, removed := OutcomeOf(s), s.History[0].Removed
	switch phase := s.Rollout.Phase; {
	case outcome == api.OutcomeRolledBack:
		return LabelRolledBack
	case outcome == api.OutcomeDeployed && removed:
		return LabelRemoved
	case outcome == api.OutcomeDeployed:
		return LabelCurrent
	case outcome == api.OutcomeFailed || s.Rollout.Failed > 0 || outcome == "" && phase == api.Failed:
		return LabelFailed
	case phase == api.Stalled:
		return LabelStalled
	case phase == api.Held || phase == api.Failed:
		return LabelHeld
	case removed:
		return LabelRemoving
	case phase == api.Complete:
		return LabelUntargeted
	}
	return LabelRollingOut
}

// LabelOn labels a revision of one deployment's history, which lists only what was applied.
func LabelOn(s api.Standing, r api.Revision) Label {
	switch {
	case r.Commit != s.Running:
		return LabelWasDeployed
	case s.Reason != "" && s.Wanted != s.Running:
		return LabelStillRuns
	}
	return LabelCurrent
}

// Progress counts the clusters that run a rollout's commit, those that cannot apply it, and those that are available.
func Progress(r api.RolloutStatus) string {
	text := fmt.Sprintf("%d/%d updated to %s, %d available", r.Applied(), r.Clusters, Abbreviate(r.Commit), r.Available)
	if r.Failed > 0 {
		text += fmt.Sprintf(", %d failed to apply it", r.Failed)
	}
	return text
}
