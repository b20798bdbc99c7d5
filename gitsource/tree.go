package gitsource

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

const (
	maxLinks     = 40
	maxLinkBytes = 4096
)

var errLinkLoop = errors.New("too many symbolic links; look for a loop")

// Tree is the files of one commit. It is read-only, safe for concurrent use,
// and stays readable whatever is fetched or evicted later. Submodules appear
// as folders. Symbolic links are followed only inside the tree; others fail
// with ErrOutsideTree.
//
// A read that finds the cache damaged fetches the commit again. If that fails,
// the error is never fs.ErrNotExist.
type Tree struct {
	root      *module
	fileBytes int64
}

var _ interface {
	fs.ReadDirFS
	fs.ReadFileFS
	fs.StatFS
	fs.ReadLinkFS
} = (*Tree)(nil)

// Commit describes a commit. Its text is the author's, unchanged but for
// trailing space.
type Commit struct {
	Hash string
	// Author is the author's name.
	Author  string
	Message string
	// Time is when the commit was made, in UTC.
	Time time.Time
}

// Commit returns the commit that the tree belongs to.
func (t *Tree) Commit() Commit {
	c := &t.root.commit
	return Commit{
		Hash:    c.Hash.String(),
		Author:  c.Author.Name,
		Message: strings.TrimRight(c.Message, " \t\r\n"),
		Time:    c.Committer.When.UTC(),
	}
}

// Digest returns the git object id of a file or folder, without reading its
// contents. A submodule gives its commit. If name is a link, its target
// counts; a link inside a folder counts only as its text.
func (t *Tree) Digest(name string) (string, error) {
	return visit(t, "digest", name, followLast, func(_ context.Context, n node) (string, error) {
		return n.id.String(), nil
	})
}

// Open implements fs.FS. Files also implement io.Seeker and io.ReaderAt.
func (t *Tree) Open(name string) (fs.File, error) {
	return visit(t, "open", name, followLast, func(ctx context.Context, n node) (fs.File, error) {
		info := t.info(path.Base(name), n)
		if n.isFolder() {
			entries, err := t.list(ctx, n)
			return &openFolder{info: info, rest: entries}, err
		}
		content, err := n.content(ctx, t.fileBytes)
		return &openFile{info: info, Reader: bytes.NewReader(content)}, err
	})
}

// ReadFile implements fs.ReadFileFS. A file past the size limit fails with
// ErrLimit.
func (t *Tree) ReadFile(name string) ([]byte, error) {
	return visit(t, "read", name, followLast, func(ctx context.Context, n node) ([]byte, error) {
		return n.content(ctx, t.fileBytes)
	})
}

// ReadDir implements fs.ReadDirFS.
func (t *Tree) ReadDir(name string) ([]fs.DirEntry, error) {
	return visit(t, "readdir", name, followLast, t.list)
}

// Stat implements fs.StatFS. Every file has the time of the commit.
func (t *Tree) Stat(name string) (fs.FileInfo, error) { return t.stat("stat", name, followLast) }

// Lstat implements fs.ReadLinkFS.
func (t *Tree) Lstat(name string) (fs.FileInfo, error) { return t.stat("lstat", name, keepLast) }

// ReadLink implements fs.ReadLinkFS.
func (t *Tree) ReadLink(name string) (string, error) {
	return visit(t, "readlink", name, keepLast, func(ctx context.Context, n node) (string, error) {
		if n.mode != filemode.Symlink {
			return "", fs.ErrInvalid
		}
		target, err := n.content(ctx, maxLinkBytes)
		return string(target), err
	})
}

func (t *Tree) stat(op, name string, last lastLink) (fs.FileInfo, error) {
	return visit(t, op, name, last, func(_ context.Context, n node) (fs.FileInfo, error) {
		return t.info(path.Base(name), n), nil
	})
}

func (t *Tree) list(ctx context.Context, n node) ([]fs.DirEntry, error) {
	if !n.isFolder() {
		return nil, errNotFolder
	}
	entries, err := n.entries(ctx)
	list := make([]fs.DirEntry, len(entries))
	for i, entry := range entries {
		list[i] = fs.FileInfoToDirEntry(t.info(entry.Name, n.entry(entry)))
	}
	return list, err
}

// lastLink says what to do if a path ends in a symbolic link.
type lastLink bool

const (
	followLast lastLink = true
	keepLast   lastLink = false
)

// visit finds name and calls use on it. Errors become *fs.PathError.
func visit[T any](t *Tree, op, name string, last lastLink, use func(context.Context, node) (T, error)) (T, error) {
	ctx := context.Background()
	n, err := t.find(ctx, name, last)
	if err == nil {
		var result T
		if result, err = use(ctx, n); err == nil {
			return result, nil
		}
	}
	var zero T
	return zero, &fs.PathError{Op: op, Path: name, Err: err}
}

func (t *Tree) find(ctx context.Context, name string, last lastLink) (node, error) {
	// Git allows names that are not UTF-8, and what ReadDir lists must open.
	if !fs.ValidPath(strings.ToValidUTF8(name, "_")) {
		return node{}, fs.ErrInvalid
	}
	trail := []node{t.root.top()}
	links := 0
	for todo := strings.Split(name, "/"); len(todo) > 0; {
		part, here := todo[0], trail[len(trail)-1]
		todo = todo[1:]
		switch {
		case !here.isFolder():
			return node{}, fs.ErrNotExist
		case part == "" || part == ".":
			continue
		case part == ".." && len(trail) == 1:
			return node{}, ErrOutsideTree
		case part == "..":
			trail = trail[:len(trail)-1]
			continue
		}
		next, err := here.child(ctx, part)
		if err != nil {
			return node{}, err
		}
		if next.mode != filemode.Symlink || len(todo) == 0 && last == keepLast {
			trail = append(trail, next)
			continue
		}
		if links++; links > maxLinks {
			return node{}, errLinkLoop
		}
		target, err := next.content(ctx, maxLinkBytes)
		if err != nil {
			return node{}, err
		}
		if path.IsAbs(string(target)) {
			return node{}, ErrOutsideTree
		}
		todo = append(strings.Split(string(target), "/"), todo...)
	}
	return trail[len(trail)-1], nil
}
