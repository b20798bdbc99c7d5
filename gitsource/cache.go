package gitsource

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/go-git/go-git/v5/plumbing"
)

// What the cache keeps beside the snapshots of the latest checkout.
const (
	sparePerRepository = 8
	spareSnapshots     = 256
	spareBytes         = 256 << 20
	// abandonedAfter is when an untouched temporary file is taken to belong
	// to a process that died.
	abandonedAfter = time.Hour
)

const tempPattern = "plumbline-*.tmp"

var snapshotName = regexp.MustCompile(`^([0-9a-f]{32})-([0-9a-f]{40})\.snapshot$`)

// snapshotCache is a folder of snapshots. It touches no other files there.
// Whatever it cannot read counts as absent, and is fetched again.
type snapshotCache struct {
	dir string
	// create is os.CreateTemp, unless a test fills the disk.
	create func(dir, pattern string) (*os.File, error)

	mu sync.Mutex
	// open holds the snapshots that some Tree still uses, by file name.
	open map[string]weak.Pointer[snapshot]
	// last stays open even without a Tree: the next commit will build on it.
	last *snapshot
}

func newSnapshotCache(dir string) *snapshotCache {
	return &snapshotCache{dir: dir, create: os.CreateTemp, open: map[string]weak.Pointer[snapshot]{}}
}

func cacheError(err error) error {
	return fmt.Errorf("write the git cache: %w; free some space, or choose a writable cache folder", err)
}

func fileName(at *location, commit plumbing.Hash) string {
	return at.key() + "-" + commit.String() + ".snapshot"
}

// get returns a commit's snapshot, or nil.
func (c *snapshotCache) get(at *location, commit plumbing.Hash) *snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	snap := c.load(at, commit)
	if snap != nil && snap.ground == nil && !snap.groundCommit.IsZero() {
		ground := c.load(at, snap.groundCommit)
		if ground == nil || !ground.groundCommit.IsZero() {
			return nil
		}
		snap.ground = ground
	}
	if snap != nil {
		c.use(at, snap)
	}
	return snap
}

// has reports whether there is a file for a commit, which may yet prove damaged.
func (c *snapshotCache) has(at *location, commit plumbing.Hash) bool {
	_, err := os.Stat(filepath.Join(c.dir, fileName(at, commit)))
	return err == nil
}

// load opens one file, unless it is open. It removes what proved damaged.
func (c *snapshotCache) load(at *location, commit plumbing.Hash) *snapshot {
	name := fileName(at, commit)
	path := filepath.Join(c.dir, name)
	snap := c.open[name].Value()
	if snap == nil {
		file, err := os.Open(path)
		if err != nil {
			return nil
		}
		if snap, err = loadSnapshot(file); err != nil || snap.commit != commit {
			_ = file.Close()
			return nil
		}
		c.open[name] = weak.Make(snap)
	}
	if snap.damaged() {
		_ = os.Remove(path)
		if ground := snap.ground; ground != nil && c.open[fileName(at, ground.commit)].Value() == ground {
			c.load(at, ground.commit)
		}
		return nil
	}
	return snap
}

// use makes a snapshot the most recently used, and its ground the next, so
// that eviction takes a ground after the other layers on it.
func (c *snapshotCache) use(at *location, snap *snapshot) {
	c.last = snap
	for when := time.Now(); snap != nil; snap, when = snap.ground, when.Add(-time.Microsecond) {
		_ = os.Chtimes(filepath.Join(c.dir, fileName(at, snap.commit)), time.Time{}, when)
	}
}

func loadSnapshot(file *os.File) (*snapshot, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return readSnapshot(file, info.Size())
}

// put publishes a finished temporary file. It is not synced: a file torn by a
// power cut fails its checksums like any other damage.
func (c *snapshotCache) put(at *location, file *os.File, ground *snapshot) (*snapshot, error) {
	snap, err := loadSnapshot(file)
	if err != nil {
		return nil, err
	}
	snap.ground = ground
	name := fileName(at, snap.commit)
	path := filepath.Join(c.dir, name)
	c.mu.Lock()
	defer c.mu.Unlock()
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		_ = os.RemoveAll(path)
	}
	// If someone emptied the folder meanwhile, the open file still serves.
	if err := os.Rename(file.Name(), path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, cacheError(err)
	}
	c.use(at, snap)
	c.open[name] = weak.Make(snap)
	return snap, nil
}

func (c *snapshotCache) createTemp() (*os.File, error) {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return nil, cacheError(err)
	}
	file, err := c.create(c.dir, tempPattern)
	if err != nil {
		return nil, cacheError(err)
	}
	return file, nil
}

func (c *snapshotCache) writeTemp(content []byte) (*os.File, error) {
	file, err := c.createTemp()
	if err != nil {
		return nil, err
	}
	if _, err := file.Write(content); err != nil {
		discard(file)
		return nil, cacheError(err)
	}
	return file, nil
}

// discard drops a temporary file. If that fails, eviction gets it later.
func discard(file *os.File) {
	_ = file.Close()
	_ = os.Remove(file.Name())
}

// list returns the folder's files, most recently used first.
func (c *snapshotCache) list() []fs.FileInfo {
	entries, _ := os.ReadDir(c.dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return files
}

// commits returns a repository's cached commits, most recently used first.
func (c *snapshotCache) commits(at *location) []plumbing.Hash {
	var commits []plumbing.Hash
	key := at.key()
	for _, file := range c.list() {
		if m := snapshotName.FindStringSubmatch(file.Name()); m != nil && m[1] == key {
			commits = append(commits, plumbing.NewHash(m[2]))
		}
	}
	return commits
}

// newest returns the snapshot that the next commit most likely resembles, or nil.
func (c *snapshotCache) newest(at *location) *snapshot {
	for _, commit := range c.commits(at) {
		if snap := c.get(at, commit); snap != nil {
			return snap
		}
	}
	return nil
}

// evict bounds the folder, sparing the files named in keep.
func (c *snapshotCache) evict(keep map[string]bool) {
	var count int
	var size int64
	perRepository := map[string]int{}
	for _, file := range c.list() {
		var remove bool
		if m := snapshotName.FindStringSubmatch(file.Name()); m != nil && !keep[file.Name()] {
			remove = count == spareSnapshots || perRepository[m[1]] == sparePerRepository || size+file.Size() > spareBytes
			if !remove {
				count++
				perRepository[m[1]]++
				size += file.Size()
			}
		} else if temporary, _ := filepath.Match(tempPattern, file.Name()); temporary {
			remove = time.Since(file.ModTime()) > abandonedAfter
		}
		if remove {
			_ = os.RemoveAll(filepath.Join(c.dir, file.Name()))
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.open, func(_ string, p weak.Pointer[snapshot]) bool { return p.Value() == nil })
}

// clear makes room on a full disk. A file that a Tree holds open gives up its
// room only later.
func (c *snapshotCache) clear() {
	c.mu.Lock()
	c.last = nil
	c.mu.Unlock()
	for _, file := range c.list() {
		if snapshotName.MatchString(file.Name()) {
			_ = os.RemoveAll(filepath.Join(c.dir, file.Name()))
		}
	}
}
