// Package chartsource downloads Helm charts from HTTP repositories, OCI registries, archive URLs
// and git, and caches them by digest. It does the same for the remote bases and files of kustomizations.
//
// It uses only the credentials that it is given, never those of the user who runs it.
package chartsource

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/gitsource"
)

// Limits bound what one chart may cost. A zero field takes its default.
type Limits struct {
	// DownloadBytes bounds one archive. The default is 100 MiB.
	DownloadBytes int64
	// IndexBytes bounds a repository's index, or a registry's list of tags. The default is 256 MiB.
	IndexBytes int64
	// UnpackedBytes bounds the contents of one archive. The default is 100 MiB.
	UnpackedBytes int64
	// GitBytes bounds one download from git. The default is 1 GiB.
	GitBytes int64
	// FileBytes bounds one file of a chart in git. The default is 32 MiB.
	FileBytes int64
	// CacheBytes bounds the cached archives together. The default is 512 MiB.
	CacheBytes int64
	// Timeout bounds one Fetch. The default is five minutes.
	Timeout time.Duration
}

// WithDefaults fills in the zero fields.
func (l Limits) WithDefaults() Limits {
	return Limits{
		DownloadBytes: cmp.Or(l.DownloadBytes, 100<<20),
		IndexBytes:    cmp.Or(l.IndexBytes, 256<<20),
		UnpackedBytes: cmp.Or(l.UnpackedBytes, 100<<20),
		GitBytes:      cmp.Or(l.GitBytes, 1<<30),
		FileBytes:     cmp.Or(l.FileBytes, 32<<20),
		CacheBytes:    cmp.Or(l.CacheBytes, 512<<20),
		Timeout:       cmp.Or(l.Timeout, 5*time.Minute),
	}
}

// Source downloads the charts of one GitRepo. It is safe for concurrent use. A cached chart is
// handed out without credentials, so two GitRepos must not share a cache folder.
type Source struct {
	limits     Limits
	cache      cache
	transports transports
	flights    singleflight.Group
	// indexes holds each recently downloaded *index.
	indexes sync.Map
}

// New returns a Source that keeps its cache in cacheDir. It does no I/O.
func New(cacheDir string, limits Limits) *Source {
	limits = limits.WithDefaults()
	return &Source{limits: limits, cache: cache{dir: cacheDir, maxBytes: limits.CacheBytes}}
}

// With returns a fetcher that uses access, which the caller must not change afterwards.
// If access.URLRegex is malformed, each Fetch says so.
func (s *Source) With(access Access) bundle.ChartFetcher {
	allowed, err := newAllowlist(access.URLRegex)
	return &fetcher{source: s, access: access, allowed: allowed, err: err}
}

type fetcher struct {
	source  *Source
	access  Access
	allowed allowlist
	err     error
}

// download is one call of Fetch.
type download struct {
	*Source
	// credentials include the GitRepo's own TLS settings.
	credentials Credentials
	allowed     allowlist
	allowLocal  bool
	repo        gitsource.Remote
	// identity is equal for downloads that any server would treat alike.
	identity string
	// pinned is the version, tag or commit to fetch in place of the one that is written, if any.
	pinned string
	// recheck means that only the server can say what a version holds.
	recheck bool
	// resolved is set by an origin that finds a version, tag or commit.
	resolved string
}

// fetched is the result of a download.
type fetched struct {
	archive []byte
	version string
}

// origin is a place that a chart comes from.
type origin interface {
	// String names the chart, without credentials.
	fmt.Stringer
	// pin is the chart's name in the cache, or empty if the chart may change.
	pin() string
	fetch(ctx context.Context, d *download) ([]byte, error)
}

func (f *fetcher) Fetch(ctx context.Context, ref bundle.ChartRef) ([]byte, error) {
	archive, _, err := f.Resolve(ctx, ref)
	return archive, err
}

