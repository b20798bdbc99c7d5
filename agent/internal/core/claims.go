package core

import (
	"fmt"
	"maps"
	"slices"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
)

// Claims says which other bundles hold or want the objects that one bundle holds or wants. It is a
// snapshot, and is empty unless objects are moving or clash.
type Claims struct {
	self   *Peer
	rivals map[object.ID][]rival
}

type rival struct {
	*Peer
	// earlier is set if it came to the object before the bundle itself did.
	earlier bool
}

func claimsOf(s *State) Claims { return s.Facts.Coordinator.ClaimsOf(s.Facts.Self) }

func (c Claims) find(id object.ID, matches func(*Peer) bool) *Peer {
	for _, r := range c.rivals[id] {
		if matches(r.Peer) {
			return r.Peer
		}
	}
	return nil
}

func (c Claims) wantedByRival(id object.ID) *Peer {
	return c.find(id, func(p *Peer) bool { return p.wants(id) })
}

func (c Claims) heldByRival(id object.ID) *Peer {
	return c.find(id, func(p *Peer) bool { return p.holds(id) })
}

func (c Claims) listedByRival(id object.ID) bool {
	return c.find(id, func(p *Peer) bool { return p.lists(id) }) != nil
}

func (c Claims) holdsWhatOthersWant() bool {
	for id := range c.rivals {
		if c.self.holds(id) && c.wantedByRival(id) != nil {
			return true
		}
	}
	return false
}

// Wanted reports whether the bundle, or one that it shares the object with, wants it.
func (c Claims) Wanted(id object.ID) bool { return c.self.wants(id) || c.wantedByRival(id) != nil }

// Foreign returns the mark of an object if only that bundle's stored record can tell whether it is still claimed.
func (c Claims) Foreign(live *object.Object) (mark object.Owner, foreign bool) {
	if live == nil || c.self == nil {
		return mark, false
	}
	mark, marked := object.OwnerOf(live)
	return mark, marked && !c.knows(object.RefOf(live).ID(), mark)
}

func (c Claims) knows(id object.ID, mark object.Owner) bool {
	sameRepo := mark.Namespace == c.self.Owner.Namespace && mark.Repo == c.self.Owner.Repo
	return sameRepo || c.find(id, func(p *Peer) bool { return p.Owner == mark }) != nil
}

// HandedOver reports whether an object has moved to another bundle, or may have. Its entry stays
// until this bundle's own apply succeeds, and must not be judged or corrected meanwhile.
func (c Claims) HandedOver(live *object.Object) bool {
	if live == nil {
		return false
	}
	mark, marked := object.OwnerOf(live)
	return marked && mark != c.self.Owner && (c.self.Certainty == Pending || !c.self.wants(object.RefOf(live).ID()))
}

// ClaimedError means that two bundles want one object.
type ClaimedError struct {
	By, Wanted object.Owner
	// Rollback is set if only an earlier commit gives it to the bundle that wants it.
	Rollback bool
}

func (e *ClaimedError) Error() string {
	if e.Rollback {
		return fmt.Sprintf("it has since moved to bundle %s, which a rollback leaves alone; undo the rollback, and revert the commit in git", nameFor(e.Wanted, e.By))
	}
	return fmt.Sprintf("both bundle %s and bundle %s define it, and %[1]s has it; remove it from one of them", nameFor(e.Wanted, e.By), e.Wanted.Bundle)
}

// nameFor names a bundle in a message about self.
func nameFor(self, other object.Owner) string {
	if other.Namespace == self.Namespace && other.Repo == self.Repo {
		return other.Bundle
	}
	return other.Bundle + " of repository " + other.Repo
}

// ExistsError means that a first install found an object that is not the bundle's.
type ExistsError struct{}

func (*ExistsError) Error() string {
	return "it already exists, and this is the bundle's first install; to adopt it, set helm.takeOwnership: true in fleet.yaml"
}

// Admission lets a bundle write an object.
type Admission struct {
	// Before describes what is live: the bundle's own entry, or that of the bundle which the object is moving from.
	Before record.Entry
	// FromFleet is set when Fleet deployed the object, and so must have been stopped.
	FromFleet bool
}

