// Package upstream is an agent's link to its hub: joining, credentials, the heartbeat, grants and reports.
// The agent opens every connection.
package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	strictjson "sigs.k8s.io/json"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/daemon"
	"github.com/plumbline-gitops/plumbline/internal/delay"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/join"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/version"
)

// Config says how an agent reaches its hub.
type Config struct {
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

// rest returns the settings of a client for the hub. It writes only while the replica that got ctx leads.
func (c Config) rest(ctx context.Context, token func() string) *rest.Config {
	config := &rest.Config{Host: c.URL, QPS: -1, UserAgent: "plumbline", WarningHandler: rest.NoWarnings{}}
	config.CAData = c.CA
	config.Wrap(daemon.FenceOf(ctx))
	config.Wrap(redact.Refusals)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return bearer{next, token} })
	return config
}

// bearer signs each request with the newest token, so that a renewal needs no new connection.
type bearer struct {
	next  http.RoundTripper
	token func() string
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	if r.Response == nil { // A redirect gets no token.
		r.Header.Set("Authorization", "Bearer "+b.token())
	}
	return b.next.RoundTrip(r)
}

// Link is a joined agent's access to its own namespace on the hub. It is safe for concurrent use.
type Link struct {
	// Namespace is the cluster's namespace on the hub.
	Namespace string

	config      Config
	store       Store
	credentials atomic.Pointer[Credentials]
	rest        *rest.Config
	cache       *kube.Cache
	inTouch     atomic.Bool
	// described is the Lease's join.ClusterAnnotation, or nil before the first heartbeat.
	described atomic.Pointer[string]
	// artifactClients holds the results of ArtifactClient by its arguments.
	artifactClients sync.Map

	mu sync.Mutex
	// decoded holds the last version of each deployment by name, so that one change costs one decoding.
	decoded map[string]Deployment
}

// Connect returns a link, after joining if that is needed. With stored credentials it sends the
// hub no request, so it succeeds while the hub is down.
func Connect(ctx context.Context, config Config, store Store, log *slog.Logger) (*Link, error) {
	credentials, err := obtain(ctx, config, store, log)
	if err != nil {
		return nil, err
	}
	l := &Link{Namespace: credentials.Namespace, config: config, store: store}
	l.credentials.Store(&credentials)
	l.rest = config.rest(ctx, func() string { return l.credentials.Load().Token })
	// With a dialer of its own, client-go shares the connection with no other client of the process.
	dialer := &net.Dialer{Timeout: 30 * time.Second, KeepAlive: 30 * time.Second}
	if l.rest.Transport, err = rest.TransportFor(&rest.Config{TLSClientConfig: l.rest.TLSClientConfig, Dial: dialer.DialContext}); err != nil {
		return nil, err
	}
	l.rest.TLSClientConfig = rest.TLSClientConfig{}
	client, err := kube.NewClient(l.rest)
	if err != nil {
		return nil, err
	}
	l.cache = kube.NewCache(client, kube.CacheOptions{Selector: labels.Everything(), Watch: true, PerNamespace: true})
	return l, nil
}

// Close ends the link's connections, once its views are closed and Keep has returned.
func (l *Link) Close() {
	utilnet.CloseIdleConnectionsFor(l.rest.Transport)
	for _, client := range l.artifactClients.Range {
		client.(*http.Client).CloseIdleConnections()
	}
}

// InTouch reports whether the last heartbeat was answered.
func (l *Link) InTouch() bool { return l.inTouch.Load() }

// Cluster returns the description that came with the last heartbeat, or nil if the grants' is current.
// heard is false until a heartbeat has been answered.
func (l *Link) Cluster() (cluster *api.ClusterDescription, heard bool) {
	text := l.described.Load()
	if text == nil || json.Unmarshal([]byte(*text), &cluster) != nil {
		return nil, text != nil
	}
	return cluster, true
}

// View returns a window on the hub, which calls changed when something that it has read changes.
func (l *Link) View(changed func()) *kube.View { return l.cache.View(changed) }