func (f *fetcher) Resolve(ctx context.Context, ref bundle.ChartRef) (archive []byte, version string, err error) {
	if f.err != nil {
		return nil, "", f.err
	}
	from, err := parseRef(ref)
	if err != nil {
		return nil, "", err
	}
	if archive := f.source.cache.get(strings.TrimPrefix(ref.Pin.Digest, "sha256:")); archive != nil {
		return archive, ref.Pin.Version, nil
	}
	d := &download{Source: f.source, credentials: f.access.credentialsFor(ref.BundleDir), allowed: f.allowed, allowLocal: f.access.AllowLocal, repo: f.access.Repo}
	d.identity = digestOf(fmt.Appendf(nil, "%#v %q %t %#v", d.credentials, f.access.URLRegex, d.allowLocal, d.repo))
	d.pinned, d.recheck = ref.Pin.Version, f.access.Recheck || ref.Pin.Digest != ""

	tooSlow := fmt.Errorf("%w: the download took more than %s; check the server, or raise --max-download-time", ErrLimit, d.limits.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, d.limits.Timeout, tooSlow)
	defer cancel()
	key := fmt.Sprintf("chart %q %q %q %q %t", ref.Repo, ref.Chart, ref.Version, d.pinned, d.recheck)
	got, err := share(ctx, d, key, func() (fetched, error) {
		archive, err := d.from(ctx, from)
		return fetched{archive, cmp.Or(d.resolved, exactVersion(from))}, err
	})
	if err != nil {
		noun := "chart"
		if ref.Repo == bundle.KustomizeRepo {
			noun = "remote resource"
		}
		err = fmt.Errorf("%s %s: %w", noun, from, cmp.Or(context.Cause(ctx), err))
		return nil, "", conceal(err, d.credentials)
	}
	return bytes.Clone(got.archive), got.version, nil
}

// from fetches an archive, and leaves it in the cache for those who know its digest.
func (d *download) from(ctx context.Context, o origin) ([]byte, error) {
	name := o.pin()
	if d.recheck {
		name = ""
	}
	archive, err := d.cache.pinned(name, func() ([]byte, error) { return o.fetch(ctx, d) })
	if err == nil && name == "" {
		d.cache.put(archive)
	}
	return archive, err
}

// exactVersion returns the version that a reference spells out, or "".
func exactVersion(o origin) string {
	var version string
	switch c := o.(type) {
	case *repositoryChart:
		version = c.version
	case *ociChart:
		version = c.version
	}
	if !isExact(version) {
		return ""
	}
	return version
}

// IsExact reports whether a reference names one release, by its version, checksum or commit, and so leaves nothing to choose.
func IsExact(ref bundle.ChartRef) bool {
	from, err := parseRef(ref)
	if git, ok := from.(*gitChart); ok && err == nil {
		return fullCommit.MatchString(git.ref)
	}
	return err == nil && from.pin() != ""
}

var fullCommit = regexp.MustCompile(`^[0-9a-f]{40}$`)

// parseRef decides which kind of source ref names.
func parseRef(ref bundle.ChartRef) (origin, error) {
	repo, chart, version := strings.TrimSpace(ref.Repo), strings.TrimSpace(ref.Chart), strings.TrimSpace(ref.Version)
	switch {
	case repo == bundle.KustomizeRepo:
		return parseKustomize(chart)
	case strings.HasPrefix(chart, ociScheme):
		return parseOCI(chart, "", version)
	case strings.HasPrefix(repo, ociScheme):
		return parseOCI(repo, chart, version)
	case isGit(chart):
		return parseGit(chart)
	case repo == "" || strings.Contains(chart, "://"):
		return parseArchiveURL(chart)
	default:
		return parseRepository(repo, chart, version)
	}
}

var errAbandoned = errors.New("the download was abandoned")

// share runs work once for all who ask for key at the same time with the same identity.
// If the caller that runs it gives up, another takes over.
func share[T any](ctx context.Context, d *download, key string, work func() (T, error)) (T, error) {
	var none T
	for ctx.Err() == nil {
		done := d.flights.DoChan(d.identity+key, func() (any, error) {
			value, err := work()
			if err != nil && ctx.Err() != nil {
				err = errAbandoned
			}
			return value, err
		})
		select {
		case <-ctx.Done():
		case result := <-done:
			if !errors.Is(result.Err, errAbandoned) {
				value, _ := result.Val.(T)
				return value, result.Err
			}
		}
	}
	return none, context.Cause(ctx)
}
