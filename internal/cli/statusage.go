package cli

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

// aged is the part of a report that says how old its verdict is.
type aged struct {
	// AsOf is set if nobody keeps the verdict true: the last heartbeat, or the time of a single pass.
	AsOf *metav1.Time `json:"asOf,omitempty"`
	// StateAsOf is the state at that time, if the state is now Stale.
	StateAsOf api.State `json:"stateAsOf,omitempty"`

	age heartbeat.Age
}

func newAged(age heartbeat.Age, state api.State) aged {
	a := aged{AsOf: age.Time(), age: age}
	if age.IsStale() {
		a.StateAsOf = cmp.Or(state, api.Pending)
	}
	return a
}

// note is what a table adds to a state that is not current.
func (a aged) note() string {
	switch {
	case a.age.IsStale():
		return fmt.Sprintf(" (%s %s)", a.StateAsOf, ago(a.AsOf))
	case a.AsOf != nil:
		return " (as of " + ago(a.AsOf) + ")"
	}
	return ""
}

// withAges turns each state that nobody keeps true into Stale. Those of a single pass stay, and get its time.
func (r report) withAges(ages heartbeat.Ages) report {
	for i := range r.Repos {
		repo := &r.Repos[i]
		if repo.aged = newAged(ages[repo.Name], api.State(repo.Display.State)); repo.age.IsStale() {
			repo.Display.State, repo.Display.Message = string(heartbeat.Stale), repo.age.Message()
			repo.Conditions = doubted(repo.Conditions, repo.age)
		}
	}
	for i := range r.Clusters {
		c := &r.Clusters[i]
		if c.aged = newAged(ages.OfCluster(c.ClusterStatus), api.State(c.Display.State)); c.age.IsStale() {
			c.Display.State = string(heartbeat.Stale)
			c.Conditions = doubted(c.Conditions, c.age)
		}
	}
	for i := range r.Sums {
		s := &r.Sums[i]
		if s.aged = newAged(ages[s.Repo], s.State); s.age.IsStale() {
			s.State = heartbeat.Stale
		}
	}
	for i := range r.Bundles {
		b := &r.Bundles[i]
		if b.aged = newAged(ages[b.Repo], b.State); b.age.IsStale() {
			b.State = heartbeat.Stale
			b.Conditions = doubted(b.Conditions, b.age)
			if b.StateAsOf != api.ErrApplied { // The error is still the best that is known.
				b.Message = b.age.Message()
			}
		}
	}
	return r
}

// doubted returns conditions in which Ready and Online are Unknown.
func doubted(conditions []metav1.Condition, age heartbeat.Age) []metav1.Condition {
	conditions = slices.Clone(conditions)
	for _, name := range []string{api.ConditionReady, api.ConditionOnline} {
		if c := meta.FindStatusCondition(conditions, name); c != nil {
			c.Status, c.Reason, c.Message = metav1.ConditionUnknown, string(heartbeat.Stale), age.Message()
		}
	}
	return conditions
}

// count returns how many of the sum's deployments are shown in a state.
func (s sumReport) count(state api.State) int {
	switch {
	case s.age.IsStale() != (state == heartbeat.Stale):
		return 0
	case s.age.IsStale():
		return s.Summary.DesiredReady
	}
	return status.Count(s.Summary, state)
}

// describeAge adds a line if the verdict is not current.
func (a aged) describeAge(p *page) {
	if a.AsOf != nil {
		p.line("  %s", a.age.Message())
	}
}
