package chartsource

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// cache keeps archives under their SHA-256, and pins: small files that give the digest for a name.
// Files appear by rename and are verified when read, so the folder needs no lock. A cache that
// cannot be read or written costs a download, never a failure.
type cache struct {
	dir      string
	maxBytes int64
}

var (
	sha256Hex = regexp.MustCompile(`^[0-9a-f]{64}$`)
	cacheFile = regexp.MustCompile(`^(?:[0-9a-f]{64}\.(?:tgz|pin)|chart-\d+\.tmp)$`)
)

func digestOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// get returns the archive with a digest, or nil.
func (c cache) get(digest string) []byte {
	if !sha256Hex.MatchString(digest) {
		return nil
	}
	if archive := c.read(digest + ".tgz"); len(archive) > 0 && digestOf(archive) == digest {
		return archive
	}
	return nil
}

// pinned returns the archive that name stands for, and calls fetch only if it has none.
// With an empty name it always calls fetch.
func (c cache) pinned(name string, fetch func() ([]byte, error)) ([]byte, error) {
	if name == "" {
		return fetch()
	}
	pin := digestOf([]byte(name)) + ".pin"
	if archive := c.get(string(c.read(pin))); archive != nil {
		return archive, nil
	}
	archive, err := fetch()
	if err != nil {
		return nil, err
	}
	c.write(pin, []byte(c.put(archive)))
	return archive, nil
}

// put stores an archive and returns its digest.
func (c cache) put(archive []byte) string {
	digest := digestOf(archive)
	if c.get(digest) == nil {
		c.write(digest+".tgz", archive)
	}
	return digest
}

func (c cache) read(name string) []byte {
	file := filepath.Join(c.dir, name)
	data, err := os.ReadFile(file)
	if err != nil {
		return nil
	}
	_ = os.Chtimes(file, time.Time{}, time.Now()) // Eviction goes by last use.
	return data
}

func (c cache) write(name string, data []byte) {
	if int64(len(data)) > c.maxBytes || os.MkdirAll(c.dir, 0o700) != nil {
		return
	}
	c.makeRoom(int64(len(data)))
	file, err := os.CreateTemp(c.dir, "chart-*.tmp")
	if err != nil {
		return
	}
	_, err = file.Write(data)
	if errors.Join(err, file.Close()) != nil || os.Rename(file.Name(), filepath.Join(c.dir, name)) != nil {
		_ = os.Remove(file.Name())
	}
}

// makeRoom removes the files that were used longest ago, and none that the cache did not write.
func (c cache) makeRoom(wanted int64) {
	const maxFiles = 4096
	entries, _ := os.ReadDir(c.dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && cacheFile.MatchString(entry.Name()) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, file := range files {
		if wanted += file.Size(); wanted > c.maxBytes || i >= maxFiles {
			_ = os.Remove(filepath.Join(c.dir, file.Name()))
		}
	}
}
