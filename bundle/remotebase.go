package bundle

import (
	"context"

	"github.com/plumbline-gitops/plumbline/bundle/internal/kustomize"
)

// KustomizeRepo is the Repo of a ChartRef that stands for a remote base or file of a kustomization.
// Chart is then the address as it is written. The archive is not a chart.
const KustomizeRepo = "kustomize"

// fetchingKustomizeSource is kustomizeSource with remote bases and files.
func (r *rendering) fetchingKustomizeSource() kustomize.Source {
	b, source := r.bundle, r.kustomizeSource()
	source.FileBytes, source.RemoteBytes = b.repo.Limits.FileBytes, b.repo.Limits.ChartBytes
	source.Fetch = func(ctx context.Context, reference string) ([]byte, error) {
		return r.downloads.Fetch(ctx, ChartRef{Repo: KustomizeRepo, Chart: reference, BundleDir: b.Dir})
	}
	return source
}
