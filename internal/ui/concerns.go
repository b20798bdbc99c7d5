package ui

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

// concern is one line of what needs attention.
type concern struct {
	state             api.State
	label             string
	name, where, href string
	what, who         string
	when              *metav1.Time
	// drifted is set if it is about drift too, whatever its state.
	drifted bool
}

// concerns has one entry for each cause that the filter matches. Silent clusters are one, and so is a bundle that is Modified everywhere.
func concerns(f *fleet, wanted filter) []concern {
	bundles, clusters := wanted.apply(f)
	var all []concern
	for _, r := range f.repos {
		shown := slices.ContainsFunc(bundles, func(b *bundle) bool { return b.repo == r.Name })
		switch {
		case !shown && !wanted.coversRepo(r.Name):
		case r.Status.Error != "":
			all = append(all, concern{state: api.ErrApplied, label: "Error", name: r.Name, where: "repository", href: f.path("repos", r.Name), what: r.Status.Error})
		case f.isHeldUnseen(r):
			all = append(all, concern{state: api.OutOfSync, name: r.Name, where: "repository", href: f.path("repos", r.Name), what: r.Status.Display.Message})
		}
	}
	all = append(all, absenceConcerns(f, wanted, clusters)...)
	all = append(all, windowConcerns(clusters)...)
	for _, b := range bundles {
		all = append(all, wanted.concernsOf(b, clusters)...)
	}
	all = slices.DeleteFunc(all, func(c concern) bool {
		return wanted.state != "" && c.state != wanted.state && (wanted.state != api.Modified || !c.drifted)
	})
	slices.SortStableFunc(all, func(a, b concern) int { return rank(a.state) - rank(b.state) })
	return all
}

// coversRepo reports whether the filter takes a repository as a whole, or its bundle of one of these names, on all clusters.
func (f filter) coversRepo(repo string, names ...string) bool {
	return f.labels == "" && (f.repo == "" || f.repo == repo) && f.names(append(names, repo)...)
}

// concernsOf returns the concerns of a bundle that the grid shows with these clusters.
func (f filter) concernsOf(b *bundle, clusters []*cluster) []concern {
	if f.coversRepo(b.repo, b.name) {
		return b.concerns
	}
	var cells []*cell
	var states tally
	for _, c := range clusters {
		if at := b.cells[c.site]; at != nil && f.names(b.name, b.repo, c.name) {
			cells = append(cells, at)
			states.add(at.state, 1)
		}
	}
	return slices.Concat(b.ownConcerns(), cellConcerns(slices.Values(cells), states))
}

// absenceConcerns has one entry for the clusters that are silent, and one for those that never joined. shown are the grid's clusters.
func absenceConcerns(f *fleet, wanted filter, shown []*cluster) (all []concern) {
	inGrid := make(map[*cluster]bool, len(shown))
	for _, c := range shown {
		inGrid[c] = true
	}
	var silent, unjoined []*cluster
	for _, c := range f.clusters {
		switch matches := inGrid[c] || wanted.repo == "" && wanted.selects(c) && wanted.names(c.name); {
		case matches && c.silent:
			silent = append(silent, c)
		case matches && c.unjoined && c.states.total() > 0:
			unjoined = append(unjoined, c)
		}
	}
	list := link(namespacePath(f.namespace)+"/clusters", "state", string(api.Offline), "labels", wanted.labels)
	if len(silent) > 0 {
		all = append(all, absence(silent, list+"#silent", "The agent is silent. Check that it runs and can reach the hub."))
	}
	if len(unjoined) > 0 {
		all = append(all, absence(unjoined, list+"#unjoined", "The agent has never joined. Start it as plumbline cluster add said."))
	}
	return all
}

// absence leads to the cluster if there is one, and otherwise to the list.
func absence(clusters []*cluster, list, what string) concern {
	first := clusters[0]
	if len(clusters) == 1 {
		return concern{state: api.Offline, name: first.name, where: "cluster", href: first.path, when: first.lastSeen(), what: what}
	}
	where := fmt.Sprintf("%s and %d more", first.name, len(clusters)-1)
	return concern{state: api.Offline, name: count(len(clusters), "cluster"), where: where, href: list, what: what}
}

