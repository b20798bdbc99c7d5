package bundle_test

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
)

func TestDiscovery(t *testing.T) {
	one := configMap("one")
	for name, c := range map[string]struct {
		files   files
		repo    bundle.Repo
		want    string
		warning string
	}{
		"a root with manifests":       {files: files{"deep/a.YAML": one}, want: "shop"},
		"nothing":                     {files: files{"README.md": "", "package.json": "{}"}},
		"only JSON":                   {files: files{"a.json": `{"apiVersion": "v1"}`}, want: "shop"},
		"only fleet.yaml":             {files: files{"a/fleet.yml": ""}, want: "shop-a"},
		"nested bundles":              {files: files{"a.yaml": one, "a/fleet.yaml": "", "a/b/fleet.YAML": ""}, want: "shop shop-a shop-a-b"},
		"other YAML beside bundles":   {files: files{"mkdocs.yml": "site: x", ".github/ci.yml": "on: push", "chart/Chart.yaml": chartYAML, "a/fleet.yaml": ""}, want: "shop-a"},
		"broken YAML beside bundles":  {files: files{"a.yaml": "a: [", "a/fleet.yaml": ""}, want: "shop shop-a"},
		"emptied YAML beside bundles": {files: files{"a.yaml": "# gone", "a/fleet.yaml": ""}, want: "shop shop-a"},
		"a chart that nothing names":  {files: files{"chart/Chart.yaml": chartYAML}, warning: "chart: this chart is not deployed"},
		"a hidden bundle":             {files: files{".off/fleet.yaml": "", ".off/on/fleet.yaml": ""}, want: "shop-off-on-" + "*", warning: ".off/fleet.yaml: skipped"},
		"a hidden path":               {files: files{".on/a.yaml": one, ".off/a.yaml": one}, repo: bundle.Repo{Paths: []string{"*", ".on"}}, want: "shop-on-*"},
		"globs that overlap": {
			files: files{"apps/a/x.yaml": one, "apps/b/fleet.yaml": "", "apps/c.yaml": one, "other/x.yaml": one},
			repo:  bundle.Repo{Paths: []string{"/apps/*", "apps/b/", "gone"}}, want: "shop-apps-a shop-apps-b", warning: `"gone" matches no folder`,
		},
		"a bundle behind a link": {
			files: files{"north/dns": "-> ../common/dns", "north/more": "-> ../common/more", "common/dns/fleet.yaml": "", "common/more/a/fleet.yaml": ""},
			repo:  bundle.Repo{Paths: []string{"north"}}, want: "shop-north-dns shop-north-more-a",
		},
		"a link to a bundle that is scanned": {files: files{"current": "-> v2", "v2/fleet.yaml": "", "v2/up": "-> .."}, want: "shop-v2"},
		"a link to a hidden bundle":          {files: files{"on": "-> .off", ".off/fleet.yaml": ""}, want: "shop-on", warning: ".off/fleet.yaml: skipped"},
		"a link to the root":                 {files: files{"a/fleet.yaml": "", "a/root": "-> ..", "b/fleet.yaml": ""}, repo: bundle.Repo{Paths: []string{"a"}}, want: "shop-a"},
		"a dangling link in a glob": {
			files: files{"a/fleet.yaml": "", "b": "-> gone"}, repo: bundle.Repo{Paths: []string{"*"}}, want: "shop-a", warning: "b: the target of the symbolic link does not exist",
		},
		"a chosen name": {files: files{"a/fleet.yaml": "name: zebra", "b/fleet.yaml": ""}, want: "shop-b zebra"},
		"declared bundles": {
			files: files{"a/dev.yaml": "", "a/fleet.yaml": "", "a/b/fleet.yaml": ""},
			repo:  bundle.Repo{Paths: []string{"a/b"}, Bundles: []bundle.Base{{Base: "a", Options: "dev.yaml"}, {Base: "/a"}}}, want: "shop-a shop-a-dev",
		},
	} {
		t.Run(name, func(t *testing.T) {
			scan := scene{files: c.files, repo: c.repo}.scan(t)
			var found []string
			for _, b := range scan.Bundles {
				equal(t, b.Err, nil)
				found = append(found, b.Name)
			}
			got := strings.Join(found, " ")
			if strings.HasSuffix(c.want, "*") { // A dot in the path adds eight digits.
				got = got[:max(len(got)-8, 0)] + "*"
			}
			equal(t, got, c.want)
			equal(t, len(scan.Warnings) > 0, c.warning != "")
			says(t, strings.Join(scan.Warnings, "\n"), c.warning)
		})
	}
}

