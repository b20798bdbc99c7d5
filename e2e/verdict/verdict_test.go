// Package verdict plays the cases in cases/: each commits to a git repository,
// edits a real cluster, and checks Plumbline's verdict and the live objects.
// docs/development.md describes the steps.
package verdict

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// casesAtOnce does not follow the number of cores, because cases mostly wait.
const casesAtOnce = 8

// TestOnce starts a new process with an empty cache for every look, which
// proves that nothing lives only in memory or on disk.
func TestOnce(t *testing.T) {
	playAll(t, func(agent *harness.Agent) looker { return once{agent} })
}

// TestDaemon keeps one agent running per case, which proves polling and watching.
func TestDaemon(t *testing.T) {
	playAll(t, func(agent *harness.Agent) looker { return &daemon{agent: agent} })
}

func playAll(t *testing.T, newLooker func(*harness.Agent) looker) {
	cases := loadCases(t)
	harness.Binary(t) // a broken build fails once, not in every case
	cluster := harness.StartCluster(t, controlplane.Options{Controllers: controlplane.BasicControllers()})
	startWebhook(t, cluster)
	var players errgroup.Group
	players.SetLimit(casesAtOnce)
	for _, c := range cases {
		players.Go(func() error {
			t.Run(c.Name, func(t *testing.T) { newScenario(t, cluster, c.namespace, newLooker).play(c.Steps) })
			return nil
		})
	}
	must(t, players.Wait())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
