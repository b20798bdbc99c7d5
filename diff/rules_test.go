package diff

import (
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
)

func TestRulesDecideWhatIsDrift(t *testing.T) {
	for _, c := range []struct {
		name, rule, git, live string
		want                  []string
	}{
		{"replace covers a deleted key", `operations: [{op: replace, path: /spec/a, value: x}]`, `{a: 1, b: 1}`, `{b: 1}`, nil},
		{"a deleted entry stays drift under replace", `operations: [{op: replace, path: /spec/args/1, value: x}]`, `{args: [a, b]}`, `{args: [a]}`, []string{"/spec/args"}},
		{"a negative index counts from git's end", `jsonPointers: [/spec/args/-1]`, `{args: [a, b]}`, `{args: [a, c]}`, nil},
		{"a hidden entry may come to look like another", `jsonPointers: [/spec/args/0, /spec/args/1]`, `{args: [a, v, b]}`, `{args: [b, v, c]}`, nil},
		{"a hidden entry may move", `jsonPointers: ["/spec/peers/[name=a]"]`, `{peers: [{name: a}, {name: b}]}`, `{peers: [{name: b}, {name: a}]}`, nil},
		{"but not among git's in a keyed list", `jsonPointers: ["/spec/env/[name=a]"]`, `{env: [{name: a}, {name: b}]}`, `{env: [{name: b}, {name: a}]}`, []string{"/spec/env"}},
		{"a controller's copy does not stand for git's entry", `jsonPointers: ["/spec/peers/[host=x]"]`, `{peers: [{to: a}]}`, `{peers: [{host: x, to: a}]}`, []string{"/spec/peers"}},
		{"drift is named by git's index", `jsonPointers: ["/spec/peers/[host=x]"]`, `{peers: [{to: a, at: 1}]}`, `{peers: [{host: x}, {to: a, at: 2}]}`, []string{"/spec/peers/0/at"}},
		{"a list that git leaves out may hold named entries", `jsonPointers: ["/spec/peers/0/hosts/*"]`, `{peers: [{to: a}]}`, `{peers: [{to: a, hosts: [x]}]}`, nil},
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

func TestAnUpdateKeepsWhatRulesNameAndNothingElse(t *testing.T) {
	for _, c := range []struct{ name, pointer, earlier, git, live, want string }{
		{"a named entry stands before git's, which has no name", "/[host=x]", `[{to: a}]`, `[{to: b}]`, `[{host: x, to: c}, {to: a}]`, `[{host: x, to: c}, {to: b}]`},
		{"a named entry stands where git adds one", "/[key=x]", `[{key: a}]`, `[{key: a}, {key: b}]`, `[{key: a}, {key: x}]`, `[{key: a}, {key: x}, {key: b}]`},
		{"a named entry stays last when git replaces its own", "/[key=x]", `[{key: a}]`, `[{key: b}]`, `[{key: a}, {key: x}]`, `[{key: b}, {key: x}]`},
		{"a named entry outlasts git's list", "/[key=x]", `[{key: a}]`, ``, `[{key: a}, {key: x}]`, `[{key: x}]`},
		{"a stray entry lends no value", "/0/weight", ``, `[{name: a, weight: 1}]`, `[{to: b, weight: 2}, {name: a, weight: 3}]`, `[{name: a, weight: 3}]`},
		{"nor does one that took the place of git's", "/0/weight", ``, `[{to: a, weight: 1}]`, `[{to: b, weight: 2}]`, `[{to: a, weight: 1}]`},
		{"nor one with another name and the same values", "/*/token", ``, `[{name: a, to: b, at: c}]`, `[{name: d, to: b, at: c, token: t}]`, `[{name: a, to: b, at: c}]`},
		{"an edited entry keeps its value", "/0/weight", ``, `[{to: a, at: b, weight: 1}]`, `[{to: a, at: c, weight: 2}]`, `[{to: a, at: b, weight: 2}]`},
		{"entries that differ only under a rule keep their order", "/*/weight", ``, `[{to: a, weight: 1}, {to: a, weight: 2}]`, `[{to: a, weight: 2}, {to: a, weight: 3}]`, `[{to: a, weight: 2}, {to: a, weight: 3}]`},
		{"an entry under a rule is not taken for its namesake", "/0", ``, `[{name: a, to: b}, {name: a, to: c}]`, `[{name: a, to: b}]`, `[{name: a, to: b}, {name: a, to: c}]`},
		{"an argument is known by how it begins", "/1", ``, `[run, --port=1]`, `[run, --debug, --port=2]`, `[run, --port=2]`},
		{"a named entry may lose the value that it is named by", "/[effect=a]", ``, `[{key: k, effect: a}]`, `[{key: k, effect: b}]`, `[{key: k, effect: b}]`},
		{"its namesake in git stays itself", "/[effect=a]", ``, `[{key: k, effect: a}, {key: k, effect: b}]`, `[{key: k, effect: b}]`, `[{key: k, effect: b}]`},
		{"a named entry that git replaces lends no value", "/[owner=z]", `[{to: a, owner: z}]`, `[{at: b}]`, `[{to: a, owner: z, token: t}]`, `[{at: b}]`},
		{"a hidden argument may move", "/1", ``, `[a, b, c, d]`, `[a, c, d, b]`, `[a, c, d, b]`},
		{"a stray argument in its place is not the hidden one", "/2", ``, `[a, b, c]`, `[a, c, d]`, `[a, b, c]`},
		{"a hidden argument that leaves git goes", "/1", `[a, b]`, `[a]`, `[a, edited]`, `[a]`},
	} {
		t.Run(c.name, func(t *testing.T) {
			obj := func(peers string) slot {
				if peers == "" {
					return parse(t, "spec: {}")
				}
				return parse(t, "spec: {peers: "+peers+"}")
			}
			v := versions{git: obj(c.git), live: obj(c.live)}
			if c.earlier != "" {
				v.earlier = []slot{obj(c.earlier)}
			}
			same(t, "after the update", underRules(t, v, rule.Spec{JSONPointers: []string{"/spec/peers" + c.pointer}}).updated(), obj(c.want))
		})
	}
}

// Every way in which a commit and a person can change the values of two flags, of which a rule names one.
func TestAFlagKeepsItsOwnValue(t *testing.T) {
	var all [][2]string
	for _, a := range []string{"1", "2", "3"} {
		for _, b := range []string{"1", "2", "3"} {
			all = append(all, [2]string{a, b})
		}
	}
	obj := func(values [2]string) slot {
		return some(fields{"spec": fields{"args": []any{"--a", values[0], "--b", values[1]}}})
	}
	for named, pointer := range []string{"/spec/args/1", "/spec/args/3"} {
		for _, earlier := range all[:2] {
			for _, git := range all {
				for _, live := range all {
					want := git
					if git[named] == earlier[named] {
						want[named] = live[named]
					}
					v := versions{earlier: []slot{obj(earlier)}, git: obj(git), live: obj(live)}
					if got := underRules(t, v, rule.Spec{JSONPointers: []string{pointer}}).updated(); !got.equal(obj(want)) {
						t.Errorf("%s: from %v to %v, with %v live: got %s, want %v", pointer, earlier, git, live, encode(got), want)
					}
				}
			}
		}
	}
}

func TestALongListIsPairedWhole(t *testing.T) {
	var git, live []any
	for i := range int64(3 * window) {
		git = append(git, fields{"at": i})
		live = append(live, fields{"at": i, "token": i})
	}
	obj := func(peers []any) slot { return some(fields{"spec": fields{"peers": peers}}) }
	strays := slices.Concat([]any{fields{"stray": "first"}}, live, []any{fields{"stray": "last"}})
	s := underRules(t, versions{git: obj(git), live: obj(strays)}, rule.Spec{JSONPointers: []string{"/spec/peers/*/token"}})
	if after := s.updated().field("spec").field("peers").list(); !equal(after, live) {
		t.Errorf("an update leaves %d entries, want git's %d with their tokens", len(after), len(live))
	}
}

// Without a budget the work triples with each level, and this would not end.
func TestDeeplyNestedListsArePaired(t *testing.T) {
	nested := func(leaf string, token int) fields {
		route := fields{"to": leaf}
		for range 24 {
			route = fields{"routes": []any{route}}
		}
		return fields{"at": "a", "via": "b", "token": int64(token), "route": route}
	}
	obj := func(peer fields) slot { return some(fields{"spec": fields{"peers": []any{peer}}}) }
	v := versions{git: obj(nested("git", 1)), live: obj(nested("edited", 2))}
	same(t, "after the update", underRules(t, v, rule.Spec{JSONPointers: []string{"/spec/peers/*/token"}}).updated(), obj(nested("git", 2)))
}

func TestAHiddenValueFollowsItsInnerListInALongOne(t *testing.T) {
	var git, live, want []any
	for i := range int64(40) {
		peer := func(token int64, routes ...any) fields { return fields{"token": token, "routes": routes} }
		theirs, ours, defaulted := fields{"owner": "z"}, fields{"to": i, "at": i}, fields{"to": i, "at": i, "port": int64(80)}
		git, live, want = append(git, peer(-1, ours)), append(live, peer(i, theirs, defaulted)), append(want, peer(i, theirs, ours))
	}
	slices.Reverse(live)
	obj := func(peers []any) slot { return some(fields{"spec": fields{"peers": peers}}) }
	spec := rule.Spec{JSONPointers: []string{"/spec/peers/*/token", "/spec/peers/*/routes/[owner=z]"}}
	same(t, "after the update", underRules(t, versions{git: obj(git), live: obj(live)}, spec).updated(), obj(want))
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
	obj := parse(t, "spec: {a: 1}")
	s := underRules(t, versions{git: obj, live: obj}, specs...)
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
	if got := RuleWarnings(rules, []object.Ref{s.ref}, used); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
