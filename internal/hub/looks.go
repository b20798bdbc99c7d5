package hub

import (
	"maps"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
)

// view is a repository at one commit, under one generation of its spec. It is never changed in place.
type view struct {
	*poll.Snapshot
	commit string
	info   api.CommitInfo
	seen   time.Time
}

func newView(s *poll.Snapshot) *view { return &view{Snapshot: s, commit: s.Commit, info: s.Info} }

// look is the outcome of a GitRepo's last poll. It is never changed in place.
type look struct {
	// repo is the GitRepo as it was then.
	repo *api.GitRepo
	// commit is the newest that the remote has shown, and err says why it, or the remote, cannot be used.
	commit string
	err    error
	// head is the newest commit that could be used under this spec, or nil.
	head *view
	// earlier reads other commits under the same spec. It is set if head is.
	earlier *earlierCommits
	// charts downloads with the GitRepo's credentials. It is set if head is.
	charts bundle.ChartFetcher
	// source is what artifacts are packed from. It is set if head is.
	source packSource
	// listed is when the poll began to ask the remote. Without an err, nothing pushed before then is newer than head.
	listed time.Time
	// secrets is nil if they cannot be read.
	secrets *grant.Secrets
	// uninstall is set once the GitRepo has been deleted on purpose.
	uninstall bool
}

// looks is what the controllers tell each other. After a restart it is empty, and nothing is
// granted or removed until git has been read again.
type looks struct {
	byRepo table[*look]
	// handled holds, for each Bundle, the head that it was last reconciled with and the status that it got.
	handled table[*handling]

	loops pollLoops

	bundles, repos, sharing bell
}

// isOf reports whether a look was taken under a GitRepo's present spec and labels.
func (l *look) isOf(repo *api.GitRepo) bool {
	return l != nil && l.repo.UID == repo.UID && l.repo.Generation == repo.Generation && maps.Equal(l.repo.Labels, repo.Labels)
}

// current returns the look at a GitRepo as it is now, or nil. repo may be nil.
func (l *looks) current(repo *api.GitRepo) *look {
	if repo == nil {
		return nil
	}
	if last := l.byRepo.get(key{Namespace: repo.Namespace, Name: repo.Name}); last.isOf(repo) {
		return last
	}
	return nil
}

type handling struct {
	head   *view
	status api.BundleStatus
}
