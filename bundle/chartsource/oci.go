package chartsource

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

const ociScheme = "oci://"

// ociChart is a chart in an OCI registry.
type ociChart struct {
	repository registry.Reference
	// otherwise is the repository to use if the registry lacks that one, or is empty.
	otherwise string
	// version is a version, a range or another tag. The manifest's digest wins over it.
	version, digest string
	// listed is the SHA-256 that an index gives, of the archive or of its manifest.
	listed string
}

func parseOCI(raw, chart, version string) (*ociChart, error) {
	host, name, _ := strings.Cut(strings.TrimRight(strings.TrimPrefix(raw, ociScheme), "/"), "/")
	name, digest, _ := strings.Cut(name, "@")
	name, tag, _ := strings.Cut(name, ":")
	name, otherwise := repositoryNames(name, chart)
	if strings.HasPrefix(version, "sha256:") {
		version = "@" + version
	}
	version, versionDigest, _ := strings.Cut(version, "@")
	c := &ociChart{
		repository: registry.Reference{Registry: host, Repository: name},
		otherwise:  otherwise,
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

// repositoryNames reads helm.chart beside helm.repo. The URL may be the folder that holds the chart,
// as in a chart's dependencies, or name the chart itself, as in Fleet, which ignores helm.chart.
func repositoryNames(name, chart string) (first, otherwise string) {
	joined := strings.Trim(name+"/"+chart, "/")
	switch {
	case chart == "":
		return name, ""
	case name == "":
		return joined, ""
	case registry.Reference{Repository: joined}.ValidateRepository() != nil:
		return name, ""
	case path.Base(name) == chart:
		return name, joined
	}
	return joined, name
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
	return strings.TrimSpace(c.String() + " " + c.otherwise)
}

func (c *ociChart) fetch(ctx context.Context, d *download) ([]byte, error) {
	archive, absent, err := c.fetchFrom(ctx, d, c.repository.Repository)
	if !absent || c.otherwise == "" {
		return archive, err
	}
	archive, absent, otherErr := c.fetchFrom(ctx, d, c.otherwise)
	if otherErr == nil {
		return archive, nil
	}
	if absent && errors.Is(otherErr, ErrCredentials) == errors.Is(err, ErrCredentials) {
		return nil, fmt.Errorf("%w (%s/%s was tried too)", err, c.repository.Registry, c.otherwise)
	}
	return nil, fmt.Errorf("%w; and as %s/%s: %w", err, c.repository.Registry, c.otherwise, otherErr)
}

// fetchFrom also reports whether the repository itself is absent, as opposed to the version.
func (c *ociChart) fetchFrom(ctx context.Context, d *download, name string) (archive []byte, absent bool, err error) {
	transport, err := d.transports.get(d.credentials)
	if err != nil {
		return nil, false, err
	}
	// oras gives the credentials only to the registry, and to the token service that it names.
	client := &auth.Client{
		Client: &http.Client{Transport: transport, CheckRedirect: checkRedirect},
		Header: http.Header{"User-Agent": {userAgent}},
		Cache:  auth.NewCache(),
	}
	host := c.repository.Registry
	sent := d.credentials.hasPassword() && d.allowed.allows(addressOf(&url.URL{Scheme: "oci", Host: host, Path: name}))
	if sent {
		client.Credential = auth.StaticCredential(host, auth.Credential{Username: d.credentials.Username, Password: d.credentials.Password})
	}
	repo := &remote.Repository{Reference: registry.Reference{Registry: host, Repository: name}, PlainHTTP: d.credentials.BasicHTTP, Client: client}
	if archive, err = c.pull(ctx, d, repo); err != nil {
		return nil, c.otherwise != "" && isAbsent(ctx, d, repo, err), c.explain(d, err, sent)
	}
	return archive, false, nil
}

// isAbsent reports whether a pull failed for want of the repository. Public registries answer for
// one that does not exist as they do for a private one.
func isAbsent(ctx context.Context, d *download, repo *remote.Repository, err error) bool {
	if errors.Is(err, errdef.ErrNotFound) { // That is about a manifest, so the list of tags must tell.
		err = listTags(ctx, d, repo, func(string) {})
	}
	if refusal, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		return slices.Contains([]int{http.StatusNotFound, http.StatusUnauthorized, http.StatusForbidden}, refusal.StatusCode)
	}
	return errors.Is(err, auth.ErrBasicCredentialNotFound)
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
	if c.digest == "" {
		d.resolved = tagVersion(reference)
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
	if d.pinned != "" && c.digest == "" && !isExact(c.version) {
		return strings.ReplaceAll(d.pinned, "+", "_"), nil
	}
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
	err := listTags(ctx, d, repo, func(tag string) {
		// A tag such as 20240101 or 1.2 would pass for a version if read loosely.
		if isExact(tagVersion(tag)) || tag == c.version {
			tags, versions = append(tags, tag), append(versions, tagVersion(tag))
		}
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
