package core

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

func TestEarlierDraws(t *testing.T) {
	at := func(hour int) time.Time { return time.Date(2026, 1, 1, hour, 0, 0, 0, time.UTC) }
	draw := func(hour int) record.Draw {
		return record.Draw{Commit: fmt.Sprint("c", hour), Seen: at(hour), Drawn: bundle.Drawn{Output: fmt.Sprint(hour)}}
	}
	for name, c := range map[string]struct {
		commit   string
		seen     time.Time
		underWay bool
		want     string
	}{
		"a new commit":                    {commit: "c9", seen: at(9), want: "5"},
		"a new commit without a hub":      {commit: "c9", want: "5"},
		"a sync":                          {commit: "c5", seen: at(5), want: "5"},
		"a rollback":                      {commit: "c1", seen: at(1), want: "1 5"},
		"an earlier commit without a hub": {commit: "c3", want: "3 5"},
		"a rollback to one that the cluster lacks": {commit: "c4", seen: at(4), want: "3 5"},
		"a commit during an operation":             {commit: "c9", seen: at(9), underWay: true, want: "7 5"},
		"a rollback during an operation":           {commit: "c5", seen: at(5), underWay: true, want: "5 7"},
	} {
		r := record.Record{Draws: []record.Draw{draw(5), draw(3), draw(1)}}
		if c.underWay {
			r.Operation = &record.Operation{Draw: new(draw(7))}
		}
		var got []string
		for _, drawn := range EarlierDraws(&r, &Assignment{Commit: c.commit, Seen: c.seen}) {
			got = append(got, drawn.Output)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestDrawnFieldsFollowTheNamesInAList(t *testing.T) {
	const format = `{"env":[{"name":"host","value":"new"},{"name":"token","value":%q}]}`
	d := record.Desired{Manifest: fmt.Appendf(nil, format, "one")}
	d.Drawn = DrawnFields(d.Manifest, fmt.Appendf(nil, format, "two"))
	got, err := KeepDrawn(d, []byte(`{"env":[{"name":"token","value":"kept"},{"name":"host","value":"old"}]}`))
	if want := fmt.Sprintf(format, "kept"); err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if outline := DrawnFields(d.Manifest, d.Manifest); outline != nil {
		t.Errorf("equal renders differ in %s", outline)
	}
}

func TestStorageOutlastsTheObjectsThatNamedIt(t *testing.T) {
	set := record.Entry{Ref: refOf("StatefulSet/db"), Applied: []byte(`{"spec":{"volumeClaimTemplates":[{"metadata":{"name":"data"}}]}}`)}
	secret := refOf("Secret/db")
	// The record is a chart's, and has no draws that would tell whether the Secret is generated.
	r := record.Record{Release: new(ReleaseName(&record.Record{})), Inventory: record.Inventory{set.ID(): set, secret.ID(): {Ref: secret}}}
	r, _ = After(r, retired{})
	r, _ = After(r, released{IDs: []object.ID{set.ID()}})
	r, _ = After(r, retired{})
	for name, want := range map[string]bool{"data-db-0": true, "data-db-12": true, "data-db-other-0": false, "data": false} {
		if got := r.Storage.Names(refOf("PersistentVolumeClaim/" + name).ID()); got != want || !r.Inventory[secret.ID()].Generated {
			t.Errorf("%s: got %v in %+v", name, got, r)
		}
	}
}

func TestPredecessors(t *testing.T) {
	s := newScene(t)
	s.deploy("old", chart, "ConfigMap/a")
	a := s.commit("new", "ConfigMap/b")
	a.Assignment.Chart = true
	a.Record.Options = bundle.Options{Namespace: "shop", ReleaseName: "new"}
	a.Facts.Coordinator = s.coordinator
	expect := func(when string, want ...Predecessor) {
		t.Helper()
		if got := predecessors(&a.State); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", when, got, want)
		}
	}
	old := Predecessor{Bundle: "old", Release: ReleaseName(&s.bundle("old").Record)}
	expect("while the other stays")
	a.Assignment.Seen = s.now
	expect("while a hub has yet to grant the other this commit", old)
	s.remove("old")
	old.Leaving = true
	expect("while the other leaves", old)
	a.Record.Options.Namespace = "elsewhere"
	expect("in another namespace")
}
