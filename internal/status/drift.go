package status

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// The budget for differences, in bytes of JSON. Each list has a fixed share, so that
// a change to a hidden value cannot move the cuts in another list.
const (
	modifiedBudget = 64 << 10
	addedBudget    = 12 << 10
	ignoredBudget  = 16 << 10
)

// addDifferences fills the lists of drift, of additions and of what the rules hide.
func (b Bundle) addDifferences(s *api.BundleDeploymentStatus) {
	var modified, added, ignored []api.ModifiedStatus
	var rules []int
	for _, id := range slices.SortedFunc(maps.Keys(b.Findings), object.ID.Compare) {
		f := b.Findings[id]
		if f.Modified() {
			m := b.describe(f.Ref, f.Drift)
			m.Missing = f.Missing
			modified = append(modified, m)
		}
		if f.Listed() && !f.Added.Empty() {
			added = append(added, b.describe(f.Ref, f.Added))
		}
		for _, h := range f.Hidden {
			ignored = append(ignored, api.ModifiedStatus{ObjectReference: b.reference(f.Ref), Missing: h.Missing, Fields: b.hiddenFields(h)})
			rules = append(rules, h.Rule)
		}
	}
	for _, d := range b.Departures {
		if d.Fate == Delete {
			modified = append(modified, api.ModifiedStatus{ObjectReference: b.reference(d.Ref), Delete: true})
		}
	}

	var allModified, allAdded bool
	s.ModifiedStatus, allModified = fit(modified, modifiedBudget)
	s.AddedStatus, allAdded = fit(added, addedBudget)
	s.IncompleteState = s.IncompleteState || !allModified || !allAdded
	hidden, _ := fit(ignored, ignoredBudget)
	for i, m := range hidden {
		s.IgnoredStatus = append(s.IgnoredStatus, api.IgnoredStatus{ObjectReference: m.ObjectReference, Rule: rules[i], Missing: m.Missing, Fields: m.Fields, MoreFields: m.MoreFields})
	}
	s.Omitted = api.OmittedCounts{Modified: len(modified) - len(s.ModifiedStatus), Added: len(added) - len(s.AddedStatus), Ignored: len(ignored) - len(hidden)}
}

// describe returns a report without its secrets, and with its values uncut.
func (b Bundle) describe(ref object.Ref, report diff.Report) api.ModifiedStatus {
	m := api.ModifiedStatus{ObjectReference: b.reference(ref), Patch: cut(b.Sensitive.JSON(report.Patch()), maxPatch)}
	for _, f := range report.Fields {
		field := b.field(f)
		if !f.Time.IsZero() {
			field.Time = &metav1.Time{Time: f.Time}
		}
		m.Fields = append(m.Fields, field)
	}
	return m
}

// hiddenFields gives no times, because a manager's time changes with every field that it writes.
func (b Bundle) hiddenFields(h diff.Hiding) (fields []api.FieldStatus) {
	for _, f := range h.Fields {
		fields = append(fields, b.field(f))
	}
	return fields
}

func (b Bundle) field(f diff.Field) api.FieldStatus {
	live, desired := b.Sensitive.Difference(f.Live, f.Desired)
	return api.FieldStatus{Path: cut(b.Sensitive.Name(f.Path), maxLine), Live: live, Desired: desired, Writer: f.Writer}
}

// DriftMessage describes the drift in a status, or is empty.
func DriftMessage(s api.BundleDeploymentStatus) string {
	list := s.ModifiedStatus
	bound(&list, maxMessages)
	var parts []string
	for _, m := range list {
		what := "modified " + cut(m.Patch, maxLine)
		if m.Missing || m.Delete {
			what = choose(m.Missing, "missing", "extra")
		}
		parts = append(parts, idOf(m.ObjectReference).FleetString()+" "+what)
	}
	if more := len(s.ModifiedStatus) + s.Omitted.Modified - len(list); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return join(parts...)
}
