package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/delay"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

const (
	// freeCorrections is how often in a row an object is corrected without waiting.
	freeCorrections = 3
	// truce is how long a correction has to last for the count to start again.
	truce = time.Minute
	// Patience is how long a new assignment may take before that is worth a status.
	Patience = 2 * time.Second
)

// fightWait is the wait between two corrections of one object, once the free ones are used up.
var fightWait = delay.Backoff{First: time.Second, Limit: 10 * time.Minute}

// Fight tracks an object that keeps drifting after it is corrected.
type Fight struct {
	Rounds int
	Last   time.Time
	// Due is set while the next correction is being held back.
	Due time.Time
}

// correct undoes drift, if the bundle or a person asks for that. It goes by the record, so it works while git is away.
func correct(s *State) (Step, error) {
	f := &s.Facts
	if f.Reviewed.IsZero() {
		return note(review(s)), nil
	}
	if len(f.Drifted)+len(f.Requested) == 0 {
		return nil, nil
	}
	if len(f.Drifted) > 0 && !f.Done[Correct] && Backoff(s) == nil {
		var recorded []record.Desired
		for _, id := range f.Drifted {
			if !f.Findings[id].Shared {
				recorded = append(recorded, desiredOf(s.Record.Inventory[id]))
			}
		}
		return plan(s, Plan{Purpose: Correct, Objects: recorded})
	}
	if !f.Judged {
		return Judge{Claims: claimsOf(s)}, nil
	}
	if f.Requested != nil {
		return note(answer(s)), nil
	}
	if err := Backoff(s); err != nil {
		return nil, fmt.Errorf("cannot correct drift: %w", err)
	}
	return nil, nil
}

// justAssigned reports whether a new assignment is about to be applied. A hotfix that has just been
// committed would otherwise be undone, and then made again.
func justAssigned(f *Facts, now time.Time) bool {
	return classify(f.obstacle()).busy && now.Before(f.Since.Add(Patience))
}

// correctsDrift reports whether all drift is undone without anybody's asking.
func correctsDrift(s *State) bool {
	return s.Record.Options.CorrectDrift.Enabled && !paused(s) && s.Assignment.Goal != Remove
}

// isTerminating reports whether an object cannot be restored yet. Its watch tells when it is gone.
func isTerminating(f status.Finding) bool {
	return f.Live != nil && f.Live.GetDeletionTimestamp() != nil
}

// review chooses the objects to correct now.
func review(s *State) reviewed {
	f := &s.Facts
	enabled := correctsDrift(s)
	e := reviewed{At: f.Now, Fights: map[object.ID]Fight{}}
	for id, fight := range f.Fights {
		if !enabled || !f.Findings[id].Modified() {
			fight.Due = time.Time{}
		}
		if !fight.Due.IsZero() || f.Now.Sub(fight.Last) <= truce {
			e.Fights[id] = fight
		}
	}
	if justAssigned(f, f.Now) {
		return e
	}
	e.Requested = requested(s)
	asked := map[object.ID]bool{}
	for _, r := range e.Requested {
		for _, id := range r.Objects {
			asked[id] = true
		}
	}
	if !enabled && len(asked) == 0 {
		return e
	}
	for _, id := range slices.SortedFunc(maps.Keys(f.Findings), object.ID.Compare) {
		finding, fight := f.Findings[id], e.Fights[id]
		if !finding.Modified() || isTerminating(finding) || !enabled && !asked[id] {
			continue
		}
		if asked[id] { // A person's request waits for no backoff.
			fight.Due = time.Time{}
			fight.Rounds = 0
		}
		if fight.Due.IsZero() && fight.Rounds >= freeCorrections {
			fight.Due = f.Now.Add(fightWait.After(fight.Rounds - freeCorrections + 1))
			e.Fights[id] = fight
		}
		if f.Now.Before(fight.Due) {
			e.Notes = append(e.Notes, fmt.Sprintf("correction of %s is backing off: %s keeps changing it back; stop that, or add a diff.comparePatches rule", id, Opponent(finding)))
		} else {
			e.Drifted = append(e.Drifted, id)
		}
	}
	return e
}

// Opponent names who caused an object's drift, as far as the server knows.
func Opponent(f status.Finding) string {
	for _, field := range f.Drift.Fields {
		if field.Writer != "" {
			return field.Writer
		}
	}
	return "somebody"
}

type reviewed struct {
	At      time.Time
	Fights  map[object.ID]Fight
	Drifted []object.ID
	Notes   []string
	// Requested holds the corrections that people have asked for. Their objects are among Drifted.
	Requested []Requested
}

func (e reviewed) learn(f *Facts) {
	f.Reviewed = e.At
	f.Fights = e.Fights
	f.Drifted = e.Drifted
	f.Notes = e.Notes
	f.Requested = e.Requested
	if e.Requested != nil {
		forgiven{}.learn(f)
	}
}

// afterCorrection counts a round for each object that was corrected. One that failed has a backoff of its own.
func afterCorrection(fights map[object.ID]Fight, e Applied, now time.Time) map[object.ID]Fight {
	fights = merged(fights, nil)
	for _, d := range e.Plan.Objects {
		fights[d.Ref.ID()] = Fight{Rounds: fights[d.Ref.ID()].Rounds, Last: now}
	}
	corrected := map[object.ID]bool{}
	if e.Redecorated {
		corrected[object.NamespaceRef(e.Decorated.Namespace).ID()] = true
	}
	for i, c := range e.Plan.Changes {
		if e.result(i).Entry != nil {
			corrected[c.Desired.Ref.ID()] = true
		}
	}
	for id := range corrected {
		fights[id] = Fight{Rounds: fights[id].Rounds + 1, Last: now}
	}
	return fights
}
