package health

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// captured is a workload and one of its pods, as a real kubelet and the controllers of Kubernetes 1.34 left them.
type captured struct {
	Workload *object.Object
	Pod      corev1.Pod
	// CronJob is set if the workload is a run of one, and Events holds the warnings.
	CronJob *object.Object
	Events  []corev1.Event
}

// now is a moment after the capture: two seconds into the run of a container that runs.
func (c captured) now() time.Time {
	for _, container := range c.Pod.Status.ContainerStatuses {
		if running := container.State.Running; running != nil {
			return running.StartedAt.Add(2 * time.Second)
		}
	}
	return c.Pod.CreationTimestamp.Time
}

func capturedStates(t *testing.T) (states map[string]captured) {
	t.Helper()
	text, err := os.ReadFile("testdata/kubelet.json")
	if err == nil {
		err = json.Unmarshal(text, &states)
	}
	if err != nil {
		t.Fatal(err)
	}
	return states
}

func TestRealStates(t *testing.T) {
	healthy := []string{"agent", "hub", "healthy-deployment", "healthy-statefulset", "hook-job-succeeded"}
	for name, c := range capturedStates(t) {
		if object.RefOf(c.Workload).Is(object.Pod) {
			continue // Its Job had been deleted, so it has no selector. TestDiagnose reads it.
		}
		h := Of(c.Workload, nil).With(OfPods(c.Workload, []corev1.Pod{c.Pod}, c.now()))
		if h.Ready() != slices.Contains(healthy, name) {
			t.Errorf("%s: got %+v", name, h)
		}
		text, selects := PodSelector(c.Workload)
		selector, err := labels.Parse(text)
		if err != nil || selects != (Outcome(c.Workload) == "") || !selector.Matches(labels.Set(c.Pod.Labels)) || !belongs(&c.Pod, c.Workload) {
			t.Errorf("%s: the selector %q (%v, %v) or the owner does not lead to its pod", name, text, selects, err)
		}
	}
}

func TestRestarts(t *testing.T) {
	const second, minute = time.Second, time.Minute
	first := func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].RestartCount = 0 }
	for name, c := range map[string]struct {
		// ran is the length of the previous run, up that of this one, and expires counts from this one's start.
		ran, up, expires    time.Duration
		edit                func(*corev1.Pod)
		restarting, onTrial bool
	}{
		"just restarted":             {ran: 8 * second, up: second, expires: trial, restarting: true, onTrial: true},
		"not up for long":            {ran: 8 * second, up: 29 * second, expires: 30 * second, restarting: true},
		"recovered":                  {ran: 8 * second, up: 30 * second},
		"a slow loop":                {ran: 2 * minute, up: 3 * minute, expires: 4 * minute, restarting: true},
		"the kubelet has forgiven":   {ran: 9 * minute, up: 10 * minute},
		"one crash after a long run": {ran: time.Hour, up: 11 * second},
		"first start":                {up: 9 * second, expires: trial, edit: first, onTrial: true},
		"trial passed":               {up: trial, edit: first},
		"a probe needs no trial": {up: second, edit: func(pod *corev1.Pod) {
			first(pod)
			pod.Spec.Containers[0].ReadinessProbe = &corev1.Probe{}
		}},
		"a sidecar": {up: 20 * second, expires: 30 * second, restarting: true, edit: func(pod *corev1.Pod) {
			pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = pod.Status.ContainerStatuses, nil
		}},
		"it could not start before": {up: 20 * second, expires: 30 * second, restarting: true, edit: func(pod *corev1.Pod) {
			pod.Status.ContainerStatuses[0].LastTerminationState.Terminated.StartedAt = metav1.Unix(0, 0)
		}},
		"the node's clock is behind": {up: 20 * second, expires: 30 * second, restarting: true, edit: func(pod *corev1.Pod) {
			running := pod.Status.ContainerStatuses[0].State.Running
			pod.ManagedFields = []metav1.ManagedFieldsEntry{{Subresource: "status", Time: new(running.StartedAt)}}
			running.StartedAt.Time = running.StartedAt.AddDate(-1, 0, 0)
		}},
		"terminating":       {up: second, edit: func(pod *corev1.Pod) { pod.DeletionTimestamp = &pod.CreationTimestamp }},
		"another's pod":     {up: second, edit: func(pod *corev1.Pod) { pod.OwnerReferences[0].Name = "crash-canary-7ffc9dd4bb" }},
		"a pod of no owner": {up: second, edit: func(pod *corev1.Pod) { pod.OwnerReferences = nil }},
	} {
		state := capturedStates(t)["crash-briefly-ready"]
		container := state.Pod.Status.ContainerStatuses[0]
		started, last := container.State.Running.StartedAt.Time, container.LastTerminationState.Terminated
		last.StartedAt.Time = last.FinishedAt.Add(-c.ran)
		if c.edit != nil {
			c.edit(&state.Pod)
		}
		var expires time.Time
		if c.expires > 0 {
			expires = started.Add(c.expires)
		}
		got := OfPods(state.Workload, []corev1.Pod{state.Pod}, started.Add(c.up))
		if (got.Cause != nil) != c.restarting || got.OnTrial != c.onTrial || !got.Expires.Equal(expires) {
			t.Errorf("%s: got %+v", name, got)
		}
		if got.Cause != nil && !strings.Contains(got.Cause.String(), "app of pod crash-7ffc9dd4bb-cwdhb is restarting (CrashLoopBackOff): exit code 3") {
			t.Errorf("%s: the cause is %q", name, got.Cause)
		}
	}
}

