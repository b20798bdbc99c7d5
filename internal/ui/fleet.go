package ui

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/ui/feed"
)

// fleet is a namespace as the pages show it, the same for a hub and for a standalone agent. It is never changed.
type fleet struct {
	*feed.Snapshot

	namespace string
	repos     []*api.GitRepo
	// The worst come first.
	bundles  []*bundle
	clusters []*cluster
	states   tally
}

type bundle struct {
	// id is the name, unless two repositories of a standalone agent use that name.
	id, name, repo string
	path           string
	// hub is nil under a standalone agent.
	hub    *api.Bundle
	cells  map[*cluster]*cell
	states tally
}

type cluster struct {
	name, path string
	// hub is nil under a standalone agent.
	hub    *api.Cluster
	states tally
	// closed is set if the visitor may not read its deployments.
	closed bool
}

// cell is one bundle on one cluster.
type cell struct {
	bundle  *bundle
	cluster *cluster
	state   api.State
	message string
	// status holds no verdict on objects if that verdict may no longer hold.
	status *api.BundleDeploymentStatus
	// source is nil if the cell comes from a Bundle's summary.
	source *api.BundleDeployment
	// behind is set if the agent says Ready, but about a version that the rollout has yet to replace.
	behind bool
}

func arrange(namespace string, s *feed.Snapshot) *fleet {
	f := &fleet{Snapshot: s, namespace: namespace}
	f.repos = slices.SortedFunc(slices.Values(s.Repos), func(a, b *api.GitRepo) int { return strings.Compare(a.Name, b.Name) })
	bundles, clusters, byNamespace := map[string]*bundle{}, map[string]*cluster{}, map[string]*cluster{}
	for _, c := range s.Clusters {
		clusters[c.Name] = &cluster{name: c.Name, path: f.path("clusters", c.Name), hub: c, closed: s.Closed[c.Status.Namespace]}
		byNamespace[c.Status.Namespace] = clusters[c.Name]
	}
	named := func(id, name, repo string) *bundle {
		if bundles[id] == nil {
			bundles[id] = &bundle{id: id, name: name, repo: repo, path: f.path("bundles", id), cells: map[*cluster]*cell{}}
		}
		return bundles[id]
	}
	for _, b := range s.Bundles {
		named(b.Name, b.Name, b.Spec.Repo).hub = b
	}
	var own []*api.BundleDeployment
	for _, d := range s.Deployments {
		if c := byNamespace[d.Namespace]; c != nil && d.Spec.Grant != nil {
			b := named(d.Spec.Bundle, d.Spec.Bundle, d.Spec.Repo)
			b.cells[c] = cellOf(b, c, d)
		} else if d.Namespace == namespace && d.Spec.Grant == nil {
			own = append(own, d)
		}
	}
	slices.SortFunc(own, func(a, b *api.BundleDeployment) int { return strings.Compare(a.Name, b.Name) })
	for _, d := range own {
		name := cmp.Or(d.Spec.Cluster, "local")
		if clusters[name] == nil {
			clusters[name] = &cluster{name: name, path: f.path("clusters", name)}
		}
		id := d.Spec.Bundle
		if bundles[id] != nil {
			id = d.Spec.Repo + ":" + id
		}
		b := named(id, d.Spec.Bundle, d.Spec.Repo)
		b.cells[clusters[name]] = cellOf(b, clusters[name], d)
	}
	f.bundles, f.clusters = slices.Collect(maps.Values(bundles)), slices.Collect(maps.Values(clusters))
	f.count(clusters)
	slices.SortFunc(f.bundles, func(a, b *bundle) int { return worstFirst(a.state(), b.state(), a.id, b.id) })
	slices.SortFunc(f.clusters, func(a, b *cluster) int { return worstFirst(a.state(), b.state(), a.name, b.name) })
	return f
}

// count fills in the tallies. The hub's own sums stand in for deployments that the visitor may not read.
func (f *fleet) count(clusters map[string]*cluster) {
	partial := len(f.Closed) > 0 || slices.Contains(f.Refused, "clusters")
	for _, b := range f.bundles {
		if b.hub != nil {
			b.markBehind()
			b.addExamples(clusters)
		}
		for c, at := range b.cells {
			b.states.add(at.state, 1)
			c.states.add(at.state, 1)
		}
		if b.hub != nil && partial {
			b.states = tallyOf(b.hub.Status.Summary)
		} else if b.hub != nil {
			b.states.add(api.Pending, max(0, b.hub.Status.Summary.DesiredReady-len(b.cells)))
		}
		for i, n := range b.states {
			f.states[i] += n
		}
	}
	for _, c := range f.clusters {
		if c.closed {
			c.states = tallyOf(c.hub.Status.Summary)
		}
	}
}

// markBehind finds the clusters that the hub counts as OutOfSync. An earlier commit in a grant is not proof,
// because a commit may leave some clusters alone. Unless the numbers agree, only those that the hub names are marked.
func (b *bundle) markBehind() {
	s := b.hub.Status
	var earlier []*cell
	for _, c := range b.cells {
		if c.source.Spec.Grant.Commit != s.Rollout.Commit {
			earlier = append(earlier, c)
		}
	}
	for _, c := range earlier {
		named := slices.ContainsFunc(s.Summary.NonReadyResources, func(e api.NonReadyResource) bool {
			return e.Cluster == c.cluster.name && e.BundleState == api.OutOfSync
		})
		if named || len(earlier) <= s.Rollout.Clusters-s.Rollout.Updated {
			c.holdBack()
		}
	}
}

