package core

import (
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// judge has the applied objects compared. It waits for no render, no slot and no other bundle.
func judge(s *State) (Step, error) {
	f := &s.Facts
	if !f.Judged && failure(s) == nil {
		return Judge{Claims: claimsOf(s)}, nil
	}
	if !f.Reclaimed && f.Settled && s.Assignment.Goal == Deploy && !paused(s) && lostToNeighbour(s) {
		return note(reclaimed{}), nil
	}
	if err := unknownVerdict(f.Findings); err != nil && failure(s) == nil {
		return note(Failed{err}), nil // The findings carry it into the status. This schedules the next try.
	}
	return nil, failure(s)
}

func unknownVerdict(findings status.Findings) error {
	if err := findings.Err(); err != nil {
		return err
	}
	for _, f := range findings {
		if f.Unserved {
			return &object.NotServedError{Kind: f.Ref.GVK()} // No watch can tell when the kind is back.
		}
	}
	return nil
}

// lostToNeighbour reports whether another bundle has taken one of the applied objects, and no longer
// wants it. That is a move which was reverted before this bundle had stored its half of it.
func lostToNeighbour(s *State) bool {
	claims := claimsOf(s)
	for id := range claims.rivals {
		taker := neighbourOn(s, s.Facts.Findings[id].Live)
		if claims.find(id, func(p *Peer) bool { return p.Owner == taker && p.lists(id) && !p.wants(id) }) != nil {
			return true
		}
	}
	return false
}

// reclaimed makes the applied render due again. A chart then starts from its release, which the other bundle may have upgraded.
type reclaimed struct{}

func (reclaimed) change(r *record.Record) {
	r.Unfinished = true
	if r.Release != nil {
		r.Inputs = ""
	}
}

func (reclaimed) learn(f *Facts) {
	f.Stage = StageRender
	f.Reclaimed = true
	f.Cleared = false
	f.Done = [purposes]bool{}
}

// Judged answers Judge.
type Judged struct {
	Findings status.Findings
	// Entries holds those in which something is to be remembered, such as an answer of the server.
	Entries record.Inventory
}

func (e Judged) change(r *record.Record) {
	if len(e.Entries) > 0 {
		r.Inventory = merged(r.Inventory, e.Entries)
	}
}

func (e Judged) learn(f *Facts) {
	f.Findings = e.Findings
	f.Judged = true
	f.Outdated = false
	f.Owners = ownersIn(e.Findings)
	f.Rolling = map[object.ID]bool{}
	for id, finding := range e.Findings {
		if finding.Rolling {
			f.Rolling[id] = true
		}
	}
}
