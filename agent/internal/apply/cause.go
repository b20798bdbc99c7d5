package apply

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// runPatience is how long a healthy CronJob's run may take before its pods are read.
const runPatience = 30 * time.Second

// explain looks for what makes a workload unhealthy, with the bundle's rights alone. The verdict
// is known already, so a failure to read leaves the last cause standing until the next look.
func (a access) explain(ctx context.Context, workload *object.Object, last *health.Cause) *health.Pods {
	now := time.Now()
	found := &health.Pods{Expires: health.NextLook(workload, now)}
	if !health.Observed(workload) {
		found.Expires = time.Time{} // Its controller's first report brings the next look.
		return found
	}
	pods, err := a.ownPods(ctx, workload)
	if apierrors.IsForbidden(err) {
		found.Forbidden = true
	} else if err != nil {
		found.Cause = last
		return found
	}
	if found.Cause, err = a.diagnose(ctx, workload, pods); err != nil {
		found.Cause = last
	}
	if health.OutcomeOfHook(workload) == health.Failed && object.RefOf(workload).RunsToEnd() && err == nil {
		found.Expires = time.Time{} // It has ended for good.
	}
	return found
}

// ownPods returns the pods that a workload selects, as far as the bundle's account may see them.
func (a access) ownPods(ctx context.Context, workload *object.Object) ([]corev1.Pod, error) {
	selector, selects := health.SelectorOf(workload)
	switch {
	case !selects:
		return decodeList[corev1.Pod]([]object.Object{*workload}, nil)
	case !health.HasPods(workload):
		return nil, nil
	}
	return decodeList[corev1.Pod](a.view.List(ctx, podsIn(workload.GetNamespace()), selector))
}

// diagnose reads events only if the pods do not tell, and does without them if the account may not.
func (a access) diagnose(ctx context.Context, workload *object.Object, pods []corev1.Pod) (cause *health.Cause, err error) {
	warnings := sync.OnceValue(func() (events []corev1.Event) {
		events, err = decodeList[corev1.Event](a.view.WarningEvents(ctx, workload.GetNamespace()))
		return events
	})
	cause = health.Diagnose(workload, pods, warnings, time.Now())
	return cause, unlessForbidden(err)
}

// lastRun judges a CronJob whose latest run is not known to have succeeded. known is the last answer, or nil.
func (a access) lastRun(ctx context.Context, cronJob *object.Object, known *health.Pods) (*health.Pods, error) {
	now := time.Now()
	due := health.UnprovenRun(cronJob).Add(runPatience)
	if known != nil && known.Cause == nil && health.Running(cronJob) && now.Before(due) {
		return &health.Pods{Expires: due}, nil
	}
	jobs, err := a.view.List(ctx, object.Ref{APIVersion: "batch/v1", Kind: object.Job.Kind, Namespace: cronJob.GetNamespace()}, "")
	run := health.RunInQuestion(cronJob, jobs)
	if run == nil {
		return &health.Pods{}, unlessForbidden(err)
	}
	pods, listErr := a.ownPods(ctx, run)
	cause, err := a.diagnose(ctx, run, pods)
	found := &health.Pods{Cause: health.CauseOfRun(run, cause)}
	if found.Cause != nil || !health.Of(run, nil).Ready() {
		found.Expires = health.NextLook(run, now)
	}
	return found, errors.Join(unlessForbidden(listErr), err)
}

// hookPods returns what the pods of a hook say while its outcome is not recorded. For any other object it returns nil.
func (a access) hookPods(ctx context.Context, live *object.Object) *health.Pods {
	if a.Record.Operation == nil || a.world != nil || health.OutcomeOfHook(live) == health.Complete {
		return nil
	}
	for _, run := range a.Record.Operation.Runs {
		if run.UID != live.GetUID() || run.Outcome != "" {
			continue
		}
		if run.Cause == "" && health.Of(live, nil).Ready() && health.OutcomeOfHook(live) == "" {
			return nil // It runs, and a crash changes its status.
		}
		return a.explain(ctx, live, nil)
	}
	return nil
}

func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// decodeList converts the result of a list.
func decodeList[T any](objects []object.Object, err error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	all := make([]T, len(objects))
	for i := range objects {
		typed, err := kube.Decode[T](&objects[i])
		if err != nil {
			return nil, err
		}
		all[i] = *typed
	}
	return all, nil
}
