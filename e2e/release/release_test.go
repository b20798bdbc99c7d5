//go:build release

// Package release runs the binaries that users get. They are built from HEAD; `make test-release` runs it.
package release

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/drive"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

const module = "github.com/plumbline-gitops/plumbline"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", args, err, out, stderr.String())
	}
	return strings.TrimSpace(string(out))
}

// clone returns a repository that holds only HEAD's history, as branch main.
func clone(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	run(t, dir, nil, "git", "init", "--quiet", "--initial-branch=main")
	run(t, dir, nil, "git", "remote", "add", "origin", "https://"+module) // goreleaser takes the project's address from it.
	run(t, dir, nil, "git", "pull", "--quiet", "--no-tags", run(t, "", nil, "git", "rev-parse", "--show-toplevel"), "HEAD")
	return dir
}

// fromArchive unpacks a snapshot release for this platform alone.
func fromArchive(t *testing.T) (binary, version string) {
	source, dir := clone(t), t.TempDir()
	config, err := os.ReadFile(filepath.Join(source, ".goreleaser.yaml"))
	must(t, err)
	config = regexp.MustCompile(`targets: .*`).ReplaceAll(config, []byte("targets: ["+runtime.GOOS+"_"+runtime.GOARCH+"]"))
	must(t, os.WriteFile(filepath.Join(source, ".goreleaser.yaml"), config, 0o600))
	run(t, source, nil, "git", "tag", "v1.2.3")
	run(t, source, nil, append(strings.Fields(cmp.Or(os.Getenv("GORELEASER"), "goreleaser")), "release", "--snapshot")...)
	archives, err := filepath.Glob(filepath.Join(source, "dist", "*.tar.gz"))
	if len(archives) != 1 {
		t.Fatalf("the archives are %v (%v)", archives, err)
	}
	run(t, dir, nil, "tar", "xzf", archives[0])
	for _, name := range []string{"LICENSE", "docs/install.md", "charts/plumbline-agent/templates/shared/crds.yaml", "charts/plumbline-hub/Chart.yaml"} {
		_, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
	}
	must(t, os.RemoveAll(source))
	return filepath.Join(dir, "plumbline"), "v1.2.3"
}

// fromGoInstall takes the module from a local git URL, and its dependencies from the module cache.
func fromGoInstall(t *testing.T) (binary, version string) {
	source, dir := clone(t), t.TempDir()
	commit := run(t, source, nil, "git", "rev-parse", "HEAD")
	run(t, dir, []string{
		"GOBIN=" + dir, "GOPRIVATE=" + module, "GOSUMDB=off", "GOPROXY=file://" + run(t, dir, nil, "go", "env", "GOMODCACHE") + "/cache/download",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + source + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", module+"/cmd/plumbline@"+commit)
	must(t, os.RemoveAll(source))
	return filepath.Join(dir, "plumbline"), commit[:12]
}

func TestReleasedBinariesDeployAndSeeDrift(t *testing.T) {
	cluster := harness.StartCluster(t, controlplane.Options{})
	for name, build := range map[string]func(*testing.T) (binary, version string){"archive": fromArchive, "go-install": fromGoInstall} {
		t.Run(name, func(t *testing.T) {
			binary, version := build(t)
			t.Chdir(t.TempDir())
			repo := harness.NewRepo(t)
			repo.Commit(t, map[string]string{
				"Chart.yaml":              "{apiVersion: v2, name: shop, version: 1.0.0}",
				"templates/settings.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata: {colour: red}\n",
			})
			// Nothing is on PATH, so the binary has to do without git and helm.
			cli := drive.CLI{Binary: binary, Kubeconfig: cluster.Kubeconfig(controlplane.Agent), CacheDir: t.TempDir(), Env: []string{"PATH="}}
			agent := &harness.Agent{Plumbline: harness.Plumbline{CLI: cli}, Name: name, Repo: repo}
			if out := agent.Run(t, "version").Stdout; !strings.Contains(out, version) {
				t.Errorf("the version is %q, and not %s", out, version)
			}
			expect := func(state string) {
				t.Helper()
				if result := agent.Once(t); result.ExitCode != 0 {
					t.Fatal(result.Stderr)
				}
				if bundle := agent.Status(t).Bundle(name); bundle.State != state {
					t.Fatalf("the bundle is not %s: %+v", state, bundle)
				}
			}
			expect("Ready")
			cluster.MustKubectl(t, "patch", "configmap", name, "--patch", `{"data": {"colour": "blue"}}`)
			expect("Modified")
		})
	}
}
