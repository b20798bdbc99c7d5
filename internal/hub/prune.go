package hub

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

const (
	// otherRepoPatience is how long a deletion waits for other GitRepos to be polled and to reach its cluster.
	otherRepoPatience = 30 * time.Second
	// otherShardPatience is how long it waits for those of another shard, whose progress this hub cannot see.
	otherShardPatience = 5 * time.Second
)

// deletion is a deletion that waits on one cluster, with what its own GitRepo has there.
type deletion struct {
	// outdated means that the bundle is to get another grant, which may want the objects again.
	outdated bool
	// undone holds the revisions that a rollback takes back, newest first.
	undone []api.Revision
	// siblings are the GitRepo's other bundles. Under a rollback their offers are those of the earlier commit.
	siblings []peer
}

// obstacle is what a decision waits for. Its zero value is nothing.
type obstacle struct {
	// waitsFor completes the sentence "It is waiting for".
	waitsFor string
	// bundle names the Bundle whose progress may end the wait, and until is when to look again in any case.
	bundle string
	until  time.Time
}

// scope returns what the agent may delete, as far as the bundle's own GitRepo is concerned.
func (d deletion) scope() (api.PruneScope, obstacle) {
	if d.outdated {
		return api.PruneNothing, obstacle{}
	}
	if len(d.undone) > 0 {
		oldest := d.undone[len(d.undone)-1]
		if slices.ContainsFunc(d.siblings, func(s peer) bool { return s.mayHaveHadUnseenObjects(oldest) }) {
			return api.PruneNothing, obstacle{}
		}
		return api.PruneUndoneOnly, obstacle{}
	}
	for _, sibling := range d.siblings {
		if sibling.isBehind() {
			return api.PruneNothing, sibling.asObstacle()
		}
	}
	return api.PruneAll, obstacle{}
}

// otherRepo is another GitRepo of the workspace, as one cluster's deletion sees it.
type otherRepo struct {
	name string
	// foreign is set if another shard's hub serves it. Nothing else is known of it then.
	foreign bool
	// unread is set until its present spec has been tried, and stale from then until a poll has ended
	// that began after the deletion became due.
	unread, stale bool
	// bundles come from its last good scan.
	bundles []peer
}

// awaitOtherRepos returns what a deletion that became due at some time still waits for in other GitRepos.
// They may be about to take the objects over, but none can hold the deletion for long.
func awaitOtherRepos(repos []otherRepo, due, now time.Time) obstacle {
	deadline, shardDeadline := due.Add(otherRepoPatience), due.Add(otherShardPatience)
	if !now.Before(deadline) {
		return obstacle{}
	}
	for _, repo := range repos {
		switch {
		case repo.foreign && now.Before(shardDeadline):
			return obstacle{waitsFor: "GitRepo " + repo.name + " of another shard", until: shardDeadline}
		case repo.unread: // Its first poll is under way, and wakes only its own bundles.
			return obstacle{waitsFor: "a poll of GitRepo " + repo.name, until: now.Add(2 * gather)}
		case repo.stale:
			return obstacle{waitsFor: "a poll of GitRepo " + repo.name, until: deadline}
		}
		if behind := repo.awaitBundles(); behind.waitsFor != "" {
			behind.until = deadline
			return behind
		}
	}
	return obstacle{}
}

// awaitBundles returns the first bundle that is on its way to the cluster.
func (r otherRepo) awaitBundles() obstacle {
	for _, b := range r.bundles {
		if b.isBehind() && !b.stopped {
			return b.asObstacle()
		}
	}
	return obstacle{}
}

// deletionWaits reports whether an agent has something to delete under a grant. d may be nil, or hold an earlier grant.
func deletionWaits(d *api.BundleDeployment, g *api.Grant) bool {
	answered := d != nil && d.Status.Issued.Equal(&g.Issued)
	if g.Remove {
		return !answered || !d.Status.Removed
	}
	return answered && slices.ContainsFunc(d.Status.RetainedStatus, isWaiting)
}

// dueDeletion is since when a deletion under one grant has waited for other GitRepos alone.
type dueDeletion struct {
	issued metav1.MicroTime
	since  time.Time
}

