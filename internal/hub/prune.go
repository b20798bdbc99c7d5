package hub

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/pruning"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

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
	scope, hindrance := p.deletionOn(ctx, m, g).Scope()
	if scope == api.PruneAll && g.MayPrune != api.PruneAll {
		if hindrance = p.awaitOtherRepos(ctx, m, g); hindrance.WaitsFor != "" {
			scope = api.PruneNothing
		}
	}
	if hindrance.WaitsFor != "" {
		hindrance.WaitsFor = fmt.Sprintf("%s, which may want objects that are to be deleted on %s", hindrance.WaitsFor, m.Name)
		p.obstacles = append(p.obstacles, hindrance)
	}
	return scope
}

func (p *pass) deletionOn(ctx context.Context, m member, g *api.Grant) pruning.Deletion {
	if p.look.uninstall {
		return pruning.Deletion{Outdated: !g.Remove}
	}
	head, from := p.look.head, p.sourceOf(m)
	version, wanted := p.wanted[m.Name]
	current := wanted && !g.Remove && g.Version == version || !wanted && g.Remove
	inDoubt := head.Bundles[p.bundle.Name] == nil && head.Holds(p.bundle.Name, p.status.Path).Doubt() != nil
	if !current || inDoubt || from == nil {
		return pruning.Deletion{Outdated: true}
	}
	d := pruning.Deletion{Siblings: p.peersOn(ctx, m, p.repo, from)}
	if from != head {
		d.Undone = pruning.RevisionsAfter(p.status.History, from.seen)
		d.Siblings = p.withHistories(ctx, m, from, d.Siblings)
		d.Outdated = len(d.Undone) == 0
	}
	return d
}

// awaitOtherRepos starts or continues the wait for other GitRepos, and asks for the polls that it needs.
func (p *pass) awaitOtherRepos(ctx context.Context, m member, g *api.Grant) pruning.Obstacle {
	due := p.memory.due[m.Name]
	if !due.issued.Equal(&g.Issued) {
		due = dueDeletion{issued: g.Issued, since: p.now}
	}
	repos, err := p.otherReposOn(ctx, m, due.since)
	if err != nil {
		return pruning.Obstacle{WaitsFor: "a list of the other GitRepos", Until: p.now.Add(time.Second)}
	}
	// An offline cluster is granted nothing, so the time of a bundle that is behind there does not run.
	// Only a deleted GitRepo does not wait for the cluster to return.
	if _, online := m.online(); !online && !p.look.uninstall {
		for _, repo := range repos {
			if behind := repo.AwaitBundles(); behind.WaitsFor != "" {
				return behind
			}
		}
	}
	p.due[m.Name] = due
	for _, repo := range repos {
		if repo.Stale && due.since.After(p.polls[repo.Name]) {
			p.polls[repo.Name] = due.since
		}
	}
	return pruning.AwaitOtherRepos(repos, due.since, p.now)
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
		r.WaitingFor = status.Text(strings.TrimPrefix(r.WaitingFor+"; "+p.obstacles[known].WaitsFor, "; "))
	}
}
