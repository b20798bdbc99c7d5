package ui

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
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
	// partial is set if the hub's sums stand in for deployments that cannot be shown.
	partial bool
	// ages is as of the moment at which the fleet was arranged.
	ages heartbeat.Ages
}

type bundle struct {
	// id is the name, unless two repositories of a standalone agent use that name.
	id, name, repo string
	path           string
	// hub is nil under a standalone agent.
	hub *api.Bundle
	// row holds a hub's deployments. It may be nil.
	row      *feed.Row
	cells    map[*site]*cell
	states   tally
	concerns []concern
	age      heartbeat.Age
	// maskedDrift counts the deployments that have drift, and another state than Modified.
	maskedDrift int
}

// site is all that a cell knows of its cluster. It seldom changes, so fleets can share their bundles.
type site struct {
	name, path, namespace string
	// silent is false for a cluster that has never been in touch: it has no verdict to withdraw.
	silent bool
	// unjoined is set for such a cluster.
	unjoined bool
	seenLast metav1.Time
}

type cluster struct {
	*site

	// hub is nil under a standalone agent.
	hub *api.Cluster
	// counted counts its cells, and states is what is shown.
	counted, states tally
	// closed is set if the visitor may not read its deployments.
	closed bool
	// age is that of the Cluster's status.
	age heartbeat.Age
}

// cell is one bundle on one cluster.
type cell struct {
	bundle  *bundle
	cluster *site
	state   api.State
	message string
	// status holds no verdict on objects if that verdict may no longer hold.
	status *api.BundleDeploymentStatus
	// source is nil if the cell comes from a Bundle's summary.
	source *api.BundleDeployment
}

// arrange takes from the previous fleet, which may be nil, each bundle that has not changed.
// So a change to one deployment costs one bundle's cells, and not the whole fleet's.
func arrange(namespace string, s *feed.Snapshot, previous *fleet) *fleet {
	f := &fleet{Snapshot: s, namespace: namespace, partial: s.LoadingRows || len(s.Closed) > 0 || slices.Contains(s.Refused, "clusters")}
	f.repos = slices.SortedFunc(slices.Values(s.Repos), func(a, b *api.GitRepo) int { return strings.Compare(a.Name, b.Name) })
	f.ages = heartbeat.Read(s.Repos, time.Now())
	clusters, outdated := f.inherit(previous)
	byNamespace := make(map[string]*cluster, len(clusters))
	for _, c := range clusters {
		byNamespace[c.namespace] = c
	}
	hubs := map[string]*api.Bundle{}
	for name := range s.Rows {
		hubs[name] = nil
	}
	for _, b := range s.Bundles {
		hubs[b.Name] = b
	}
	bundles := map[string]*bundle{}
	for name, hub := range hubs {
		if b := outdated[name]; b != nil && b.hub == hub && b.row == s.Rows[name] {
			bundles[name] = b
			delete(outdated, name)
		} else if b := f.hubBundle(name, hub, clusters, byNamespace); b.hub != nil || len(b.cells) > 0 {
			bundles[name] = f.count(b, clusters)
		}
	}
	for _, b := range outdated {
		for at, c := range b.cells {
			if cluster := clusters[at.name]; cluster != nil {
				cluster.counted.add(c.state, -1)
			}
		}
	}
	f.addOwn(bundles, clusters)

	f.bundles, f.clusters = slices.Collect(maps.Values(bundles)), slices.Collect(maps.Values(clusters))
	for _, b := range f.bundles {
		for i, n := range b.states {
			f.states[i] += n
		}
	}
	for _, c := range f.clusters {
		if c.states = c.counted; c.closed {
			c.states = tallyOf(c.hub.Status.Summary)
		}
	}
	if len(f.Closed) > 0 {
		f.countUndeployed(clusters)
	}
	ranks := make(map[*cluster]int, len(clusters))
	for _, c := range f.clusters {
		if c.closed {
			c.states = c.states.asOf(c.age)
		}
		ranks[c] = rank(c.state())
	}
	slices.SortFunc(f.bundles, func(a, b *bundle) int { return worstFirst(a.state(), b.state(), a.id, b.id) })
	slices.SortFunc(f.clusters, func(a, b *cluster) int { return cmp.Or(ranks[a]-ranks[b], strings.Compare(a.name, b.name)) })
	return f
}

