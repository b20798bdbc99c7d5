// Package agent is the loop: poll, render, plan, apply, watch, report. Run runs it, and Preview says
// what it would do with a commit. A program that calls either should call bundle.UseWorkers first.
//
// This package is the shell around the pure decisions of internal/core. A poller, or under a hub a
// follower, gives each bundle an assignment. The scheduler gives the bundle's worker a turn whenever
// its assignment, one of its objects or something that it waits for changes. In a turn the worker asks
// core for steps, and has internal/apply carry them out.
package agent

import (
	"context"
	"net/http"
	"runtime"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/transport"

	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/crds"
	"github.com/plumbline-gitops/plumbline/internal/daemon"
	"github.com/plumbline-gitops/plumbline/internal/delay"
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
	Metrics   *metrics.Set
	client    *kube.Client
	cluster   *apply.Cluster
	remotes   *poll.Pool
	scheduler *scheduler
	// rendering and applying bound the bundles in each of those phases, over all repositories.
	rendering, applying *slots
	// world is nil except in a preview.
	world *apply.World
	// firstPolls counts the repositories of a single pass that have yet to make their assignments.
	firstPolls sync.WaitGroup
	// selector matches the objects that the agent deploys.
	selector labels.Selector

	mu sync.Mutex
	// caches holds one cache for each ServiceAccount that is impersonated, and the agent's own under "".
	caches map[string]*kube.Cache
	// credentials holds the Secrets that each repository is read with.
	credentials map[string][]object.ID
}

// retryWait is the wait after a failure.
var retryWait = delay.Backoff{First: time.Second, Limit: time.Minute, Jitter: 0.1}

// newAgent sends no request. Those of the agent will all pass guard, which may be nil.
func newAgent(config Config, guard transport.WrapperFunc) (*agent, error) {
	config, err := config.completed()
	if err != nil {
		return nil, err
	}
	counters := metrics.New()
	config.REST.Wrap(guard)
	config.REST.Wrap(counters.CountRequests)
	config.REST.Wrap(func(next http.RoundTripper) http.RoundTripper { return noteAnswers{next} })
	client, err := kube.NewClient(config.REST)
	if err != nil {
		return nil, err
	}
	client.Timeout = config.RequestTimeout
	client.Confined = len(config.AllowedNamespaces) > 0
	a := &agent{
		Config: config, Metrics: counters, client: client, remotes: newPool(config),
		rendering: newSlots(runtime.GOMAXPROCS(0) + 1), applying: newSlots(config.Concurrency),
		caches: map[string]*kube.Cache{}, credentials: map[string][]object.ID{},
	}
	selector := object.RepoLabel
	if a.Repo != nil {
		selector += "=" + object.LabelValue(a.Repo.Name)
	}
	if a.selector, err = labels.Parse(selector); err != nil {
		return nil, err
	}
	a.caches[""] = a.newCache(client, client.Confined)
	a.cluster = &apply.Cluster{
		Client: client, View: a.view, Watching: !a.Once, People: a.People, Confinement: a.AllowedNamespaces, Credentials: a.allCredentials,
	}
	return a, nil
}

// prepare creates the agent's namespace and definitions if they are absent.
func (a *agent) prepare(ctx context.Context) error {
	if err := a.client.EnsureNamespace(ctx, a.Namespace); err != nil {
		return err
	}
	return crds.Ensure(ctx, a.client, "gitrepos", "bundledeployments", "histories")
}

func (a *agent) work(ctx context.Context) error {
	a.scheduler = newScheduler()
	defer a.scheduler.queue.ShutDown()
	go a.scheduler.run()
	if a.Hub != nil {
		return a.serveHub(ctx)
	}
	if !a.Once {
		var beating sync.WaitGroup
		defer beating.Wait()
		beating.Go(func() { a.keepBeating(ctx) })
	}
	if a.Repo != nil {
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
		client, err := a.client.As(a.Namespace, account)
		if err != nil {
			return nil, err
		}
		a.caches[account] = a.newCache(client, true)
	}
	if a.Once {
		changed = func() {}
	}
	return a.caches[account].View(changed), nil
}

// ownView returns a view with the agent's own rights.
func (a *agent) ownView(changed func()) *kube.View {
	view, _ := a.view("", changed) // That cache exists from the start.
	return view
}

func (a *agent) newCache(client *kube.Client, perNamespace bool) *kube.Cache {
	return kube.NewCache(client, kube.CacheOptions{Selector: a.selector, Watch: !a.Once, PerNamespace: perNamespace})
}

// forgetCensus makes a new commit look at the cluster as it is now.
func (a *agent) forgetCensus() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, cache := range a.caches {
		cache.Client().ForgetCensus()
	}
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
