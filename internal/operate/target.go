// Package operate holds what an operator can ask of a repository or a bundle: to pause, resume, sync
// or roll back, and how far its rollout has come. It changes only specs and annotations, so it needs no
// running hub, and the API server's access rules decide who may do what.
package operate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// Kind tells a repository from a bundle.
type Kind string

// The kinds, as a user writes them.
const (
	Repo   Kind = "repo"
	Bundle Kind = "bundle"
	// Cluster is a whole cluster of a hub.
	Cluster Kind = "cluster"
)

// Target is a GitRepo, a Bundle or a Cluster.
type Target struct {
	Kind            Kind
	Namespace, Name string
	// Cluster limits a repository or a bundle to one cluster. Empty is all of them.
	Cluster string
}

// String returns the target as Find reads it.
func (t Target) String() string { return string(t.Kind) + "/" + t.Name }

// Where returns the target with its cluster, for a sentence.
func (t Target) Where() string {
	if t.Cluster == "" {
		return t.String()
	}
	return t.String() + " on " + t.Cluster
}

// RefusedError says why a request makes no sense, and what to do instead. Trying again will not help.
type RefusedError struct {
	Message string
	// Missing is set if the target does not exist.
	Missing bool
}

func (e *RefusedError) Error() string { return e.Message }

func refuse(format string, args ...any) error {
	return &RefusedError{Message: fmt.Sprintf(format, args...)}
}

// Find reads repo/NAME, bundle/NAME or a bare name, which is a repository if there is one, and else a bundle.
func Find(ctx context.Context, c client.Reader, namespace, name string) (Target, error) {
	t := Target{Namespace: namespace, Name: name}
	if kind, rest, qualified := strings.Cut(name, "/"); qualified {
		t.Kind, t.Name = Kind(kind), rest
	}
	if t.Kind == Cluster {
		return t, refuse("%q is not a name, repo/NAME or bundle/NAME; give a cluster with --cluster", name)
	}
	if t.Name != name && t.Kind != Repo && t.Kind != Bundle || len(validation.IsDNS1123Subdomain(t.Name)) > 0 {
		return t, refuse("%q is not a name, repo/NAME or bundle/NAME", name)
	}
	if t.Kind != "" {
		return t, nil
	}
	if err := c.Get(ctx, t.key(), &api.GitRepo{}); !absent(err) {
		return Target{Kind: Repo, Namespace: namespace, Name: name}, err
	}
	if err := c.Get(ctx, t.key(), &api.Bundle{}); !absent(err) {
		return Target{Kind: Bundle, Namespace: namespace, Name: name}, err
	}
	return t, missing(ctx, c, t)
}

func (t Target) key() client.ObjectKey { return client.ObjectKey{Namespace: t.Namespace, Name: t.Name} }

// absent is true too where the kind is not installed, as Bundle is not beside a standalone agent.
func absent(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }

func missing(ctx context.Context, c client.Reader, t Target) error {
	if t.Kind == Bundle || t.Kind == "" {
		var deployments api.BundleDeploymentList
		if err := c.List(ctx, &deployments, client.InNamespace(t.Namespace)); err != nil && !absent(err) && !apierrors.IsForbidden(err) {
			return err
		}
		for _, d := range deployments.Items {
			if d.Spec.Bundle == t.Name && d.Spec.Grant == nil {
				return refuse("bundle/%s: only a hub acts on a single bundle; name repo/%s instead, or set paused: true in the bundle's fleet.yaml",
					t.Name, d.Spec.Repo)
			}
		}
	}
	what := map[Kind]string{Repo: "repository", Bundle: "bundle", Cluster: "cluster", "": "repository or bundle"}[t.Kind]
	return &RefusedError{Missing: true, Message: fmt.Sprintf("there is no %s %q in namespace %s; check the name, the namespace and the cluster", what, t.Name, t.Namespace)}
}

// subject is a target as it was read.
type subject struct {
	Target

	// repo is empty, and cluster set, if the target is a whole cluster.
	repo    *api.GitRepo
	cluster *api.Cluster
	// bundle is nil if the target is the repository.
	bundle *api.Bundle
}

func load(ctx context.Context, c client.Reader, t Target) (subject, error) {
	s := subject{Target: t, repo: &api.GitRepo{}}
	if t.Kind == Cluster {
		s.cluster = &api.Cluster{}
		return s, get(ctx, c, t, s.cluster)
	}
	if t.Kind == Bundle {
		s.bundle = &api.Bundle{}
		if err := get(ctx, c, t, s.bundle); err != nil {
			return s, err
		}
		t.Name = s.bundle.Spec.Repo
	}
	t.Kind = Repo
	return s, get(ctx, c, t, s.repo)
}

func get(ctx context.Context, c client.Reader, t Target, into client.Object) error {
	if err := c.Get(ctx, t.key(), into); absent(err) {
		return missing(ctx, c, t)
	} else if err != nil {
		return fmt.Errorf("reading %s: %w", t, err)
	}
	return nil
}

// object returns the target's own object.
func (s subject) object() client.Object {
	switch {
	case s.cluster != nil:
		return s.cluster
	case s.bundle != nil:
		return s.bundle
	}
	return s.repo
}

func (s subject) fromFlags() bool { return s.repo.Annotations[api.FromFlagsAnnotation] != "" }

// standalone reports whether an agent serves the repository, with no hub.
func (s subject) standalone() bool {
	return s.bundle == nil && !slices.Contains(s.repo.Finalizers, api.HubFinalizer) &&
		(s.fromFlags() || slices.Contains(s.repo.Finalizers, api.AgentFinalizer))
}

// bundles reads the target's Bundles, sorted by name. Their status is at least as new as that of s.repo,
// because the hub writes them first.
func (s subject) bundles(ctx context.Context, c client.Reader) ([]api.Bundle, error) {
	if s.bundle != nil {
		bundles := make([]api.Bundle, 1)
		return bundles, get(ctx, c, s.Target, &bundles[0])
	}
	var list api.BundleList
	if err := s.list(ctx, c, &list); err != nil {
		return nil, err
	}
	slices.SortFunc(list.Items, func(a, b api.Bundle) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(list.Items, func(b api.Bundle) bool { return b.DeletionTimestamp != nil }), nil
}

// deployments reads a standalone agent's verdicts, sorted by bundle.
func (s subject) deployments(ctx context.Context, c client.Reader) ([]api.BundleDeployment, error) {
	var list api.BundleDeploymentList
	err := s.list(ctx, c, &list)
	slices.SortFunc(list.Items, func(a, b api.BundleDeployment) int { return strings.Compare(a.Spec.Bundle, b.Spec.Bundle) })
	return list.Items, err
}

func (s subject) list(ctx context.Context, c client.Reader, into client.ObjectList) error {
	err := c.List(ctx, into, client.InNamespace(s.Namespace), client.MatchingLabels{api.RepoLabel: object.LabelValue(s.repo.Name)})
	if err != nil && !absent(err) {
		return fmt.Errorf("reading the bundles of %s: %w", s.Target, err)
	}
	return nil
}