func TestAFaultStaysWithItsBundle(t *testing.T) {
	scan := scene{files: files{
		"a-b/fleet.yaml": "", "a/b/fleet.yaml": "", "good/fleet.yaml": "",
		"broken/fleet.yaml": "name: kept\ndiff: [unclosed\n",
	}}.scan(t)
	equal(t, len(scan.Bundles), 3)
	equal(t, scan.Bundles[0].Name, "kept")
	says(t, scan.Bundles[0].Err.Error(), "broken/fleet.yaml:2:")
	says(t, scan.Bundles[1].Err.Error(), "a-b/fleet.yaml and a/b/fleet.yaml", "shop-a-b")
	equal(t, scan.Bundles[2].Err, nil)
}

// failing is a tree in which one folder cannot be listed.
type failing struct {
	fs.FS
	dir string
}

func (f failing) Open(name string) (fs.File, error) {
	if name == f.dir {
		return nil, fs.ErrNotExist // As from a damaged cache.
	}
	return f.FS.Open(name)
}

func TestAnUnreadableTreeIsNeverAnEmptyScan(t *testing.T) {
	for _, dir := range []string{".", "apps", "apps/a"} {
		for _, pattern := range []string{".", "apps/*", "*/a"} {
			_, err := bundle.Discover(t.Context(), failing{files{"apps/a/fleet.yaml": ""}.tree(), dir}, bundle.Repo{Paths: []string{pattern}})
			if err == nil || errors.Is(err, fs.ErrNotExist) {
				t.Errorf("folder %s, path %s: got %v", dir, pattern, err)
			}
		}
	}
	for _, pattern := range []string{"../up", "[a"} {
		if _, err := bundle.Discover(t.Context(), files{}.tree(), bundle.Repo{Paths: []string{pattern}}); err == nil {
			t.Errorf("path %s: got no error", pattern)
		}
	}
}

func TestDeclaredBundlesShareABase(t *testing.T) {
	s := scene{
		files: files{"app/dev.yaml": "namespace: dev", "app/prod.yaml": "namespace: prod\n", "app/a.yaml": configMap("a")},
		repo:  bundle.Repo{Bundles: []bundle.Base{{Base: "app", Options: "dev.yaml"}, {Base: "app", Options: "prod.yaml"}, {Base: "gone"}, {Base: "app", Options: "typo.yaml"}}},
	}
	equal(t, s.deploy(t).Options.Namespace, "dev")
	equal(t, names(s.render(t).Objects), "a")
	says(t, s.scan(t).Bundles[2].Err.Error(), "app/typo.yaml")
	says(t, s.scan(t).Bundles[3].Err.Error(), "gone")
}

func TestFleetIgnore(t *testing.T) {
	repository := files{"fleet.yaml": "", "a.yaml": configMap("a"), "x/b.yaml": configMap("b"), "x/y/c.yaml": configMap("c"), "x/y/d e.yaml": configMap("d")}
	for patterns, want := range map[string]string{
		"# a.yaml\n\n":          "a b c d",
		"\ufeffb.yaml  \r\nc.*": "a d",
		"#\rb.yaml\r":           "a c d",
		"y":                     "a b",
		"y/*":                   "a b",
		"y/":                    "a b",
		"x/b.yaml":              "a c d",
		"./a.yaml\n/b.yaml":     "b c d",
		"**/y/d e.yaml":         "a b c",
		"*.yaml\n!c.yaml":       "c",
	} {
		t.Run(patterns, func(t *testing.T) {
			equal(t, names(scene{files: repository.with(files{".fleetignore": patterns})}.render(t).Objects), want)
		})
	}
	equal(t, names(scene{files: repository.with(files{"x/.fleetignore": "a.yaml\nc.yaml"})}.render(t).Objects), "a b d")
	equal(t, names(scene{files: files{".fleetignore": "*", "x/fleet.yaml": "", "x/a.yaml": configMap("a")}}.render(t).Objects), "a")
	scene{files: repository.with(files{".fleetignore": "\n[a"})}.fails(t, ".fleetignore:2:")
	scene{files: repository.with(files{".fleetignore": "-> gone"})}.fails(t, ".fleetignore: the target")
}

func FuzzFleetIgnore(f *testing.F) {
	for _, seed := range []string{"a.yaml", "x/*\n!x/b.yaml", "**/", "\\ ", "[", "!", "/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, patterns string) {
		// The last pattern wins, so whatever comes first, a.yaml is in and b.yaml is out.
		s := scene{files: files{"fleet.yaml": "", ".fleetignore": "#\n" + patterns + "\n!a.yaml\nb.yaml", "a.yaml": configMap("a"), "x/b.yaml": configMap("b")}}
		if rendered, err := s.deploy(t).Render(t.Context(), bundle.Env{}); err != nil {
			says(t, err.Error(), ".fleetignore:")
		} else {
			equal(t, names(rendered.Objects), "a")
		}
	})
}
