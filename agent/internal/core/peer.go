package core

import (
	"iter"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
)

// Peer is what the other bundles know of one bundle. It shares its maps with that bundle's state, and is never changed.
type Peer struct {
	Owner object.Owner
	// Version is that of the assignment which it has come this far with.
	Version string
	Wants
	Standing
	Inventory record.Inventory
	Release   *release.Name

	// undone lists what it wants and has not applied: a render that helm.atomic has undone, and what a rollback
	// has ceded. hooks lists the hooks of the last render that was applied.
	undone, hooks []object.ID
	labels        map[string]string
	// dependsOn is set while the bundle may be waiting for those.
	dependsOn []bundle.Dependency
	applies   int
	// decoration is its release namespace with the keys that it sets there. It is zero if it would neither create nor label that.
	decoration record.Decoration
	// dir is its folder, and seen is when a hub first saw its commit.
	dir  string
	seen time.Time
	// leaving is set while it is being removed, and prunes while it has anything to delete.
	leaving, prunes bool
	// behind is Assignment.Behind.
	behind bool
	// expectant is set while another bundle's progress may let it go on, and awaitsPolls while another repository's poll may.
	expectant, awaitsPolls     bool
	allowsEmpty, runsAsDefault bool
}

// PeerOf returns what the others need to know of a bundle.
func PeerOf(s *State) *Peer {
	r, a, f := &s.Record, &s.Assignment, &s.Facts
	p := &Peer{
		Owner: f.Self, Version: f.Version, Wants: f.Wants, Standing: f.Standing, Inventory: r.Inventory, Release: r.Release,
		hooks: r.HookObjects, labels: r.Options.Labels, applies: f.Applies, leaving: a.Goal == Remove && a.Hold == nil,
		allowsEmpty: r.Options.AllowEmpty, runsAsDefault: r.DefaultAccount, dir: r.Dir, seen: a.Seen,
	}
	p.behind = a.Behind
	if o := &r.Options; !p.leaving && (o.CreateNamespace || len(o.NamespaceLabels)+len(o.NamespaceAnnotations) > 0) {
		p.decoration = DecorationOf(r).Wanted
	}
	if !uninstalled(r) {
		p.undone = r.Ceded
	}
	if r.Rejected != nil {
		p.undone = slices.Concat(p.undone, r.Rejected.Wants)
	}
	unsettled := !f.Attempted || !f.Settled || f.Wants.Certainty != Known || f.Wants.Operation != ""
	if unsettled {
		p.dependsOn = r.Options.DependsOn
	}
	p.prunes = p.leaving || len(r.FormerReleases) > 0 || r.Inventory.HasRetired()
	p.expectant = unsettled || p.prunes
	p.awaitsPolls = !f.DeletionDue.IsZero()
	return p
}

// unrendered returns the peer as it stands to an assignment that it has not looked at yet.
func (p Peer) unrendered() *Peer {
	p.Certainty = Pending
	p.Recorded = true
	p.Attempted = false
	return &p
}

// lists reports whether the inventory has the object, retired or not.
func (p *Peer) lists(id object.ID) bool {
	_, listed := p.Inventory[id]
	return listed
}

// holds reports whether the record claims the object or release.
func (p *Peer) holds(id object.ID) bool {
	return p.Inventory.Claims(id) || p.Release != nil && p.Release.ID() == id
}

func (p *Peer) wants(id object.ID) bool {
	return p.Objects[id] || p.Recorded && (p.holds(id) || slices.Contains(p.undone, id))
}

func (p *Peer) wantsAsHook(id object.ID) bool {
	return slices.Contains(p.Hooks, id) || p.Recorded && slices.Contains(p.hooks, id)
}

// wantsAnything reports whether the bundle renders any object, or may.
func (p *Peer) wantsAnything() bool {
	if p.Certainty != Known {
		return true
	}
	for id := range p.stakes() {
		if p.wants(id) {
			return true
		}
	}
	return false
}

// busy reports whether the bundle has yet to finish its first attempt at its assignment.
func (p *Peer) busy() bool { return !p.Attempted || p.Certainty == Pending }

// verdict returns the state that a dependent may rely on, or "".
func (p *Peer) verdict() api.State {
	if p.busy() {
		return ""
	}
	return p.State
}

// stakes yields each object that the bundle lists or wants, some of them twice.
func (p *Peer) stakes() iter.Seq[object.ID] {
	return func(yield func(object.ID) bool) {
		few := slices.Clip(p.undone)
		if p.Release != nil {
			few = append(few, p.Release.ID())
		}
		for _, ids := range []iter.Seq[object.ID]{maps.Keys(p.Inventory), maps.Keys(p.Objects), slices.Values(few)} {
			for id := range ids {
				if !yield(id) {
					return
				}
			}
		}
	}
}

func (p *Peer) hasStake(id object.ID) bool {
	return p.lists(id) || p.Objects[id] || p.holds(id) || slices.Contains(p.undone, id)
}

// sameStakes costs nothing for a large bundle, because a map that is never changed has the same content if it is the same map.
func (p *Peer) sameStakes(q *Peer) bool {
	return identical(p.Inventory, q.Inventory) && identical(p.Objects, q.Objects) && ptr.Equal(p.Release, q.Release) && slices.Equal(p.undone, q.undone)
}

func (p *Peer) sameStanding(q *Peer) bool {
	return p.Certainty == q.Certainty && p.Recorded == q.Recorded && p.Attempted == q.Attempted && p.Settled == q.Settled &&
		p.leaving == q.leaving && p.behind == q.behind && maps.Equal(p.Rolling, q.Rolling) && maps.Equal(p.Kept, q.Kept) && slices.Equal(p.Finalizing, q.Finalizing) &&
		p.decoration.Equal(q.decoration) && maps.EqualFunc(p.Owners, q.Owners, slices.Equal)
}

func identical[M ~map[K]V, K comparable, V any](a, b M) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
}
