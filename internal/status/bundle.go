// Package status turns findings into the bounded status of custom resources, and writes it when it changes.
package status

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// Bundle is everything that decides a bundle's status.
type Bundle struct {
	Commit  string
	History []api.Revision
	Pins    []api.Pin
	// Wanted is the commit that is not applied, if that is not Commit. Remove is set if the bundle is to be removed.
	Wanted string
	Remove bool
	// Partial is set between an apply's first write and its last.
	Partial bool
	// Failure says why the newest render is not applied.
	Failure error
	// Waiting says what an apply that is under way is waiting for.
	Waiting string
	// Held says what holds back a newer render.
	Held string
	// Reason is the kind of wait behind Failure, Waiting or Held, if there is one.
	Reason api.WaitReason
	// Trouble is a failure after the apply: a correction, a deletion or saving the record.
	Trouble    error
	Findings   Findings
	Departures []Departure
	// Notes are warnings that go into the message too.
	Notes, Warnings []string
	// Sensitive sees every text of the status, before that is cut to its length.
	Sensitive *redact.Hider
}

// Status returns the status, without the times and generations that only its writer knows.
func (b Bundle) Status() api.BundleDeploymentStatus {
	s := api.BundleDeploymentStatus{Commit: b.Commit, History: b.History, Pins: b.Pins, RetainedStatus: b.retained()}
	for _, id := range slices.SortedFunc(maps.Keys(b.Findings), object.ID.Compare) {
		if f := b.Findings[id]; f.Listed() {
			b.add(&s, f)
		}
	}
	b.putCausesFirst(s.NonReadyStatus)
	for _, d := range b.Departures {
		if d.Fate == Delete {
			s.ResourceCounts.Orphaned++
		}
	}
	for _, warning := range slices.Concat(b.Notes, b.Warnings) {
		s.Warnings = append(s.Warnings, cut(b.Sensitive.Text(warning), maxLine))
	}
	s.IncompleteState = slices.Contains([]bool{s.IncompleteState,
		bound(&s.NonReadyStatus, maxObjects),
		bound(&s.RetainedStatus, maxObjects), bound(&s.Warnings, maxWarnings)}, true)
	b.addDifferences(&s)
	boundResources(&s.Resources)
	b.conclude(&s)
	s.Standing = b.standing(s)
	return s
}

func (b Bundle) standing(s api.BundleDeploymentStatus) api.Standing {
	standing := standingFrom(s)
	if standing.Reason != "" {
		standing.Partial, standing.Remove = b.Partial, b.Remove
		standing.Wanted = choose(b.Remove, "", cmp.Or(b.Wanted, b.Commit))
	}
	return standing
}

func (b Bundle) add(s *api.BundleDeploymentStatus, f Finding) {
	counts, ref := &s.ResourceCounts, b.reference(f.Ref)
	s.Resources = append(s.Resources, resourceOf(ref, f))
	counts.DesiredReady++
	switch {
	case f.Err != nil:
		counts.Unknown++
	case f.Missing:
		counts.Missing++
	case f.Modified():
		counts.Modified++
	case !f.Health.Ready():
		counts.NotReady++
	default:
		counts.Ready++
	}
	if !f.Health.Ready() {
		nonReady := api.NonReadyStatus{ObjectReference: ref, Summary: b.summarize(f.Health)}
		if f.Live != nil {
			nonReady.UID = string(f.Live.GetUID())
		}
		s.NonReadyStatus = append(s.NonReadyStatus, nonReady)
	}
}

func (b Bundle) reference(ref object.Ref) api.ObjectReference {
	ref.Namespace, ref.Name = b.Sensitive.Name(ref.Namespace), b.Sensitive.Name(ref.Name)
	return api.ObjectReference(ref)
}

func (b Bundle) summarize(h health.Health) api.HealthSummary {
	summary := api.HealthSummary{State: "in-progress", Error: h.Error, Transitioning: h.Transitioning}
	if h.Error {
		summary.State = "error"
	}
	for _, message := range h.Messages {
		summary.Message = append(summary.Message, cut(b.Sensitive.Text(message), maxValue))
	}
	bound(&summary.Message, maxMessages)
	return summary
}