// The pods are read while their workload's status still says that they are ready.
func TestACrashCountsBeforeItsWorkloadShowsIt(t *testing.T) {
	exit := func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].State.Terminated.ExitCode = 0 }
	for name, c := range map[string]struct {
		state string
		edit  func(*corev1.Pod)
		down  bool
	}{
		"it has just crashed":   {state: "crash-terminated", down: true},
		"it waits to restart":   {state: "crash-backoff", down: true},
		"a server has exited":   {state: "crash-terminated", edit: exit, down: true},
		"it never started":      {state: "image-pull-backoff"},
		"its pod has been lost": {state: "evicted"},
		"a task is done": {state: "crash-terminated", edit: func(pod *corev1.Pod) {
			exit(pod)
			pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
		}},
		"an init container is done": {state: "crash-terminated", edit: func(pod *corev1.Pod) {
			exit(pod)
			pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = pod.Status.ContainerStatuses, nil
		}},
	} {
		state := capturedStates(t)[c.state]
		if c.edit != nil {
			c.edit(&state.Pod)
		}
		now := state.Pod.CreationTimestamp.Add(time.Hour)
		got := OfPods(state.Workload, []corev1.Pod{state.Pod}, now)
		if (got.Cause != nil) != c.down || got.Expires.After(now) != c.down {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestPodsAreReadAgainWhenALivenessProbeCanHaveFailed(t *testing.T) {
	c := capturedStates(t)["liveness-probe"] // It takes three failures, ten seconds apart.
	status := &c.Pod.Status.ContainerStatuses[0]
	status.RestartCount, status.LastTerminationState = 0, corev1.ContainerState{}
	started := status.State.Running.StartedAt.Time
	var looks []time.Duration
	for now := started; !now.IsZero(); now = OfPods(c.Workload, []corev1.Pod{c.Pod}, now).LivenessDue {
		looks = append(looks, now.Sub(started))
	}
	if want := []time.Duration{0, 40 * time.Second, 70 * time.Second}; !slices.Equal(looks, want) {
		t.Errorf("the pods are read after %v, want %v", looks, want)
	}
}

func TestUpgradeIgnoresProgress(t *testing.T) {
	obj := parse(t, widget+`status: {conditions: [{type: ScalingActive, status: "False"}]}`)
	if Of(obj, nil).Ready() || !ForUpgrade(obj, nil).Ready() {
		t.Errorf("got %+v, and for an upgrade %+v", Of(obj, nil), ForUpgrade(obj, nil))
	}
}
