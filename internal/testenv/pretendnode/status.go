package pretendnode

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// fault is how an image fails.
type fault struct {
	image string
	// how is empty for a crash.
	how Failure
	// runs is how long a container that always restarts is up before each crash. If it is zero, it is never seen up.
	runs time.Duration
}

// setStatus writes what a kubelet would report, and returns for how long that holds, or zero for good.
// Until then, a second call with the same fault changes nothing. broken is nil for a Pod that works.
func setStatus(pod *corev1.Pod, broken *fault, now metav1.Time) (lasts time.Duration) {
	status := &pod.Status
	if broken != nil && broken.how != "" {
		broken.setStatus(pod, now)
		return 0
	}
	if status.StartTime == nil {
		status.StartTime = new(now.Rfc3339Copy())
	}
	started := *status.StartTime
	var each corev1.ContainerStatus
	state, fails := &each.State, broken != nil
	switch restarts := pod.Spec.RestartPolicy == corev1.RestartPolicyAlways; {
	case restarts && fails && broken.runs > 0:
		status.Phase = corev1.PodRunning
		each, lasts = crashLoop(started.Time, now.Time, broken.runs)
	case restarts && fails:
		status.Phase = corev1.PodRunning
		state.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: "simulated failure"}
		each.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", StartedAt: started, FinishedAt: started}
	case restarts:
		status.Phase = corev1.PodRunning
		state.Running = &corev1.ContainerStateRunning{StartedAt: started}
	case fails:
		status.Phase = corev1.PodFailed
		state.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", Message: "simulated failure", StartedAt: started, FinishedAt: now}
	default:
		status.Phase = corev1.PodSucceeded
		state.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: started, FinishedAt: now}
	}
	ready := state.Running != nil
	status.InitContainerStatuses = nil
	status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		each.Name, each.Image, each.Ready = container.Name, container.Image, ready
		status.ContainerStatuses = append(status.ContainerStatuses, each)
	}
	setCondition(status, corev1.PodInitialized, true, now)
	setCondition(status, corev1.ContainersReady, ready, now)
	setCondition(status, corev1.PodReady, ready, now)
	return lasts
}

// crashLoop returns the status of a container that runs and waits in turn, and the time to its next change.
// While it runs, only its last state and its restart count tell of the crashes.
func crashLoop(started, now time.Time, runs time.Duration) (status corev1.ContainerStatus, lasts time.Duration) {
	startOf := func(period int32) metav1.Time {
		return metav1.NewTime(started.Add(time.Duration(period) * runs)).Rfc3339Copy()
	}
	age := now.Sub(started)
	period := int32(age / runs)
	status.RestartCount = period / 2
	lastRun := period - 2
	if period%2 == 0 {
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: startOf(period)}
	} else {
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: "simulated failure"}
		lastRun = period - 1
	}
	if lastRun >= 0 {
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{
			ExitCode: 1, Reason: "Error", StartedAt: startOf(lastRun), FinishedAt: startOf(lastRun + 1),
		}
	}
	return status, runs - age%runs
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, now metav1.Time) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: now}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	switch i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); {
	case i < 0:
		status.Conditions = append(status.Conditions, condition)
	case status.Conditions[i].Status != condition.Status:
		status.Conditions[i] = condition
	}
}
