// Package repofs reads a repository's files and never anything else. It resolves symbolic links
// itself, so the tree below it is only ever asked for paths that hold none.
package repofs

import (
	"crypto/sha1" //nolint:gosec // Git names blobs by SHA-1.
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/plumbline-gitops/plumbline/internal/bytesize"
)

// ErrOutside means that a path or a link leads out of the repository.
var ErrOutside = errors.New("the path leads outside the repository")

// ErrDangling means that a link's target does not exist. It is not fs.ErrNotExist: the link is
// there, and what it stands for is unknown.
var ErrDangling = errors.New("the target of the symbolic link does not exist")

// IsUnfetched reports whether err is about a folder whose content the tree does not have, such as
// a submodule without an address. The tree says so with an error that has a method Unfetched.
func IsUnfetched(err error) bool { return errors.As(err, new(interface{ Unfetched() })) }

const maxLinks = 40

// FS is a tree that does not change. It is safe for concurrent use if the tree is.
type FS struct {
	version atomic.Pointer[version]
	// reads is nil unless the FS comes from Track.
	reads *reads
	// filter is nil unless the FS comes from Through.
	filter Filter
}

// version is one tree, with the listings that are known of it.
type version struct {
	tree     fs.FS
	maxBytes int64
	// serial names the version without keeping it in memory.
	serial uint64
	// since holds the changes from other versions to this one, by their serials.
	since sync.Map

	mu sync.RWMutex
	// listings are keyed by resolved folder.
	listings map[string][]fs.DirEntry
	// targets holds the text of each link that has been read.
	targets sync.Map
}

var serials atomic.Uint64

// digester is a tree that knows the git object ids of its files and folders.
type digester interface {
	Digest(name string) (string, error)
}

// New wraps a tree. Files above maxBytes cannot be read.
func New(tree fs.FS, maxBytes int64) *FS {
	f := &FS{}
	f.version.Store(&version{tree: tree, maxBytes: maxBytes, serial: serials.Add(1), listings: map[string][]fs.DirEntry{}})
	return f
}

// Join returns the repository path that a relative reference in dir names.
func Join(dir, reference string) (string, error) {
	name := path.Join(dir, reference)
	if path.IsAbs(reference) || name == ".." || strings.HasPrefix(name, "../") {
		return "", ErrOutside
	}
	return name, nil
}

// Rel returns name relative to dir, and whether it is dir or lies below it.
func Rel(dir, name string) (string, bool) {
	switch dir {
	case name:
		return ".", true
	case ".":
		return name, true
	}
	return strings.CutPrefix(name, dir+"/")
}

// unreadable reports a failure on something that is known to exist, so no caller may take it for absence.
func (f *FS) unreadable(name string, err error) error {
	f.noteFailure()
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New(err.Error())
	}
	return &readError{name, err}
}

type readError struct {
	name  string
	cause error
}

func (e *readError) Error() string { return fmt.Sprintf("cannot read %s: %v", e.name, e.cause) }
func (e *readError) Unwrap() error { return e.cause }

func (v *version) listed(dir string) ([]fs.DirEntry, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	entries, known := v.listings[dir]
	return entries, known
}

func (v *version) listing(dir string) ([]fs.DirEntry, error) {
	if entries, known := v.listed(dir); known {
		return entries, nil
	}
	entries, err := fs.ReadDir(v.tree, dir)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(slices.Clone(entries), func(e fs.DirEntry) bool { return e.Name() == ".git" })
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	v.mu.Lock()
	defer v.mu.Unlock()
	v.listings[dir] = entries
	return entries, nil
}

func (v *version) readLink(name string) (string, error) {
	if target, known := v.targets.Load(name); known {
		return target.(string), nil
	}
	target, err := fs.ReadLink(v.tree, name)
	if err == nil {
		v.targets.Store(name, target)
	}
	return target, err
}

func (f *FS) listing(dir string) ([]fs.DirEntry, error) {
	v := f.note(dir, names)
	if v.withholds(dir, names) {
		return nil, f.unreadable(dir, errWithheld)
	}
	entries, err := v.listing(dir)
	if err != nil {
		return nil, f.unreadable(dir, err)
	}
	return entries, nil
}

