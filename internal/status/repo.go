package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/gitsource"
)

// Brief is what a sum needs to know of one of its parts.
type Brief struct {
	State   api.State
	Message string
	Reason  api.WaitReason
	Drifted bool
}

// BriefOf returns what a sum needs to know of a deployment's status.
func BriefOf(s api.BundleDeploymentStatus) Brief {
	return Brief{State: s.State, Message: s.Message, Reason: reportedStanding(s).Reason, Drifted: HasDrift(s)}
}

// Repo is everything that decides a repository's status.
type Repo struct {
	// URL may hold credentials, which the status leaves out.
	URL        string
	Generation int64
	Commit     string
	CommitInfo api.CommitInfo
	// Error says why the repository cannot be fetched or scanned.
	Error    string
	Warnings []string
	// Bundles holds an agent's own bundles. A hub gives their Summary instead.
	Bundles  map[string]Brief
	Summary  api.Summary
	Retained []api.RetainedStatus
	// Held names the pauses and rollbacks in force.
	Held string
	// Unfinished holds, by bundle, why Commit is not carried out, where no deployment's state need show that.
	Unfinished map[string]string
}

// Status returns the status, without the times that only its writer knows.
func (r Repo) Status() api.GitRepoStatus {
	var sum Sum
	sum.Merge(r.Summary)
	for name, b := range r.Bundles {
		sum.add(api.NonReadyResource{Name: name, BundleState: b.State, Reason: b.Reason, Message: b.Message}, b.Drifted)
	}
	summary := sum.Summary()
	worst := Worst(summary)
	if worst.State == api.Ready && len(r.Unfinished) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(r.Unfinished)))
		worst = Brief{State: api.OutOfSync, Message: fmt.Sprintf("%s(%d) [Bundle %s: %s]", api.OutOfSync, len(r.Unfinished), first, r.Unfinished[first])}
	}
	s := api.GitRepoStatus{
		ObservedGeneration: r.Generation, Commit: r.Commit, CommitInfo: r.CommitInfo, Warnings: Lines(r.Warnings), Error: cut(r.Error, maxMessage),
		Summary: summary, RetainedStatus: slices.Clone(r.Retained),
		Display: api.GitRepoDisplay{
			Repo:                   cut(gitsource.SafeURL(r.URL), maxLine),
			Held:                   Text(r.Held),
			Commit:                 Abbreviate(r.Commit),
			ReadyBundleDeployments: Ratio(summary.Ready, summary.DesiredReady),
			State:                  string(worst.State),
			Message:                join(r.Error, worst.Message),
			Error:                  r.Error != "" || summary.ErrApplied > summary.AwaitingDependency,
		},
	}
	sortRetained(s.RetainedStatus)
	bound(&s.RetainedStatus, maxObjects)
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

// Describe returns what a status shows of a commit.
func Describe(c gitsource.Commit) api.CommitInfo {
	subject, _, _ := strings.Cut(c.Message, "\n")
	return api.CommitInfo{Author: cut(c.Author, maxValue), Subject: cut(subject, maxValue), Time: &metav1.Time{Time: c.Time}}
}
