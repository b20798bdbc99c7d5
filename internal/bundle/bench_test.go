package bundle_test

import (
	"io/fs"
	"testing"

	"github.com/plumbline-gitops/plumbline/internal/bundle"
	"github.com/plumbline-gitops/plumbline/internal/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/gittest"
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
