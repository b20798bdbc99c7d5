package bundle_test

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// BenchmarkUpdate changes one file among 1,000 bundles in a real git tree.
func BenchmarkUpdate(b *testing.B) {
	repo, source := gittest.NewRepo(b), gitsource.New(b.TempDir(), gitsource.Limits{})
	commits := []string{repo.Commit("all", manyBundles(1000)), repo.Commit("one", files{"apps/500/cm.yaml": configMap("new")})}
	checkout := func(i int) fs.FS {
		tree, err := source.Checkout(b.Context(), gitsource.Remote{URL: repo.URL()}, commits[i%2])
		if err != nil {
			b.Fatal(err)
		}
		return tree
	}
	scan := update(b, bundle.Scan{}, checkout(1), bundle.Repo{})
	for i := 0; b.Loop(); i++ {
		b.StopTimer()
		tree := checkout(i)
		b.StartTimer()
		scan = update(b, scan, tree, bundle.Repo{})
	}
}

// BenchmarkRender takes 100 bundles of ten objects from discovery to objects, four at a time.
func BenchmarkRender(b *testing.B) {
	objects := func(image string) (text string) {
		for i := range 5 {
			text += "---\n" + configMap(fmt.Sprint("c", i)) + "data: {a: b}\n---\n" + strings.Replace(deployment(image), "web", fmt.Sprint("web", i), 1)
		}
		return text
	}
	for kind, own := range map[string]files{
		"raw":       {"a.yaml": objects("app:1")},
		"helm":      {"Chart.yaml": chartYAML, "values.yaml": "image: app:1", "templates/a.yaml": objects("{{ .Values.image }}")},
		"kustomize": {"kustomization.yaml": "resources: [a.yaml]\nnamePrefix: p-", "a.yaml": objects("app:1")},
	} {
		b.Run(kind, func(b *testing.B) {
			all := files{}
			for i := range 100 {
				for name, content := range own.with(files{"fleet.yaml": ""}) {
					all[fmt.Sprint(i, "/", name)] = content
				}
			}
			tree := all.commit()
			for b.Loop() {
				var group errgroup.Group
				group.SetLimit(4)
				for _, found := range update(b, bundle.Scan{}, tree, bundle.Repo{}).Bundles {
					group.Go(func() error {
						d, err := found.For(bundle.Cluster{})
						if err == nil {
							_, err = d.Inputs(b.Context(), bundle.Env{})
						}
						if err == nil {
							_, err = d.Render(b.Context(), bundle.Env{})
						}
						return err
					})
				}
				if err := group.Wait(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
