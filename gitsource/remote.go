package gitsource

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

const (
	// recentHistory is how deep to look for a commit before fetching it all.
	recentHistory = 64
	wholeHistory  = 0
)

func (s *Source) resolveRemote(ctx context.Context, at *location, r Remote) (plumbing.Hash, error) {
	session, err := s.connect(ctx, at)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	defer session.close()
	commit, err := s.lookUp(at, r, session.refIndex)
	if errors.Is(err, errInHistory) {
		if commit, err = s.expandInHistory(ctx, at, session, strings.ToLower(r.Revision)); err == nil && commit.IsZero() {
			err = refNotFound(r, slices.Collect(maps.Keys(session.commits)))
		}
	}
	return commit, err
}

var errInHistory = errors.New("only the history can expand the abbreviated hash")

// lookUp finds the commit that r names in a listing, or else, for an abbreviated hash, in the cache.
func (s *Source) lookUp(at *location, r Remote, refs refIndex) (plumbing.Hash, error) {
	for _, name := range r.refNames() {
		if commit, ok := refs.commits[name]; ok {
			return commit, nil
		}
	}
	if !abbreviation.MatchString(r.Revision) {
		return plumbing.ZeroHash, refNotFound(r, slices.Collect(maps.Keys(refs.commits)))
	}
	known := slices.AppendSeq(s.cache.commits(at), maps.Values(refs.commits))
	id, err := expand(strings.ToLower(r.Revision), slices.AppendSeq(known, maps.Keys(refs.tags)))
	if err == nil && id.IsZero() {
		err = errInHistory
	}
	return refs.peel(id), err
}

// expandInHistory caches the commit that it finds, which spares the next
// Resolve and Checkout the download. It returns the zero hash for no match.
func (s *Source) expandInHistory(ctx context.Context, at *location, session *session, prefix string) (plumbing.Hash, error) {
	if err := s.fetching.Acquire(ctx, 1); err != nil {
		return plumbing.ZeroHash, err
	}
	defer s.fetching.Release(1)
	search := session.searchID(at, prefix)
	if s.lastMiss == search {
		return plumbing.ZeroHash, nil
	}
	history, err := s.download(ctx, session, session.tips, wholeHistory, nil)
	if err != nil {
		return plumbing.ZeroHash, fmt.Errorf("search the history for %s, which a full hash would avoid: %w", prefix, err)
	}
	defer history.close()
	commit, err := expand(prefix, history.commits)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	if commit.IsZero() {
		s.lastMiss = search
		return commit, nil
	}
	_, err = s.store(ctx, at, commit, nil, history.objects.Get)
	return commit, err
}

// fetchRemote downloads one commit, less what base holds. Some servers give
// out only the tips of their refs; for those it searches the history.
func (s *Source) fetchRemote(ctx context.Context, at *location, commit plumbing.Hash, base *snapshot) (*snapshot, error) {
	snap, err := s.fetchAtDepth(ctx, at, commit, base, recentHistory)
	if errors.Is(err, errDeeper) {
		return s.fetchAtDepth(ctx, at, commit, nil, wholeHistory)
	}
	return snap, err
}

var errDeeper = errors.New("the commit is not in recent history")

func (s *Source) fetchAtDepth(ctx context.Context, at *location, commit plumbing.Hash, base *snapshot, depth int) (*snapshot, error) {
	session, err := s.connect(ctx, at)
	if err != nil {
		return nil, err
	}
	defer session.close()
	if tagged := session.peel(commit); tagged != commit {
		// The tag is newer than what commitOf saw. The next Resolve gets it right.
		s.peeled.Store(fileName(at, commit), tagged)
		return nil, fmt.Errorf("%w: %s is a tag of the commit %s; try again", ErrRefNotFound, commit, tagged)
	}
	search := session.searchID(at, commit.String())
	if s.lastMiss == search {
		return nil, commitNotFound(commit.String())
	}

	tip, isTip := session.tipAt(commit)
	direct := depth != wholeHistory && (isTip || session.supports(capability.AllowReachableSHA1InWant))
	var received *pack
	if direct {
		received, err = s.download(ctx, session, []plumbing.Hash{tip}, 1, base)
	} else {
		wants := session.tips
		if isTip && !slices.Contains(wants, tip) {
			wants = []plumbing.Hash{tip}
		}
		received, err = s.download(ctx, session, wants, depth, base)
	}
	if direct && errors.Is(err, errDeclined) {
		// The commit is gone, or the ref moved after it was listed.
		return nil, errDeeper
	}
	if err != nil {
		return nil, err
	}
	defer received.close()
	if !slices.Contains(received.commits, commit) {
		if depth != wholeHistory {
			return nil, errDeeper
		}
		s.lastMiss = search
		return nil, commitNotFound(commit.String())
	}
	return s.store(ctx, at, commit, base, received.objects.Get)
}
