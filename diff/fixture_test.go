package diff

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/diff/shape"
)

// widgetShape has one field for each way of merging. Fields that it does not name have no schema.
var widgetShape = func() *shape.Shape {
	s, err := shape.FromCRD([]byte(`{"spec":{"versions":[{"name":"v1","schema":{"openAPIV3Schema":{"properties":{"spec":{"properties":{
		"selector": {"x-kubernetes-map-type":"atomic"},
		"tags":     {"x-kubernetes-list-type":"set"},
		"env":      {"x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["name"],"items":{"properties":{"name":{}}}},
		"ports":    {"x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["port","protocol"],"items":{"properties":{"protocol":{"default":"TCP"}}}}
	}}}}}}]}}`), "v1")
	if err != nil {
		panic(err)
	}
	return s
}()

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, text string) slot {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	must(t, err)
	var content fields
	must(t, kjson.Unmarshal(data, &content))
	return some(content)
}

func same(t *testing.T, what string, got, want slot) {
	t.Helper()
	if !got.equal(want) {
		t.Fatalf("%s:\n got %s\nwant %s", what, encode(got), encode(want))
	}
}

func clone(v slot) slot { return some(runtime.DeepCopyJSONValue(v.value)) }

// widgets makes random objects from few names, so that any two overlap.
type widgets struct {
	*rand.Rand
	repeats bool
}

func (w widgets) text() any { return fmt.Sprint("v", w.IntN(1000)) }

func (w widgets) names() []string {
	all := []string{"a", "b", "c/~", "d"}
	w.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:1+w.IntN(len(all))]
}

func (w widgets) texts() fields {
	result := fields{}
	for _, name := range w.names() {
		result[name] = w.text()
	}
	return result
}

func (w widgets) list(item func(name string) any) (list []any) {
	for _, name := range w.names() {
		list = append(list, item(name))
	}
	return list
}

func (w widgets) next() slot {
	named := func(name string) any { return fields{"name": name, "value": w.text(), "more": w.texts()} }
	env := w.list(named)
	if w.repeats {
		env = append(env, w.list(named)...)
	}
	spec := fields{
		"size": w.text(), "labels": w.texts(), "selector": w.texts(), "env": env, "peers": w.list(named),
		"tags":  w.list(func(name string) any { return name }),
		"args":  w.list(func(string) any { return w.text() }),
		"ports": w.list(func(name string) any { return fields{"port": int64(name[0]), "value": w.text()} }),
	}
	for _, name := range names(some(spec)) {
		if name != "size" && w.IntN(4) == 0 {
			delete(spec, name)
		}
	}
	return some(fields{"spec": spec})
}

// forAll checks a property on seeded pairs of objects, and that it leaves both as they were.
func forAll(t *testing.T, repeats bool, property func(w widgets, git, other slot)) {
	t.Helper()
	for seed := range uint64(150) {
		w := widgets{rand.New(rand.NewPCG(seed, 1)), repeats && seed%2 == 0}
		git, other := w.next(), w.next()
		gitBefore, otherBefore := clone(git), clone(other)
		property(w, git, other)
		same(t, "an argument was changed", git, gitBefore)
		same(t, "an argument was changed", other, otherBefore)
	}
}

// leaves returns the paths of the scalars in v that are neither keys nor members of a set.
func leaves(v slot, s *shape.Shape, path fieldpath.Path) (all []fieldpath.Path) {
	if !v.isMap() && !v.isList() {
		return []fieldpath.Path{path}
	}
	for _, name := range names(v) {
		if name != "name" && name != "port" && name != "tags" {
			all = append(all, leaves(v.field(name), s.Field(name), extend(path, fieldStep(name)))...)
		}
	}
	for _, e := range entriesOf(v, s) {
		all = append(all, leaves(some(e.value), s.Elem(), extend(path, e.step))...)
	}
	return all
}

// someLeaves returns up to n different leaves of v.
func (w widgets) someLeaves(v slot, n int) []fieldpath.Path {
	all := leaves(v, widgetShape, nil)
	w.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:min(n, len(all))]
}

// edited returns a copy of v with text at each path.
func edited(v slot, text string, paths ...fieldpath.Path) slot {
	v = clone(v)
	for _, path := range paths {
		parent, last := lookup(v, widgetShape, path[:len(path)-1]), path[len(path)-1]
		if last.FieldName != nil {
			parent.fields()[*last.FieldName] = text
		} else {
			parent.list()[*last.Index] = text
		}
	}
	return v
}

// ruleFor returns a rule that names one leaf of git by its keys and indexes.
func ruleFor(git slot, path fieldpath.Path) rule.Spec {
	var pointer rule.Pointer
	s := widgetShape
	for _, step := range path {
		if step.FieldName != nil {
			pointer = append(pointer, rule.Segment{Text: *step.FieldName})
			git, s = git.field(*step.FieldName), s.Field(*step.FieldName)
			continue
		}
		e, _ := entriesOf(git, s).find(step.String())
		pointer = append(pointer, indexSegment(e.index))
		git, s = e.slot, s.Elem()
	}
	return rule.Spec{JSONPointers: []string{pointer.String()}}
}

// versions are those of one object.
type versions struct {
	git, live slot
	earlier   []slot
}

// underRules returns what the comparison makes of a widget, for a server that changes nothing.
func underRules(t *testing.T, v versions, specs ...rule.Spec) *subject {
	t.Helper()
	rules, err := rule.CompileAll(specs)
	must(t, err)
	s := &subject{ref: object.Ref{APIVersion: "example.com/v1", Kind: "Widget", Name: "w"}, shape: widgetShape, rules: rules, git: v.git, live: v.live, earlier: v.earlier}
	s.applyRules()
	return s
}

func (s *subject) drift() Report {
	expected, _ := s.expected()
	return s.report(expected, s.sent)
}

// updated returns the live object as an update would send it.
func (s *subject) updated() slot { return merge(s.withdrawn(s.live), s.sent, s.shape) }

func pathsOf(r Report) (paths []string) {
	for _, f := range r.Fields {
		paths = append(paths, f.Path)
	}
	slices.Sort(paths)
	return paths
}

var effort = flag.Int("effort", 1, "multiplies the number of seeds that the tests of rules play")

func seeds(quick int) int { return quick * *effort }
