package record_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

func holding(kind, field, value string) manifest.Object {
	return manifest.Object{Unstructured: &object.Object{Object: map[string]any{
		"apiVersion": "v1", "kind": kind, "metadata": map[string]any{"name": "a"}, field: map[string]any{"key": value},
	}}}
}

func found(values ...string) *manifest.Release {
	return &manifest.Release{LookedUp: manifest.LookedUp{Asked: true, Values: values}}
}

func recordOfChart(t *testing.T, obj manifest.Object) *record.Record {
	manifest, err := record.Encode(obj.Unstructured)
	if err != nil {
		t.Fatal(err)
	}
	ref := object.RefOf(obj.Unstructured)
	return &record.Record{Release: &release.Name{}, Inventory: record.Inventory{ref.ID(): {Ref: ref, Applied: manifest}}}
}

// wantHidden asks a copy of the record that has been stored and read again.
func wantHidden(t *testing.T, r *record.Record, hidden map[string]bool) {
	t.Helper()
	stored, err := json.Marshal(r)
	var read record.Record
	if err != nil || json.Unmarshal(stored, &read) != nil {
		t.Fatal("the record cannot be stored and read", err)
	}
	h := redact.New(read.Known())
	for text, want := range hidden {
		if got := h.Text(text) != text; got != want {
			t.Errorf("%.40q is hidden: %t", text, got)
		}
	}
}

func TestARecordRemembersWhatRendersReadAndMade(t *testing.T) {
	r := recordOfChart(t, holding("Secret", "stringData", "applied-1x9"))
	used, unused := strings.Repeat("Used7", redact.LongValue), strings.Repeat("Spare7", redact.LongValue)
	first := &bundle.Rendered{
		Objects: []manifest.Object{holding("ConfigMap", "data", "key="+used)},
		Hooks:   []manifest.Hook{{Object: holding("Secret", "stringData", "hook-1x9")}},
		Release: found("read-1x9", "\xff\xfe-binary", used, unused),
	}
	r.Secrets = r.Learned(first, nil)
	if r.Secrets == nil || !reflect.DeepEqual(r.Learned(first, nil), r.Secrets) {
		t.Error("a render must change the record once")
	}
	wantHidden(t, r, map[string]bool{"applied-1x9": true, "hook-1x9": true, "read-1x9": true, "\xff\xfe-binary": true, used: true, unused: false})

	r.Inventory = nil
	for i := range 200 {
		r.Secrets = r.Learned(&bundle.Rendered{Release: found(fmt.Sprintf("rotated-%03dx", i))}, nil)
	}
	wantHidden(t, r, map[string]bool{"rotated-199x": true, "rotated-150x": true, "rotated-001x": false})
}

func TestAnUntracedRecordDistrustsWhatARenderDoesNotExplain(t *testing.T) {
	const old = "Before Rotation"
	for _, c := range []struct {
		rendered string
		release  *manifest.Release
		hidden   bool
	}{
		{"After Rotation", found("After"), true}, {"After Deletion", found(), true},
		{old, found("unrelated"), false}, {"Changed", &manifest.Release{}, false},
	} {
		r := recordOfChart(t, holding("ConfigMap", "data", old))
		if r.Traced() || len(r.Texts()) != 1 {
			t.Fatalf("traced: %t, with the texts %q", r.Traced(), r.Texts())
		}
		r.Secrets = r.Learned(&bundle.Rendered{Objects: []manifest.Object{holding("ConfigMap", "data", c.rendered)}, Release: c.release}, nil)
		wantHidden(t, r, map[string]bool{old: c.hidden})
	}
}
