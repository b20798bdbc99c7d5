package chartsource

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

const (
	ociScheme        = "oci://"
	maxManifestBytes = 4 << 20
)

// chartLayerTypes are the media types of a chart's layer: today's, and that of Helm before 3.7.
var chartLayerTypes = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

// ociChart is a chart in an OCI registry.
type ociChart struct {
	repository registry.Reference
	// version is a version, a range or another tag. The manifest's digest wins over it.
	version, digest string
	// listed is the SHA-256 that an index gives, of the archive or of its manifest.
	listed string
}

func parseOCI(raw, chart, version string) (*ociChart, error) {
	host, name, _ := strings.Cut(strings.TrimRight(strings.TrimPrefix(raw, ociScheme), "/"), "/")
	name, digest, _ := strings.Cut(name, "@")
	name, tag, _ := strings.Cut(name, ":")
	if chart != "" && path.Base(name) != chart {
		name = path.Join(name, chart)
	}
	if strings.HasPrefix(version, "sha256:") {
		version = "@" + version
	}
	version, versionDigest, _ := strings.Cut(version, "@")
	c := &ociChart{
		repository: registry.Reference{Registry: host, Repository: name},
		version:    cmp.Or(tagVersion(tag), tagVersion(version)),
		digest:     cmp.Or(digest, versionDigest),
	}
	switch {
	case c.repository.Validate() != nil:
		return nil, invalid(raw, "write oci://host/path/chart in lower case, and put credentials in the Helm Secret")
	case c.digest != "" && (registry.Reference{Reference: c.digest}).ValidateReferenceAsDigest() != nil:
		return nil, invalid(ociScheme+c.repository.String(), "write the digest as sha256: and 64 hexadecimal digits")
	case version != "" && tagVersion(version) != c.version, versionDigest != "" && versionDigest != c.digest:
		return nil, invalid(ociScheme+c.repository.String(), "the URL and helm.version name different versions; keep one")
	}
	return c, nil
}

// tagVersion undoes Helm's spelling of + in a tag, which cannot hold one.
func tagVersion(tag string) string { return strings.ReplaceAll(tag, "_", "+") }

func (c *ociChart) String() string {
	return strings.TrimSpace(ociScheme + c.repository.String() + " " + cmp.Or(c.digest, c.version))
}

func (c *ociChart) pin() string {
	if c.digest == "" && !isExact(c.version) {
		return ""
	}
	return c.String()
}

func (c *ociChart) fetch(ctx context.Context, d *download) ([]byte, error) {
	transport, err := d.transports.get(d.credentials)
	if err != nil {
		return nil, err
	}
	// oras gives the credentials only to the registry, and to the token service that it names.
	client := &auth.Client{
		Client: &http.Client{Transport: transport, CheckRedirect: checkRedirect},
		Header: http.Header{"User-Agent": {userAgent}},
		Cache:  auth.NewCache(),
	}
	at := addressOf(&url.URL{Scheme: "oci", Host: c.repository.Registry, Path: c.repository.Repository})
	sent := d.credentials.hasPassword() && d.allowed.allows(at)
	if sent {
		client.Credential = auth.StaticCredential(c.repository.Registry, auth.Credential{Username: d.credentials.Username, Password: d.credentials.Password})
	}
	repo := &remote.Repository{Reference: c.repository, PlainHTTP: d.credentials.BasicHTTP, Client: client}
	archive, err := c.pull(ctx, d, repo)
	if err != nil {
		return nil, c.explain(d, err, sent)
	}
	return archive, nil
}

func (c *ociChart) explain(d *download, err error, sent bool) error {
	refusal, refused := errors.AsType[*errcode.ErrorResponse](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case refused:
		return d.statusError(refusal.StatusCode, refusal.URL.Host, sent)
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return d.statusError(http.StatusUnauthorized, c.repository.Registry, false)
	case errors.Is(err, errdef.ErrNotFound):
		return fmt.Errorf("%w: the registry has no such chart or version; check that the URL ends in the chart's name", ErrNotFound)
	case notTLS || errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%w; for a registry without TLS, set basicHTTP in the Helm Secret", err)
	default:
		return requestError(err)
	}
}

