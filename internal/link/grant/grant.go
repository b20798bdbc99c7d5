// Package grant is what a hub and its agents must compute alike: which clusters a bundle is for,
// and whether two commits give a cluster the same thing.
package grant

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"sync"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/gitsource"
)

// Repo returns the fields of a GitRepo that shape its bundles.
func Repo(name string, labels map[string]string, spec api.GitRepoSpec, limits bundle.Limits) bundle.Repo {
	r := bundle.Repo{
		Name: name, Paths: spec.Paths, Labels: labels, TargetNamespace: spec.TargetNamespace, ServiceAccount: spec.ServiceAccount,
		Paused: spec.Paused, KeepResources: spec.KeepResources, DeleteNamespace: spec.DeleteNamespace, ForceSyncGeneration: spec.ForceSyncGeneration,
		Limits: limits,
	}
	for _, b := range spec.Bundles {
		r.Bundles = append(r.Bundles, bundle.Base(b))
	}
	if c := spec.CorrectDrift; c != nil {
		r.CorrectDrift = &bundle.CorrectDrift{Enabled: c.Enabled, Force: c.Force}
	}
	return r
}

// Source returns a GitRepo's spec as agents get it: without credentials, and without what only the hub acts on.
func Source(spec api.GitRepoSpec) api.GitRepoSpec {
	spec.Repo = gitsource.SafeURL(spec.Repo)
	spec.Paused, spec.PollingInterval, spec.DisablePolling, spec.WebhookSecret = false, nil, false, ""
	spec.OCIRegistrySecret, spec.ImageScanInterval, spec.ImageScanCommit = "", "", nil
	return spec
}

// Schedule paces the polls of a GitRepo. fallback is the interval for one that sets none.
func Schedule(spec api.GitRepoSpec, fallback time.Duration) gitsource.Schedule {
	if interval := spec.PollingInterval; interval != nil && interval.Duration > 0 {
		return gitsource.Schedule{Interval: max(interval.Duration, 100*time.Millisecond)}
	}
	return gitsource.Schedule{Interval: fallback}
}

// Cluster returns a description as package bundle takes it.
func Cluster(d api.ClusterDescription) bundle.Cluster {
	c := bundle.Cluster{Name: d.Name, Namespace: d.Namespace, Labels: d.Labels, Annotations: d.Annotations}
	if d.Values != nil {
		_ = json.Unmarshal(d.Values.Raw, &c.Values) // The API server has checked that it is an object.
	}
	for _, g := range d.Groups {
		c.Groups = append(c.Groups, bundle.Group(g))
	}
	return c
}

// Targets returns the targets that choose a bundle's clusters. b may be nil.
func Targets(spec api.GitRepoSpec, b *bundle.Bundle) []bundle.Target {
	if b != nil && len(b.OverrideTargets) > 0 {
		return b.OverrideTargets
	}
	if len(spec.Targets) == 0 {
		return []bundle.Target{{ClusterGroup: "default"}}
	}
	targets := make([]bundle.Target, len(spec.Targets))
	for i, t := range spec.Targets {
		targets[i] = bundle.Target(t)
	}
	return targets
}

// Scan is a repository's bundles at one commit. It is safe for concurrent use.
type Scan struct {
	Bundles  map[string]*bundle.Bundle
	Warnings []string

	found bundle.Scan
	spec  api.GitRepoSpec
	// offers holds each Offer by bundle and recipient. variants holds those that do not depend on
	// the recipient by bundle and variant, so that a commit costs little for each further cluster.
	offers, variants sync.Map
}

// NewScan finds the bundles of a tree. Pausing and syncing play no part in it.
func NewScan(ctx context.Context, tree fs.FS, name string, labels map[string]string, spec api.GitRepoSpec, limits bundle.Limits) (*Scan, error) {
	repo := Repo(name, labels, spec, limits)
	repo.Paused, repo.ForceSyncGeneration = false, 0
	found, err := bundle.Discover(ctx, tree, repo)
	if err != nil {
		return nil, err
	}
	s := &Scan{Bundles: map[string]*bundle.Bundle{}, Warnings: found.Warnings, found: found, spec: spec}
	for _, b := range found.Bundles {
		s.Bundles[b.Name] = b
	}
	return s, nil
}

