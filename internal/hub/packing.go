package hub

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sync/semaphore"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/link/artifact"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
)

// maxPackers is how many artifacts are made at once. Each is in memory meanwhile.
const maxPackers = 4

var errPackedOtherwise = errors.New("this hub packs the bundle otherwise than the one that granted it; a new grant is on its way")

// packing is what a hub needs to make artifacts.
type packing struct {
	artifacts *artifact.Store
	packers   *semaphore.Weighted
	// successors holds, by Bundle and granted digest, the digest that packing gives now if that is another.
	successors table[string]
}

func newPacking(c Config) *packing {
	dir := filepath.Join(c.CacheDir, "hub-artifacts", object.Digest([]byte(c.Shard)))
	return &packing{artifacts: artifact.NewStore(dir, c.Limits.Charts.WithDefaults().CacheBytes), packers: semaphore.NewWeighted(maxPackers)}
}

func artifactKey(bundle key, digest string) key { return key{Namespace: bundle.String(), Name: digest} }

// packSource is how a GitRepo, as it is now, is read.
type packSource struct {
	git      *poll.Repo
	settings poll.Settings
	charts   bundle.ChartFetcher
}

// settingsFor finds bundles as the grant's GitRepo did, and reaches git as the present one does.
// A commit's signature was checked before it was granted.
func (s packSource) settingsFor(g *api.Grant) poll.Settings {
	settings, now := s.settings, s.settings.Spec
	settings.Labels, settings.Spec = g.Labels, g.Source
	spec := &settings.Spec
	spec.Repo, spec.Branch, spec.Revision, spec.CABundle, spec.InsecureSkipTLSVerify = now.Repo, now.Branch, now.Revision, now.CABundle, now.InsecureSkipTLSVerify
	spec.Verify = nil
	return settings
}

// snapshotFor returns the granted commit. If a force-push has taken that away, the newest will do as long as it gives the granted version.
func (s packSource) snapshotFor(ctx context.Context, bundle string, g *api.Grant) (*poll.Snapshot, error) {
	settings := s.settingsFor(g)
	snapshot, err := s.git.At(ctx, settings, g.Commit)
	if !errors.Is(err, gitsource.ErrRefNotFound) {
		return snapshot, err
	}
	settings.Spec.Verify = s.settings.Spec.Verify
	if newest, _ := s.git.Newest(ctx, settings); newest != nil && newest.Offer(ctx, bundle, g.Cluster).Gives(g) {
		return newest, nil
	}
	return nil, err // The granted commit's error is the one to report.
}

// pack stores the artifact of a grant, and returns its digest. That follows from the grant alone.
func (h *Hub) pack(ctx context.Context, from packSource, k key, g *api.Grant) (string, error) {
	snapshot, err := from.snapshotFor(ctx, k.Name, g)
	if err != nil {
		return "", err
	}
	b := snapshot.Bundles[k.Name]
	if b == nil {
		return "", errNoSuchBundle
	}
	if err := h.packers.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer h.packers.Release(1)
	excerpt, err := b.Excerpt(ctx, grant.Cluster(g.Cluster), bundle.Env{Charts: from.charts, Pins: grant.Pins(g.Pins)})
	if err != nil {
		return "", err
	}
	if snapshot.Spoiled() {
		return "", errors.New("the git cache is damaged")
	}
	packed, err := artifact.Pack(excerpt)
	if err != nil {
		return "", err
	}
	h.successors.drop(artifactKey(k, packed.Digest))
	return packed.Digest, h.artifacts.Put(packed)
}

// repack stores a granted artifact that has left the cache. If it comes out otherwise, as it may after an upgrade, the grant is renewed.
func (h *Hub) repack(ctx context.Context, from packSource, k key, g *api.Grant) error {
	digest, err := h.pack(ctx, from, k, g)
	if err != nil {
		return fmt.Errorf("cannot pack the bundle again: %w", err)
	}
	if digest != g.Artifact.Digest {
		h.successors.set(artifactKey(k, g.Artifact.Digest), digest)
		h.looks.bundles.ring(k)
		return errPackedOtherwise
	}
	return nil
}
