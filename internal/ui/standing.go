package ui

import (
	"slices"
	"strings"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/rollout"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// standing says what runs, what is wanted and why they differ. It is zero for a cell that only a sum tells of.
func (c *cell) standing() api.Standing {
	if c.source == nil {
		return api.Standing{}
	}
	return status.StandingOf(c.source, c.bundle.hub)
}

// unsaid returns a standing's message, unless the cell's own has it.
func (c *cell) unsaid(s api.Standing) string {
	if s.Reason == api.WaitOnline || strings.Contains(strings.ToLower(c.message), strings.ToLower(s.Message)) {
		return ""
	}
	return s.Message
}

func (c *cell) hasDrift() bool {
	return status.HasDrift(api.BundleDeploymentStatus{State: c.state, ModifiedStatus: c.status.ModifiedStatus})
}

// awaitsDependency is true where ErrApplied is no failure.
func (c *cell) awaitsDependency() bool {
	return c.state == api.ErrApplied && c.source != nil && status.BriefOf(c.source.Status).Reason == api.WaitDependency
}

// countMaskedDrift counts the bundle's deployments that have drift, and another state than Modified.
func (b *bundle) countMaskedDrift(fromSum bool) (n int) {
	if b.hub != nil && fromSum {
		return max(0, b.hub.Status.Summary.Drifted-b.hub.Status.Summary.Modified)
	}
	for _, c := range b.cells {
		if c.state != api.Modified && c.hasDrift() {
			n++
		}
	}
	return n
}

// matching counts the bundle's deployments that a filter by state finds. Modified finds all drift.
func (b *bundle) matching(state api.State) int {
	if state == api.Modified {
		return b.states.of(state) + b.maskedDrift
	}
	return b.states.of(state)
}

// matching counts the same over all bundles.
func (f *fleet) matching(state api.State) (n int) {
	for _, b := range f.bundles {
		n += b.matching(state)
	}
	return n
}

// hasDriftOn reports whether any deployment on a cluster has drift.
func (f *fleet) hasDriftOn(c *cluster) bool {
	if c.closed {
		return c.hub.Status.Summary.Drifted > 0
	}
	return slices.ContainsFunc(f.bundles, func(b *bundle) bool { return b.cells[c.site] != nil && b.cells[c.site].hasDrift() })
}

// unfinished says why the bundle's clusters do not follow its newest commit, or is empty.
func (b *bundle) unfinished() string {
	if b.hub == nil || b.hub.Status.Error != "" {
		return ""
	}
	return status.Unfinished(b.hub.Status)
}

// label says what became of the revision at an index of the history.
func (b bundleView) label(index int) (word, tone string) {
	r := b.history()[index]
	var label status.Label
	if b.hub == nil {
		label = status.LabelOn(b.cell.standing(), r)
	} else {
		running := slices.ContainsFunc(b.all, func(c *cell) bool { return c.source != nil && status.StillRuns(c.source, b.hub, index) })
		label = status.LabelOf(b.hub.Status, index, running)
	}
	switch label {
	case status.LabelCurrent, status.LabelRestored, status.LabelRestoring, status.LabelRollingOut, status.LabelRemoving, status.LabelStillRuns:
		return string(label), "busy"
	case status.LabelFailed, status.LabelStalled:
		return string(label), "bad"
	case status.LabelHeld, status.LabelRolledBack:
		return string(label), "warn"
	default:
		return string(label), "idle"
	}
}

func toneOfReason(reason api.WaitReason) string {
	switch reason {
	case api.WaitFix, api.WaitValidWindow:
		return "bad"
	case api.WaitCommit, api.WaitPause, api.WaitTargets, api.WaitUpgrade:
		return "warn"
	case api.WaitOnline:
		return "off"
	default:
		return "busy"
	}
}

// windowObstacle says what a cluster's maintenance windows do to a change now. It is zero while one is open.
func (c *cluster) windowObstacle() rollout.Obstacle {
	if c.hub == nil {
		return rollout.Obstacle{}
	}
	open, next, err := rollout.Open(c.hub.Spec.MaintenanceWindows, time.Now())
	if open {
		return rollout.Obstacle{}
	}
	return rollout.WindowObstacle(next, err)
}

// windowConcerns has one entry for the clusters whose maintenance windows are malformed.
func windowConcerns(clusters []*cluster) []concern {
	var all []concern
	others := -1
	for _, c := range clusters {
		if o := c.windowObstacle(); o.Reason == api.WaitValidWindow {
			if others++; others == 0 {
				all = []concern{{state: api.ErrApplied, label: string(o.Reason), name: c.name, href: c.path, what: "Every change waits for " + o.WaitsFor}}
			}
			all[0].where = "cluster" + andMore(others, "cluster")
		}
	}
	return all
}
