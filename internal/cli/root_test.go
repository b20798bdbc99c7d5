package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/internal/cli"
)

func TestAFailedRequestComesWithANextStep(t *testing.T) {
	answering := func(code int) *httptest.Server {
		return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }))
	}
	for hint, server := range map[string]*httptest.Server{
		"sign in again":      answering(http.StatusUnauthorized),
		"kubectl auth can-i": answering(http.StatusForbidden),
		"cannot be reached":  httptest.NewTLSServer(http.NotFoundHandler()), // Its certificate is not trusted.
	} {
		t.Cleanup(server.Close)
		kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
		content := fmt.Sprintf("current-context: c\nclusters: [{name: c, cluster: {server: %q}}]\ncontexts: [{name: c, context: {cluster: c}}]\n", server.URL)
		if err := os.WriteFile(kubeconfig, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		for command, want := range map[string]int{"status": 1, "diff": 2} {
			var stderr strings.Builder
			if got := cli.Main(t.Context(), []string{"--kubeconfig", kubeconfig, command}, io.Discard, &stderr); got != want || !strings.Contains(stderr.String(), hint) {
				t.Errorf("%s exits with %d and says %q; want %d and %q", command, got, stderr.String(), want, hint)
			}
		}
	}
}
