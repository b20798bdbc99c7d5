package apply

import (
	"context"
	"fmt"
	"slices"

	helm "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
)

// Inheritance is a release that Helm or Fleet installed, or that this agent did before it lost its record.
type Inheritance struct {
	// Deployed is the last revision that succeeded, or nil. Installed holds its objects, without Fleet's marks.
	Deployed  *helm.Release
	Installed []Desired

	// manifests holds each object as each revision that may be live has it.
	manifests []Desired
	// fleetBundle is the bundle for which Fleet installed it, if Fleet did.
	fleetBundle string
}

// Inherit reads what a release has deployed. It fails while Fleet's agent could undo a takeover.
func (b *Bundle) Inherit(ctx context.Context, history release.History) (*Inheritance, error) {
	in := &Inheritance{}
	for i, revision := range history.Live() {
		stored, err := revision.Release()
		if err == nil && release.FromFleet(stored) {
			in.fleetBundle, err = release.FleetBundle(stored), b.CheckFleet(ctx, stored)
		}
		if err != nil {
			return nil, err
		}
		manifests, err := b.objectsOf(ctx, stored, false)
		if in.manifests = append(in.manifests, manifests...); err == nil && i == 0 && history.Deployed() {
			in.Deployed = stored
			in.Installed, err = b.objectsOf(ctx, stored, true)
		}
		if err != nil {
			return nil, err
		}
	}
	return in, nil
}

func (b *Bundle) objectsOf(ctx context.Context, stored *helm.Release, bare bool) ([]Desired, error) {
	objects, err := release.Objects(stored, bare)
	if err != nil {
		return nil, err
	}
	for i := range objects { // One at a time, because Helm accepts an object that is defined twice.
		err := bundle.Place(objects[i:i+1], bundle.Options{Namespace: stored.Namespace}, func(kind schema.GroupVersionKind) (bool, error) {
			// An old release may name a version that is gone. With the whole kind gone, so is the object.
			resource, err := b.Cluster.Resource(ctx, kind)
			if !kube.IsNotServed(err) {
				return resource.Namespaced, err
			}
			served, found, err := b.Cluster.ServedVersion(ctx, kind.GroupKind())
			if found {
				resource, err = b.Cluster.Resource(ctx, served)
			}
			return resource.Namespaced || !found, err
		})
		if err != nil {
			return nil, err
		}
	}
	return Prepare(objects)
}

// TakeOver enters the release's objects into the inventory as if this bundle had applied them. So
// the apply that follows removes the fields and prunes the objects that git no longer has.
// Only an object that is marked as the release's counts: a manifest alone proves nothing.
// undo is for an apply that is refused before it begins.
func (b *Bundle) TakeOver(ctx context.Context, in *Inheritance, op *record.Operation) (undo func(), err error) {
	name, self, neighbours := b.ReleaseName(), b.Comparer.Owner, b.Repository()
	lives := make([]*object.Object, len(in.manifests))
	err = each(len(lives), func(i int) (err error) {
		ref := in.manifests[i].Ref
		if lives[i], err = b.Cluster.Find(ctx, ref); err != nil || lives[i] == nil {
			return err
		}
		return b.refuseForeign(ctx, ref.ID(), lives[i])
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, firstOf(err))
	}
	wanted := map[object.ID]bool{}
	for _, d := range op.Desired {
		wanted[d.Ref.ID()] = !d.Ref.Is(object.Namespace)
	}
	taken, related := record.Inventory{}, b.Record.Options.TakeOwnership || in.fleetBundle == self.Bundle
	for i, d := range in.manifests {
		id := d.Ref.ID()
		related = related || wanted[id] || lives[i] != nil && self.Marks(lives[i])
		_, held := b.Record.Inventory[id]
		for _, n := range neighbours {
			_, theirs := n.Inventory[id]
			held = held || theirs
		}
		if live := lives[i]; live != nil && !held && name.Owns(live) {
			taken[id] = record.Entry{Ref: object.RefOf(live), UID: live.GetUID(), Source: d.Source, Attempted: append(taken[id].Attempted, d.Manifest)}
		}
	}
	if len(taken) > 0 && !related {
		return nil, fmt.Errorf("%s exists and shares no object with the bundle, so taking it over would delete all %d of its objects; "+
			"choose another helm.releaseName, or if that is meant, set helm.takeOwnership: true", name, len(taken))
	}
	r, installed := b.Record, b.Record.Installed
	for id, entry := range taken {
		r.Inventory[id], op.Inherited = entry, append(op.Inherited, id)
	}
	op.Inherited = sortedIDs(op.Inherited)
	r.Installed = installed || in.Deployed != nil
	return func() {
		for id := range taken {
			delete(r.Inventory, id)
		}
		r.Installed = installed
	}, nil
}

// LeftByFleet reports whether Fleet has installed these objects and then dropped their release, as
// it does under keepResources. It looks at a few of those that an uninstall would have deleted.
func (b *Bundle) LeftByFleet(ctx context.Context, desired []Desired) (bool, error) {
	const samples = 3
	desired = slices.DeleteFunc(slices.Clone(desired), func(d Desired) bool {
		return d.Ref.Is(object.CRD) || d.Ref.Is(object.Namespace) || inGit(record.Entry{Applied: d.Manifest}, "helm.sh/resource-policy", "keep")
	})
	for _, d := range desired[:min(len(desired), samples)] {
		live, err := b.Cluster.Find(ctx, d.Ref)
		if err != nil {
			return false, fmt.Errorf("%s: %w", d.Ref, err)
		}
		if live != nil && release.MarkedByFleet(live) && b.ReleaseName().Owns(live) {
			return true, b.CheckFleet(ctx, nil)
		}
	}
	return false, nil
}

// ClaimRelease fails if another bundle of the repository keeps a Helm release of this name.
func (b *Bundle) ClaimRelease(name release.Name) error {
	if own := b.Record.Release; own != nil && *own == name {
		return nil
	}
	for _, n := range b.Repository() {
		if holds := n.Release != nil && *n.Release == name; n.Name != b.Record.Bundle && n.claims(name.ID()) && (holds || n.Name < b.Record.Bundle) {
			return fmt.Errorf("%s: %w", name, &ClaimedError{By: n.Name, Wanted: b.Record.Bundle})
		}
	}
	return nil
}

func firstOf(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()[0]
	}
	return err
}
