package core

import (
	"testing"

	"github.com/plumbline-gitops/plumbline/internal/record"
)

func TestAPlanTrustsNoWatchAboutWhatItMayHaveDeleted(t *testing.T) {
	d := desired("ConfigMap/a")[0]
	for name, c := range map[string]struct {
		entry   record.Entry
		hooks   []record.Hook
		trusted bool
	}{
		"it is applied":                 {entry: record.Entry{Ref: d.Ref, Applied: d.Manifest}, trusted: true},
		"it is new":                     {},
		"its first write got no answer": {entry: record.Entry{Ref: d.Ref, Attempted: []record.Manifest{d.Manifest}}},
		"it left git and is back":       {entry: record.Entry{Ref: d.Ref, Applied: d.Manifest, Retired: true}},
		"a hook has its name":           {entry: record.Entry{Ref: d.Ref, Applied: d.Manifest}, hooks: []record.Hook{hook("ConfigMap/a", "pre-upgrade")}},
	} {
		r := &record.Record{Inventory: record.Inventory{c.entry.ID(): c.entry}}
		if got := (Plan{Operation: &record.Operation{Hooks: c.hooks}}).TrustsWatch(r, d.Ref); got != c.trusted {
			t.Errorf("%s: trusted is %t", name, got)
		}
	}
}

func TestOnlyAForcedSyncAsksAgain(t *testing.T) {
	for _, c := range []struct {
		purpose        Purpose
		synced, wanted int64
		forced         bool
	}{{Objects, 1, 2, true}, {Objects, 2, 2, false}, {Correct, 1, 2, false}, {Return, 1, 2, false}} {
		r := &record.Record{Synced: c.synced}
		r.Options.ForceSyncGeneration = c.wanted
		if got := (Plan{Purpose: c.purpose}).IsForced(r); got != c.forced {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
