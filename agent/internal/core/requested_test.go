package core

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

func TestARequestUndoesOnlyWhatWasSeen(t *testing.T) {
	id := func(name string) object.ID { return object.SecretRef("shop", name).ID() }
	edit := func(s *State, name, value string) {
		s.Facts.Findings[id(name)] = status.Finding{Verdict: diff.Verdict{Drift: diff.Report{Fields: []diff.Field{{Path: "/data/v", Live: value}}}}}
	}
	target := func(s *State) *api.CorrectionTarget { return &s.Facts.Corrections[0].Correction.Targets[0] }
	for name, c := range map[string]struct {
		then func(*State)
		want string
	}{
		"nothing has changed":       {func(*State) {}, "Done a b"},
		"one object was named":      {func(s *State) { *target(s) = api.CorrectionTarget{Objects: target(s).Objects[1:]} }, "Done b"},
		"the status listed too few": {func(s *State) { target(s).Objects = nil }, "Done a b"},
		"a hotfix to the field":     {func(s *State) { edit(s, "a", "hotfix") }, "Outdated b"},
		"a hotfix to a third":       {func(s *State) { edit(s, "c", "hotfix") }, "Outdated a b"},
		"the record was replaced":   {func(s *State) { s.Facts.Salt = "other" }, "Outdated"},
		"the bundle is leaving":     {func(s *State) { s.Assignment.Goal = Remove }, "Outdated"},
		"a pause":                   {func(s *State) { s.Assignment.Paused = true }, "Paused"},
		"a pause in fleet.yaml":     {func(s *State) { s.Record.Options.Paused = true }, "Paused"},
		"a day has passed":          {func(s *State) { s.Facts.Now = s.Facts.Now.Add(24 * time.Hour) }, "Expired"},
		"it has been answered":      {func(s *State) { s.Record.Corrections = []api.CorrectionResult{{ID: "1"}} }, ""},
	} {
		s := &State{Facts: Facts{Now: time.Unix(1e9, 0), Salt: "salt", Memory: Memory{Findings: status.Findings{}}}}
		edit(s, "a", "edited")
		edit(s, "b", "edited")
		seen := status.EditsOf(s.Facts.Findings, s.Facts.Salt)
		s.Facts.Corrections = []api.ActionRequest{{
			Request:    api.Request{At: metav1.NewTime(s.Facts.Now)},
			Correction: &api.Correction{ID: "1", Targets: []api.CorrectionTarget{{All: seen.All(), Objects: []string{seen[id("a")], seen[id("b")]}}}},
		}}
		c.then(s)
		e, got := review(s), ""
		for _, r := range e.Requested {
			got += string(r.Result.Outcome)
		}
		for _, drifted := range e.Drifted {
			got += fmt.Sprint(" ", drifted.Name)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
