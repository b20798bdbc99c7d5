// Package record stores, in the cluster, what each bundle has applied. The disk is only a cache.
package record

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
)

// Record is everything the agent must remember about one bundle.
type Record struct {
	Repo   string `json:"repo"`
	Bundle string `json:"bundle"`
	Dir    string `json:"dir"`
	// Commit is the commit at which the bundle's inputs or options last changed and took effect.
	Commit string `json:"commit,omitempty"`
	// History lists the last commits that took effect, newest first.
	History []api.Revision `json:"history,omitempty"`
	// Granted is when a hub issued the newest grant that the agent has seen.
	Granted time.Time `json:"granted,omitzero"`
	// Options are the newest that git gave. They govern the bundle while git is away, and its removal.
	Options bundle.Options `json:"options"`
	// DefaultAccount is set once the repository has run as fleet-default, until its GitRepo names an account.
	DefaultAccount bool `json:"defaultAccount,omitempty"`
	// Inputs identifies the render that was last applied in full, and Synced its forceSyncGeneration.
	Inputs string `json:"inputs,omitempty"`
	Synced int64  `json:"synced,omitempty"`
	// Answers is what that render's chart asked about the cluster.
	Answers bundle.Answers `json:"answers,omitzero"`
	// Pinning is what that render downloaded.
	Pinning Pinning `json:"pinning,omitzero"`
	// Hooks identifies the hooks of that render.
	Hooks string `json:"hooks,omitempty"`
	// HookObjects names those hooks, which no bundle may prune.
	HookObjects []object.ID `json:"hookObjects,omitempty"`
	// IdleHooks names those of them that an upgrade does not run.
	IdleHooks []object.ID `json:"idleHooks,omitempty"`
	// Corrections holds the answers to the last requests to correct, oldest first.
	Corrections []api.CorrectionResult `json:"corrections,omitempty"`
	// Ceded names the objects of that render which a rollback has left with another bundle.
	Ceded []object.ID `json:"ceded,omitempty"`
	// Installed is set once a render with objects has been applied in full.
	Installed bool `json:"installed,omitempty"`
	// Unfinished is set from before an apply's first write until after its last.
	Unfinished bool `json:"unfinished,omitempty"`
	// Operation is the one under way, if it has to outlive a restart.
	Operation *Operation `json:"operation,omitempty"`
	Rejected  *Rejected  `json:"rejected,omitempty"`
	// Release is the Helm release that the bundle keeps, and DeleteHooks run when it is removed.
	Release     *release.Name `json:"release,omitempty"`
	DeleteHooks []Hook        `json:"deleteHooks,omitempty"`
	// Attempt is the last revision that was begun, until one is complete.
	Attempt Attempt `json:"attempt,omitzero"`
	// FormerReleases are those that it no longer keeps, and whose records are still to be deleted.
	FormerReleases []release.Name `json:"formerReleases,omitempty"`
	// Draws holds the random values of the release's last renders, newest first.
	Draws []Draw `json:"draws,omitempty"`
	// Storage is noted once the bundle has a generated Secret.
	Storage Storage `json:"storage,omitzero"`
	// Namespace is the release namespace, if the bundle created it without its being in git.
	Namespace *Created `json:"namespace,omitempty"`
	// Decorated is what was last set on the release namespace.
	Decorated Decoration `json:"decorated,omitzero"`
	// Notice tells of a record that was lost. It is shown until the bundle next changes.
	Notice string `json:"notice,omitempty"`
	// Lost lists the objects that the status named when the record was lost, until the next render is applied.
	Lost []object.Ref `json:"lost,omitempty"`
	// Secrets is nil until the bundle's first render.
	Secrets *Secrets `json:"secrets,omitempty"`
	// Sensitive holds the values from valuesFrom Secrets, which are hidden however short they are.
	Sensitive []string  `json:"sensitive,omitempty"`
	Warnings  []string  `json:"warnings,omitempty"`
	Inventory Inventory `json:"inventory,omitempty"`
}

// Empty reports whether the record holds nothing that still has to be removed.
func (r *Record) Empty() bool {
	return len(r.Inventory) == 0 && r.Release == nil && r.Operation == nil && len(r.DeleteHooks)+len(r.FormerReleases) == 0 && r.Namespace == nil
}

// Pinning is what a render's downloads resolved to.
type Pinning struct {
	// For identifies what the render had from git, with the count of syncs. The pins hold until that changes.
	For  string    `json:"for,omitempty"`
	Pins []api.Pin `json:"pins,omitempty"`
}

// Created identifies one incarnation of an object. It has no UID if the answer to its creation was never seen.
type Created struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

