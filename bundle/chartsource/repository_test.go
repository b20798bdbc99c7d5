package chartsource

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
)

func TestCredentialsStayWithAllowedURLs(t *testing.T) {
	r, other := charttest.NewRepository(t, private), charttest.NewRepository(t, charttest.Options{TLS: true})
	listed, redirected, absolute := web(t, "1.0.0"), web(t, "2.0.0"), web(t, "3.0.0")
	r.List(listed, other.Publish(listed))
	r.List(redirected, r.Redirect("away.tgz", other.Redirect("again.tgz", other.Publish(redirected))))
	r.List(absolute, r.URL+"/missing.tgz", r.Put("deep/web.tgz", absolute.Archive))
	fetchAll := func(repo string, access Access) int {
		other.Reset()
		access.CABundle = other.CABundle
		for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
			wantVersion(t, fresh(t, access), bundle.ChartRef{Repo: repo, Chart: "web", Version: version}, version)
		}
		return other.Counts().WithCredentials
	}
	access := accessTo(&r.Server)
	if n := fetchAll(r.URL+"/", access); n != 0 {
		t.Errorf("the other server got credentials %d times", n)
	}
	if n := fetchAll("https://reader:"+password+"@"+r.Host, Access{Default: Credentials{CABundle: r.CABundle}}); n != 0 {
		t.Errorf("the other server got the URL's credentials %d times", n)
	}
	access.URLRegex += "|" + other.URLRegex()
	if n := fetchAll(r.URL, access); n != 1 {
		t.Errorf("the other server, once allowed, got credentials %d times, want them for the index's link and for no redirect", n)
	}

	access.URLRegex, access.CABundle = r.URLRegex(), other.CABundle
	other.Handle("echo.tgz", http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if showsPassword(request.Header.Get("Authorization")) {
			t.Error("an allowed host in the user part of a URL drew the password")
		}
		w.WriteHeader(http.StatusForbidden)
	}))
	wantError(t, fresh(t, access), bundle.ChartRef{Chart: r.URL + "@" + other.Host + "/echo.tgz"}, ErrCredentials, "403")
}

func TestBadRepositoriesAreErrors(t *testing.T) {
	r, plain := charttest.NewRepository(t, private), charttest.NewRepository(t, charttest.Options{})
	f, chart := fresh(t, accessTo(&r.Server)), web(t, "1.0.0")
	ref := bundle.ChartRef{Repo: r.URL, Chart: "web"}

	r.List(chart, r.Put("other.tgz", web(t, "6.6.6").Archive))
	wantError(t, f, ref, ErrDamaged, "not the one in the index")
	wantError(t, f, bundle.ChartRef{Repo: r.URL, Chart: "wep"}, ErrNotFound, `did you mean "web"`)
	wantError(t, f, bundle.ChartRef{Repo: r.URL + "/wrong?sig=" + password, Chart: "web"}, ErrNotFound, "/wrong/index.yaml answered HTTP 404")
	r.List(chart, "file:///charts/web.tgz")
	wantError(t, f, ref, ErrInvalid, "the index must give")
	r.List(chart, r.Redirect("down.tgz", plain.Publish(chart)+"?sig=signature"))
	wantError(t, f, ref, nil, `.tgz": the server redirects from https`)
	r.List(chart, r.Redirect("loop.tgz", "loop.tgz"))
	wantError(t, f, ref, nil, "too many redirects")
	r.Put("index.yaml", []byte("<html>Sign in, "+password+"</html>"))
	wantError(t, f, ref, ErrDamaged, "not a chart index")
	r.Put("index.yaml", []byte("entries: {web: [{version: 1.0.0, urls: [cut.tgz]}]}"))
	r.Put("cut.tgz", chart.Archive[:len(chart.Archive)-4])
	wantError(t, f, ref, ErrDamaged, "not a whole")
}

