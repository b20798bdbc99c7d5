package bundle_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/link/artifact"
)

// delivered returns a bundle as an agent gets it from a hub, with the fetcher of its downloads.
func (s scene) delivered(t *testing.T, b *bundle.Bundle) (*bundle.Bundle, bundle.ChartFetcher, error) {
	t.Helper()
	excerpt, err := b.Excerpt(t.Context(), s.cluster, s.env)
	if err != nil {
		return nil, nil, err
	}
	packed, err := artifact.Pack(excerpt)
	if err != nil {
		t.Fatal(err)
	}
	all := append([][]byte{packed.Manifest}, packed.Blobs...)
	hub := func(_ context.Context, digest string, _ bool) (io.ReadCloser, error) {
		i := slices.IndexFunc(all, func(content []byte) bool { return bundle.ArchiveDigest(content) == digest })
		return io.NopCloser(bytes.NewReader(all[i])), nil
	}
	pulled, err := artifact.Puller{Remote: hub, Store: artifact.NewStore("", 0), MaxBytes: 1 << 30}.Pull(t.Context(), packed.Digest)
	if err != nil {
		t.Fatal(err)
	}
	if s.repo.Name == "" {
		s.repo.Name = "shop"
	}
	unpacked, err := pulled.Bundle(b.Name, s.repo, nil)
	if err != nil {
		t.Fatal(err)
	}
	return unpacked, pulled, nil
}

// sameFromArtifact requires a bundle to have the same options, digests, objects and errors from its artifact as
// from git. Every fixture passes through here.
func (s scene) sameFromArtifact(t *testing.T, b *bundle.Bundle) {
	t.Helper()
	if limits := s.repo.Limits; limits.RenderTime+limits.TemplateTime != 0 || limits.TemplateBytes != 0 {
		return // Where such a limit strikes differs from run to run.
	}
	offline := bundle.Env{Charts: s.env.Charts, Pins: s.env.Pins}
	unpacked, charts, err := s.delivered(t, b)
	if err != nil {
		d, _ := b.For(s.cluster)
		if _, fromGit := d.Pins(t.Context(), offline); fromGit == nil {
			t.Errorf("the bundle cannot be packed, though its downloads work: %v", err)
		}
		return
	}
	want, drawn := s.describe(t, b, offline)
	offline.Charts, offline.Earlier, offline.KeepDrawn = charts, drawn, true
	if got, _ := s.describe(t, unpacked, offline); got != want {
		if again, _ := s.describe(t, b, offline); again == want || strings.Contains(got, "that the hub packed") {
			t.Errorf("from the artifact:\n%s\nfrom git:\n%s", got, want)
		}
	}
}

func (s scene) describe(t *testing.T, b *bundle.Bundle, env bundle.Env) (string, []bundle.Drawn) {
	t.Helper()
	text := fmt.Sprintln(b.Name, b.Dir, b.Warnings, b.Labels, b.Paused)
	d, err := b.For(s.cluster)
	if err != nil {
		return text + err.Error(), nil
	}
	inputs, err := d.Inputs(t.Context(), env)
	text += fmt.Sprintln(asJSON(t, d.Options), d.Excluded, d.Helm(), inputs, err)
	if err != nil { // Then an agent renders nothing.
		return text, nil
	}
	r, err := d.Render(t.Context(), env)
	if err != nil {
		return text + err.Error(), nil
	}
	return text + fmt.Sprintln(asJSON(t, r.Objects), asJSON(t, r.Hooks), r.Warnings, r.Pins), []bundle.Drawn{r.Drawn}
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	equal(t, err, nil)
	return string(text)
}

