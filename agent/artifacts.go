package agent

import (
	"context"
	"errors"
	"fmt"
	"net"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/link/artifact"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
	"github.com/plumbline-gitops/plumbline/internal/link/upstream"
)

// pull returns the bundle and the downloads of a grant that has an artifact.
func (r *grantReader) pull(ctx context.Context, d upstream.Deployment, s *source) (*poll.Snapshot, bundle.ChartFetcher, error) {
	g := d.Spec.Grant
	if g.Remove {
		return &poll.Snapshot{}, nil, nil
	}
	var snapshot *poll.Snapshot
	pulled, err := r.download(ctx, g.Artifact)
	if err == nil {
		snapshot, err = poll.Unpack(pulled, d.Spec.Bundle, g.Artifact.Vacated, s.settings(), r.managed.Limits.Bundle)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the bundle from the hub: %w", err)
	}
	return snapshot, pulled, nil
}

// download reads an artifact, from the cache as far as that has it.
func (r *grantReader) download(ctx context.Context, a *api.Artifact) (*artifact.Pulled, error) {
	link, limits := r.managed.link, r.managed.Limits.Charts.WithDefaults()
	client, err := link.ArtifactClient(a.URL, a.CABundle)
	if err != nil {
		return nil, err
	}
	remote, err := artifact.Registry(client, a.URL, link.Namespace)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, limits.Timeout)
	defer cancel()
	puller := artifact.Puller{Remote: remote, Store: r.artifacts, MaxBytes: limits.DownloadBytes}
	// A listener that cannot be reached costs one timeout in a call of read, and not one for each bundle.
	key := "unreachable " + a.URL
	away, _ := r.shared[key].(error)
	if away != nil {
		if pulled, err := puller.Cached(ctx, a.Digest); err == nil {
			return pulled, nil
		}
		return nil, away
	}
	pulled, err := puller.Pull(ctx, a.Digest)
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		r.shared[key] = fmt.Errorf("%s cannot be reached: %w", a.URL, dial)
		return nil, r.shared[key].(error)
	}
	return pulled, err
}

func (r reading) fromGit() bool { return r.snapshot != nil && r.from.Artifact == nil }

// leaveGit removes the copy of the repository once the last bundle that was read from it comes through the hub.
func (r *grantReader) leaveGit(now map[string]reading) error {
	used := false
	for name, read := range now {
		if read.from.Artifact == nil {
			return nil
		}
		used = used || r.known[name].fromGit()
	}
	if !used {
		return nil
	}
	err := r.git.Close()
	r.git = r.managed.remotes.Repo(r.managed.Namespace, r.name)
	return err
}
