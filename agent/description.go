package agent

import (
	"context"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/upstream"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// describer keeps the description of one repository for previews. One goroutine uses it at a time.
type describer struct {
	// last is what the cluster holds, if known is set.
	last  *record.Description
	known bool
}

// save stores a description, or deletes it for nil. A failure holds up no deployment, and the next call tries again.
func (d *describer) save(ctx context.Context, r *repository, next *record.Description) {
	if d.known && reflect.DeepEqual(d.last, next) {
		return
	}
	err := record.SaveDescription(ctx, r.agent.client, r.agent.Namespace, r.name, next)
	d.last, d.known = next, err == nil
	if err != nil && ctx.Err() == nil {
		r.log.Warn("cannot describe the cluster for previews", "error", err)
	}
}

// describeOwn returns the description of a repository without a hub. The cluster that a preview assumes needs none.
func describeOwn(r *repository) *record.Description {
	cluster := grant.Describe(r.agent.Cluster)
	if equality.Semantic.DeepEqual(cluster, api.ClusterDescription{Name: grant.LocalName, Namespace: grant.LocalNamespace}) {
		return nil
	}
	return &record.Description{Repo: r.name, Cluster: cluster}
}

// describeGranted returns the description of a repository under a hub, or nil if it has no grant.
// current is nil unless the hub has told of a change to the cluster, which need not have brought a grant.
func describeGranted(deployments []upstream.Deployment, current *api.ClusterDescription) *record.Description {
	if len(deployments) == 0 {
		return nil
	}
	newest := slices.MaxFunc(deployments, func(a, b upstream.Deployment) int { return a.Spec.Grant.Issued.Compare(b.Spec.Grant.Issued.Time) })
	g := newest.Spec.Grant
	source := g.Source
	if source.ShareCredentials { // Its Secrets are on the hub.
		source.ShareCredentials = false
		source.ClientSecretName, source.HelmSecretName, source.HelmSecretNameForPaths = "", "", ""
	}
	d := &record.Description{Repo: newest.Spec.Repo, Cluster: g.Cluster, Source: &source, Labels: g.Labels}
	if current != nil {
		d.Cluster = *current
	}
	return d
}
