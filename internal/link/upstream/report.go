package upstream

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// Report gives a deployment a status about its present grant, unless it has that status. While the
// heartbeat fails it does nothing: the hub then shows the cluster as offline, and must not be contradicted.
//
// If the hub refuses the status, the one before must not pass for current. Report then sends
// a short ErrApplied that names the cause, and still returns the refusal.
func (l *Link) Report(ctx context.Context, view *kube.View, d Deployment, s api.BundleDeploymentStatus) error {
	if !l.inTouch.Load() {
		return nil
	}
	s = status.WithRollout(s, d.BundleDeployment)
	if grant.Check(d.Spec.Grant) == grant.HubTooOld {
		s = verdictOf(s)
	}
	err := d.write(ctx, view, s)
	if !isRefusal(err) {
		return err
	}
	short := status.Bundle{Commit: s.Commit, Failure: fmt.Errorf("the hub refuses the agent's report: %w", err)}.Status()
	return errors.Join(err, d.write(ctx, view, verdictOf(short)))
}

// verdictOf keeps only fields that every release of the hub has. Its API server refuses any other.
func verdictOf(s api.BundleDeploymentStatus) api.BundleDeploymentStatus {
	return api.BundleDeploymentStatus{
		Commit: s.Commit, State: s.State, Message: s.Message, Conditions: s.Conditions, Warnings: s.Warnings,
		ResourceCounts: s.ResourceCounts, IncompleteState: s.IncompleteState || len(s.Resources)+len(s.RetainedStatus) > 0,
	}
}

func (d Deployment) write(ctx context.Context, view *kube.View, s api.BundleDeploymentStatus) error {
	s.ObservedGeneration, s.Issued = d.Generation, &d.Spec.Grant.Issued
	if last := d.reported.Load(); last != nil && reflect.DeepEqual(last, &s) {
		return nil
	}
	if err := status.WriteDeployment(ctx, view, d.object, s); err != nil {
		return err
	}
	d.reported.Store(s.DeepCopy())
	return nil
}

// isRefusal reports whether the API server objects to a request's content, so that another might pass.
// An admission webhook may choose any code, and an object that is too large for etcd gets a 500.
func isRefusal(err error) bool {
	var answer apierrors.APIStatus
	passing := apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsUnauthorized(err) || apierrors.IsTooManyRequests(err) ||
		apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsServiceUnavailable(err)
	return errors.As(err, &answer) && !passing
}
