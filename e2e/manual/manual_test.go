// Package manual runs the manual's examples on a real control plane.
package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/hub"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
)

var fenced = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// blocks returns a page's fenced blocks, each as its whole text, its language and its content.
func blocks(t *testing.T, page string) [][]string {
	t.Helper()
	text, err := os.ReadFile(page)
	must(t, err)
	return fenced.FindAllStringSubmatch(string(text), -1)
}

func TestManual(t *testing.T) {
	cluster := harness.StartCluster(t, controlplane.Options{})
	t.Run("the first page, step by step", func(t *testing.T) { follow(t, cluster, "../../docs/start.md") })

	must(t, hub.Prepare(t.Context(), hub.Config{REST: cluster.Config(controlplane.Person), Namespace: "plumbline-system"}))
	pages, err := filepath.Glob("../../docs/*.md")
	must(t, err)
	resources, options := 0, 0
	for _, page := range append(pages, "../../README.md") {
		for _, block := range blocks(t, page) {
			switch example := block[2]; {
			case block[1] != "yaml":
			case strings.Contains(example, "apiVersion: plumbline.dev/"):
				resources++
				t.Run(filepath.Base(page), func(t *testing.T) { checkResource(t, cluster, example) })
			case fleetKey.MatchString(example):
				options++
				t.Run(filepath.Base(page), func(t *testing.T) { checkOptions(t, example) })
			}
		}
	}
	if resources == 0 || options == 0 {
		t.Errorf("found %d resources and %d fleet.yaml files in the manual", resources, options)
	}
}

var (
	namespaceField = regexp.MustCompile(`namespace: [\w-]+`)
	fleetKey       = regexp.MustCompile(`(?m)^(diff|helm|rolloutStrategy|targetCustomizations|correctDrift|dependsOn|defaultNamespace):`)
)

func checkResource(t *testing.T, cluster *harness.Cluster, example string) {
	cluster.Apply(t, namespaceField.ReplaceAllString(example, "namespace: default"), "--dry-run=server", "--validate=strict")
}

func checkOptions(t *testing.T, example string) {
	scan, err := bundle.Discover(t.Context(), fstest.MapFS{"fleet.yaml": {Data: []byte(example)}}, bundle.Repo{Name: "example"})
	must(t, err)
	if b := scan.Bundles[0]; b.Err != nil || len(b.Warnings) > 0 {
		t.Errorf("%v %v in:\n%s", b.Err, b.Warnings, example)
	}
}

// follow runs a page's sh blocks, and the commands of its console blocks, in one shell. The other
// lines of a console block must appear in that block's output, where "…" stands for any word.
func follow(t *testing.T, cluster *harness.Cluster, page string) {
	const separator = "=== next block ==="
	script, expected := "set -e\n", [][]string{}
	for _, block := range blocks(t, page) {
		var lines []string
		for line := range strings.Lines(block[2]) {
			if command, ok := strings.CutPrefix(line, "$ "); ok || block[1] == "sh" {
				script += command
			} else {
				lines = append(lines, line)
			}
		}
		script, expected = script+"echo; echo "+separator+"\n", append(expected, lines)
	}
	bin := t.TempDir()
	must(t, os.Symlink(harness.Binary(t), filepath.Join(bin, "plumbline")))
	set, err := programs.Kubernetes(t.Context())
	must(t, err)
	must(t, os.Symlink(set.Kubectl.Path, filepath.Join(bin, "kubectl")))
	shell := exec.CommandContext(t.Context(), "sh", "-c", script)
	shell.Dir = t.TempDir()
	shell.Env = []string{
		"PATH=" + bin + string(os.PathListSeparator) + os.Getenv("PATH"), "HOME=" + shell.Dir, "KUBECONFIG=" + cluster.Kubeconfig(controlplane.Person),
		"GIT_AUTHOR_NAME=reader", "GIT_AUTHOR_EMAIL=reader@example.com", "GIT_COMMITTER_NAME=reader", "GIT_COMMITTER_EMAIL=reader@example.com",
	}
	output, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for i, got := range strings.Split(string(output), separator)[:len(expected)] {
		for _, line := range expected[i] {
			pattern := strings.ReplaceAll(strings.Join(strings.Fields(regexp.QuoteMeta(line)), `\s+`), "…", `\S+`)
			if !regexp.MustCompile(pattern).MatchString(got) {
				t.Errorf("block %d: %q is not in:\n%s", i+1, line, got)
			}
		}
	}
}
