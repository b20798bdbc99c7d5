package apply

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// pods returns what the pods of a workload or a CronJob say, and nil for any other object. Pods are not watched.
// A crash changes the workload's status, so they are read for each version of that, and again while it is unhealthy.
func (a access) pods(ctx context.Context, live *object.Object) (*health.Pods, error) {
	ref := object.RefOf(live)
	_, selects := health.SelectorOf(live)
	isCronJob := ref.Is(health.CronJob)
	if !selects && !isCronJob && !ref.Is(object.Pod) || a.world != nil || health.Outcome(live) == health.Complete {
		return nil, nil
	}
	known := a.Facts.Findings[ref.ID()]
	if known.Pods != nil && known.Live.GetResourceVersion() == live.GetResourceVersion() && !expired(known.Pods.Expires) {
		return known.Pods, nil
	}
	switch {
	case isCronJob && health.UnprovenRun(live).IsZero():
		return &health.Pods{}, nil
	case isCronJob:
		return a.lastRun(ctx, live, known.Pods)
	case health.Of(live, a.Record.Options.IgnoreConditions).Ready():
		return a.restarts(ctx, live)
	case known.Pods == nil || known.Live.GetGeneration() != live.GetGeneration():
		return a.explain(ctx, live, nil), nil
	case a.cluster.Watching && known.Pods.Cause == nil && !known.Health.Ready() && health.Outcome(live) == "":
		// A rollout changes the status many times in a row. One look a little later serves them all.
		soon := time.Now().Add(health.SoonestLook)
		if known.Pods.Expires.IsZero() || known.Pods.Expires.After(soon) {
			return &health.Pods{Forbidden: known.Pods.Forbidden, Expires: soon}, nil
		} else if !expired(known.Pods.Expires) {
			return known.Pods, nil
		}
	}
	return a.explain(ctx, live, known.Pods.Cause), nil
}

// restarts reads the pods of a workload that looks ready by its own status.
func (a access) restarts(ctx context.Context, live *object.Object) (*health.Pods, error) {
	pods, err := a.ownPods(ctx, live)
	ownRights := !apierrors.IsForbidden(err)
	if selector, selects := health.PodSelector(live); selects && !ownRights && a.Facts.Account != "" {
		pods, err = decodeList[corev1.Pod](a.cluster.Client.List(ctx, podsIn(live.GetNamespace()), selector))
	}
	if err := unlessForbidden(err); err != nil { // If nobody may see them, the workload's own status decides.
		return nil, fmt.Errorf("reading its pods: %w", err)
	}
	found := health.OfPods(live, pods, time.Now())
	if found.Cause != nil && ownRights {
		cause, _ := a.diagnose(ctx, live, pods) // Without events it still names the restart.
		found.Cause = cmp.Or(cause, found.Cause)
	}
	return &found, nil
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
