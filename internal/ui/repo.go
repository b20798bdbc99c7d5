package ui

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/operate"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

func repoPage(ctx context.Context, v *visit, f *fleet) (page, error) {
	r := f.repo(v.request.PathValue("name"))
	if r == nil {
		return absentPage("repository", v), nil
	}
	tools := toolbarOf(ctx, v, f, operate.Target{Kind: operate.Repo, Namespace: f.namespace, Name: r.Name})
	return page{status: http.StatusOK, title: r.Name, body: repoBody(f, r, tools)}, nil
}

func (f *fleet) bundlesOf(repo string) []*bundle {
	return slices.DeleteFunc(slices.Clone(f.bundles), func(b *bundle) bool { return b.repo != repo })
}

// repoState agrees with the bundles that are shown beside it.
func (f *fleet) repoState(r *api.GitRepo) api.State {
	if f.ages[r.Name].IsStale() {
		return heartbeat.Stale
	}
	if r.Status.Error != "" {
		return api.ErrApplied
	}
	if bundles := f.bundlesOf(r.Name); len(bundles) > 0 && !f.isHeldUnseen(r) {
		return bundles[0].state()
	}
	return api.State(cmp.Or(r.Status.Display.State, string(api.Pending)))
}

// isHeldUnseen reports whether a repository waits for something that none of its bundles shows, as for a removal that has left no bundle.
func (f *fleet) isHeldUnseen(r *api.GitRepo) bool {
	return r.Status.Display.State == string(api.OutOfSync) && !f.ages[r.Name].IsStale() &&
		!slices.ContainsFunc(f.bundles, func(b *bundle) bool { return b.repo == r.Name && b.state() != api.Ready })
}
