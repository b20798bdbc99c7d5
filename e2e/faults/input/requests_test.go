package input_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

func requests(t *testing.T, cluster *harness.Cluster) {
	address := inNamespace(t, cluster, "requests").StartDaemon(t, "hub", "--listen", "127.0.0.1:0", "--max-form-size", "1Ki", "--max-sign-in-rate", "1").URL(t)
	post := func(path string, size, code int, says string) error {
		answer, err := http.Post(address+path, "application/x-www-form-urlencoded", strings.NewReader(strings.Repeat("x", size))) //nolint:noctx // The hub ends with the test.
		if err != nil {
			return err
		}
		defer func() { _ = answer.Body.Close() }()
		body, err := io.ReadAll(answer.Body)
		if err == nil && (answer.StatusCode != code || !strings.Contains(string(body), says)) {
			err = fmt.Errorf("%s answers %d, %s; want %d, %s", path, answer.StatusCode, body, code, says)
		}
		return err
	}
	harness.Eventually(t, func() error { return post("/webhook", 5<<20+1, http.StatusRequestEntityTooLarge, "--max-webhook-size") })
	for sent := 0; post("/webhook", 1, http.StatusTooManyRequests, "--max-webhook-rate") != nil; sent++ {
		if sent > 5000 {
			t.Fatal("webhooks are not limited")
		}
	}
	must(t, post("/signin", 1025, http.StatusBadRequest, "--max-form-size"))
	must(t, post("/signin", 1024, http.StatusBadRequest, "not a token"))
	must(t, post("/signin", 1, http.StatusTooManyRequests, "--max-sign-in-rate"))
}
