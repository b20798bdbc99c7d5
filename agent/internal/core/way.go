package core

import (
	"maps"
	"slices"

	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// Way is how far a turn has come with the guards that a commit removes, and that refuse the rest of it.
// They are pruned before the apply instead of after it.
type Way struct {
	Obstacles []object.ID
	// Tried is set once the gate has had its say, and Cleared if one of them is gone.
	Tried, Cleared bool
	// Staying describes those that the gate has not let go.
	Staying []status.Departure
}

// LeavingGuards returns the limits, quotas, webhooks and policies of a bundle that no bundle wants any more.
func LeavingGuards(r *record.Record, claims Claims) (refs []object.Ref) {
	for _, id := range slices.SortedFunc(maps.Keys(r.Inventory), object.ID.Compare) {
		if ref := r.Inventory[id].Ref; MayGuard(ref) && !claims.Wanted(id) {
			refs = append(refs, ref)
		}
	}
	return refs
}

// makeWay takes the obstacles through the gate. They need every proof but that pruning comes last.
func makeWay(s *State) (Step, error) {
	way := s.Facts.Way
	if len(way.Obstacles) == 0 || way.Tried {
		return nil, nil
	}
	if err := awaitRenders(s, "an object that stands in this commit's way may have moved there"); err != nil {
		return nil, err
	}
	entries := make([]record.Entry, len(way.Obstacles))
	for i, id := range way.Obstacles {
		entries[i] = s.Record.Inventory[id]
	}
	if step := observe(s, entries); step != nil {
		return step, nil
	}
	candidates := throughGate(s, entries, false)
	for _, choose := range []func(*State, []candidate) Step{surveyObjects, pollOthers, deleteWave} {
		if step := choose(s, candidates); step != nil {
			return step, nil
		}
	}
	var gone released
	var staying []status.Departure
	var wait error
	for _, c := range candidates {
		switch {
		case c.err != nil:
			staying = append(staying, status.Departure{Ref: c.entry.Ref, Fate: status.Kept, Reason: c.err.Error()})
		case c.live == nil:
			gone.IDs = append(gone.IDs, c.entry.ID())
		case c.Outcome == gate.Released || c.Outcome == gate.Spared:
			staying = append(staying, status.Departure{Ref: c.entry.Ref, Fate: status.Kept, Reason: c.Reason})
		default:
			staying = append(staying, c.departure())
		}
		if c.err == nil && c.Outcome == gate.NeedsPoll {
			wait = AwaitingPoll{}
		} else if c.Outcome == gate.Blocked && s.Assignment.MayPrune == api.PruneNothing {
			wait = AwaitingHub{}
		}
	}
	switch {
	case wait == nil:
		return note(gone, wayChanged{Tried: true, Cleared: len(gone.IDs) > 0, Staying: staying}), nil
	case !slices.Equal(staying, way.Staying): // A hub allows a deletion only once the status shows it waiting.
		return note(wayChanged{Obstacles: way.Obstacles, Staying: staying}), nil
	}
	return nil, wait
}

// wayChanged drops the plan in hand, which was made for a cluster that has the obstacles.
type wayChanged Way

func (e wayChanged) learn(f *Facts) {
	f.Way = Way(e)
	f.Plan = nil
}

// stayingObstacles returns those that pruning does not report, because the apply has not got that far.
func stayingObstacles(s *State) []status.Departure {
	return slices.DeleteFunc(slices.Clone(s.Facts.Way.Staying), func(d status.Departure) bool {
		entry, held := s.Record.Inventory[d.Ref.ID()]
		return !held || entry.Retired
	})
}
