package core

import (
	"slices"
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

var oldChart, newChart = []api.Pin{{ID: "app", Digest: "old"}}, []api.Pin{{ID: "app", Digest: "new"}}

func TestOnlyOtherBytesAreNewInputs(t *testing.T) {
	for name, c := range map[string]struct {
		inputs           string
		applied, granted []api.Pin
		renders          bool
	}{
		"a record from before pins":       {inputs: "git"},
		"its first pin":                   {inputs: "git", granted: oldChart, renders: true},
		"a grant of what the agent found": {inputs: "git", applied: oldChart, granted: oldChart},
		"a grant of other bytes":          {inputs: "git@old", applied: oldChart, granted: newChart, renders: true},
		"a preview, which sees no grant":  {inputs: "git@old+answers", applied: oldChart},
		"other sources":                   {inputs: "earlier@old", applied: oldChart, granted: oldChart, renders: true},
	} {
		s := &State{Record: record.Record{Inputs: c.inputs, Pinning: record.Pinning{Pins: c.applied}}, Assignment: Assignment{Pins: c.granted}}
		if got := Identify(s, "git", bundle.Capabilities{}).Inputs; (got != c.inputs) != c.renders {
			t.Errorf("%s: the inputs %q became %q", name, c.inputs, got)
		}
	}
}

func TestAFirstPinThatRendersTheSameIsNoUpgrade(t *testing.T) {
	for name, c := range map[string]struct {
		applied record.Record
		same    bool
	}{
		"a record from before pins": {record.Record{Inputs: "git"}, true},
		"one that asked about APIs": {record.Record{Inputs: "git+answers"}, true},
		"other hooks":               {record.Record{Inputs: "git", Hooks: "others"}, false},
		"other sources":             {record.Record{Inputs: "earlier"}, false},
		"other bytes":               {record.Record{Inputs: "git", Pinning: record.Pinning{Pins: oldChart}}, false},
	} {
		s := &State{Record: c.applied, Assignment: Assignment{Chart: true, Pins: newChart}}
		if got := changesNothing(s, &record.Operation{Inputs: withPins(s, "git")}); got != c.same {
			t.Errorf("%s: changesNothing is %v", name, got)
		}
	}
}

func TestARepositoryThatIsSetBackGetsItsEarlierChart(t *testing.T) {
	r := &record.Record{
		Pinning: record.Pinning{For: "two", Pins: newChart},
		History: []api.Revision{{Commit: "c2", Pins: newChart}, {Commit: "c1", Pins: oldChart}},
	}
	if got := PinsFor(r, &Assignment{Commit: "c1"}, "one"); !slices.Equal(got, oldChart) {
		t.Errorf("got %v", got)
	}
	if got := PinsFor(r, &Assignment{Commit: "c3"}, "one"); got != nil {
		t.Errorf("a revert is a new commit, and got %v", got)
	}
}
