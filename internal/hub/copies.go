package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/hub/registry"
	"github.com/plumbline-gitops/plumbline/internal/link/downstream"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
)

// copies is what one pass knows of a bundle's downstreamResources. With a reader, its zero value is ready.
type copies struct {
	read downstream.Reader
	// neighbours are the GitRepos of the namespace. No copy may give away their Secrets, or the key of listener, which may be nil.
	neighbours []api.GitRepo
	listener   *registry.Server
	// sources holds each resource as the pass first read it, so that all clusters get the same.
	sources map[bundle.Resource]copySource
	// wanted holds, by cluster, the copies that it should have, and lacking what keeps it from having them.
	wanted  map[string][]api.GrantedCopy
	lacking map[string]string
}

type copySource struct {
	copy    *downstream.Copy
	granted api.GrantedCopy
	err     error
}

// copiesFor returns what a pass knows before it has read any source.
func (h *Hub) copiesFor(ctx context.Context, repo *api.GitRepo, read downstream.Reader) (copies, error) {
	var all api.GitRepoList
	var err error
	if len(repo.Spec.AllowedDownstreamResources) > 0 {
		err = h.client.List(ctx, &all, client.InNamespace(repo.Namespace), client.UnsafeDisableDeepCopy)
	}
	return copies{read: read, neighbours: all.Items, listener: h.Registry}, err
}

// copyingBeside returns the Bundles that a GitRepo can refuse a copy to, by naming a Secret.
func (h *Hub) copyingBeside(ctx context.Context, repo client.Object) (keys []key) {
	var all api.GitRepoList
	_ = h.client.List(ctx, &all, client.InNamespace(repo.GetNamespace()), client.UnsafeDisableDeepCopy) // Before the cache is ready, each Bundle is queued anyway.
	for i := range all.Items {
		if other := &all.Items[i]; len(other.Spec.AllowedDownstreamResources) > 0 {
			keys = append(keys, h.bundleKeysOf(ctx, other)...)
		}
	}
	return keys
}

// want finds the copies that go with a cluster's offer.
func (c *copies) want(ctx context.Context, repo *api.GitRepo, cluster string, offer grant.Offer) {
	delete(c.wanted, cluster)
	delete(c.lacking, cluster)
	for _, r := range offer.Resources() {
		source := c.source(ctx, repo, r)
		if source.err == nil {
			c.wanted[cluster] = append(c.wanted[cluster], source.granted)
		} else if c.lacking[cluster] == "" {
			c.lacking[cluster] = "downstreamResources (" + source.err.Error() + ")"
		}
	}
}

func (c *copies) source(ctx context.Context, repo *api.GitRepo, r bundle.Resource) copySource {
	if c.sources == nil {
		c.sources, c.wanted, c.lacking = map[bundle.Resource]copySource{}, map[string][]api.GrantedCopy{}, map[string]string{}
	}
	source, known := c.sources[r]
	if !known {
		switch source.copy, source.err = downstream.Read(ctx, repo, c.neighbours, r, c.read); {
		case source.err != nil:
		case c.listener != nil && c.listener.IsKey(repo.Namespace, source.copy.Data):
			source = copySource{err: downstream.NeverCopied(r, "the key of the hub's listener for artifacts")}
		default:
			source.granted = source.copy.Granted()
		}
		c.sources[r] = source
	}
	return source
}

// areIn reports whether a grant names just the copies that its cluster should have.
func (c *copies) areIn(g *api.Grant, cluster string) bool {
	return c.lacking[cluster] == "" && slices.Equal(g.Copies, c.wanted[cluster])
}

// carried returns the copies of a grant that the sources still give.
func (c *copies) carried(g *api.Grant) (all []*downstream.Copy) {
	for _, granted := range g.Copies {
		if source := c.sources[bundle.Resource(granted.DownstreamResource)]; source.granted == granted {
			all = append(all, source.copy)
		}
	}
	return all
}

// A carrier is written after the grant that names it, and deleted before the grant that no longer does. So a
// cluster can read nothing ahead of its turn, and a hub that restarts knows of every carrier.

// dropCarriers deletes those that a deployment's next grant does not name.
func (h *Hub) dropCarriers(ctx context.Context, d *api.BundleDeployment, next *api.Grant) error {
	for _, old := range d.Spec.Grant.Copies {
		if slices.ContainsFunc(next.Copies, func(c api.GrantedCopy) bool { return c.DownstreamResource == old.DownstreamResource }) {
			continue
		}
		carrier := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: downstream.CarrierName(d.Spec.Bundle, old.DownstreamResource)}}
		if err := client.IgnoreNotFound(h.client.Delete(ctx, carrier)); err != nil {
			return err
		}
	}
	return nil
}

// carry writes the carriers of the grants that this hub has not served yet. It follows the pass's writes.
func (h *Hub) carry(ctx context.Context, p *pass) error {
	if len(p.copies.sources) == 0 {
		return nil
	}
	if p.memory.carried == nil {
		p.memory.carried = map[string]metav1.MicroTime{}
	}
	served, deployed := p.memory.carried, maps.Clone(p.deployed)
	maps.Copy(deployed, p.memory.written)
	maps.DeleteFunc(served, func(namespace string, _ metav1.MicroTime) bool { return deployed[namespace] == nil })
	var due []*api.BundleDeployment
	for namespace, d := range deployed {
		if issued := served[namespace]; d != nil && d.Spec.Grant != nil && len(d.Spec.Grant.Copies) > 0 && !d.Spec.Grant.Issued.Equal(&issued) {
			due = append(due, d)
		}
	}
	complete := make([]bool, len(due))
	err := h.inParallel(ctx, len(due), func(i int) error {
		carried := p.copies.carried(due[i].Spec.Grant)
		var failures []error
		for _, c := range carried {
			failures = append(failures, h.putCarrier(ctx, c.Carrier(due[i])))
		}
		err := errors.Join(failures...)
		complete[i] = err == nil && len(carried) == len(due[i].Spec.Grant.Copies)
		return err
	})
	for i, d := range due {
		if complete[i] {
			served[d.Namespace] = d.Spec.Grant.Issued
		}
	}
	return err
}

func (h *Hub) putCarrier(ctx context.Context, carrier *corev1.Secret) error {
	err := h.client.Update(ctx, carrier) // One that changes nothing is not stored.
	if apierrors.IsNotFound(err) {
		err = h.client.Create(ctx, carrier)
	}
	if err != nil {
		return fmt.Errorf("handing downstreamResources to %s: %w", carrier.Namespace, err)
	}
	return nil
}
