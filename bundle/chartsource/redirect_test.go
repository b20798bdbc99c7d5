package chartsource

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// Each source is behind a private server that redirects every request to a public one.
func TestNoPasswordFollowsARedirect(t *testing.T) {
	store, registry := charttest.NewRepository(t, charttest.Options{}), charttest.NewRegistry(t, charttest.Options{})
	git := gittest.NewHTTPServer(t, gittest.HTTPOptions{})
	chart := web(t, "1.0.0")
	store.Publish(chart)
	registry.Publish(chart)
	repo, _ := chartRepo(t)

	front := charttest.NewRepository(t, charttest.Options{Username: "reader", Password: password})
	front.Redirect("index.yaml", store.URL+"/index.yaml")
	archive := front.Redirect(chart.FileName(), store.URL+"/"+chart.FileName()+"?signature=1")
	sums := front.Redirect("sums", store.Put("sums", []byte(digestOf(chart.Archive))))
	front.Redirect("repo.git/info/refs", git.URL(repo)+"/info/refs?service=git-upload-pack")
	front.Handle("v2/charts/web/manifests/1.0.0", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry.Host}))
	front.Redirect("v2/charts/web/blobs/sha256:"+digestOf(chart.Archive), store.URL+"/"+chart.FileName())

	for _, regex := range []string{".*", `(http|oci)://127\.0\.0\.1`} {
		access := Access{Default: Credentials{Username: "reader", Password: password, BasicHTTP: true}, URLRegex: regex}
		for _, ref := range []bundle.ChartRef{
			{Repo: front.URL, Chart: "web"},
			{Chart: archive + "?checksum=file:" + sums},
			{Repo: "oci://" + front.Host + "/charts/web", Version: "1.0.0"},
			{Chart: front.URL + "/repo.git//charts/web?ref=v1"},
		} {
			wantVersion(t, fresh(t, access), ref, "1.0.0")
		}
	}
	if n := store.Counts().WithCredentials + git.Counts().WithCredentials; n != 0 {
		t.Errorf("the password followed %d redirects", n)
	}
}

func TestAHostBehindARedirectMustBeNamed(t *testing.T) {
	options := charttest.Options{Username: "reader", Password: password}
	front, moved := charttest.NewRepository(t, options), charttest.NewRepository(t, options)
	ref := bundle.ChartRef{Chart: front.Redirect("web.tgz", moved.Publish(web(t, "1.0.0")))}
	access := accessTo(&front.Server)
	wantError(t, fresh(t, access), ref, ErrCredentials, "does not allow this URL")
	for _, access.URLRegex = range []string{".*", "http://", "https?://.+", `http://[^/]+\.[^/]+/`} {
		wantError(t, fresh(t, access), ref, ErrCredentials, "only to a host that helmRepoURLRegex names")
	}
	if n := moved.Counts().WithCredentials; n != 0 {
		t.Errorf("a host that is not named got credentials %d times", n)
	}
	access.URLRegex = front.URLRegex() + "|" + moved.URLRegex()
	wantVersion(t, fresh(t, access), ref, "1.0.0")

	// Two hosts that send each other the client cannot keep it for ever.
	moved.Handle("back", http.RedirectHandler(front.Redirect("forth", moved.URL+"/back"), http.StatusFound))
	wantError(t, fresh(t, access), bundle.ChartRef{Chart: front.URL + "/forth"}, ErrCredentials, "401")
}

func TestTheStepToHTTPSStaysOnOneServer(t *testing.T) {
	for to, want := range map[string]bool{"https://A.test/x": true, "http://a.test/x": true, "https://a.test:8443": false, "https://b.a.test": false} {
		u, err := url.Parse(to)
		check(t, err)
		if got := sameServer(&url.URL{Scheme: "http", Host: "a.test"}, u); got != want {
			t.Errorf("%s: got %t", to, got)
		}
	}
}
