package poll

import (
	"context"
	"fmt"
	"io/fs"
	"reflect"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
)

// Settings is a GitRepo, with its credentials.
type Settings struct {
	Name string
	// Labels go to every bundle.
	Labels      map[string]string
	Spec        api.GitRepoSpec
	Credentials gitsource.Credentials
	// Signers holds the files of public keys for Spec.Verify, by name.
	Signers map[string][]byte
}

func (s Settings) remote() gitsource.Remote { return grant.Remote(s.Spec, s.Credentials) }

// shape is the part of the settings that decides what a commit's snapshot holds.
type shape struct {
	url     string
	repo    bundle.Repo
	targets []api.Target
}

func (s Settings) shape(limits bundle.Limits) shape {
	repo := grant.Repo(s.Name, s.Labels, s.Spec, limits)
	repo.Paused, repo.ForceSyncGeneration = false, 0 // Snapshot.Deployment adds them, so that neither costs a scan.
	return shape{url: gitsource.SafeURL(s.Spec.Repo), repo: repo, targets: s.Spec.Targets}
}

// Snapshot is a repository's bundles at one commit. It is safe for concurrent use, and stays valid
// whatever is polled later. Bundle.Unchanged recognises a bundle across snapshots.
type Snapshot struct {
	// Commit and Info are empty for a tree that is not from git.
	Commit string
	Info   api.CommitInfo
	// Bundles are keyed by name.
	Bundles  map[string]*bundle.Bundle
	Warnings []string

	shape  shape
	found  bundle.Scan
	offers map[string]*grant.Offers
	// evidence is nil for a tree that is not from git.
	evidence *evidence
	// cache is where the tree came from, and damages how often that had been damaged by then.
	cache   *cache
	damages int
}

// Scan finds the bundles of a tree that has no remote.
func Scan(ctx context.Context, tree fs.FS, s Settings, limits bundle.Limits) (*Snapshot, error) {
	return new(Snapshot).update(ctx, tree, s, limits)
}

// update scans another tree, and reads only the bundles that differ there.
func (s *Snapshot) update(ctx context.Context, tree fs.FS, settings Settings, limits bundle.Limits) (*Snapshot, error) {
	shape := settings.shape(limits)
	found, err := s.found.Update(ctx, tree, shape.repo)
	if err != nil {
		return nil, err
	}
	next := &Snapshot{
		Bundles: make(map[string]*bundle.Bundle, len(found.Bundles)), Warnings: found.Warnings,
		shape: shape, found: found, offers: make(map[string]*grant.Offers, len(found.Bundles)),
	}
	var previous map[string]*grant.Offers
	if reflect.DeepEqual(s.shape, shape) {
		previous = s.offers
	}
	for _, b := range found.Bundles {
		next.Bundles[b.Name] = b
		next.offers[b.Name] = grant.NewOffers(settings.Spec, b, previous[b.Name])
	}
	return next, nil
}

// CheckEmpty returns an error if there are no bundles, unless spec allows that.
func (s *Snapshot) CheckEmpty(spec api.GitRepoSpec) error {
	if len(s.Bundles) > 0 || spec.AllowEmpty {
		return nil
	}
	paths := spec.Paths
	if len(paths) == 0 {
		paths = []string{"."}
	}
	return fmt.Errorf("no resource found at the following paths to deploy: %v; nothing is deleted unless allowEmpty is set", paths)
}

// Holds answers whether the repository still has the bundle that was deployed under a name, from a folder.
func (s *Snapshot) Holds(name, dir string) bundle.Answer { return s.found.Holds(name, dir) }

// Deployment returns a bundle as a cluster gets it. paused and forceSync are the GitRepo's or the grant's.
func (s *Snapshot) Deployment(name string, cluster bundle.Cluster, paused bool, forceSync int64) (*bundle.Deployment, error) {
	b := s.Bundles[name]
	if b == nil {
		return nil, fmt.Errorf("there is no bundle %s", name)
	}
	d, err := b.For(cluster)
	if err != nil {
		return nil, err
	}
	d.Options.Paused = d.Options.Paused || paused
	d.Options.ForceSyncGeneration += forceSync
	return d, nil
}

// Offer returns what a bundle has for a cluster. A bundle that is not there has the zero Offer.
func (s *Snapshot) Offer(ctx context.Context, name string, cluster api.ClusterDescription) grant.Offer {
	return s.OfferTo(ctx, name, grant.NewRecipient(cluster))
}

// OfferTo is Offer for a caller that asks often.
func (s *Snapshot) OfferTo(ctx context.Context, name string, to *grant.Recipient) grant.Offer {
	if s.offers[name] == nil {
		return grant.Offer{}
	}
	return s.offers[name].To(ctx, to)
}

// Spoiled reports whether a read has failed since the scan, because the cache was damaged beyond repair. The
// snapshot may then hold errors that are not the commit's, and Repo.Head and Repo.At make a new one.
func (s *Snapshot) Spoiled() bool { return s.cache != nil && s.cache.damages() != s.damages }
