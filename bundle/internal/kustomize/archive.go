package kustomize

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"

	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
	"github.com/plumbline-gitops/plumbline/bundle/internal/sandbox"
	"github.com/plumbline-gitops/plumbline/internal/bytesize"
)

// The archive of a remote base or file is a zip with these two entries at its top. It has no times
// and is not compressed, so its bytes depend on nothing but the files. Pins hold its digest: a change
// to this format makes every pin of a base fail.
const (
	// targetEntry holds the path, in the tree, of the folder or file that the address names.
	targetEntry = "target"
	// treeEntry is a folder with the files that are read, at their paths in their repository.
	treeEntry = "tree"
)

// Pack archives a file, or all that the kustomization in a folder reads from its own repository.
// What the kustomization names elsewhere is a download of its own.
func Pack(ctx context.Context, files *repofs.FS, target string, maxBytes int64) ([]byte, error) {
	_, isDir, err := files.Resolve(target)
	if err != nil {
		return nil, err
	}
	names := []string{target}
	if isDir {
		limits := sandbox.Limits{Time: sandbox.DefaultTime, MemoryBytes: sandbox.DefaultMemoryBytes, OutputBytes: maxBytes}
		// The build applies the bundle's limit on objects.
		if names, err = (Source{FS: files, Dir: target, MaxObjects: math.MaxInt32, Limits: limits}).Files(ctx); err != nil {
			return nil, err
		}
	}
	return pack(target, names, files.ReadFile, maxBytes)
}

// PackFile archives one file.
func PackFile(data []byte, maxBytes int64) ([]byte, error) {
	const name = "download"
	return pack(name, []string{name}, func(string) ([]byte, error) { return data, nil }, maxBytes)
}

func pack(target string, names []string, read func(string) ([]byte, error), maxBytes int64) ([]byte, error) {
	var archive bytes.Buffer
	out, left := zip.NewWriter(&archive), maxBytes
	add := func(name string, data []byte) error {
		if left -= int64(len(name) + len(data)); left < 0 {
			return fmt.Errorf("the files are larger than the limit of %s; raise --max-chart-size if that is expected", bytesize.String(maxBytes))
		}
		entry, err := out.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		if err == nil {
			_, err = entry.Write(data)
		}
		return err
	}
	if err := add(targetEntry, []byte(target)); err != nil {
		return nil, err
	}
	for _, name := range names {
		data, err := read(name)
		if err != nil {
			return nil, err
		}
		if err := add(path.Join(treeEntry, name), data); err != nil {
			return nil, err
		}
	}
	err := out.Close()
	return archive.Bytes(), err
}

// download is an opened archive.
type download struct {
	files  *repofs.FS
	target string
	isDir  bool
	// listed means that the references of the base have been followed.
	listed bool
}

func unpack(archive []byte, maxFileBytes int64) (*download, error) {
	entries, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries.File {
		if entry.Method != zip.Store {
			return nil, errors.New("the archive is compressed")
		}
	}
	target, err := fs.ReadFile(entries, targetEntry)
	if err != nil {
		return nil, err
	}
	tree, err := fs.Sub(entries, treeEntry)
	if err != nil {
		return nil, err
	}
	d := &download{files: repofs.New(tree, maxFileBytes), target: string(target)}
	if !fs.ValidPath(d.target) {
		return nil, repofs.ErrOutside
	}
	_, d.isDir, err = d.files.Resolve(d.target)
	return d, err
}
