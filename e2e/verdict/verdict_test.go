// Package verdict plays the cases in cases/: each commits to a git repository,
// edits a real cluster, and checks Plumbline's verdict and the live objects.
// docs/development.md describes the steps.
package verdict

import (
	"fmt"
	"sync"
	"testing"

	"k8s.io/client-go/kubernetes"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// mode is one way of running the agent.
type mode struct {
	name      string
	newLooker func(*harness.Agent) looker
	atOnce    int
	// nodePorts are from the range in which the API server assigns none by itself.
	nodePorts [2]string
	quick     []string
}

var modes = []mode{
	// A new process with an empty cache for every look proves that nothing lives only in memory or on disk.
	{name: "once", newLooker: newOnce, atOnce: 3, nodePorts: [2]string{"30017", "30027"}, quick: quickOnce},
	// One running agent for each case proves polling and watching.
	{name: "daemon", newLooker: newDaemon, atOnce: 5, nodePorts: [2]string{"30018", "30028"}, quick: quickDaemon},
}

// TestCases plays both modes side by side, on one control plane.
func TestCases(t *testing.T) {
	cases := findCases(t)
	harness.Binary(t) // a broken build fails once, not in every case
	cluster := harness.StartCluster(t, controlplane.Options{Controllers: append(controlplane.BasicControllers(), "resourcequota", "root-ca-cert-publisher")})
	person, err := kubernetes.NewForConfig(cluster.Config(controlplane.Person))
	must(t, err)
	startWebhook(t, cluster)
	var playing sync.WaitGroup
	for _, m := range modes {
		play := func(t *testing.T, _ string, c caseSource) {
			namespace := fmt.Sprintf("%s%03d", m.name, c.serial)
			newScenario(t, cluster, person, namespace, m.newLooker).play(c.steps(t, namespace, m.nodePorts))
		}
		playing.Go(func() {
			t.Run(m.name, func(t *testing.T) { harness.Together(t, m.atOnce, harness.Choose(t, cases, m.quick...), play) })
		})
	}
	playing.Wait()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
