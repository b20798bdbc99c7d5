//go:build bench

package cluster

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/e2e/faults/proxy"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// BenchmarkCensus measures a first sync of 100 bundles with the census of names, and with a read
// of each object instead. Both go through a proxy, which refuses the second its census. A refused
// request does not reach the server, and is not counted.
func BenchmarkCensus(b *testing.B) {
	b.Run("census", func(b *testing.B) { syncThroughProxy(b, func(*proxy.Call) {}) })
	b.Run("reads", func(b *testing.B) { syncThroughProxy(b, refuseCensus) })
}

func refuseCensus(call *proxy.Call) {
	if strings.Contains(call.HTTP.Header.Get("Accept"), "as=Table") {
		call.Refuse(http.StatusForbidden, "no census")
	}
}

func syncThroughProxy(b *testing.B, intercept func(*proxy.Call)) {
	w := workload{bundles: 100}
	repo := harness.NewRepo(b)
	repo.Commit(b, w.files())
	var firstSync cost
	for range b.N {
		s := newSite(b, w)
		p := proxy.Start(b, s.Config(controlplane.Agent))
		p.Intercept(intercept)
		agent := s.Agent(b, repoName, repo, "--path", "apps")
		agent.Kubeconfig = p.Kubeconfig
		s.measure(b, &firstSync, settling, func() time.Duration {
			began := time.Now()
			if result := agent.Once(b); result.ExitCode != 0 {
				b.Fatal(result.Stderr)
			}
			return time.Since(began)
		})
		s.expectDeployed(b, w)
		s.Stop()
	}
	b.ReportMetric(0, "ns/op") // It would include starting the control plane.
	b.ReportMetric(firstSync.seconds.Median(), "s/sync")
	b.ReportMetric(firstSync.requests.Median(), "requests/sync")
}
