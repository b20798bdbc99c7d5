package apply

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// pods returns what the pods of a workload say, if it looks ready by its own status. Otherwise it returns nil.
// Pods are not watched. A crash changes the workload's status, so they are read once for each version of that.
func (a access) pods(ctx context.Context, live *object.Object) (*health.Pods, error) {
	ref := object.RefOf(live)
	selector, selects := health.PodSelector(live)
	if !selects && !ref.Is(object.Pod) || a.world != nil || !health.ForUpgrade(live, a.Record.Options.IgnoreConditions).Ready() {
		return nil, nil
	}
	known := a.Facts.Findings[ref.ID()]
	if known.Pods != nil && known.Live.GetResourceVersion() == live.GetResourceVersion() && !expired(known.Pods.Expires) {
		return known.Pods, nil
	}
	objects := []object.Object{*live}
	if selects {
		var err error
		objects, err = a.listPods(ctx, ref.Namespace, selector)
		if err != nil && !apierrors.IsForbidden(err) { // If nobody may see them, the workload's own status decides.
			return nil, fmt.Errorf("reading its pods: %w", err)
		}
	}
	pods := make([]corev1.Pod, len(objects))
	for i := range objects {
		pod, err := kube.Decode[corev1.Pod](&objects[i])
		if err != nil {
			return nil, err
		}
		pods[i] = *pod
	}
	return new(health.OfPods(live, pods, time.Now())), nil
}

// podsOfRun returns the pods of a hook's Job, or nil if they are not known. Unless fresh is set, they stay watched where that is allowed.
func (a access) podsOfRun(ctx context.Context, job *object.Object, fresh bool) *core.JobPods {
	selector, selects := health.PodSelector(job)
	if !selects {
		return nil
	}
	if !fresh {
		if pods, err := a.view.All(ctx, podsIn(job.GetNamespace()), selector); err == nil {
			return &core.JobPods{Items: pods}
		}
	}
	listed, err := a.listPods(ctx, job.GetNamespace(), selector)
	if err != nil {
		return nil // The run then has its whole time.
	}
	pods := &core.JobPods{}
	for i := range listed {
		pods.Items = append(pods.Items, &listed[i])
	}
	return pods
}

func podsIn(namespace string) object.Ref {
	return object.Ref{APIVersion: "v1", Kind: object.Pod.Kind, Namespace: namespace}
}

// listPods uses the agent's own rights if the bundle's account may not see pods.
func (a access) listPods(ctx context.Context, namespace, selector string) ([]object.Object, error) {
	kind := podsIn(namespace)
	pods, err := a.view.List(ctx, kind, selector)
	if apierrors.IsForbidden(err) && a.Facts.Account != "" {
		pods, err = a.cluster.Client.List(ctx, kind, selector)
	}
	return pods, err
}

// expired reports whether a time has come. The zero time never does.
func expired(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }
