package repofs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
)

const (
	maxEntries = 500_000
	// maxFollows bounds how often one walk follows the same link. Thirty folders that each link to
	// the next twice would otherwise be a billion.
	maxFollows = 1000
)

// ErrTooLarge means that a walk was given up at one of its limits.
var ErrTooLarge = errors.New("the folder holds too much")

// Entry is a file or folder that a walk has come to.
type Entry struct {
	// Name is the path by which the walk came, and Resolved the same place without links.
	Name, Resolved string
	IsDir, IsLink  bool
	// Err says why a link cannot be followed. What it stands for is then unknown.
	Err error
}

// Walk visits what the folder root holds, in order, and enters each folder for which visit returns
// true. It follows links, but enters no folder that it is already in. It fails when a folder cannot
// be read, at its limits, and when ctx ends.
func (f *FS) Walk(ctx context.Context, root string, visit func(Entry) (enter bool, err error)) error {
	resolved, _, err := f.Resolve(root)
	if err != nil {
		return err
	}
	w := &walker{fs: f, root: root, visit: visit, follows: map[string]int{}}
	return w.walk(ctx, Entry{Name: root, Resolved: resolved}, nil)
}

// Files lists the files below root, in order. It leaves out each file and folder for which skip
// returns true. A broken link that is not skipped is an error.
func (f *FS) Files(ctx context.Context, root string, skip func(name string, isDir bool) (bool, error)) ([]string, error) {
	var files []string
	err := f.Walk(ctx, root, func(e Entry) (bool, error) {
		if skipped, err := skip(e.Name, e.IsDir); skipped || err != nil {
			return false, err
		}
		if e.Err != nil {
			return false, fmt.Errorf("cannot follow the symbolic link %w", e.Err)
		}
		if !e.IsDir {
			files = append(files, e.Name)
		}
		return true, nil
	})
	return files, err
}

type walker struct {
	fs      *FS
	root    string
	visit   func(Entry) (bool, error)
	visited int
	// follows counts how often each link to a folder was followed, by its own resolved path.
	follows map[string]int
}

// walk visits the entries of dir. open holds the resolved folders that lead to it.
func (w *walker) walk(ctx context.Context, dir Entry, open []string) error {
	if ctx.Err() != nil {
		w.fs.noteFailure()
		return context.Cause(ctx)
	}
	listing, err := w.fs.listing(dir.Resolved)
	if err != nil {
		return err
	}
	if w.visited += len(listing); w.visited > maxEntries {
		return fmt.Errorf("%s: %w: more than %d entries; split it", w.root, ErrTooLarge, maxEntries)
	}
	open = append(open, dir.Resolved)
	for _, listed := range listing {
		entry, err := w.entry(dir, listed)
		if err != nil {
			return err
		}
		enter, err := w.visit(entry)
		if err != nil {
			return err
		}
		if !enter || !entry.IsDir || slices.Contains(open, entry.Resolved) {
			continue
		}
		if entry.IsLink {
			link := path.Join(dir.Resolved, listed.Name())
			if w.follows[link]++; w.follows[link] > maxFollows {
				return fmt.Errorf("%s: %w: symbolic links lead to %s more than %d times; remove some", w.root, ErrTooLarge, link, maxFollows)
			}
		}
		if err := w.walk(ctx, entry, open); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) entry(dir Entry, listed fs.DirEntry) (Entry, error) {
	e := Entry{Name: path.Join(dir.Name, listed.Name()), IsDir: listed.IsDir(), IsLink: listed.Type()&fs.ModeSymlink != 0}
	if e.Resolved = e.Name; dir.Resolved != dir.Name {
		e.Resolved = path.Join(dir.Resolved, listed.Name())
	}
	if e.IsLink {
		e.Resolved, e.IsDir, e.Err = w.fs.Resolve(e.Name)
	}
	if _, failed := errors.AsType[*readError](e.Err); failed && !IsUnfetched(e.Err) {
		return e, e.Err
	}
	return e, nil
}
