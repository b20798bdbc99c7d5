package chartsource

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	"oras.land/oras-go/v2/registry/remote"
)

const (
	maxManifestBytes = 4 << 20
	// maxIndexEntries bounds the manifests that are read behind one reference.
	maxIndexEntries = 64
)

// chartLayerTypes are the media types of a chart's layer: today's, and that of Helm before 3.7.
var chartLayerTypes = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

// ociManifest is a manifest, which has layers, or an index, which lists manifests.
type ociManifest struct {
	Layers      []ocispec.Descriptor `json:"layers"`
	Manifests   []ocispec.Descriptor `json:"manifests"`
	Annotations map[string]string    `json:"annotations"`
}

// chartLayer returns what a tag or digest names, and the layer of the one chart in it. An index may
// list the chart beside images. Of several charts, the one that is named like the repository is meant.
func chartLayer(ctx context.Context, repo *remote.Repository, reference string) (top, layer ocispec.Descriptor, err error) {
	top, manifest, err := fetchManifest(ctx, repo, reference)
	if err != nil {
		return top, layer, err
	}
	manifests, err := withListed(ctx, repo, manifest)
	if err != nil {
		return top, layer, err
	}
	var charts, named []ocispec.Descriptor
	for _, m := range manifests {
		i := slices.IndexFunc(m.Layers, func(l ocispec.Descriptor) bool {
			return slices.Contains(chartLayerTypes, l.MediaType) && l.Digest.Validate() == nil
		})
		if i < 0 || slices.ContainsFunc(charts, func(l ocispec.Descriptor) bool { return l.Digest == m.Layers[i].Digest }) {
			continue
		}
		charts = append(charts, m.Layers[i])
		if m.Annotations[ocispec.AnnotationTitle] == path.Base(repo.Reference.Repository) {
			named = append(named, m.Layers[i])
		}
	}
	switch {
	case len(charts) == 0:
		return top, layer, fmt.Errorf("%w: %s is not a Helm chart; check that the URL does not name an image", ErrInvalid, reference)
	case len(charts) == 1:
		return top, charts[0], nil
	case len(named) == 1:
		return top, named[0], nil
	}
	return top, layer, fmt.Errorf("%w: %s is an index of %d charts; set helm.version to the digest of one chart's manifest", ErrInvalid, reference, len(charts))
}

// withListed returns a manifest and, if it is an index, all that it lists at any depth.
func withListed(ctx context.Context, repo *remote.Repository, top ociManifest) ([]ociManifest, error) {
	manifests, left := []ociManifest{top}, maxIndexEntries
	for i := 0; i < len(manifests); i++ {
		for _, entry := range manifests[i].Manifests {
			if left--; left < 0 {
				return nil, fmt.Errorf("%w: the index lists more than %d manifests; set helm.version to the digest of the chart's manifest", ErrLimit, maxIndexEntries)
			}
			if entry.Digest.Validate() != nil {
				return nil, fmt.Errorf("%w: the index lists a malformed digest", ErrDamaged)
			}
			_, listed, err := fetchManifest(ctx, repo, entry.Digest.String())
			switch missing := errors.Is(err, errdef.ErrNotFound); {
			case missing && entry.Platform != nil: // A mirror may leave out the images for some platforms.
			case missing:
				return nil, fmt.Errorf("%w: the registry lacks the manifest %s, which the index lists", ErrDamaged, entry.Digest)
			case err != nil:
				return nil, err
			default:
				manifests = append(manifests, listed)
			}
		}
	}
	return manifests, nil
}

// fetchManifest verifies the digest. What is neither a manifest nor an index comes back empty.
func fetchManifest(ctx context.Context, repo *remote.Repository, reference string) (ocispec.Descriptor, ociManifest, error) {
	var parsed ociManifest
	found, body, err := repo.FetchReference(ctx, reference)
	if err != nil {
		return found, parsed, err
	}
	defer func() { _ = body.Close() }()
	if found.Size > maxManifestBytes {
		return found, parsed, fmt.Errorf("%w: the manifest is larger than %d bytes; check that the URL names a chart", ErrLimit, maxManifestBytes)
	}
	text, err := content.ReadAll(body, found)
	if err != nil {
		return found, parsed, fmt.Errorf("%w: the manifest: %w", ErrDamaged, err)
	}
	if json.Unmarshal(text, &parsed) != nil {
		parsed = ociManifest{}
	}
	return found, parsed, nil
}
