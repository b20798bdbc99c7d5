package hub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
)

// errNoChartSecret means that a download failed while the hub lacked a Secret that the GitRepo names.
var errNoChartSecret = errors.New("the hub lacks the credentials")

// repoCharts downloads for one GitRepo. It reads the Secrets each time, so a retry has the newest.
type repoCharts struct {
	hub    *Hub
	repo   *api.GitRepo
	source *chartsource.Source
}

// chartDir is one GitRepo's own, because what is cached is served without credentials.
func (p *poller) chartDir(k key) string {
	return filepath.Join(p.CacheDir, "hub-charts", object.Digest([]byte(p.Shard+"/"+k.String())))
}

func (p *poller) chartsOf(repo *api.GitRepo) bundle.ChartFetcher {
	k := client.ObjectKeyFromObject(repo)
	source := p.charts.get(k)
	if source == nil {
		source = chartsource.New(p.chartDir(k), p.Limits.Charts)
		p.charts.set(k, source)
	}
	return repoCharts{p.Hub, repo, source}
}

func (p *poller) discardCharts(k key) error {
	p.charts.drop(k)
	return os.RemoveAll(p.chartDir(k))
}

// Fetch implements bundle.ChartFetcher.
func (c repoCharts) Fetch(ctx context.Context, ref bundle.ChartRef) ([]byte, error) {
	archive, _, err := c.Resolve(ctx, ref)
	return archive, err
}

// Resolve implements bundle.Resolver. The Secrets for charts may exist only on the clusters, and not every chart needs them.
func (c repoCharts) Resolve(ctx context.Context, ref bundle.ChartRef) ([]byte, string, error) {
	secrets, missing := grant.ReadSecrets(c.repo.Spec, c.repo.Namespace, true, func(name string) (map[string][]byte, bool, error) {
		var secret corev1.Secret
		found, err := c.hub.get(ctx, key{Namespace: c.repo.Namespace, Name: name}, &secret)
		return secret.Data, found, err
	})
	git, charts, err := secrets.Credentials()
	if err != nil {
		return nil, "", err
	}
	access := grant.ChartAccess(c.repo.Spec, git, charts)
	access.Recheck = true
	archive, version, err := bundle.Resolve(ctx, c.source.With(access), ref)
	if err != nil && missing != nil {
		err = fmt.Errorf("%w (%w): %w", errNoChartSecret, missing, err)
	}
	return archive, version, err
}
