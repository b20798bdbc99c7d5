package ui

import (
	"slices"
	"strconv"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/request"
)

// maxHolds bounds the pauses and rollbacks that a page spells out.
const maxHolds = 10

// holds returns the pauses and rollbacks that bear on any of some bundles. With a cluster, it leaves out those of other clusters.
func (f *fleet) holds(bundles []*bundle, cluster string) (holds []api.Hold) {
	for _, c := range f.clusters {
		if c.hub == nil || !c.hub.Spec.Paused {
			continue
		}
		if c.name == cluster || cluster == "" && slices.ContainsFunc(bundles, func(b *bundle) bool { return b.cells[c.site] != nil }) {
			holds = append(holds, request.Holds(c.hub)...)
		}
	}
	for _, repo := range f.repos {
		if slices.ContainsFunc(bundles, func(b *bundle) bool { return b.repo == repo.Name }) {
			holds = append(holds, request.Holds(repo)...)
		}
	}
	for _, b := range bundles {
		if b.hub != nil {
			holds = append(holds, request.Holds(b.hub)...)
		}
	}
	return slices.DeleteFunc(holds, func(h api.Hold) bool { return cluster != "" && h.Cluster != "" && h.Cluster != cluster })
}

// repoHolds includes the pauses of a repository that has no bundle yet.
func (f *fleet) repoHolds(repo *api.GitRepo) []api.Hold {
	if bundles := f.bundlesOf(repo.Name); len(bundles) > 0 {
		return f.holds(bundles, "")
	}
	return request.Holds(repo)
}

func (f *fleet) clusterHolds(c *cluster) []api.Hold {
	return f.holds(slices.DeleteFunc(slices.Clone(f.bundles), func(b *bundle) bool { return b.cells[c.site] == nil }), c.name)
}

// holdKind names the kind of a hold's subject as paths do.
func holdKind(h api.Hold) string {
	kind, _, _ := strings.Cut(request.Subject(h), "/")
	return kind
}

// holdID is unique in a list of holds. The first of each sort has no number.
func holdID(holds []api.Hold, i int) string {
	sort := func(h api.Hold) string {
		if h.Action == api.ActionRollback {
			return "rolled-back"
		}
		return "paused-" + holdKind(h)
	}
	id := sort(holds[i])
	if slices.ContainsFunc(holds[:i], func(h api.Hold) bool { return sort(h) == id }) {
		return id + ":" + strconv.Itoa(i)
	}
	return id
}
