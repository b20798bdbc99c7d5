//go:build bench

package cluster

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// gitHost serves a repository over HTTP, and knows when a poll could first see a commit.
type gitHost struct {
	*gittest.Repo
	url string

	mu sync.Mutex
	// next is called as the next poll arrives, before it is answered.
	next func()
}

func newGitHost(b *testing.B) *gitHost {
	h := &gitHost{Repo: gittest.NewRepo(b)}
	server := gittest.NewHTTPServer(b, gittest.HTTPOptions{})
	target, err := url.Parse(server.BaseURL)
	must(b, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/info/refs") {
			h.mu.Lock()
			next := h.next
			h.next = nil
			if h.mu.Unlock(); next != nil {
				next()
			}
		}
		proxy.ServeHTTP(w, r)
	}))
	b.Cleanup(front.Close)
	h.url = front.URL + strings.TrimPrefix(server.URL(h.Repo), server.BaseURL)
	return h
}

// atPoll holds the next poll while action runs, and returns the time at which it let the poll go.
func (h *gitHost) atPoll(b *testing.B, action func()) time.Time {
	arrived, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	h.mu.Lock()
	h.next = func() { close(arrived); <-release }
	h.mu.Unlock()
	select {
	case <-arrived:
	case <-time.After(patience):
		b.Fatal("the agent does not poll")
	}
	action()
	return time.Now()
}
