// Package agent is the loop: poll, render, plan, apply, watch, report. Run runs it, and Preview says
// what it would do with a commit. A program that calls either should call bundle.UseWorkers first.
//
// A poller turns each commit into a want for every bundle. A repository schedules one unit for each
// bundle, and holds what the units must know about each other. A unit reconciles its bundle
// whenever its want, one of its objects or something that it waits for changes.
package agent

import (
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/transport"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/crds"
	"github.com/plumbline-gitops/plumbline/internal/daemon"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
	"github.com/plumbline-gitops/plumbline/internal/status/metrics"
)

// Run serves until ctx ends, and then returns nil. It creates the agent's namespace and resource
// definitions if they are absent. With Once it makes one pass instead, and returns an error if any
// repository or bundle has one. Drift is no error.
func Run(ctx context.Context, config Config) error {
	var lease *daemon.Lease
	if config.LeaderElect && !config.Once {
		lease = &daemon.Lease{Config: config.REST, Namespace: config.Namespace, Name: "plumbline-agent"}
		if config.Repo != nil {
			lease.Name += "." + config.Repo.Name
		}
	}
	a, err := newAgent(config, lease.Fence)
	if err != nil {
		return err
	}
	if a.Once {
		if err := a.prepare(ctx); err != nil {
			return err
		}
		return a.work(ctx)
	}
	d := daemon.Daemon{
		Log: a.Log, Listen: a.Listen, Handler: a.Handler, Metrics: a.Metrics.Handler(), MetricsListen: a.MetricsListen,
		Prepare: a.prepare, Work: a.work, Lease: lease,
	}
	return d.Run(ctx)
}

// agent serves repositories on one cluster.
type agent struct {
	Config
	Metrics *metrics.Set
	client  *kube.Client
	remotes *poll.Pool
	// rendering and deploying bound the bundles in each of those phases, over all repositories.
	rendering, deploying *semaphore.Weighted

	mu sync.Mutex
	// caches holds one cache for each ServiceAccount that is impersonated, and the agent's own under "".
	caches map[string]*kube.Cache
}

// newAgent sends no request. Those of the agent will all pass guard, which may be nil.
func newAgent(config Config, guard transport.WrapperFunc) (*agent, error) {
	config, err := config.completed()
	if err != nil {
		return nil, err
	}
	counters := metrics.New()
	config.REST.Wrap(guard)
	config.REST.Wrap(counters.CountRequests)
	client, err := kube.NewClient(config.REST)
	if err != nil {
		return nil, err
	}
	client.Timeout, client.Confined = config.RequestTimeout, len(config.AllowedNamespaces) > 0
	return &agent{
		Config: config, Metrics: counters, client: client, remotes: newPool(config), caches: map[string]*kube.Cache{},
		rendering: semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0) + 1)), deploying: semaphore.NewWeighted(int64(max(1, config.Concurrency))),
	}, nil
}

// prepare creates the agent's namespace and definitions if they are absent.
func (a *agent) prepare(ctx context.Context) error {
	if err := a.client.EnsureNamespace(ctx, a.Namespace); err != nil {
		return err
	}
	return crds.Ensure(ctx, a.client, "gitrepos", "bundledeployments")
}

func (a *agent) work(ctx context.Context) error {
	switch {
	case a.Hub != nil:
		return a.serveHub(ctx)
	case a.Repo != nil:
		return a.serveFixed(ctx)
	}
	return a.serveGitRepos(ctx)
}

// view returns a view with the rights of a ServiceAccount in the agent's namespace, or with the
// agent's own for "". Its watches end when it is closed.
func (a *agent) view(account string, changed func()) (*kube.View, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.caches[account] == nil {
		selector := object.RepoLabel
		if a.Repo != nil {
			selector += "=" + object.LabelValue(a.Repo.Name)
		}
		parsed, err := labels.Parse(selector)
		if err != nil {
			return nil, err
		}
		client := a.client
		if account != "" {
			if client, err = client.As(a.Namespace, account); err != nil {
				return nil, err
			}
		}
		a.caches[account] = kube.NewCache(client, kube.CacheOptions{Selector: parsed, Watch: !a.Once, PerNamespace: account != "" || len(a.AllowedNamespaces) > 0})
	}
	if a.Once {
		changed = func() {}
	}
	return a.caches[account].View(changed), nil
}

// forgetCensus makes a new commit look at the cluster as it is now.
func (a *agent) forgetCensus() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, cache := range a.caches {
		cache.Client().ForgetCensus()
	}
}

// render renders a deployment as soon as a place is free.
func (a *agent) render(ctx context.Context, d *bundle.Deployment, env bundle.Env) (*bundle.Rendered, error) {
	if err := a.rendering.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer a.rendering.Release(1)
	return d.Render(ctx, env)
}

// signal tells one listener that something has happened, however often.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}