func (c *cell) holdBack() {
	if c.state == api.Ready {
		c.state, c.message, c.behind = api.OutOfSync, "The rollout has not reached this cluster.", true
	}
}

// addExamples adds cells for the clusters that only the bundle's summary tells of.
func (b *bundle) addExamples(clusters map[string]*cluster) {
	for _, e := range b.hub.Status.Summary.NonReadyResources {
		c := clusters[e.Cluster]
		if c == nil || b.cells[c] != nil {
			continue
		}
		at := &cell{bundle: b, cluster: c, state: e.BundleState, message: e.Message, status: &api.BundleDeploymentStatus{Commit: e.Commit}}
		if c.silent() {
			at.state = api.Offline
		} else if at.state != api.Offline {
			at.status.ModifiedStatus, at.status.NonReadyStatus = e.ModifiedStatus, e.NonReadyStatus
		}
		b.cells[c] = at
	}
}

func cellOf(b *bundle, c *cluster, d *api.BundleDeployment) *cell {
	s, grant := &d.Status, d.Spec.Grant
	at := &cell{bundle: b, cluster: c, state: cmp.Or(s.State, api.Pending), message: s.Message, status: s, source: d}
	switch {
	case s.State == api.Offline || c.silent():
		at.state, at.message = api.Offline, "The cluster is silent, so its state is not known."
		if last := cmp.Or(s.LastState, s.State); last != "" && last != api.Offline {
			at.message += " It last reported " + string(last) + "."
		}
		at.status = &api.BundleDeploymentStatus{Commit: s.Commit, Since: cmp.Or(s.OfflineSince, c.lastSeen()), History: s.History}
	case grant != nil && s.ObservedGeneration != d.Generation:
		at.state, at.message = api.WaitApplied, "The agent has not yet reported on commit "+status.Abbreviate(grant.Commit)+"."
		at.status = &api.BundleDeploymentStatus{Commit: s.Commit, History: s.History}
	}
	return at
}

func (f *fleet) path(kind, name string) string {
	return namespacePath(f.namespace) + "/" + kind + "/" + url.PathEscape(name)
}

func find[T any](all []*T, match func(*T) bool) *T {
	if i := slices.IndexFunc(all, match); i >= 0 {
		return all[i]
	}
	return nil
}

func (f *fleet) repo(name string) *api.GitRepo {
	return find(f.repos, func(r *api.GitRepo) bool { return r.Name == name })
}

func (f *fleet) bundle(id string) *bundle {
	return find(f.bundles, func(b *bundle) bool { return b.id == id })
}

func (f *fleet) cluster(name string) *cluster {
	return find(f.clusters, func(c *cluster) bool { return c.name == name })
}

// hidden names the resources that matter here and that the visitor may not read.
func (f *fleet) hidden() []string {
	hub := len(f.Bundles) > 0 || slices.ContainsFunc(f.repos, func(r *api.GitRepo) bool { return slices.Contains(r.Finalizers, api.HubFinalizer) })
	return slices.DeleteFunc(slices.Clone(f.Refused), func(resource string) bool { return hub == (resource == "bundledeployments") })
}

func (b *bundle) state() api.State {
	if b.hub != nil && b.hub.Status.Error != "" {
		return api.ErrApplied
	}
	return b.states.worst()
}

// sorted returns the cells, the worst first.
func (b *bundle) sorted() []*cell {
	return slices.SortedFunc(maps.Values(b.cells), func(x, y *cell) int { return worstFirst(x.state, y.state, x.cluster.name, y.cluster.name) })
}

// silent is false for a cluster that has never been in touch: it has no verdict to withdraw.
func (c *cluster) silent() bool {
	return c.hub != nil && (c.lastSeen() != nil || c.hub.Status.Display.State == string(api.Offline))
}

func (c *cluster) online() bool {
	return c.hub != nil && meta.IsStatusConditionTrue(c.hub.Status.Conditions, api.ConditionOnline)
}

func (c *cluster) lastSeen() *metav1.Time {
	if c.hub == nil {
		return nil
	}
	return c.hub.Status.Agent.LastSeen
}

func (c *cluster) state() api.State {
	switch {
	case c.silent():
		return api.Offline
	case c.online() && c.states.total() == 0:
		return api.Ready
	}
	return c.states.worst()
}

func (c *cluster) labels() map[string]string {
	if c.hub == nil {
		return nil
	}
	return c.hub.Labels
}

// href leads to the page that explains the cell's state.
func (c *cell) href() string {
	if c.state == api.Modified {
		return c.at("/drift")
	}
	return c.at("")
}

// at returns one of the bundle's pages, showing this cluster.
func (c *cell) at(tab string) string {
	if c == nil {
		return ""
	}
	return c.bundle.path + tab + "?cluster=" + url.QueryEscape(c.cluster.name)
}
