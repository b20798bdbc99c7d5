//go:build bench

package cluster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/plumbline-gitops/plumbline/bench/figures"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// patience ends a step that hangs.
const patience = 15 * time.Minute

// cost is what one step took, over all runs.
type cost struct{ seconds, requests, writes figures.Sample }

// result is one tool's costs for one workload.
type result struct {
	firstSync, change, recheck, restart, handEdit cost
	// processorSeconds is what the agent itself used for the first sync.
	processorSeconds figures.Sample
	peakMiB          figures.Sample
}

// site is a new control plane, for one run of one tool.
type site struct {
	*harness.Cluster
	client  kubernetes.Interface
	dynamic dynamic.Interface
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// newSite has the agent's definitions installed, as its chart would, and has served each kind once.
func newSite(b *testing.B, w workload) *site {
	s := &site{Cluster: harness.StartCluster(b, controlplane.Options{})}
	config := s.Config(controlplane.Person)
	config.QPS = -1
	s.client, s.dynamic = kubernetes.NewForConfigOrDie(config), dynamic.NewForConfigOrDie(config)
	s.MustKubectl(b, "create", "namespace", namespace)
	warmUp := harness.NewRepo(b)
	warmUp.Commit(b, map[string]string{"all.yaml": fill(strings.Join([]string{deployment, service, configMap, secret, account}, "---\n"), "warm-up", "web")})
	if result := s.Agent(b, "warm-up", warmUp).Once(b); result.ExitCode != 0 {
		b.Fatal(result.Stderr)
	}
	s.MustKubectl(b, "apply", "--server-side", "--dry-run=server", "--filename", warmUp.Dir+"/all.yaml")
	s.addUnrelated(b, w.unrelated)
	return s
}

func (s *site) addUnrelated(b *testing.B, n int) {
	var group errgroup.Group
	group.SetLimit(16)
	value := strings.Repeat("x", 1024)
	for i := range n {
		group.Go(func() (err error) {
			meta := metav1.ObjectMeta{Name: fmt.Sprint("unrelated-", i)}
			if core := s.client.CoreV1(); i%2 == 0 {
				_, err = core.Secrets(namespace).Create(b.Context(), &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{"value": value}}, metav1.CreateOptions{})
			} else {
				_, err = core.ConfigMaps(namespace).Create(b.Context(), &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"value": value}}, metav1.CreateOptions{})
			}
			return err
		})
	}
	must(b, group.Wait())
}

// measure adds a step's time to c, and its requests up to the moment when none has come for quiet.
func (s *site) measure(b *testing.B, c *cost, quiet time.Duration, step func() time.Duration) {
	requests := s.RequestsDuring(b, func() {
		c.seconds = append(c.seconds, step().Seconds())
		for len(s.RequestsDuring(b, func() { time.Sleep(quiet) })) > 0 {
			continue
		}
	})
	writes, tally := 0, map[string]int{}
	for _, r := range requests {
		if tally[r.Verb+" "+r.Resource+r.Subresource]++; r.Mutating() && !r.DryRun {
			writes++
		}
	}
	if *verbose {
		fmt.Printf("%.3f s, %d requests: %v\n", c.seconds[len(c.seconds)-1], len(requests), tally)
	}
	c.requests, c.writes = append(c.requests, float64(len(requests))), append(c.writes, float64(writes))
}

// expectDeployed fails unless the workload is in the cluster, so that no tool is fast by doing less.
func (s *site) expectDeployed(b *testing.B, w workload) {
	names := s.MustKubectl(b, "get", "deployments,services,configmaps,secrets,serviceaccounts", "--namespace", namespace, "--output=name", "--chunk-size=0")
	if got := strings.Count(names, "/app-"); got != w.bundles*objectsPerBundle {
		b.Fatalf("%d objects are deployed, want %d", got, w.bundles*objectsPerBundle)
	}
}

func (s *site) expectChanged(b *testing.B, name string) {
	live, err := s.client.CoreV1().ConfigMaps(namespace).Get(b.Context(), name, metav1.GetOptions{})
	if must(b, err); live.Data["level"] != "debug" {
		b.Fatalf("the change to %s has not landed", name)
	}
}
