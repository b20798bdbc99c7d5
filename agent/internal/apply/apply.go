// Package apply carries out the plans of package diff for one bundle, and keeps that bundle's record true.
package apply

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	helm "helm.sh/helm/v4/pkg/release/v1"

	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
)

// Bundle is one bundle on one cluster. It is not safe for concurrent use.
type Bundle struct {
	Cluster  *kube.View
	Comparer *diff.Comparer
	Record   *record.Record
	// Save stores Record. It is called before the first write, so that a crash loses nothing.
	Save func(ctx context.Context) error
	// Repository returns all bundles of the repository as they are now, this one included.
	Repository func() []Neighbour
	// Concerned returns those of them that hold or want any of the objects.
	Concerned func(ids ...object.ID) []Neighbour
	// ClaimedElsewhere reports whether a bundle of another repository or agent still claims an object.
	ClaimedElsewhere func(ctx context.Context, owner object.Owner, id object.ID) (bool, error)
	// CheckFleet returns an error while Fleet's agent runs. stored is nil if only an object shows that Fleet was here.
	CheckFleet func(ctx context.Context, stored *helm.Release) error
	// Watching says that Cluster keeps itself current. Otherwise, what is waited for is read again each time.
	Watching bool
	// Changed is told of each object that was written or deleted. It may be called concurrently.
	Changed func(ref object.Ref, action diff.Action)
	// Seen is when a hub first saw the commit, and is zero without one. Ahead names the bundles that
	// have been granted a later version than that commit has.
	Seen  time.Time
	Ahead []string

	// release is the Helm release of the operation under way.
	release *release.Name
}

// Pruned is the action of deleting an object that left git.
const Pruned diff.Action = "pruned"

// Desired is one cleaned object of a render.
type Desired = record.Desired

// Prepare cleans rendered objects, which have been given their namespaces.
func Prepare(objects []manifest.Object) ([]Desired, error) {
	desired := make([]Desired, len(objects))
	var failures []error
	for i, obj := range objects {
		source := obj.File
		if obj.Line > 0 {
			source = fmt.Sprintf("%s:%d", obj.File, obj.Line)
		}
		desired[i] = Desired{Ref: object.RefOf(obj.Unstructured), Source: source, ChartCRD: obj.ChartCRD}
		cleaned, err := diff.Clean(obj.Unstructured)
		if err == nil {
			desired[i].Manifest, err = record.Encode(cleaned)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", source, err))
		}
	}
	return desired, errors.Join(failures...)
}

// Differs reports whether a render is not what the record says was applied.
func Differs(r *record.Record, desired []Desired) bool {
	claimed := 0
	for _, entry := range r.Inventory {
		if !entry.Retired {
			claimed++
		}
	}
	return r.Unfinished || claimed != len(desired) || slices.ContainsFunc(desired, func(d Desired) bool {
		entry := r.Inventory[d.Ref.ID()]
		return entry.Retired || !isApplied(entry, d.Manifest)
	})
}

// isApplied reports whether manifest, and nothing else, is what was last written.
func isApplied(entry record.Entry, manifest record.Manifest) bool {
	return entry.Applied != nil && !slices.ContainsFunc(entry.Versions(), func(m record.Manifest) bool { return !bytes.Equal(m, manifest) })
}

// finish notes that a render has been applied in full: whatever it lacks is now to be pruned.
func (b *Bundle) finish(desired []Desired) {
	sources := make(map[object.ID]string, len(desired))
	for _, d := range desired {
		sources[d.Ref.ID()] = d.Source
	}
	for id, entry := range b.Record.Inventory {
		source, wanted := sources[id]
		if entry.Retired = !wanted; wanted {
			entry.Source = source
		}
		b.Record.Inventory[id] = entry
	}
	for _, ref := range b.Record.Lost {
		_, wanted := sources[ref.ID()]
		if _, held := b.Record.Inventory[ref.ID()]; !held && !wanted {
			b.Record.Inventory[ref.ID()] = record.Entry{Ref: ref, Retired: true, Unproven: true}
		}
	}
	b.Record.Unfinished, b.Record.Operation, b.Record.Lost = false, nil, nil
	b.Record.Installed = b.Record.Installed || len(desired) > 0
}

// live reads an object of the inventory from the watch, or else in whichever version is served.
func (b *Bundle) live(ctx context.Context, ref object.Ref) (*object.Object, error) {
	obj, err := b.Cluster.Live(ctx, ref)
	if kube.IsNotServed(err) {
		return b.Cluster.Find(ctx, ref)
	}
	return obj, err
}

// current reads an object that is being waited for.
func (b *Bundle) current(ctx context.Context, ref object.Ref) (*object.Object, error) {
	if b.Watching {
		return b.live(ctx, ref)
	}
	return b.Cluster.Get(ctx, ref)
}

func decodeAll(manifests []record.Manifest) ([]*object.Object, error) {
	objects := make([]*object.Object, len(manifests))
	for i, manifest := range manifests {
		var err error
		if objects[i], err = record.Decode(manifest); err != nil {
			return nil, err
		}
	}
	return objects, nil
}