func TestSignedRepositoryInAFolder(t *testing.T) {
	r, chart := charttest.NewRepository(t, charttest.Options{}), web(t, "1.0.0")
	index, err := json.Marshal(map[string]map[string][]release{"entries": {"web": {{Version: "1.0.0", URLs: []string{"../files/web.tgz"}}}}})
	check(t, err)
	for name, data := range map[string][]byte{"stable/index.yaml": index, "files/web.tgz": chart.Archive} {
		r.Handle(name, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if request.URL.RawQuery != "sig=1" {
				w.WriteHeader(http.StatusForbidden)
			}
			if strings.HasSuffix(name, ".tgz") {
				w.Header().Set("Content-Encoding", "gzip")
			}
			_, _ = w.Write(data)
		}))
	}
	wantVersion(t, fresh(t, Access{}), bundle.ChartRef{Repo: r.URL + "/stable?sig=1", Chart: "web"}, "1.0.0")
}

func TestBundlesShareOneIndex(t *testing.T) {
	r := charttest.NewRepository(t, private)
	const bundles = 20
	for i := range bundles {
		r.Publish(charttest.Package(t, fmt.Sprint("chart", i), "1.0.0", nil))
	}
	source := New(t.TempDir(), Limits{})
	fetch := func(ctx context.Context, i int) error {
		ref := bundle.ChartRef{Repo: r.URL, Chart: fmt.Sprint("chart", i), Version: []string{"1.0.0", "^1"}[i%2], BundleDir: fmt.Sprint(i)}
		_, err := source.With(accessTo(&r.Server)).Fetch(ctx, ref)
		return err
	}
	// The first to ask gives up, which must not fail the others.
	arrived, release := r.Hang()
	impatient, giveUp := context.WithCancel(t.Context())
	gaveUp := make(chan error)
	go func() { gaveUp <- fetch(impatient, 0) }()
	<-arrived
	var group sync.WaitGroup
	for i := range bundles {
		group.Go(func() {
			if err := fetch(t.Context(), i); err != nil {
				t.Error(err)
			}
		})
	}
	giveUp()
	if <-gaveUp == nil {
		t.Error("a cancelled fetch succeeded")
	}
	release()
	group.Wait()
	// The server may still answer the abandoned request.
	if counts := r.Counts(); counts.Indexes > 2 || counts.Archives != bundles {
		t.Errorf("%d bundles cost %+v", bundles, counts)
	}
}

func TestProxyFromTheEnvironment(t *testing.T) {
	// The repository ignores the host in a request, so it can play the proxy.
	proxy := charttest.NewRepository(t, charttest.Options{})
	proxy.Publish(web(t, "1.0.0"))
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "http_proxy": proxy.URL, "NO_PROXY": "", "no_proxy": ""} {
		t.Setenv(name, value)
	}
	wantVersion(t, fresh(t, Access{}), bundle.ChartRef{Repo: "http://charts.invalid", Chart: "web"}, "1.0.0")
}

const helmLayout = `apiVersion: v1
entries:
  api:
  - description: |
      web:
      - version: 9.9.9
    urls:
    - api.tgz
    version: 1.10
  web:
  # A comment.
  - digest: abc

    version: 2.0.0
  - version: 1.0.0
  web-ui:
    - version: 3.0.0
generated: "2026-01-01T00:00:00Z"
other:
  db:
  - version: 4.0.0
`

func TestSectionAgreesWithTheWholeIndex(t *testing.T) {
	whole, err := parseIndex([]byte(helmLayout))
	check(t, err)
	for _, chart := range []string{"api", "web", "web-ui", "db", "eb"} {
		var got []release
		check(t, yaml.Unmarshal(section([]byte(helmLayout), chart), &got))
		if !reflect.DeepEqual(got, whole[chart]) {
			t.Errorf("%s: got %+v, want %+v", chart, got, whole[chart])
		}
	}
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(helmLayout, "\n", "\r\n"),
		"\ufeff" + helmLayout,
		"\ufeff" + `{"apiVersion":"v1","entries":{"web":[{"version":"2.0.0"}]}}`,
		"apiVersion: v1\nentries:\n  api:\n  - &a {version: 2.0.0}\n  web:\n  - *a\n",
	} {
		if got, err := newIndex([]byte(text), "").releases("web"); err != nil || got[0].Version != "2.0.0" {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func FuzzIndex(f *testing.F) {
	f.Add([]byte(helmLayout), "web")
	f.Fuzz(func(t *testing.T, text []byte, chart string) {
		if releases, err := newIndex(text, "").releases(chart); (err == nil) == (len(releases) == 0) {
			t.Errorf("got %+v, %v", releases, err)
		}
	})
}
