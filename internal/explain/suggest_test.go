package explain

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/rule"
)

func drift(paths ...string) api.ModifiedStatus {
	m := api.ModifiedStatus{ObjectReference: api.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "web.v1"}}
	for _, path := range paths {
		m.Fields = append(m.Fields, api.FieldStatus{Path: path})
	}
	return m
}

func compile(t *testing.T, suggestion string) rule.Rule {
	t.Helper()
	var file struct {
		Diff struct{ ComparePatches []rule.Spec }
	}
	if err := yaml.UnmarshalStrict([]byte(suggestion), &file); err != nil {
		t.Fatal(err)
	}
	rules, err := rule.CompileAll(file.Diff.ComparePatches)
	if err != nil || len(rules) != 1 {
		t.Fatalf("%d rules, %v, in:\n%s", len(rules), err, suggestion)
	}
	return rules[0]
}

func TestASuggestionSelectsOneObject(t *testing.T) {
	missing := drift()
	missing.Missing = true
	edit, ignore := compile(t, Suggest(drift("/data/a"))), compile(t, Suggest(missing))
	for _, name := range []string{"web.v1", "web-v1", "web.v10", "my-web.v1"} {
		target := rule.Target{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: name}
		if want := name == "web.v1"; edit.Selects(target) != want || ignore.Ignores(target) != want {
			t.Errorf("%s: selected %t, ignored %t", name, edit.Selects(target), ignore.Ignores(target))
		}
	}
}

func TestEveryPathBecomesAPointer(t *testing.T) {
	for path, want := range map[string]string{
		"/spec/containers/[name=app]/image": "/spec/containers/[name=app]/image",
		"/metadata/labels/a~1b":             "/metadata/labels/a~1b",
		"/data/a: #b":                       "/data/a: #b",
		"/spec/a[0]/b":                      "/spec/*/b",
		"/spec/a[x=y]":                      "/spec/*",
		"/env/[name=(hidden)]/value":        "/env/*/value",
		"/data/lon…":                        "/data/*",
	} {
		if got := compile(t, Suggest(drift(path, path))).Spec.JSONPointers; !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %q, want %s", path, got, want)
		}
	}
}

func TestThePatchCompletesAListThatWasCutShort(t *testing.T) {
	var paths []string
	for i := range listedFields {
		paths = append(paths, fmt.Sprint("/data/k", i))
	}
	m := drift(paths...)
	m.Patch = `{"data":{"k0":"1","x/y":null}}`
	if got := Suggest(m); strings.Contains(got, "#") || !slices.Equal(compile(t, got).Spec.JSONPointers, append(paths, "/data/x~1y")) {
		t.Errorf("got:\n%s", got)
	}
	for _, m.Patch = range []string{`{"data":{"k0":"1…`, `{"ports":[{"port":80}]}`} {
		if got := Suggest(m); !strings.HasPrefix(got, "# More fields") || !slices.Equal(compile(t, got).Spec.JSONPointers, paths) {
			t.Errorf("%s: got:\n%s", m.Patch, got)
		}
	}
}

func TestNoRuleSilencesAFailedPrune(t *testing.T) {
	m := drift()
	m.Delete = true
	if got := Suggest(m); got != "" {
		t.Errorf("got:\n%s", got)
	}
}

func TestASuggestionSelectsAnObjectWhoseNameIsHidden(t *testing.T) {
	m := drift("/data/a")
	m.Namespace, m.Name = "(hidden)", "app-(hidden)"
	r := compile(t, Suggest(m))
	for name, want := range map[string]bool{"app-x7": true, "web": false} {
		if r.Selects(rule.Target{APIVersion: "v1", Kind: "ConfigMap", Namespace: "n", Name: name}) != want {
			t.Errorf("%s: selected is not %t", name, want)
		}
	}
}
