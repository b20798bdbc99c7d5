package diff

import (
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/rule"
)

func TestRulesDecideWhatIsDrift(t *testing.T) {
	for _, c := range []struct {
		name, rule, git, live string
		want                  []string
	}{
		{"a deleted field stays drift under replace", `operations: [{op: replace, path: /spec/a, value: x}]`, `{a: 1, b: 1}`, `{b: 1}`, []string{"/spec/a"}},
		{"a test reads numbers as text", `operations: [{op: test, path: /spec/b, value: "1"}, {op: remove, path: /spec/a}]`, `{a: 1, b: 1}`, `{a: 2, b: 1}`, nil},
		{"a copy keeps its source in view", `operations: [{op: copy, from: /spec/a, path: /spec/c}, {op: remove, path: /spec/a}]`, `{a: 1}`, `{a: 2}`, []string{"/spec/a"}},
		{"a moved value can be removed", `operations: [{op: move, from: /spec/a, path: /spec/c}, {op: remove, path: /spec/c}]`, `{a: 1}`, `{a: 2}`, nil},
		{"a removal shifts later indexes", `jsonPointers: [/spec/args/0, /spec/args/0]`, `{args: [a, b, c]}`, `{args: [d, e, f]}`, []string{"/spec/args/2"}},
		{"an index past git picks an addition", `jsonPointers: [/spec/args/1]`, `{args: [a]}`, `{args: [a, b]}`, nil},
		{"an index past git spares git's entries", `jsonPointers: [/spec/env/1]`, `{env: [{name: a, value: 1}]}`, `{env: [{name: b}, {name: a, value: 2}]}`, []string{"/spec/env/[name=a]/value"}},
		{"another entry is no stand-in", `jsonPointers: [/spec/env/0/value]`, `{env: [{name: a, value: 1}]}`, `{env: [{name: b, value: 2}]}`, []string{"/spec/env/[name=a]"}},
		{"a key can be ignored", `jsonPointers: [/spec/ports/0/port]`, `{ports: [{port: 1}]}`, `{ports: [{port: 2, protocol: TCP}]}`, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			var spec rule.Spec
			must(t, yaml.UnmarshalStrict([]byte(c.rule), &spec))
			s := underRules(t, versions{git: parse(t, "spec: "+c.git), live: parse(t, "spec: "+c.live)}, spec)
			if got := pathsOf(s.drift()); !slices.Equal(got, c.want) {
				t.Errorf("drift at %v, want %v", got, c.want)
			}
		})
	}
}

func TestAHiddenValueFollowsANamelessEntry(t *testing.T) {
	earlier, live := parse(t, `spec: {peers: [{at: a}, {at: b}]}`), parse(t, `spec: {peers: [{at: a, token: ta}, {at: b}]}`)
	for git, want := range map[string]string{
		`[{at: b}, {at: a}]`:          `[{at: b}, {at: a, token: ta}]`,
		`[{at: c}, {at: a}, {at: b}]`: `[{at: c}, {at: a, token: ta}, {at: b}]`,
		`[{at: b}]`:                   `[{at: b}]`,
		`[{at: c}, {at: b}]`:          `[{at: c, token: ta}, {at: b}]`,
	} {
		v := versions{git: parse(t, "spec: {peers: "+git+"}"), live: live, earlier: []slot{earlier}}
		same(t, git, underRules(t, v, rule.Spec{JSONPointers: []string{"/spec/peers/*/token"}}).sent, parse(t, "spec: {peers: "+want+"}"))
	}
}

func TestRulesThatDoNothingAreNamed(t *testing.T) {
	specs := []rule.Spec{{Kind: "Other", Managers: []string{"m"}}, {Kind: "Widget"}, {JSONPointers: []string{"/spec/a", "/spec/b"}}}
	object := parse(t, "spec: {a: 1}")
	s := underRules(t, versions{git: object, live: object}, specs...)
	used := map[RulePart]bool{}
	for _, part := range s.used {
		used[part] = true
	}
	rules, err := rule.CompileAll(specs)
	must(t, err)
	want := []string{
		"diff.comparePatches[0] matches no object; check its apiVersion, kind, namespace and name",
		"diff.comparePatches[1] has no operations, jsonPointers or managers, so it ignores nothing",
		"diff.comparePatches[2]: no matching object has the path /spec/b",
	}
	if got := RuleWarnings(rules, []kube.Ref{s.ref}, used); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
