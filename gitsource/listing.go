package gitsource

import (
	"context"
	"errors"
)

// Listing is a repository's refs at one moment, which can resolve any number of branches and tags.
// It is safe for concurrent use.
type Listing struct {
	source *Source
	refs   refIndex
}

// List asks the server for its refs, whatever branch or revision r names. The refs of a local
// repository cost nothing, so they are read by Listing.Resolve.
func (s *Source) List(ctx context.Context, r Remote) (*Listing, error) {
	at, err := locate(r)
	if err != nil {
		return nil, err
	}
	if at.isLocal() {
		return &Listing{source: s}, nil
	}
	session, err := s.connect(ctx, at)
	if err != nil {
		return nil, at.explain(ctx, err)
	}
	defer session.close()
	return &Listing{source: s, refs: session.refIndex}, nil
}

// Resolve is Source.Resolve for a remote at the URL that was listed. It asks the server only
// about a full hash that is new to it, and an abbreviated one that is neither cached nor at a ref's tip.
func (l *Listing) Resolve(ctx context.Context, r Remote) (string, error) {
	at, err := locate(r)
	if err != nil {
		return "", err
	}
	if at.isLocal() || r.Pinned() {
		return l.source.Resolve(ctx, r)
	}
	commit, err := l.source.lookUp(at, r, l.refs)
	switch {
	case errors.Is(err, errInHistory):
		return l.source.Resolve(ctx, r)
	case err != nil:
		return "", at.explain(ctx, err)
	}
	return commit.String(), nil
}
