package hub

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/depend"
	"github.com/plumbline-gitops/plumbline/internal/hub/pruning"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// dependency is a bundle that an entry of dependsOn selects.
type dependency struct {
	entry  bundle.Dependency
	repo   polledRepo
	bundle *bundle.Bundle
}

// dependencies returns the bundles that the hub lets go first. It leaves to the agent an entry that matches
// nothing it knows, and a cycle. The agent reports those as errors, which it can only do with a grant.
func (p *pass) dependencies(ctx context.Context) []dependency {
	own := p.look.head.Bundles[p.bundle.Name]
	if len(own.Dependencies()) == 0 {
		return nil
	}
	repos := []polledRepo{{GitRepo: p.repo, look: p.look}}
	others, _ := p.around.repos(ctx) // A cache that has started lists without fail.
	for _, other := range others {
		if other.Name != p.repo.Name && other.look != nil && other.look.head != nil {
			repos = append(repos, other)
		}
	}
	direct := dependenciesOf(own, repos)
	visited := sets.New[string]()
	for queue := slices.Clone(direct); len(queue) > 0; queue = queue[1:] {
		next := queue[0].bundle
		if next == own {
			return nil
		}
		if !visited.Has(next.Name) {
			visited.Insert(next.Name)
			queue = append(queue, dependenciesOf(next, repos)...)
		}
	}
	return direct
}

// dependenciesOf resolves a bundle's dependsOn in the heads of some GitRepos. A name means the first
// bundle that has it, and a selector never selects the bundle that holds it.
func dependenciesOf(b *bundle.Bundle, repos []polledRepo) (found []dependency) {
	for _, entry := range b.Dependencies() {
		for _, repo := range repos {
			bundles := repo.look.head.Bundles
			names := []string{entry.Name}
			if entry.Name == "" {
				names = slices.Sorted(maps.Keys(bundles))
			}
			for _, name := range names {
				other := bundles[name]
				if other != nil && (other != b || entry.Name != "") && depend.Selects(entry, name, other.Labels) {
					found = append(found, dependency{entry, repo, other})
				}
			}
			if bundles[entry.Name] != nil {
				break
			}
		}
	}
	return found
}

// awaitDependencies returns what the bundle's change has to wait for on a cluster, or "".
func (p *pass) awaitDependencies(ctx context.Context, m member, dependencies []dependency) string {
	d := p.deployed[m.Status.Namespace]
	firstInstall := d == nil || d.Spec.Grant.Remove
	for _, dep := range dependencies {
		b := p.peerOn(ctx, m, dep.repo.GitRepo, dep.repo.look.head, dep.bundle.Name)
		if d, stored := b.Deployment, p.around.bundle(ctx, b.Name); d != nil && stored != nil {
			b.AwaitsPins = awaitsPins(dep.repo.GitRepo, stored, m.Name, b.Offer.Origin, d.Spec.Grant)
		}
		// A commit cannot have changed a bundle of another GitRepo too. So if that one has stopped, what it runs counts.
		b.Stopped = dep.repo.Name != p.repo.Name && b.IsBehind() && p.isStopped(ctx, m, dep.repo, b)
		if waitsFor := holdsDependent(b, dep.entry, firstInstall); waitsFor != "" {
			p.obstacles = append(p.obstacles, b.AsObstacle())
			return waitsFor
		}
	}
	return ""
}

// holdsDependent says what a change to a bundle that depends on this one has to wait for, or returns "".
//
// Once an agent has reported on a dependency's grant, it can hold the dependent back by itself. That is left to it
// on a first install, where nothing runs yet, and if the dependency may be waiting for the dependent to give up an object.
func holdsDependent(b pruning.Peer, entry bundle.Dependency, firstInstall bool) string {
	d := b.Deployment
	if b.IsBehind() && !b.Stopped {
		return "its dependency " + b.Name + " to be updated"
	}
	if firstInstall || d == nil || d.Spec.Grant.Remove || b.Offer.Content == "" {
		return ""
	}
	state := lastState(d.Status)
	if state == api.OutOfSync && status.IsHeldBack(d) && status.IsDeployed(d.Status) {
		state = api.Ready // Only the hub's mark makes it OutOfSync.
	}
	mayNeedDependent := state == api.ErrApplied || status.WaitReason(d.Status) == api.WaitBundle || deletionWaits(d, d.Spec.Grant)
	if mayNeedDependent || depend.Accepts(entry, string(state)) {
		return ""
	}
	return "its dependency " + b.Name + ", which is " + string(state)
}
