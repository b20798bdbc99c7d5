package bundle_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"weak"

	"github.com/plumbline-gitops/plumbline/bundle"
)

// commit is a tree with digests, which notes what is read of it.
type commit struct {
	fstest.MapFS
	digests map[string]string
	// broken is a file that cannot be read.
	broken string

	mu   sync.Mutex
	read []string
}

func (f files) commit() *commit {
	c := &commit{MapFS: f.tree(), digests: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(f)) {
		c.digests[name] = fmt.Sprintf("%x", sha256.Sum256([]byte(f[name])))
		for dir := name; dir != "."; {
			dir = path.Dir(dir)
			c.digests[dir] = fmt.Sprintf("%x", sha256.Sum256([]byte(c.digests[dir]+name+c.digests[name])))
		}
	}
	return c
}

func (c *commit) note(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.read = append(c.read, name)
}

func (c *commit) Digest(name string) (string, error) { return c.digests[name], nil }

func (c *commit) Open(name string) (fs.File, error) {
	if c.note(name); name == c.broken {
		return nil, errors.New("the disk failed")
	}
	return c.MapFS.Open(name)
}

func (c *commit) ReadDir(name string) ([]fs.DirEntry, error) {
	c.note(name)
	return c.MapFS.ReadDir(name)
}

func update(t testing.TB, scan bundle.Scan, tree fs.FS, repo bundle.Repo) bundle.Scan {
	t.Helper()
	scan, err := scan.Update(t.Context(), tree, repo)
	if err != nil {
		t.Fatal(err)
	}
	return scan
}

