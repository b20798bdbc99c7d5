package charts

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
)

const (
	agentChart = "../../charts/plumbline-agent"
	hubChart   = "../../charts/plumbline-hub"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(text)
}

func write(t testing.TB, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// helm runs the real program, without the user's settings. An error includes its output.
func helm(t testing.TB, kubeconfig string, args ...string) (string, error) {
	t.Helper()
	program, err := programs.Helm(t.Context())
	must(t, err)
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program.Path, args...)
	cmd.Env, cmd.Stderr = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + kubeconfig}, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("helm %s: %w\n%s%s", args[0], err, out, stderr.String())
	}
	return string(out), nil
}

// copyOf returns a copy of a chart that a test may change.
func copyOf(t testing.TB, chart string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(chart)))
	return dir
}

// release is a chart in a namespace that enforces the restricted level, and the processes of its pods.
type release struct {
	cluster         *harness.Cluster
	name, namespace string
	pods            []*pod
}

func install(t testing.TB, cluster *harness.Cluster, namespace, name, chart string, args ...string) *release {
	t.Helper()
	cluster.Apply(t, fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}}`, namespace))
	r := &release{cluster: cluster, name: name, namespace: namespace}
	r.helm(t, slices.Concat([]string{"install", name, chart}, args)...)
	r.runPods(t)
	return r
}

func (r *release) upgrade(t testing.TB, chart string, args ...string) {
	t.Helper()
	r.requireRights(t)
	r.helm(t, slices.Concat([]string{"upgrade", r.name, chart, "--reuse-values"}, args)...)
	r.runPods(t)
}

// uninstall lets the pods see their release go before it stops them.
func (r *release) uninstall(t testing.TB) {
	t.Helper()
	r.requireRights(t)
	r.helm(t, "uninstall", r.name)
	for _, p := range r.pods {
		p.Stop(t)
	}
}

func (r *release) helm(t testing.TB, args ...string) {
	t.Helper()
	_, err := helm(t, r.cluster.Kubeconfig(controlplane.Person), append(args, "--namespace", r.namespace)...)
	must(t, err)
}

func (r *release) kubectl(t testing.TB, args ...string) string {
	t.Helper()
	return r.cluster.MustKubectl(t, append([]string{"--namespace", r.namespace}, args...)...)
}

// requireRights fails the test if a pod has logged that it lacks a right.
func (r *release) requireRights(t testing.TB) {
	t.Helper()
	for _, p := range r.pods {
		for line := range strings.Lines(p.Log()) {
			if strings.Contains(line, "is forbidden") && !strings.Contains(line, "being terminated") {
				t.Fatalf("pod %s lacks a right: %s", p.name, line)
			}
		}
	}
}
