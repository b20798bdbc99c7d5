package status

import (
	"cmp"
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/request"
)

// StandingOf says what a deployment runs, what is wanted, and why they differ. Every page and command takes those from here.
// The Bundle is nil without a hub, or if it may not be read. A commit that the hub holds back is then not named.
func StandingOf(d *api.BundleDeployment, b *api.Bundle) api.Standing {
	s, hub := reportedStanding(d.Status), api.BundleStatus{}
	if d.Spec.Grant == nil {
		return s
	}
	if b != nil {
		hub = b.Status
	}
	s = withGrant(s, d)
	because := func(reason api.WaitReason, wanted string, remove bool, message string) api.Standing {
		if remove {
			wanted = ""
		}
		return api.Standing{Running: s.Running, Partial: s.Partial, Wanted: wanted, Remove: remove, Reason: reason, Message: message}
	}
	switch {
	case d.Status.State == api.Offline:
		leaves := s.Remove || HoldbackOf(d).Remove
		return because(api.WaitOnline, cmp.Or(hub.ErrorCommit, nextCommit(d, hub), s.Wanted), leaves, "the cluster is silent, so this is only what it last reported")
	case hub.Error != "" && !s.Remove:
		return because(api.WaitFix, hub.ErrorCommit, false, hub.Error)
	case IsHeldBack(d):
		hold := HoldbackOf(d)
		return because(hold.Reason, nextCommit(d, hub), hold.Remove, hold.Message)
	case s.Reason == "" && len(hub.History) > 0 && request.IsRolledBackOn(b, d.Spec.Cluster):
		return because(api.WaitCommit, hub.Commit, hub.History[0].Removed, "commit "+Abbreviate(hub.Commit)+" was rolled back by hand on this cluster")
	case s.Reason == "" && IsRolledBack(hub):
		return because(api.WaitCommit, hub.Commit, hub.History[0].Removed, rollbackMessage(hub))
	}
	return s
}

// nextCommit returns the commit of the hub's next grant. That is the present one if no revision has come since.
func nextCommit(d *api.BundleDeployment, hub api.BundleStatus) string {
	g := d.Spec.Grant
	if len(hub.History) > 0 && !IsRolledBack(hub) && !g.Rollback && !g.Seen.Before(&hub.History[0].Seen) {
		return cmp.Or(d.Status.Commit, g.Commit)
	}
	return hub.Rollout.Commit
}

// reportedStanding returns the standing as the agent sees it.
func reportedStanding(status api.BundleDeploymentStatus) api.Standing {
	s := status.Standing
	if s == (api.Standing{}) {
		s = standingFrom(status)
	}
	if s.Reason != "" {
		s.Message = status.Message
		if c := meta.FindStatusCondition(status.Conditions, api.ConditionDeployed); c != nil && c.Message != "" {
			s.Message = c.Message
		}
	}
	return s
}

// standingFrom returns as much of a standing as the rest of a status tells.
func standingFrom(status api.BundleDeploymentStatus) api.Standing {
	deployed := meta.FindStatusCondition(status.Conditions, api.ConditionDeployed)
	state := cmp.Or(status.LastState, status.State)
	if deployed != nil && deployed.Status == metav1.ConditionTrue || deployed == nil && (state == api.Ready || state == api.NotReady || state == api.Modified) {
		return api.Standing{Running: status.Commit, Wanted: status.Commit}
	}
	s := api.Standing{Wanted: status.Commit, Reason: api.WaitApply}
	if state == api.ErrApplied {
		s.Reason = api.WaitFix
	}
	s.Reason = cmp.Or(WaitReason(status), s.Reason)
	if len(status.History) > 0 {
		s.Running = status.History[0].Commit
	}
	return s
}

// withGrant adds what the agent has yet to report on.
func withGrant(s api.Standing, d *api.BundleDeployment) api.Standing {
	g := d.Spec.Grant
	if d.Status.ObservedGeneration != d.Generation && !d.Status.Issued.Equal(&g.Issued) {
		s.Wanted, s.Reason, s.Message = g.Commit, api.WaitApply, "the agent has not yet reported on commit "+Abbreviate(g.Commit)
		if g.Remove {
			s.Message = "the agent has not yet reported on the removal"
		}
	}
	if s.Remove = g.Remove; s.Remove {
		s.Wanted, s.Reason = "", cmp.Or(s.Reason, api.WaitApply)
	}
	return s
}

