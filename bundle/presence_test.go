package bundle_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/plumbline-gitops/plumbline/bundle"
)

// spelled gives "yes", "no", or "unknown: " and the doubt.
func spelled(a bundle.Answer) string {
	switch {
	case a.Yes():
		return "yes"
	case a.No():
		return "no"
	}
	return "unknown: " + a.Doubt().Error()
}

func answers(t *testing.T, got bundle.Answer, want string) {
	t.Helper()
	if doubt, unknown := strings.CutPrefix(want, "unknown: "); unknown {
		says(t, spelled(got), "unknown: ", doubt)
	} else {
		equal(t, spelled(got), want)
	}
}

// The bundle shop-sites-dns was deployed from sites/dns.
func TestOnlyACertainAbsenceIsANo(t *testing.T) {
	const there = "sites/dns/fleet.yaml"
	for name, c := range map[string]struct {
		files       files
		paths, want string
	}{
		"still there":                  {files{there: ""}, "sites", "yes"},
		"behind a link":                {files{"sites/dns": "-> ../common", "common/fleet.yaml": ""}, "sites", "yes"},
		"a link as the path":           {files{"sites/dns": "-> ../common", "common/fleet.yaml": ""}, "sites/*", "yes"},
		"a dangling fleet.yaml":        {files{there: "-> gone"}, "sites", "yes"},
		"removed from git":             {files{}, "sites", "no"},
		"removed under its own path":   {files{}, "sites/web sites/dns", "no"},
		"removed beside a mistake":     {files{}, "sites/web stroage", "no"},
		"emptied under its own path":   {files{"sites/dns/README.md": ""}, "sites/web sites/dns", "no"},
		"replaced by a file":           {files{"sites/dns": "text"}, "sites", "no"},
		"renamed beside a mistake":     {files{there: "name: other"}, "sites stroage", "no"},
		"left out":                     {files{there: ""}, "sites/web", "no"},
		"left out, and dangling":       {files{"sites/dns": "-> gone"}, "sites/web", "no"},
		"a mistyped path":              {files{there: ""}, "sites/web sites/dsn", `unknown: "sites/dsn" finds no bundle`},
		"a mistyped glob":              {files{there: ""}, "sites/web site/d*", `unknown: "site/d*" finds no bundle`},
		"a path to a file":             {files{there: ""}, "sites/web " + there, "unknown: finds no bundle"},
		"a path to the wrong folder":   {files{there: "", "docs/README.md": ""}, "sites/web docs", `unknown: "docs" finds no bundle`},
		"a dangling link":              {files{"sites/dns": "-> gone"}, "sites", "unknown: cannot be read"},
		"a dangling link in a glob":    {files{"sites/dns": "-> gone"}, "sites/*", "unknown: does not exist"},
		"a dangling link in a bundle":  {files{"sites/dns": "-> gone", "sites/fleet.yaml": ""}, "sites", "unknown: does not exist"},
		"a link to itself":             {files{"sites/dns": "-> dns", "sites/fleet.yaml": ""}, "sites", "unknown: loop"},
		"a link to its parent":         {files{"sites/dns": "-> ."}, "sites", "unknown: a folder that contains it"},
		"a link out of the repository": {files{"sites/dns": "-> ../../dns", "sites/fleet.yaml": ""}, "sites", "unknown: outside the repository"},
		"a link to a file":             {files{"sites/dns": "-> web/fleet.yaml"}, "sites", "unknown: not a folder"},
		"moved and broken":             {files{"sites/moved/fleet.yaml": "a: ["}, "sites", "unknown: sites/moved cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene{files: c.files.with(files{"sites/web/fleet.yaml": ""}), repo: bundle.Repo{Paths: strings.Fields(c.paths)}}
			answers(t, s.scan(t).Holds("shop-sites-dns", "sites/dns"), c.want)
		})
	}
	declared := func(bases ...bundle.Base) bundle.Answer {
		return scene{files: files{there: "", "web/fleet.yaml": ""}, repo: bundle.Repo{Bundles: bases}}.scan(t).Holds("shop-sites-dns", "sites/dns")
	}
	answers(t, declared(bundle.Base{Base: "web"}), "no")
	answers(t, declared(bundle.Base{Base: "web"}, bundle.Base{Base: "sites/dsn"}), "unknown: sites/dsn cannot be read")
}

