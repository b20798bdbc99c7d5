package chartsource

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// repositoryChart is a chart in an HTTP repository.
type repositoryChart struct {
	index         *url.URL
	name, version string
}

func parseRepository(repo, chart, version string) (origin, error) {
	u, err := parseHTTPURL(repo, "helm.repo must be an https://, http:// or oci:// URL")
	if err != nil {
		return nil, err
	}
	if chart == "" {
		return nil, invalid(repo, "set helm.chart to the name of a chart in this repository")
	}
	u.Path = cmp.Or(u.Path, "/")
	return &repositoryChart{index: u.JoinPath("index.yaml"), name: chart, version: version}, nil
}

func (c *repositoryChart) String() string {
	return strings.TrimSpace(c.name+" "+c.version) + " from " + strings.TrimSuffix(display(c.index), "/index.yaml")
}

func (c *repositoryChart) pin() string {
	if !isExact(c.version) {
		return ""
	}
	return fmt.Sprintf("repository %q %q %q %q", display(c.index), c.index.RawQuery, c.name, c.version)
}

func (c *repositoryChart) fetch(ctx context.Context, d *download) ([]byte, error) {
	// Only a range needs the latest index. If the one in memory fails us, it may be out of date.
	if recent := d.recentIndex(c.index); recent != nil && isExact(c.version) && !d.recheck {
		if archive, err := c.fetchFrom(ctx, d, recent); err == nil {
			return archive, nil
		}
	}
	current, err := d.currentIndex(ctx, c.index)
	if err != nil {
		return nil, err
	}
	return c.fetchFrom(ctx, d, current)
}

func (c *repositoryChart) fetchFrom(ctx context.Context, d *download, x *index) ([]byte, error) {
	releases, err := x.releases(c.name)
	if err != nil {
		return nil, err
	}
	releases = slices.DeleteFunc(slices.Clone(releases), func(r release) bool { return len(r.URLs) == 0 })
	versions := make([]string, len(releases))
	for i, r := range releases {
		versions[i] = r.Version
	}
	i, err := chooseVersion(versions, cmp.Or(d.pinned, c.version))
	if err != nil {
		return nil, err
	}
	chosen := releases[i]
	d.resolved = chosen.Version
	chosen.Digest = strings.TrimPrefix(strings.ToLower(chosen.Digest), "sha256:")
	if archive := d.cache.get(chosen.Digest); archive != nil {
		return archive, nil
	}
	var first error
	for _, mirror := range chosen.URLs {
		archive, err := c.fetchRelease(ctx, d, chosen, mirror)
		if err == nil {
			d.cache.put(archive)
			return archive, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func (c *repositoryChart) fetchRelease(ctx context.Context, d *download, r release, link string) ([]byte, error) {
	if strings.HasPrefix(link, ociScheme) {
		chart, err := parseOCI(link, "", "")
		if err != nil {
			return nil, err
		}
		chart.version, chart.listed = cmp.Or(chart.version, r.Version), r.Digest
		linked := *d // The version is the index's, which need not be the tag.
		linked.pinned = ""
		return chart.fetch(ctx, &linked)
	}
	u, err := c.resolve(link)
	if err != nil {
		return nil, err
	}
	archive, err := d.getFile(ctx, u)
	if err != nil {
		return nil, err
	}
	if got := digestOf(archive); r.Digest != "" && got != r.Digest {
		return nil, fmt.Errorf("%w: %s has the digest %s, which is not the one in the index; have the repository's index rebuilt", ErrDamaged, display(u), got)
	}
	return archive, checkArchive(archive, d.limits.UnpackedBytes)
}

// resolve gives a relative link the repository's query, which may be a signature, as Helm does.
func (c *repositoryChart) resolve(link string) (*url.URL, error) {
	u, err := c.index.Parse(link)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil, invalid(link, "the index must give an https://, http://, oci:// or relative URL")
	}
	if sameOrigin(u, c.index) {
		u.User = cmp.Or(u.User, c.index.User)
		if !strings.Contains(link, "://") {
			u.RawQuery = cmp.Or(u.RawQuery, c.index.RawQuery)
		}
	}
	return u, nil
}