// Decoration is namespaceLabels and namespaceAnnotations, and the namespace that they are for.
type Decoration struct {
	Namespace   string            `json:"namespace,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Attempted is set from before a change until after it. The maps then hold the keys of both versions.
	Attempted bool `json:"attempted,omitempty"`
}

// Equal reports whether two decorations are the same.
func (d Decoration) Equal(other Decoration) bool {
	return d.Namespace == other.Namespace && d.Attempted == other.Attempted && maps.Equal(d.Labels, other.Labels) && maps.Equal(d.Annotations, other.Annotations)
}

// Entry is one object that the bundle has applied, or has begun to. Its slices are never changed in place.
type Entry struct {
	object.Ref
	UID    types.UID `json:"uid,omitempty"`
	Source string    `json:"source,omitempty"`
	// Applied is the cleaned object that was last applied. It is empty before the first write succeeds.
	Applied Manifest `json:"applied,omitempty"`
	// Attempted holds the versions that were about to be written, with no record of the outcome.
	Attempted []Manifest    `json:"attempted,omitempty"`
	Baseline  diff.Baseline `json:"baseline,omitzero"`
	// Finished is "Complete" or "Failed" once a Job was seen to finish.
	Finished string `json:"finished,omitempty"`
	// Uses lists the ConfigMaps and Secrets of a workload's pod template, and of its earlier templates
	// until it has rolled out.
	Uses     []object.ID `json:"uses,omitempty"`
	ChartCRD bool        `json:"chartCRD,omitempty"`
	Copy     bool        `json:"copy,omitempty"`
	// Generated is set on a Secret that holds values which a chart drew.
	Generated bool `json:"generated,omitempty"`
	// Retired is set once the object has left the render. It then waits to be pruned, or is kept.
	Retired bool `json:"retired,omitempty"`
	// DeletePolicies is set on a retired entry for a hook that an abandoned operation did not get to clean up.
	DeletePolicies []string `json:"deletePolicies,omitempty"`
	// Unproven is set on a retired entry that comes from Record.Lost.
	Unproven bool `json:"unproven,omitempty"`
	// Adopted is set on an object that somebody else created, and that a commit then named without takeOwnership.
	Adopted bool `json:"adopted,omitempty"`
	// Arrival is set under a hub, if it is known.
	Arrival Arrival `json:"arrival,omitzero"`
}

// Arrival is how an object came into a bundle. It tells whether a rollback may delete the object.
type Arrival struct {
	// Seen is when the hub first saw the commit that brought it.
	Seen time.Time `json:"seen"`
	// From is the bundle that had it until then, if any.
	From string `json:"from,omitempty"`
}

// Manifest is an object as JSON with sorted keys, so that equal objects are equal bytes.
type Manifest = json.RawMessage

// Encode returns the manifest of an object.
func Encode(obj *object.Object) (Manifest, error) { return json.Marshal(obj.Object) }

// Decode returns the object in a manifest.
func Decode(manifest Manifest) (*object.Object, error) {
	obj := &object.Object{}
	if err := kjson.Unmarshal(manifest, &obj.Object); err != nil {
		return nil, fmt.Errorf("reading a recorded object: %w", err)
	}
	return obj, nil
}

// Versions returns every manifest that may be what is live.
func (e Entry) Versions() []Manifest {
	if e.Applied == nil {
		return e.Attempted
	}
	return append([]Manifest{e.Applied}, e.Attempted...)
}

// Inventory holds a bundle's entries. It is stored as a sorted list.
type Inventory map[object.ID]Entry

// HasRetired reports whether any object has left the render.
func (inv Inventory) HasRetired() bool {
	for _, entry := range inv {
		if entry.Retired {
			return true
		}
	}
	return false
}

// Sorted returns the entries in the order of their IDs.
func (inv Inventory) Sorted() []Entry {
	entries := make([]Entry, 0, len(inv))
	for _, id := range slices.SortedFunc(maps.Keys(inv), object.ID.Compare) {
		entries = append(entries, inv[id])
	}
	return entries
}

// Claims reports whether the bundle holds the object and has not retired it.
func (inv Inventory) Claims(id object.ID) bool {
	entry, ok := inv[id]
	return ok && !entry.Retired
}

// MarshalJSON implements json.Marshaler.
func (inv Inventory) MarshalJSON() ([]byte, error) { return json.Marshal(inv.Sorted()) }

// UnmarshalJSON implements json.Unmarshaler.
func (inv *Inventory) UnmarshalJSON(data []byte) error {
	var entries []Entry
	if err := json.Unmarshal(data, &entries); err != nil {
		return err
	}
	*inv = make(Inventory, len(entries))
	for _, entry := range entries {
		(*inv)[entry.ID()] = entry
	}
	return nil
}
