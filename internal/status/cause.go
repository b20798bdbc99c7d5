package status

import (
	"slices"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// putCausesFirst orders the unhealthy objects so that a list or a message which is cut short keeps the root causes.
func (b Bundle) putCausesFirst(list []api.NonReadyStatus) {
	explained := b.explained()
	rank := func(n api.NonReadyStatus) int {
		if explained[n.ObjectReference] {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(list, func(a, b api.NonReadyStatus) int { return rank(a) - rank(b) })
}

// explained returns the objects whose health names a root cause.
func (b Bundle) explained() map[api.ObjectReference]bool {
	explained := map[api.ObjectReference]bool{}
	for _, f := range b.Findings {
		if f.Health.Explained {
			explained[b.reference(f.Ref)] = true
		}
	}
	return explained
}

// CauseEvents returns a warning for each root cause in now that before does not have. Both are from a status of this bundle.
func (b Bundle) CauseEvents(before, now []api.NonReadyStatus) (events []Event) {
	explained := b.explained()
	for _, n := range now {
		told := func(old api.NonReadyStatus) bool {
			return old.ObjectReference == n.ObjectReference && slices.Contains(old.Summary.Message, n.Summary.Message[0])
		}
		if explained[n.ObjectReference] && !slices.ContainsFunc(before, told) {
			note := idOf(n.ObjectReference).FleetString() + ": " + strings.Join(n.Summary.Message, ", ")
			events = append(events, Event{Reason: "Unhealthy", Note: note, Warning: true})
		}
	}
	return events
}
