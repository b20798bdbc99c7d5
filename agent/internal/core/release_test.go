package core

import (
	"testing"

	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
)

func TestNextRevision(t *testing.T) {
	attempt := &record.Operation{ID: "a", Number: 2, Release: &release.Name{Namespace: chart.Namespace, Name: chart.ReleaseName}}
	renamed := &record.Operation{ID: "b", Number: 2, Release: &release.Name{Namespace: chart.Namespace, Name: "other"}}
	reverted := &record.Operation{ID: "c", Release: attempt.Release}
	begin := func(op *record.Operation) Event { return begun{Plan: &Planned{Plan: Plan{Operation: op}}} }
	for name, c := range map[string]struct {
		events []Event
		// next follows the last revision in Helm's history.
		next, want int
	}{
		"no attempt":              {nil, 2, 2},
		"an attempt":              {[]Event{begin(attempt)}, 2, 3},
		"one that is tried again": {[]Event{begin(attempt), begin(attempt)}, 2, 3},
		"one that atomic undid":   {[]Event{begin(attempt), returned{}}, 2, 4},
		"one that git undid":      {[]Event{begin(attempt), begin(reverted), completed{Operation: reverted}}, 2, 3},
		"Helm has gone further":   {[]Event{begin(attempt)}, 5, 5},
		"of another release":      {[]Event{begin(renamed)}, 2, 2},
		"before an uninstall":     {[]Event{begin(attempt), retired{}, cleanedUp{}}, 1, 1},
	} {
		r := record.Record{Options: chart}
		for _, event := range c.events {
			r, _ = After(r, event)
		}
		if got := NextRevision(&r, c.next); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
