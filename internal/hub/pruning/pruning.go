// Package pruning decides what a hub lets an agent delete. It has no memory and no clock.
package pruning

import (
	"slices"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
)

const (
	// OtherRepoPatience is how long a deletion waits for other GitRepos to be polled and to reach its cluster.
	OtherRepoPatience = 30 * time.Second
	// OtherShardPatience is how long it waits for those of another shard, whose progress this hub cannot see.
	OtherShardPatience = 5 * time.Second
	// firstPollRecheck is how soon it looks again at one whose first poll is under way.
	firstPollRecheck = 200 * time.Millisecond
)

// Deletion is a deletion that waits on one cluster, with what its own GitRepo has there.
type Deletion struct {
	// Outdated means that the bundle is to get another grant, which may want the objects again.
	Outdated bool
	// Undone holds the revisions that a rollback takes back, newest first.
	Undone []api.Revision
	// Siblings are the GitRepo's other bundles. Under a rollback their offers are those of the earlier commit.
	Siblings []Peer
}

// Obstacle is what a decision waits for. Its zero value is nothing.
type Obstacle struct {
	// WaitsFor completes the sentence "It is waiting for".
	WaitsFor string
	// Bundle names the Bundle whose progress may end the wait, and Until is when to look again in any case.
	Bundle string
	Until  time.Time
}

// Scope returns what the agent may delete, as far as the bundle's own GitRepo is concerned.
func (d Deletion) Scope() (api.PruneScope, Obstacle) {
	if d.Outdated {
		return api.PruneNothing, Obstacle{}
	}
	if len(d.Undone) > 0 {
		oldest := d.Undone[len(d.Undone)-1]
		if slices.ContainsFunc(d.Siblings, func(s Peer) bool { return s.mayHaveHadUnseenObjects(oldest) }) {
			return api.PruneNothing, Obstacle{}
		}
		return api.PruneUndoneOnly, Obstacle{}
	}
	for _, sibling := range d.Siblings {
		if sibling.IsBehind() {
			return api.PruneNothing, sibling.AsObstacle()
		}
	}
	return api.PruneAll, Obstacle{}
}

// OtherRepo is another GitRepo of the workspace, as one cluster's deletion sees it.
type OtherRepo struct {
	Name string
	// Foreign is set if another shard's hub serves it. Nothing else is known of it then.
	Foreign bool
	// Unread is set until its present spec has been tried, and Stale from then until a poll has ended
	// that began after the deletion became due.
	Unread, Stale bool
	// Bundles come from its last good scan.
	Bundles []Peer
}

// AwaitOtherRepos returns what a deletion that became due at some time still waits for in other GitRepos.
// They may be about to take the objects over, but none can hold the deletion for long.
func AwaitOtherRepos(repos []OtherRepo, due, now time.Time) Obstacle {
	deadline, shardDeadline := due.Add(OtherRepoPatience), due.Add(OtherShardPatience)
	if !now.Before(deadline) {
		return Obstacle{}
	}
	for _, repo := range repos {
		switch {
		case repo.Foreign && now.Before(shardDeadline):
			return Obstacle{WaitsFor: "GitRepo " + repo.Name + " of another shard", Until: shardDeadline}
		case repo.Unread: // Its first poll is under way, and wakes only its own bundles.
			return Obstacle{WaitsFor: "a poll of GitRepo " + repo.Name, Until: now.Add(firstPollRecheck)}
		case repo.Stale:
			return Obstacle{WaitsFor: "a poll of GitRepo " + repo.Name, Until: deadline}
		}
		if behind := repo.AwaitBundles(); behind.WaitsFor != "" {
			behind.Until = deadline
			return behind
		}
	}
	return Obstacle{}
}

// AwaitBundles returns the first bundle that is on its way to the cluster.
func (r OtherRepo) AwaitBundles() Obstacle {
	for _, b := range r.Bundles {
		if b.IsBehind() && !b.Stopped {
			return b.AsObstacle()
		}
	}
	return Obstacle{}
}

// Peer is another bundle, as it stands on one cluster.
type Peer struct {
	Name  string
	Offer grant.Offer
	// Deployment is nil if its GitRepo has none of that name there.
	Deployment *api.BundleDeployment
	// Stopped means that no grant is to be expected soon: it is broken, paused, stalled or rolled back.
	Stopped bool
	// AwaitsPins means that its downloads have been resolved again, or are about to be, and its grant lacks the result.
	AwaitsPins bool
	History    []api.Revision
}

// IsBehind reports whether the cluster's agent has yet to learn which objects the bundle wants.
func (b Peer) IsBehind() bool {
	d := b.Deployment
	installed := d != nil && !d.Spec.Grant.Remove
	switch {
	case b.Offer.Doubt != "":
		return b.Offer.Targeted || installed
	case b.Offer.Content == "":
		return false
	case !installed, b.AwaitsPins:
		return true
	}
	g := d.Spec.Grant
	return !b.Offer.Gives(g) || !d.Status.Issued.Equal(&g.Issued)
}

// AsObstacle returns the wait for this bundle.
func (b Peer) AsObstacle() Obstacle {
	return Obstacle{WaitsFor: "bundle " + b.Name, Bundle: b.Name}
}
