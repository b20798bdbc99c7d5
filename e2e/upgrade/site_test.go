//go:build upgrade

package upgrade

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// site is a cluster that the shop is deployed on.
type site struct {
	*harness.Cluster
	name string
	// password is the one that the release generated.
	password string
	// audited counts the requests that have been checked.
	audited int
}

func startSite(t *testing.T, name string) *site {
	t.Helper()
	cluster, node := harness.StartClusterWithNode(t)
	node.FailImage(brokenImage)
	return &site{Cluster: cluster, name: name}
}

func (s *site) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return s.MustKubectl(t, append([]string{"--namespace=shop"}, args...)...)
}

// get returns a JSONPath of an object, or nothing if the object does not exist.
func (s *site) get(t *testing.T, object, path string) string {
	t.Helper()
	return s.kubectl(t, "get", object, "--ignore-not-found", "--output=jsonpath="+path)
}

func (s *site) await(t *testing.T, object, path, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := s.get(t, object, path); got != want {
			return fmt.Errorf("%s: %s of %s is %q, want %q", s.name, path, object, got, want)
		}
		return nil
	})
}

// wantPreserved requires what git alone could not bring back.
func (s *site) wantPreserved(t *testing.T) {
	t.Helper()
	for _, field := range []struct{ object, path, want string }{
		{"secret/db", "{.data.password}", s.password},
		{"deployment/web", "{.spec.replicas}", "3"},
		{"ingress/web", "{.spec.rules[*].host}", "added.example shop.example"},
		{"pvc/data", "{.metadata.name}{.metadata.deletionTimestamp}", "data"},
	} {
		if got := s.get(t, field.object, field.path); got != field.want {
			t.Errorf("%s: %s of %s is %q, want %q", s.name, field.path, field.object, got, field.want)
		}
	}
}

// newWrites returns the agent's writes since the last call, except those to Plumbline's own objects.
func (s *site) newWrites(t *testing.T) []controlplane.Request {
	t.Helper()
	all, err := s.Requests()
	must(t, err)
	requests := slices.Clone(all[s.audited:])
	s.audited = len(all)
	return slices.DeleteFunc(requests, func(r controlplane.Request) bool {
		ownDefinition := r.Resource == "customresourcedefinitions" && strings.HasSuffix(r.Name, ".plumbline.dev")
		return !r.Mutating() || r.DryRun || r.Namespace == ownNamespace || ownDefinition
	})
}

// wantWrites requires that the agent has written exactly these objects since the last check. Each is
// given as resource/name. The audit log has no name for a create.
func (s *site) wantWrites(t *testing.T, objects ...string) {
	t.Helper()
	written, log := sets.New[string](), ""
	for _, request := range s.newWrites(t) {
		written.Insert(request.Resource + "/" + request.Name)
		log += "\n" + request.String()
	}
	if !written.Equal(sets.New(objects...)) {
		t.Fatalf("%s: the agent should have written %v, and wrote %v:%s", s.name, objects, sets.List(written), log)
	}
}

// awaitVerdicts waits until this very process has judged each bundle. The stored status cannot
// tell, because an agent that agrees with it does not write it.
func awaitVerdicts(t *testing.T, agent *harness.Daemon, states map[string]string) {
	t.Helper()
	url := agent.URL(t) + "/metrics"
	harness.Eventually(t, func() error {
		response, err := http.Get(url)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		metrics, err := io.ReadAll(response.Body)
		if err != nil {
			return err
		}
		for bundle, state := range states {
			series := fmt.Sprintf(`plumbline_bundle_state{bundle=%q,repo="shop",state=%q} 1`, bundle, state)
			if !strings.Contains(string(metrics), series) {
				return fmt.Errorf("the agent's metrics lack %s", series)
			}
		}
		return nil
	})
}
