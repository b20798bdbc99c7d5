package bundle_test

import (
	"strings"
	"testing"
)

const lfsPointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"

func TestChartThatMayReadAPointerFails(t *testing.T) {
	chart := files{"Chart.yaml": chartYAML, "files/words.txt": lfsPointer, "other/a.txt": "a", "other/b.tpl": "b"}
	using := func(action string) string { return configMap("a") + "# " + action + "\n" }
	for action, reads := range map[string]bool{
		`{{ .Files.Get "files/words.txt" | b64enc }}`:                     true,
		`{{ $.Files.GetBytes "files/words.txt" | toString | sha256sum }}`: true,
		`{{ .Files.Lines "files/words.txt" | len }}`:                      true,
		`{{ (.Files.Glob "files/*").AsSecrets | len }}`:                   true,
		`{{ .Files.Get (printf "files/%s.txt" "words") | len }}`:          true,
		`{{ $name := "files/words.txt" }}{{ .Files.Get $name | len }}`:    true,
		`{{ $all := .Files }}{{ $all.Get "files/words.txt" | len }}`:      true,
		`{{ .Chart.Name }}`:              false,
		`{{ .Files.Get "other/a.txt" }}`: false,
		`{{ range $name, $_ := .Files.Glob "other/*" }}{{ $.Files.Get $name }}{{ end }}`: false,
	} {
		t.Run(action, func(t *testing.T) {
			s := scene{files: chart.with(files{"templates/a.yaml": using(action)})}
			if reads {
				s.fails(t, "files/words.txt:1: this is a Git LFS pointer")
			} else {
				says(t, strings.Join(s.render(t).Warnings, "\n"), "files/words.txt:1: this is a Git LFS pointer")
			}
		})
	}

	const read = `{{ .Files.Get "files/words.txt" | len }}`
	for place, changes := range map[string]files{
		"files/words.txt":            {"values.yaml": "text: '" + read + "'", "templates/a.yaml": using("{{ tpl .Values.text . }}")},
		"templates/notes.conf":       nil,
		"crds/a.yaml":                nil,
		"values.yaml":                nil,
		"charts/sub.tgz":             nil,
		"charts/sub/files/words.txt": {"charts/sub/Chart.yaml": chartYAML, "charts/sub/templates/a.yaml": using(read)},
	} {
		t.Run(place, func(t *testing.T) {
			scene{files: files{"Chart.yaml": chartYAML, place: lfsPointer}.with(changes)}.fails(t, place+":1: this is a Git LFS pointer")
		})
	}
	for _, generator := range []string{"configMapGenerator: [{name: a, files: [a.bin]}]", "secretGenerator: [{name: a, envs: [a.bin]}]"} {
		scene{files: files{"kustomization.yaml": generator, "a.bin": lfsPointer}}.fails(t, "a.bin:1: this is a Git LFS pointer")
	}
}