// retained returns the departures that are not drift.
func (b Bundle) retained() (retained []api.RetainedStatus) {
	for _, d := range b.Departures {
		if d.Fate != Delete {
			retained = append(retained, api.RetainedStatus{ObjectReference: b.reference(d.Ref), Waiting: d.Fate != Kept, Reason: b.Sensitive.Name(d.Reason)})
		}
	}
	sortRetained(retained)
	return retained
}

// sortRetained puts what waits first, so that a list which is cut short still tells that something does.
func sortRetained(retained []api.RetainedStatus) {
	slices.SortFunc(retained, func(a, b api.RetainedStatus) int {
		switch {
		case a.Waiting == b.Waiting:
			return cmp.Or(idOf(a.ObjectReference).Compare(idOf(b.ObjectReference)), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Reason, b.Reason))
		case a.Waiting:
			return -1
		}
		return 1
	})
}

func idOf(ref api.ObjectReference) object.ID { return object.Ref(ref).ID() }

// conclude sets the state, the message and the conditions.
func (b Bundle) conclude(s *api.BundleDeploymentStatus) {
	b.Waiting = b.Sensitive.Text(b.Waiting) // It may quote an object's conditions.
	b.Held = b.Sensitive.Name(b.Held)
	failure, unknown, trouble := b.text(b.Failure), b.text(b.Findings.Err()), b.text(b.Trouble)
	drift, unhealthy := DriftMessage(*s), nonReadyMessage(s.NonReadyStatus)
	parts := []string{failure, unknown, trouble, b.Waiting, b.Held, drift, unhealthy}
	switch {
	case failure != "" || unknown != "" || trouble != "":
		s.State, parts = api.ErrApplied, []string{failure, unknown, trouble, drift}
	case b.Waiting != "":
		s.State = api.WaitApplied
	case unhealthy != "":
		s.State = api.NotReady
	case b.Held != "":
		s.State = api.OutOfSync
	case drift != "":
		s.State = api.Modified
	default:
		s.State = api.Ready
	}
	for _, note := range b.Notes {
		parts = append(parts, b.Sensitive.Text(note))
	}
	s.Message = join(parts...)

	deployed := condition(api.ConditionDeployed, failure == "" && b.Waiting == "" && b.Held == "", "Applied", cmp.Or(failure, b.Waiting, b.Held))
	switch {
	case failure != "":
		deployed.Reason = string(api.ErrApplied)
	case b.Waiting != "":
		deployed.Reason = string(api.WaitApplied)
	case b.Held != "":
		deployed.Reason = string(api.OutOfSync)
	}
	inSync := condition(api.ConditionInSync, drift == "", choose(drift == "", "NoDrift", string(api.Modified)), drift)
	healthy := condition(api.ConditionHealthy, unhealthy == "", choose(unhealthy == "", string(api.Ready), string(api.NotReady)), unhealthy)
	for _, c := range []*metav1.Condition{&inSync, &healthy} {
		switch {
		case c.Status == metav1.ConditionFalse:
		case unknown != "":
			c.Status, c.Reason, c.Message = metav1.ConditionUnknown, "CannotCompare", cut(unknown, maxLine)
		case deployed.Status == metav1.ConditionFalse && (c == &inSync || len(b.Findings) == 0):
			c.Status, c.Reason = metav1.ConditionUnknown, "NotDeployed"
		}
	}
	s.Conditions = []metav1.Condition{condition(api.ConditionReady, s.State == api.Ready, string(s.State), s.Message), deployed, inSync, healthy}
	if b.Reason != "" {
		s.Conditions = append(s.Conditions, condition(api.ConditionWaiting, true, string(b.Reason), ""))
	}
}

func (b Bundle) text(err error) string {
	if err == nil {
		return ""
	}
	lines := strings.Split(b.Sensitive.Text(err.Error()), "\n")
	for i, line := range lines {
		lines[i] = cutMiddle(strings.TrimSpace(line), maxLine) // The hint is at the end.
	}
	return join(lines...)
}
