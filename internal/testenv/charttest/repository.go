package charttest

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	repo "helm.sh/helm/v4/pkg/repo/v1"
	"sigs.k8s.io/yaml"
)

// Repository is an HTTP chart repository. Its methods fail the test on error.
type Repository struct {
	Server
	t testing.TB
	// handlers holds an http.Handler for each path.
	handlers sync.Map
	index    *repo.IndexFile
}

// NewRepository starts an empty repository on loopback, and stops it when the test ends.
func NewRepository(t testing.TB, options Options) *Repository {
	t.Helper()
	r := &Repository{t: t, index: repo.NewIndexFile()}
	r.writeIndex()
	r.start(t, newCertificate(t, options), http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		value, _ := r.handlers.Load(request.URL.Path)
		switch handler, found := value.(http.Handler); {
		case !options.admits(request):
			askForPassword(w)
		case !found:
			http.NotFound(w, request)
		default:
			handler.ServeHTTP(w, request)
		}
	}))
	return r
}

func askForPassword(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
	w.WriteHeader(http.StatusUnauthorized)
}

// Publish serves a chart, lists it with a relative URL, and returns the archive's whole URL.
func (r *Repository) Publish(chart Chart) string {
	r.t.Helper()
	url := r.Put(chart.FileName(), chart.Archive)
	r.List(chart, chart.FileName())
	return url
}

// List puts a chart in the index, in place of any with its version, without serving it.
func (r *Repository) List(chart Chart, urls ...string) {
	r.t.Helper()
	others := slices.DeleteFunc(r.index.Entries[chart.Name], func(v *repo.ChartVersion) bool { return v.Version == chart.Version })
	r.index.Entries[chart.Name] = others
	check(r.t, r.index.MustAdd(chart.metadata, chart.FileName(), "", fmt.Sprintf("%x", sha256.Sum256(chart.Archive))))
	r.index.Entries[chart.Name][len(others)].URLs = urls
	r.writeIndex()
}

func (r *Repository) writeIndex() {
	r.t.Helper()
	r.index.SortEntries()
	text, err := yaml.Marshal(r.index)
	check(r.t, err)
	r.Put("index.yaml", text)
}

// Put serves any file, with an ETag, and returns its URL.
func (r *Repository) Put(name string, data []byte) string {
	etag := fmt.Sprintf(`"%x"`, sha256.Sum256(data))
	return r.Handle(name, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("ETag", etag)
		http.ServeContent(w, request, name, time.Time{}, bytes.NewReader(data))
	}))
}

// Redirect sends requests for name to another URL, and returns name's own.
func (r *Repository) Redirect(name, to string) string {
	return r.Handle(name, http.RedirectHandler(to, http.StatusFound))
}

// Handle answers requests for name that pass the password check, and returns its URL.
func (r *Repository) Handle(name string, handler http.Handler) string {
	r.handlers.Store("/"+name, handler)
	return r.URL + "/" + name
}
