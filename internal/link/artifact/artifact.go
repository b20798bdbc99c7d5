// Package artifact carries one bundle from a hub to an agent, as an OCI artifact.
//
// The manifest's config is the bundle's outline. Its first layer is a tar file of what the bundle reads in the
// repository, and each further layer is a download, byte for byte. Nothing in it depends on the time or on the
// commit's hash, and nothing is compressed here, so that a hub can make the same bytes again from git.
package artifact

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/opencontainers/image-spec/specs-go"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"

	"github.com/plumbline-gitops/plumbline/bundle"
)

// ManifestType is the media type of an artifact's manifest.
const ManifestType = ocispec.MediaTypeImageManifest

const (
	outlineType  = "application/vnd.plumbline.bundle.config.v1+json"
	treeType     = "application/vnd.plumbline.bundle.tree.v1.tar"
	downloadType = "application/vnd.plumbline.bundle.download.v1"

	// The annotations of a download's layer.
	idAnnotation      = "dev.plumbline.download.id"
	versionAnnotation = "dev.plumbline.download.version"

	maxManifestBytes = 1 << 20
)

// Errors to test for with errors.Is.
var (
	ErrMalformed = errors.New("the artifact is malformed")
	ErrTooLarge  = errors.New("the artifact is too large")
)

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %w; check that the hub and the agent have the same version", ErrMalformed, fmt.Errorf(format, args...))
}

// Packed is an artifact with all its content.
type Packed struct {
	// Digest is the manifest's.
	Digest   string
	Manifest []byte
	// Blobs holds the config, and then the layers.
	Blobs [][]byte
}

// Pack returns the artifact of an excerpt. Equal excerpts give equal bytes.
func Pack(e bundle.Excerpt) (Packed, error) {
	tree, err := writeTree(e.Files)
	if err != nil {
		return Packed{}, err
	}
	outline, _ := json.Marshal(e.Outline) // It is plain data.
	p := Packed{Blobs: [][]byte{outline, tree}}
	manifest := ocispec.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2}, MediaType: ManifestType,
		Config: content.NewDescriptorFromBytes(outlineType, outline),
		Layers: []ocispec.Descriptor{content.NewDescriptorFromBytes(treeType, tree)},
	}
	for _, d := range e.Downloads {
		layer := content.NewDescriptorFromBytes(downloadType, d.Archive)
		layer.Annotations = map[string]string{idAnnotation: d.ID, versionAnnotation: d.Version}
		manifest.Layers, p.Blobs = append(manifest.Layers, layer), append(p.Blobs, d.Archive)
	}
	p.Manifest, _ = json.Marshal(manifest) // It is plain data.
	p.Digest = bundle.ArchiveDigest(p.Manifest)
	return p, nil
}

// Blobs returns the digests of a manifest's config and layers.
func Blobs(manifest []byte) ([]string, error) {
	blobs, err := parseManifest(manifest)
	digests := make([]string, len(blobs))
	for i, blob := range blobs {
		digests[i] = blob.Digest.String()
	}
	return digests, err
}

// parseManifest returns the outline, the tree and then the downloads.
func parseManifest(text []byte) ([]ocispec.Descriptor, error) {
	var m ocispec.Manifest
	if err := json.Unmarshal(text, &m); err != nil {
		return nil, malformed("its manifest: %w", err)
	}
	if m.Config.MediaType != outlineType || len(m.Layers) == 0 || m.Layers[0].MediaType != treeType {
		return nil, malformed("it is no bundle")
	}
	blobs := append([]ocispec.Descriptor{m.Config}, m.Layers...)
	for i, blob := range blobs {
		if !isDigest(blob.Digest.String()) || blob.Size < 0 {
			return nil, malformed("a layer's digest or size is not valid")
		}
		if i > 1 && blob.MediaType != downloadType {
			return nil, malformed("a layer has the unknown type %q", blob.MediaType)
		}
	}
	return blobs, nil
}
