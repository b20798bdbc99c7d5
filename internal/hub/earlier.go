package hub

import (
	"context"

	"github.com/plumbline-gitops/plumbline/internal/link/poll"
)

// earlierCommits reads a GitRepo's commits other than its head.
type earlierCommits struct {
	read func(commit string) (*poll.Snapshot, error)
}

func newEarlierCommits(ctx context.Context, git *poll.Repo, settings poll.Settings, _ func(bundle key)) *earlierCommits {
	return &earlierCommits{read: func(commit string) (*poll.Snapshot, error) { return git.At(ctx, settings, commit) }}
}

func (e *earlierCommits) at(commit string, _ key) (*view, error) {
	snapshot, err := e.read(commit)
	if err != nil {
		return nil, err
	}
	return newView(snapshot), nil
}
