package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

const fileScheme = "file://"

// addDependencies adds those that are not under charts/. For a chart in a folder of the
// repository, open ends in that folder; for an archive it is empty.
func (l *Loader) addDependencies(ctx context.Context, c *chart.Chart, place string, open []string) error {
	file := path.Join(place, chartFile)
	vendored := slices.Clone(c.Dependencies())
	for _, dependency := range c.Metadata.Dependencies {
		named := func(sub *chart.Chart) bool { return sub.Name() == dependency.Name }
		fits := func(sub *chart.Chart) bool {
			return named(sub) && allows(dependency, sub.Metadata.Version)
		}
		if slices.ContainsFunc(c.Dependencies(), fits) {
			continue
		}
		if slices.ContainsFunc(vendored, named) {
			l.warnings = append(l.warnings, yamlfile.Errorf(file, 0, "dependency %s: the copy under charts/ is used, though it is not version %s; run helm dependency update", dependency.Name, dependency.Version))
			continue
		}
		sub, err := l.dependency(ctx, dependency, l.lockedVersion(c, file, dependency), open)
		if err == nil && !fits(sub) {
			err = fmt.Errorf("version %s is wanted, and its repository holds %s %s", dependency.Version, sub.Name(), sub.Metadata.Version)
		}
		if err != nil {
			err = yamlfile.Errorf(file, 0, "dependency %s: %w", dependency.Name, err)
			if !l.Persistent {
				return err
			}
			l.Skipped = cmp.Or(l.Skipped, err)
			continue
		}
		c.AddDependency(sub)
	}
	for _, dependency := range c.Metadata.Dependencies {
		if dependency.Version == "" && dependency.Alias != "" {
			dependency.Version = ">=0.0.0-0" // Helm gives an alias only to a subchart that matches a version.
		}
	}
	return nil
}

func allows(dependency *chart.Dependency, version string) bool {
	return dependency.Version == "" || chartutil.IsCompatibleRange(dependency.Version, version)
}

// lockedVersion returns the version in Chart.lock, or else the range in Chart.yaml.
func (l *Loader) lockedVersion(c *chart.Chart, file string, dependency *chart.Dependency) string {
	if c.Lock == nil {
		return dependency.Version
	}
	for _, locked := range c.Lock.Dependencies {
		if locked != nil && locked.Name == dependency.Name && locked.Repository == dependency.Repository && allows(dependency, locked.Version) {
			return locked.Version
		}
	}
	if !strings.HasPrefix(dependency.Repository, fileScheme) {
		l.warnings = append(l.warnings, yamlfile.Errorf(file, 0, "dependency %s: Chart.lock is out of date and not used for it; run helm dependency update", dependency.Name))
	}
	return dependency.Version
}

func (l *Loader) dependency(ctx context.Context, dependency *chart.Dependency, version string, open []string) (*chart.Chart, error) {
	repo, name := dependency.Repository, dependency.Name
	reference, isLocal := strings.CutPrefix(repo, fileScheme)
	switch {
	case l.OnlyVendored:
		return nil, errors.New("it is not under charts/, and helm.disableDependencyUpdate is set")
	case isLocal && len(open) == 0:
		return nil, errors.New("an archive cannot use a file:// dependency; package it under charts/")
	case isLocal:
		dir, err := repofs.Join(open[len(open)-1], reference)
		if err != nil {
			return nil, err
		}
		return l.local(ctx, dir, open)
	case !strings.Contains(repo, "://"):
		return nil, errors.New("it is not under charts/, and its repository is not a URL")
	case strings.HasPrefix(repo, "oci://"):
		repo, name = strings.TrimSuffix(repo, "/")+"/"+name, ""
	}
	data, err := l.Fetch(ctx, repo, name, version)
	if err != nil {
		return nil, err
	}
	return l.unpack("", data, 1)
}
