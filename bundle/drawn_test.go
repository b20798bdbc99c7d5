package bundle_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
)

func drawing(expression string) string {
	return configMap("a") + "data:\n  value: {{ " + expression + " | toString | quote }}\n"
}

// after renders a scene with an earlier render's values, as they come back from storage.
func (s scene) after(t *testing.T, earlier *bundle.Rendered) *bundle.Rendered {
	t.Helper()
	text, err := json.Marshal([]bundle.Drawn{earlier.Drawn})
	if err == nil {
		err = json.Unmarshal(text, &s.env.Earlier)
	}
	if err != nil {
		t.Fatal(err)
	}
	return s.render(t)
}

func TestEachRandomFunctionRepeats(t *testing.T) {
	for _, expression := range []string{
		"list (randAlphaNum 9) (randAlphaNum 9) (randAlpha 9) (randAscii 9) (randNumeric 9) (randBytes 9) (randInt 0 999999999)",
		"uuidv4", `shuffle "abcdefghijklmnop"`, "now", `htpasswd "a" "b"`, `bcrypt (randAlpha 9)`, `encryptAES "a" "b"`,
		`genSignedCertWithKey "a" nil (list "a") 1 (genCAWithKey "b" 1 (genPrivateKey "ecdsa")) (genPrivateKey "ecdsa")`,
		`list (genSelfSignedCert "a" nil nil 1) (genSignedCert "a" nil nil 1 (genCA "b" 1))`,
		`list uuidv4 (keys .Values) (values .Values)`, ".Values.drawn",
	} {
		t.Run(expression, func(t *testing.T) {
			s := scene{files: files{"Chart.yaml": chartYAML, "templates/a.yaml": drawing(expression), "values.yaml": "{a: 1, b: 2, c: 3, d: 4, e: 5, f: 6}"}}
			if expression == ".Values.drawn" {
				s.files["fleet.yaml"] = "helm: {values: {drawn: '${ randAlpha 9 }'}}"
			}
			first := s.render(t)
			s.files["README.md"] = "A word."
			second := s.after(t, first)
			equal(t, second.Repeats(), true)
			equal(t, field(t, second.Objects[0], "data.value"), field(t, first.Objects[0], "data.value"))
		})
	}
}

func TestKustomizedHooksAndDraws(t *testing.T) {
	const hook = "  annotations: {helm.sh/hook: pre-upgrade}\n"
	patched := func(value string) string {
		return "resources: [own.yaml]\npatches: [{target: {name: h}, patch: '[{op: add, path: /data, value: {a: " + value + "}}]'}]"
	}
	base := files{
		"Chart.yaml": chartYAML, "templates/a.yaml": drawing("randAlpha 16"), "templates/h.yaml": configMap("h") + hook,
		"kustomization.yaml": patched("one"), "own.yaml": configMap("own") + hook,
	}
	first := scene{files: base}.render(t)
	for name, c := range map[string]struct {
		file, text string
		same       bool
	}{
		"a patch for the chart's hook": {"kustomization.yaml", patched("two"), true},
		"the chart's hook":             {"templates/h.yaml", configMap("h") + hook + "immutable: true", false},
		"the kustomization's hook":     {"own.yaml", configMap("own") + hook + "immutable: true", false},
	} {
		next := maps.Clone(base)
		next[c.file] = c.text
		if got := (scene{files: next}).after(t, first).Repeats(); got != c.same {
			t.Errorf("after a change to %s, keeping the values is %t", name, got)
		}
	}
}

func TestWhatDrawsAgain(t *testing.T) {
	base := files{
		"Chart.yaml": chartYAML, "values.yaml": "host: one", "templates/a.yaml": drawing("randAlpha 16"),
		"templates/b.yaml": configMap("b") + `data: {url: "{{ randNumeric 9 }}@{{ .Values.host }}", revision: "{{ .Release.Revision }}"}`,
	}
	another := configMap("c") + "data: {c: {{ randAlpha 16 }}}"
	for name, c := range map[string]struct {
		changes    files
		keep, same bool
	}{
		"a README":                         {changes: files{"README.md": "A word."}, same: true},
		"a comment in a template":          {changes: files{"templates/a.yaml": "# A word.\n" + base["templates/a.yaml"]}, same: true},
		"a value that nothing uses":        {changes: files{"fleet.yaml": "helm: {values: {spare: 1}}"}, same: true},
		"a test":                           {changes: files{"templates/t.yaml": configMap("t") + "  annotations: {helm.sh/hook: test}"}, same: true},
		"a sync":                           {changes: files{"fleet.yaml": "forceSyncGeneration: 1"}, same: true},
		"a new host beside a random value": {changes: files{"values.yaml": "host: two"}},
		"a new hook":                       {changes: files{"templates/t.yaml": configMap("t") + "  annotations: {helm.sh/hook: pre-upgrade}"}},
		"a request":                        {changes: files{"fleet.yaml": "helm: {redraw: 1}"}},
		"a new host, under KeepDrawn":      {changes: files{"values.yaml": "host: two"}, keep: true, same: true},
		"a like call, under KeepDrawn":     {changes: files{"templates/0.yaml": another}, keep: true},
	} {
		t.Run(name, func(t *testing.T) {
			first := scene{files: base}.render(t)
			second := scene{files: base.with(c.changes), env: bundle.Env{Revision: 2, Upgrade: true, KeepDrawn: c.keep}}.after(t, first)
			a := second.Objects[slices.Index(strings.Fields(names(second.Objects)), "a")]
			equal(t, field(t, a, "data.value") == field(t, first.Objects[0], "data.value"), c.same)
		})
	}
}

func TestAChartThatDrawsNothingHasNothingToStore(t *testing.T) {
	rendered := scene{files: files{"Chart.yaml": chartYAML, "templates/a.yaml": drawing("1")}}.render(t)
	equal(t, rendered.Drew(), false)
	equal(t, rendered.Drawn, bundle.Drawn{})
}

func TestLacksChartAt(t *testing.T) {
	deployment := scene{files: files{
		"Chart.yaml": chartYAML, "fleet.yaml": "{}", "templates/a.yaml": drawing("1"),
		"left/README.md": "It has moved.", "remote/fleet.yml": "helm: {chart: 'oci://example.test/a'}", "local/Chart.yaml": chartYAML,
	}}.deploy(t)
	for dir, want := range map[string]bool{"gone": true, "left": true, "remote": false, "local": false, ".": false} {
		if got := deployment.LacksChartAt(dir); got != want {
			t.Errorf("%s: got %v, want %v", dir, got, want)
		}
	}
}
