package bundle

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// ErrRepublished means that a download no longer has the bytes that it was pinned to.
var ErrRepublished = errors.New("it is not the archive that was pinned")

var errNoDownloads = errors.New("it is not in the repository, and downloads are turned off")

// Pin fixes one download to the bytes that it first resolved to.
type Pin struct {
	// ID is ChartRef.ID.
	ID string `json:"id"`
	// Name is the chart's, or the last part of a path.
	Name string `json:"name,omitempty"`
	// Source is the reference without credentials.
	Source string `json:"source"`
	// Version is the version, tag or commit that it resolved to. A plain URL has none.
	Version string `json:"version,omitempty"`
	// Digest is the ArchiveDigest.
	Digest string `json:"digest"`
}

// Resolver is a ChartFetcher that can say what a reference resolved to.
type Resolver interface {
	// Resolve is Fetch, and also returns the version, tag or commit. Given that in ref.Pin, it fetches the same again.
	Resolve(ctx context.Context, ref ChartRef) (archive []byte, version string, err error)
}

// Resolve calls a fetcher's Resolve if it has one, and otherwise its Fetch.
func Resolve(ctx context.Context, fetcher ChartFetcher, ref ChartRef) (archive []byte, version string, err error) {
	if resolver, ok := fetcher.(Resolver); ok {
		return resolver.Resolve(ctx, ref)
	}
	archive, err = fetcher.Fetch(ctx, ref)
	return archive, ref.Pin.Version, err
}

// ArchiveDigest returns "sha256:" and the SHA-256 of an archive.
func ArchiveDigest(archive []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(archive)) }

// ID identifies the reference as it is written, in whichever bundle. It is stored data.
func (r ChartRef) ID() string { return shortDigest(r.Repo, r.Chart, r.Version) }

func shortDigest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:12])
}

var (
	urlUser  = regexp.MustCompile(`(://)[^/]*@`)
	urlQuery = regexp.MustCompile(`\?.*`)
	refParam = regexp.MustCompile(`[?&](?:ref|version)=([^&]*)`)
)

// String names the reference without the user and the query of its URLs, which may be credentials.
func (r ChartRef) String() string {
	words := []string{withoutCredentials(r.Repo), withoutCredentials(r.Chart), r.Version}
	if ref := refParam.FindStringSubmatch(r.Chart); ref != nil {
		words[2] = ref[1]
	}
	return redact.Printable(strings.Join(strings.Fields(strings.Join(words, " ")), " "))
}

func (r ChartRef) name() string {
	name := path.Base(withoutCredentials(strings.TrimSpace(cmp.Or(r.Chart, r.Repo))))
	if end := strings.IndexAny(name, ":@"); end > 0 { // A tag or a digest follows.
		name = name[:end]
	}
	return redact.Printable(name)
}

func withoutCredentials(address string) string {
	return urlUser.ReplaceAllString(urlQuery.ReplaceAllString(address, ""), "$1")
}

// downloads is the one way from a render to Env.Charts. It holds each download to its pin, and pins the others.
type downloads struct {
	fetcher ChartFetcher
	given   []Pin

	mu   sync.Mutex
	used []Pin
}

func newDownloads(env Env) *downloads { return &downloads{fetcher: env.Charts, given: env.Pins} }

// Fetch implements ChartFetcher.
func (d *downloads) Fetch(ctx context.Context, ref ChartRef) ([]byte, error) {
	if d.fetcher == nil {
		return nil, errNoDownloads
	}
	id, known := ref.ID(), slices.Concat(d.given, d.pins())
	if i := slices.IndexFunc(known, func(p Pin) bool { return p.ID == id }); i >= 0 {
		ref.Pin = known[i]
	}
	archive, version, err := Resolve(ctx, d.fetcher, ref)
	if err != nil {
		return nil, err
	}
	pin := ref.Pin
	switch digest := ArchiveDigest(archive); {
	case pin == Pin{}:
		pin = Pin{ID: id, Name: ref.name(), Source: ref.String(), Version: redact.Printable(version), Digest: digest}
	case pin.Digest != digest:
		return nil, fmt.Errorf("%s: %w: %s had the digest %s, and now has %s; find out why it was published again, then run plumbline sync to accept it",
			ref, ErrRepublished, strings.TrimSpace("the download "+pin.Version), pin.Digest, digest)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !slices.Contains(d.used, pin) {
		d.used = append(d.used, pin)
	}
	return archive, nil
}

// pins returns those of what has been fetched, in that order.
func (d *downloads) pins() []Pin {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.used)
}

// Pins fetches all that the deployment downloads, and renders nothing. What env.Pins holds is verified,
// and the rest is resolved. Pins uses only env.Charts and env.Pins.
func (d *Deployment) Pins(ctx context.Context, env Env) ([]Pin, error) {
	return bounded(ctx, d, func(ctx context.Context) ([]Pin, error) {
		r := &rendering{Deployment: d, env: env, budget: d.bundle.newBudget(), downloads: newDownloads(env)}
		err := r.fetchAll(ctx)
		return r.downloads.pins(), err
	})
}

// fetchAll makes each download that a render would.
func (r *rendering) fetchAll(ctx context.Context) error {
	if r.hasChart() {
		loader := r.chartLoader(r.downloads, r.budget)
		loader.Persistent = true // The fetcher is to see each reference, whichever it cannot serve.
		if _, err := r.loadWith(ctx, loader); err != nil || loader.Skipped != nil {
			return cmp.Or(loader.Skipped, err)
		}
	}
	if r.kustomization == "" {
		return nil
	}
	_, err := r.fetchingKustomizeSource().Files(ctx)
	return err
}

// Origin identifies the deployment's chart and kustomization. Deployments of one bundle and commit
// with the same origin download the same. It is empty for one that downloads nothing, and it is stored data.
func (d *Deployment) Origin(ctx context.Context) string {
	if d.download != nil {
		return shortDigest(d.download.ID(), d.kustomization)
	}
	var asked tripwire
	_, _ = d.Pins(ctx, Env{Charts: &asked}) // A render reports any other error before it would download.
	if !asked.Load() {
		return ""
	}
	return shortDigest(d.chart, d.kustomization)
}

// tripwire notes that a download was asked for.
type tripwire struct{ atomic.Bool }

func (t *tripwire) Fetch(context.Context, ChartRef) ([]byte, error) {
	t.Store(true)
	return nil, errNoDownloads
}
