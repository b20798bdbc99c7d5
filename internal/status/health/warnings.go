package health

import (
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Warnings returns the events of type Warning in a workload's namespace.
type Warnings func() []corev1.Event

// about leaves out the events about an earlier object of the same name, such as a StatefulSet's last pod.
func (w Warnings) about(kind string, obj metav1.Object) []corev1.Event {
	var events []corev1.Event
	for _, e := range w() {
		if on := e.InvolvedObject; on.Kind == kind && on.Name == obj.GetName() && (on.UID == "" || on.UID == obj.GetUID()) {
			events = append(events, e)
		}
	}
	return events
}

// eventsOverlap is how far apart two events about failures that both go on can be. client-go stores one in five minutes at worst.
const eventsOverlap = 6 * time.Minute

// gist returns what one of the recent events says, or "" without events. It does not take the very latest, because
// two failures that take turns would then change the status each time.
func gist(events []corev1.Event) string {
	if len(events) == 0 {
		return ""
	}
	latest := lastSeen(slices.MaxFunc(events, func(a, b corev1.Event) int { return lastSeen(a).Compare(lastSeen(b)) }))
	var texts []string
	for _, e := range events {
		if latest.Sub(lastSeen(e)) <= eventsOverlap {
			texts = append(texts, essence(e.Message))
		}
	}
	return slices.Min(texts)
}

func lastSeen(e corev1.Event) time.Time {
	times := []time.Time{e.CreationTimestamp.Time, e.LastTimestamp.Time, e.EventTime.Time}
	if e.Series != nil {
		times = append(times, e.Series.LastObservedTime.Time)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

func occurrences(events []corev1.Event) (total int32) {
	for _, e := range events {
		total += max(e.Count, 1)
	}
	return total
}

// noise matches the parts of Kubernetes' messages that differ from one attempt or pod to the next, or that
// only say which layer passed the error on. A message that it does not know is shown whole.
var noise = regexp.MustCompile(strings.Join([]string{
	`^\(combined from similar events\): `,
	// Controllers
	`Error creating: `, `(?i:create) Pod \S+ in StatefulSet \S+ failed error: `, `pods "[^"]*" is forbidden: `,
	// The scheduler
	`(?:\. not found)?\.? (?:no new claims to deallocate, )?preemption: .*`, `\. not found$`,
	// The kubelet
	`Back-off pulling image "[^"]*"(?:: ErrImagePull: )?`, `Failed to pull image "[^"]*": `, `\w+ probe (?:failed|errored): `,
	` \(pod: "[^"]*", container: [^)]*\)`,
	// The container runtime
	`rpc error: code = \w+ desc = `, `failed to (?:pull and unpack image|resolve reference) "[^"]*": `,
	`failed to create containerd task: .*unable to start container process: `, ` "[0-9a-f]{64}"`,
	// The network
	`Get "http[^"]*": `, `(?:dial|read) (?:tcp|udp) \S+: (?:connect: |read: )?`,
}, "|"))

// urlQuery matches a URL up to the end of its query, which holds a signature if a registry redirects to its storage.
var urlQuery = regexp.MustCompile(`(https?://[^\s"?]+)\?[^\s"]*[^\s":]`)

// essence returns a message without its noise.
func essence(message string) string {
	message = urlQuery.ReplaceAllString(message, "$1")
	return strings.TrimSuffix(strings.TrimSpace(noise.ReplaceAllString(message, "")), ".")
}
