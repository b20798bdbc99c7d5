package gitsource

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

const (
	tagPrefix   = "refs/tags/"
	maxTagBytes = 1 << 20
)

// CommitObject returns the commit as git stores it, which is what its signature is about, and the id
// of the files that the Tree holds.
func (t *Tree) CommitObject(ctx context.Context) (object []byte, tree string, err error) {
	object, err = t.root.read(ctx, t.root.commit.Hash)
	return object, t.root.commit.TreeHash.String(), err
}

// Tag is a tag of a commit.
type Tag struct {
	// Name is that of the ref, without refs/tags/.
	Name string
	// Object is the tag as git stores it. A lightweight tag has none.
	Object []byte
}

// Tags returns the tags that lead to a commit, given as a full hash, by name. It costs one ref listing
// and, if any is annotated, one download, which is small once the commit is cached.
func (s *Source) Tags(ctx context.Context, r Remote, commit string) ([]Tag, error) {
	at, err := locate(r)
	if err != nil {
		return nil, err
	}
	find := s.remoteTags
	if at.isLocal() {
		find = localTags
	}
	tags, err := find(ctx, at, plumbing.NewHash(commit))
	if err != nil {
		return nil, at.explain(ctx, err)
	}
	return tags, nil
}

func (s *Source) remoteTags(ctx context.Context, at *location, commit plumbing.Hash) ([]Tag, error) {
	session, err := s.connect(ctx, at)
	if err != nil {
		return nil, err
	}
	defer session.close()
	ids := map[string]plumbing.Hash{}
	var wants []plumbing.Hash
	for ref, id := range session.refs.References {
		if name, isTag := strings.CutPrefix(ref, tagPrefix); isTag && session.commits[ref] == commit {
			ids[name] = id
			if id != commit && !slices.Contains(wants, id) {
				wants = append(wants, id)
			}
		}
	}
	if len(wants) == 0 {
		return readTags(ids, commit, nil)
	}
	received, err := s.download(ctx, session, wants, 1, s.cache.get(at, commit))
	if err != nil {
		return nil, err
	}
	defer received.close()
	return readTags(ids, commit, received.objects.Get)
}

func localTags(ctx context.Context, at *location, commit plumbing.Hash) ([]Tag, error) {
	return withLocal(ctx, at, func(repo *filesystem.Storage) ([]Tag, error) {
		refs, err := repo.IterReferences()
		if err != nil {
			return nil, err
		}
		ids := map[string]plumbing.Hash{}
		err = refs.ForEach(func(ref *plumbing.Reference) error {
			if name, isTag := strings.CutPrefix(ref.Name().String(), tagPrefix); isTag {
				if target, err := peel(repo, ref.Hash()); err == nil && target == commit { // A broken tag proves nothing.
					ids[name] = ref.Hash()
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		return readTags(ids, commit, func(id plumbing.Hash) (plumbing.EncodedObject, error) {
			return repo.EncodedObject(plumbing.TagObject, id)
		})
	})
}

func readTags(ids map[string]plumbing.Hash, commit plumbing.Hash, get objectGetter) ([]Tag, error) {
	var tags []Tag
	for _, name := range slices.Sorted(maps.Keys(ids)) {
		tag := Tag{Name: name}
		if ids[name] != commit {
			var err error
			if tag.Object, err = readTag(ids[name], get); err != nil {
				return nil, fmt.Errorf("tag %s: %w", name, err)
			}
		}
		tags = append(tags, tag)
	}
	return tags, nil
}

// readTag cuts an oversized tag short, which leaves it without a valid signature.
func readTag(id plumbing.Hash, get objectGetter) ([]byte, error) {
	found, err := get(id)
	if err != nil {
		return nil, err
	}
	reader, err := found.Reader()
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(reader, maxTagBytes))
	return content, errors.Join(err, reader.Close())
}
