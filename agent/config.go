package agent

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// Config says how an agent works. It needs REST, Namespace and CacheDir. The rest has defaults.
type Config struct {
	REST *rest.Config
	// Namespace holds the agent's records, its GitRepos and their status.
	Namespace string
	CacheDir  string
	Cluster   bundle.Cluster
	// Repo is the one repository to serve. Without it, the agent serves the GitRepos in Namespace.
	Repo *FixedRepo
	// Hub, if set, says what to deploy instead, and gets the status.
	Hub *Hub
	// Once makes one pass, and watches nothing.
	Once         bool
	PollInterval time.Duration
	GitTimeout   time.Duration
	Limits       Limits
	// RequestTimeout bounds one request to the API server.
	RequestTimeout time.Duration
	// Concurrency bounds the bundles that are applied at one time.
	Concurrency int
	People      diff.People
	// AllowedNamespaces, if not empty, confines the agent to them.
	AllowedNamespaces []string
	// RequireServiceAccount refuses a bundle that would act with the agent's own rights.
	RequireServiceAccount bool
	Log                   *slog.Logger

	// Listen, if set, is the address of /healthz, /readyz and /metrics. Handler serves every other path there.
	Listen  string
	Handler http.Handler
	// MetricsListen, if set, is the address of /metrics instead.
	MetricsListen string
	// LeaderElect makes the agent work only while it holds a Lease, so that replicas can stand by.
	LeaderElect bool
}

// Hub says how to reach a hub.
type Hub struct {
	// URL is that of the hub's API server, and CA holds its certificate authority as PEM.
	URL string
	CA  []byte
	// JoinToken is needed until the agent has credentials. A new one makes it join again.
	JoinToken string
	// Heartbeat is the time between two signs of life. The hub waits for three.
	Heartbeat time.Duration
	// Renew is the longest time between two renewals of the credentials.
	Renew time.Duration
}

// Limits bound what a repository may cost. A zero field has its default.
type Limits struct {
	Git    gitsource.Limits
	Bundle bundle.Limits
	Charts chartsource.Limits
}

// The defaults of Config and Hub.
const (
	DefaultGitTimeout  = 2 * time.Minute
	DefaultConcurrency = 4
	DefaultHeartbeat   = 30 * time.Second
	DefaultRenew       = 24 * time.Hour
)

// completed returns the configuration with its defaults, and with a copy of REST.
func (c Config) completed() (Config, error) {
	switch {
	case c.REST == nil || c.Namespace == "" || c.CacheDir == "":
		return c, errors.New("an agent's Config needs REST, Namespace and CacheDir")
	case c.Hub != nil && (c.Repo != nil || c.Once):
		return c, errors.New("an agent's Hub excludes Repo and Once")
	case c.Hub != nil:
		hub := *c.Hub
		hub.Heartbeat = cmp.Or(hub.Heartbeat, DefaultHeartbeat)
		hub.Renew = cmp.Or(hub.Renew, DefaultRenew)
		c.Hub = &hub
	}
	c.REST = rest.CopyConfig(c.REST)
	c.PollInterval = cmp.Or(c.PollInterval, gitsource.DefaultInterval)
	c.GitTimeout = cmp.Or(c.GitTimeout, DefaultGitTimeout)
	c.RequestTimeout = cmp.Or(c.RequestTimeout, kube.DefaultTimeout)
	c.Concurrency = cmp.Or(c.Concurrency, DefaultConcurrency)
	c.Log = cmp.Or(c.Log, slog.Default())
	if c.People == nil {
		c.People = diff.DefaultPeople
	}
	return c, nil
}
