package pretendnode

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Failure is a way in which a Pod fails. Each is reported in the words of Kubernetes 1.34.
type Failure string

// The failures. Those of a probe or a volume show only in an event.
const (
	Unpullable          Failure = "unpullable"
	OutOfMemory         Failure = "out-of-memory"
	FailsReadiness      Failure = "fails-readiness"
	FailsLiveness       Failure = "fails-liveness"
	Unschedulable       Failure = "unschedulable"
	UnboundClaim        Failure = "unbound-claim"
	MissingSecret       Failure = "missing-secret"
	MissingSecretVolume Failure = "missing-secret-volume"
	// Exits is a crash of only those containers that have the image, which may be init containers.
	Exits Failure = "exits"
)

var schedulerSays = map[Failure]string{
	Unschedulable: "0/1 nodes are available: 1 Insufficient memory. no new claims to deallocate, preemption: 0/1 nodes are available: 1 Preemption is not helpful for scheduling.",
	UnboundClaim:  "0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims. not found",
}

func (f *fault) preventsScheduling() bool { return f != nil && schedulerSays[f.how] != "" }

func (f *fault) affects(container corev1.Container) bool { return container.Image == f.image }

// setStatus writes the status of a Pod that fails in this way. A second call changes nothing.
func (f *fault) setStatus(pod *corev1.Pod, now metav1.Time) {
	status := &pod.Status
	if f.preventsScheduling() {
		if pod.Spec.NodeName == "" { // A Pod that has its node keeps it.
			status.Conditions = []corev1.PodCondition{{
				Type: corev1.PodScheduled, Status: corev1.ConditionFalse, LastTransitionTime: pod.CreationTimestamp,
				Reason: corev1.PodReasonUnschedulable, Message: schedulerSays[f.how],
			}}
		}
		return
	}
	if status.StartTime == nil {
		status.StartTime = new(now.Rfc3339Copy())
	}
	initialized := !slices.ContainsFunc(pod.Spec.InitContainers, f.affects)
	status.InitContainerStatuses = nil
	for _, container := range pod.Spec.InitContainers {
		each := f.statusOf(pod, container)
		if each.Ready {
			each.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed"}}
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, each)
	}
	status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		each := f.statusOf(pod, container)
		if !initialized {
			each = corev1.ContainerStatus{Name: container.Name, Image: container.Image, State: waiting("PodInitializing", "")}
		}
		status.ContainerStatuses = append(status.ContainerStatuses, each)
	}
	switch {
	case slices.Contains([]Failure{OutOfMemory, FailsLiveness, Exits}, f.how) && pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		status.Phase = corev1.PodFailed
	case !initialized || slices.Contains([]Failure{Unpullable, MissingSecret, MissingSecretVolume}, f.how):
		status.Phase = corev1.PodPending
	default:
		status.Phase = corev1.PodRunning
	}
	setCondition(status, corev1.PodInitialized, initialized, now)
	setCondition(status, corev1.ContainersReady, false, now)
	setCondition(status, corev1.PodReady, false, now)
}

func (f *fault) statusOf(pod *corev1.Pod, container corev1.Container) corev1.ContainerStatus {
	started := *pod.Status.StartTime
	status := corev1.ContainerStatus{Name: container.Name, Image: container.Image}
	status.State.Running = &corev1.ContainerStateRunning{StartedAt: started}
	ends := func(code int32, reason string) {
		status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, StartedAt: started, FinishedAt: started}}
		if pod.Spec.RestartPolicy != corev1.RestartPolicyNever {
			status.LastTerminationState = status.State
			status.State = waiting("CrashLoopBackOff", "back-off 10s restarting failed container="+container.Name)
			status.RestartCount = 1
		}
	}
	switch {
	case f.how == MissingSecretVolume:
		status.State = waiting("ContainerCreating", "")
	case !f.affects(container):
		status.Ready = true
	case f.how == Unpullable:
		status.State = waiting("ImagePullBackOff", fmt.Sprintf(
			"Back-off pulling image %[1]q: ErrImagePull: rpc error: code = NotFound desc = failed to pull and unpack image %[1]q: failed to resolve reference %[1]q: %[1]s: not found", f.image))
	case f.how == MissingSecret:
		status.State = waiting("CreateContainerConfigError", fmt.Sprintf("secret %q not found", secretOf(container)))
	case f.how == OutOfMemory:
		ends(137, "OOMKilled")
	case f.how == FailsLiveness:
		ends(143, "Error")
	case f.how == Exits:
		ends(1, "Error")
	}
	return status
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

// secretOf returns the first Secret in a container's environment.
func secretOf(container corev1.Container) string {
	for _, source := range container.EnvFrom {
		if source.SecretRef != nil {
			return source.SecretRef.Name
		}
	}
	for _, variable := range container.Env {
		if variable.ValueFrom != nil && variable.ValueFrom.SecretKeyRef != nil {
			return variable.ValueFrom.SecretKeyRef.Name
		}
	}
	return "simulated"
}

// event returns the warning for a failure that the Pod's status does not show, or nil.
func (f *fault) event(pod *corev1.Pod) *corev1.Event {
	if f == nil {
		return nil
	}
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: strings.Join([]string{string(pod.UID), string(f.how)}, ".")},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Type:           corev1.EventTypeWarning, Source: corev1.EventSource{Component: "kubelet", Host: Name}, Count: 1, LastTimestamp: metav1.Now(),
	}
	if probe := map[Failure]string{FailsReadiness: "Readiness", FailsLiveness: "Liveness"}[f.how]; probe != "" {
		if i := slices.IndexFunc(pod.Spec.Containers, f.affects); i >= 0 {
			event.InvolvedObject.FieldPath = "spec.containers{" + pod.Spec.Containers[i].Name + "}"
		}
		event.Reason = "Unhealthy"
		event.Message = probe + " probe failed: HTTP probe failed with statuscode: 503"
		return event
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Secret != nil && f.how == MissingSecretVolume {
			event.Reason = "FailedMount"
			event.Message = fmt.Sprintf("MountVolume.SetUp failed for volume %q : secret %q not found", volume.Name, volume.Secret.SecretName)
			return event
		}
	}
	return nil
}
