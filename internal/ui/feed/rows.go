package feed

import (
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// Row is one bundle's deployments on a hub. Snapshots have the same Row for as long as none of
// them changes, so a reader need not look at it again.
type Row struct{ Deployments []*api.BundleDeployment }

// rows groups deployments by bundle. The feed's lock guards it.
type rows struct {
	members map[string]map[client.ObjectKey]*api.BundleDeployment
	// built lacks the rows that have changed since the last collect.
	built map[string]*Row
}

func newRows() *rows {
	return &rows{members: map[string]map[client.ObjectKey]*api.BundleDeployment{}, built: map[string]*Row{}}
}

// swap replaces one version of an object with another. Either may be nil, and so may r.
func (r *rows) swap(before, after client.Object) {
	if r == nil {
		return
	}
	if d, ok := before.(*api.BundleDeployment); ok && r.members[d.Spec.Bundle][client.ObjectKeyFromObject(d)] == d { // Another source may have replaced it.
		delete(r.built, d.Spec.Bundle)
		if delete(r.members[d.Spec.Bundle], client.ObjectKeyFromObject(d)); len(r.members[d.Spec.Bundle]) == 0 {
			delete(r.members, d.Spec.Bundle)
		}
	}
	if d, ok := after.(*api.BundleDeployment); ok && Summarized(d) && !status.HasLeft(d) {
		delete(r.built, d.Spec.Bundle)
		if r.members[d.Spec.Bundle] == nil {
			r.members[d.Spec.Bundle] = map[client.ObjectKey]*api.BundleDeployment{}
		}
		r.members[d.Spec.Bundle][client.ObjectKeyFromObject(d)] = d
	}
}

func (r *rows) collect() map[string]*Row {
	for bundle, members := range r.members {
		if r.built[bundle] == nil {
			r.built[bundle] = &Row{Deployments: slices.Collect(maps.Values(members))}
		}
	}
	return maps.Clone(r.built)
}
