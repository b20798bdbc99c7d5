package release

import (
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/release/common"
)

func TestLiveRevisions(t *testing.T) {
	for statuses, want := range map[string]struct {
		live     int
		deployed bool
	}{
		"":                                   {0, false},
		"failed failed":                      {2, false},
		"superseded deployed failed":         {2, true},
		"deployed superseded failed":         {3, true},
		"superseded superseded failed":       {2, true},
		"superseded uninstalled":             {0, false},
		"superseded uninstalled failed":      {1, false},
		"uninstalled superseded failed":      {2, true},
		"failed superseded pending-rollback": {2, true},
	} {
		var history History
		for status := range strings.FieldsSeq(statuses) {
			history = append(history, Revision{Status: common.Status(status)})
		}
		if live := len(history.Live()); live != want.live || history.Deployed() != want.deployed {
			t.Errorf("%q: %d revisions are live, and deployed is %t; want %+v", statuses, live, history.Deployed(), want)
		}
	}
}
