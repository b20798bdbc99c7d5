package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

func TestOldVerdictsAreNeverPlainReady(t *testing.T) {
	for sender, want := range map[heartbeat.Sender]struct {
		state      api.State
		row, cause string
	}{
		heartbeat.Hub:  {heartbeat.Stale, "Stale (Ready 3h ago)\n", "the hub was last heard from at "},
		heartbeat.Once: {api.Ready, "Ready (as of 3h ago)\n", "judged by 'agent --once' at "},
	} {
		r := report{Repos: []repoReport{{Name: "shop"}}, Bundles: []bundleReport{{Repo: "shop", Name: "web", State: api.Ready}}}
		r.Repos[0].Display.State = string(api.Ready)
		if sender == heartbeat.Hub {
			r.Clusters, r.UnreadableClusters = []clusterReport{{Name: "prod"}}, []string{"prod"}
			r.Clusters[0].Display.State = string(api.Ready)
			r.Sums = []sumReport{{Repo: "shop", Name: "web", State: api.Ready, Summary: api.Summary{DesiredReady: 2, Ready: 2}}}
		}
		r = r.withAges(heartbeat.Ages{"shop": {Sender: sender, AsOf: time.Now().Add(-3 * time.Hour)}})
		r = statusFilter{states: []string{string(want.state)}}.apply(r)

		var table strings.Builder
		if err := r.print(&table); err != nil {
			t.Fatal(err)
		}
		if got, rows := table.String(), 2+2*len(r.UnreadableClusters); strings.Count(got, want.row) != rows || strings.Count(got, "Ready") != rows || !strings.Contains(got, want.cause) {
			t.Errorf("%s: want %d rows that end in %q, and the cause:\n%s", sender, rows, want.row, got)
		}
		p := &page{}
		bundleExplanation{Bundles: []explainedBundle{{bundleReport: r.Bundles[0]}}}.describe(p)
		if !strings.Contains(p.String(), "It was Ready 3h ago: "+want.cause) {
			t.Errorf("%s: explain says:\n%s", sender, p)
		}
		text, err := json.Marshal(r.Bundles[0])
		if err != nil || !strings.Contains(string(text), `"state":"`+string(want.state)+`"`) || !strings.Contains(string(text), `"asOf":"`) {
			t.Errorf("%s: the JSON is %s: %v", sender, text, err)
		}
	}
}
