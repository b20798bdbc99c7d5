package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// Cause is why a workload is unhealthy. Its text holds no count and no time, so it reads the same for as long as
// the failure lasts. It quotes Kubernetes, but nothing that a container wrote: that may hold any Secret's value.
type Cause struct {
	// Pod is empty if there is none to blame, and Container if the whole pod is concerned.
	Pod, Container string
	Init           bool
	// Reason completes a sentence about the container or the pod. Without either, it is the sentence.
	Reason string
	// Restarts is set if the container comes and goes, and the workload's own counts with it.
	Restarts bool
	// Outdated is set if the pod has an earlier template, and its controller will not replace it.
	Outdated bool
}

func (c Cause) String() string {
	text := c.Reason
	if c.Pod != "" {
		text = fmt.Sprintf("pod %s %s", c.Pod, text)
	}
	if c.Container != "" {
		text = fmt.Sprintf("container %s of %s", c.Container, text)
	}
	if c.Init {
		text = "init " + text
	}
	if c.Outdated {
		text = fmt.Sprintf("delete pod %s, which keeps an earlier template: %s", c.Pod, text)
	}
	return text
}

// Diagnose returns why a workload's pods do not work, or nil. It calls warnings only if the pods do not tell.
// The newest pod in trouble gives the reason. The oldest with that reason is named, so that a retry changes nothing.
func Diagnose(workload *object.Object, pods []corev1.Pod, warnings Warnings, now time.Time) *Cause {
	own := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || !belongs(&pod, workload) })
	slices.SortFunc(own, func(a, b corev1.Pod) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(b.Name, a.Name))
	})
	alive := slices.DeleteFunc(slices.Clone(own), func(pod corev1.Pod) bool { return hasEnded(&pod) })
	suspects := alive
	if object.RefOf(workload).RunsToEnd() {
		suspects = own
	}
	if cause := commonCause(workload, suspects, warnings, now); cause != nil {
		return cause
	}
	if cause := refusal(workload, alive, warnings); cause != nil || len(alive) > 0 {
		return cause
	}
	return commonCause(workload, own, warnings, now) // An evicted pod stays for long, and is history once it is replaced.
}

func commonCause(workload *object.Object, newestFirst []corev1.Pod, warnings Warnings, now time.Time) (found *Cause) {
	for i := range newestFirst {
		pod := &newestFirst[i]
		cause := causeInPod(pod, warnings, now)
		if cause != nil && (found == nil || found.Container == cause.Container && found.Reason == cause.Reason) {
			cause.Outdated = keepsEarlierTemplate(workload, pod)
			found = cause
		}
	}
	return found
}

// keepsEarlierTemplate reports whether a StatefulSet waits for a broken pod instead of replacing it, as after a revert.
// See https://github.com/kubernetes/kubernetes/issues/67250.
func keepsEarlierTemplate(workload *object.Object, pod *corev1.Pod) bool {
	revision := pod.Labels[appsv1.StatefulSetRevisionLabel]
	if !object.RefOf(workload).Is(statefulSetKind) || revision == "" || revision == object.Text(workload.Object, "status", "updateRevision") {
		return false
	}
	if object.Text(workload.Object, "spec", "updateStrategy", "type") == string(appsv1.OnDeleteStatefulSetStrategyType) {
		return true
	}
	partition, _ := count(workload, "spec", "updateStrategy", "rollingUpdate", "partition")
	heldBack := partition > 0 && revision == object.Text(workload.Object, "status", "currentRevision")
	return !heldBack && object.Text(workload.Object, "spec", "podManagementPolicy") != string(appsv1.ParallelPodManagement)
}

// refusal returns why a controller cannot create pods. Some say it in a condition, and the others only in events.
func refusal(workload *object.Object, alive []corev1.Pod, warnings Warnings) *Cause {
	const refused = "its pods cannot be created: "
	for _, c := range conditionsOf(workload) {
		if c.text("type") == "ReplicaFailure" && c.text("status") == "True" && c.text("reason") == "FailedCreate" {
			return &Cause{Reason: refused + essence(c.text("message"))}
		}
	}
	var wanted int64
	switch object.RefOf(workload).GVK().GroupKind() {
	case statefulSetKind:
		wanted, _ = count(workload, "spec", "replicas")
	case daemonSetKind:
		wanted, _ = count(workload, "status", "desiredNumberScheduled")
	case object.Job:
		wanted = 1
	}
	if int64(len(alive)) >= wanted {
		return nil
	}
	events := slices.DeleteFunc(warnings.about(workload.GetKind(), workload), func(e corev1.Event) bool {
		return e.Reason != "FailedCreate" || len(alive) > 0 && lastSeen(e).Before(alive[0].CreationTimestamp.Time)
	})
	if len(events) == 0 {
		return nil
	}
	return &Cause{Reason: refused + gist(events)}
}

// Observed reports whether a workload's controller has acted on its spec. Until then its pods say nothing about that.
func Observed(workload *object.Object) bool {
	if object.RefOf(workload).RunsToEnd() {
		status, _ := workload.Object["status"].(map[string]any)
		return len(status) > 0
	}
	observed, _ := count(workload, "status", "observedGeneration")
	return observed >= workload.GetGeneration()
}

// The bounds of the time between two looks at an unhealthy workload.
const (
	SoonestLook = 2 * time.Second
	latestLook  = time.Minute
)

// NextLook returns when to read an unhealthy workload's pods again. A pod can go from one failure to another
// without a change to its workload. That grows less likely the longer the workload has been unchanged.
func NextLook(workload *object.Object, now time.Time) time.Time {
	changed := workload.GetCreationTimestamp().Time
	for _, write := range workload.GetManagedFields() {
		if write.Time != nil && write.Time.After(changed) {
			changed = write.Time.Time
		}
	}
	return now.Add(min(max(now.Sub(changed)/4, SoonestLook), latestLook))
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}
