package health

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

const (
	// trial is how long a container without a readiness probe has to run before an upgrade counts on it.
	trial = 10 * time.Second
	// shortestRecovery is how long a container has to run, at least, after a restart.
	shortestRecovery = 30 * time.Second
	// longRun is how long a container has to run for the kubelet to forget its crashes.
	longRun = 10 * time.Minute
)

// Pods is what a workload's pods say that its own status does not.
type Pods struct {
	// Cause is nil if nothing is known to be wrong. Otherwise the workload is unhealthy, whatever its status says.
	Cause *Cause
	// OnTrial is set while a container has only just started, and is ready only because it has no probe.
	OnTrial bool
	// Forbidden is set if the cause cannot be looked for, because the bundle's account may not list pods.
	Forbidden bool
	// Expires is when the pods have to be read again although their workload has not changed, or zero.
	Expires time.Time
	// LivenessDue is when a workload that is healthy now may have been restarted without a change to its status, or zero.
	LivenessDue time.Time
}

// With returns the health of a workload that has these pods. The cause comes first, so that it is the last to be cut.
func (h Health) With(pods Pods) Health {
	if pods.Cause == nil {
		if pods.Forbidden && !h.Ready() {
			h.Messages = append(slices.Clip(h.Messages), "the cause is unknown without the right to list pods")
		}
		return h
	}
	cause := pods.Cause.String()
	others := slices.DeleteFunc(slices.Clone(h.Messages), func(message string) bool {
		comesAndGoes := pods.Cause.Restarts && !h.Error
		return comesAndGoes || strings.Contains(cause, essence(message))
	})
	h.Messages = append([]string{cause}, others...)
	h.Transitioning = h.Transitioning || !h.Error
	h.Explained = true
	return h
}

// PodSelector returns the label selector for the pods of a workload, or false if it has none that run.
func PodSelector(workload *object.Object) (string, bool) {
	if Outcome(workload) != "" {
		return "", false
	}
	return SelectorOf(workload)
}

// HasPods reports whether a workload may have pods. Only a status that counts replicas can rule that out.
func HasPods(workload *object.Object) bool {
	replicas, _ := count(workload, "status", "replicas")
	_, scales := count(workload, "spec", "replicas")
	return !scales || replicas > 0
}

// SelectorOf is PodSelector for a workload whose pods may all have ended.
func SelectorOf(workload *object.Object) (string, bool) {
	var selector metav1.LabelSelector
	switch object.RefOf(workload).GVK().GroupKind() {
	case replicationControllerKind:
		set, _, _ := unstructured.NestedStringMap(workload.Object, "spec", "selector") // The server has validated it.
		return labels.Set(set).String(), len(set) > 0
	case deploymentKind, replicaSetKind, statefulSetKind, daemonSetKind, object.Job:
		content, ok := object.At(workload.Object, "spec", "selector").(map[string]any)
		if !ok || runtime.DefaultUnstructuredConverter.FromUnstructured(content, &selector) != nil {
			return "", false
		}
		return metav1.FormatLabelSelector(&selector), true
	}
	return "", false
}

// OfPods reads those of the pods that belong to a workload. A Pod is its own workload.
func OfPods(workload *object.Object, pods []corev1.Pod, now time.Time) (result Pods) {
	for i := range pods {
		pod := &pods[i]
		if hasEnded(pod) || pod.DeletionTimestamp != nil || !belongs(pod, workload) {
			continue
		}
		for _, c := range containersOf(pod, nil) {
			if c.State.Running != nil {
				result.noteRunning(c, now)
			} else if isDown(pod, c.ContainerStatus) {
				// The workload's status lags behind, and never shows the crash if the container returns at once.
				result.noteRestarts(c, now.Add(trial))
			}
		}
	}
	return result
}

// belongs tells a workload's pods from others that its selector matches. A Deployment's belong to a ReplicaSet that is named after it.
func belongs(pod *corev1.Pod, workload *object.Object) bool {
	owner := metav1.GetControllerOf(pod)
	switch {
	case pod.UID == workload.GetUID():
		return true
	case owner == nil:
		return false
	case object.RefOf(workload).Is(deploymentKind):
		return owner.Kind == replicaSetKind.Kind && owner.Name == workload.GetName()+"-"+pod.Labels["pod-template-hash"]
	}
	return owner.UID == workload.GetUID()
}

func (p *Pods) noteRunning(c container, now time.Time) {
	if end := c.recovered(now); !end.IsZero() {
		p.noteRestarts(c, end)
	}
	if end := startOf(c.pod, c.State.Running).Add(trial); now.Before(end) && c.spec.ReadinessProbe == nil {
		p.OnTrial = true
		p.expireBy(end)
	}
	for _, t := range c.livenessLooks() {
		if now.Before(t) && (p.LivenessDue.IsZero() || t.Before(p.LivenessDue)) {
			p.LivenessDue = t
			p.expireBy(t)
		}
	}
}

func (p *Pods) noteRestarts(c container, until time.Time) {
	p.Cause = cmp.Or(p.Cause, c.restarting())
	p.expireBy(until)
}

// isDown reports whether a container that does not run has ended, and is to be started again.
func isDown(pod *corev1.Pod, container corev1.ContainerStatus) bool {
	end := lastEnd(container)
	switch {
	case end == nil || pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		return false
	case end.ExitCode != 0:
		return true
	}
	isInit := slices.ContainsFunc(pod.Status.InitContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == container.Name })
	return !isInit && pod.Spec.RestartPolicy != corev1.RestartPolicyOnFailure
}

// lastEnd returns how a container's latest finished run ended, or nil.
func lastEnd(container corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
}

func (p *Pods) expireBy(t time.Time) {
	if p.Expires.IsZero() || t.Before(p.Expires) {
		p.Expires = t
	}
}

// recovery returns how long a container has to run before its last restart no longer counts. It has to outlast
// its previous run by far. An end after a long run, as when a node reboots, is no sign of a loop.
func recovery(container corev1.ContainerStatus) time.Duration {
	var ran time.Duration
	// A container that never started has the start time 1970.
	if last := container.LastTerminationState.Terminated; last != nil && last.StartedAt.Unix() > 0 {
		ran = last.FinishedAt.Sub(last.StartedAt.Time)
	}
	if ran >= longRun {
		return 0
	}
	return min(max(2*ran, shortestRecovery), longRun)
}

// startOf returns when a container started. If its node's clock puts that before the pod's
// creation, the server's time of the node's last report takes its place.
func startOf(pod *corev1.Pod, running *corev1.ContainerStateRunning) time.Time {
	if !running.StartedAt.Before(&pod.CreationTimestamp) {
		return running.StartedAt.Time
	}
	reported := pod.CreationTimestamp.Time
	for _, write := range pod.ManagedFields {
		if write.Subresource == "status" && write.Time != nil && write.Time.After(reported) {
			reported = write.Time.Time
		}
	}
	return reported
}
