package hub

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/opencontainers/go-digest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/registry"
	"github.com/plumbline-gitops/plumbline/internal/link/artifact"
)

var errDropped = errors.New("the hub's cache has dropped the artifact again; raise its --max-chart-cache-size")

// grantedContent gives each cluster the artifacts that its present grants name. It needs nothing but
// the grants and git, so it works alike on the leader, on a replica that stands by, and after a restart.
type grantedContent struct {
	// cached and fresh list a namespace's deployments, from the cache and from the API server.
	cached, fresh func(ctx context.Context, cluster string) ([]api.BundleDeployment, error)
	store         *artifact.Store
	// repack stores a grant's artifact again.
	repack func(ctx context.Context, d *api.BundleDeployment) error
}

// Manifest implements registry.Content.
func (c grantedContent) Manifest(ctx context.Context, cluster string, wanted digest.Digest) (io.ReadSeeker, error) {
	return c.open(ctx, cluster, wanted.String(), func(granted []*api.BundleDeployment) (*api.BundleDeployment, error) {
		for _, d := range granted {
			if d.Spec.Grant.Artifact.Digest == wanted.String() {
				return d, nil
			}
		}
		return nil, registry.ErrNotGranted
	})
}

// Blob implements registry.Content. Only a manifest tells whose a blob is, so those that are lost may have to be packed again.
func (c grantedContent) Blob(ctx context.Context, cluster string, wanted digest.Digest) (io.ReadSeeker, error) {
	lists := func(manifest []byte) bool {
		blobs, err := artifact.Blobs(manifest)
		return err == nil && slices.Contains(blobs, wanted.String())
	}
	return c.open(ctx, cluster, wanted.String(), func(granted []*api.BundleDeployment) (*api.BundleDeployment, error) {
		var lost []*api.BundleDeployment
		for _, d := range granted {
			if manifest := c.store.Get(d.Spec.Grant.Artifact.Digest); manifest == nil {
				lost = append(lost, d)
			} else if lists(manifest) {
				return d, nil
			}
		}
		outcome := registry.ErrNotGranted
		for _, d := range lost {
			if err := c.repack(ctx, d); err != nil {
				outcome = err
			} else if manifest := c.store.Get(d.Spec.Grant.Artifact.Digest); manifest == nil {
				outcome = errDropped
			} else if lists(manifest) {
				return d, nil
			}
		}
		return nil, outcome
	})
}

// open returns content if find says which of the cluster's grants has it.
func (c grantedContent) open(ctx context.Context, cluster, wanted string, find func([]*api.BundleDeployment) (*api.BundleDeployment, error)) (io.ReadSeeker, error) {
	among := func(deployments []api.BundleDeployment, err error) (*api.BundleDeployment, error) {
		if err != nil {
			return nil, err
		}
		return find(withArtifacts(deployments))
	}
	d, err := among(c.cached(ctx, cluster))
	if err != nil { // The agent may have seen its grant before the cache did.
		d, err = among(c.fresh(ctx, cluster))
	}
	if err != nil {
		return nil, err
	}
	if file := c.store.Open(wanted); file != nil { // Any number of agents may be reading, and slowly.
		return file, nil
	}
	if err := c.repack(ctx, d); err != nil {
		return nil, err
	}
	if file := c.store.Open(wanted); file != nil {
		return file, nil
	}
	return nil, errDropped
}

// withArtifacts returns the deployments that grant an artifact. One counts only in the namespace of the Cluster
// that it names, because elsewhere anybody may have written it, and have an account that is called like an agent's.
func withArtifacts(deployments []api.BundleDeployment) (granted []*api.BundleDeployment) {
	for i := range deployments {
		d := &deployments[i]
		cluster := key{Namespace: d.Labels[api.WorkspaceLabel], Name: d.Spec.Cluster}
		if g := d.Spec.Grant; g != nil && g.Artifact != nil && g.Artifact.Digest != "" && d.Namespace == namespaceOf(cluster) {
			granted = append(granted, d)
		}
	}
	return granted
}

// newGrantedContent serves the grants of this hub's shard.
func (h *Hub) newGrantedContent(r *repacker) grantedContent {
	return grantedContent{
		cached: func(ctx context.Context, cluster string) ([]api.BundleDeployment, error) {
			return h.deployments(ctx, client.InNamespace(cluster))
		},
		fresh: func(ctx context.Context, cluster string) ([]api.BundleDeployment, error) {
			var list api.BundleDeploymentList
			err := h.server.List(ctx, &list, client.InNamespace(cluster))
			return slices.DeleteFunc(list.Items, func(d api.BundleDeployment) bool { return d.Labels[api.ShardLabel] != h.Shard }), err
		},
		store:  h.artifacts,
		repack: r.restore,
	}
}
