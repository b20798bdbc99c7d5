package poll

import (
	"context"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/link/artifact"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
)

// Unpack returns a snapshot that has only the bundle of an artifact, and makes no offers.
func Unpack(a *artifact.Pulled, name string, vacated []string, s Settings, limits bundle.Limits) (*Snapshot, error) {
	b, err := a.Bundle(name, s.shape(limits).repo, vacated)
	if err != nil {
		return nil, err
	}
	return &Snapshot{Bundles: map[string]*bundle.Bundle{name: b}}, nil
}

// Newest returns the snapshot that Head would. It is no poll, so any number of callers may use it beside one.
func (r *Repo) Newest(ctx context.Context, s Settings) (*Snapshot, error) {
	ctx, done := r.begin(ctx)
	defer done()
	required, err := r.policyOfHead(s)
	if err != nil {
		return nil, err
	}
	from, err := r.join(s)
	if err != nil {
		return nil, r.gitError(err)
	}
	commit, listed, err := from.resolve(ctx, s.remote(), time.Now())
	if err != nil {
		return nil, r.gitError(err)
	}
	snapshot, _, err := r.read(ctx, s, required, commit, listed, r.latest())
	return snapshot, err
}

// RemovesOnPurpose reports whether a bundle's removal from a cluster was asked for. It may be an accident if the
// bundle's folder left git while other bundles still target the cluster.
func (s *Snapshot) RemovesOnPurpose(ctx context.Context, name string, cluster api.ClusterDescription) bool {
	if s.Bundles[name] != nil {
		return true
	}
	to := grant.NewRecipient(cluster)
	for other := range s.Bundles {
		if s.OfferTo(ctx, other, to).Content != "" {
			return false
		}
	}
	return true
}
