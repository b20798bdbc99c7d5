package artifact

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
)

var isDigest = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`).MatchString

// Store caches manifests and blobs on disk. It is safe for concurrent use, and its folder may be deleted at any time.
type Store struct{ blobs chartsource.Blobs }

// NewStore returns the store in dir, which may be a chart cache too. It does no I/O.
func NewStore(dir string, maxBytes int64) *Store { return &Store{chartsource.NewBlobs(dir, maxBytes)} }

// Get returns the verified content with a digest, or nil.
func (s *Store) Get(digest string) []byte { return s.blobs.Get(strings.TrimPrefix(digest, "sha256:")) }

// Open is Get for content that may be large. The caller closes the file.
func (s *Store) Open(digest string) *os.File {
	return s.blobs.Open(strings.TrimPrefix(digest, "sha256:"))
}

// Put stores an artifact, and fails unless all of it can be read back.
func (s *Store) Put(p Packed) error {
	all := append(slices.Clone(p.Blobs), p.Manifest)
	for _, content := range all {
		s.blobs.Put(content)
	}
	if slices.ContainsFunc(all, func(content []byte) bool { return s.Get(bundle.ArchiveDigest(content)) == nil }) {
		return errors.New("the cache cannot hold the artifact; check that --cache-dir can be written, or raise --max-chart-cache-size")
	}
	return nil
}
