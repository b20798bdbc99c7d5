package ui

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/internal/ui/feed"
)

func TestAnOpenPageLosesAWithdrawnRightWithinAMinute(t *testing.T) {
	// The API server remembers a good token for ten seconds.
	if worst := reviewTime + beat + 10*time.Second; worst >= time.Minute {
		t.Errorf("a withdrawal can take %s", worst)
	}
	for name, withdrawn := range map[string]int{"the right": http.StatusCreated, "the token": http.StatusUnauthorized, "no answer": http.StatusInternalServerError} {
		var reviews atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			allowed := "true"
			if reviews.Add(1) > 4 {
				allowed = "false"
				w.WriteHeader(withdrawn)
			}
			_, _ = io.WriteString(w, `{"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "status": {"allowed": `+allowed+`}}`)
		}))
		t.Cleanup(server.Close)
		c, err := connectWith(&rest.Config{Host: server.URL}, "token")
		if err != nil {
			t.Fatal(err)
		}
		v := &visit{client: c, namespace: "fleet"}
		for range 2 {
			if rights, err := v.rights(t.Context()); err != nil || !rights.Deployments {
				t.Fatalf("%s: at first the rights are %+v, %v", name, rights, err)
			}
		}
		v.reviewed = v.reviewed.Add(-reviewTime)
		for range 2 {
			if rights, _ := v.rights(t.Context()); rights != (feed.Rights{}) {
				t.Errorf("%s: the rights are still %+v", name, rights)
			}
		}
	}
}
