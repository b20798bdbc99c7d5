package agent

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/plumbline-gitops/plumbline/agent/forecast"
	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// predictor is a worker's executor in a preview. It keeps the forecast for the bundle.
type predictor struct {
	*apply.DryRun
	w *worker
	// done holds what its turns have pretended to do. result is the forecast as of the last of them.
	done   []forecast.Change
	result forecast.Bundle
}

// Do takes the secret values out of each change at once, while the record still knows those that it replaces.
func (p *predictor) Do(ctx context.Context, s *core.State, step core.Step) ([]core.Event, error) {
	events, err := p.DryRun.Do(ctx, s, step)
	p.add(p.Changes)
	p.Changes = nil
	return events, err
}

func (p *predictor) add(changes []forecast.Change) {
	if len(changes) == 0 {
		return
	}
	hider := p.w.journal.hider(p.w.state.Facts.Findings)
	again := map[object.Ref]bool{}
	for i, c := range changes {
		changes[i] = concealed(c, hider)
		again[changes[i].Ref] = c.Action != forecast.RunHook
	}
	// An object that was corrected while the bundle waited is listed only with what the apply does to it.
	p.done = slices.DeleteFunc(p.done, func(c forecast.Change) bool { return again[c.Ref] && c.Action != forecast.RunHook })
	p.done = append(p.done, changes...)
}

// conclude follows a turn.
func (p *predictor) conclude(wait core.Wait) {
	p.add(changesOf(wait.Spared))
	w, a := p.w, &p.w.state.Assignment
	hider := w.journal.hider(wait.Status.Findings)
	p.result = forecast.Bundle{Name: w.name, Removed: a.Goal == core.Remove && a.Hold == nil}
	warnings := slices.Concat(a.Warnings, w.state.Record.Warnings)
	if notice := w.state.Record.Notice; notice != "" {
		warnings = append(warnings, notice)
	}
	if errors.As(wait.Reason, new(core.Paused)) {
		warnings = append(warnings, "its fleet.yaml pauses it, which holds back its changes")
	} else {
		p.result.Err = hider.Error(cmp.Or(wait.Reason, wait.Status.Findings.Err(), wait.Status.Trouble))
	}
	for _, warning := range warnings {
		p.result.Warnings = append(p.result.Warnings, hider.Text(warning))
	}
	p.result.Tolerated = toleratedOf(wait.Status.Findings, hider)
	if wait.Reason != nil {
		// The bundle is not applied, so its drift stays.
		for _, c := range verdictsOf(wait.Status.Findings) {
			if c.Action == forecast.LeaveDrift {
				p.result.Changes = append(p.result.Changes, concealed(c, hider))
			}
		}
		return
	}
	p.result.Changes = slices.Clone(p.done)
	told := map[object.ID]bool{}
	for _, c := range p.done {
		told[c.Ref.ID()] = true
	}
	for _, c := range slices.Concat(verdictsOf(wait.Status.Findings), changesOf(wait.Status.Departures)) {
		if c = concealed(c, hider); !told[c.Ref.ID()] {
			p.result.Changes = append(p.result.Changes, c)
		}
	}
}

// verdictsOf describes the objects as they are.
func verdictsOf(findings status.Findings) (changes []forecast.Change) {
	for _, id := range slices.SortedFunc(maps.Keys(findings), object.ID.Compare) {
		f := findings[id]
		if !f.Listed() {
			continue
		}
		c := forecast.Change{Ref: f.Ref, Action: forecast.LeaveAlone, Source: f.Source}
		if f.Modified() {
			c.Action = forecast.LeaveDrift
			c.Fields = f.Drift.Fields
		}
		if f.Missing {
			c.Reason = "it is missing"
		}
		changes = append(changes, c)
	}
	return changes
}

// toleratedOf returns the differences that are not drift, as they may be shown.
func toleratedOf(findings status.Findings, h *redact.Hider) (all []forecast.Tolerated) {
	for _, id := range slices.SortedFunc(maps.Keys(findings), object.ID.Compare) {
		f := findings[id]
		if len(f.Hidden) == 0 && f.Added.Empty() {
			continue
		}
		t := forecast.Tolerated{Ref: concealedRef(f.Ref, h), Added: concealedFields(f.Added.Fields, h)}
		for _, hiding := range f.Hidden {
			hiding.Fields = concealedFields(hiding.Fields, h)
			t.Hidden = append(t.Hidden, hiding)
		}
		all = append(all, t)
	}
	return all
}

// changesOf describes the objects that left git and stay.
func changesOf(departures []status.Departure) (changes []forecast.Change) {
	for _, d := range departures {
		c := forecast.Change{Ref: d.Ref, Action: forecast.Wait, Reason: d.Reason}
		if d.Fate == status.Kept || d.Fate == status.Released {
			c.Action = forecast.Keep
		}
		changes = append(changes, c)
	}
	return changes
}

// concealed returns a change as it may be shown.
func concealed(c forecast.Change, h *redact.Hider) forecast.Change {
	if c.Object != nil {
		c.Object, _ = h.Tree(c.Object, redact.Place{InSecret: c.Ref.Is(object.Secret)}).(map[string]any)
	}
	c.Ref = concealedRef(c.Ref, h)
	c.Reason = h.Name(c.Reason)
	c.Fields = concealedFields(c.Fields, h)
	return c
}

func concealedRef(ref object.Ref, h *redact.Hider) object.Ref {
	ref.Namespace = h.Name(ref.Namespace)
	ref.Name = h.Name(ref.Name)
	return ref
}

func concealedFields(fields []diff.Field, h *redact.Hider) (shown []diff.Field) {
	for _, field := range fields {
		field.Path = h.Name(field.Path)
		field.Live, field.Desired = h.Difference(field.Live, field.Desired)
		shown = append(shown, field)
	}
	return shown
}

// withOneCreationOfEachNamespace drops the implicit creation of a namespace that a later bundle has in git.
func withOneCreationOfEachNamespace(bundles []forecast.Bundle) []forecast.Bundle {
	inGit := map[object.Ref]bool{}
	for _, b := range bundles {
		for _, c := range b.Changes {
			inGit[c.Ref] = inGit[c.Ref] || c.Object != nil
		}
	}
	for i, b := range bundles {
		bundles[i].Changes = slices.DeleteFunc(b.Changes, func(c forecast.Change) bool {
			return c.Action == forecast.Create && c.Object == nil && inGit[c.Ref]
		})
	}
	return bundles
}
