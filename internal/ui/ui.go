// Package ui serves the web page. All visitors share one view of a namespace's custom resources, which
// the server reads. Access reviews decide what each may see of it, and actions go with their own credentials.
package ui

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline-gitops/plumbline/internal/limits"
)

// Config says which cluster the page shows.
type Config struct {
	REST *rest.Config
	// Namespace is the one to open first.
	Namespace string
	Limits    limits.Web
	Log       *slog.Logger
}

const (
	maxStreams = 256

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

//go:embed assets
var assets embed.FS

// assetVersion lets browsers keep the assets until they change.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(assets, "assets/*") // Embedded files cannot fail to be read.
	for _, name := range names {
		content, _ := assets.ReadFile(name)
		sum.Write(content)
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
})

func asset(name string) string { return "/assets/" + name + "?v=" + assetVersion() }

// server is the part of the page that does not depend on how visitors sign in.
type server struct {
	Config

	cookies cookies
	feeds   *feeds
	// reader returns the client with the server's own credentials.
	reader      func() (client.WithWatch, error)
	streams     *semaphore.Weighted
	submissions submissions
	// local is set for `plumbline ui`, where every session uses the kubeconfig.
	local bool
}

func newServer(ctx context.Context, config Config, jar cookies) *server {
	config.Limits = config.Limits.WithDefaults()
	reader := sync.OnceValues(func() (client.WithWatch, error) { return connectAsServer(config.REST) })
	return &server{Config: config, cookies: jar, feeds: newFeeds(ctx), reader: reader, streams: semaphore.NewWeighted(maxStreams)}
}

// handler adds the pages to mux, and guards all of it.
func (s *server) handler(mux *http.ServeMux) http.Handler {
	mux.HandleFunc("GET /assets/{name}", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("v") == assetVersion() {
			w.Header().Set("Cache-Control", "max-age=31536000, immutable")
		}
		http.ServeFileFS(w, r, assets, "assets/"+r.PathValue("name"))
	})
	mux.Handle("GET /{$}", s.signedIn(s.home))
	mux.Handle("GET /namespaces", s.signedIn(s.namespaces))
	mux.Handle("GET /n/{namespace}", s.live(overviewPage))
	mux.Handle("GET /n/{namespace}/clusters", s.live(clustersPage))
	mux.Handle("GET /n/{namespace}/clusters/{name}", s.live(withHistory(clusterPage, clusterHistory)))
	mux.Handle("GET /n/{namespace}/history", s.live(historyPage))
	mux.Handle("GET /n/{namespace}/repos/{name}", s.live(withHistory(repoPage, repoHistory)))
	mux.Handle("GET /n/{namespace}/bundles/{name}", s.live(withHistory(bundlePage, bundleHistory)))
	mux.Handle("GET /n/{namespace}/bundles/{name}/drift", s.live(driftPage))
	mux.Handle("GET /n/{namespace}/bundles/{name}/rollout", s.live(rolloutPage))
	mux.Handle("GET /n/{namespace}/{kind}/{name}/actions/{action}", s.live(confirmPage))
	mux.Handle("POST /n/{namespace}/{kind}/{name}/actions/{action}", s.signedIn(s.act))
	mux.Handle("/", s.signedIn(func(w http.ResponseWriter, v *visit) {
		s.show(w, v, problemPage(http.StatusNotFound, "There is no such page", "Check the address, or start from the overview.", ""))
	}))

	protected := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		if r.Method == http.MethodPost {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute)) // Not every server has deadlines.
			r.Body = http.MaxBytesReader(w, r.Body, s.Limits.FormBytes)
			if err := r.ParseForm(); err != nil {
				http.Error(w, "The form is malformed, or larger than the server's --max-form-size.", http.StatusBadRequest)
				return
			}
		}
		protected.ServeHTTP(w, r)
	})
}
