package status

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// The wait between two samples doubles within these bounds.
const (
	firstSampleWait   = time.Minute
	longestSampleWait = time.Hour
)

// Sampler paces the values that rules hide in one bundle, so that a field which keeps changing does not
// cost a write each time. A change to the commit, or to which fields are hidden, shows at once.
type Sampler struct {
	// extra is what the wait has grown by.
	extra time.Duration
}

// Sample gives s the hidden values of last, the status before it, while those are recent. It then
// returns when to ask again, and otherwise the zero time.
func (p *Sampler) Sample(s *api.BundleDeploymentStatus, last api.BundleDeploymentStatus, now time.Time) (due time.Time) {
	if !slices.ContainsFunc(s.IgnoredStatus, func(i api.IgnoredStatus) bool { return len(i.Fields) > 0 }) {
		return time.Time{}
	}
	samePath := func(a, b api.FieldStatus) bool { return a.Path == b.Path }
	sameValues := func(a, b api.FieldStatus) bool { return a == b } // They have no time.
	wait := firstSampleWait + p.extra
	switch {
	case last.IgnoredAt == nil || s.Commit != last.Commit || !sameIgnored(s.IgnoredStatus, last.IgnoredStatus, samePath):
		p.extra = 0
	case sameIgnored(s.IgnoredStatus, last.IgnoredStatus, sameValues):
		s.IgnoredAt = last.IgnoredAt
		return time.Time{}
	case now.Before(last.IgnoredAt.Add(wait)):
		s.IgnoredStatus = last.IgnoredStatus
		s.IgnoredAt = last.IgnoredAt
		return last.IgnoredAt.Add(wait)
	case now.After(last.IgnoredAt.Add(2 * longestSampleWait)):
		p.extra = 0
	default:
		p.extra = min(2*wait, longestSampleWait) - firstSampleWait
	}
	s.IgnoredAt = new(metav1.NewTime(now).Rfc3339Copy())
	return time.Time{}
}

func sameIgnored(a, b []api.IgnoredStatus, sameField func(a, b api.FieldStatus) bool) bool {
	return slices.EqualFunc(a, b, func(a, b api.IgnoredStatus) bool {
		sameEntry := a.ObjectReference == b.ObjectReference && a.Rule == b.Rule && a.Missing == b.Missing && a.MoreFields == b.MoreFields
		return sameEntry && slices.EqualFunc(a.Fields, b.Fields, sameField)
	})
}
