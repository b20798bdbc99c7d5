package hub

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// bundles rolls each Bundle out.
type bundles struct {
	*Hub
	memories table[*memory]
	pace     pace[api.BundleStatus]
	waits    waits
	// listings holds each namespace's last listing of its Clusters.
	listings table[listing]
	// sources watches, each by its name, the objects that downstreamResources copies.
	sources *kube.Cache
	// started returns when this hub began to work.
	started func() time.Time
}

// memory is what one Bundle's reconciles tell the next. Losing it exceeds no budget.
type memory struct {
	ledger
	// same is a commit at which the bundle is known to be as it is at sameAs.
	same, sameAs string
	// replaced is the Bundle's version before the last write of its status.
	replaced string
	// healthChanges holds, by namespace, the last change to each deployment's availability.
	healthChanges map[string]healthChange
	// sources rings the Bundle when one of its downstreamResources changes.
	sources *kube.View
	// due holds, by cluster, the deletions that wait for other GitRepos.
	due map[string]dueDeletion
	// offers holds what the versions that are wanted or granted stand for.
	offers   map[string]grant.Offer
	resolver resolver
	packJobs packJobs
}

func newMemory() *memory {
	return &memory{
		ledger: ledger{written: map[string]*api.BundleDeployment{}}, healthChanges: map[string]healthChange{}, offers: map[string]grant.Offer{},
	}
}

func (h *Hub) addBundles(mgr manager.Manager) error {
	r := &bundles{Hub: h, started: sync.OnceValue(time.Now), pace: pace[api.BundleStatus]{perCluster: sumRest, news: bundleNews}}
	direct, err := kube.NewClient(h.REST)
	if err != nil {
		return err
	}
	r.sources = kube.NewCache(direct, kube.CacheOptions{Watch: true})
	// A change to a cluster costs a pass for every bundle, so a larger fleet gathers them for longer.
	later := func(object client.Object) time.Duration { return gather + h.rest(object.GetNamespace(), sumRest) }
	all := affectsAfter(later, func(ctx context.Context, object client.Object) []key {
		return h.keysIn(ctx, &api.BundleList{}, object.GetNamespace())
	})
	described := predicate.Or(predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	agentChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, now := member{Cluster: e.ObjectOld.(*api.Cluster)}, member{Cluster: e.ObjectNew.(*api.Cluster)}
		_, was := before.online()
		_, is := now.online()
		return was != is || before.Status.Agent.Level != now.Status.Agent.Level
	}}
	return newController(mgr, "bundles", 4).
		For(&api.Bundle{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(h.looks.bundles.source()).
		Watches(&api.BundleDeployment{}, affects(bundleOfDeployment)).
		Watches(&api.BundleDeployment{}, affects(r.waits.forDeployment)).
		Watches(&api.Bundle{}, affects(r.waits.forBundle)).
		Watches(&api.Cluster{}, all, builder.WithPredicates(predicate.Or(described, agentChanged))).
		Watches(&api.ClusterGroup{}, all, builder.WithPredicates(described)).
		Watches(&api.GitRepo{}, affects(h.copyingBeside), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&api.GitRepo{}, affects(h.bundleKeysOf), builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}))).
		Complete(reconciler(r.reconcile))
}

func (h *Hub) bundleKeysOf(ctx context.Context, repo client.Object) (keys []key) {
	bundles, _ := h.bundlesOf(ctx, client.ObjectKeyFromObject(repo)) // Before the cache is ready, each Bundle is queued anyway.
	for i := range bundles {
		keys = append(keys, client.ObjectKeyFromObject(&bundles[i]))
	}
	return keys
}

// bundleNews keeps every decision, and leaves out the counts.
func bundleNews(s api.BundleStatus) api.BundleStatus {
	s.Summary, s.Conditions, s.Display = api.Summary{}, nil, api.Display{State: s.Display.State, Held: s.Display.Held}
	s.Undeployed = nil
	s.Rollout = api.RolloutStatus{Phase: s.Rollout.Phase, Commit: s.Rollout.Commit}
	return s
}

func (r *bundles) forget(k key) {
	if m := r.memories.get(k); m != nil {
		m.resolver.keep(nil)
		m.sources.Close()
	}
	r.memories.drop(k)
	r.waits.set(k, nil)
	r.looks.handled.drop(k)
	r.pace.until.drop(k)
}

