package ui

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/a-h/templ"
	"k8s.io/apimachinery/pkg/api/meta"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/operate"
)

// bundleView is what a bundle's three pages share.
type bundleView struct {
	*bundle

	fleet *fleet
	// cell is the chosen cluster's, or else the worst. It is nil if there is none to show.
	cell *cell
	// wanted is the cluster that the URL names.
	wanted  string
	all     []*cell
	listed  paged[*cell]
	toolbar toolbar
}

func bundleTab(title string, body func(bundleView) templ.Component) view {
	return func(ctx context.Context, v *visit, f *fleet) (p page, err error) {
		b := bundleView{bundle: f.bundle(v.request.PathValue("name")), fleet: f, wanted: v.query("cluster")}
		if b.bundle == nil {
			return absentPage("bundle", v), nil
		}
		b.all = b.sorted()
		b.listed = paginate(b.all, 20, "clusters", v.request.URL)
		b.cell = b.chosenCell()
		if b.cell, err = v.details(ctx, b.cell); err != nil {
			return p, err
		}
		target := operate.Target{Kind: operate.Repo, Namespace: f.namespace, Name: b.repo}
		if b.hub != nil {
			target.Kind, target.Name = operate.Bundle, b.name
		}
		b.toolbar = toolbarOf(ctx, v, f, target)
		b.toolbar.corrects = operate.Target{Kind: operate.Bundle, Namespace: f.namespace, Name: b.name, Cluster: b.wanted}
		return page{status: http.StatusOK, title: b.name + title, body: body(b)}, nil
	}
}

var (
	bundlePage  = bundleTab("", bundleBody)
	driftPage   = bundleTab(": drift", driftBody)
	rolloutPage = bundleTab(": rollout", rolloutBody)
)

// chosenCell is the one that was asked for, or else the worst. A cluster that never joined has nothing to show, and comes last.
func (b bundleView) chosenCell() *cell {
	if b.wanted != "" {
		return find(b.all, func(c *cell) bool { return c.cluster.name == b.wanted })
	}
	if joined := find(b.all, func(c *cell) bool { return !c.cluster.unjoined }); joined != nil || len(b.all) == 0 {
		return joined
	}
	return b.all[0]
}

func absentPage(noun string, v *visit) page {
	p := problemPage(http.StatusNotFound, "There is no "+noun+" named "+v.request.PathValue("name"),
		"It may have been removed, or be in another namespace. If it appears in "+v.namespace+", this page will show it.", "")
	p.absent = true
	return p
}

// tab keeps the chosen cluster from one of the bundle's pages to the next.
func (b bundleView) tab(name string) string {
	if b.wanted == "" || b.cell == nil {
		return b.path + name
	}
	return b.cell.at(name)
}

func (b bundleView) history() []api.Revision {
	switch {
	case b.hub != nil:
		return b.hub.Status.History
	case b.cell != nil:
		return b.cell.status.History
	}
	return nil
}

// revision describes the newest commit that changed the bundle.
func (b bundleView) revision() api.Revision {
	var commit string
	if b.hub != nil {
		commit = b.hub.Status.Commit
	} else if b.cell != nil {
		commit = b.cell.status.Commit
	}
	if i := slices.IndexFunc(b.history(), func(r api.Revision) bool { return r.Commit == commit }); i >= 0 {
		return b.history()[i]
	}
	if repo := b.fleet.repo(b.repo); repo != nil && repo.Status.Commit == commit {
		return api.Revision{Commit: commit, CommitInfo: repo.Status.CommitInfo}
	}
	return api.Revision{Commit: commit}
}

func (b bundleView) warnings() (all []string) {
	if b.hub != nil {
		all = slices.Clone(b.hub.Status.Warnings)
	}
	if b.cell != nil {
		for _, w := range b.cell.status.Warnings {
			if !slices.Contains(all, w) {
				all = append(all, w)
			}
		}
	}
	return all
}

// drifted counts the chosen cluster's objects with drift.
func (b bundleView) drifted() int {
	if b.cell == nil {
		return 0
	}
	counts := b.cell.status.ResourceCounts
	return max(len(b.cell.status.ModifiedStatus)+b.cell.status.Omitted.Modified, counts.Modified+counts.Missing+counts.Orphaned)
}

// optionsFile is where a rule for the bundle goes.
func (b bundleView) optionsFile() string {
	if b.hub != nil && cmp.Or(b.hub.Status.Path, ".") != "." {
		return b.hub.Status.Path + "/fleet.yaml"
	}
	return "the bundle’s fleet.yaml"
}

// blockers are the clusters that count against the rollout's budget.
func (b bundleView) blockers() []*cell {
	return slices.DeleteFunc(slices.Clone(b.all), func(c *cell) bool {
		return c.state == api.Ready || c.state == api.OutOfSync || c.state == api.Pending
	})
}

// verdictKnown is false while the cell's lists say nothing about the cluster.
func (c *cell) verdictKnown() bool {
	return len(c.status.ModifiedStatus) > 0 || slices.Contains([]api.State{api.Ready, api.NotReady}, c.status.State) ||
		meta.IsStatusConditionTrue(c.status.Conditions, api.ConditionInSync)
}

func (c *cell) healthMessage(o api.ObjectReference) string {
	for _, n := range c.status.NonReadyStatus {
		if n.ObjectReference == o {
			return strings.Join(n.Summary.Message, "; ")
		}
	}
	return ""
}

func (c *cell) fileOf(o api.ObjectReference) string {
	for _, r := range c.status.Resources {
		if r.ObjectReference == o {
			return r.File
		}
	}
	return ""
}

func partitionPhase(p api.PartitionStatus, phase api.RolloutPhase) (word, tone string) {
	switch {
	case p.Available >= p.Clusters:
		return "Done", "good"
	case !p.Reached:
		return "Waiting", "idle"
	case p.Unavailable > p.MaxUnavailable:
		return "Over budget", "warn"
	case p.Available+p.Offline >= p.Clusters:
		return "Done, but for offline", "off"
	case phase == api.Held || phase == api.Stalled:
		return string(phase), toneOf(string(phase))
	}
	return "Under way", "busy"
}
