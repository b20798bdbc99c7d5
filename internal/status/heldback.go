package status

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// heldBackMessage explains the state of a deployment that a rollout has not reached.
const heldBackMessage = "the rollout has not reached this cluster, which runs an earlier version"

// UpgradeMessage explains the state of a deployment whose next version needs a higher protocol level than its agent has.
const UpgradeMessage = "upgrade the agent: it is too old for the bundle's newest version"

// WaitReason returns what a status waits for, or "".
func WaitReason(s api.BundleDeploymentStatus) api.WaitReason {
	if c := meta.FindStatusCondition(s.Conditions, api.ConditionWaiting); c != nil {
		return api.WaitReason(c.Reason)
	}
	return ""
}

// IsHeldBack reports whether the hub has a newer version for a deployment than the one that it has granted.
func IsHeldBack(d *api.BundleDeployment) bool {
	return d.Annotations[api.HeldBackAnnotation] != "" && (d.Spec.Grant == nil || !d.Spec.Grant.Remove)
}

// HasLeft reports whether a hub's deployment is of a bundle that its agent has removed. It then counts nowhere,
// and remains only to list what was kept, or to time the removal from other clusters.
func HasLeft(d *api.BundleDeployment) bool {
	g := d.Spec.Grant
	return g != nil && g.Remove && d.Status.Removed && d.Status.Issued.Equal(&g.Issued)
}

// Of returns a deployment's status as users are to see it. It does not wait for the agent to repeat what the hub knows.
func Of(d *api.BundleDeployment) api.BundleDeploymentStatus {
	s := WithRollout(d.Status, d)
	if d.Annotations[api.HeldBackAnnotation] == string(api.WaitUpgrade) && !strings.Contains(s.Message, UpgradeMessage) {
		s.Message = join(UpgradeMessage, s.Message)
	}
	return s
}

// WithRollout turns Ready into OutOfSync if d is held back. Any other state needs more attention, and stays. So do the
// conditions other than Ready: they are about the granted version, and tell the hub that the cluster is available.
func WithRollout(s api.BundleDeploymentStatus, d *api.BundleDeployment) api.BundleDeploymentStatus {
	if s.State != api.Ready || !IsHeldBack(d) {
		return s
	}
	s.State, s.Message = api.OutOfSync, join(HoldbackOf(d).Message, s.Message)
	s.Conditions = slices.Clone(s.Conditions)
	for i, c := range s.Conditions {
		if c.Type == api.ConditionReady {
			s.Conditions[i] = Brief{State: s.State, Message: s.Message}.ReadyCondition()
			s.Conditions[i].ObservedGeneration, s.Conditions[i].LastTransitionTime = c.ObservedGeneration, c.LastTransitionTime
		}
	}
	return s
}
