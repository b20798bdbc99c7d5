package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/delay"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

const (
	// freeCorrections is how often in a row an object is corrected without waiting.
	freeCorrections = 3
	// truce is how long a correction has to last for the count to start again.
	truce = time.Minute
)

// fightWait is the wait between two corrections of one object, once the free ones are used up.
var fightWait = delay.Backoff{First: time.Second, Limit: 10 * time.Minute, Jitter: 0.1}

// fight tracks an object that keeps drifting after it is corrected.
type fight struct {
	rounds int
	last   time.Time
	// due is set while the next correction is being held back.
	due time.Time
}

// holdBack reports whether drift that is seen now must wait.
func (f *fight) holdBack(now time.Time) bool {
	if f.due.IsZero() {
		if now.Sub(f.last) > truce {
			f.rounds = 0
		}
		if f.rounds >= freeCorrections {
			f.due = now.Add(fightWait.After(f.rounds - freeCorrections + 1))
		}
	}
	return now.Before(f.due)
}

// correct undoes drift, if the bundle asks for that. It goes by the record, so it works while git is away.
func (u *unit) correct(ctx context.Context, t *turn) {
	options, now := u.Record.Options, time.Now()
	enabled := options.CorrectDrift.Enabled && !options.Paused && !t.paused && !t.removing()
	for id, f := range u.fights {
		if !enabled || !t.Findings[id].Modified() {
			f.due = time.Time{}
		}
		if f.due.IsZero() && now.Sub(f.last) > truce {
			delete(u.fights, id)
		}
	}
	var drifted []object.ID
	for _, id := range slices.SortedFunc(maps.Keys(t.Findings), object.ID.Compare) {
		switch f := t.Findings[id]; {
		case !enabled || !f.Modified():
		case f.Live != nil && f.Live.GetDeletionTimestamp() != nil: // Its watch tells when it is gone.
		case u.fights[id] != nil && u.fights[id].holdBack(now):
			t.Notes = append(t.Notes, fmt.Sprintf("correction of %s is backing off: %s keeps changing it back; stop that, or add a diff.comparePatches rule", id, opponent(f)))
		default:
			drifted = append(drifted, id)
		}
	}
	if len(drifted) == 0 {
		u.retries.correct = backoff{}
		return
	}
	err := u.retries.correct.try(func() error {
		for _, id := range drifted {
			u.log.Info("correcting drift", "object", u.hider.Name(id.String()), "writer", opponent(t.Findings[id]))
		}
		// An object that cannot be corrected does not hold up the others.
		plan, rejected := u.bundle.Plan(ctx, u.bundle.Recorded(drifted))
		u.journal.correcting = true
		err := errors.Join(rejected, u.bundle.Run(ctx, plan))
		u.journal.correcting = false
		u.unsaved, u.findings = true, nil
		u.inspect(ctx, t)
		for _, id := range drifted {
			f := cmp.Or(u.fights[id], &fight{})
			if *f = (fight{rounds: f.rounds + 1, last: time.Now()}); err != nil && t.Findings[id].Modified() {
				f.rounds-- // The retry has a backoff of its own.
			}
			u.fights[id] = f
		}
		return err
	})
	if err != nil {
		t.Trouble = fmt.Errorf("cannot correct drift: %w", err)
	}
}

func opponent(f status.Finding) string {
	for _, field := range f.Drift.Fields {
		if field.Writer != "" {
			return field.Writer
		}
	}
	return "somebody"
}
