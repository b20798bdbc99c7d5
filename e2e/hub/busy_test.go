package hub

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// busyServer stands before the hub's API server, and answers 429 to the first write of each deployment.
type busyServer struct {
	kubeconfig string

	mu      sync.Mutex
	refused map[string]time.Time
	// hasty counts the writes that came back before they were told to.
	hasty int
}

func (f *fleet) startBusyServer(t *testing.T) *busyServer {
	t.Helper()
	config := f.hub.Cluster.Config(controlplane.Agent)
	target, err := url.Parse(config.Host)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, err = rest.TransportFor(config)
	must(t, err)
	b := &busyServer{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), refused: map[string]time.Time{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && strings.Contains(r.URL.Path, "/bundledeployments/") && b.refuses(r.URL.Path) {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	must(t, os.WriteFile(b.kubeconfig, fmt.Appendf(nil,
		"{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server.URL), 0o600))
	return b
}

func (b *busyServer) refuses(path string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	at, before := b.refused[path]
	if !before {
		b.refused[path] = time.Now()
	} else if time.Since(at) < time.Second {
		b.hasty++
	}
	return !before
}

func (b *busyServer) requireHonoured(t *testing.T, deployments int) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	equal(t, "refused writes", len(b.refused), deployments)
	equal(t, "writes that did not wait", b.hasty, 0)
}
