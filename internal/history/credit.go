package history

import (
	"cmp"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// Credit knows which commit brought a bundle's content: its inputs and options. Without a hub, a pause
// moves the status to the newest commit, which may be about other bundles. That is no deployment.
// It is never stored, because secret values go into the content.
type Credit struct{ commit, content string }

// ResumeCredit follows the last status of an earlier process. The commit and the content are those of
// the record, which is ahead of the status if that process was killed.
func ResumeCredit(s api.BundleDeploymentStatus, commit, content string) Credit {
	if !status.IsDeployed(s) || s.Commit != commit {
		return Credit{}
	}
	return Credit{commit: cmp.Or(last(s.Log, Deployments).Commit, commit), content: content}
}

// Assign returns the report with the commit that brought its content.
func (c *Credit) Assign(r Report, content string) Report {
	switch {
	case r.Removed:
		*c = Credit{}
	case r.Removing || !status.IsDeployed(r.Status):
	case content == c.content:
		r.Status.Commit = c.commit
	default:
		*c = Credit{commit: r.Status.Commit, content: content}
	}
	return r
}
