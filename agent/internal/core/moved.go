package core

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/internal/record/release"
)

// Predecessor is a bundle that a new one may be, in another folder.
type Predecessor struct {
	Bundle, Dir string
	Release     release.Name
	// Leaving is set if it is being removed. Otherwise a hub may have yet to say so, and only git can tell.
	Leaving bool
}

// predecessors returns the repository's bundles whose release a first install might replace with an empty one.
func predecessors(s *State) (found []Predecessor) {
	r, a := &s.Record, &s.Assignment
	if !a.Chart || r.Release != nil || r.Operation != nil {
		return nil
	}
	own := ReleaseName(r)
	for peer := range s.Facts.Coordinator.peers(s.Facts.Self.Repo) {
		another := peer.Release != nil && peer.Release.Namespace == own.Namespace && *peer.Release != own
		if another && (peer.leaving || peer.seen.Before(a.Seen)) && s.Facts.Coordinator.wantedElsewhere(peer) == nil {
			found = append(found, Predecessor{Bundle: peer.Owner.Bundle, Dir: peer.dir, Release: *peer.Release, Leaving: peer.leaving})
		}
	}
	slices.SortFunc(found, func(a, b Predecessor) int { return strings.Compare(a.Bundle, b.Bundle) })
	return found
}

// wantedElsewhere returns another bundle that is taking over a peer's release, or nil.
func (c *Coordinator) wantedElsewhere(peer *Peer) *Peer {
	id := peer.Release.ID()
	for _, m := range c.on(id) {
		if m.Owner != peer.Owner && m.wants(id) {
			return m.Peer
		}
	}
	return nil
}

// MovedError holds a chart whose folder has moved, until git names its release. While it has no
// render, nothing of its predecessor is deleted.
type MovedError struct{ From Predecessor }

func (e *MovedError) Error() string {
	return fmt.Sprintf("this chart seems to have moved from %s, and under a new release name it would start without its claims and generated values; "+
		"to keep them, write \"helm: {releaseName: %s}\" in its fleet.yaml, or to start anew, give helm.releaseName a name of your own", e.From.Dir, e.From.Release.Name)
}
