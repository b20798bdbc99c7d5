package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// setupFailures are the kubelet's events about a pod whose volumes or network it cannot prepare.
var setupFailures = []string{"FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady"}

// causeInPod returns the first thing that is wrong with a pod, in the order of a pod's life, or nil.
func causeInPod(pod *corev1.Pod, warnings Warnings, now time.Time) *Cause {
	if pod.Status.Phase == corev1.PodSucceeded {
		return nil
	}
	if reason := cmp.Or(stoppedByNode(pod), unscheduled(pod)); reason != "" {
		return &Cause{Pod: pod.Name, Reason: reason}
	}
	containers := containersOf(pod, warnings)
	for _, c := range containers {
		if cause := c.failure(now); cause != nil {
			return cause
		}
	}
	// One container's probe may fail because another is down, so probes come second.
	for _, c := range containers {
		if reason := c.unready(now); reason != "" {
			return c.cause(reason)
		}
	}
	hasRun := slices.ContainsFunc(containers, func(c container) bool { return c.State.Running != nil || c.State.Terminated != nil })
	if pod.Spec.NodeName == "" || hasRun {
		return nil
	}
	events := slices.DeleteFunc(warnings.about("Pod", pod), func(e corev1.Event) bool { return !slices.Contains(setupFailures, e.Reason) })
	if len(events) == 0 {
		return nil
	}
	return &Cause{Pod: pod.Name, Reason: "cannot start: " + gist(events)}
}

// stoppedByNode describes a pod that the kubelet has evicted, or has not admitted.
func stoppedByNode(pod *corev1.Pod) string {
	if pod.Status.Phase != corev1.PodFailed || pod.Status.Reason == "" {
		return ""
	}
	return detailed(fmt.Sprintf("was stopped by its node (%s)", pod.Status.Reason), essence(pod.Status.Message))
}

func unscheduled(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type != corev1.PodScheduled || c.Status != corev1.ConditionFalse {
			continue
		}
		reason := detailed(fmt.Sprintf("cannot be scheduled (%s)", cmp.Or(c.Reason, corev1.PodReasonUnschedulable)), essence(c.Message))
		// The scheduler says that a claim is unbound, but not which.
		if claims := claimsOf(pod); len(claims) > 0 && strings.Contains(c.Message, "PersistentVolumeClaim") {
			reason += "; it claims " + strings.Join(claims, ", ")
		}
		return reason
	}
	return ""
}

func claimsOf(pod *corev1.Pod) (claims []string) {
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		} else if volume.Ephemeral != nil {
			claims = append(claims, pod.Name+"-"+volume.Name)
		}
	}
	return claims
}

// container joins what is known about one container of a pod.
type container struct {
	corev1.ContainerStatus
	spec     corev1.Container
	init     bool
	pod      *corev1.Pod
	warnings Warnings
}

func containersOf(pod *corev1.Pod, warnings Warnings) (containers []container) {
	specs := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for i, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		c := container{ContainerStatus: status, init: i < len(pod.Status.InitContainerStatuses), pod: pod, warnings: warnings}
		if at := slices.IndexFunc(specs, func(spec corev1.Container) bool { return spec.Name == status.Name }); at >= 0 {
			c.spec = specs[at]
		}
		containers = append(containers, c)
	}
	return containers
}

func (c container) cause(reason string) *Cause {
	return &Cause{Pod: c.pod.Name, Container: c.Name, Init: c.init, Reason: reason}
}

