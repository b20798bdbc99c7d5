package chartsource

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
)

func TestDockerRegistry(t *testing.T) {
	r := charttest.NewDockerRegistry(t, private)
	access := Access{Default: Credentials{Username: "reader", Password: password, CABundle: r.CABundle}, URLRegex: ".*"}
	r.Push(web(t, "1.0.0"), "charts")
	r.Push(web(t, "1.1.0+build.1"), "charts")
	url := r.URL + "/charts/web"

	t.Run("versions and passwords", func(t *testing.T) {
		wantVersion(t, fresh(t, access), bundle.ChartRef{Repo: url, Version: "1.0.0"}, "1.0.0")
		wantVersion(t, fresh(t, access), bundle.ChartRef{Repo: url, Version: "^1"}, "1.1.0+build.1")
		wantError(t, fresh(t, access), bundle.ChartRef{Repo: url, Version: "3.0.0"}, ErrNotFound, "the newest are [1.1.0+build.1, 1.0.0]")
		wrong := access
		wrong.Default.Password = "wrong"
		wantError(t, fresh(t, wrong), bundle.ChartRef{Repo: url}, ErrCredentials, "check that the credentials are current")
		wantError(t, fresh(t, Access{CABundle: r.CABundle}), bundle.ChartRef{Repo: url}, ErrCredentials, "no credentials were given")
	})

	t.Run("helm.chart beside helm.repo", func(t *testing.T) {
		digest := r.Manifest("charts/web", "1.0.0").Digest.String()
		r.Push(web(t, "1.0.0"), "web")
		f := fresh(t, access)
		for _, version := range []string{"1.0.0", "~1.0", digest} {
			for repo, chart := range map[string]string{r.URL + "/charts": "web", url: "web", url + "/": "other-name", url + "//": "./My Chart"} {
				wantVersion(t, fresh(t, access), bundle.ChartRef{Repo: repo, Chart: chart, Version: version}, "1.0.0")
			}
		}
		wantVersion(t, f, bundle.ChartRef{Repo: r.URL + "/web", Chart: "web"}, "1.0.0")
		wantError(t, f, bundle.ChartRef{Repo: r.URL + "/charts", Chart: "db"}, ErrNotFound, "/charts was tried too")
		wantError(t, f, bundle.ChartRef{Repo: url, Chart: "x", Version: "3.0.0"}, ErrNotFound, "the newest are")

		// What one reference fell back on is not cached for another, and a missing version is no reason to fall back.
		wantVersion(t, f, bundle.ChartRef{Repo: url, Chart: "db", Version: "1.0.0"}, "1.0.0")
		wantError(t, f, bundle.ChartRef{Repo: url + "/db", Version: "1.0.0"}, ErrNotFound, "404")
		r.Push(charttest.Package(t, "db", "5.0.0", nil), "charts/web")
		wantError(t, fresh(t, access), bundle.ChartRef{Repo: url, Chart: "db", Version: "1.0.0"}, ErrNotFound, "the newest are [5.0.0]")
		wantError(t, fresh(t, access), bundle.ChartRef{Repo: url, Chart: "db", Version: digest}, ErrNotFound, "no such chart or version")
	})

	t.Run("an index", func(t *testing.T) {
		const name = "charts/web"
		one, two, image := r.Manifest(name, "1.0.0"), r.Manifest(name, "1.1.0_build.1"), r.Image(name)
		onPlatform := one
		onPlatform.Platform = image.Platform
		inner := r.Index(name, "inner", image, one)
		r.Index(name, "nested", inner, image)
		r.Index(name, "platforms", onPlatform, one)
		r.Index(name, "named", r.Chart(name, charttest.Package(t, "db", "5.0.0", nil)), one)
		r.Index(name, "0.9.0", image, one)
		for _, version := range []string{"inner", "nested", "platforms", "named", "<1", inner.Digest.String()} {
			wantVersion(t, fresh(t, access), bundle.ChartRef{Repo: url, Version: version}, "1.0.0")
		}
		r.Index(name, "images", image)
		wantError(t, fresh(t, access), bundle.ChartRef{Repo: url, Version: "images"}, ErrInvalid, "not a Helm chart")
		r.Index(name, "both", one, two)
		wantError(t, fresh(t, access), bundle.ChartRef{Repo: url, Version: "both"}, ErrInvalid, "an index of 2 charts")
		many := make([]ocispec.Descriptor, maxIndexEntries+1)
		for i := range many {
			many[i] = image
		}
		r.Index(name, "many", many...)
		wantError(t, fresh(t, access), bundle.ChartRef{Repo: url, Version: "many"}, ErrLimit, "more than 64 manifests")
	})
}

// A Repository plays the registry here, since a real one would need 40,000 files for such a list.
func TestALongListOfTags(t *testing.T) {
	r := charttest.NewRepository(t, charttest.Options{})
	var list strings.Builder
	list.WriteString(`{"tags": [`)
	for i := 0; list.Len() < 5<<20; i++ {
		fmt.Fprintf(&list, `"sha256-%0100d.sig",`, i)
	}
	list.WriteString(`"1.2.3"]}`)
	r.Handle("v2/web/tags/list", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(list.String())) }))
	access, ref := Access{Default: Credentials{BasicHTTP: true}}, bundle.ChartRef{Repo: "oci://" + r.Host + "/web", Version: "^2"}
	wantError(t, fresh(t, access), ref, ErrNotFound, "the newest are [1.2.3]")
	wantError(t, New(t.TempDir(), Limits{IndexBytes: 1 << 20}).With(access), ref, ErrLimit, "--max-index-size")
}
