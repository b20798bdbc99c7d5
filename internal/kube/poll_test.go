package kube

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// aggregated plays an API server with one object, whose data is the number of times that it was read.
func aggregated(t *testing.T, verbs string) *Client {
	var reads atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		tag := func() string {
			return fmt.Sprintf(`{"apiVersion":"images.test/v1","kind":"Tag","metadata":{"name":"a"},"data":%d}`, reads.Add(1))
		}
		var answer string
		switch {
		case r.URL.Path == "/apis/images.test/v1":
			answer = `{"resources":[{"name":"tags","kind":"Tag","verbs":[` + verbs + `]}]}`
		case r.URL.Path == "/apis/images.test/v1/tags/a":
			answer = tag()
		case r.URL.Query().Has("watch") || verbs == `"get"`:
			w.WriteHeader(http.StatusMethodNotAllowed)
			answer = `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"MethodNotAllowed","code":405}`
		default:
			answer = `{"kind":"TagList","items":[` + tag() + `]}`
		}
		_, _ = w.Write([]byte(answer))
	}))
	t.Cleanup(server.Close)
	client, err := NewClient(&rest.Config{Host: server.URL, QPS: -1})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestAKindThatCannotBeWatchedIsPolled(t *testing.T) {
	for name, verbs := range map[string]string{
		"no watch": `"get","list"`, "no list": `"get"`, "a watch that is announced and refused": `"get","list","watch"`,
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			cache := NewCache(aggregated(t, verbs), CacheOptions{Selector: labels.Everything(), Watch: true})
			cache.pollInterval = 5 * time.Millisecond
			changed := make(chan struct{}, 1)
			view := cache.View(func() { signal(changed) })
			defer view.Close()
			for {
				live, err := view.Live(ctx, object.Ref{APIVersion: "images.test/v1", Kind: "Tag", Name: "a"})
				if err != nil || live == nil {
					t.Fatalf("got %v, %v", live, err)
				}
				if reads, _ := live.Object["data"].(int64); reads > 3 {
					return
				}
				select {
				case <-changed:
				case <-ctx.Done():
					t.Fatal("the view was told of no change")
				}
			}
		})
	}
}