// countUndeployed completes the counts that come from a Cluster's own sum, which knows only of deployments.
func (f *fleet) countUndeployed(clusters map[string]*cluster) {
	for _, b := range f.Bundles {
		for _, group := range b.Status.Undeployed {
			for _, name := range group.Clusters {
				if c := clusters[name]; c != nil && c.closed {
					c.states.add(group.State, 1)
				}
			}
		}
	}
}

// inherit returns the hub's clusters by name. If their sites are those of the previous fleet, it
// also returns that fleet's bundles, and the clusters start with their counts of them.
func (f *fleet) inherit(previous *fleet) (clusters map[string]*cluster, bundles map[string]*bundle) {
	clusters = make(map[string]*cluster, len(f.Clusters))
	for _, c := range f.Clusters {
		at := &site{name: c.Name, path: f.path("clusters", c.Name), namespace: c.Status.Namespace, silent: c.Status.Display.State == string(api.Offline)}
		at.unjoined = c.Status.Display.State == api.WaitCheckIn
		if seen := c.Status.Agent.LastSeen; seen != nil {
			at.silent, at.seenLast = true, *seen
		}
		clusters[c.Name] = &cluster{site: at, hub: c, closed: f.Closed[at.namespace], age: f.ages.OfCluster(c.Status)}
	}
	if previous == nil || previous.partial != f.partial || !maps.Equal(previous.ages, f.ages) {
		return clusters, nil
	}
	if len(previous.Clusters) != len(f.Clusters) || slices.ContainsFunc(previous.clusters, func(old *cluster) bool {
		return old.hub != nil && (clusters[old.name] == nil || *clusters[old.name].site != *old.site)
	}) {
		return clusters, nil
	}
	for _, old := range previous.clusters {
		if old.hub != nil {
			clusters[old.name].site, clusters[old.name].counted = old.site, old.counted
		}
	}
	bundles = make(map[string]*bundle, len(previous.bundles))
	for _, b := range previous.bundles {
		bundles[b.id] = b
	}
	return clusters, bundles
}

func (f *fleet) newBundle(id, name, repo string) *bundle {
	return &bundle{id: id, name: name, repo: repo, path: f.path("bundles", id), cells: map[*site]*cell{}}
}

// hubBundle arranges a bundle of a hub. hub is nil if only its deployments are left.
func (f *fleet) hubBundle(name string, hub *api.Bundle, clusters, byNamespace map[string]*cluster) *bundle {
	b := f.newBundle(name, name, "")
	if b.hub, b.row = hub, f.Rows[name]; b.row != nil {
		for _, d := range b.row.Deployments {
			if c := byNamespace[d.Namespace]; c != nil {
				b.repo, b.cells[c.site] = d.Spec.Repo, cellOf(b, c.site, d)
			}
		}
	}
	if hub != nil {
		b.repo = hub.Spec.Repo
		b.addUndeployed(clusters)
		b.addExamples(clusters)
	}
	return b
}

// addOwn adds the bundles and the clusters of standalone agents.
func (f *fleet) addOwn(bundles map[string]*bundle, clusters map[string]*cluster) {
	own := slices.DeleteFunc(slices.Clone(f.Deployments), func(d *api.BundleDeployment) bool { return d.Spec.Grant != nil })
	slices.SortFunc(own, func(a, b *api.BundleDeployment) int { return strings.Compare(a.Name, b.Name) })
	added := map[string]*bundle{}
	for _, d := range own {
		name := cmp.Or(d.Spec.Cluster, "local")
		if clusters[name] == nil {
			clusters[name] = &cluster{site: &site{name: name, path: f.path("clusters", name)}}
		}
		id := d.Spec.Bundle
		if bundles[id] != nil {
			id = d.Spec.Repo + ":" + id
		}
		if added[id] == nil {
			added[id] = f.newBundle(id, d.Spec.Bundle, d.Spec.Repo)
		}
		b, at := added[id], clusters[name].site
		bundles[id], b.cells[at] = b, cellOf(b, at, d)
	}
	for _, b := range added {
		f.count(b, clusters)
	}
}

