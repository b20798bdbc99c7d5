package ui

import (
	"context"
	"net/http"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/link/join"
	"github.com/plumbline-gitops/plumbline/internal/operate"
)

func clustersPage(_ context.Context, v *visit, f *fleet) (page, error) {
	wanted := filterOf(v.request.URL)
	matching := slices.DeleteFunc(slices.Clone(f.clusters), func(c *cluster) bool {
		return !wanted.names(c.name) || !wanted.selects(c) || wanted.state != "" && c.state() != wanted.state && (wanted.state != api.Modified || !f.hasDriftOn(c))
	})
	return page{status: http.StatusOK, title: "Clusters", body: clustersBody(f, wanted, paginate(matching, rowsPerPage, "clusters", v.request.URL))}, nil
}

func clusterPage(ctx context.Context, v *visit, f *fleet) (page, error) {
	c := f.cluster(v.request.PathValue("name"))
	if c == nil {
		return absentPage("cluster", v), nil
	}
	var cells []*cell
	for _, b := range f.bundles {
		if at := b.cells[c.site]; at != nil {
			cells = append(cells, at)
		}
	}
	slices.SortFunc(cells, func(a, b *cell) int { return worstFirst(a.state, b.state, a.bundle.id, b.bundle.id) })
	return page{status: http.StatusOK, title: c.name, body: clusterBody(f, c, toolbarOf(ctx, v, f, operate.Target{Kind: operate.Cluster, Namespace: f.namespace, Name: c.name}), v.lastContact(ctx, c), cells)}, nil
}

// lastContact is the time of the agent's heartbeat if the server may read it, and otherwise what the Cluster says.
func (v *visit) lastContact(ctx context.Context, c *cluster) *metav1.Time {
	var lease coordinationv1.Lease
	if !c.online() || v.reader.Get(ctx, client.ObjectKey{Namespace: c.hub.Status.Namespace, Name: join.Agent}, &lease) != nil ||
		lease.Spec.RenewTime == nil || lease.Labels[api.WorkspaceLabel] != c.hub.Namespace {
		return c.lastSeen()
	}
	return &metav1.Time{Time: lease.Spec.RenewTime.Time}
}
