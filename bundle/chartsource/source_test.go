package chartsource

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
)

const password = "marker-8f2c41"

var private = charttest.Options{TLS: true, Username: "reader", Password: password}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func web(t testing.TB, version string) charttest.Chart {
	t.Helper()
	return charttest.Package(t, "web", version, map[string]string{"templates/a.yaml": "# " + version})
}

func accessTo(s *charttest.Server) Access {
	return Access{Default: Credentials{Username: "reader", Password: password, CABundle: s.CABundle}, URLRegex: s.URLRegex()}
}

// fresh returns a fetcher with an empty cache.
func fresh(t *testing.T, access Access) bundle.ChartFetcher {
	return New(t.TempDir(), Limits{}).With(access)
}

// wantVersion has Helm load what was fetched.
func wantVersion(t *testing.T, f bundle.ChartFetcher, ref bundle.ChartRef, want string) {
	t.Helper()
	archive, err := f.Fetch(t.Context(), ref)
	check(t, err)
	chart, err := loader.LoadArchive(bytes.NewReader(archive))
	check(t, err)
	if chart.Metadata.Version != want || len(chart.Templates) != 1 {
		t.Errorf("%+v: got version %s with %d templates, want %s with one", ref, chart.Metadata.Version, len(chart.Templates), want)
	}
}

// wantError accepts any kind of error if kind is nil. No error may show the password.
func wantError(t *testing.T, f bundle.ChartFetcher, ref bundle.ChartRef, kind error, text string) {
	t.Helper()
	archive, err := f.Fetch(t.Context(), ref)
	if err == nil || archive != nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("%+v: got %v, want %v with %q", ref, err, kind, text)
	} else if showsPassword(err.Error()) {
		t.Errorf("the error shows the password: %v", err)
	}
}

func showsPassword(text string) bool {
	return strings.Contains(text, password) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte("reader:"+password)))
}

// host is a server of either kind, with a password.
type host struct {
	*charttest.Server
	publish func(charttest.Chart)
	ref     func(version string) bundle.ChartRef
}

func eachHost(t *testing.T, test func(*testing.T, host)) {
	t.Run("repository", func(t *testing.T) {
		r := charttest.NewRepository(t, private)
		test(t, host{&r.Server, func(c charttest.Chart) { r.Publish(c) }, func(version string) bundle.ChartRef {
			return bundle.ChartRef{Repo: r.URL, Chart: "web", Version: version}
		}})
	})
	for name, bearer := range map[string]bool{"basic registry": false, "bearer registry": true} {
		t.Run(name, func(t *testing.T) {
			options := private
			options.Bearer = bearer
			r := charttest.NewRegistry(t, options)
			test(t, host{&r.Server, func(c charttest.Chart) { r.Publish(c) }, func(version string) bundle.ChartRef {
				return bundle.ChartRef{Repo: r.ChartURL("web"), Version: version}
			}})
		})
	}
}

func TestVersionsAndRanges(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		for _, version := range []string{"1.2.0", "1.10.0", "1.2.3", "1.3.0+a", "1.3.0+b", "v1.4.0", "2.0.0", "3.0.0-rc.1"} {
			h.publish(web(t, version))
		}
		f := fresh(t, accessTo(h.Server))
		for asked, want := range map[string]string{
			"": "2.0.0", "*": "2.0.0", "1.2.0": "1.2.0", "v1.2.0": "1.2.0", "1.4.0": "v1.4.0", "1.2": "1.2.3", "1.x": "1.10.0", "~1.2.0": "1.2.3",
			">=1.0.0 <1.3.0": "1.2.3", "1.3.0+a": "1.3.0+a", "1.3.0": "1.3.0+b", "3.0.0-rc.1": "3.0.0-rc.1", ">=0.0.0-0": "3.0.0-rc.1",
		} {
			wantVersion(t, f, h.ref(asked), want)
		}
		wantError(t, f, h.ref("^4"), ErrNotFound, "the newest are [3.0.0-rc.1, 2.0.0, 1.10.0")
		wantError(t, f, h.ref("1.2.1"), ErrNotFound, "no version matches")
		wantError(t, f, h.ref("1.3.0+c"), ErrNotFound, "no version matches")
		wantError(t, f, h.ref("one or two"), ErrInvalid, "neither a version nor a range")

		h.publish(web(t, "2.1.0"))
		wantVersion(t, f, h.ref("^2"), "2.1.0")
		h.publish(web(t, "2.2.0"))
		wantVersion(t, f, h.ref("2.2.0"), "2.2.0")
	})
}