// count completes a new bundle, and adds its cells to the clusters' counts.
func (f *fleet) count(b *bundle, clusters map[string]*cluster) *bundle {
	b.age = f.ages[b.repo]
	for at, c := range b.cells {
		c.expire()
		b.states.add(c.state, 1)
		clusters[at.name].counted.add(c.state, 1)
	}
	if b.hub != nil && f.partial {
		b.states = tallyOf(b.hub.Status.Summary)
	} else if b.hub != nil {
		// The hub counts a cluster without a deployment as Offline or as Pending, even where it has no room to name it.
		sum := b.hub.Status.Summary
		unnamed := max(0, sum.DesiredReady-len(b.cells))
		offline := min(unnamed, max(0, sum.Offline-b.states.of(api.Offline)))
		b.states.add(api.Offline, offline)
		b.states.add(api.Pending, unnamed-offline)
	}
	if !b.age.IsStale() {
		b.maskedDrift = b.countMaskedDrift(f.partial)
	}
	b.states = b.states.asOf(b.age)
	b.concerns = slices.Concat(b.ownConcerns(), cellConcerns(maps.Values(b.cells), b.states))
	return b
}

// addUndeployed adds cells for the clusters that the bundle targets and has not reached.
func (b *bundle) addUndeployed(clusters map[string]*cluster) {
	for _, group := range b.hub.Status.Undeployed {
		message := "The bundle has not reached this cluster yet."
		if group.State != api.Offline && group.Message != "" {
			message = group.Message
		}
		for _, name := range group.Clusters {
			if c := clusters[name]; c != nil && b.cells[c.site] == nil {
				b.cells[c.site] = &cell{bundle: b, cluster: c.site, state: group.State, message: message, status: &api.BundleDeploymentStatus{}}
			}
		}
	}
}

// addExamples adds cells for the clusters that only the bundle's summary tells of.
func (b *bundle) addExamples(clusters map[string]*cluster) {
	for _, e := range b.hub.Status.Summary.NonReadyResources {
		c := clusters[e.Cluster]
		if c == nil || b.cells[c.site] != nil {
			continue
		}
		at := &cell{bundle: b, cluster: c.site, state: e.BundleState, message: e.Message, status: &api.BundleDeploymentStatus{Commit: e.Commit}}
		if c.silent {
			at.state = api.Offline
		} else if at.state != api.Offline {
			at.status.ModifiedStatus, at.status.NonReadyStatus = e.ModifiedStatus, e.NonReadyStatus
			at.status.Omitted.Modified = e.MoreModified
		}
		b.cells[c.site] = at
	}
}

func cellOf(b *bundle, c *site, d *api.BundleDeployment) *cell {
	s, grant := &d.Status, d.Spec.Grant
	if status.IsHeldBack(d) { // The others share their status with the feed, which spares a large fleet the copies.
		s = new(status.Of(d))
	}
	at := &cell{bundle: b, cluster: c, state: cmp.Or(s.State, api.Pending), message: s.Message, status: s, source: d}
	switch {
	case s.State == api.Offline || c.silent || c.unjoined:
		at.state, at.message = api.Offline, "The cluster is silent, so its state is not known."
		if last := cmp.Or(s.LastState, s.State); last != "" && last != api.Offline {
			at.message += " It last reported " + string(last) + "."
		}
		at.status = &api.BundleDeploymentStatus{Commit: s.Commit, Since: cmp.Or(s.OfflineSince, c.lastSeen()), History: s.History}
	case grant != nil && s.ObservedGeneration != d.Generation:
		at.state, at.message = api.WaitApplied, "The agent has not yet reported on commit "+status.Abbreviate(grant.Commit)+"."
		at.status = &api.BundleDeploymentStatus{Commit: s.Commit, History: s.History}
	}
	at.expire()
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
	if b.age.IsStale() {
		return heartbeat.Stale
	}
	if b.hub != nil && b.hub.Status.Error != "" {
		return api.ErrApplied
	}
	if b.unfinished() != "" && (b.states.worst() == api.Ready || b.states.total() == 0) {
		return api.OutOfSync
	}
	return b.states.worst()
}

// hasUnnamed reports whether the hub counts more clusters for the bundle than it has cells.
func (b *bundle) hasUnnamed() bool { return b.states.total() > len(b.cells) }

// sorted returns the cells, the worst first.
func (b *bundle) sorted() []*cell {
	return slices.SortedFunc(maps.Values(b.cells), func(x, y *cell) int { return worstFirst(x.state, y.state, x.cluster.name, y.cluster.name) })
}

func (c *cluster) online() bool {
	return c.hub != nil && meta.IsStatusConditionTrue(c.hub.Status.Conditions, api.ConditionOnline)
}

func (s *site) lastSeen() *metav1.Time {
	if s.seenLast.IsZero() {
		return nil
	}
	return &s.seenLast
}

func (c *cluster) state() api.State {
	switch {
	case c.age.IsStale():
		return heartbeat.Stale
	case c.silent:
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