// failure returns why a container cannot start or stay up, or nil.
func (c container) failure(now time.Time) *Cause {
	waiting := cmp.Or(c.State.Waiting, &corev1.ContainerStateWaiting{})
	end := lastEnd(c.ContainerStatus)
	switch {
	case waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff": // The kubelet goes back and forth between them.
		return c.cause(detailed(fmt.Sprintf("cannot pull image %s (ImagePullBackOff)", cmp.Or(c.spec.Image, c.Image)), c.pullError(waiting)))
	case slices.Contains(startFailures, waiting.Reason) || waiting.Reason == "CreateContainerError":
		return c.cause(detailed(fmt.Sprintf("cannot start (%s)", waiting.Reason), c.startError(waiting.Message)))
	case waiting.Reason == "CrashLoopBackOff" || c.restarts(now):
		cause := c.restarting()
		if end != nil && end.Reason == "StartError" { // This message is the runtime's, because the container never ran.
			cause.Reason = detailed(cause.Reason, c.startError(end.Message))
		} else if probe := c.killedByProbe(); probe != "" {
			cause.Reason = "is restarting, because it " + probe
		}
		return cause
	case c.State.Terminated != nil && end.ExitCode != 0:
		reason := "failed: " + c.exit(end)
		if end.Reason == "StartError" {
			reason = detailed(reason, c.startError(end.Message))
		}
		return c.cause(reason)
	case !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason):
		return c.cause(fmt.Sprintf("cannot start (%s)", waiting.Reason)) // The message of a lifecycle hook is the container's own.
	}
	return nil
}

// startError returns why the kubelet or the runtime could not start a container, without the values of its environment.
func (c container) startError(message string) string {
	// runc prints the value of a variable that it refuses. See https://github.com/opencontainers/runc/pull/3850.
	// Its wording differs between releases, but the value always follows in quotes.
	if before, rest, found := strings.Cut(message, "environment variable"); found {
		words, _, _ := strings.Cut(rest, `"`)
		return essence(before + "environment variable" + strings.TrimRight(words, ": "))
	}
	// The runtime names the program with its variables expanded. Without a command, the first argument may be the program.
	if line := slices.Concat(c.spec.Command, c.spec.Args); len(line) > 0 && strings.Contains(line[0], "$(") && strings.Contains(message, "exec") {
		return "its command cannot be run"
	}
	return essence(message)
}

// pullError returns the registry's answer. During the back-off, older kubelets have it only in an event.
func (c container) pullError(waiting *corev1.ContainerStateWaiting) string {
	answer := essence(waiting.Message)
	if answer == "" {
		answer = gist(c.events("Failed", "Failed to pull image"))
	}
	return strings.TrimPrefix(answer, c.spec.Image+": ")
}

// restarts reports whether a container is between two runs, or has not yet recovered from its last end.
func (c container) restarts(now time.Time) bool {
	if c.State.Running == nil {
		return !hasEnded(c.pod) && isDown(c.pod, c.ContainerStatus)
	}
	return !c.recovered(now).IsZero()
}

// recovered returns when a running container's last restart stops counting, or zero if it does not count now.
func (c container) recovered(now time.Time) time.Time {
	started := startOf(c.pod, c.State.Running)
	if end := started.Add(recovery(c.ContainerStatus)); c.RestartCount > 0 && end.After(started) && now.Before(end) {
		return end
	}
	return time.Time{}
}

// restarting reads the same in each part of a crash loop: running, terminated and waiting.
func (c container) restarting() *Cause {
	cause := c.cause("is restarting (CrashLoopBackOff)")
	cause.Restarts = true
	if recovery(c.ContainerStatus) == 0 { // One end after a long run is no loop.
		cause.Reason = "is restarting"
	}
	if end := lastEnd(c.ContainerStatus); end != nil {
		cause.Reason += ": " + c.exit(end)
	}
	return cause
}

func (c container) exit(end *corev1.ContainerStateTerminated) string {
	text := fmt.Sprintf("exit code %d", end.ExitCode)
	limit, limited := c.spec.Resources.Limits[corev1.ResourceMemory]
	switch {
	case end.Reason == "OOMKilled" && limited:
		return fmt.Sprintf("%s (OOMKilled), with a memory limit of %s", text, &limit)
	case end.Reason != "" && end.Reason != "Error":
		return fmt.Sprintf("%s (%s)", text, end.Reason)
	}
	return text
}

// events returns the warnings about this container that have a reason, and whose message has some words.
func (c container) events(reason, words string) []corev1.Event {
	return slices.DeleteFunc(c.warnings.about("Pod", c.pod), func(e corev1.Event) bool {
		path := e.InvolvedObject.FieldPath
		return e.Reason != reason || !strings.Contains(e.Message, words) || path != "" && !strings.HasSuffix(path, "{"+c.Name+"}")
	})
}

func detailed(text, detail string) string {
	if detail == "" {
		return text
	}
	return text + ": " + detail
}