// ownConcerns are about the bundle as a whole.
func (b *bundle) ownConcerns() (all []concern) {
	if b.hub != nil {
		switch s := b.hub.Status; {
		case s.Error != "":
			all = append(all, concern{state: api.ErrApplied, label: "Error", name: b.name, where: "bundle", href: b.path, what: s.Error})
		case s.Rollout.Phase == api.Stalled:
			all = append(all, concern{state: api.ErrApplied, label: "Stalled", name: b.name, where: "rollout", href: b.path + "/rollout", what: "Waiting for " + s.Rollout.WaitingFor})
		case s.Rollout.Phase == api.RolledBack:
			all = append(all, concern{state: api.NotReady, label: "RolledBack", name: b.name, where: "rollout", href: b.path + "/rollout", what: "An earlier commit is deployed. Fix or revert the newest one in git."})
		case b.unfinished() != "" && b.states.worst() == api.Ready:
			all = append(all, concern{state: api.OutOfSync, name: b.name, where: "rollout", href: b.path + "/rollout", what: "It does not follow git: " + b.unfinished()})
		}
	}
	return all
}

// cellConcerns has one entry for each state among one bundle's cells. states may count more than there are cells.
func cellConcerns(cells iter.Seq[*cell], states tally) (all []concern) {
	examples := map[api.State]*cell{}
	for c := range cells {
		toldElsewhere := c.cluster.silent || c.cluster.unjoined || c.state == heartbeat.Stale
		if e := examples[c.state]; needsAttention(c.state) && !toldElsewhere && (e == nil || c.isBetterExample(e)) {
			examples[c.state] = c
		}
	}
	for _, state := range slices.Sorted(maps.Keys(examples)) {
		c := examples[state]
		entry := concern{state: state, name: c.bundle.name, where: "on " + c.cluster.name, href: c.href(), when: c.status.Since}
		if others := states.of(state) - 1; others > 0 {
			entry.where += fmt.Sprintf(" and %d more", others)
		}
		entry.what, entry.who = c.summary()
		entry.drifted = c.hasDrift()
		if c.awaitsDependency() {
			entry.label = string(api.WaitDependency)
		}
		all = append(all, entry)
	}
	return all
}

// isBetterExample prefers a failure to a wait, then a cell with drift, which may be the cause, and then the first by name.
func (c *cell) isBetterExample(than *cell) bool {
	switch {
	case c.awaitsDependency() != than.awaitsDependency():
		return than.awaitsDependency()
	case c.hasDrift() != than.hasDrift():
		return c.hasDrift()
	}
	return c.cluster.name < than.cluster.name
}

// driftSummary names the first of a cell's drift, and its writer.
func (c *cell) driftSummary() (what, who string) {
	all := c.status.ModifiedStatus
	m := all[0]
	what = objectName(m.ObjectReference)
	switch {
	case m.Missing:
		what += " is missing"
	case m.Delete:
		what += " left git and still exists"
	case len(m.Fields) > 0:
		what, who = what+": "+m.Fields[0].Path+andMore(len(m.Fields)+m.MoreFields-1, "field"), m.Fields[0].Writer
	}
	return what + andMore(len(all)+c.status.Omitted.Modified-1, "object"), who
}

// summary says in a line why a cell is not Ready, and names the writer of its drift.
func (c *cell) summary() (what, who string) {
	s := c.status
	switch {
	case c.state == api.Modified && len(s.ModifiedStatus) > 0:
		return c.driftSummary()
	case c.state == api.NotReady && len(s.NonReadyStatus) > 0:
		n := s.NonReadyStatus[0]
		what = objectName(n.ObjectReference) + ": " + strings.Join(n.Summary.Message, "; ") + andMore(len(s.NonReadyStatus)-1, "object")
		if c.hasDrift() {
			var drift string
			drift, who = c.driftSummary()
			what = "Drift in " + drift + ". " + what
		}
		return what, who
	}
	return c.message, ""
}