// withSubmodule is a tree that lacks the content of the folder lib.
type withSubmodule struct{ fstest.MapFS }

type unfetchedError struct{ error }

func (unfetchedError) Unfetched() {}

func (w withSubmodule) ReadDir(name string) ([]fs.DirEntry, error) {
	if name == "lib" {
		return nil, unfetchedError{errors.New("no entry")}
	}
	return w.MapFS.ReadDir(name)
}

func TestUnfetchedFolderSpoilsOnlyWhatItMayHold(t *testing.T) {
	repository := files{"web/fleet.yaml": "", "lib/dns/fleet.yaml": ""}
	for _, paths := range []string{".", "*", "web lib", "web lib/dns", "web */dns"} {
		scan := update(t, bundle.Scan{}, withSubmodule{repository.tree()}, bundle.Repo{Name: "shop", Paths: strings.Fields(paths)})
		answers(t, scan.Holds("shop-lib-dns", "lib/dns"), "unknown: cannot")
		equal(t, scan.Bundles[len(scan.Bundles)-1].Err, nil)
		says(t, strings.Join(scan.Warnings, "\n"), "cannot read lib: no entry")
	}
	for ignored, want := range map[string]string{"": "cannot read lib: no entry", "lib": "<nil>"} {
		tree := withSubmodule{repository.with(files{"fleet.yaml": "", ".fleetignore": ignored}).tree()}
		d, err := update(t, bundle.Scan{}, tree, bundle.Repo{Name: "shop"}).Bundles[0].For(bundle.Cluster{})
		equal(t, err, nil)
		_, err = d.Render(t.Context(), bundle.Env{})
		equal(t, fmt.Sprint(err), want)
	}
}

func TestSkippedSubmoduleHasNotLostItsBundles(t *testing.T) {
	tree := files{"web/fleet.yaml": ""}.tree()
	tree["lib"] = &fstest.MapFile{Mode: fs.ModeDir}
	scan := update(t, bundle.Scan{}, tree, bundle.Repo{Name: "shop"})
	answers(t, scan.Holds("shop-lib-dns", "lib/dns"), "unknown: lib is empty")
	answers(t, scan.Holds("shop-dns", "dns"), "no")
}

func TestLinksThatMultiplySpoilOneBundle(t *testing.T) {
	maze := files{"web/fleet.yaml": "", "maze/30/notes.txt": ""}
	for i := range 30 {
		maze[fmt.Sprintf("maze/%d/a", i)] = fmt.Sprintf("-> ../%d", i+1)
		maze[fmt.Sprintf("maze/%d/b", i)] = fmt.Sprintf("-> ../%d", i+1)
	}
	for name, s := range map[string]scene{
		"a raw folder":   {files: maze, repo: bundle.Repo{Paths: []string{"maze", "web"}}},
		"a bundle":       {files: maze.with(files{"maze/fleet.yaml": ""})},
		"a chart":        {files: maze.with(files{"maze/fleet.yaml": "", "maze/Chart.yaml": chartYAML})},
		"behind a link":  {files: maze.with(files{"site/fleet.yaml": "", "site/in": "-> ../maze/0"}), repo: bundle.Repo{Paths: []string{"site", "web"}}},
		"bundles at end": {files: maze.with(files{"maze/30/fleet.yaml": ""}), repo: bundle.Repo{Paths: []string{"maze/0", "web"}}},
	} {
		t.Run(name, func(t *testing.T) {
			s.fails(t, "more than 1000 times")
			bundles := s.scan(t).Bundles
			equal(t, len(bundles) <= 4, true)
			equal(t, bundles[len(bundles)-1].Err, nil)
		})
	}
}

func TestScanEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := bundle.Discover(ctx, files{"a.yaml": configMap("a")}.tree(), bundle.Repo{})
	equal(t, errors.Is(err, context.Canceled), true)
}