// Holds answers whether the repository still has the bundle that was deployed under a name, from a folder.
func (s *Scan) Holds(name, dir string) bundle.Answer { return s.found.Holds(name, dir) }

// Offer is what one bundle has for one cluster.
type Offer struct {
	// Content identifies the bundle's inputs and options there. It is empty if the bundle is not for
	// the cluster, or if there is a Doubt.
	Content string
	// Doubt says why it is unknown what the cluster should get. Targeted is then set if it should get something.
	Doubt    string
	Targeted bool
	// Paused is fleet.yaml's.
	Paused bool
}

// Version identifies the offer under the counters that force a sync.
func (o Offer) Version(spec api.GitRepoSpec, sync int64) string {
	return object.Digest(fmt.Appendf(nil, "%s %d %d", o.Content, spec.ForceSyncGeneration, sync))
}

// Recipient is a cluster, prepared for many offers. It is never changed.
type Recipient struct {
	bundle.Cluster
	digest string
}

// NewRecipient prepares a cluster's description.
func NewRecipient(cluster api.ClusterDescription) *Recipient {
	described, _ := json.Marshal(cluster) // It came from JSON.
	return &Recipient{Cluster: Cluster(cluster), digest: object.Digest(described)}
}

// Workspace is the groups around many recipients. It is never changed.
type Workspace struct {
	bundle.Workspace
	digest string
}

// NewWorkspace prepares the groups whose members are known, and the others.
func NewWorkspace(groups []bundle.Group, unsure []bundle.UnsureGroup) *Workspace {
	w := bundle.Workspace{Groups: groups, Unsure: unsure}
	described, _ := json.Marshal(w) // It is plain data.
	return &Workspace{Workspace: w, digest: object.Digest(described)}
}

// Among returns the recipient with the groups around it. Only a hub knows them, so only its offers have doubts about groups.
func (r Recipient) Among(w *Workspace) *Recipient {
	r.Workspace, r.digest = &w.Workspace, r.digest+w.digest
	return &r
}

// Offer returns what a bundle has for a cluster. It renders nothing. A bundle that is broken for
// the cluster is offered all the same, so that its agent reports the error and the rollout stops there.
func (s *Scan) Offer(ctx context.Context, name string, cluster api.ClusterDescription) Offer {
	return s.OfferTo(ctx, name, NewRecipient(cluster))
}

// OfferTo is Offer for a caller that asks often.
func (s *Scan) OfferTo(ctx context.Context, name string, to *Recipient) Offer {
	b := s.Bundles[name]
	if b == nil {
		return Offer{}
	}
	if known, ok := s.offers.Load([2]string{name, to.digest}); ok {
		return known.(Offer)
	}
	offer := s.offer(context.WithoutCancel(ctx), b, to.Cluster)
	s.offers.Store([2]string{name, to.digest}, offer)
	return offer
}

func (s *Scan) offer(ctx context.Context, b *bundle.Bundle, cluster bundle.Cluster) Offer {
	switch targeted := bundle.Known(b.Err != nil).Or(bundle.MatchAny(Targets(s.spec, b), cluster)); {
	case targeted.No():
		return Offer{}
	case !targeted.Yes():
		return Offer{Doubt: "targets: " + targeted.Doubt().Error(), Paused: b.Paused}
	}
	if doubt := b.Doubt(cluster); doubt != nil {
		return Offer{Doubt: doubt.Error(), Targeted: true, Paused: b.Paused}
	}
	variant := [2]string{b.Name, b.Variant(cluster)}
	known, seen := s.variants.Load(variant)
	if offer, ok := known.(Offer); ok {
		return offer
	}
	d, err := b.For(cluster)
	offer := offerOf(ctx, d, err)
	switch {
	case seen:
	case err != nil || !d.Excluded && d.Personal():
		s.variants.Store(variant, nil)
	default:
		s.variants.Store(variant, offer)
	}
	return offer
}

func offerOf(ctx context.Context, d *bundle.Deployment, err error) Offer {
	if err == nil && d.Excluded {
		return Offer{}
	}
	var inputs string
	if err == nil {
		inputs, err = d.Inputs(ctx, bundle.Env{})
	}
	if err != nil {
		return Offer{Content: object.Digest([]byte(err.Error()))}
	}
	return Offer{Content: contentDigest(d.Options, inputs), Paused: d.Options.Paused}
}
