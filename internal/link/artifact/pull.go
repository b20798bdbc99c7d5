package artifact

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/errcode"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/bytesize"
)

// Remote opens the manifest or the blob with a digest. What it gives is not trusted.
type Remote func(ctx context.Context, digest string, isManifest bool) (io.ReadCloser, error)

// Registry returns the Remote for a repository behind an https URL.
func Registry(client *http.Client, address, repository string) (Remote, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "https" {
		return nil, fmt.Errorf("the hub's address %q is no https URL", address)
	}
	repo := &remote.Repository{Reference: registry.Reference{Registry: u.Host, Repository: repository}, Client: client}
	return func(ctx context.Context, digest string, isManifest bool) (io.ReadCloser, error) {
		var store registry.ReferenceFetcher = repo.Blobs()
		if isManifest {
			store = repo.Manifests()
		}
		_, body, err := store.FetchReference(ctx, digest)
		if refusal, refused := errors.AsType[*errcode.ErrorResponse](err); refused && len(refusal.Errors) > 0 {
			err = fmt.Errorf("%s answers %d: %s", u.Host, refusal.StatusCode, refusal.Errors[0].Message)
		}
		return body, err
	}, nil
}

// Puller reads artifacts, and transfers only what its Store lacks.
type Puller struct {
	Remote Remote
	Store  *Store
	// MaxBytes bounds the bundle's files together, and each download.
	MaxBytes int64
}

// Pulled is an artifact that has been verified. As a bundle.ChartFetcher it gives its downloads, and nothing else.
type Pulled struct {
	// Excerpt has no Downloads. They stay on disk until a render asks for them.
	Excerpt bundle.Excerpt

	puller    Puller
	downloads []ocispec.Descriptor
}

// Pull reads all of the artifact whose manifest has a digest.
func (p Puller) Pull(ctx context.Context, digest string) (*Pulled, error) {
	if !isDigest(digest) {
		return nil, malformed("%q is no SHA-256 digest", digest)
	}
	manifest, err := p.read(ctx, digest, maxManifestBytes, true)
	if err != nil {
		return nil, err
	}
	blobs, err := parseManifest(manifest)
	if err != nil {
		return nil, err
	}
	for _, blob := range blobs {
		if blob.Size > p.MaxBytes {
			return nil, fmt.Errorf("%w: a layer has %s, and the limit is %s; split the bundle, or raise the agent's --max-download-size",
				ErrTooLarge, bytesize.String(blob.Size), bytesize.String(p.MaxBytes))
		}
	}
	pulled := &Pulled{puller: p, downloads: blobs[2:]}
	for i, blob := range blobs {
		content, err := p.blob(ctx, blob)
		switch {
		case err != nil:
		case i == 0:
			if err = json.Unmarshal(content, &pulled.Excerpt.Outline); err != nil {
				err = malformed("its config: %w", err)
			}
		case i == 1:
			pulled.Excerpt.Files, err = readTree(content)
		}
		if err != nil {
			return nil, err
		}
	}
	return pulled, nil
}

// Cached is Pull for an artifact that the Store has in full.
func (p Puller) Cached(ctx context.Context, digest string) (*Pulled, error) {
	local := p
	local.Remote = func(context.Context, string, bool) (io.ReadCloser, error) { return nil, fs.ErrNotExist }
	pulled, err := local.Pull(ctx, digest)
	if err == nil {
		pulled.puller = p
	}
	return pulled, err
}

func (p Puller) blob(ctx context.Context, blob ocispec.Descriptor) ([]byte, error) {
	return p.read(ctx, blob.Digest.String(), blob.Size, false)
}

// read returns the content with a digest, which has at most limit bytes.
func (p Puller) read(ctx context.Context, digest string, limit int64, isManifest bool) ([]byte, error) {
	content := p.Store.Get(digest)
	cached := content != nil
	if !cached {
		body, err := p.Remote(ctx, digest, isManifest)
		if err != nil {
			return nil, err
		}
		defer func() { _ = body.Close() }()
		if content, err = io.ReadAll(io.LimitReader(body, limit+1)); err != nil {
			return nil, fmt.Errorf("the transfer broke off: %w", err)
		}
	}
	switch {
	case int64(len(content)) > limit:
		return nil, fmt.Errorf("%w: %s has more than the %s that it may have", ErrTooLarge, digest, bytesize.String(limit))
	case cached:
	case bundle.ArchiveDigest(content) != digest:
		return nil, fmt.Errorf("%w: what was sent as %s has another digest; check what is between the agent and the hub", ErrMalformed, digest)
	default:
		p.Store.blobs.Put(content)
	}
	return content, nil
}

// Bundle returns the bundle, which must have the given name. See bundle.Excerpt.Bundle.
func (p *Pulled) Bundle(name string, repo bundle.Repo, vacated []string) (*bundle.Bundle, error) {
	if p.Excerpt.Name != name {
		return nil, malformed("it holds the bundle %q", p.Excerpt.Name)
	}
	b, err := p.Excerpt.Bundle(repo, vacated)
	if err != nil {
		return nil, malformed("%w", err)
	}
	return b, nil
}

// Fetch implements bundle.ChartFetcher.
func (p *Pulled) Fetch(ctx context.Context, ref bundle.ChartRef) ([]byte, error) {
	archive, _, err := p.Resolve(ctx, ref)
	return archive, err
}

// Resolve implements bundle.Resolver. It asks the hub again only for a download that has left the cache.
func (p *Pulled) Resolve(ctx context.Context, ref bundle.ChartRef) (archive []byte, version string, err error) {
	i := slices.IndexFunc(p.downloads, func(layer ocispec.Descriptor) bool { return layer.Annotations[idAnnotation] == ref.ID() })
	if i < 0 {
		return nil, "", malformed("it lacks the download %s", ref)
	}
	archive, err = p.puller.blob(ctx, p.downloads[i])
	return archive, p.downloads[i].Annotations[versionAnnotation], err
}