// Deployment is a BundleDeployment on the hub that holds a grant. It is shared, and must not be changed.
type Deployment struct {
	*api.BundleDeployment
	// Unknown holds the paths of the grant's fields that this build does not know. The agent must not follow such a grant silently.
	Unknown []string
	object  *object.Object
	// reported is the last status that Report found this version to have, or gave it.
	reported *atomic.Pointer[api.BundleDeploymentStatus]
}

// Deployments returns the cluster's deployments, or only those of one repository.
func (l *Link) Deployments(ctx context.Context, view *kube.View, repo string) (deployments []Deployment, err error) {
	objects, err := view.All(ctx, status.Ref(status.DeploymentKind, l.Namespace, ""), "")
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	decoded := make(map[string]Deployment, len(objects))
	for _, obj := range objects {
		d := l.decoded[obj.GetName()]
		if d.object != obj {
			d = Deployment{object: obj, Unknown: unknownFields(obj), reported: &atomic.Pointer[api.BundleDeploymentStatus]{}}
			if d.BundleDeployment, err = kube.Decode[api.BundleDeployment](obj); err != nil {
				return nil, err
			}
		}
		if decoded[d.Name] = d; d.Spec.Grant != nil && (repo == "" || d.Spec.Repo == repo) {
			deployments = append(deployments, d)
		}
	}
	l.decoded = decoded
	return deployments, nil
}

// unknownFields returns the paths in a deployment's grant that decoding drops.
func unknownFields(deployment *object.Object) (paths []string) {
	g, _, _ := unstructured.NestedFieldNoCopy(deployment.Object, "spec", "grant")
	text, _ := json.Marshal(g)                                                                     // It came from JSON.
	unknown, _ := strictjson.UnmarshalStrict(text, &api.Grant{}, strictjson.DisallowUnknownFields) // Decoding the deployment reports any other fault.
	for _, err := range unknown {
		if field, ok := errors.AsType[strictjson.FieldError](err); ok {
			paths = append(paths, field.FieldPath())
		}
	}
	return paths
}

// Keep sends heartbeats and renews the credentials until ctx ends. It calls back whenever the hub
// is reached after it was not, and when the result of Cluster changes.
func (l *Link) Keep(ctx context.Context, log *slog.Logger, back func()) error {
	client, err := coordination.NewForConfig(l.rest)
	if err != nil {
		return err
	}
	for failures := 0; ; {
		described := l.described.Load()
		err := l.beat(ctx, client.Leases(l.Namespace))
		if was := l.inTouch.Swap(err == nil); err == nil && !was {
			log.Info("in touch with the hub", "url", l.config.URL)
			back()
		} else if err == nil && *described != *l.described.Load() {
			back()
		}
		pause := l.config.Heartbeat
		if err == nil {
			failures = 0
			if err := l.renew(ctx); err != nil && ctx.Err() == nil {
				log.Warn("cannot renew the credentials for the hub", "error", err)
			}
		} else if ctx.Err() == nil {
			if failures++; failures&(failures-1) == 0 {
				log.Error("cannot reach the hub; what is deployed stays, and is still enforced", "error", err)
			}
			pause = delay.Backoff{First: time.Second, Limit: l.config.Heartbeat}.After(failures)
		}
		if kube.Sleep(ctx, wait.Jitter(pause*9/10, 0.2)) != nil {
			return nil
		}
	}
}

func (l *Link) beat(ctx context.Context, leases coordination.LeaseInterface) error {
	ctx, cancel := context.WithTimeout(ctx, max(l.config.Heartbeat, 10*time.Second))
	defer cancel()
	patch, err := json.Marshal(coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{
			join.VersionAnnotation: version.String(), join.LevelAnnotation: fmt.Sprintf("%d %s", grant.Level, version.String()),
		}},
		Spec: coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(max(1, 3*l.config.Heartbeat.Seconds())))},
	})
	if err != nil {
		return err
	}
	lease, err := leases.Patch(ctx, join.Agent, types.MergePatchType, patch, metav1.PatchOptions{})
	if err == nil {
		l.described.Store(new(lease.Annotations[join.ClusterAnnotation]))
	}
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return fmt.Errorf("the hub refuses the credentials, as when the cluster was removed; join again with a new token: %w", err)
	}
	return err
}
