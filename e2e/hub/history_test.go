package hub

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/history"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// awaitHistory waits until 'plumbline history' gives these events, oldest first. A bar separates alternatives.
func (f *fleet) awaitHistory(t *testing.T, want string, args ...string) (timeline history.Timeline) {
	t.Helper()
	harness.Eventually(t, func() error {
		timeline = history.Timeline{}
		must(t, json.Unmarshal([]byte(f.run(t, 0, append([]string{"history", "-o", "json"}, args...)...)), &timeline))
		var events []string
		for _, e := range slices.Backward(timeline.Entries) {
			events = append(events, string(e.Event))
		}
		if got := strings.Join(events, " "); !slices.Contains(strings.Split(want, "|"), got) {
			return fmt.Errorf("the history has %q, want %q", got, want)
		}
		return nil
	})
	return timeline
}

func (f *fleet) remembered(t *testing.T) {
	a := f.keepClaim(t, "remembered", f.prod)
	f.awaitHistory(t, "Deleted Kept|Kept Deleted", "remembered-db", "--topic", "deletions") // Only the deletion waits for the hub.
	a.edit(t, f.prod, "a", "value", "hand")
	f.awaitHistory(t, "Deployed Drifted", "--bundle", "remembered-a", "--cluster", f.prod.name)
	f.run(t, 0, "correct", "remembered-a", "--cluster", f.prod.name)
	f.awaitHistory(t, "Drifted Corrected", "remembered-a", "--topic", "drift")
	asked := f.awaitHistory(t, "CorrectionRequested", "remembered-a", "--topic", "requests", "--cluster", f.prod.name).Entries[0]
	f.run(t, 0, "pause", "remembered-a", "--reason", "looking into it")
	paused := f.awaitHistory(t, "Paused", "repo/remembered", "--topic", "pauses").Entries[0]
	equal(t, "the actor", paused.By, controlplane.Agent) // The commands run as that user, and kubectl as another.
	equal(t, "the actor of the correction", asked.By, paused.By)
	f.kubectl(t, "patch", "bundles.plumbline.dev", "remembered-a", "--type=merge", "-p", `{"spec":{"paused":false}}`)
	equal(t, "the actor of a patch", f.awaitHistory(t, "Paused Resumed", "repo/remembered", "--topic", "pauses").Entries[0].By, "")

	f.kubectl(t, "delete", "gitrepo", a.name)
	f.awaitHistory(t, "Deployed Deleted Removed", "remembered-a", "--topic", "deployments,deletions")
	table := f.run(t, 0, "history", "remembered", "--cluster", f.prod.name, "--since", "1h")
	contains(t, table, "ConfigMap remembered/db", "PersistentVolumeClaim remembered/data: ", "/data/value, written by", "reason: looking into it", "reaches back to")
	t.Log(table)
}
