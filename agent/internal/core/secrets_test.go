package core

import (
	"testing"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// An older record does not know which of its values came from Secrets, so it has to find out before any is shown.
func TestEveryDifferenceThatShowsAValueCountsAsQuoting(t *testing.T) {
	fields := []diff.Field{{Path: "/data/url", Live: `"a"`, Desired: `"b"`}}
	for name, c := range map[string]struct {
		verdict diff.Verdict
		want    bool
	}{
		"none":             {diff.Verdict{}, false},
		"drift":            {diff.Verdict{Drift: diff.Report{Fields: fields}}, true},
		"an addition":      {diff.Verdict{Added: diff.Report{Fields: fields}}, true},
		"hidden by a rule": {diff.Verdict{Hidden: []diff.Hiding{{Fields: fields}}}, true},
	} {
		f := &Facts{Memory: Memory{Findings: status.Findings{object.ID{}: {Verdict: c.verdict}}}}
		if got := quotesObjects(f); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