func (s scene) excerpt(t *testing.T, name string) bundle.Excerpt {
	t.Helper()
	bundles := s.scan(t).Bundles
	b := bundles[slices.IndexFunc(bundles, func(b *bundle.Bundle) bool { return b.Name == name })]
	s.sameFromArtifact(t, b)
	e, err := b.Excerpt(t.Context(), s.cluster, s.env)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

var neighbours = files{
	"README.md":                  "about",
	"web/fleet.yaml":             "targetCustomizations:\n- {clusterName: prod, yaml: {overlays: [prod]}}\n",
	"web/a.yaml":                 configMap("a"),
	"web/linked.yaml":            "-> ../shared/linked.yaml",
	"web/notes.txt":              "notes",
	"web/overlays/prod/b.yaml":   configMap("b"),
	"web/inner/fleet.yaml":       "",
	"web/inner/c.yaml":           configMap("c"),
	"shared/linked.yaml":         configMap("linked"),
	"shared/other.yaml":          configMap("other"),
	"shared/values.yaml":         "x: 1",
	"shared/base/d.yaml":         configMap("d"),
	"shared/base/unused.yaml":    configMap("unused"),
	"shared/base/Kustomization":  "resources: [d.yaml]",
	"shared/chart/Chart.yaml":    chartYAML,
	"shared/chart/templates/e.y": configMap("e"),
	"k/fleet.yaml":               "",
	"k/kustomization.yaml":       "resources: [../shared/base]",
	"h/fleet.yaml":               "helm: {chart: ../shared/chart, valuesFiles: [../shared/values.yaml]}",
}

func TestAnExcerptHoldsWhatTheBundleReadsAndNothingElse(t *testing.T) {
	for _, test := range []struct{ bundle, cluster, want string }{
		{"shop-web", "dev", "shared/linked.yaml web/a.yaml web/fleet.yaml"},
		{"shop-web", "prod", "shared/linked.yaml web/a.yaml web/fleet.yaml web/overlays/prod/b.yaml"},
		{"shop-k", "dev", "k/kustomization.yaml shared/base/Kustomization shared/base/d.yaml"},
		{"shop-h", "dev", "h/fleet.yaml shared/chart/Chart.yaml shared/chart/templates/e.y shared/values.yaml"},
		{"shop", "dev", "shared/base/d.yaml shared/base/unused.yaml shared/linked.yaml shared/other.yaml shared/values.yaml"},
	} {
		var held []string
		for _, file := range (scene{files: neighbours, cluster: bundle.Cluster{Name: test.cluster}}).excerpt(t, test.bundle).Files {
			if file.Type == 0 && len(file.Data) > 0 {
				held = append(held, file.Path)
			}
		}
		equal(t, strings.Join(held, " "), test.want)
	}
}

func TestAnArtifactChangesOnlyWithWhatTheBundleReads(t *testing.T) {
	digest := func(f files) string {
		packed, err := artifact.Pack(scene{files: f}.excerpt(t, "shop-web"))
		equal(t, err, nil)
		return packed.Digest
	}
	before := digest(neighbours)
	equal(t, digest(neighbours.with(files{"new/fleet.yaml": "", "shared/other.yaml": configMap("x"), "web/inner/c.yaml": configMap("x")})), before)
	equal(t, digest(neighbours.with(files{"shared/linked.yaml": configMap("x")})) == before, false)
}

func TestWhatAnExcerptLacksIsNotTakenForAbsent(t *testing.T) {
	s := scene{files: neighbours}
	e := s.excerpt(t, "shop-web")
	b, err := e.Bundle(bundle.Repo{Name: "shop"}, []string{"left"})
	equal(t, err, nil)
	equal(t, []bool{b.LacksChartAt("h"), b.LacksChartAt("left")}, []bool{false, true})
	_, err = b.For(bundle.Cluster{Name: "prod"})
	says(t, fmt.Sprint(err), "web/overlays/prod", "not among the files that the hub packed")
}

// partlyFetched has a folder that was not fetched.
type partlyFetched struct {
	fstest.MapFS
	dir string
}

type notFetched struct{}

func (notFetched) Error() string { return "the submodule has no address" }
func (notFetched) Unfetched()    {}

func (w partlyFetched) ReadDir(name string) ([]fs.DirEntry, error) {
	if name == w.dir {
		return nil, notFetched{}
	}
	return w.MapFS.ReadDir(name)
}

func TestAnArtifactKeepsTheFaultsOfATree(t *testing.T) {
	for _, dir := range []string{"shared", "shared/base", "web/inner"} {
		s := scene{repo: bundle.Repo{Name: "shop", Paths: []string{"k", "web"}}}
		scan, err := bundle.Discover(t.Context(), partlyFetched{neighbours.tree(), dir}, s.repo)
		equal(t, err, nil)
		for _, b := range scan.Bundles {
			s.sameFromArtifact(t, b)
		}
	}
}
