package repofs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"
)

// errWithheld is not fs.ErrNotExist: what was left out of a part may well be in the repository.
var errWithheld = errors.New("it is not among the files that the hub packed; check that the hub and the agent have the same version")

// tooLargeError is what reading a file said when the part was made.
type tooLargeError string

func (e tooLargeError) Error() string { return string(e) }

func (n *Node) tooLarge() (id string, err error) {
	id, text, _ := strings.Cut(string(n.Data), " ")
	return id, tooLargeError(text)
}

// partTree is the tree of an FS from FromPart.
type partTree struct {
	nodes   map[string]*Node
	entries map[string][]fs.DirEntry
}

// FromPart returns an FS that gives the answers which Part has recorded, and an error for any other question.
func FromPart(part []Node, maxBytes int64) (*FS, error) {
	t := &partTree{nodes: make(map[string]*Node, len(part)), entries: map[string][]fs.DirEntry{}}
	for i := range part {
		n := &part[i]
		if t.nodes[n.Path] != nil || !n.isValid() {
			return nil, fmt.Errorf("the entry %q is repeated or malformed", n.Path)
		}
		t.nodes[n.Path] = n
	}
	if t.nodes["."] == nil {
		return nil, errors.New("it has no root folder")
	}
	for _, n := range t.nodes {
		if parent := t.nodes[path.Dir(n.Path)]; parent == nil || parent.Type != fs.ModeDir {
			return nil, fmt.Errorf("the entry %q is in no folder", n.Path)
		}
		if n.Path != "." && n.State != Absent {
			t.entries[path.Dir(n.Path)] = append(t.entries[path.Dir(n.Path)], fs.FileInfoToDirEntry(nodeInfo{n}))
		}
	}
	return New(t, maxBytes), nil
}

func (n *Node) isValid() bool {
	if !fs.ValidPath(strings.ToValidUTF8(n.Path, "_")) { // Git allows names that are not UTF-8.
		return false
	}
	switch n.State {
	case Whole, Named:
		return n.Type == 0 || n.Type == fs.ModeDir || n.Type == fs.ModeSymlink
	case Absent, TooLarge:
		return n.Type == 0
	}
	return n.State == Unfetched && n.Type == fs.ModeDir
}

// withholds reports whether the tree is a part that does not know an aspect of a path.
func (v *version) withholds(name string, a aspect) bool {
	t, isPart := v.tree.(*partTree)
	switch {
	case !isPart:
		return false
	case a == names:
		return t.nodes[name] != nil && t.nodes[name].State == Named
	}
	return t.nodes[name] == nil && v.withholds(path.Dir(name), names)
}

func (t *partTree) node(name string) (*Node, error) {
	n := t.nodes[name]
	switch {
	case n == nil || n.State == Named && n.Type != fs.ModeDir:
		return nil, errWithheld
	case n.State == Absent:
		return nil, fs.ErrNotExist
	case n.State == Unfetched:
		return nil, unfetchedError(n.Data)
	}
	return n, nil
}

func (t *partTree) Open(name string) (fs.File, error) {
	n, err := t.node(name)
	if err != nil {
		return nil, err
	}
	if n.State == TooLarge {
		_, err := n.tooLarge()
		return nil, err
	}
	return openNode{bytes.NewReader(n.Data), n}, nil
}

func (t *partTree) ReadDir(name string) ([]fs.DirEntry, error) {
	_, err := t.node(name)
	return t.entries[name], err
}

func (t *partTree) ReadLink(name string) (string, error) {
	n, err := t.node(name)
	if err != nil {
		return "", err
	}
	return string(n.Data), nil
}

func (t *partTree) Lstat(name string) (fs.FileInfo, error) {
	n, err := t.node(name)
	if err != nil {
		return nil, err
	}
	return nodeInfo{n}, nil
}

func (t *partTree) Digest(name string) (string, error) {
	switch n, err := t.node(name); {
	case err != nil:
		return "", fmt.Errorf("cannot read %s: %w", name, err)
	case n.Type != 0:
		return "", fmt.Errorf("cannot read %s: %w", name, errWithheld)
	case n.State == Whole:
		return blobID(n.Data), nil
	default:
		id, err := n.tooLarge()
		if id == "" {
			return "", err
		}
		return id, nil
	}
}

type unfetchedError string

func (e unfetchedError) Error() string { return string(e) }
func (unfetchedError) Unfetched()      {}

type openNode struct {
	*bytes.Reader
	node *Node
}

func (f openNode) Stat() (fs.FileInfo, error) { return nodeInfo{f.node}, nil }
func (openNode) Close() error                 { return nil }

type nodeInfo struct{ *Node }

func (i nodeInfo) Name() string      { return path.Base(i.Path) }
func (i nodeInfo) Size() int64       { return int64(len(i.Data)) }
func (i nodeInfo) Mode() fs.FileMode { return i.Type }
func (i nodeInfo) IsDir() bool       { return i.Type == fs.ModeDir }
func (nodeInfo) ModTime() time.Time  { return time.Time{} }
func (nodeInfo) Sys() any            { return nil }
