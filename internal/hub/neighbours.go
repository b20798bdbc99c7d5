package hub

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/pruning"
	"github.com/plumbline-gitops/plumbline/internal/request"
)

// surroundings is what a pass can read about the rest of its workspace. It asks only when something waits.
// The results are shared, and must not be changed.
type surroundings interface {
	// repos returns the GitRepos that some hub serves and that are not being deleted, by name.
	repos(ctx context.Context) ([]polledRepo, error)
	// bundle and deployment return nil for what does not exist, or holds no grant.
	bundle(ctx context.Context, name string) *api.Bundle
	deployment(ctx context.Context, m member, bundle string) *api.BundleDeployment
}

// polledRepo is a GitRepo with the outcome of its last poll.
type polledRepo struct {
	*api.GitRepo
	// look is nil until its present spec has been tried, and always if it is foreign: of another shard.
	look    *look
	foreign bool
}

// cachedWorkspace reads the surroundings from the hub's cache.
type cachedWorkspace struct {
	hub       *Hub
	namespace string
}

func (w cachedWorkspace) repos(ctx context.Context) (repos []polledRepo, err error) {
	var list api.GitRepoList
	err = w.hub.client.List(ctx, &list, client.InNamespace(w.namespace), client.UnsafeDisableDeepCopy)
	for i := range list.Items {
		repo := &list.Items[i]
		if repo.DeletionTimestamp == nil && repo.Annotations[api.FromFlagsAnnotation] == "" && !slices.Contains(repo.Finalizers, api.AgentFinalizer) {
			repos = append(repos, polledRepo{GitRepo: repo, look: w.hub.looks.current(repo), foreign: shardOf(repo) != w.hub.Shard})
		}
	}
	slices.SortFunc(repos, func(a, b polledRepo) int { return strings.Compare(a.Name, b.Name) })
	return repos, err
}

func (w cachedWorkspace) bundle(ctx context.Context, name string) *api.Bundle {
	b := &api.Bundle{}
	if w.hub.client.Get(ctx, key{Namespace: w.namespace, Name: name}, b, client.UnsafeDisableDeepCopy) != nil {
		return nil // A cache that has started fails only for what it lacks.
	}
	return b
}

func (w cachedWorkspace) deployment(ctx context.Context, m member, bundle string) *api.BundleDeployment {
	d := &api.BundleDeployment{}
	if w.hub.client.Get(ctx, key{Namespace: m.Status.Namespace, Name: bundle}, d, client.UnsafeDisableDeepCopy) != nil || d.Spec.Grant == nil {
		return nil
	}
	return d
}

// peerOn describes one bundle of a GitRepo's commit.
func (p *pass) peerOn(ctx context.Context, m member, repo *api.GitRepo, at *view, name string) pruning.Peer {
	b := pruning.Peer{Name: name, Offer: at.OfferTo(ctx, name, m.recipient)}
	if d := p.around.deployment(ctx, m, name); d != nil && d.Spec.Repo == repo.Name {
		b.Deployment = d
	}
	return b
}

// peersOn describes the bundles of a GitRepo's commit, except the pass's own.
func (p *pass) peersOn(ctx context.Context, m member, repo *api.GitRepo, at *view) []pruning.Peer {
	peers := make([]pruning.Peer, 0, len(at.Bundles))
	for _, name := range slices.Sorted(maps.Keys(at.Bundles)) {
		if name != p.bundle.Name {
			peers = append(peers, p.peerOn(ctx, m, repo, at, name))
		}
	}
	return peers
}

// withHistories adds to the bundles of an earlier commit those that only the head has, and gives each its history.
func (p *pass) withHistories(ctx context.Context, m member, from *view, siblings []pruning.Peer) []pruning.Peer {
	for name := range p.look.head.Bundles {
		if name != p.bundle.Name && from.Bundles[name] == nil {
			siblings = append(siblings, p.peerOn(ctx, m, p.repo, from, name))
		}
	}
	for i := range siblings {
		if b := p.around.bundle(ctx, siblings[i].Name); b != nil {
			siblings[i].History = b.Status.History
		}
	}
	return siblings
}

// otherReposOn describes the workspace's other GitRepos for a deletion that became due at some time.
func (p *pass) otherReposOn(ctx context.Context, m member, due time.Time) (others []pruning.OtherRepo, err error) {
	repos, err := p.around.repos(ctx)
	for _, repo := range repos {
		other := pruning.OtherRepo{Name: repo.Name, Foreign: repo.foreign}
		switch l := repo.look; {
		case repo.Name == p.repo.Name:
			continue
		case repo.foreign:
		case l == nil:
			other.Unread = true
		default:
			other.Stale = !repo.Spec.DisablePolling && l.listed.Before(due)
			if l.head != nil {
				other.Bundles = p.peersOn(ctx, m, repo.GitRepo, l.head)
			}
		}
		for i, b := range other.Bundles {
			other.Bundles[i].Stopped = b.IsBehind() && p.isStopped(ctx, m, repo, b)
		}
		others = append(others, other)
	}
	return others, err
}

// isStopped reports whether another GitRepo's bundle stays as it is until somebody acts.
func (p *pass) isStopped(ctx context.Context, m member, repo polledRepo, b pruning.Peer) bool {
	head := repo.look.head
	if request.Paused(repo.GitRepo, m.Name) || b.Offer.Paused || b.Offer.Doubt != "" || head.Bundles[b.Name].Err != nil {
		return true
	}
	stored := p.around.bundle(ctx, b.Name)
	if stored == nil {
		return false
	}
	phase := stored.Status.Rollout.Phase
	stuck := b.Deployment != nil && stored.Status.Commit == head.commit && (phase == api.Stalled || phase == api.RolledBack)
	return stuck || request.IsRolledBackOn(stored, m.Name) || request.Paused(stored, m.Name) || stored.Spec.Repo != repo.Name
}
