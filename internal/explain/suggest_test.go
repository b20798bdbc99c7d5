package explain

import (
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

func suggest(m api.ModifiedStatus) string {
	return Suggest(api.BundleDeploymentStatus{ModifiedStatus: []api.ModifiedStatus{m}})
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
	edit, ignore := compile(t, suggest(drift("/data/a"))), compile(t, suggest(missing))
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
		if got := compile(t, suggest(drift(path, path))).Spec.JSONPointers; !slices.Equal(got, []string{want}) {
			t.Errorf("%s: got %q, want %s", path, got, want)
		}
	}
}

func TestASuggestionSaysWhenItCannotCoverAll(t *testing.T) {
	m := drift("/data/a")
	if got := suggest(m); strings.Contains(got, "#") {
		t.Errorf("got:\n%s", got)
	}
	moreObjects := Suggest(api.BundleDeploymentStatus{ModifiedStatus: []api.ModifiedStatus{m}, Omitted: api.OmittedCounts{Modified: 1}})
	m.MoreFields = 1
	for _, got := range []string{suggest(m), moreObjects} {
		if !strings.Contains(got, "# More fields") || !slices.Equal(compile(t, got).Spec.JSONPointers, []string{"/data/a"}) {
			t.Errorf("got:\n%s", got)
		}
	}
}

func TestASuggestionJoinsTheRulesThatAreThere(t *testing.T) {
	other := drift("/data/b")
	other.Name = "other"
	text := suggest(drift("/data/old")) + Suggest(api.BundleDeploymentStatus{Rules: 1, ModifiedStatus: []api.ModifiedStatus{drift("/data/a"), other}})
	var file struct {
		Diff struct{ ComparePatches []rule.Spec }
	}
	if err := yaml.UnmarshalStrict([]byte(text), &file); err != nil || len(file.Diff.ComparePatches) != 3 {
		t.Errorf("%v in:\n%s", err, text)
	}
}

func TestNoRuleSilencesAFailedPrune(t *testing.T) {
	m := drift()
	m.Delete = true
	if got := suggest(m); got != "" {
		t.Errorf("got:\n%s", got)
	}
}

func TestASuggestionSelectsAnObjectWhoseNameIsHidden(t *testing.T) {
	m := drift("/data/a")
	m.Namespace, m.Name = "(hidden)", "app-(hidden)"
	r := compile(t, suggest(m))
	for name, want := range map[string]bool{"app-x7": true, "web": false} {
		if r.Selects(rule.Target{APIVersion: "v1", Kind: "ConfigMap", Namespace: "n", Name: name}) != want {
			t.Errorf("%s: selected is not %t", name, want)
		}
	}
}

func TestOneSuggestionCoversAllClusters(t *testing.T) {
	on := func(paths ...string) api.BundleDeploymentStatus {
		return api.BundleDeploymentStatus{ModifiedStatus: []api.ModifiedStatus{drift(paths...)}}
	}
	got := compile(t, Suggest(on("/data/a"), api.BundleDeploymentStatus{}, on("/data/b", "/data/a"))).Spec.JSONPointers
	if !slices.Equal(got, []string{"/data/a", "/data/b"}) {
		t.Errorf("got %q", got)
	}
}
