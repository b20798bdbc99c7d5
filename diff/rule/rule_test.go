package rule

import (
	"errors"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func specOf(t *testing.T, text string) (spec Spec) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestSelectors(t *testing.T) {
	target := Target{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "web-api"}
	for text, want := range map[string]struct{ selects, ignores bool }{
		"":                          {true, true},
		"apiVersion: apps/v1beta2":  {true, true},
		"apiVersion: apps":          {true, true},
		"apiVersion: v1":            {},
		"kind: Deploy*":             {true, true},
		"kind: Service":             {},
		"namespace: other":          {},
		"name: web-.*":              {true, true},
		"name: web":                 {false, true},
		"name: web|api":             {false, true},
		"name: db, namespace: shop": {},
	} {
		spec := specOf(t, text)
		plain, err := Compile(spec)
		spec.Operations = []OperationSpec{{Op: "ignore"}}
		ignoring, ignoringErr := Compile(spec)
		if err := errors.Join(err, ignoringErr); err != nil {
			t.Fatal(err)
		}
		if plain.Selects(target) != want.selects || ignoring.Ignores(target) != want.ignores || plain.Ignores(target) {
			t.Errorf("%q: selects %v and ignores %v, want %+v", text, plain.Selects(target), ignoring.Ignores(target), want)
		}
	}
}

func TestAMalformedRuleNamesItsPart(t *testing.T) {
	for text, want := range map[string]string{
		`name: "("`:                          "name: ",
		`kind: "["`:                          "kind: ",
		`jsonPointers: [/a, b]`:              "jsonPointers[1]: ",
		`managers: [""]`:                     "managers[0]: ",
		`operations: [{op: drop, path: /a}]`: `operations[0]: op "drop"`,
		`operations: [{op: remove}]`:         "operations[0]: the path is empty",
		`operations: [{op: move, path: /a}]`: "operations[0]: from: ",
		`operations: [{op: test, path: /a}]`: "operations[0]: op test needs a value",
	} {
		_, err := CompileAll([]Spec{{}, specOf(t, text)})
		if _, typed := errors.AsType[*Error](err); !typed || !strings.HasPrefix(err.Error(), "diff.comparePatches[1]: "+want) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
