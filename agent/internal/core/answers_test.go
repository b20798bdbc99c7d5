package core

import (
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

func TestInputsFollowTheAnswersThatARenderGot(t *testing.T) {
	cluster := bundle.Capabilities{APIVersions: []string{"here/v1"}}
	told := func(api string, served bool) bundle.Answers {
		return bundle.Answers{APIs: map[string]bool{api: served}}
	}
	holds, came, went := told("here/v1", true), told("here/v1", false), told("gone/v1", true)
	failedHook := map[string]record.HookRun{"check": {GivenUp: true}}
	const fresh = "a suffix that no render has"
	for name, c := range map[string]struct {
		record record.Record
		want   string
	}{
		"nothing was rendered":       {record.Record{}, "git"},
		"nothing was asked":          {record.Record{Inputs: "git"}, "git"},
		"the answers hold":           {record.Record{Inputs: "git+1", Answers: holds}, "git+1"},
		"an API came":                {record.Record{Inputs: "git", Answers: came}, fresh},
		"an API went":                {record.Record{Inputs: "git+1", Answers: went}, fresh},
		"git changed too":            {record.Record{Inputs: "old+1", Answers: came}, "git"},
		"one came during an apply":   {record.Record{Operation: &record.Operation{Inputs: "git", Answers: came}}, "git"},
		"one went before an apply":   {record.Record{Operation: &record.Operation{Inputs: "git", Answers: went}}, fresh},
		"one went after an apply":    {record.Record{Operation: &record.Operation{Inputs: "git", Answers: went, Applied: time.Unix(1, 0)}}, "git"},
		"one came after a bad hook":  {record.Record{Operation: &record.Operation{Inputs: "git", Answers: came, Runs: failedHook}}, fresh},
		"none came after a bad hook": {record.Record{Operation: &record.Operation{Inputs: "git", Answers: holds, Runs: failedHook}}, "git"},
		"the new render was undone":  {record.Record{Inputs: "git", Answers: came, Rejected: &record.Rejected{Inputs: "git+1", Answers: holds}}, "git+1"},
		"and its API has gone again": {record.Record{Inputs: "git", Answers: holds, Rejected: &record.Rejected{Inputs: "git+1", Answers: went}}, "git"},
	} {
		got := Identify(&State{Record: c.record}, "git", cluster).Inputs
		if sourcesOf(got) == "git" && got != "git" && got != "git+1" {
			got = fresh
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}

	waiting := &State{}
	waiting.Facts.Inputs, waiting.Facts.Render.Operation = "git", &record.Operation{Inputs: "git", Answers: came}
	if waiting.Facts.After(Identify(waiting, "git", cluster)).Render.Operation != nil {
		t.Error("a render that waits to be applied has outlived its answers")
	}
}
