package operate

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/request"
)

// narrow checks a target's cluster. An agent without a hub has only its own, so there it returns the target without one.
// Whoever may patch the target need not be able to read Clusters, and then gets no check.
func narrow(ctx context.Context, c client.Reader, t Target) (Target, error) {
	if t.Cluster == "" {
		return t, nil
	}
	if len(validation.IsDNS1123Subdomain(t.Cluster)) > 0 {
		return t, refuse("%q is not the name of a cluster", t.Cluster)
	}
	s, err := load(ctx, c, t)
	if err != nil {
		return t, err
	}
	if !s.standalone() {
		if s.isHeldOnCluster(ctx, c) { // A hold can be ended after its cluster has gone.
			return t, nil
		}
		err := get(ctx, c, Target{Kind: Cluster, Namespace: t.Namespace, Name: t.Cluster}, &api.Cluster{})
		if apierrors.IsForbidden(err) {
			return t, nil
		}
		return t, err
	}
	deployments, err := s.deployments(ctx, c)
	if err != nil {
		return t, err
	}
	if !slices.ContainsFunc(deployments, func(d api.BundleDeployment) bool { return d.Spec.Cluster == t.Cluster }) {
		return t, refuse("%s has no hub, and no bundle on a cluster named %s; leave the cluster out", t, t.Cluster)
	}
	t.Cluster = ""
	return t, nil
}

// isHeldOnCluster reports whether the target, or a bundle of it, is known to have a pause or a rollback for just its cluster.
func (s subject) isHeldOnCluster(ctx context.Context, c client.Reader) bool {
	holds := request.Holds(s.object())
	if bundles, err := s.bundles(ctx, c); err == nil {
		for i := range bundles {
			holds = append(holds, request.Holds(&bundles[i])...)
		}
	}
	return slices.ContainsFunc(holds, func(h api.Hold) bool { return h.Cluster == s.Cluster })
}

// bundlesOn returns the names of the bundles that the target's repository has on its cluster. It is nil if
// the target has no cluster, or the user may not read that.
func (s subject) bundlesOn(ctx context.Context, c client.Reader) (sets.Set[string], error) {
	if s.Cluster == "" {
		return nil, nil
	}
	var cluster api.Cluster
	var deployments api.BundleDeploymentList
	err := c.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: s.Cluster}, &cluster)
	if err == nil && cluster.Status.Namespace != "" {
		err = c.List(ctx, &deployments, client.InNamespace(cluster.Status.Namespace))
	}
	if apierrors.IsForbidden(err) {
		return nil, nil
	} else if client.IgnoreNotFound(err) != nil { // A cluster that has gone has no bundles.
		return nil, fmt.Errorf("reading the bundles of cluster/%s: %w", s.Cluster, err)
	}
	names := sets.New[string]()
	for _, d := range deployments.Items {
		if d.Spec.Repo == s.repo.Name && (s.bundle == nil || d.Spec.Bundle == s.bundle.Name) {
			names.Insert(d.Spec.Bundle)
		}
	}
	return names, nil
}

// requireDeployed refuses a target that its cluster is known not to have.
func requireDeployed(ctx context.Context, c client.Reader, t Target) error {
	if t.Kind == Cluster {
		return refuse("name a repository or a bundle of %s", t)
	}
	if t.Cluster == "" {
		return nil
	}
	s, err := load(ctx, c, t)
	if err != nil {
		return err
	}
	names, err := s.bundlesOn(ctx, c)
	if err == nil && names != nil && names.Len() == 0 {
		return notDeployed(t)
	}
	return err
}

func notDeployed(t Target) error { return refuse("%s is not deployed on %s", t, t.Cluster) }

// WholeCluster returns what stands for all of a cluster: its Cluster on a hub, and without one each GitRepo that its agent serves.
func WholeCluster(ctx context.Context, c client.Reader, namespace, name string) ([]Target, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, refuse("%q is not the name of a cluster", name)
	}
	whole := Target{Kind: Cluster, Namespace: namespace, Name: name}
	denied := c.Get(ctx, whole.key(), &api.Cluster{})
	if !absent(denied) && !apierrors.IsForbidden(denied) {
		return []Target{whole}, denied
	}
	var deployments api.BundleDeploymentList
	if err := c.List(ctx, &deployments, client.InNamespace(namespace)); err != nil && !absent(err) && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("reading the bundles of %s: %w", whole, err)
	}
	var repos []Target
	for _, d := range deployments.Items {
		repo := Target{Kind: Repo, Namespace: namespace, Name: d.Spec.Repo}
		if d.Spec.Grant == nil && d.Spec.Cluster == name && !slices.Contains(repos, repo) {
			repos = append(repos, repo)
		}
	}
	switch {
	case len(repos) > 0:
		return repos, nil
	case apierrors.IsForbidden(denied):
		return nil, denied
	}
	return nil, missing(ctx, c, whole)
}
