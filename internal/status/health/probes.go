package health

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// stopCodes are the exit codes of a process that obeyed SIGTERM, was killed, or was ended by SIGTERM.
var stopCodes = []int32{0, 137, 143}

// probe is one of a container's three. Its name is spelled as in the kubelet's events.
type probe struct {
	name string
	*corev1.Probe
}

// killedByProbe describes the probe for which the kubelet restarts a container, or returns "". The pod shows only an exit code.
func (c container) killedByProbe() string {
	end := lastEnd(c.ContainerStatus)
	if end == nil || end.Reason == "OOMKilled" {
		return ""
	}
	for _, p := range []probe{{"Liveness", c.spec.LivenessProbe}, {"Startup", c.spec.StartupProbe}} {
		if p.Probe == nil {
			continue
		}
		events := c.failuresOf(p)
		// A container that crashes by itself fails its probe too, but not often enough to be stopped for it.
		enough := occurrences(events) >= max(p.FailureThreshold, 1)*max(c.RestartCount, 1)
		switch {
		case len(events) > 0 && slices.Contains(stopCodes, end.ExitCode):
			return p.describe(events)
		case enough: // The code is the program's own, and may say more than the probe.
			return p.describe(events) + "; " + c.exit(end)
		}
	}
	return ""
}

// restartLag is how long the kubelet may take to start a container again, and to report that.
const restartLag = 10 * time.Second

// livenessLooks returns when a running container that never passes its liveness probe has been restarted: if it
// stops at once, and if it uses its grace period. The kubelet does that in one step, so without a
// readiness probe the pod stays ready, and its workload does not change until the back-off outlasts a run.
func (c container) livenessLooks() []time.Time {
	p := c.spec.LivenessProbe
	if p == nil || c.spec.ReadinessProbe != nil {
		return nil
	}
	failing := time.Duration(p.InitialDelaySeconds+max(p.PeriodSeconds, p.TimeoutSeconds)*p.FailureThreshold) * time.Second
	soonest := startOf(c.pod, c.State.Running).Add(failing + restartLag)
	grace := cmp.Or(p.TerminationGracePeriodSeconds, c.pod.Spec.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))
	return []time.Time{soonest, soonest.Add(time.Duration(*grace) * time.Second)}
}

// unready describes the probe that keeps a running container from being ready, or returns "".
func (c container) unready(now time.Time) string {
	p := probe{"Readiness", c.spec.ReadinessProbe}
	if c.spec.StartupProbe != nil && (c.Started == nil || !*c.Started) {
		p = probe{"Startup", c.spec.StartupProbe}
	}
	if c.State.Running == nil || c.Ready || p.Probe == nil {
		return ""
	}
	events := c.failuresOf(p)
	patience := time.Duration(p.InitialDelaySeconds+p.PeriodSeconds*p.FailureThreshold) * time.Second
	if len(events) == 0 && now.Before(startOf(c.pod, c.State.Running).Add(patience)) {
		return "" // It may not have been asked yet.
	}
	return p.describe(events)
}

func (c container) failuresOf(p probe) []corev1.Event { return c.events("Unhealthy", p.name+" probe ") }

func (p probe) describe(failures []corev1.Event) string {
	text := "fails its " + strings.ToLower(p.name) + " probe"
	if p.Exec != nil { // The event holds what the command printed.
		return text
	}
	return detailed(text, proberWords.FindString(gist(failures)))
}

// proberWords matches what the kubelet itself says of a network probe. The rest of its event may
// quote the container: a malformed answer, a redirect's target, or the text of a gRPC error.
var proberWords = regexp.MustCompile(strings.Join([]string{
	`HTTP probe failed with statuscode: \d+`, `malformed HTTP (?:response|status code|version)`, `server gave HTTP response to HTTPS client`,
	`connection refused`, `connection reset by peer`, `no route to host`, `i/o timeout`, `context deadline exceeded`, `Client\.Timeout exceeded`, `\bEOF\b`,
	`service unhealthy \(responded with "[A-Z_]+"\)`, `does not implement the grpc health protocol`, `failed to connect service`, `health rpc did not complete`,
}, "|"))
