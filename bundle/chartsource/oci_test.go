package chartsource

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
)

func TestChartPushedByHelm(t *testing.T) {
	options := private
	options.Bearer = true
	r := charttest.NewRegistry(t, options)
	r.Push(web(t, "1.0.0+build.1"))
	for _, version := range []string{"1.0.0+build.1", "1.0.0_build.1", "^1", ""} {
		wantVersion(t, fresh(t, accessTo(&r.Server)), bundle.ChartRef{Repo: r.ChartURL("web"), Version: version}, "1.0.0+build.1")
	}
}

func TestRegistryForms(t *testing.T) {
	r := charttest.NewRegistry(t, charttest.Options{})
	chart := web(t, "1.0.0")
	digest, url := r.Publish(chart, "stable", "20260101"), r.ChartURL("web")
	r.Publish(web(t, "2.0.0"))
	index := charttest.NewRepository(t, charttest.Options{})
	index.List(chart, url+":1.0.0")
	access := Access{Default: Credentials{BasicHTTP: true}}
	for _, ref := range []bundle.ChartRef{
		{Chart: url, Version: "1.0.0"},
		{Repo: r.URL + "/charts/", Chart: "web", Version: "1.0.0"},
		{Repo: url, Chart: "web", Version: "1.0.0"},
		{Repo: url + ":1.0.0"},
		{Repo: url + "@" + digest},
		{Repo: url, Version: digest},
		{Repo: url, Version: "1.0.0@" + digest},
		{Repo: url, Version: "stable"},
		{Repo: index.URL, Chart: "web"},
	} {
		wantVersion(t, fresh(t, access), ref, "1.0.0")
	}
	wantVersion(t, fresh(t, access), bundle.ChartRef{Repo: url}, "2.0.0")
	wantError(t, fresh(t, access), bundle.ChartRef{Repo: r.ChartURL("db")}, ErrNotFound, "check the URL")
	wantError(t, fresh(t, access), bundle.ChartRef{Repo: url + "@sha256:" + strings.Repeat("0", 64)}, ErrNotFound, "no such chart or version")
	wantError(t, fresh(t, Access{}), bundle.ChartRef{Repo: url}, nil, "set basicHTTP")
	index.List(chart, url+":2.0.0")
	wantError(t, fresh(t, access), bundle.ChartRef{Repo: index.URL, Chart: "web"}, ErrDamaged, "digest in the index")
}

func TestTheUsersOwnLoginIsNotUsed(t *testing.T) {
	r, home := charttest.NewRegistry(t, private), t.TempDir()
	r.Publish(web(t, "1.0.0"))
	config := fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, r.Host, base64.StdEncoding.EncodeToString([]byte("reader:"+password)))
	check(t, os.WriteFile(filepath.Join(home, "config.json"), config, 0o600))
	t.Setenv("DOCKER_CONFIG", home)
	t.Setenv("HELM_REGISTRY_CONFIG", filepath.Join(home, "config.json"))
	wantError(t, fresh(t, Access{CABundle: r.CABundle, URLRegex: ".*"}), bundle.ChartRef{Repo: r.ChartURL("web")}, ErrCredentials, "no credentials")
}

// A Repository plays the registry here, since it can be told how to answer.
func TestRegistryCannotPassCredentialsOn(t *testing.T) {
	r := charttest.NewRepository(t, private)
	plain, other := charttest.NewRepository(t, charttest.Options{}), charttest.NewRepository(t, charttest.Options{TLS: true})
	access := accessTo(&r.Server)
	access.URLRegex, access.CABundle = "oci://"+r.Host, other.CABundle
	f, ref := fresh(t, access), bundle.ChartRef{Repo: "oci://" + r.Host + "/web"}
	answer := func(r *charttest.Repository, code int, header, value, body string) {
		r.Handle("v2/web/tags/list", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(header, value)
			w.WriteHeader(code)
			_, _ = w.Write([]byte(body))
		}))
	}

	answer(r, http.StatusTemporaryRedirect, "Location", other.Redirect("first", "second"), "")
	wantError(t, f, ref, ErrNotFound, "404")
	answer(r, http.StatusOK, "Link", "<"+plain.URL+`/next>; rel="next"`, `{"tags": ["1.0.0"]}`)
	wantError(t, f, ref, nil, "not the same origin")
	answer(r, http.StatusForbidden, "Content-Type", "application/json", `{"errors": [{"code": "DENIED", "message": "`+password+`"}]}`)
	wantError(t, f, ref, ErrCredentials, "403")
	if counts := other.Counts(); counts.Requests != 2 || counts.WithCredentials != 0 {
		t.Errorf("the other server saw %+v", counts)
	}

	access.URLRegex = "oci://" + other.Host
	answer(other, http.StatusUnauthorized, "WWW-Authenticate", `Bearer realm="`+plain.URL+`/token"`, "")
	wantError(t, fresh(t, access), bundle.ChartRef{Repo: "oci://" + other.Host + "/web"}, nil, "uses http")
	if n := plain.Counts().Requests; n != 0 {
		t.Errorf("the server without TLS got %d requests", n)
	}
}
