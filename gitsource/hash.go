package gitsource

import (
	"context"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// commitOf returns the commit of an annotated tag, given the tag's own hash, and any other hash unchanged.
// The repository is asked once, and not about a cached commit. If it cannot be read, the hash
// counts as a commit's: the caller may have what it needs already, and otherwise Checkout says what is wrong.
func (s *Source) commitOf(ctx context.Context, at *location, id plumbing.Hash) plumbing.Hash {
	if known, ok := s.peeled.Load(fileName(at, id)); ok {
		return known.(plumbing.Hash)
	}
	if s.cache.has(at, id) {
		return id
	}
	commit, err := s.askCommitOf(ctx, at, id)
	if err != nil {
		return id
	}
	s.peeled.Store(fileName(at, id), commit)
	return commit
}

func (s *Source) askCommitOf(ctx context.Context, at *location, id plumbing.Hash) (plumbing.Hash, error) {
	if at.isLocal() {
		return withLocal(ctx, at, func(repo *filesystem.Storage) (plumbing.Hash, error) { return peel(repo, id) })
	}
	session, err := s.connect(ctx, at)
	if err != nil {
		return id, err
	}
	defer session.close()
	return session.peel(id), nil
}
