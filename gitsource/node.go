package gitsource

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/plumbline-gitops/plumbline/internal/bytesize"
)

var (
	errIsFolder  = errors.New("is a folder")
	errNotFolder = errors.New("not a folder")
)

// undeclaredError is about a submodule that has no address to be fetched from.
type undeclaredError struct{}

func (undeclaredError) Error() string {
	return "the submodule has no entry in .gitmodules; add one, or remove the submodule with git rm"
}

// Unfetched tells readers that the rest of the tree is sound.
func (undeclaredError) Unfetched() {}

// node is a file, link, folder or submodule.
type node struct {
	// module holds the node's content. It is nil for a submodule that git
	// would not check out.
	module *module
	// skipped means that .gitmodules says so, with "update = none". Only such
	// a submodule reads as an empty folder.
	skipped bool
	// path is relative to the module. It is kept only to find submodules.
	path string
	mode filemode.FileMode
	id   plumbing.Hash
}

func (m *module) top() node { return node{module: m, mode: filemode.Dir, id: m.commit.TreeHash} }

func (n node) isFolder() bool { return n.mode == filemode.Dir || n.mode == filemode.Submodule }

func (n node) entries(ctx context.Context) ([]object.TreeEntry, error) {
	switch {
	case n.mode == filemode.Dir:
		return n.module.folder(ctx, n.id)
	case n.mode == filemode.Submodule && n.module != nil:
		return n.module.top().entries(ctx)
	case n.mode == filemode.Submodule && !n.skipped:
		return nil, undeclaredError{}
	default:
		return nil, nil
	}
}

func (n node) entry(e object.TreeEntry) node {
	child := node{module: n.module, mode: e.Mode, id: e.Hash}
	if n.module.submodules != nil {
		child.path = path.Join(n.path, e.Name)
	}
	if e.Mode == filemode.Submodule {
		mounted, declared := n.module.submodules[child.path]
		child.module, child.path = mounted, ""
		child.skipped = declared && mounted == nil
	}
	return child
}

func (n node) child(ctx context.Context, name string) (node, error) {
	entries, err := n.entries(ctx)
	if err != nil {
		return node{}, err
	}
	i, found := slices.BinarySearchFunc(entries, name, func(e object.TreeEntry, name string) int { return strings.Compare(e.Name, name) })
	if !found {
		return node{}, fs.ErrNotExist
	}
	return n.entry(entries[i]), nil
}

// descend walks down through plain folders only.
func (n node) descend(ctx context.Context, name string) (_ node, err error) {
	for part := range strings.SplitSeq(name, "/") {
		if n.mode != filemode.Dir {
			return node{}, fs.ErrNotExist
		}
		if n, err = n.child(ctx, part); err != nil {
			return node{}, err
		}
	}
	return n, nil
}

func (n node) content(ctx context.Context, limit int64) ([]byte, error) {
	if n.isFolder() {
		return nil, errIsFolder
	}
	if size := n.module.size(n.id); size > limit {
		return nil, fmt.Errorf("%w: the file has %s, and the limit is %s; ignore or split it, or raise --max-file-size",
			ErrLimit, bytesize.String(size), bytesize.String(limit))
	}
	return n.module.read(ctx, n.id)
}
