package pretendnode

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestCrashingContainerIsReadyBetweenItsCrashes(t *testing.T) {
	const runs = 5 * time.Second
	pod := &corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyAlways, Containers: []corev1.Container{{Name: "app"}}}}
	now := metav1.Date(2026, 3, 6, 12, 0, 0, 0, time.UTC)
	for step, want := range []struct {
		ready, crashed bool
		restarts       int32
	}{{true, false, 0}, {false, true, 0}, {true, true, 1}, {false, true, 1}, {true, true, 2}} {
		lasts := setStatus(pod, &fault{runs: runs}, now)
		got := pod.Status.ContainerStatuses[0]
		crashed := got.LastTerminationState.Terminated != nil
		if lasts != runs || got.Ready != want.ready || crashed != want.crashed || got.RestartCount != want.restarts {
			t.Fatalf("step %d lasts %s with %+v, want %+v", step, lasts, got, want)
		}
		now.Time = now.Add(lasts)
	}
}
