// Package hub is the controller that manages many clusters: registration, targeting, rollouts and summaries.
//
// It reads each repository for its bundles and targets, and writes for each bundle and cluster a
// BundleDeployment that grants a commit. It stores no manifests in the API server, and holds no cluster's credentials.
package hub

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/semaphore"
	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/crds"
	"github.com/plumbline-gitops/plumbline/internal/daemon"
	"github.com/plumbline-gitops/plumbline/internal/hub/registry"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/limits"
	"github.com/plumbline-gitops/plumbline/internal/status/metrics"
)

// Config says how a hub works.
type Config struct {
	REST *rest.Config
	// Namespace is the hub's own. It holds the leader's Lease and the default webhook Secret.
	Namespace string
	// Shard chooses the GitRepos with that label. The main hub has none, and also looks after the clusters.
	Shard string
	// Concurrency is how many grants are written, and how many joins are answered, at once.
	Concurrency  int
	CacheDir     string
	PollInterval time.Duration
	GitTimeout   time.Duration
	Limits       limits.Set
	LeaderElect  bool
	Log          *slog.Logger
	Metrics      *metrics.Set
	// Registry is nil if the hub serves no artifacts.
	Registry *registry.Server
}

// Hub serves the GitRepos, Clusters and ClusterGroups of every namespace.
type Hub struct {
	Config
	// client reads from the cache, and server from the API server.
	client client.Client
	server client.Reader
	looks  *looks
	// fleets holds each namespace's last fleet.
	fleets table[fleet]
	// given holds, by cluster namespace and GitRepo, a digest of the credentials that are shared there.
	given table[string]
	// archive keeps the history.
	archive *archive
	*packing
	// writers has a place for each write that may be under way.
	writers *semaphore.Weighted
}

// Prepare creates the hub's namespace, its definitions and its authority for artifacts if they are absent.
func Prepare(ctx context.Context, c Config) error {
	client, err := kube.NewClient(c.REST)
	if err != nil {
		return err
	}
	if err := client.EnsureNamespace(ctx, c.Namespace); err != nil {
		return err
	}
	if c.Registry != nil {
		if err := c.Registry.Prepare(ctx); err != nil {
			return err
		}
	}
	return crds.Ensure(ctx, client, "gitrepos", "bundledeployments", "bundles", "clusters", "clustergroups", "clusterregistrations", "histories")
}

// Run works until ctx ends. With leader election only the leader writes, and Run fails when the lease
// is lost. started is called with a client that reads from the cache, which a replica that stands by has too.
func Run(ctx context.Context, c Config, started func(cached client.Client, server client.Reader)) error {
	c.REST = rest.CopyConfig(c.REST)
	c.REST.Wrap(c.Metrics.CountRequests)
	lease := &daemon.Lease{Config: rest.CopyConfig(c.REST), Namespace: c.Namespace, Name: strings.TrimSuffix("plumbline-hub-"+c.Shard, "-")}
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(api.AddToScheme, corev1.AddToScheme, rbacv1.AddToScheme, coordinationv1.AddToScheme, authenticationv1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return err
	}
	ours, err := labels.Parse(api.WorkspaceLabel)
	if err != nil {
		return err
	}
	share, err := c.shardSelector(ours, true)
	if err != nil {
		return err
	}
	var lock resourcelock.Interface
	if c.LeaderElect {
		if lock, err = lease.Lock(c.Log); err != nil {
			return err
		}
		c.REST.Wrap(lease.Fence)
	}
	log := logr.FromSlogHandler(libraryHandler{c.Log.Handler(), ctx.Err})
	ctrl.SetLogger(log)
	mgr, err := manager.New(c.REST, manager.Options{
		Scheme: scheme, Logger: log, Metrics: metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
		Cache: cache.Options{
			DefaultTransform: stripManagedFields,
			ByObject: map[client.Object]cache.ByObject{
				&api.BundleDeployment{}: {Label: share, Transform: slim}, &coordinationv1.Lease{}: {Label: ours},
			},
		},
		// The hub may read the Secrets that GitRepos name, but watches only single ones, for downstreamResources.
		Client:         client.Options{FieldOwner: kube.Manager, Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}, &corev1.Namespace{}, &corev1.ServiceAccount{}}}},
		LeaderElection: c.LeaderElect, LeaderElectionID: lease.Name, LeaderElectionResourceLockInterface: lock, LeaderElectionReleaseOnCancel: true,
		LeaseDuration: new(daemon.LeaseDuration), RenewDeadline: new(daemon.RenewDeadline), RetryPeriod: new(daemon.RetryPeriod),
	})
	if err != nil {
		return err
	}
	h := &Hub{Config: c, client: mgr.GetClient(), server: mgr.GetAPIReader(), looks: &looks{}, packing: newPacking(c), writers: semaphore.NewWeighted(int64(c.Concurrency))}
	if err := indexDeployments(ctx, mgr); err != nil {
		return err
	}
	parts := []func(manager.Manager) error{h.addArchive, h.addPoller, h.addBundles, h.addCorrections, h.addRepoStatus, h.addSharing, h.addClusters, h.addHandovers, h.addExpiry, h.addHeartbeats, h.addObserver}
	if c.Shard == "" {
		parts = append(parts, h.addGroups, h.addRegistrations)
	}
	for _, add := range parts {
		if err := add(mgr); err != nil {
			return fmt.Errorf("setting up the hub: %w", err)
		}
	}
	go func() {
		if mgr.GetCache().WaitForCacheSync(ctx) {
			started(h.client, h.server)
		}
	}()
	return mgr.Start(ctx)
}

// libraryHandler shows controller-runtime's routine messages only at the debug level. Once the hub
// is told to stop, all are routine: the library then calls a released Lease lost.
type libraryHandler struct {
	slog.Handler
	stopping func() error
}

func (h libraryHandler) Enabled(ctx context.Context, level slog.Level) bool {
	if level < slog.LevelWarn {
		level -= slog.LevelInfo - slog.LevelDebug
	}
	return h.Handler.Enabled(ctx, level)
}

func (h libraryHandler) Handle(ctx context.Context, record slog.Record) error {
	if h.stopping() != nil {
		if record.Level = min(record.Level, slog.LevelDebug); !h.Handler.Enabled(ctx, record.Level) {
			return nil
		}
	}
	return h.Handler.Handle(ctx, record)
}

func (h libraryHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return libraryHandler{h.Handler.WithAttrs(attrs), h.stopping}
}

func (h libraryHandler) WithGroup(name string) slog.Handler {
	return libraryHandler{h.Handler.WithGroup(name), h.stopping}
}
