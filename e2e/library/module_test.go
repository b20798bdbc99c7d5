// Package library tests the public packages as another module sees them.
package library

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

const module = "github.com/plumbline-gitops/plumbline"

// buildElsewhere builds testdata/audit in a module of its own, which requires this one at its dependencies' versions.
func buildElsewhere(t *testing.T) string {
	root, err := filepath.Abs("../..")
	must(t, err)
	dir := t.TempDir()
	for _, name := range []string{"go.mod", "go.sum", "e2e/library/testdata/audit/main.go"} {
		text, err := os.ReadFile(filepath.Join(root, name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, filepath.Base(name)), text, 0o600))
	}
	for _, args := range [][]string{
		{"mod", "edit", "-module=example.com/audit", "-require=" + module + "@v0.0.0", "-replace=" + module + "=" + root},
		{"build", "-o", "audit", "."},
	} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "GOPROXY=off")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, out)
		}
	}
	return filepath.Join(dir, "audit")
}

func TestAnotherModuleFetchesRendersAndJudges(t *testing.T) {
	harness.Binary(t) // It makes this test's cached result depend on the sources.
	cluster := harness.StartCluster(t, controlplane.Options{})
	cluster.MustKubectl(t, "create", "configmap", "web", "--from-literal=colour=red", "--from-literal=size=edited")
	cluster.MustKubectl(t, "create", "configmap", "db", "--from-literal=size=edited")
	repo := harness.NewRepo(t)
	repo.Commit(t, map[string]string{
		"web/fleet.yaml":        "{helm: {values: {colour: '${ \"RED\" | lower }'}}, diff: {comparePatches: [{jsonPointers: [/data/size]}]}}",
		"web/Chart.yaml":        "{apiVersion: v2, name: web, version: 1.0.0}",
		"web/templates/a.yaml":  "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata:\n  size: small\n  colour: {{ .Values.colour }}\n",
		"db/fleet.yaml":         "",
		"db/kustomization.yaml": "{configMapGenerator: [{name: db, literals: [size=small]}, {name: new}], generatorOptions: {disableNameSuffixHash: true}}",
	})
	const want = `ConfigMap default/db modified=true missing=false
ConfigMap default/new modified=true missing=true
ConfigMap default/web modified=false missing=false
`
	audit := buildElsewhere(t)
	for _, mode := range []string{"workers", "alone"} {
		cmd := exec.CommandContext(t.Context(), audit, repo.URL(), t.TempDir(), mode)
		cmd.Env = append(os.Environ(), "KUBECONFIG="+cluster.Kubeconfig(controlplane.Agent))
		if out, err := cmd.CombinedOutput(); err != nil || string(out) != want {
			t.Errorf("%s: %v\n%s", mode, err, out)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
