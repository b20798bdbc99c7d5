package bundle

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle/internal/helm"
	"github.com/plumbline-gitops/plumbline/bundle/internal/objectfile"
	"github.com/plumbline-gitops/plumbline/bundle/internal/sandbox"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

func (d *Deployment) chartLoader(charts ChartFetcher, budget *yamlfile.Budget) *helm.Loader {
	b := d.bundle
	return &helm.Loader{
		FS:           b.files,
		Filter:       b.chartFilter,
		MaxBytes:     b.repo.Limits.ChartBytes,
		Budget:       budget,
		OnlyVendored: b.config.Helm.DisableDependencyUpdate,
		Fetch: func(ctx context.Context, repo, chart, version string) ([]byte, error) {
			if charts == nil {
				return nil, errors.New("the chart is not in the repository, and downloads are turned off")
			}
			return charts.Fetch(ctx, ChartRef{Repo: repo, Chart: chart, Version: version, BundleDir: b.Dir})
		},
	}
}

func (r *rendering) loadChart(ctx context.Context) (*helm.Chart, error) {
	return r.loadWith(ctx, r.chartLoader(r.downloads, r.budget))
}

func (r *rendering) loadWith(ctx context.Context, loader *helm.Loader) (*helm.Chart, error) {
	loader.FS = r.decrypter.chart(loader.FS)
	if r.download == nil {
		return loader.Local(ctx, r.chart)
	}
	archive, err := loader.Fetch(ctx, r.download.Repo, r.download.Chart, r.download.Version)
	if err != nil {
		_, layer := r.last(func(s *settings) string { return s.Helm.Repo + s.Helm.Chart + s.Helm.Version })
		return nil, r.errorf(layer.key("helm"), "%w", err)
	}
	return loader.Downloaded(ctx, archive)
}

func (d *Deployment) allowsDNS() bool {
	return !d.anyLayer(func(s *settings) bool { return s.Helm.DisableDNS })
}

func (r *rendering) renderChart(ctx context.Context, chart *helm.Chart) (objectfile.Set, error) {
	var err error
	if r.values, err = r.chartValues(ctx, r.env, r.decrypter, r.budget, r.expandDrawing); err != nil {
		return objectfile.Set{}, err
	}
	if len(r.sensitive()) > 0 && !sandbox.HasWorkers() {
		return objectfile.Set{}, fmt.Errorf("%s: helm.valuesFrom reads a Secret, or a file is encrypted, whose values Helm may write to this program's log; call bundle.UseWorkers first thing in main", r.bundle.Dir)
	}
	options := helm.Options{
		Name:       r.Options.ReleaseName,
		Namespace:  r.Options.Namespace,
		Revision:   max(r.env.Revision, 1),
		Upgrade:    r.env.Upgrade,
		Values:     r.values.final,
		Cluster:    r.env.RESTConfig,
		LookedUp:   &r.lookedUp,
		Lookups:    r.lookups,
		Draws:      &r.draws,
		DNS:        r.env.RESTConfig != nil && r.allowsDNS(),
		SkipSchema: r.bundle.config.Helm.SkipSchemaValidation,
		Drafts:     r.kustomization != "",
		Limits:     r.bundle.repo.Limits.sandbox(),
		Budget:     r.budget,
	}
	var capabilities Capabilities
	if r.env.Capabilities != nil {
		if capabilities, err = r.env.Capabilities(ctx); err != nil {
			return objectfile.Set{}, fmt.Errorf("cannot read the cluster's version and APIs: %w", err)
		}
		options.KubeVersion, options.APIVersions = capabilities.KubeVersion, capabilities.APIVersions
		if err := chart.CheckAnswered(capabilities.Unanswered); err != nil {
			return objectfile.Set{}, err
		}
	}
	if r.output, err = chart.Render(ctx, options); err != nil {
		// Values cannot mend a template that does not parse. Helm has no type for that error.
		if strings.HasPrefix(err.Error(), "parse error") {
			return objectfile.Set{}, err
		}
		if len(r.values.warnings) > 0 {
			err = fmt.Errorf("%w (%w)", err, ErrValuesUnread)
		}
		return objectfile.Set{}, r.decrypter.blame(err)
	}
	if r.answers, err = capabilities.answer(r.output.Asked); err != nil {
		return objectfile.Set{}, fmt.Errorf("%s: %w", r.bundle.Dir, err)
	}
	return r.output.Set, r.bundle.checkCount(len(r.output.Objects))
}
