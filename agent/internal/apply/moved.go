package apply

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
)

// refuseMove fails if the chart is that of a bundle which has left git, and has a new release name only because its folder has.
func (r *renderer) refuseMove(ctx context.Context) error {
	deployment := r.source.Deployment
	if r.output.Release == nil || deployment.NamesRelease() {
		return nil
	}
	for _, old := range r.predecessors {
		if !old.Leaving && !deployment.LacksChartAt(old.Dir) {
			continue
		}
		history, err := release.Read(ctx, r.view.Client, old.Release)
		if err != nil && !apierrors.IsForbidden(err) {
			return &core.ClusterError{Err: err}
		}
		if !history.Deployed() {
			continue
		}
		if stored, err := history.Live()[0].Release(); err == nil && release.SameChart(stored, r.output.Release) {
			return &core.ClusterError{Err: &core.MovedError{From: old}}
		}
	}
	return nil
}