func TestRefusalsSayWhy(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		h.publish(web(t, "1.0.0"))
		ref := h.ref("1.0.0")
		with := func(change func(*Access)) bundle.ChartFetcher {
			access := accessTo(h.Server)
			change(&access)
			return fresh(t, access)
		}
		wantError(t, with(func(a *Access) { a.URLRegex = "" }), ref, ErrCredentials, "helmRepoURLRegex is empty")
		wantError(t, with(func(a *Access) { a.URLRegex += "/other" }), ref, ErrCredentials, "helmRepoURLRegex does not allow")
		wantError(t, with(func(a *Access) { a.URLRegex = "(" }), ref, nil, "helmRepoURLRegex is not a regular expression")
		wantError(t, with(func(a *Access) { a.Default.Username, a.Default.Password = "", "" }), ref, ErrCredentials, "set helmSecretName")
		wantError(t, with(func(a *Access) { a.Default.CABundle = nil }), ref, nil, "give the server's CA")
		wantError(t, with(func(a *Access) { a.Default.CABundle = []byte("text") }), ref, nil, "PEM")
		if n := h.Counts().WithCredentials; n != 0 {
			t.Errorf("%d requests carried credentials", n)
		}
		wantError(t, with(func(a *Access) { a.Default.Username = "other" }), ref, ErrCredentials, "credentials are current")

		wantVersion(t, with(func(a *Access) { a.Default.CABundle, a.CABundle = nil, h.CABundle }), ref, "1.0.0")
		wantVersion(t, with(func(a *Access) { a.Default.CABundle, a.Default.InsecureSkipVerify = nil, true }), ref, "1.0.0")
		wantVersion(t, with(func(a *Access) { a.Default.CABundle, a.InsecureSkipTLSVerify = nil, true }), ref, "1.0.0")

		byPath := with(func(a *Access) {
			a.ByPath, a.Default = map[string]Credentials{"apps/*": a.Default}, Credentials{CABundle: h.CABundle}
		})
		wantError(t, byPath, ref, ErrCredentials, "no credentials")
		ref.BundleDir = "apps/web"
		wantVersion(t, byPath, ref, "1.0.0")
	})
}

func TestCachedVersionNeedsNoNetwork(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		h.publish(web(t, "1.0.0"))
		dir := t.TempDir()
		restart := func() bundle.ChartFetcher { return New(dir, Limits{}).With(accessTo(h.Server)) }
		wantVersion(t, restart(), h.ref("1.0.0"), "1.0.0")
		wantVersion(t, restart(), h.ref("^1"), "1.0.0")
		if n := h.Counts().Archives; n != 1 {
			t.Errorf("the archive was sent %d times", n)
		}
		h.Reset()
		h.Fail(http.StatusServiceUnavailable)
		wantVersion(t, restart(), h.ref("1.0.0"), "1.0.0")
		if n := h.Counts().Requests; n != 0 {
			t.Errorf("a cached version cost %d requests", n)
		}
		wantError(t, restart(), h.ref("^1"), nil, "HTTP 503")

		check(t, filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(file)
			if showsPassword(file + string(data)) {
				t.Errorf("%s holds the password", file)
			}
			if strings.HasSuffix(file, ".tgz") {
				check(t, os.WriteFile(file, web(t, "6.6.6").Archive, 0o600))
			}
			return err
		}))
		wantError(t, restart(), h.ref("1.0.0"), nil, "HTTP 503")
		h.Reset()
		wantVersion(t, restart(), h.ref("1.0.0"), "1.0.0")
		h.Fail(http.StatusServiceUnavailable)
		wantVersion(t, restart(), h.ref("1.0.0"), "1.0.0")
	})
}

func TestFaultsAreErrors(t *testing.T) {
	eachHost(t, func(t *testing.T, h host) {
		h.publish(web(t, "1.0.0"))
		access, ref := accessTo(h.Server), h.ref("^1")
		for _, limits := range []Limits{{DownloadBytes: 10}, {IndexBytes: 10}, {UnpackedBytes: 600}} {
			wantError(t, New(t.TempDir(), limits).With(access), ref, ErrLimit, "larger than")
		}
		f := fresh(t, access)
		h.Truncate()
		wantError(t, f, ref, ErrDamaged, "unexpected EOF")
		h.Reset()

		arrived, _ := h.Hang()
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-arrived
			cancel()
		}()
		if _, err := f.Fetch(ctx, ref); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want a cancellation", err)
		}
		wantError(t, New(t.TempDir(), Limits{Timeout: 20 * time.Millisecond}).With(access), ref, ErrLimit, "took more than 20ms")
		h.Reset()
		wantVersion(t, f, ref, "1.0.0")
	})
}

