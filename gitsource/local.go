package gitsource

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-billy/v5/util"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

const objectCacheSize = 16 * cache.MiByte

// withLocal opens a local repository for one job. go-git remembers which packs
// exist, and git gc may replace them at any time, so nothing is kept between
// jobs and a failed job gets fresh tries.
func withLocal[T any](ctx context.Context, at *location, job func(*filesystem.Storage) (T, error)) (result T, err error) {
	for range 3 {
		var repo *filesystem.Storage
		if repo, err = openLocal(at.path); err != nil {
			break
		}
		result, err = job(repo)
		_ = repo.Close() // it was only read
		if err == nil || ctx.Err() != nil || errors.Is(err, ErrLimit) {
			break
		}
	}
	return result, err
}

// openLocal accepts a bare repository, a working copy or a linked worktree.
func openLocal(path string) (*filesystem.Storage, error) {
	for _, dir := range []string{filepath.Join(path, ".git"), path, path + ".git"} {
		if strings.HasSuffix(dir, ".git") {
			dir = followPointer(dir, "gitdir:", dir)
		}
		if _, err := os.Stat(filepath.Join(dir, "HEAD")); errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("%w; let this user read the repository", err)
		} else if err != nil {
			continue
		}
		common := followPointer(filepath.Join(dir, "commondir"), "", dir)
		if err := checkFormat(common); err != nil {
			return nil, err
		}
		files := dotgit.NewRepositoryFilesystem(osfs.New(dir), osfs.New(common))
		return filesystem.NewStorageWithOptions(files, cache.NewObjectLRU(objectCacheSize), filesystem.Options{
			KeepDescriptors:      true,
			LargeObjectThreshold: DefaultFileBytes,
			AlternatesFS:         osfs.New("/"),
		}), nil
	}
	return nil, fmt.Errorf("%w; give the top folder of a git repository", ErrRepositoryNotFound)
}

// followPointer returns the folder that a file names, or fallback if there is
// no such file.
func followPointer(file, prefix, fallback string) string {
	content, err := os.ReadFile(file)
	target, ok := strings.CutPrefix(string(content), prefix)
	if err != nil || !ok {
		return fallback
	}
	if target = strings.TrimSpace(target); filepath.IsAbs(target) {
		return target
	}
	return filepath.Join(filepath.Dir(file), target)
}

// checkFormat refuses the formats that go-git would misread.
func checkFormat(gitDir string) error {
	content, err := os.ReadFile(filepath.Join(gitDir, "config"))
	var settings config.Config
	if err == nil && config.NewDecoder(strings.NewReader(string(content))).Decode(&settings) == nil {
		extensions := settings.Section("extensions")
		if extensions.Option("objectformat") == "sha256" {
			return errSHA256
		}
		if extensions.Option("refstorage") == "reftable" {
			return errors.New("local repositories with reftable refs are not supported; run git refs migrate --ref-format=files")
		}
	}
	return nil
}

var errSHA256 = errors.New("SHA-256 repositories are not supported; use a SHA-1 repository")

func resolveLocal(ctx context.Context, at *location, r Remote) (plumbing.Hash, error) {
	return withLocal(ctx, at, func(repo *filesystem.Storage) (plumbing.Hash, error) {
		for _, name := range r.refNames() {
			refName := plumbing.ReferenceName(name)
			if refName.Validate() != nil {
				continue
			}
			ref, err := readRef(repo, refName)
			switch {
			case errors.Is(err, plumbing.ErrReferenceNotFound):
			case err != nil:
				return plumbing.ZeroHash, fmt.Errorf("read %s: %w", name, err)
			case refName.IsBranch() || refName == plumbing.HEAD:
				return ref.Hash(), nil
			default:
				return peel(repo, ref.Hash())
			}
		}
		if abbreviation.MatchString(r.Revision) {
			if commit, err := expandLocal(repo, strings.ToLower(r.Revision)); err != nil || !commit.IsZero() {
				return commit, err
			}
		}
		names, err := localRefNames(repo)
		if err != nil { // go-git trips over the lock file of a commit in progress
			return plumbing.ZeroHash, fmt.Errorf("%w: there is no %s; push it, or choose another", ErrRefNotFound, cmp.Or(r.Revision, r.refNames()[0]))
		}
		return plumbing.ZeroHash, refNotFound(r, names)
	})
}

// readRef checks go-git's answer. When a ref's own file is empty or unreadable,
// go-git falls back on packed-refs, and so on an older commit.
func readRef(repo *filesystem.Storage, name plumbing.ReferenceName) (*plumbing.Reference, error) {
	ref, err := storer.ResolveReference(repo, name)
	if err != nil {
		return nil, err
	}
	loose, err := util.ReadFile(repo.Filesystem(), ref.Name().String())
	if errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w; let this user read the repository", err)
	}
	if err == nil && strings.TrimSpace(string(loose)) != ref.Hash().String() {
		return nil, errors.New("the ref's file is damaged; run git fsck in the repository")
	}
	return ref, nil
}

func peel(repo *filesystem.Storage, id plumbing.Hash) (plumbing.Hash, error) {
	for {
		found, err := object.GetObject(repo, id)
		if err != nil {
			return plumbing.ZeroHash, fmt.Errorf("read %s: %w; run git fsck in the repository", id, err)
		}
		tag, ok := found.(*object.Tag)
		if !ok {
			return id, nil
		}
		id = tag.Target
	}
}

func expandLocal(repo *filesystem.Storage, prefix string) (plumbing.Hash, error) {
	wholeBytes, err := hex.DecodeString(prefix[:len(prefix)&^1])
	if err != nil {
		return plumbing.ZeroHash, err
	}
	ids, err := repo.HashesWithPrefix(wholeBytes)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	var candidates []plumbing.Hash
	for _, id := range ids {
		if found, err := repo.EncodedObject(plumbing.AnyObject, id); err == nil && (found.Type() == plumbing.CommitObject || found.Type() == plumbing.TagObject) {
			candidates = append(candidates, id)
		}
	}
	id, err := expand(prefix, candidates)
	if err != nil || id.IsZero() {
		return id, err
	}
	return peel(repo, id)
}

func localRefNames(repo *filesystem.Storage) ([]string, error) {
	refs, err := repo.IterReferences()
	if err != nil {
		return nil, err
	}
	var names []string
	err = refs.ForEach(func(ref *plumbing.Reference) error {
		if ref.Type() == plumbing.HashReference {
			names = append(names, ref.Name().String())
		}
		return nil
	})
	return names, err
}

// fetchLocal copies a commit out of a local repository, so that its tree
// outlives whatever git does there next.
func (s *Source) fetchLocal(ctx context.Context, at *location, commit plumbing.Hash, base *snapshot) (*snapshot, error) {
	return withLocal(ctx, at, func(repo *filesystem.Storage) (*snapshot, error) {
		packs := openLocalPacks(repo.Filesystem(), s.limits)
		defer packs.close()
		get := func(id plumbing.Hash) (plumbing.EncodedObject, error) {
			if found, err := packs.get(id); !errors.Is(err, plumbing.ErrObjectNotFound) {
				return found, err
			}
			// The object is loose, or in a repository that this one borrows from.
			return repo.EncodedObject(plumbing.AnyObject, id)
		}
		if found, err := get(commit); errors.Is(err, plumbing.ErrObjectNotFound) || err == nil && found.Type() != plumbing.CommitObject {
			return nil, commitNotFound(commit.String())
		}
		return s.store(ctx, at, commit, base, get)
	})
}
