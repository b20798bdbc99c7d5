package cli

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/plumbline-gitops/plumbline/agent"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/limits"
	"github.com/plumbline-gitops/plumbline/internal/ui"
)

type agentFlags struct {
	connection connection
	logging    logging
	rate       rateFlags
	repo       repoFlags
	cluster    clusterFlags
	hub        joinFlags
	config     agent.Config
	people     []string
	limits     limits.Set
}

func newAgentCommand() *cobra.Command {
	var f agentFlags
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Deploy repositories to this cluster, and watch them for drift",
		Long: `The agent polls git, applies what has changed, watches the live objects and reports their state.

With --repo it serves that repository alone. With --hub-url it deploys what that hub grants it.
Otherwise it serves the GitRepo objects in its namespace.
It creates that namespace and its own resource definitions if they are absent.

With --once it makes one pass and does not wait for readiness. It then exits with 1 if a repository
or a bundle has an error, and otherwise with 0, drift included.`,
		Example: `  plumbline agent --repo https://git.example.com/shop.git --name shop --path apps
  plumbline agent --repo file://$PWD --name shop --once
  plumbline agent --listen :8080 --leader-elect`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	f.repo.addFlags(flags)
	flags.BoolVar(&f.config.Once, "once", false, "make one pass and exit")
	flags.DurationVar(&f.config.PollInterval, "poll-interval", gitsource.DefaultInterval, "time between two looks at a repository")
	flags.DurationVar(&f.config.GitTimeout, "git-timeout", agent.DefaultGitTimeout, "time that one look may take, its download included")
	flags.IntVar(&f.config.Concurrency, "concurrency", agent.DefaultConcurrency, "number of bundles that are applied at one time")
	f.rate.addFlags(flags)
	flags.DurationVar(&f.config.RequestTimeout, "request-timeout", kube.DefaultTimeout, "time that the API server may take to answer")
	flags.StringArrayVar(&f.people, "person-manager", diff.DefaultPeople, "glob for the field managers that are people; repeatable")
	flags.StringVar(&f.config.CacheDir, "cache-dir", "", "folder for downloads, which may be emptied at any time (default: in the user's cache folder)")
	flags.StringVar(&f.config.Listen, "listen", "", "address that serves the web page, /healthz, /readyz and /metrics (default: none)")
	flags.StringVar(&f.config.MetricsListen, "metrics-listen", "", "address that serves /metrics instead")
	flags.StringArrayVar(&f.config.AllowedNamespaces, "allowed-namespace", nil, "confine the agent to this namespace; repeatable (default: the whole cluster)")
	flags.BoolVar(&f.config.RequireServiceAccount, "require-service-account", false, "refuse every bundle that would act with the agent's own rights")
	flags.BoolVar(&f.config.LeaderElect, "leader-elect", false, "work only while holding a Lease, so that replicas can stand by")
	f.limits.AddFlags(flags)
	f.hub.addFlags(flags)
	f.cluster.addFlags(flags)
	f.connection.addFlags(flags)
	f.logging.addFlags(flags)
	return cmd
}

func (f *agentFlags) complete(cmd *cobra.Command) (config agent.Config, err error) {
	config = f.config
	config.Namespace, config.People = f.connection.namespace, f.people
	config.Limits = agentLimits(f.limits)
	switch {
	case config.PollInterval <= 0 || config.GitTimeout <= 0 || config.RequestTimeout <= 0 || config.Concurrency <= 0:
		return config, errors.New("--poll-interval, --git-timeout, --request-timeout and --concurrency must be positive")
	case config.Once && config.LeaderElect:
		return config, errors.New("--once and --leader-elect exclude each other")
	}
	for _, namespace := range config.AllowedNamespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return config, fmt.Errorf("--allowed-namespace: %q is not the name of a namespace", namespace)
		}
	}
	for _, pattern := range f.people {
		if _, err := path.Match(pattern, ""); err != nil {
			return config, fmt.Errorf("--person-manager: %q is not a valid glob", pattern)
		}
	}
	if config.CacheDir == "" {
		config.CacheDir = defaultCacheDir()
	}
	if config.Repo, err = f.repo.repo(); err != nil {
		return config, err
	}
	if config.Hub, err = f.hub.config(); err != nil {
		return config, err
	}
	if config.Hub != nil && (config.Repo != nil || config.Once) {
		return config, errors.New("--hub-url excludes --repo and --once: the hub says what to deploy, and when")
	}
	if config.Cluster, err = f.cluster.cluster(); err != nil {
		return config, err
	}
	if config.Log, err = f.logging.logger(cmd.ErrOrStderr()); err != nil {
		return config, err
	}
	if config.REST, err = f.connection.config(); err != nil {
		return config, err
	}
	return config, f.rate.limit(config.REST)
}

func defaultCacheDir() string {
	if dir, err := os.UserCacheDir(); err == nil {
		return filepath.Join(dir, "plumbline")
	}
	return filepath.Join(os.TempDir(), fmt.Sprint("plumbline-", os.Getuid()))
}

func (f *agentFlags) run(cmd *cobra.Command) error {
	config, err := f.complete(cmd)
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		// The agent mostly waits, and its heap is mostly mirrored objects. Memory is dearer to it than collections.
		debug.SetGCPercent(50)
	}
	if !config.Once && config.Hub == nil { // A managed agent's status is on its hub, and so is its page.
		config.Handler = ui.Handler(cmd.Context(), ui.Config{REST: config.REST, Namespace: config.Namespace, Limits: f.limits.Web, Log: config.Log})
	}
	return agent.Run(cmd.Context(), config)
}

func agentLimits(all limits.Set) agent.Limits {
	return agent.Limits{Git: all.Git, Bundle: all.Bundle, Charts: all.Charts}
}
