package status

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// ranks orders the states from best to worst.
var ranks = []api.State{api.Ready, api.NotReady, api.Pending, api.OutOfSync, api.Modified, api.WaitApplied, api.ErrApplied}

// Brief is what a sum needs to know of one of its parts.
type Brief struct {
	State   api.State
	Message string
}

// Sum counts parts by state. It returns the worst state, and a message that names the first part
// in each state but Ready, as a kind such as "Bundle".
func Sum(kind string, parts map[string]Brief) (summary api.Summary, worst Brief) {
	counters := map[api.State]*int{
		api.Ready: &summary.Ready, api.NotReady: &summary.NotReady, api.Pending: &summary.Pending, api.OutOfSync: &summary.OutOfSync,
		api.Modified: &summary.Modified, api.WaitApplied: &summary.WaitApplied, api.ErrApplied: &summary.ErrApplied,
	}
	first := map[api.State]string{}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(parts))) {
		state := parts[name].State
		if counters[state] == nil {
			state = api.Pending
		}
		*counters[state]++
		first[state] = name
	}
	summary.DesiredReady, worst.State = len(parts), api.Ready
	var messages []string
	for _, state := range ranks[1:] {
		if name, ok := first[state]; ok {
			if message := parts[name].Message; message != "" {
				name += ": " + cut(message, maxLine/2)
			}
			worst.State, messages = state, append(messages, fmt.Sprintf("%s(%d) [%s %s]", state, *counters[state], kind, name))
		}
	}
	slices.Sort(messages)
	worst.Message = join(messages...)
	return summary, worst
}

// Repo is everything that decides a repository's status.
type Repo struct {
	Generation int64
	Commit     string
	// Error says why the repository cannot be fetched or scanned.
	Error    string
	Warnings []string
	Bundles  map[string]Brief
	Retained []api.RetainedStatus
}

// Status returns the status, without the times that only its writer knows.
func (r Repo) Status() api.GitRepoStatus {
	summary, worst := Sum("Bundle", r.Bundles)
	s := api.GitRepoStatus{
		ObservedGeneration: r.Generation, Commit: r.Commit, Error: cut(r.Error, maxMessage),
		Summary: summary, RetainedStatus: slices.Clone(r.Retained),
		Display: api.GitRepoDisplay{
			Commit:                 Abbreviate(r.Commit),
			ReadyBundleDeployments: fmt.Sprintf("%d/%d", summary.Ready, summary.DesiredReady),
			State:                  string(worst.State),
			Message:                join(r.Error, worst.Message),
			Error:                  r.Error != "" || summary.ErrApplied > 0,
		},
	}
	for _, warning := range r.Warnings {
		s.Warnings = append(s.Warnings, cut(warning, maxLine))
	}
	sortRetained(s.RetainedStatus)
	bound(&s.RetainedStatus, maxObjects)
	bound(&s.Warnings, maxWarnings)
	fetched := r.Error == "" && r.Commit != ""
	if !fetched {
		s.Display.State = choose(r.Error == "", "GitUpdating", "GitError")
	}
	s.Conditions = []metav1.Condition{
		condition(api.ConditionReady, fetched && worst.State == api.Ready, s.Display.State, s.Display.Message),
		condition(api.ConditionFetched, fetched, choose(fetched, "Fetched", s.Display.State), s.Error),
	}
	return s
}

// Abbreviate shortens a commit for reading.
func Abbreviate(commit string) string { return commit[:min(len(commit), 10)] }
