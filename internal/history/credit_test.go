package history

import (
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

func TestOnlyNewContentIsADeployment(t *testing.T) {
	var (
		j Journal
		c Credit
	)
	statusAt := func(commit string) api.BundleDeploymentStatus {
		s := status.Bundle{Commit: commit}.Status()
		s.Log = j.Log
		return s
	}
	report := func(commit, content string) {
		j.Enter(c.Assign(Report{Now: monday, Commit: commit, Status: statusAt(commit)}, content))
	}
	report("first", "1")
	report("paused", "1")
	c = ResumeCredit(statusAt("paused"), "paused", "1")
	report("resumed", "1")
	report("changed", "2")
	c = ResumeCredit(statusAt("changed"), "unreported", "3")
	report("unreported", "3")
	j.Enter(c.Assign(Report{Now: monday, Commit: "gone", Removing: true, Removed: true}, "3"))
	report("back", "3")
	if got, want := brief(j.Log.Entries...), "Deployed first, Deployed changed, Deployed unreported, Removed gone, Deployed back"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
