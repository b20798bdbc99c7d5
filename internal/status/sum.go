package status

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// ranks orders the states from best to worst.
var ranks = []api.State{api.Ready, api.NotReady, api.Pending, api.OutOfSync, api.Offline, api.Modified, api.WaitApplied, api.ErrApplied}

// maxExamples bounds the deployments that a summary shows. Each state that occurs has one.
const maxExamples = 10

// IsDeployed reports whether a status says that its render is applied in full.
func IsDeployed(s api.BundleDeploymentStatus) bool {
	return meta.IsStatusConditionTrue(s.Conditions, api.ConditionDeployed)
}

// Sum adds up deployments, or other sums. Its size does not depend on their number.
type Sum struct{ summary api.Summary }

func counter(s *api.Summary, state api.State) *int {
	switch state {
	case api.Ready:
		return &s.Ready
	case api.NotReady:
		return &s.NotReady
	case api.OutOfSync:
		return &s.OutOfSync
	case api.Offline:
		return &s.Offline
	case api.Modified:
		return &s.Modified
	case api.WaitApplied:
		return &s.WaitApplied
	case api.ErrApplied:
		return &s.ErrApplied
	}
	return &s.Pending
}

// Count returns how many deployments a summary has in a state.
func Count(summary api.Summary, state api.State) int { return *counter(&summary, state) }

// Add counts one deployment. An agent wrote its status, so the sum trusts none of its bounds.
func (s *Sum) Add(part api.NonReadyResource) {
	s.add(part, hasDrift(part.BundleState, part.ModifiedStatus))
}

func (s *Sum) add(part api.NonReadyResource, drifted bool) {
	if drifted {
		s.summary.Drifted++
	}
	if part.BundleState == api.ErrApplied && part.Reason == api.WaitDependency {
		s.summary.AwaitingDependency++
	}
	if !slices.Contains(ranks, part.BundleState) {
		part.BundleState = api.Pending
	}
	s.summary.DesiredReady++
	if *counter(&s.summary, part.BundleState)++; part.BundleState != api.Ready {
		s.summary.NonReadyResources = append(s.summary.NonReadyResources, part)
	}
}

// Merge counts all that another summary has counted.
func (s *Sum) Merge(other api.Summary) {
	s.summary.DesiredReady += other.DesiredReady
	s.summary.Drifted += other.Drifted
	s.summary.AwaitingDependency += other.AwaitingDependency
	for _, state := range ranks {
		*counter(&s.summary, state) += *counter(&other, state)
	}
	s.summary.NonReadyResources = append(s.summary.NonReadyResources, other.NonReadyResources...)
}

// Summary returns the counts and the worst deployments.
func (s *Sum) Summary() api.Summary {
	summary := s.summary
	all := slices.SortedFunc(slices.Values(summary.NonReadyResources), func(a, b api.NonReadyResource) int {
		return cmp.Or(
			slices.Index(ranks, b.BundleState)-slices.Index(ranks, a.BundleState), causesFirst(a)-causesFirst(b),
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.Cluster, b.Cluster),
		)
	})
	first := func(i int) bool { return i == 0 || all[i-1].BundleState != all[i].BundleState }
	spare := maxExamples
	for i := range all {
		if first(i) {
			spare--
		}
	}
	summary.NonReadyResources = nil
	for i, part := range all {
		if !first(i) {
			if spare--; spare < 0 {
				continue
			}
		}
		summary.NonReadyResources = append(summary.NonReadyResources, shorten(part))
	}
	return summary
}

// causesFirst orders the examples of one state. A wait for a dependency only follows from another bundle's trouble.
func causesFirst(part api.NonReadyResource) int {
	if part.Reason == api.WaitDependency {
		return 1
	}
	return 0
}

func shorten(part api.NonReadyResource) api.NonReadyResource {
	const few = 3
	part.MoreModified += max(len(part.ModifiedStatus)-few, 0)
	part.ModifiedStatus, part.NonReadyStatus = part.ModifiedStatus[:min(few, len(part.ModifiedStatus))], part.NonReadyStatus[:min(few, len(part.NonReadyStatus))]
	part = *part.DeepCopy()
	short := func(texts ...*string) {
		for _, text := range texts {
			if len(*text) > maxValue+len("…") {
				*text = cut(*text, maxValue)
			}
		}
	}
	short(&part.Edits, &part.Commit, &part.Message, (*string)(&part.Reason))
	for i := range part.ModifiedStatus {
		m := &part.ModifiedStatus[i]
		short(&m.APIVersion, &m.Kind, &m.Namespace, &m.Name, &m.Patch)
		m.MoreFields += max(len(m.Fields)-few, 0)
		bound(&m.Fields, few)
		for j := range m.Fields {
			short(&m.Fields[j].Path, &m.Fields[j].Live, &m.Fields[j].Desired, &m.Fields[j].Diff, &m.Fields[j].Writer)
		}
	}
	for i := range part.NonReadyStatus {
		n := &part.NonReadyStatus[i]
		short(&n.APIVersion, &n.Kind, &n.Namespace, &n.Name, &n.UID, &n.Summary.State)
		bound(&n.Summary.Message, 1)
		for j := range n.Summary.Message {
			short(&n.Summary.Message[j])
		}
	}
	return part
}

// Worst returns a summary's worst state, and a message that names the first deployment in each
// state but Ready, as Fleet's does.
func Worst(summary api.Summary) Brief {
	worst := Brief{State: api.Ready}
	var messages []string
	for _, state := range ranks[1:] {
		i := slices.IndexFunc(summary.NonReadyResources, func(part api.NonReadyResource) bool { return part.BundleState == state })
		if i < 0 {
			continue
		}
		part := summary.NonReadyResources[i]
		name := "Bundle " + part.Name
		if part.Cluster != "" {
			name += " on " + part.Cluster
		}
		if part.Message != "" {
			name += ": " + part.Message
		}
		worst.State, messages = state, append(messages, fmt.Sprintf("%s(%d) [%s]", state, *counter(&summary, state), name))
	}
	slices.Sort(messages)
	worst.Message = join(messages...)
	return worst
}

// Ratio reads ready/desired.
func Ratio(ready, desired int) string { return fmt.Sprintf("%d/%d", ready, desired) }

// ReadyCondition is true for the state Ready.
func (b Brief) ReadyCondition() metav1.Condition {
	return condition(api.ConditionReady, b.State == api.Ready, string(b.State), b.Message)
}

// Lines bounds a list of warnings.
func Lines(texts []string) (lines []string) {
	for _, text := range texts[:min(len(texts), maxWarnings)] {
		lines = append(lines, cut(text, maxLine))
	}
	return lines
}

// Text bounds a message.
func Text(text string) string { return cut(text, maxMessage) }
