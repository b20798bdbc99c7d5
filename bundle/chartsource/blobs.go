package chartsource

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"time"
)

// Blobs is a cache folder that holds any content by its SHA-256, in hexadecimal. It may share the folder
// of a Source, whose archives it then has too.
type Blobs struct{ cache cache }

// NewBlobs returns the cache in dir. Past maxBytes, what was used longest ago is removed.
func NewBlobs(dir string, maxBytes int64) Blobs { return Blobs{cache{dir: dir, maxBytes: maxBytes}} }

// Get returns the verified content with a digest, or nil.
func (b Blobs) Get(digest string) []byte { return b.cache.get(digest) }

// Open is Get for content that need not be in memory. The file outlasts its eviction.
func (b Blobs) Open(digest string) *os.File {
	if !sha256Hex.MatchString(digest) {
		return nil
	}
	file, err := os.Open(filepath.Join(b.cache.dir, digest+".tgz"))
	if err != nil {
		return nil
	}
	sum := sha256.New()
	if _, err = io.Copy(sum, file); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil || hex.EncodeToString(sum.Sum(nil)) != digest {
		_ = file.Close() // It was only read.
		return nil
	}
	_ = os.Chtimes(file.Name(), time.Time{}, time.Now()) // Eviction goes by last use.
	return file
}

// Put stores content, if it can.
func (b Blobs) Put(content []byte) { b.cache.put(content) }
