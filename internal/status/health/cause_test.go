package health

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

func (c captured) diagnose(others ...corev1.Pod) *Cause {
	return Diagnose(c.Workload, append(others, c.Pod), func() []corev1.Event { return c.Events }, c.now())
}

// says returns a cause's text, with POD for the captured pod's name.
func (c captured) says(cause *Cause) string {
	if cause == nil {
		return ""
	}
	return strings.ReplaceAll(cause.String(), c.Pod.Name, "POD")
}

func TestDiagnose(t *testing.T) {
	const crash = "container app of pod POD is restarting (CrashLoopBackOff): exit code 3"
	const initCrash = "init container wait-for-db of pod POD is restarting (CrashLoopBackOff): exit code 2"
	pull := func(container, image string) string {
		return "container " + container + " of pod POD cannot pull image registry.lab.test/shop/" + image + " (ImagePullBackOff): not found"
	}
	want := map[string]string{
		"agent": "", "hub": "", "healthy-deployment": "", "healthy-statefulset": "", "hook-job-succeeded": "", "hook-job-superseded-terminating": "",
		"crash-backoff": crash, "crash-briefly-ready": crash, "crash-terminated": crash,
		"init-backoff": initCrash, "init-terminated": initCrash,
		"image-pull-backoff": pull("app", "api:v2-typo"), "image-pull-error": pull("app", "api:v2-typo"), "image-pull-deadline-exceeded": pull("app", "api:v2-typo"),
		"hook-job-image-pull": pull("migrate", "migrate:typo"), "job-image-pull": pull("migrate", "migrate:typo"), "rolling-update-stuck": pull("app", "api:typo"),
		"statefulset-stuck-after-revert": "delete pod POD, which keeps an earlier template: " + pull("db", "db:typo"),
		"agent-oom-killed":               "container agent of pod POD is restarting (CrashLoopBackOff): exit code 137 (OOMKilled), with a memory limit of 256Mi",
		"oom-backoff":                    "container app of pod POD is restarting (CrashLoopBackOff): exit code 137 (OOMKilled), with a memory limit of 24Mi",
		"command-not-found":              `container app of pod POD is restarting (CrashLoopBackOff): exit code 128 (StartError): exec: "/app/server": stat /app/server: no such file or directory: unknown`,
		"cronjob-failed":                 "container backup of pod POD failed: exit code 1",
		"evicted":                        "pod POD was stopped by its node (Evicted): Pod ephemeral local storage usage exceeds the total limit of containers 5Mi",
		"hook-job-failed":                "container migrate of pod POD failed: exit code 7",
		"hook-job-restart-on-failure":    "container migrate of pod POD is restarting (CrashLoopBackOff): exit code 7",
		"liveness-probe":                 "container app of pod POD is restarting, because it fails its liveness probe: HTTP probe failed with statuscode: 404",
		"readiness-probe":                "container app of pod POD fails its readiness probe: HTTP probe failed with statuscode: 404",
		"missing-secret-env":             `container app of pod POD cannot start (CreateContainerConfigError): secret "db-password" not found`,
		"missing-secret-volume":          `pod POD cannot start: MountVolume.SetUp failed for volume "tls" : secret "api-tls" not found`,
		"run-as-non-root":                "container app of pod POD cannot start (CreateContainerConfigError): container has runAsNonRoot and image will run as root",
		"unbound-claim":                  "pod POD cannot be scheduled (Unschedulable): 0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims; it claims claim",
		"unschedulable":                  "pod POD cannot be scheduled (Unschedulable): 0/1 nodes are available: 1 Insufficient memory",
	}
	states := capturedStates(t)
	if len(states) != len(want) {
		t.Errorf("there are %d states, and %d answers", len(states), len(want))
	}
	for name, c := range states {
		if got := c.says(c.diagnose()); got != want[name] {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want[name])
		}
	}
}