func (c *ociChart) pull(ctx context.Context, d *download, repo *remote.Repository) ([]byte, error) {
	reference, err := c.reference(ctx, d, repo)
	if err != nil {
		return nil, err
	}
	manifest, layer, err := chartLayer(ctx, repo, reference)
	if errors.Is(err, errdef.ErrNotFound) && c.digest == "" && isExact(c.version) {
		// The tag may add a v or a build. If not, the list tells the user what there is.
		if reference, err = c.chooseTag(ctx, d, repo); err == nil {
			manifest, layer, err = chartLayer(ctx, repo, reference)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case c.listed != "" && c.listed != layer.Digest.Encoded() && c.listed != manifest.Digest.Encoded():
		return nil, fmt.Errorf("%w: %s does not have the digest in the index; have the repository's index rebuilt", ErrDamaged, c)
	case layer.Size > d.limits.DownloadBytes:
		return nil, tooLarge("the archive", d.limits.DownloadBytes, "--max-download-size")
	}
	if archive := d.cache.get(layer.Digest.Encoded()); archive != nil {
		return archive, nil
	}
	body, err := repo.Blobs().Fetch(ctx, layer)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	archive, err := content.ReadAll(body, layer)
	if err != nil {
		return nil, fmt.Errorf("%w: the archive: %w", ErrDamaged, err)
	}
	if err := checkArchive(archive, d.limits.UnpackedBytes); err != nil {
		return nil, err
	}
	d.cache.put(archive)
	return archive, nil
}

// reference returns the digest or tag to pull. Only a range costs a request.
func (c *ociChart) reference(ctx context.Context, d *download, repo *remote.Repository) (string, error) {
	tag := strings.ReplaceAll(c.version, "+", "_")
	_, notRange := semver.NewConstraint(c.version)
	isTag := registry.Reference{Reference: tag}.ValidateReferenceAsTag() == nil
	if c.digest != "" || isTag && (isExact(c.version) || notRange != nil) {
		return cmp.Or(c.digest, tag), nil
	}
	return c.chooseTag(ctx, d, repo)
}

func (c *ociChart) chooseTag(ctx context.Context, d *download, repo *remote.Repository) (string, error) {
	var tags, versions []string
	left := d.limits.IndexBytes
	err := repo.Tags(ctx, "", func(page []string) error {
		for _, tag := range page {
			const overhead = 32
			if left -= int64(len(tag)) + overhead; left < 0 {
				return tooLarge("the list of tags", d.limits.IndexBytes, "--max-index-size")
			}
			// A tag such as 20240101 or 1.2 would pass for a version if read loosely.
			if isExact(tagVersion(tag)) || tag == c.version {
				tags, versions = append(tags, tag), append(versions, tagVersion(tag))
			}
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	i, err := chooseVersion(versions, c.version)
	if err != nil {
		return "", err
	}
	return tags[i], nil
}

func chartLayer(ctx context.Context, repo *remote.Repository, reference string) (manifest, layer ocispec.Descriptor, err error) {
	manifest, body, err := repo.FetchReference(ctx, reference)
	if err != nil {
		return manifest, layer, err
	}
	defer func() { _ = body.Close() }()
	if manifest.Size > maxManifestBytes {
		return manifest, layer, fmt.Errorf("%w: the manifest is larger than %d bytes; check that the URL names a chart", ErrLimit, maxManifestBytes)
	}
	text, err := content.ReadAll(body, manifest)
	if err != nil {
		return manifest, layer, fmt.Errorf("%w: the manifest: %w", ErrDamaged, err)
	}
	var parsed ocispec.Manifest
	if json.Unmarshal(text, &parsed) == nil {
		for _, layer := range parsed.Layers {
			if slices.Contains(chartLayerTypes, layer.MediaType) && layer.Digest.Validate() == nil {
				return manifest, layer, nil
			}
		}
	}
	return manifest, layer, fmt.Errorf("%w: %s is not a Helm chart; check that the URL does not name an image", ErrInvalid, reference)
}