// HoldbackOf returns why a deployment is held back. It is meant for one that is.
func HoldbackOf(d *api.BundleDeployment) api.Holdback {
	hold := api.Holdback{Reason: api.WaitRollout, Message: heldBackMessage}
	_ = json.Unmarshal([]byte(d.Annotations[api.HoldbackAnnotation]), &hold) // Without it, no more is known than the above.
	return hold
}

// IsRolledBack reports whether a bundle's clusters are given an earlier commit in place of the newest, however far that has come.
func IsRolledBack(s api.BundleStatus) bool {
	back := s.Rollout.Phase == api.RollingBack || s.Rollout.Phase == api.RolledBack || s.RolledBackContent != ""
	return len(s.History) > 0 && (back || s.Error == "" && s.Rollout.Commit != "" && s.Rollout.Commit != s.Commit)
}

func rollbackMessage(s api.BundleStatus) string {
	message := "commit " + Abbreviate(s.Commit) + " was rolled back"
	if failure := s.History[0].Failure; failure != "" {
		return message + ": " + failure
	}
	return message + " by hand"
}

// Difference puts a standing into words, without its message. It is empty if nothing differs.
func Difference(s api.Standing) string {
	if s.Reason == "" {
		return ""
	}
	runs := choose(s.Running == "", "nothing", Abbreviate(s.Running))
	if s.Partial {
		runs = choose(s.Running == "", "part of a change", runs+" with part of a change")
	}
	silent := s.Reason == api.WaitOnline
	text := choose(silent, "last ran ", "runs ") + runs
	switch {
	case s.Reason == api.WaitCommit:
		text += choose(s.Remove, ", git has removed it", ", git has "+Abbreviate(s.Wanted))
	case s.Remove:
		text += ", should be removed"
	case s.Wanted != "" && s.Wanted != s.Running:
		text += ", should run " + Abbreviate(s.Wanted)
	case !silent:
		text += choose(s.Wanted == "", ", should run another version", ", should apply it again")
	}
	return text + " (" + string(s.Reason) + ")"
}

// HasDrift reports whether a status names drift, whatever its state. A silent cluster's last report does not count.
func HasDrift(s api.BundleDeploymentStatus) bool { return hasDrift(s.State, s.ModifiedStatus) }

func hasDrift(state api.State, modified []api.ModifiedStatus) bool {
	return state == api.Modified || state != api.Offline && len(modified) > 0
}

// Unfinished says why a bundle's clusters do not follow its newest commit, however healthy they are.
// It is empty if they do, or are on their way there.
func Unfinished(s api.BundleStatus) string {
	var text string
	switch phase := s.Rollout.Phase; {
	case phase == api.RolledBack && IsRolledBack(s):
		return "it is rolled back to " + Abbreviate(s.Rollout.Commit) + ", and waits for " + s.Rollout.WaitingFor
	case IsRolledBack(s):
		text = "it is being rolled back to " + Abbreviate(s.Rollout.Commit)
	case phase == api.Held, phase == api.Stalled, phase == api.Failed:
		text = "its rollout is " + string(phase)
	default:
		return ""
	}
	if s.Rollout.WaitingFor != "" {
		text += ", and waits for " + s.Rollout.WaitingFor
	}
	return text
}

// AwaitedRemoval names the first object that a removed bundle has yet to delete.
func AwaitedRemoval(s api.BundleDeploymentStatus) (message string, waits bool) {
	for _, left := range s.RetainedStatus {
		if left.Waiting {
			return "the removal of " + object.Ref(left.ObjectReference).String() + " waits: " + left.Reason, true
		}
	}
	return "", false
}

// HasFailed reports whether a status is ErrApplied for another reason than a wait for a dependency, which ends by itself.
func HasFailed(s api.BundleDeploymentStatus) bool {
	return s.State == api.ErrApplied && WaitReason(s) != api.WaitDependency
}
