// Package harness is what the end-to-end tests share: a real control plane,
// git repositories, and the plumbline binary run as a user runs it. Whatever a
// function starts is stopped when its test ends, and a failure to set something
// up fails the test.
package harness

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/pretendnode"
)

// Patience is how long a test waits for something that should happen soon.
const Patience = 90 * time.Second

// Eventually calls check until it returns nil. After Patience it fails the
// test with the last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	Within(t, Patience, check)
}

// Within is Eventually with another patience.
func Within(t testing.TB, patience time.Duration, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", patience, err)
		}
		time.Sleep(pause)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Cluster is a control plane that belongs to a test. Subtests may share it.
type Cluster struct{ *controlplane.ControlPlane }

// StartCluster starts a control plane without a node, so workloads never become ready.
func StartCluster(t testing.TB, options controlplane.Options) *Cluster {
	t.Helper()
	plane, err := controlplane.Start(t.Context(), options)
	must(t, err)
	t.Cleanup(plane.Stop)
	return &Cluster{plane}
}

// StartClusterWithNode starts a control plane with the workload controllers and a simulated node.
func StartClusterWithNode(t testing.TB) (*Cluster, *pretendnode.Node) {
	t.Helper()
	cluster := StartCluster(t, controlplane.Options{Controllers: controlplane.WorkloadControllers()})
	node, err := pretendnode.Start(t.Context(), cluster.Config(controlplane.Person))
	must(t, err)
	t.Cleanup(node.Stop)
	return cluster, node
}

// MustKubectl runs kubectl as a person and returns its trimmed output.
func (c *Cluster) MustKubectl(t testing.TB, args ...string) string {
	t.Helper()
	out, err := c.Kubectl(t.Context(), args...)
	must(t, err)
	return strings.TrimSpace(out)
}

// Apply runs `kubectl apply` on the manifests as a person, with any further arguments.
func (c *Cluster) Apply(t testing.TB, manifests string, args ...string) {
	t.Helper()
	_, err := c.KubectlWithInput(t.Context(), manifests, append([]string{"apply", "--filename=-"}, args...)...)
	must(t, err)
}

// RequestsDuring returns the requests that agents sent while action ran.
func (c *Cluster) RequestsDuring(t testing.TB, action func()) []controlplane.Request {
	t.Helper()
	before, err := c.Requests()
	must(t, err)
	action()
	after, err := c.Requests()
	must(t, err)
	return slices.Clone(after[len(before):])
}
