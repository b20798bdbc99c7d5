package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// Neighbour is what the bundles of a repository know about one of them. It is never changed in place.
type Neighbour struct {
	Name      string
	Inventory record.Inventory
	// Wants holds the objects of its newest render. It is nil while that render is unknown.
	Wants map[object.ID]bool
	// Release is the Helm release that it keeps, if any.
	Release *release.Name
	// Busy is set while it has not finished its first attempt at the newest commit.
	Busy bool
	// Settled is set when its newest render is applied in full.
	Settled bool
	// Rolling holds its workloads that have not rolled out.
	Rolling map[object.ID]bool
}

// claims reports whether the neighbour has a right to the object. Without a render, its record speaks.
func (n Neighbour) claims(id object.ID) bool {
	if n.Wants == nil {
		return n.Inventory.Claims(id) || n.Release != nil && n.Release.ID() == id
	}
	return n.Wants[id]
}

// ClaimedError means that two bundles want one object.
type ClaimedError struct{ By, Wanted string }

func (e *ClaimedError) Error() string {
	return fmt.Sprintf("both bundle %s and bundle %s define it, and %[1]s has it; remove it from one of them", e.By, e.Wanted)
}

// ExistsError means that a first install found an object that is not the bundle's.
type ExistsError struct{}

func (*ExistsError) Error() string {
	return "it already exists, and this is the bundle's first install; to adopt it, set helm.takeOwnership: true in fleet.yaml"
}

// admit decides whether the bundle may write an object, and returns the entry that describes what
// is live: its own, or that of the bundle which the object is moving from.
func (b *Bundle) admit(ctx context.Context, id object.ID, chartCRD bool, live *object.Object, neighbours []Neighbour) (record.Entry, error) {
	self := b.Comparer.Owner
	own, held := b.Record.Inventory[id]
	var mark object.Owner
	if live != nil {
		mark, _ = object.OwnerOf(live)
	}
	sameRepo := mark.Namespace == self.Namespace && mark.Repo == self.Repo
	// An intent to write gives no right to an object that somebody else has created since.
	held = held && (own.Applied != nil || own.UID != "" || live == nil || sameRepo)
	if held && !own.Retired && (mark == self || mark == object.Owner{}) {
		return own, nil
	}
	for _, n := range neighbours {
		theirs, holds := n.Inventory[id]
		switch {
		case n.Name == self.Bundle:
		case n.claims(id) && (holds || !held && n.Name < self.Bundle && !slices.ContainsFunc(neighbours, func(other Neighbour) bool { return other.Inventory.Claims(id) && other.claims(id) })):
			return own, &ClaimedError{By: n.Name, Wanted: self.Bundle}
		case holds && (!held || sameRepo && mark.Bundle == n.Name):
			own, held = theirs, true
		}
	}
	if mark != (object.Owner{}) && !sameRepo {
		if claimed, err := b.ClaimedElsewhere(ctx, mark, id); err != nil {
			return own, fmt.Errorf("it is marked as belonging to bundle %s: %w", mark, err)
		} else if claimed {
			return own, &ClaimedError{By: fmt.Sprintf("%s of repository %s", mark.Bundle, mark.Repo), Wanted: self.Bundle}
		}
	}
	if live == nil || held || sameRepo {
		return own, nil
	}
	if !chartCRD && !b.mayAdopt(live) {
		return own, &ExistsError{}
	}
	if release.MarkedByFleet(live) {
		return own, b.CheckFleet(ctx, nil)
	}
	return own, nil
}

// TakenByNeighbours returns the applied objects that another bundle of the repository has marked, with that bundle's name.
func (b *Bundle) TakenByNeighbours(findings status.Findings) map[object.ID]string {
	taken := map[object.ID]string{}
	for id, f := range findings {
		if name := b.neighbourOn(f.Live); name != "" {
			taken[id] = name
		}
	}
	return taken
}

// neighbourOn returns the other bundle of the repository that has marked an object, or "". live may be nil.
func (b *Bundle) neighbourOn(live *object.Object) string {
	if live == nil || live.GetDeletionTimestamp() != nil {
		return ""
	}
	self := b.Comparer.Owner
	if mark, _ := object.OwnerOf(live); mark != self && mark.Namespace == self.Namespace && mark.Repo == self.Repo {
		return mark.Bundle
	}
	return ""
}

// Reclaim marks the render as not applied if a neighbour holds one of its objects without wanting it, and
// reports whether it did. A chart then starts from its release, which the neighbour may have upgraded.
func (b *Bundle) Reclaim(findings status.Findings) bool {
	for id, name := range b.TakenByNeighbours(findings) {
		for _, n := range b.Repository() {
			if _, holds := n.Inventory[id]; n.Name == name && holds && !n.claims(id) {
				if b.Record.Unfinished = true; b.Record.Release != nil {
					b.Record.Inputs = ""
				}
				return true
			}
		}
	}
	return false
}

// refuseForeign fails if a bundle of another repository or agent has marked the object, and still claims it.
func (b *Bundle) refuseForeign(ctx context.Context, id object.ID, live *object.Object) error {
	self := b.Comparer.Owner
	mark, marked := object.OwnerOf(live)
	if !marked || mark.Namespace == self.Namespace && mark.Repo == self.Repo {
		return nil
	}
	if claimed, err := b.ClaimedElsewhere(ctx, mark, id); err != nil || !claimed {
		return err
	}
	return &ClaimedError{By: mark.String(), Wanted: self.Bundle}
}

func (b *Bundle) mayAdopt(live *object.Object) bool {
	return b.Record.Installed || b.Record.Options.TakeOwnership || object.RefOf(live).Is(object.Namespace) || b.ReleaseName().Owns(live)
}

// ReleaseName returns the name that the bundle's options give its Helm release.
func (b *Bundle) ReleaseName() release.Name {
	return release.Name{Namespace: b.Record.Options.Namespace, Name: b.Record.Options.ReleaseName}
}
