package repofs

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
)

// An aspect is what a reader has learnt about a path, or what a commit changes about it.
type aspect uint8

const (
	// kind is whether the path is absent, a file, a folder, or a link and to where.
	kind aspect = 1 << iota
	// names are a folder's entries, with their types.
	names
	// content is a file's bytes, or everything below a folder.
	content

	everything = kind | names | content
)

// reads is what a tracked FS and its copies have been asked.
type reads struct {
	// home is a folder that counts as read in full, or "". Nothing inside it is noted.
	home string

	mu     sync.Mutex
	paths  map[string]aspect
	failed bool
}

// Track returns a view of the same tree that notes what is read through it, so that MoveTo
// can tell whether another tree has the same. All of the folder dir counts as read.
func (f *FS) Track(dir string) *FS {
	view := &FS{reads: &reads{paths: map[string]aspect{}}}
	view.version.Store(f.version.Load())
	if home, isDir, err := view.Resolve(dir); err == nil && isDir {
		view.note(home, content)
		view.reads.home = home
	}
	return view
}

// note returns the version in which to look at an aspect of a path. Whatever version the view
// moves to afterwards gives the same answer.
func (f *FS) note(name string, a aspect) *version {
	if r := f.reads; r != nil && !r.covers(name) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.paths[name] |= a
	}
	return f.version.Load()
}

func (r *reads) covers(name string) bool {
	rest, found := strings.CutPrefix(name, r.home)
	return r.home == "." || r.home != "" && found && (rest == "" || rest[0] == '/')
}

// noteFailure keeps a view from moving, because the next attempt may succeed.
func (f *FS) noteFailure() {
	if r := f.reads; r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.failed = true
	}
}

// Succeed wraps a tree as New does. Folders that are the same in previous, which may be nil, are
// not listed again. The result does not keep previous alive.
func Succeed(previous *FS, tree fs.FS, maxBytes int64) *FS {
	next := New(tree, maxBytes)
	if previous == nil {
		return next
	}
	from, to := previous.version.Load(), next.version.Load()
	changed := to.changesSince(from)
	from.mu.RLock()
	listings := maps.Clone(from.listings)
	from.mu.RUnlock()
	maps.DeleteFunc(listings, func(dir string, _ []fs.DirEntry) bool { return changed.affect(dir, content) })
	maps.Copy(listings, to.listings)
	to.listings = listings
	return next
}

// Copy returns a view of the same tree that moves by itself. What is read through either counts for both.
func (f *FS) Copy() *FS {
	view := &FS{reads: f.reads}
	view.version.Store(f.version.Load())
	return view
}

// Untracked returns a view of the same tree that notes nothing.
func (f *FS) Untracked() *FS {
	view := f.Copy()
	view.reads = nil
	return view
}

// MoveTo makes a view from Track read the tree of other from now on, if all that has been read through
// it is the same there. Otherwise it reports false and leaves the view alone. The view may be in use.
func (f *FS) MoveTo(other *FS) bool {
	to := other.version.Load()
	changed := to.changesSince(f.version.Load())
	r := f.reads
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failed {
		return false
	}
	for name, a := range r.paths {
		if changed.affect(name, a) {
			return false
		}
	}
	f.version.Store(to)
	return true
}

func (v *version) changesSince(from *version) changes {
	if v == from {
		return nil
	}
	known, ok := v.since.Load(from.serial)
	if !ok {
		known, _ = v.since.LoadOrStore(from.serial, compare(from, v))
	}
	return known.(changes)
}

// changes holds what may differ between two versions. A change of kind stands for all below it.
type changes map[string]aspect

func (c changes) affect(name string, a aspect) bool {
	if c[name]&(a|kind) != 0 || c["."]&kind != 0 {
		return true
	}
	for i := range len(name) {
		if name[i] == '/' && c[name[:i]]&kind != 0 {
			return true
		}
	}
	return false
}

// compare descends only into folders whose digests differ. What it cannot tell counts as changed.
func compare(from, to *version) changes {
	c := changes{}
	if !sameDigest(from, to, ".") {
		c.inFolder(from, to, ".")
	}
	return c
}

func (c changes) inFolder(from, to *version, dir string) {
	c[dir] = everything
	before, known := from.listed(dir)
	if _, hasDigests := to.tree.(digester); !known || !hasDigests {
		return
	}
	after, err := to.listing(dir)
	if err != nil {
		return
	}
	c[dir] = content
	for len(before)+len(after) > 0 {
		var old, entry fs.DirEntry
		switch {
		case len(after) == 0 || len(before) > 0 && before[0].Name() < after[0].Name():
			entry, before = before[0], before[1:]
		case len(before) == 0 || after[0].Name() < before[0].Name():
			entry, after = after[0], after[1:]
		default:
			old, entry, before, after = before[0], after[0], before[1:], after[1:]
		}
		switch name := path.Join(dir, entry.Name()); {
		case old == nil || old.Type() != entry.Type():
			c[name], c[dir] = everything, names|content
		case entry.Type()&fs.ModeSymlink != 0:
			if !sameLink(from, to, name) {
				c[name] = everything
			}
		case sameDigest(from, to, name):
		case entry.IsDir():
			c.inFolder(from, to, name)
		default:
			c[name] = content
		}
	}
	// This file decides which submodules are empty folders, and their digests do not show that.
	if c[path.Join(dir, ".gitmodules")] != 0 {
		c[dir] = everything
	}
}

func entryOf(entries []fs.DirEntry, name string) (fs.DirEntry, bool) {
	i, found := slices.BinarySearchFunc(entries, name, func(e fs.DirEntry, name string) int { return strings.Compare(e.Name(), name) })
	if !found {
		return nil, false
	}
	return entries[i], true
}

func sameDigest(from, to *version, name string) bool {
	a, okA := from.tree.(digester)
	b, okB := to.tree.(digester)
	if !okA || !okB {
		return false
	}
	before, errA := a.Digest(name)
	after, errB := b.Digest(name)
	return errA == nil && errB == nil && before == after
}

func sameLink(from, to *version, name string) bool {
	before, errA := fs.ReadLink(from.tree, name)
	after, errB := fs.ReadLink(to.tree, name)
	return errA == nil && errB == nil && before == after
}