// Resolve follows every link in name. The error is fs.ErrNotExist only when nothing is there.
func (f *FS) Resolve(name string) (resolved string, isDir bool, err error) {
	resolved, isDir = ".", true
	rest := strings.Split(name, "/")
	// The last own steps of rest are name's. Those before them come from links.
	own := len(rest)
	for links := 0; len(rest) > 0; {
		step, missing := rest[0], ErrDangling
		if rest = rest[1:]; len(rest) < own {
			own, missing = len(rest), fs.ErrNotExist
		}
		if step == "" || step == "." || step == ".." {
			if resolved, err = Join(resolved, step); err != nil {
				return "", false, fmt.Errorf("%s: %w", name, err)
			}
			continue
		}
		if !isDir {
			return "", false, fmt.Errorf("%s: %w", name, missing)
		}
		next := path.Join(resolved, step)
		v := f.note(next, kind)
		entries, err := v.listing(resolved)
		if err != nil {
			return "", false, f.unreadable(resolved, err)
		}
		if v.withholds(next, kind) {
			return "", false, f.unreadable(next, errWithheld)
		}
		entry, found := entryOf(entries, step)
		if !found {
			return "", false, fmt.Errorf("%s: %w", name, missing)
		}
		if entry.Type()&fs.ModeSymlink == 0 {
			if resolved, isDir = next, entry.IsDir(); !isDir && !entry.Type().IsRegular() {
				return "", false, fmt.Errorf("%s: not a regular file", name)
			}
			continue
		}
		target, err := v.readLink(next)
		switch links++; {
		case err != nil:
			return "", false, f.unreadable(name, err)
		case path.IsAbs(target):
			return "", false, fmt.Errorf("%s: %w", name, ErrOutside)
		case links > maxLinks:
			return "", false, fmt.Errorf("%s: the symbolic links form a loop", name)
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return resolved, isDir, nil
}

// List returns a folder's entries, sorted by name. The caller must not change the slice.
func (f *FS) List(dir string) ([]fs.DirEntry, error) {
	v := f.note(dir, names)
	if entries, known := v.listed(dir); known && !v.withholds(dir, names) { // Then dir holds no link.
		return entries, nil
	}
	resolved, isDir, err := f.Resolve(dir)
	if err != nil {
		return nil, err
	}
	if !isDir {
		return nil, fmt.Errorf("%s: not a folder", dir)
	}
	return f.listing(resolved)
}

// Find returns the paths of the files in dir that have one of the names, in the order of the
// names. The case of the extension does not matter.
func (f *FS) Find(dir string, names ...string) ([]string, error) {
	entries, err := f.List(dir)
	if err != nil {
		return nil, err
	}
	var found []string
	for _, name := range names {
		stem := strings.TrimSuffix(name, path.Ext(name))
		for _, entry := range slices.Backward(entries) { // Lower case sorts last.
			if own := entry.Name(); strings.HasPrefix(own, stem) && strings.EqualFold(own, name) && !entry.IsDir() {
				found = append(found, path.Join(dir, entry.Name()))
			}
		}
	}
	return found, nil
}

// stored returns a file's content, unfiltered.
func (f *FS) stored(name string) ([]byte, error) {
	resolved, err := f.file(name)
	if err != nil {
		return nil, err
	}
	v := f.note(resolved, content)
	tooLarge := func() error {
		return fmt.Errorf("%s: the file is larger than the limit of %s; ignore or split it, or raise --max-file-size", name, bytesize.String(v.maxBytes))
	}
	file, err := v.tree.Open(resolved)
	if errors.As(err, new(tooLargeError)) {
		return nil, err
	}
	if err != nil {
		if info, statErr := fs.Stat(v.tree, resolved); statErr == nil && info.Size() > v.maxBytes {
			return nil, tooLarge() // The tree has a limit of its own.
		}
		return nil, f.unreadable(name, err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, v.maxBytes+1))
	if err != nil {
		return nil, f.unreadable(name, err)
	}
	if int64(len(data)) > v.maxBytes {
		return nil, tooLarge()
	}
	return data, nil
}

func (f *FS) file(name string) (string, error) {
	resolved, isDir, err := f.Resolve(name)
	if err == nil && isDir {
		err = fmt.Errorf("%s: a file is needed, and this is a folder", name)
	}
	return resolved, err
}

// Digest returns a file's git blob id. It reads the file only if the tree cannot give the id.
func (f *FS) Digest(name string) (string, error) {
	resolved, err := f.file(name)
	if err != nil {
		return "", err
	}
	if tree, ok := f.note(resolved, content).tree.(digester); ok {
		return tree.Digest(resolved)
	}
	data, err := f.stored(name)
	if err != nil {
		return "", err
	}
	return blobID(data), nil
}

func blobID(data []byte) string {
	return fmt.Sprintf("%x", sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", len(data)), data...))) //nolint:gosec // As git does.
}
