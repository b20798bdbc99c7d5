package input_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/plumbline-gitops/plumbline/e2e/drive"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// offline returns a function that runs a command in a new folder with these files.
func offline(t *testing.T) func(f files, args ...string) harness.Result {
	p := harness.Plumbline{CLI: drive.CLI{Binary: harness.Binary(t), CacheDir: t.TempDir()}}
	return func(f files, args ...string) harness.Result {
		dir := t.TempDir()
		for name, content := range f {
			must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
			must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
		}
		for i := range args {
			args[i] = strings.ReplaceAll(args[i], "DIR", dir)
		}
		return p.Run(t, args...)
	}
}

func TestLimitsOfRenderAndLint(t *testing.T) {
	t.Parallel()
	run := offline(t)
	f := chart(configMap("a")+"  labels: &a {a: b}\n  annotations: *a\n---\n"+configMap("b"), "fleet.yaml", "")
	if r := run(f, "render", "DIR"); r.ExitCode != 0 {
		t.Fatal(r.Stderr)
	}
	command := "render"
	for _, flag := range [][2]string{
		{"--max-file-size", "50"}, {"--max-bundle-size", "100"}, {"--max-objects", "1"}, {"--max-yaml-values", "10"}, {"--max-yaml-depth", "2"},
		{"--max-alias-size", "10"}, {"--max-chart-size", "600"}, {"--max-template-time", "1ns"}, {"--max-render-time", "1ns"}, {"--max-file-size", "64MB"},
	} {
		command = map[string]string{"render": "lint", "lint": "render"}[command]
		if r := run(f, command, "DIR", flag[0], flag[1]); r.ExitCode != 1 || !strings.Contains(r.Stdout+r.Stderr, flag[0]) {
			t.Errorf("%s %s gives %+v", command, flag, r)
		}
	}
}

func TestFilesThatFlagsName(t *testing.T) {
	t.Parallel()
	run := offline(t)
	render := func(name, flag, content string) harness.Result {
		f := files{
			name: content, "repo/Chart.yaml": chartYAML, "repo/templates/a.yaml": configMap("a") + "data: {a: '{{ .Values.a }}'}",
			"repo/fleet.yaml": `helm: {values: {a: '${ get .ClusterValues "cluster-name" | default .ClusterName }'}}`,
		}
		return run(f, "render", "DIR/repo", flag, "DIR/"+name)
	}
	notepad := func(text string) string {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		must(t, err)
		return encoded
	}
	const yaml, json, toml = "---\n---\n# Note\n<<: {cluster-name: &a café}\n---\n", "{\"cluster-name\": \"café\"}\n", "# Note\ncluster-name = \"café\"\n"
	for flag, forms := range map[string]files{
		"--config":              {"a é.YAML": notepad(yaml), "a.JSON": "\ufeff" + json, "a.TOML": notepad(toml)},
		"--cluster-values-file": {"a é.YAML": notepad(yaml), "a.JSON": "\ufeff" + json},
	} {
		for name, content := range forms {
			if r := render(name, flag, content); !strings.Contains(r.Stdout, "a: café") {
				t.Errorf("%s %s gives %+v", flag, name, r)
			}
		}
		for content, says := range map[string]string{
			"name: a\nname: b":     `a.yaml:2: the key "name" is repeated`,
			"path:\n\t- a":         "a.yaml:2: invalid YAML: the line is indented with a tab",
			"name: a\n<<<<<<< a\n": "a.yaml:2: this is a merge-conflict marker",
			"version https://git-lfs.github.com/spec/v1\n": "a.yaml:1: this is a Git LFS pointer",
		} {
			if r := render("a.yaml", flag, content); r.ExitCode != 1 || !strings.Contains(r.Stderr, says) {
				t.Errorf("%s with %q gives %+v", flag, content, r)
			}
		}
	}
	for _, c := range [][4]string{
		{"--config", "a.yaml", "\ncluster-name: 1.10", "a.yaml:2: cluster-name must be text"},
		{"--config", "a.yaml", "\ncluster-name: yes", "a.yaml:2: cluster-name must be text"},
		{"--config", "a.toml", "\nname = a", "a.toml:2: invalid TOML"},
		{"--cluster-values-file", "a.yaml", "\ntag: 1.10", "a.yaml:2: tag "},
	} {
		if r := render(c[1], c[0], c[2]); !strings.Contains(r.Stderr, c[3]) {
			t.Errorf("%s with %q gives %+v", c[0], c[2], r)
		}
	}
}