// outcome is all that an agent gets from a bundle.
func outcome(t *testing.T, b *bundle.Bundle) string {
	t.Helper()
	facts := []any{b.Name, b.Dir, b.Warnings, b.Labels}
	d, err := b.For(bundle.Cluster{})
	if facts = append(facts, fmt.Sprint(err)); err == nil {
		inputs, err := d.Inputs(t.Context(), bundle.Env{})
		facts = append(facts, d.Options, inputs, fmt.Sprint(err))
		rendered, err := d.Render(t.Context(), bundle.Env{})
		if facts = append(facts, fmt.Sprint(err)); err == nil {
			facts = append(facts, rendered.Objects, rendered.Warnings)
		}
	}
	data, err := json.Marshal(facts)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// choices holds the contents that each path of the random repository can have, besides none.
var choices = map[string][]string{
	".fleetignore":                    {"top.yaml\n", "lib\n", "[\n"},
	".gitmodules":                     {"# a\n"},
	"top.yaml":                        {configMap("top"), "not: a manifest\n"},
	"apps/.fleetignore":               {"raw\n", "*.yaml\n", "base/\n"},
	"apps/loose.yaml":                 {configMap("loose")},
	"apps/base/kustomization.yaml":    {"resources: [cm.yaml]\n"},
	"apps/base/cm.yaml":               {configMap("inner")},
	"apps/raw/fleet.yaml":             {"{}\n", "name: same\n", "defaultNamespace: x\nunknown: 1\n", "a: [\n"},
	"apps/raw/cm.yaml":                {configMap("a"), configMap("b"), "-> ../../lib/cm.yaml", "-> ../../lib/gone.yaml"},
	"apps/raw/more":                   {"-> ../../lib/plain", "-> ../../link", "-> ../../lib/base"},
	"apps/raw/sub/fleet.yaml":         {"{}\n", "name: same\n"},
	"apps/raw/sub/cm.yaml":            {configMap("sub")},
	"apps/linked":                     {"-> ../lib/plain", "-> ../link", "-> ../lib", "-> raw"},
	"apps/.hidden/fleet.yaml":         {"{}\n"},
	"apps/helm/fleet.yaml":            {"helm: {chart: ../../lib/chart}\n", "helm: {chart: ../../lib/chart, valuesFiles: [../../lib/values.yaml]}\n", "helm: {chart: ../../link}\n"},
	"other/kust/fleet.yaml":           {"{}\n", "kustomize: {dir: ../../lib/base}\n", "a: [\n"},
	"other/kust/kustomization.yaml":   {"resources: [../../lib/base]\n", "resources: [../../apps/base]\n", "resources: [../../link]\n"},
	"link":                            {"-> lib/plain", "-> lib/base", "-> lib/chart", "-> apps/raw"},
	"lib/cm.yaml":                     {configMap("c"), configMap("d")},
	"lib/values.yaml":                 {"name: e\n", "name: f\n", "-> chart/values.yaml"},
	"lib/options.yaml":                {"defaultNamespace: o\n", "helm: {valuesFiles: [cm.yaml]}\n"},
	"lib/plain/one.yaml":              {configMap("g"), configMap("h")},
	"lib/plain/two.yaml":              {configMap("i")},
	"lib/plain/.fleetignore":          {"one.yaml\n", "two.yaml\n"},
	"lib/plain/fleet.yaml":            {"{}\n"},
	"lib/base/kustomization.yaml":     {"resources: [cm.yaml]\n", "resources: [cm.yaml]\nnamePrefix: p-\n"},
	"lib/base/kustomization.yml":      {"resources: []\n"},
	"lib/base/cm.yaml":                {configMap("j"), configMap("k")},
	"lib/chart/Chart.yaml":            {chartYAML, chartYAML + "dependencies: [{name: dep, version: 1.0.0, repository: file://../dep}]\n"},
	"lib/chart/values.yaml":           {"name: l\n", "name: m\n"},
	"lib/chart/.helmignore":           {"extra.yaml\n"},
	"lib/chart/templates/cm.yaml":     {configMap("x{{ .Values.name }}")},
	"lib/chart/templates/extra.yaml":  {configMap("o"), configMap("p")},
	"lib/dep/Chart.yaml":              {"apiVersion: v2\nname: dep\nversion: 1.0.0\n"},
	"lib/dep/templates/configmap.yml": {configMap("q"), configMap("r")},
}

func TestUpdateGivesWhatDiscoverGives(t *testing.T) {
	repos := []bundle.Repo{
		{},
		{Paths: []string{"other/kust", "apps"}},
		{Paths: []string{"apps/*", "other", "link", "apps", "apps/.hidden"}},
		{Bundles: []bundle.Base{{Base: "apps/raw"}, {Base: "apps/raw", Options: "../../lib/options.yaml"}, {Base: "apps/helm"}, {Base: "link"}, {Base: "other/kust"}}},
	}
	paths := slices.Sorted(maps.Keys(choices))
	for seed, repo := range repos {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 8))
			current := files{}
			edit := func(name string) {
				if current[name] = choices[name][random.IntN(len(choices[name]))]; random.IntN(5) == 0 || strings.HasSuffix(name, "n.yml") && random.IntN(4) > 0 {
					delete(current, name)
				}
			}
			for _, name := range paths {
				edit(name)
			}
			var scan bundle.Scan
			// seen holds what a caller that skips unchanged bundles believes, and late what the bundles that it has not read yet should give.
			type reading struct {
				bundle  *bundle.Bundle
				outcome string
			}
			seen := map[string]reading{}
			var late []reading
			kept := 0
			const steps = 200
			for step := range steps {
				for range 1 + random.IntN(2) {
					edit(paths[random.IntN(len(paths))])
				}
				if random.IntN(50) == 0 {
					repo.Paused = !repo.Paused
				}
				want, wantErr := bundle.Discover(t.Context(), current.commit(), repo)
				got, err := scan.Update(t.Context(), current.commit(), repo)
				if equal(t, fmt.Sprint(err), fmt.Sprint(wantErr)); err != nil {
					continue
				}
				scan = got
				equal(t, got.Warnings, want.Warnings)
				equal(t, got.Differences, want.Differences)
				if len(got.Bundles) != len(want.Bundles) {
					t.Fatalf("step %d: got %d bundles, want %d", step, len(got.Bundles), len(want.Bundles))
				}
				for _, earlier := range late {
					equal(t, outcome(t, earlier.bundle), earlier.outcome)
					seen[earlier.bundle.Name] = earlier
				}
				late = nil
				for i, b := range got.Bundles {
					before, fresh := seen[b.Name], outcome(t, want.Bundles[i])
					known := b.Unchanged(before.bundle)
					if !known && random.IntN(4) == 0 {
						late = append(late, reading{b, fresh}) // It is first rendered after the next Update.
						continue
					}
					now := outcome(t, b)
					if now != fresh || known && before.outcome != fresh {
						t.Fatalf("step %d:\nbefore %s\nnow    %s\nwant   %s", step, before.outcome, now, fresh)
					}
					seen[b.Name] = reading{b, now}
					if known {
						kept++
					}
				}
			}
			if t.Logf("%d steps, %d bundles kept", steps, kept); kept < steps {
				t.Errorf("only %d bundles were kept", kept)
			}
		})
	}
}

