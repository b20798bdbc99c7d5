package controlplane_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

func start(t *testing.T) *controlplane.ControlPlane {
	t.Helper()
	plane, err := controlplane.Start(t.Context(), controlplane.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(plane.Stop)
	return plane
}

func kubectl(t *testing.T, plane *controlplane.ControlPlane, line string, more ...string) string {
	t.Helper()
	out, err := plane.Kubectl(t.Context(), append(strings.Fields(line), more...)...)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(out)
}

func TestControlPlane(t *testing.T) {
	plane := start(t)
	kubectl(t, plane, "create configmap first")

	t.Run("only the agent's requests are recorded, impersonated ones too", func(t *testing.T) {
		asAgent := "--kubeconfig=" + plane.Kubeconfig(controlplane.Agent)
		kubectl(t, plane, "label configmap first a=1 --dry-run=server", asAgent)
		kubectl(t, plane, "label configmap first b=2 --as=deployer --as-group=system:masters", asAgent)
		kubectl(t, plane, "label configmap first c=3")
		requests, err := plane.Requests()
		if err != nil {
			t.Fatal(err)
		}
		var got []controlplane.Request
		for _, request := range requests {
			if request.Mutating() {
				request.URI = ""
				got = append(got, request)
			}
		}
		want := []controlplane.Request{
			{Verb: "patch", DryRun: true, Resource: "configmaps", Namespace: "default", Name: "first"},
			{Verb: "patch", Resource: "configmaps", Namespace: "default", Name: "first"},
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	})

	t.Run("a ServiceAccount's token signs in", func(t *testing.T) {
		kubectl(t, plane, "create serviceaccount robot")
		path := filepath.Join(t.TempDir(), "kubeconfig")
		if err := plane.WriteKubeconfig(path, kubectl(t, plane, "create token robot")); err != nil {
			t.Fatal(err)
		}
		got := kubectl(t, plane, "auth whoami -o jsonpath={.status.userInfo.username} --kubeconfig", path)
		if want := "system:serviceaccount:default:robot"; got != want {
			t.Errorf("signed in as %q, want %q", got, want)
		}
	})

	t.Run("a second control plane shares nothing and cleans up", func(t *testing.T) {
		second := start(t)
		if got := kubectl(t, second, "get configmap first --ignore-not-found"); got != "" {
			t.Errorf("the second control plane has the first one's object: %s", got)
		}
		second.Stop()
		if _, err := os.Stat(second.Dir()); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the folder after Stop: %v", err)
		}
	})

	t.Run("data survives a restart of the API server", func(t *testing.T) {
		plane.StopAPIServer()
		if _, err := plane.Kubectl(t.Context(), "get", "--raw=/readyz"); err == nil {
			t.Error("the stopped API server answers")
		}
		if err := plane.StartAPIServer(t.Context()); err != nil {
			t.Fatal(err)
		}
		kubectl(t, plane, "get configmap first")
	})
}

func TestFailedStartQuotesTheLog(t *testing.T) {
	_, err := controlplane.Start(t.Context(), controlplane.Options{APIServerFlags: []string{"--no-such-flag"}})
	if err == nil || !strings.Contains(err.Error(), "unknown flag: --no-such-flag") {
		t.Errorf("got %v, want the API server's complaint", err)
	}
}
