package gitsource

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

type objectGetter func(plumbing.Hash) (plumbing.EncodedObject, error)

// store writes a commit's snapshot into the cache. It takes objects from base
// where it can, and otherwise from get. It succeeds only if the tree is
// complete and within the limits.
//
// The snapshot is a layer on base's ground, so folders that the ground holds
// are not even visited. Each layer repeats what still counts of the one before.
// Once those repeats have cost as much as the ground, a new one is written.
func (s *Source) store(ctx context.Context, at *location, commit plumbing.Hash, base *snapshot, get objectGetter) (*snapshot, error) {
	file, err := s.cache.createTemp()
	if err != nil {
		return nil, err
	}
	w := snapshotWriter{
		out: bufio.NewWriterSize(file, 32<<10), limits: s.limits, base: base, get: get,
		footer: footer{commit: commit}, written: map[objectKey]extent{},
	}
	if base != nil && base.carried < base.whole().size {
		w.ground = base.whole()
		w.groundCommit, w.carried = w.ground.commit, base.carried
	}
	var snap *snapshot
	if err = w.writeCommit(ctx); err == nil {
		snap, err = s.cache.put(at, file, w.ground)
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
	footer
	out    *bufio.Writer
	limits Limits
	// ground is nil for a whole snapshot.
	base, ground *snapshot
	get          objectGetter
	records      []record
	stored       int64
	written      map[objectKey]extent
}

func (w *snapshotWriter) writeCommit(ctx context.Context) error {
	r, content, err := w.copyObject(objectKey{plumbing.CommitObject, w.commit})
	if err != nil {
		return err
	}
	var commit object.Commit
	if err := commit.Decode(encoded(plumbing.CommitObject, content)); err != nil {
		return fmt.Errorf("commit %s: %w", w.commit, err)
	}
	if r.extent, err = w.writeTree(ctx, objectKey{plumbing.TreeObject, commit.TreeHash}, 0); err != nil {
		return err
	}
	if _, err := w.out.Write(encodeIndex(append(w.records, r), w.footer)); err != nil {
		return cacheError(err)
	}
	if err := w.out.Flush(); err != nil {
		return cacheError(err)
	}
	return nil
}

// writeTree writes a file, or a folder with all that is in it.
func (w *snapshotWriter) writeTree(ctx context.Context, key objectKey, depth int) (extent, error) {
	if known, _ := w.ground.find(key.id); known.kind == key.kind {
		return known.extent, nil
	}
	if known, ok := w.written[key]; ok {
		return known, nil
	}
	if err := ctx.Err(); err != nil {
		return extent{}, err
	}
	if depth > maxFolderDepth {
		return extent{}, errTooDeep
	}
	r, content, err := w.copyObject(key)
	if err != nil {
		return extent{}, err
	}
	r.extent.Entries = 1
	var entries []object.TreeEntry
	if key.kind == plumbing.BlobObject {
		r.extent.Bytes = r.size
	} else if entries, err = decodeFolder(content); err != nil {
		return extent{}, fmt.Errorf("folder %s: %w; run git fsck in the repository", key.id, err)
	}
	for _, entry := range entries {
		size := extent{Entries: 1}
		switch entry.Mode {
		case filemode.Submodule:
		case filemode.Dir:
			size, err = w.writeTree(ctx, objectKey{plumbing.TreeObject, entry.Hash}, depth+1)
			size.Depth++
		default:
			size, err = w.writeTree(ctx, objectKey{plumbing.BlobObject, entry.Hash}, depth)
		}
		if err != nil {
			return extent{}, err
		}
		if err := r.extent.add(size, w.limits); err != nil {
			return extent{}, err
		}
	}
	w.written[key], w.records = r.extent, append(w.records, r)
	return r.extent, nil
}

// copyObject returns the object's record, which lacks only the extent.
func (w *snapshotWriter) copyObject(key objectKey) (record, []byte, error) {
	content, err := w.load(key)
	if err != nil {
		return record{}, nil, err
	}
	if _, err := w.out.Write(content); err != nil {
		return record{}, nil, cacheError(err)
	}
	r := record{id: key.id, kind: key.kind, offset: w.stored, size: int64(len(content)), crc: crc32.ChecksumIEEE(content)}
	w.stored += r.size
	return r, content, w.limits.checkRepo(w.stored)
}

func (w *snapshotWriter) load(key objectKey) ([]byte, error) {
	if known, _ := w.base.find(key.id); known.kind == key.kind {
		if content, err := w.base.read(key.id); err == nil {
			if w.ground != nil {
				w.carried += known.size + recordBytes
			}
			return content, nil
		}
	}
	damaged := func(cause error) ([]byte, error) {
		return nil, fmt.Errorf("%w: %s %s: %w; run git fsck in the repository", errDamaged, key.kind, key.id, cause)
	}
	found, err := w.get(key.id)
	if errors.Is(err, ErrLimit) {
		return nil, err
	}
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
