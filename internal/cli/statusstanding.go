package cli

import (
	"cmp"
	"strings"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/rollout"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// addStandings completes the deployments' standings with what only their Bundles know, and notes on
// each repository which of its bundles do not follow its commit.
func (r *report) addStandings(bundles []*api.Bundle) {
	byName := map[string]*api.Bundle{}
	for _, b := range bundles {
		byName[b.Name] = b
	}
	for i := range r.Bundles {
		if b := &r.Bundles[i]; b.source != nil {
			b.Standing = status.StandingOf(b.source, byName[b.Name])
			b.source = nil
		}
	}
	for i := range r.Repos {
		repo := &r.Repos[i]
		for _, b := range bundles {
			if why := status.Unfinished(b.Status); b.Spec.Repo == repo.Name && why != "" {
				repo.unfinished = append(repo.unfinished, "bundle "+b.Name+": "+why)
			}
		}
	}
}

// commitText gives the commit that runs, and after an arrow any other that is wanted.
func (b bundleReport) commitText() string {
	s := b.Standing
	switch {
	case b.FromSum || s.Reason == "" || s.Wanted == s.Running && !s.Remove:
		return short(cmp.Or(s.Running, b.Commit))
	case s.Remove:
		return shortOr(s.Running, "none") + "→none"
	}
	return shortOr(s.Running, "none") + "→" + shortOr(s.Wanted, "?")
}

func shortOr(commit, absent string) string { return cmp.Or(status.Abbreviate(commit), absent) }

// qualifier says what the state alone would hide, or is empty.
func (b bundleReport) qualifier() string {
	var words []string
	switch b.Standing.Reason {
	case api.WaitCommit:
		words = append(words, "rolled back")
	case api.WaitDependency:
		if !b.hasFailed() {
			words = append(words, "waits for a dependency")
		}
	case api.WaitFix:
		if b.State != api.ErrApplied {
			words = append(words, "the newest commit has failed")
		}
	default:
	}
	if b.State != api.Modified && b.hasDrift() {
		words = append(words, "with drift")
	}
	if len(words) == 0 {
		return ""
	}
	return " (" + strings.Join(words, ", ") + ")"
}

func (b bundleReport) hasDrift() bool {
	return status.HasDrift(api.BundleDeploymentStatus{State: b.State, ModifiedStatus: b.ModifiedStatus})
}

// hasFailed is false where ErrApplied only stands for a wait.
func (b bundleReport) hasFailed() bool {
	waitsFor := status.WaitReason(b.BundleDeploymentStatus)
	if b.FromSum {
		waitsFor = b.Standing.Reason
	}
	return cmp.Or(b.StateAsOf, b.State) == api.ErrApplied && waitsFor != api.WaitDependency
}

// describeStanding adds any error, and why what is wanted does not run. A Ready deployment that is
// behind shares its reason with the whole bundle, so the repository's lines give that once.
func (b bundleReport) describeStanding(p *page) {
	switch state := cmp.Or(b.StateAsOf, b.State); {
	case b.hasFailed() && b.FromSum:
		p.line("  error: %s", b.Message)
	case b.hasFailed():
		p.standing(b.Standing, b.Message)
		p.line("  error: %s", b.Message)
	case state == api.Ready || state == api.Offline:
	case !b.FromSum:
		p.standing(b.Standing, "")
	case b.Standing.Reason != "" && b.Message != "":
		p.line("  %s", b.Message)
	}
}

// standing adds what runs, what is wanted and why they differ. It leaves out a message that the caller shows.
func (p *page) standing(s api.Standing, shown string) {
	switch difference := status.Difference(s); {
	case difference == "":
	case s.Message == "" || strings.Contains(shown, s.Message):
		p.line("  %s", difference)
	default:
		p.line("  %s: %s", difference, s.Message)
	}
}

// windowError says what is wrong with a cluster's maintenance windows, or is empty.
func windowError(c *api.Cluster) string {
	if _, _, err := rollout.Open(c.Spec.MaintenanceWindows, time.Now()); err != nil {
		return err.Error()
	}
	return ""
}

// details adds to p what a row cannot say, and returns p.
func (c clusterReport) details(p *page) *page {
	if c.WindowError != "" {
		p.line("  no change reaches it until its maintenance windows are mended: %s", c.WindowError)
	}
	return p
}