func TestDiagnoseVariations(t *testing.T) {
	first := func(c *captured) *corev1.ContainerStatus { return &c.Pod.Status.ContainerStatuses[0] }
	set := func(value any, path ...string) func(*captured) {
		return func(c *captured) {
			if err := unstructured.SetNestedField(c.Workload.Object, value, path...); err != nil {
				t.Fatal(err)
			}
		}
	}
	refused := func(message string) func(*captured) {
		return func(c *captured) {
			c.Pod.OwnerReferences = nil
			on := corev1.ObjectReference{Kind: c.Workload.GetKind(), Name: c.Workload.GetName(), UID: c.Workload.GetUID()}
			c.Events = []corev1.Event{{InvolvedObject: on, Reason: "FailedCreate", Message: message}}
		}
	}
	for name, v := range map[string]struct {
		state       string
		edit        func(*captured)
		ends, lacks string
	}{
		"a termination message is not quoted": {state: "crash-terminated", ends: "exit code 3", lacks: "hunter2", edit: func(c *captured) {
			first(c).State.Terminated.Message = "password hunter2 refused"
		}},
		"a command's output is not quoted": {state: "readiness-probe", ends: "fails its readiness probe", edit: func(c *captured) {
			c.Pod.Spec.Containers[0].ReadinessProbe.ProbeHandler = corev1.ProbeHandler{Exec: &corev1.ExecAction{}}
		}},
		"a container's answer to a probe is not quoted": {state: "readiness-probe", ends: "readiness probe: malformed HTTP response", edit: func(c *captured) {
			for i := range c.Events {
				c.Events[i].Message = `Readiness probe failed: Get "http://10.244.0.9:80/": net/http: HTTP/1.x transport connection broken: malformed HTTP response "hunter2"`
			}
		}},
		"a refused variable is not quoted": {state: "command-not-found", ends: `environment variable value can't contain null(\x00)`, lacks: "hunter2", edit: func(c *captured) {
			lastEnd(*first(c)).Message = `error during container init: environment variable value can't contain null(\x00): "KEY=hunter2\x00x": unknown`
		}},
		"nor is it while the container waits": {state: "missing-secret-env", ends: "invalid environment variable", lacks: "hunter2", edit: func(c *captured) {
			first(c).State.Waiting = &corev1.ContainerStateWaiting{Reason: "CreateContainerError", Message: `invalid environment variable: "=hunter2"`}
		}},
		"an expanded command is not quoted": {state: "command-not-found", ends: "its command cannot be run", lacks: "hunter2", edit: func(c *captured) {
			c.Pod.Spec.Containers[0].Command = []string{"server --password $(PASSWORD)"}
			lastEnd(*first(c)).Message = `exec: "server --password hunter2": executable file not found in $PATH: unknown`
		}},
		"a signed URL loses its signature": {state: "image-pull-error", ends: "status code https://blobs.example.com/a: 403 Forbidden", edit: func(c *captured) {
			first(c).State.Waiting.Message = "failed to copy: unexpected status code https://blobs.example.com/a?se=12:00&sig=hunter2: 403 Forbidden"
		}},
		"an older kubelet's back-off": {state: "image-pull-backoff", ends: "(ImagePullBackOff): not found", edit: func(c *captured) {
			first(c).State.Waiting.Message = `Back-off pulling image "api"`
		}},
		"a probe that has not been tried": {state: "readiness-probe", edit: func(c *captured) { c.Events = nil }},
		"events about an earlier pod":     {state: "missing-secret-volume", edit: func(c *captured) { c.Pod.UID = "another" }},
		"a stop that ends with the program's own code": {state: "liveness-probe", ends: "statuscode: 404; exit code 3", edit: func(c *captured) {
			first(c).LastTerminationState.Terminated.ExitCode = 3
		}},
		"a crash that also fails a probe": {state: "liveness-probe", ends: "exit code 3", lacks: "probe", edit: func(c *captured) {
			c.Events = c.Events[:1] // Two failures, where it takes three to be stopped.
			first(c).LastTerminationState.Terminated.ExitCode = 3
		}},
		"a StatefulSet's current pod": {state: "statefulset-stuck-after-revert", ends: "not found", lacks: "delete", edit: set("db-766dc55758", "status", "updateRevision")},
		"a parallel StatefulSet":      {state: "statefulset-stuck-after-revert", ends: "not found", lacks: "delete", edit: set("Parallel", "spec", "podManagementPolicy")},
		"a StatefulSet's pods are refused": {state: "healthy-statefulset", ends: "its pods cannot be created: exceeded quota: pods",
			edit: refused(`create Pod db-0 in StatefulSet db failed error: pods "db-0" is forbidden: exceeded quota: pods`)},
		"a Job's pods are refused": {state: "job-image-pull", ends: `its pods cannot be created: violates PodSecurity "restricted:latest"`,
			edit: refused(`Error creating: pods "job-pull-x7k2p" is forbidden: violates PodSecurity "restricted:latest"`)},
		"a Deployment's pods are refused": {state: "healthy-deployment", ends: "its pods cannot be created: exceeded quota: pods", edit: set([]any{map[string]any{
			"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": `pods "web-1-abcde" is forbidden: exceeded quota: pods`,
		}}, "status", "conditions")},
	} {
		c := capturedStates(t)[v.state]
		v.edit(&c)
		got := c.says(c.diagnose())
		if !strings.HasSuffix(got, v.ends) || (got == "") != (v.ends == "") || v.lacks != "" && strings.Contains(got, v.lacks) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestHealthStaysTheSameThroughACrashLoop(t *testing.T) {
	states := capturedStates(t)
	seen := map[string]bool{}
	for _, name := range []string{"crash-briefly-ready", "crash-terminated", "crash-backoff"} {
		c := states[name]
		h := Of(c.Workload, nil).With(Pods{Cause: c.diagnose()})
		if !h.Transitioning || h.Error {
			t.Errorf("%s: got %+v", name, h)
		}
		seen[strings.Join(h.Messages, ", ")] = true
	}
	if len(seen) != 1 {
		t.Errorf("the messages differ: %v", seen)
	}
}

func TestARetryKeepsThePodThatIsNamed(t *testing.T) {
	c := capturedStates(t)["hook-job-failed"]
	retry := c.Pod.DeepCopy()
	retry.Name = "a-retry"
	retry.CreationTimestamp.Time = retry.CreationTimestamp.Add(time.Minute)
	if got := c.diagnose(*retry); got.Pod != c.Pod.Name {
		t.Errorf("after the same failure: %s", got)
	}
	retry.Status.ContainerStatuses[0].State.Terminated.ExitCode++
	if got := c.diagnose(*retry); got.Pod != retry.Name {
		t.Errorf("after another failure: %s", got)
	}
}

func TestRunInQuestion(t *testing.T) {
	c := capturedStates(t)["cronjob-failed"]
	scheduled := UnprovenRun(c.CronJob)
	if scheduled.IsZero() || !Running(c.CronJob) {
		t.Fatalf("the captured CronJob has a run under way, and no success: %v", c.CronJob)
	}
	for name, v := range map[string]struct {
		// outcomes has one for each run, oldest first. The runs are named a, b and so on.
		outcomes []string
		mended   bool
		want     string
	}{
		"no run":                          {},
		"the last failed":                 {outcomes: []string{Complete, Failed}, want: "b"},
		"the last succeeded":              {outcomes: []string{Failed, Complete}},
		"another try is under way":        {outcomes: []string{Failed, "Running"}, want: "a"},
		"one is under way":                {outcomes: []string{Complete, "Running"}, want: "b"},
		"the template has changed, since": {outcomes: []string{Failed}, mended: true},
	} {
		cronJob := c.CronJob.DeepCopy()
		if v.mended {
			cronJob.SetManagedFields([]metav1.ManagedFieldsEntry{{Time: &metav1.Time{Time: scheduled.Add(time.Hour)}}})
		}
		var jobs []object.Object
		for i, outcome := range v.outcomes {
			job := c.Workload.DeepCopy()
			job.SetName(string(rune('a' + i)))
			job.Object["spec"] = map[string]any{"template": map[string]any{"spec": map[string]any{"hostname": "earlier"}}}
			job.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": outcome, "status": "True"}}}
			jobs = append(jobs, *job)
		}
		var got string
		if run := RunInQuestion(cronJob, jobs); run != nil {
			got = run.GetName()
		}
		if got != v.want {
			t.Errorf("%s: got %q, want %q", name, got, v.want)
		}
	}
}
