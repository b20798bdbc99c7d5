package gitsource

import (
	"bufio"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

type objectGetter func(plumbing.Hash) (plumbing.EncodedObject, error)

// store writes a commit's snapshot into the cache. It takes objects from base
// where it can, and otherwise from get. It succeeds only if the tree is
// complete and within the limits.
func (s *Source) store(ctx context.Context, at *location, commit plumbing.Hash, base *snapshot, get objectGetter) (*snapshot, error) {
	file, err := s.cache.createTemp()
	if err != nil {
		return nil, err
	}
	w := snapshotWriter{
		out: bufio.NewWriterSize(file, 64<<10), limits: s.limits, base: base, get: get,
		written: map[objectKey]extent{},
	}
	var snap *snapshot
	if err = w.writeCommit(ctx, commit); err == nil {
		snap, err = s.cache.put(at, file)
	}
	if err != nil {
		discard(file)
	}
	return snap, err
}

type objectKey struct {
	kind plumbing.ObjectType
	id   plumbing.Hash
}

type snapshotWriter struct {
	out     *bufio.Writer
	limits  Limits
	base    *snapshot
	get     objectGetter
	index   []byte
	stored  int64
	written map[objectKey]extent
}

func (w *snapshotWriter) writeCommit(ctx context.Context, id plumbing.Hash) error {
	content, err := w.copyObject(objectKey{plumbing.CommitObject, id})
	if err != nil {
		return err
	}
	var commit object.Commit
	if err := commit.Decode(encoded(plumbing.CommitObject, content)); err != nil {
		return fmt.Errorf("commit %s: %w", id, err)
	}
	total, err := w.writeTree(ctx, objectKey{plumbing.TreeObject, commit.TreeHash}, 0)
	if err != nil {
		return err
	}
	if _, err := w.out.Write(appendFooter(w.index, id, total)); err != nil {
		return cacheError(err)
	}
	if err := w.out.Flush(); err != nil {
		return cacheError(err)
	}
	return nil
}

// writeTree writes a file, or a folder with all that is in it.
func (w *snapshotWriter) writeTree(ctx context.Context, key objectKey, depth int) (extent, error) {
	if known, ok := w.written[key]; ok {
		return known, nil
	}
	if err := ctx.Err(); err != nil {
		return extent{}, err
	}
	if depth > maxFolderDepth {
		return extent{}, fmt.Errorf("%w: folders are nested more than %d deep; flatten them", ErrLimit, maxFolderDepth)
	}
	content, err := w.copyObject(key)
	if err != nil {
		return extent{}, err
	}
	total := extent{Entries: 1}
	var entries []object.TreeEntry
	if key.kind == plumbing.BlobObject {
		total.Bytes = int64(len(content))
	} else if entries, err = decodeFolder(content); err != nil {
		return extent{}, fmt.Errorf("folder %s: %w; run git fsck in the repository", key.id, err)
	}
	for _, entry := range entries {
		size := extent{Entries: 1}
		switch entry.Mode {
		case filemode.Submodule:
		case filemode.Dir:
			size, err = w.writeTree(ctx, objectKey{plumbing.TreeObject, entry.Hash}, depth+1)
		default:
			size, err = w.writeTree(ctx, objectKey{plumbing.BlobObject, entry.Hash}, depth)
		}
		if err != nil {
			return extent{}, err
		}
		if err := total.add(size, w.limits); err != nil {
			return extent{}, err
		}
	}
	w.written[key] = total
	return total, nil
}

func (w *snapshotWriter) copyObject(key objectKey) ([]byte, error) {
	content, err := w.load(key)
	if err != nil {
		return nil, err
	}
	if _, err := w.out.Write(content); err != nil {
		return nil, cacheError(err)
	}
	w.stored += int64(len(content))
	w.index = appendRecord(w.index, key.id, record{kind: key.kind, size: int64(len(content)), crc: crc32.ChecksumIEEE(content)})
	return content, w.limits.checkRepo(w.stored)
}

func (w *snapshotWriter) load(key objectKey) ([]byte, error) {
	if w.base != nil && w.base.records[key.id].kind == key.kind {
		if content, err := w.base.read(key.id); err == nil {
			return content, nil
		}
	}
	damaged := func(cause error) ([]byte, error) {
		return nil, fmt.Errorf("%w: %s %s: %w; run git fsck in the repository", errDamaged, key.kind, key.id, cause)
	}
	found, err := w.get(key.id)
	if err != nil {
		return damaged(err)
	}
	if err := w.limits.checkObject(found.Size()); err != nil {
		return nil, err
	}
	reader, err := found.Reader()
	if err != nil {
		return damaged(err)
	}
	defer func() { _ = reader.Close() }()
	content := make([]byte, max(found.Size(), 0))
	if _, err := io.ReadFull(reader, content); err != nil {
		return damaged(err)
	}
	if actual := plumbing.ComputeHash(key.kind, content); actual != key.id {
		return damaged(fmt.Errorf("its content hashes to %s", actual))
	}
	return content, nil
}

// decodeFolder returns a tree object's entries, sorted by name. It refuses
// names that would make a path mean two things.
func decodeFolder(content []byte) ([]object.TreeEntry, error) {
	var tree object.Tree
	if err := tree.Decode(encoded(plumbing.TreeObject, content)); err != nil {
		return nil, err
	}
	entries := tree.Entries
	slices.SortFunc(entries, func(a, b object.TreeEntry) int { return strings.Compare(a.Name, b.Name) })
	for i, entry := range entries {
		name := entry.Name
		if name == "" || name == "." || name == ".." || strings.Contains(name, "/") || i > 0 && name == entries[i-1].Name {
			return nil, fmt.Errorf("the name %q is invalid or repeated", name)
		}
	}
	return entries, nil
}
