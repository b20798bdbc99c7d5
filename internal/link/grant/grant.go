// Package grant is what a hub and its agents must compute alike: which clusters a bundle is for,
// and whether two commits give a cluster the same thing.
package grant

import (
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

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
		DecryptionSecret: spec.DecryptionSecretName, Limits: limits,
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
	spec.Requests, spec.Delivery = nil, ""
	spec.AllowedDownstreamResources = nil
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

// The name and the namespace of a cluster that nothing describes.
const (
	LocalName      = "local"
	LocalNamespace = "fleet-local"
)

// Describe is the reverse of Cluster.
func Describe(c bundle.Cluster) api.ClusterDescription {
	d := api.ClusterDescription{Name: c.Name, Namespace: c.Namespace, Labels: c.Labels, Annotations: c.Annotations}
	if len(c.Values) > 0 {
		values, _ := json.Marshal(c.Values) // They came from YAML or JSON.
		d.Values = &runtime.RawExtension{Raw: values}
	}
	for _, g := range c.Groups {
		d.Groups = append(d.Groups, api.GroupDescription(g))
	}
	return d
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

// Offer is what one bundle has for one cluster.
type Offer struct {
	// Content identifies the bundle's inputs and options there. It is empty if the bundle is not for
	// the cluster, or if there is a Doubt.
	Content string
	// Doubt says why it is unknown what the cluster should get. Targeted is then set if it should get something.
	Doubt    string
	Targeted bool
	// Origin is bundle.Deployment.Origin. It is empty if there is nothing to download.
	Origin string
	// Paused is fleet.yaml's.
	Paused bool

	// rules holds diff.comparePatches as JSON, and withoutRules is what Content would be without them.
	rules, withoutRules string
	// resources spells downstreamResources.
	resources string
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
