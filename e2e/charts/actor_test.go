package charts

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// operator returns the path of a kubeconfig for alice. She and bob may only read and patch, in the release's namespace.
func (r *release) operator(t *testing.T) string {
	t.Helper()
	r.cluster.Apply(t, fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: operator, namespace: %s},
  rules: [{apiGroups: [plumbline.dev], resources: [gitrepos, bundles, clusters, bundledeployments], verbs: [get, list, patch]}]}`, r.namespace))
	r.kubectl(t, "create", "rolebinding", "operator", "--role=operator", "--user=alice", "--user=bob")
	config, err := clientcmd.LoadFromFile(r.cluster.Kubeconfig(controlplane.Person))
	must(t, err)
	for _, user := range config.AuthInfos {
		user.Impersonate = "alice"
	}
	path := filepath.Join(t.TempDir(), "alice")
	must(t, clientcmd.WriteToFile(*config, path))
	return path
}

// requireTrueActors has alice pause each object with the given arguments, and bob edit it.
func requireTrueActors(t *testing.T, r *release, pauses map[string]string) {
	kubeconfig, cli := r.operator(t), r.cluster.Plumbline(t)
	run := func(command string) string {
		t.Helper()
		result := cli.Run(t, append(strings.Fields(command), "--kubeconfig", kubeconfig, "--namespace", r.namespace)...)
		if result.ExitCode != 0 {
			t.Fatalf("%s: %s", command, result.Stderr)
		}
		return result.Stdout
	}
	awaitHeld := func(object, want string) {
		t.Helper()
		harness.Eventually(t, func() error {
			r.requireRights(t)
			if got := r.kubectl(t, "get", object, "-o", "jsonpath={.status.display.held}"); !strings.HasPrefix(got, want) || want == "" && got != "" {
				return fmt.Errorf("%s is %q, want %q", object, got, want)
			}
			return nil
		})
	}
	for object, target := range pauses {
		bob := func(kind, patch string) error {
			_, err := r.cluster.Kubectl(t.Context(), "patch", "--as=bob", "--namespace", r.namespace, object, "--type", kind, "--patch", patch)
			return err
		}
		run("pause --reason=hotfix " + target)
		awaitHeld(object, "paused by alice at ")
		if !r.pods[0].shows(t, `plumbline_paused_timestamp_seconds{by="alice"`) || !strings.Contains(cli.Run(t, "status", "--namespace", r.namespace).Stdout, "paused by alice") {
			t.Errorf("the metrics or the status lack the pause of %s", object)
		}
		for _, patch := range []string{
			`[{"op": "add", "path": "/spec/requests/-", "value": {"action": "Pause", "cluster": "edge", "by": "alice"}}]`,
			`[{"op": "replace", "path": "/spec/requests/0/reason", "value": "other words"}]`,
		} {
			if err := bob("json", patch); err == nil || !strings.Contains(err.Error(), "must have by: bob") {
				t.Errorf("as bob, %s on %s gives %v", patch, object, err)
			}
		}
		must(t, bob("merge", `{"spec": {"paused": false}}`))
		must(t, bob("merge", `{"spec": {"paused": true}}`))
		awaitHeld(object, "paused by a direct edit")
		run("pause --for=2s " + target)
	}
	for object := range pauses {
		harness.Eventually(t, func() error {
			if paused := r.kubectl(t, "get", object, "-o", "jsonpath={.spec.paused}"); paused != "" {
				return fmt.Errorf("the pause of %s has not ended", object)
			}
			return nil
		})
		awaitHeld(object, "")
	}
}