// Admit decides whether a bundle may write an object. Of two that want one, the holder keeps it. If
// neither holds it, the first to want it gets it.
func Admit(r *record.Record, c Claims, d record.Desired, seen Observation) (Admission, error) {
	id, self, live := d.Ref.ID(), c.self.Owner, seen.Live
	var mark object.Owner
	if live != nil {
		mark, _ = object.OwnerOf(live)
	}
	familiar := c.knows(id, mark)
	before, held := r.Inventory[id]
	// An intent to write gives no right to an object that somebody else has created since.
	held = held && (before.Applied != nil || before.UID != "" || live == nil || familiar)
	if held && !before.Retired && (mark == self || mark == object.Owner{}) {
		return Admission{Before: before}, nil
	}
	if winner := c.find(id, func(p *Peer) bool { return p.lists(id) && p.wants(id) }); winner != nil {
		return Admission{}, &ClaimedError{By: winner.Owner, Wanted: self}
	}
	for _, other := range c.rivals[id] {
		if !held && other.earlier && other.Certainty == Known && other.wants(id) {
			return Admission{}, &ClaimedError{By: other.Owner, Wanted: self}
		}
	}
	for _, other := range c.rivals[id] {
		if other.lists(id) && (!held || mark == other.Owner) {
			before, held = other.Inventory[id], true
		}
	}
	switch {
	case seen.ClaimedElsewhere:
		return Admission{}, &ClaimedError{By: mark, Wanted: self}
	case live == nil || held || familiar:
		return Admission{Before: before}, nil
	case isFleetsCopy(d, live):
		return Admission{Before: before, FromFleet: true}, nil
	case d.ChartCRD && !mayTakeDefinition(r, d, live):
		return Admission{}, errForeignDefinition
	case !d.ChartCRD && !mayAdopt(r, live):
		return Admission{}, &ExistsError{}
	}
	return Admission{Before: before, FromFleet: release.MarkedByFleet(live)}, nil
}

func isFleetsCopy(d record.Desired, live *object.Object) bool {
	return d.Copy && release.CopiedByFleet(live)
}

func mayAdopt(r *record.Record, live *object.Object) bool {
	ref := object.RefOf(live)
	return r.Installed || r.Options.TakeOwnership || ref.Is(object.Namespace) || cameWithOwnNamespace(r, ref) || ReleaseName(r).Owns(live)
}

// cameWithOwnNamespace reports whether Kubernetes has made an object only because the bundle created its namespace.
func cameWithOwnNamespace(r *record.Record, ref object.Ref) bool {
	inEveryNamespace := ref.Is(object.ServiceAccount) && ref.Name == "default" || ref.Is(object.ConfigMap) && ref.Name == "kube-root-ca.crt"
	entry, inGit := r.Inventory[object.NamespaceRef(ref.Namespace).ID()]
	return inEveryNamespace && (inGit && !entry.Adopted || r.Namespace != nil && r.Namespace.Name == ref.Namespace)
}

// claimRelease fails if another bundle keeps a Helm release of this name.
func claimRelease(s *State, name release.Name, c Claims) error {
	id := name.ID()
	if c.self.holds(id) {
		return nil
	}
	for _, other := range c.rivals[id] {
		if other.wants(id) && (other.holds(id) || other.earlier && other.Certainty == Known) {
			return fmt.Errorf("%s: %w", name, &ClaimedError{By: other.Owner, Wanted: s.Facts.Self, Rollback: s.Assignment.Rollback})
		}
	}
	return nil
}

// clashes warns the holder of each object that another bundle defines too. That one reports an error.
func (c Claims) clashes() (warnings []string) {
	for _, id := range slices.SortedFunc(maps.Keys(c.rivals), object.ID.Compare) {
		other := c.find(id, func(p *Peer) bool { return p.Certainty == Known && p.Objects[id] && p.Attempted && !p.Settled })
		if other != nil && !c.self.behind && c.self.holds(id) && c.self.wants(id) && !c.self.Inventory[id].ChartCRD && !c.self.Inventory[id].Copy {
			warnings = append(warnings, fmt.Sprintf("%s: %s", id, &ClaimedError{By: c.self.Owner, Wanted: other.Owner}))
		}
	}
	return warnings
}