func manyBundles(count int) files {
	f := files{}
	for i := range count {
		f[fmt.Sprintf("apps/%d/fleet.yaml", i)] = "defaultNamespace: shop\n"
		f[fmt.Sprintf("apps/%d/cm.yaml", i)] = configMap(fmt.Sprint("c", i))
	}
	return f
}

func TestUpdateReadsOnlyWhatChanged(t *testing.T) {
	withOptions, plain := manyBundles(3), manyBundles(3)
	maps.DeleteFunc(plain, func(name, _ string) bool { return path.Base(name) == "fleet.yaml" })
	for _, s := range []scene{
		{files: withOptions},
		{files: plain, repo: bundle.Repo{Paths: []string{"apps/*"}}},
		{files: withOptions, repo: bundle.Repo{Bundles: []bundle.Base{{Base: "apps/0"}, {Base: "apps/1"}, {Base: "apps/2"}}}},
	} {
		first := update(t, bundle.Scan{}, s.files.commit(), s.repo)
		for _, b := range first.Bundles {
			outcome(t, b)
		}
		tree := s.files.with(files{"apps/1/cm.yaml": configMap("new"), "apps/README.md": "New."}).commit()
		second := update(t, first, tree, s.repo)
		for i, b := range second.Bundles {
			equal(t, b.Unchanged(first.Bundles[i]), i != 1)
		}
		says(t, strings.Join(tree.read, " "), "apps/1", "!apps/0", "!apps/2")
	}
}

// Which submodules are empty folders depends on these files, and no digest shows that.
func TestUpdateRenewsWhatAGitmodulesFileGoverns(t *testing.T) {
	f := manyBundles(1).with(files{"other/fleet.yaml": "", "other/cm.yaml": configMap("other")})
	for name, kept := range map[string][]bool{".gitmodules": {false, false}, "apps/.gitmodules": {false, true}} {
		first := update(t, bundle.Scan{}, f.commit(), bundle.Repo{})
		var got []bool
		for i, b := range update(t, first, f.with(files{name: "# a"}).commit(), bundle.Repo{}).Bundles {
			got = append(got, b.Unchanged(first.Bundles[i]))
		}
		equal(t, got, kept)
	}
}

func TestUpdateLetsOldTreesGo(t *testing.T) {
	f := manyBundles(2)
	tree := f.commit()
	old := weak.Make(tree)
	scan := update(t, bundle.Scan{}, tree, bundle.Repo{})
	kept, err := scan.Bundles[0].For(bundle.Cluster{})
	equal(t, err, nil)
	scan = update(t, scan, f.with(files{"apps/1/cm.yaml": configMap("new")}).commit(), bundle.Repo{})
	equal(t, kept.MoveTo(scan.Bundles[1]), false)
	equal(t, kept.MoveTo(scan.Bundles[0]), true)
	if runtime.GC(); old.Value() != nil {
		t.Error("the first tree is still in memory")
	}
	rendered, err := kept.Render(t.Context(), bundle.Env{})
	equal(t, err, nil)
	equal(t, rendered.Objects[0].GetName(), "c0")
	says(t, outcome(t, scan.Bundles[1]), `"new"`)
}

func TestUpdateRetriesAFailedRead(t *testing.T) {
	f := manyBundles(1)
	damaged := f.commit()
	damaged.broken = "apps/0/fleet.yaml"
	scan := update(t, bundle.Scan{}, damaged, bundle.Repo{})
	says(t, outcome(t, scan.Bundles[0]), "the disk failed")
	says(t, outcome(t, update(t, scan, f.commit(), bundle.Repo{}).Bundles[0]), "!the disk failed", `"c0"`)
}

func TestUpdateKeepsNothingWithoutDigests(t *testing.T) {
	tree := manyBundles(1).tree()
	scan := update(t, bundle.Scan{}, tree, bundle.Repo{})
	equal(t, update(t, scan, tree, bundle.Repo{}).Bundles[0].Unchanged(scan.Bundles[0]), false)
}
