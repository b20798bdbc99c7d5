package gitsource

import (
	"fmt"

	"github.com/plumbline-gitops/plumbline/internal/bytesize"
)

// Limits bound what a repository may cost. A zero field takes its default.
type Limits struct {
	// RepoBytes bounds one download, and the files of one commit with its
	// submodules. Past it, Checkout fails.
	RepoBytes int64
	// FileBytes bounds one file. Past it, reading that file fails and the
	// rest of the tree stays readable.
	FileBytes int64
}

// The defaults of Limits.
const (
	DefaultRepoBytes = 1 << 30
	DefaultFileBytes = 32 << 20
)

const (
	maxEntries        = 2_000_000 // files and folders in a tree, or objects in a download
	maxFolderDepth    = 256
	maxSubmodules     = 1000
	maxSubmoduleDepth = 10
	maxListingBytes   = 128 << 20
)

func (l Limits) withDefaults() Limits {
	if l.RepoBytes <= 0 {
		l.RepoBytes = DefaultRepoBytes
	}
	if l.FileBytes <= 0 {
		l.FileBytes = DefaultFileBytes
	}
	return l
}

// checkObject bounds memory: go-git unpacks each object whole, even a file
// that nobody will read.
func (l Limits) checkObject(size int64) error {
	if limit := max(l.FileBytes, 128<<20); size > limit {
		return fmt.Errorf("%w: the repository holds an object of %s, and at most %s is unpacked; remove it, or raise --max-file-size",
			ErrLimit, bytesize.String(size), bytesize.String(limit))
	}
	return nil
}

func (l Limits) checkRepo(size int64) error {
	if size > l.RepoBytes {
		return fmt.Errorf("%w: the repository is larger than %s; move large files out of it, or raise --max-repo-size",
			ErrLimit, bytesize.String(l.RepoBytes))
	}
	return nil
}

// extent is the size of a tree if it were written out, with repeated files
// and folders counted each time.
type extent struct {
	Bytes, Entries int64
	// Depth is how deep its folders nest.
	Depth int
}

func (e *extent) add(other extent, l Limits) error {
	e.Bytes += other.Bytes
	e.Entries += other.Entries
	if e.Depth = max(e.Depth, other.Depth); e.Depth > maxFolderDepth {
		return errTooDeep
	}
	if e.Entries > maxEntries {
		return errTooManyEntries
	}
	return l.checkRepo(e.Bytes)
}

var errTooDeep = fmt.Errorf("%w: folders are nested more than %d deep; flatten them", ErrLimit, maxFolderDepth)

var errTooManyEntries = fmt.Errorf("%w: the repository has more than %d files and folders; split it", ErrLimit, maxEntries)
