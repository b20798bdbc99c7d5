package cli

import (
	"slices"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/request"
)

// holdReport is a pause or a rollback in force.
type holdReport struct {
	// Repo is empty for a hold on a whole cluster.
	Repo string `json:"repo,omitempty"`
	api.Hold
}

func (r *report) addHolds(repo string, holds []api.Hold) {
	for _, h := range holds {
		r.Holds = append(r.Holds, holdReport{Repo: repo, Hold: h})
	}
}

// title tells a hold from every other.
func (h holdReport) title() string {
	title := strings.ToLower(string(h.Action)) + " of " + request.Subject(h.Hold)
	if h.Cluster != "" {
		title += " on " + h.Cluster
	}
	return title
}

// holdLines adds a line for each hold to p, and returns p.
func (r report) holdLines(p *page) *page {
	for _, h := range r.Holds {
		p.line("  %s", request.Sentence(h.Hold))
	}
	return p
}

// allowsHold reports whether a hold bears on anything that the filter has kept.
func (f statusFilter) allowsHold(h holdReport, kept report) bool {
	switch {
	case h.Repo == "":
		return slices.ContainsFunc(kept.Clusters, func(c clusterReport) bool { return c.Name == h.Name })
	case h.Cluster != "" && !matchesAny(f.clusters, h.Cluster), h.Kind == "Bundle" && !matchesAny(f.bundles, h.Name):
		return false
	}
	return slices.ContainsFunc(kept.Repos, func(repo repoReport) bool { return repo.Name == h.Repo })
}
