package core

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/depend"
)

// The methods in this file only read the coordinator.

func (c *Coordinator) member(owner object.Owner) *member {
	return c.repos[owner.Repo].members[owner.Bundle]
}

// on returns the bundles with a stake in an object, in the order of their arrival.
func (c *Coordinator) on(id object.ID) (members []*member) {
	for _, s := range c.stakes[keyOf(id)] {
		if s.group == id.Group {
			members = append(members, s.member)
		}
	}
	return members
}

// ClaimsOf returns the other bundles' stakes in the objects of one.
func (c *Coordinator) ClaimsOf(owner object.Owner) Claims {
	self := c.member(owner)
	claims := Claims{self: self.Peer, rivals: make(map[object.ID][]rival, len(self.shared))}
	for id := range self.shared {
		claims.rivals[id] = c.rivalsOf(self, id)
	}
	return claims
}

// claimsAbout is ClaimsOf, with some objects that the bundle has no stake in.
func (c *Coordinator) claimsAbout(owner object.Owner, ids ...object.ID) Claims {
	claims := c.ClaimsOf(owner)
	for _, id := range ids {
		if rivals := c.rivalsOf(c.member(owner), id); len(rivals) > 0 {
			claims.rivals[id] = rivals
		}
	}
	return claims
}

func (c *Coordinator) rivalsOf(self *member, id object.ID) (rivals []rival) {
	earlier := true
	for _, m := range c.on(id) {
		if m == self {
			earlier = false
		} else {
			rivals = append(rivals, rival{Peer: m.Peer, earlier: earlier})
		}
	}
	return rivals
}

// Serves reports whether the coordinator knows a repository's bundles.
func (c *Coordinator) Serves(repo string) bool { return c.repos[repo] != nil && c.repos[repo].loaded }

// RunsAsDefault reports whether a bundle of the repository has run as the default account.
func (c *Coordinator) RunsAsDefault(repo string) bool { return c.repos[repo].runsAsDefault }

// Progress changes whenever something has happened that may end a bundle's failure to render or to apply.
func (c *Coordinator) Progress(owner object.Owner) int {
	return c.repos[owner.Repo].progress + c.member(owner).nudges
}

// Unrendered names a bundle of the repository whose wants are Pending, or one whose wants are Unknown. It returns "" if there is none.
func (c *Coordinator) Unrendered(repo string, certainty Certainty) string {
	names := c.repos[repo].unknown
	if certainty == Pending {
		names = c.repos[repo].pending
	}
	first := ""
	for name := range names {
		if first == "" || name < first {
			first = name
		}
	}
	return first
}

// Busy reports whether a bundle of the repository has yet to finish its first attempt at its assignment.
func (c *Coordinator) Busy(repo string) bool { return len(c.repos[repo].busy) > 0 }

// othersPolled reports whether each other repository has been polled since a time, and has tried to render what it found.
// With the zero time it reports whether there is no other.
func (c *Coordinator) othersPolled(own string, since time.Time) bool {
	for name, repo := range c.repos {
		if name != own && (since.IsZero() || repo.polled.Before(since) || len(repo.pending) > 0) {
			return false
		}
	}
	return true
}

// peers yields the bundles of one repository, or of all for "", in no fixed order.
func (c *Coordinator) peers(only string) iter.Seq[*Peer] {
	return func(yield func(*Peer) bool) {
		for name, repo := range c.repos {
			if only != "" && name != only {
				continue
			}
			for _, m := range repo.members {
				if !yield(m.Peer) {
					return
				}
			}
		}
	}
}

// Selected yields the bundles that a dependency means. One that is being removed does not count.
func (c *Coordinator) Selected(d bundle.Dependency) iter.Seq[*Peer] {
	return func(yield func(*Peer) bool) {
		for _, name := range slices.Sorted(maps.Keys(c.repos)) {
			candidates := c.repos[name].members
			if d.Name != "" {
				candidates = map[string]*member{d.Name: candidates[d.Name]}
			}
			for _, m := range candidates {
				if m != nil && !m.leaving && depend.Selects(d, m.Owner.Bundle, m.labels) && !yield(m.Peer) {
					return
				}
			}
		}
	}
}

// finalizing returns an object of the repository that is leaving and needs a controller for that, or "".
func (c *Coordinator) finalizing(repo string) string {
	r := c.repos[repo]
	if len(r.finalizing) == 0 {
		return ""
	}
	return r.members[slices.Min(slices.Collect(maps.Keys(r.finalizing)))].Finalizing[0].String()
}

// Departing returns a repository's objects of a kind that no bundle wants any more.
func (c *Coordinator) Departing(repo, kind string) (refs []object.Ref) {
	for peer := range c.peers(repo) {
		for id, entry := range peer.Inventory {
			if id.Kind == kind && c.wanter(id) == nil {
				refs = append(refs, entry.Ref)
			}
		}
	}
	return refs
}

// wanter returns the first bundle that wants an object, or nil.
func (c *Coordinator) wanter(id object.ID) *Peer {
	for _, m := range c.on(id) {
		if m.wants(id) {
			return m.Peer
		}
	}
	return nil
}
