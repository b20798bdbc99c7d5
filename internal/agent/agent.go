// Package agent is the loop: poll, render, plan, apply, watch, report.
//
// A poller turns each commit into a want for every bundle. A repository schedules one unit for each
// bundle, and holds what the units must know about each other. A unit reconciles its bundle
// whenever its want, one of its objects or something that it waits for changes.
package agent

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/internal/bundle"
	"github.com/plumbline-gitops/plumbline/internal/crds"
	"github.com/plumbline-gitops/plumbline/internal/diff"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/limits"
	"github.com/plumbline-gitops/plumbline/internal/metrics"
	"github.com/plumbline-gitops/plumbline/internal/upstream"
)

// Config says how an agent works.
type Config struct {
	REST *rest.Config
	// Namespace holds the agent's records, its GitRepos and their status.
	Namespace string
	CacheDir  string
	Cluster   bundle.Cluster
	// Repo is the one repository to serve. Without it, the agent serves the GitRepos in Namespace.
	Repo *FixedRepo
	// Hub, if set, says what to deploy instead, and gets the status.
	Hub *upstream.Config
	// Once makes one pass, and watches nothing.
	Once         bool
	PollInterval time.Duration
	GitTimeout   time.Duration
	Limits       limits.Set
	// RequestTimeout bounds one request to the API server. Zero means kube.DefaultTimeout.
	RequestTimeout time.Duration
	// Concurrency bounds the bundles that are applied at one time.
	Concurrency int
	People      diff.People
	// AllowedNamespaces, if not empty, confines the agent to them.
	AllowedNamespaces []string
	// RequireServiceAccount refuses a bundle that would act with the agent's own rights.
	RequireServiceAccount bool
	Log                   *slog.Logger
	// Metrics may be nil.
	Metrics *metrics.Set
}

// Agent serves repositories on one cluster.
type Agent struct {
	Config
	client *kube.Client
	// rendering and deploying bound the bundles in each of those phases, over all repositories.
	rendering, deploying semaphore

	mu sync.Mutex
	// caches holds one cache for each ServiceAccount that is impersonated, and the agent's own under "".
	caches map[string]*kube.Cache
}

// New returns an agent. It sends no request.
func New(config Config) (*Agent, error) {
	if config.Metrics == nil {
		config.Metrics = metrics.New()
	}
	config.REST = rest.CopyConfig(config.REST)
	config.REST.Wrap(config.Metrics.CountRequests)
	client, err := kube.NewClient(config.REST)
	if err != nil {
		return nil, err
	}
	client.Timeout, client.Confined = cmp.Or(config.RequestTimeout, client.Timeout), len(config.AllowedNamespaces) > 0
	return &Agent{
		Config: config, client: client, caches: map[string]*kube.Cache{},
		rendering: make(semaphore, runtime.GOMAXPROCS(0)+1), deploying: make(semaphore, max(1, config.Concurrency)),
	}, nil
}

// Prepare creates the agent's namespace and definitions if they are absent.
func (a *Agent) Prepare(ctx context.Context) error {
	if err := a.client.EnsureNamespace(ctx, a.Namespace); err != nil {
		return err
	}
	return crds.Ensure(ctx, a.client, "gitrepos", "bundledeployments")
}

// Run serves until ctx ends, or with Once for one pass. After a pass it returns an error if any
// repository or bundle has one. Drift is no error.
func (a *Agent) Run(ctx context.Context) error {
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
func (a *Agent) view(account string, changed func()) (*kube.View, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.caches[account] == nil {
		selector := kube.RepoLabel
		if a.Repo != nil {
			selector += "=" + kube.LabelValue(a.Repo.Name)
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
func (a *Agent) forgetCensus() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, cache := range a.caches {
		cache.Client().ForgetCensus()
	}
}

type semaphore chan struct{}

// with runs work while it holds a place.
func (s semaphore) with(ctx context.Context, work func() error) error {
	select {
	case s <- struct{}{}:
		defer func() { <-s }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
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
