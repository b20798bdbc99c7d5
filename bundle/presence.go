package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Holds answers whether the repository still has the bundle that was deployed under a name, from
// the folder dir. That the scan did not find it is not enough for a no.
func (s Scan) Holds(name, dir string) Answer {
	if slices.ContainsFunc(s.Bundles, func(b *Bundle) bool { return b.Name == name }) {
		return Known(true)
	}
	if doubt := s.doubtAbout(path.Clean(dir)); doubt != nil {
		return Unknown(doubt)
	}
	return Known(false)
}

func (s Scan) doubtAbout(dir string) error {
	// A broken bundle may be this one under another name: its fleet.yaml no longer tells the name that it sets.
	if i := slices.IndexFunc(s.Bundles, func(b *Bundle) bool { return b.Err != nil }); i >= 0 {
		return fmt.Errorf("the bundle in %s cannot be read; mend it first", s.Bundles[i].Dir)
	}
	if len(s.barren) == 0 && !s.reaches(dir) {
		return nil // It was left out of paths that are all in order.
	}
	inGit := s.hasFolder(dir)
	if !inGit.Yes() {
		return inGit.Doubt()
	}
	scanned := s.roots[dir] || slices.ContainsFunc(s.Bundles, func(b *Bundle) bool { return b.Dir == dir })
	if len(s.barren) > 0 && !scanned {
		return fmt.Errorf("the folder %s is still in git, and the path %q finds no bundle; correct that path, or leave it out", dir, s.barren[0])
	}
	return nil
}

// reaches reports whether a path names dir or a folder above it, whatever the tree holds.
func (s Scan) reaches(dir string) bool {
	names := strings.Split(dir, "/")
	return slices.ContainsFunc(s.repo.patterns(), func(pattern string) bool {
		steps, _ := stepsOf(pattern) // The scan has checked it.
		return len(steps) <= len(names) && slices.EqualFunc(steps, names[:len(steps)], matchesStep)
	})
}

// hasFolder answers whether the tree has a folder that can be read. A link in its place must lead to another.
func (s Scan) hasFolder(dir string) Answer {
	if dir == "." {
		return Known(true)
	}
	if parent := s.hasFolder(path.Dir(dir)); !parent.Yes() {
		return parent
	}
	resolved, isDir, err := s.files.Resolve(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Known(false)
	case err != nil:
		return Unknown(err)
	case !isDir && resolved == dir:
		return Known(false)
	case leadsBack(s.files, dir, resolved):
		return Unknown(fmt.Errorf("%s: the symbolic link leads to a folder that contains it; correct the link", dir))
	}
	entries, err := s.files.List(dir)
	if err != nil {
		return Unknown(err)
	}
	if len(entries) == 0 { // Git has no other empty folders.
		return Unknown(fmt.Errorf("%s is empty, like a submodule that is not fetched; fetch it, or remove it", dir))
	}
	return Known(true)
}
