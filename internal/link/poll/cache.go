package poll

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/plumbline-gitops/plumbline/gitsource"
)

const (
	folderPrefix = "git-"
	markersDir   = "users"
)

// cache is the folder of one remote. Its name is random, because credentials change and must not
// reach the disk. Each GitRepo leaves an empty marker file in it, by which it finds it after a restart.
//
// The folder may be deleted at any time. So failing to keep its books costs a download, and is no error.
type cache struct {
	dir string
	git *gitsource.Source

	mu      sync.Mutex
	damaged int
}

func openCache(config Config, name string) *cache {
	dir := filepath.Join(config.Dir, name)
	return &cache{dir: dir, git: gitsource.New(dir, config.GitLimits)}
}

func newCache(config Config) *cache { return openCache(config, folderPrefix+rand.Text()) }

// findCache returns the cache that has a GitRepo's marker, or nil.
func findCache(config Config, id repoID) *cache {
	folders, _ := os.ReadDir(config.Dir)
	for _, folder := range folders {
		if !strings.HasPrefix(folder.Name(), folderPrefix) {
			continue
		}
		if _, err := os.Stat(filepath.Join(config.Dir, folder.Name(), markersDir, id.marker())); err == nil {
			return openCache(config, folder.Name())
		}
	}
	return nil
}

func (c *cache) mark(id repoID) {
	dir := filepath.Join(c.dir, markersDir)
	_ = os.MkdirAll(dir, 0o700)
	_ = os.WriteFile(filepath.Join(dir, id.marker()), nil, 0o600)
}

func (c *cache) unmark(id repoID) error {
	return os.RemoveAll(filepath.Join(c.dir, markersDir, id.marker()))
}

// takeMarkers removes and returns the markers. A GitRepo that does not come back with the credentials
// which fill the folder from now on must not find it again.
func (c *cache) takeMarkers() map[string]bool {
	dir := filepath.Join(c.dir, markersDir)
	files, _ := os.ReadDir(dir)
	_ = os.RemoveAll(dir)
	markers := make(map[string]bool, len(files))
	for _, file := range files {
		markers[file.Name()] = true
	}
	return markers
}

// linkFrom adds the commits of another cache, as hard links. Their files never change.
func (c *cache) linkFrom(other *cache) {
	files, _ := os.ReadDir(other.dir)
	_ = os.MkdirAll(c.dir, 0o700)
	for _, file := range files {
		if file.Type().IsRegular() {
			_ = os.Link(filepath.Join(other.dir, file.Name()), filepath.Join(c.dir, file.Name()))
		}
	}
}

func (c *cache) remove() error { return os.RemoveAll(c.dir) }

// damages counts how often a tree was found to have failed a read. gitsource tells only the first who asks.
func (c *cache) damages() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.git.Spoiled() {
		c.damaged++
	}
	return c.damaged
}
