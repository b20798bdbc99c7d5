package agent

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// silence is a server that never answers.
type silence struct{ waiting atomic.Int32 }

func (s *silence) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice that a caller has gone.
	s.waiting.Add(1)
	defer s.waiting.Add(-1)
	<-r.Context().Done()
}

func (s *site) startSilence(start func(http.Handler) *httptest.Server) (*silence, *httptest.Server) {
	handler := &silence{}
	server := start(handler)
	s.Cleanup(server.Close)
	s.Cleanup(server.CloseClientConnections)
	return handler, server
}

// awaitCallers returns once more bundles wait for the server at one time than the agent has slots.
func (s *site) awaitCallers(server *silence, n int32) {
	s.Helper()
	harness.Eventually(s, func() error { return same(min(server.waiting.Load(), n), n) })
}

func silentChartServer(s *site) {
	silent, server := s.startSilence(httptest.NewServer)
	const correcting = "defaultNamespace: $NS\ncorrectDrift: {enabled: true}\n"
	s.commit(files{
		"web/fleet.yaml": correcting, "web/all.yaml": configMap("changed", "1") + configMap("dropped", "1"),
		"chart-0/fleet.yaml": correcting, "chart-0/all.yaml": configMap("drifted", "1"),
	})
	s.plumbline.Env = append(s.plumbline.Env, "GOMAXPROCS=1") // That makes two slots for rendering.
	s.start()
	s.awaitRepo("Ready")

	next := files{"web/all.yaml": configMap("changed", "2")}
	for i := range 3 {
		next[fmt.Sprintf("chart-%d/fleet.yaml", i)] = correcting + fmt.Sprintf("helm: {repo: '%s/%d', chart: app, version: 1.0.0}", server.URL, i)
	}
	s.commit(next)
	s.awaitCallers(silent, 3)
	s.awaitValue("changed", "2")
	s.awaitBundle("shop-chart-0", api.WaitApplied, "applying commit")
	s.kubectl("delete configmap drifted") // Even the bundle that waits is corrected.
	s.awaitValue("drifted", "1")
	s.wantValue("dropped", "1") // It may have moved into one of the charts.

	s.commit(nil, "chart-0", "chart-1", "chart-2")
	s.awaitValue("dropped", absent)
	s.awaitRepo("Ready")
}

func silentWebhook(s *site) {
	silent, server := s.startSilence(httptest.NewTLSServer)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	s.apply(fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS},
 webhooks: [{name: silent.example.com, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 30, clientConfig: {url: %q, caBundle: %q},
   objectSelector: {matchLabels: {silent: $NS}}, rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]}]}`,
		server.URL, base64.StdEncoding.EncodeToString(ca)))
	s.commit(files{"all.yaml": configMap("changed", "1") + configMap("dropped", "1")})
	s.must(s.person.EnsureNamespace(s.Context(), s.ns))
	s.apply(gitRepo("shop", s.url, ""))
	s.plumbline.StartDaemon(s, "agent", "--poll-interval", "150ms", "--concurrency", "1")
	s.awaitRepo("Ready")

	slow := gittest.NewRepo(s)
	for i := range 3 {
		slow.Write(files{
			fmt.Sprintf("%d/fleet.yaml", i): noOptions,
			fmt.Sprintf("%d/all.yaml", i):   s.expand(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: slow-%d, namespace: $NS, labels: {silent: $NS}}}", i)),
		})
	}
	slow.Commit("Add the bundles", nil)
	s.apply(gitRepo("slow", slow.URL(), ""))
	s.awaitCallers(silent, 3)
	s.commit(files{"all.yaml": configMap("changed", "2")})
	s.awaitValue("changed", "2")
	s.awaitValue("dropped", absent)
	s.awaitBundle("slow-0", api.WaitApplied) // Its first write has not even timed out.
}