// mayPrune returns the scope that a cluster's grant should have. While no deletion waits, and while
// git has not been read, that is the scope which it has.
func (p *pass) mayPrune(ctx context.Context, m member, g *api.Grant) api.PruneScope {
	known := p.look != nil && (p.look.uninstall || p.look.head != nil)
	if !known || !deletionWaits(p.deployed[m.Status.Namespace], g) {
		return g.MayPrune
	}
	scope, hindrance := p.deletionOn(ctx, m, g).scope()
	if scope == api.PruneAll && g.MayPrune != api.PruneAll {
		if hindrance = p.awaitOtherRepos(ctx, m, g); hindrance.waitsFor != "" {
			scope = api.PruneNothing
		}
	}
	if hindrance.waitsFor != "" {
		hindrance.waitsFor = fmt.Sprintf("%s, which may want objects that are to be deleted on %s", hindrance.waitsFor, m.Name)
		p.obstacles = append(p.obstacles, hindrance)
	}
	return scope
}

func (p *pass) deletionOn(ctx context.Context, m member, g *api.Grant) deletion {
	if p.look.uninstall {
		return deletion{outdated: !g.Remove}
	}
	head := p.look.head
	version, wanted := p.wanted[m.Name]
	current := wanted && !g.Remove && g.Version == version || !wanted && g.Remove
	inDoubt := head.Bundles[p.bundle.Name] == nil && head.Holds(p.bundle.Name, p.status.Path).Doubt() != nil
	if !current || inDoubt || p.from == nil {
		return deletion{outdated: true}
	}
	d := deletion{siblings: p.peersOn(ctx, m, p.repo, p.from)}
	if p.from != head {
		d.undone = revisionsAfter(p.status.History, p.from.seen)
		d.siblings = p.withHistories(ctx, m, d.siblings)
		d.outdated = len(d.undone) == 0
	}
	return d
}

// awaitOtherRepos starts or continues the wait for other GitRepos, and asks for the polls that it needs.
func (p *pass) awaitOtherRepos(ctx context.Context, m member, g *api.Grant) obstacle {
	due := p.memory.due[m.Name]
	if !due.issued.Equal(&g.Issued) {
		due = dueDeletion{issued: g.Issued, since: p.now}
	}
	repos, err := p.otherReposOn(ctx, m, due.since)
	if err != nil {
		return obstacle{waitsFor: "a list of the other GitRepos", until: p.now.Add(time.Second)}
	}
	// An offline cluster is granted nothing, so the time of a bundle that is behind there does not run.
	// Only a deleted GitRepo does not wait for the cluster to return.
	if _, online := m.online(); !online && !p.look.uninstall {
		for _, repo := range repos {
			if behind := repo.awaitBundles(); behind.waitsFor != "" {
				return behind
			}
		}
	}
	p.due[m.Name] = due
	for _, repo := range repos {
		if repo.stale && due.since.After(p.polls[repo.name]) {
			p.polls[repo.name] = due.since
		}
	}
	return awaitOtherRepos(repos, due.since, p.now)
}

// permit gives each grant, new or standing, its scope of pruning. A Bundle stays until every removal
// is allowed and not paused, because nothing else could change its grant.
func (p *pass) permit(ctx context.Context) {
	known := len(p.obstacles)
	planned := map[string]*api.Grant{}
	for _, c := range p.changes {
		planned[c.cluster.Name] = c.grant
	}
	for _, m := range p.fleet.members {
		d, g := p.deployed[m.Status.Namespace], planned[m.Name]
		switch {
		case g != nil:
			g.MayPrune = p.mayPrune(ctx, m, g)
		case d == nil || d.Spec.Repo != p.repo.Name:
			continue
		default:
			g = d.Spec.Grant
			if scope := p.mayPrune(ctx, m, g); scope != g.MayPrune {
				g = g.DeepCopy()
				g.MayPrune = scope
				p.changes = append(p.changes, change{cluster: m, existing: d, grant: g})
			}
		}
		if g.Paused || g.MayPrune != api.PruneAll && deletionWaits(d, g) {
			p.gone = false
		}
	}
	if r := &p.status.Rollout; len(p.obstacles) > known {
		r.WaitingFor = status.Text(strings.TrimPrefix(r.WaitingFor+"; "+p.obstacles[known].waitsFor, "; "))
	}
}
