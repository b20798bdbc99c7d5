package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Pin fixes one download, such as a chart, to the bytes that it first resolved to.
type Pin struct {
	// ID is a digest of the reference as it is written, which may hold credentials.
	ID string `json:"id"`
	// Name is the chart's, or the last part of a path.
	Name string `json:"name,omitempty"`
	// Source is that reference without credentials.
	Source string `json:"source"`
	// Version is the version, tag or commit that it resolved to. A plain URL has none.
	Version string `json:"version,omitempty"`
	// Digest is "sha256:" and the archive's SHA-256.
	Digest string `json:"digest"`
}

// Resolution is what a hub found for the clusters that get a revision's chart or kustomization from the same place.
type Resolution struct {
	// Origin identifies that place.
	Origin string `json:"origin"`
	// Syncs counts the syncs of the whole bundle up to then. One more resolves the newest revision again.
	Syncs int64 `json:"syncs,omitempty"`
	Pins  []Pin `json:"pins,omitempty"`
	// Unpinned says why the hub could not download a chart of an exact version, which it then left to the agents.
	Unpinned string `json:"unpinned,omitempty"`
}

// Pinning is what a revision's downloads resolved to on a hub.
type Pinning struct {
	Resolutions []Resolution `json:"resolutions,omitempty"`
	// Inherited is set if the revision is from a hub that pinned nothing. Clusters that run it keep what they have.
	Inherited bool `json:"inherited,omitempty"`
	// Resync is set on the newest revision once it has been good, and a sync has then changed its pins.
	Resync *Resync `json:"resync,omitempty"`
}

// Resync is the way back from a sync that changed a revision's pins.
type Resync struct {
	// Syncs counts the syncs of the whole bundle up to the last one, and Seen is when the hub saw that.
	Syncs int64            `json:"syncs"`
	Seen  metav1.MicroTime `json:"seen"`
	// Replaced holds the resolutions with which the revision was good before.
	Replaced []Resolution `json:"replaced,omitempty"`
	// Failure says why the sync was rolled back automatically.
	Failure string `json:"failure,omitempty"`
}