func TestCacheStaysBounded(t *testing.T) {
	c := cache{dir: t.TempDir(), maxBytes: 250}
	foreign := filepath.Join(c.dir, "notes.txt")
	check(t, os.WriteFile(foreign, make([]byte, 1000), 0o600))
	put := func(fill string, age time.Duration) string {
		digest := c.put([]byte(strings.Repeat(fill, 100)))
		check(t, os.Chtimes(filepath.Join(c.dir, digest+".tgz"), time.Time{}, time.Now().Add(-age)))
		return digest
	}
	used, unused := put("a", 2*time.Hour), put("b", time.Hour)
	c.get(used)
	latest := put("c", 0)
	if c.get(used) == nil || c.get(unused) != nil || c.get(latest) == nil {
		t.Error("the archive that was used longest ago was not the one to go")
	}
	_, err := os.Stat(foreign)
	check(t, err)
}

func TestUnwritableCacheCostsOnlyDownloads(t *testing.T) {
	r := charttest.NewRepository(t, charttest.Options{})
	r.Publish(web(t, "1.0.0"))
	file := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(file, nil, 0o600))
	wantVersion(t, New(file, Limits{}).With(Access{}), bundle.ChartRef{Repo: r.URL, Chart: "web", Version: "1.0.0"}, "1.0.0")
}

func TestMalformedSourcesAreRefused(t *testing.T) {
	for _, ref := range []bundle.ChartRef{
		{},
		{Chart: "file:///charts/web.tgz"},
		{Chart: "s3::https://charts.invalid/web.tgz"},
		{Repo: "file:///charts", Chart: "web"},
		{Repo: "stable", Chart: "web"},
		{Repo: "https://reader:" + password + "@charts.invalid"},
		{Repo: "https://reader:" + password + "/x@charts.invalid", Chart: "web"},
		{Repo: "oci://reader:" + password + "@charts.invalid/web"},
		{Repo: "oci://charts.invalid"},
		{Repo: "oci://charts.invalid/web:1.0.0", Version: "2.0.0"},
		{Repo: "oci://charts.invalid/web@sha256:12"},
		{Chart: "https://charts.invalid/web.tgz?archive=rar&token=" + password},
		{Chart: "https://charts.invalid/web.tgz?checksum=sha256:" + strings.Repeat("0", 32)},
		{Chart: "https://charts.invalid/web.tgz?checksum=file:file:///sums"},
		{Chart: "git::/srv/charts"},
		{Chart: "git::../charts"},
		{Chart: "git::https://git.invalid/charts//../web"},
		{Chart: "git::https://git.invalid/charts?depth=deep"},
		{Chart: "git::https://git.invalid/charts?branch=main"},
		{Chart: "git@git.invalid:charts?sshkey=" + password},
		{Chart: "github.com/owner"},
	} {
		if _, err := parseRef(ref); !errors.Is(err, ErrInvalid) || showsPassword(err.Error()) {
			t.Errorf("%+v: got %v", ref, err)
		}
	}
}

func FuzzParseRef(f *testing.F) {
	f.Add("oci://charts.invalid/web", "", "1.0.0")
	f.Add("https://charts.invalid", "web", "^1")
	f.Add("", "git::ssh://git@git.invalid:22/charts//web?ref=v1&depth=1", "")
	f.Add("", "gitlab.com/group/repo/web", "")
	f.Add("", "https://charts.invalid/a.zip//web?archive=zip&checksum=md5:0", "")
	allowed, err := newAllowlist(`.*\.invalid`)
	check(f, err)
	f.Fuzz(func(t *testing.T, repo, chart, version string) {
		from, err := parseRef(bundle.ChartRef{Repo: repo, Chart: chart, Version: version})
		if err != nil {
			return
		}
		_, _ = from.String(), from.pin()
		if git, ok := from.(*gitChart); ok {
			if !fs.ValidPath(strings.ToValidUTF8(git.dir, "_")) || !git.isLocal && len(git.spellings) == 0 {
				t.Errorf("%q became %+v", chart, git)
			}
			for _, at := range git.spellings {
				allowed.allows(at)
			}
		}
	})
}