func (r *bundles) reconcile(ctx context.Context, k key) (time.Duration, error) {
	b := &api.Bundle{}
	if found, err := r.get(ctx, k, b); !found {
		r.forget(k)
		return 0, err
	}
	repoKey := key{Namespace: k.Namespace, Name: b.Spec.Repo}
	repo, err := r.servedRepo(ctx, repoKey)
	if repo == nil {
		r.forget(k)
		return 0, err // Without its GitRepo a bundle is left as it is. Only an instruction removes.
	}
	m := r.memories.get(k)
	if m == nil {
		m = newMemory()
		m.sources = r.sources.View(func() { r.looks.bundles.ring(k) })
		m.resolver.ring = func() { r.looks.bundles.ring(k) }
		r.memories.set(k, m)
	}
	if !r.owns(b) || m.strays {
		if adopted, err := r.adopt(ctx, b, &m.ledger); !adopted || err != nil {
			return time.Second, client.IgnoreNotFound(err)
		}
		m.strays = false
	}
	p := &pass{
		bundle: b, repo: repo, look: r.looks.current(repo), memory: m, around: cachedWorkspace{r.Hub, k.Namespace}, needs: grant.Needs,
		started: r.started(), now: time.Now().Truncate(time.Microsecond), status: *b.Status.DeepCopy(), delivery: delivery{depot: r.Hub},
	}
	if p.fleet, err = r.fleetOf(ctx, k.Namespace); err != nil {
		return 0, err
	}
	if p.deployed, err = m.load(ctx, r.Hub, k); errors.Is(err, errStrays) {
		return gather, nil
	} else if err != nil {
		return 0, err
	}
	maps.DeleteFunc(m.healthChanges, func(namespace string, _ healthChange) bool { return p.deployed[namespace] == nil })
	if p.copies, err = r.copiesFor(ctx, repo, m.sources.OwnNamed); err != nil {
		return 0, err
	}
	undecided := p.decide(ctx)
	m.sources.Sweep()
	m.due = p.due
	obstructed := r.await(k, p)
	if len(p.changes) > 0 {
		if current, err := r.isCurrent(ctx, p); !current {
			return gather, client.IgnoreNotFound(err)
		}
	}
	if p.gone && len(p.changes) == 0 {
		// A move that was undone halfway may have left deployments under another shard's label.
		if foreign, err := r.foreignDeployments(ctx, b); err != nil || len(foreign.Items) > 0 {
			m.strays = true
			return gather, err
		}
		return 0, client.IgnoreNotFound(r.client.Delete(ctx, b, client.Preconditions{ResourceVersion: &b.ResourceVersion}))
	}

	// The status comes first: a decision to roll back is stored before any cluster acts on it.
	r.logProgress(k, b.Status, p.status)
	cached := b.ResourceVersion
	rest, err := r.pace.set(ctx, r.Hub, b, &b.Status, p.status)
	if err != nil {
		return 0, client.IgnoreNotFound(err)
	}
	again := sooner(sooner(rest, obstructed), until(p.recheck))
	if b.ResourceVersion != cached {
		m.replaced = cached
	} else if m.replaced == cached { // The status was compared with an old one, and the arrival of the last brings no pass.
		again = sooner(again, gather)
	}
	if p.look != nil && rest == 0 {
		last := r.looks.handled.get(k)
		if r.looks.handled.set(k, &handling{p.look.head, p.status}); last == nil || last.head != p.look.head || !equality.Semantic.DeepEqual(last.status, p.status) {
			r.looks.repos.ring(repoKey)
		}
	}
	unwritten := m.write(ctx, r.Hub, b, p.changes)
	return again, errors.Join(unwritten, r.carry(ctx, p), undecided)
}

// isCurrent asks the API server, so that no grant follows from a stale history or overtakes a pause.
func (r *bundles) isCurrent(ctx context.Context, p *pass) (bool, error) {
	b, repo := p.bundle, p.repo
	freshBundle, freshRepo := &api.Bundle{}, &api.GitRepo{}
	if err := r.server.Get(ctx, client.ObjectKeyFromObject(repo), freshRepo); err != nil || freshRepo.Generation != repo.Generation {
		return false, err
	}
	if err := r.server.Get(ctx, client.ObjectKeyFromObject(b), freshBundle); err != nil || freshBundle.ResourceVersion != b.ResourceVersion {
		return false, err
	}
	return r.clustersAreCurrent(ctx, p)
}

func (r *bundles) logProgress(k key, before, now api.BundleStatus) {
	if before.Rollout.Phase != now.Rollout.Phase || before.Rollout.Commit != now.Rollout.Commit {
		r.Log.Info("rollout", "bundle", k.String(), "commit", status.Abbreviate(now.Rollout.Commit), "phase", now.Rollout.Phase, "waitingFor", now.Rollout.WaitingFor)
	}
}
