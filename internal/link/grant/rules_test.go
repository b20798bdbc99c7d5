package grant

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/bundle"
)

func TestOnlyAddsRulesTo(t *testing.T) {
	offer := func(rules string) Offer {
		var options bundle.Options
		if err := yaml.UnmarshalStrict([]byte("["+rules+"]"), &options.ComparePatches); err != nil {
			t.Fatal(err)
		}
		return newOffer(options, "inputs")
	}
	const test, remove = "{op: test, path: /t, value: 1}", "{op: remove, path: /a}"
	for name, c := range map[string]struct {
		before, after string
		want          bool
	}{
		"the first entry":           {"", "{jsonPointers: [/a]}", true},
		"an entry in front":         {"{jsonPointers: [/a]}", "{managers: [m]}, {jsonPointers: [/a]}", true},
		"an entry with a test":      {"{jsonPointers: [/a]}", "{jsonPointers: [/a]}, {operations: [" + test + ", " + remove + "]}", true},
		"a path at the end":         {"{jsonPointers: [/l/0]}", "{jsonPointers: [/l/0, /l/1]}", true},
		"a path in front":           {"{jsonPointers: [/s/l/0/a]}", "{jsonPointers: [/s/b, /s/l/0/a]}", true},
		"a manager":                 {"{managers: [m]}", "{managers: [k, m]}", true},
		"one selector less":         {"{kind: Job, name: a, managers: [m]}", "{kind: Job, managers: [m]}", true},
		"no entry is left":          {"{jsonPointers: [/a]}", "", false},
		"a path leaves":             {"{jsonPointers: [/a, /b]}", "{jsonPointers: [/a]}", false},
		"a path gets longer":        {"{jsonPointers: [/a]}", "{jsonPointers: [/a/b]}", false},
		"a manager leaves":          {"{managers: [k, m]}", "{managers: [m]}", false},
		"one selector more":         {"{managers: [m]}", "{namespace: a, managers: [m]}", false},
		"another name":              {"{name: a, managers: [m]}", "{name: b, managers: [m]}", false},
		"a test guards a path":      {"{operations: [" + remove + "]}", "{operations: [" + test + ", " + remove + "]}", false},
		"a test guards a manager":   {"{managers: [m]}", "{managers: [m], operations: [" + test + "]}", false},
		"a removal precedes a test": {"{operations: [" + test + ", " + remove + "]}", "{jsonPointers: [/t], operations: [" + test + ", " + remove + "]}", false},
		"a removal shifts an index": {"{jsonPointers: [/l/1/a]}", "{jsonPointers: [/l/0, /l/1/a]}", false},
	} {
		if got := offer(c.after).OnlyAddsRulesTo(offer(c.before)); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
