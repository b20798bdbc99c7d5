package cli

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/daemon"
	"github.com/plumbline-gitops/plumbline/internal/hub"
	"github.com/plumbline-gitops/plumbline/internal/hub/webhook"
	"github.com/plumbline-gitops/plumbline/internal/status/metrics"
	"github.com/plumbline-gitops/plumbline/internal/ui"
)

type hubFlags struct {
	connection            connection
	logging               logging
	rate                  rateFlags
	config                hub.Config
	listen, metricsListen string
	artifacts             artifactFlags
}

func newHubCommand() *cobra.Command {
	var f hubFlags
	cmd := &cobra.Command{
		Use:   "hub",
		Short: "Roll repositories out over many clusters, and gather their status",
		Long: `The hub is a controller on any Kubernetes API server. It serves the GitRepos, Clusters and
ClusterGroups of every namespace: a GitRepo goes to the Clusters in its own namespace.

It creates its namespace and its resource definitions if they are absent. Clusters join with
'plumbline cluster add'.`,
		Example: `  plumbline hub --listen :8080`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.listen, "listen", "", "address that serves the web page, push webhooks at /webhook, /healthz, /readyz and /metrics (default: none)")
	flags.StringVar(&f.metricsListen, "metrics-listen", "", "address that serves /metrics instead")
	f.artifacts.addFlags(flags)
	flags.BoolVar(&f.config.LeaderElect, "leader-elect", true, "work only while holding a Lease; two working hubs could exceed a rollout's budget")
	flags.StringVar(&f.config.Shard, "shard", "", "serve only the GitRepos whose label "+api.ShardLabel+" has this value (default: those without it, and the clusters)")
	flags.IntVar(&f.config.Concurrency, "concurrency", 16, "grants to write, and joins to answer, at once")
	f.rate.addFlags(flags)
	flags.DurationVar(&f.config.PollInterval, "poll-interval", gitsource.DefaultInterval, "time between two looks at a repository")
	flags.DurationVar(&f.config.GitTimeout, "git-timeout", 2*time.Minute, "time that one look may take, its download included")
	flags.StringVar(&f.config.CacheDir, "cache-dir", "", "folder for downloads, which may be emptied at any time (default: in the user's cache folder)")
	f.config.Limits.AddFlags(flags)
	f.config.Limits.Web.AddWebhookFlags(flags)
	f.connection.addFlags(flags)
	f.logging.addFlags(flags)
	return cmd
}

func (f *hubFlags) run(cmd *cobra.Command) (err error) {
	config := f.config
	config.Metrics = metrics.New()
	if config.PollInterval <= 0 || config.GitTimeout <= 0 || config.Concurrency <= 0 {
		return errors.New("--poll-interval, --git-timeout and --concurrency must be positive")
	}
	if config.Shard != "" && len(validation.IsDNS1123Label(config.Shard)) > 0 {
		return errors.New("--shard must be at most 63 lower-case letters, digits and '-', with no '-' at either end")
	}
	config.Namespace, config.CacheDir = f.connection.namespace, cmp.Or(config.CacheDir, defaultCacheDir())
	if config.Log, err = f.logging.logger(cmd.ErrOrStderr()); err != nil {
		return err
	}
	if config.REST, err = f.connection.config(); err != nil {
		return err
	}
	others, err := f.artifacts.setUp(&config)
	if err != nil {
		return err
	}
	var hooks lateHandler
	routes := http.NewServeMux()
	routes.Handle("/webhook", &hooks)
	routes.Handle("/", ui.Handler(cmd.Context(), ui.Config{REST: config.REST, Namespace: config.Namespace, Limits: config.Limits.Web, Log: config.Log}))
	config.REST = rest.CopyConfig(config.REST) // The page's visitors do not use up the hub's rate.
	if err := f.rate.limit(config.REST); err != nil {
		return err
	}
	return daemon.Daemon{
		Log: config.Log, Listen: f.listen, Metrics: config.Metrics.Handler(), MetricsListen: f.metricsListen, Handler: routes, Others: others,
		Prepare: func(ctx context.Context) error { return hub.Prepare(ctx, config) },
		Work: func(ctx context.Context) error {
			return hub.Run(ctx, config, func(cached client.Client, server client.Reader) {
				hooks.handler.Store(new(webhook.Handler(cached, server, config.Namespace, config.Limits.Web, config.Log)))
			})
		},
	}.Run(cmd.Context())
}

// lateHandler asks callers to come back until it has a handler.
type lateHandler struct{ handler atomic.Pointer[http.Handler] }

func (l *lateHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if handler := l.handler.Load(); handler != nil {
		(*handler).ServeHTTP(w, r)
		return
	}
	http.Error(w, "the hub is starting", http.StatusServiceUnavailable)
}
