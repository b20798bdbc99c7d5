package diff

import (
	"context"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/diff/shape"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

func (s *story) compiled(t *testing.T) []rule.Rule {
	var specs []rule.Spec
	for _, pointer := range s.pointers() {
		specs = append(specs, rule.Spec{JSONPointers: []string{pointer}})
	}
	rules, err := rule.CompileAll(specs)
	must(t, err)
	return rules
}

func (s *story) String() string {
	spec := func(t *thing) string { return encode(some(t.object())) }
	return fmt.Sprintf("  rules %v\nearlier %s\n    git %s\n   live %s", s.pointers(), spec(s.earlier), spec(s.git), spec(s.live))
}

// check compares an object after an apply with what the oracle expects.
func (s *story) check(t *testing.T, seed uint64, after slot) {
	t.Helper()
	got, want := canonical(after.field("spec").value), canonical(s.outcome(s.earlier, s.git, s.live, s.rules, true).object())
	if got != want {
		t.Fatalf("seed %d:\n%s\n    got %s\n   want %s", seed, s, got, want)
	}
}

// No server stores a custom resource that repeats a key, so those lists are played here alone.
func TestARuleChangesNothingThatItDoesNotName(t *testing.T) {
	kinds := []listKind{plainList, keyedList, repeatingList}
	listShape, err := shape.FromCRD([]byte(definitionOf(kinds...)), "v1")
	must(t, err)
	obj := func(spec *thing) slot { return some(fields{"spec": spec.object()}) }
	for seed := range uint64(seeds(400)) {
		story := newStory(seed, kinds...)
		s := &subject{shape: listShape, rules: story.compiled(t), git: obj(story.git), live: obj(story.live)}
		if earlier := obj(story.earlier); !earlier.equal(s.git) {
			s.earlier = []slot{earlier}
		}
		s.applyRules()
		after := s.updated()
		story.check(t, seed, after)

		s.live, s.earlier = after, nil
		s.applyRules()
		if drift := s.drift(); !drift.Empty() || !s.updated().equal(after) {
			t.Fatalf("seed %d: drift at %v after the apply, or a second one writes\n%s\n  after %s\n  again %s", seed, pathsOf(drift), story, encode(after), encode(s.updated()))
		}
	}
}

// widgetOnServer plays the agent's part for one object.
type widgetOnServer struct {
	*testing.T
	client   *kube.Client
	comparer *Comparer
	applied  *object.Object
	baseline Baseline
}

// apply brings the object into line with desired, and returns it and whether that took a write.
func (w *widgetOnServer) apply(desired *object.Object) (live *object.Object, wrote bool) {
	w.Helper()
	live, err := w.client.Get(w.Context(), object.RefOf(desired))
	must(w.T, err)
	item := Item{Desired: desired, Live: live}
	if w.applied != nil && equal(w.applied.Object, desired.Object) {
		item.Baseline = &w.baseline
	} else if w.applied != nil {
		item.Earlier = []*object.Object{w.applied}
	}
	step, err := w.comparer.Step(w.Context(), item, false)
	must(w.T, err)
	if step.Action == Unchanged {
		return live, false
	}
	live, err = w.client.Write(w.Context(), step.Write)
	must(w.T, err)
	w.applied, w.baseline = desired, step.BaselineFrom(live)
	return live, true
}

// edit replaces the spec, as a person would.
func (w *widgetOnServer) edit(live *object.Object, spec any) {
	w.Helper()
	client, err := dynamic.NewForConfig(plane.Config(controlplane.Person))
	must(w.T, err)
	live.Object["spec"] = spec
	widgets := client.Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"})
	_, err = widgets.Update(w.Context(), live, metav1.UpdateOptions{FieldManager: "kubectl-edit"})
	must(w.T, err)
}

// counting counts the dry runs that reach a server.
type counting struct {
	Server
	dryRuns int
}

func (s *counting) DryRun(ctx context.Context, w object.Write) (*object.Object, error) {
	s.dryRuns++
	return s.Server.DryRun(ctx, w)
}

func TestRulesOnARealServer(t *testing.T) {
	_, err := plane.KubectlWithInput(t.Context(), definitionOf(plainList, keyedList), "create", "-f", "-")
	must(t, err)
	_, err = plane.Kubectl(t.Context(), "wait", "--for=condition=Established", "crd/widgets.example.com")
	must(t, err)
	config := plane.Config(controlplane.Agent)
	config.QPS = -1
	client, err := kube.NewClient(config)
	must(t, err)
	under := func(t *testing.T, rules []rule.Rule) *widgetOnServer {
		return &widgetOnServer{T: t, client: client, comparer: &Comparer{Server: client, Rules: rules, Owner: object.Owner{Repo: "shop", Bundle: "shop", Namespace: "plumbline-system"}}}
	}
	widget := func(name string, spec any) *object.Object {
		return &object.Object{Object: fields{"apiVersion": "example.com/v1", "kind": "Widget", "metadata": fields{"name": name}, "spec": spec}}
	}

	t.Run("a rule changes nothing that it does not name", func(t *testing.T) {
		for seed := range uint64(seeds(50)) {
			story, name := newStory(seed, plainList, keyedList), fmt.Sprint("w", seed)
			w := under(t, story.compiled(t))
			live, _ := w.apply(widget(name, story.earlier.object()))
			w.edit(live, story.live.object())
			after, _ := w.apply(widget(name, story.git.object()))
			story.check(t, seed, some(after.Object))
			if _, wrote := w.apply(w.applied); wrote {
				t.Fatalf("seed %d: a second apply writes\n%s", seed, story)
			}
			story.git.values["size"] = "2"
			after, _ = w.apply(widget(name, story.git.object()))
			story.check(t, seed, some(after.Object))
		}
	})

	t.Run("a default selects git's entry, and a controller's copy does not", func(t *testing.T) {
		for i, c := range []struct{ pointer, live, want string }{
			{"/spec/peers/[port=80]", `[{a: x, port: 80, weight: "2"}]`, `[{a: x, port: 80, weight: "2"}]`},
			{"/spec/peers/[port=80]/weight", `[{a: x, port: 80, weight: "2"}]`, `[{a: x, port: 80, weight: "2"}]`},
			{"/spec/peers/[owner=z]", `[{a: x, port: 80, owner: z}]`, `[{a: x, port: 80, owner: z}, {a: x, port: 80}]`},
		} {
			rules, err := rule.CompileAll([]rule.Spec{{JSONPointers: []string{c.pointer}}})
			must(t, err)
			w, name := under(t, rules), fmt.Sprint("default", i)
			live, _ := w.apply(widget(name, parse(t, `{peers: [{a: x}]}`).value))
			w.edit(live, parse(t, "peers: "+c.live).value)
			for _, size := range []string{"1", "1", "2"} {
				live, _ = w.apply(widget(name, parse(t, `{size: "`+size+`", peers: [{a: x}]}`).value))
				same(t, c.pointer, some(live.Object).field("spec").field("peers"), parse(t, "peers: "+c.want).field("peers"))
			}
		}
	})

	t.Run("a baseline with live values in it is asked for again", func(t *testing.T) {
		for i, c := range []struct {
			name, recorded, live, want string
			writes                     bool
		}{
			{"as recorded", `[{owner: z, a: w, port: 80}, {a: x, port: 80}]`, `[{owner: z, a: w, port: 80}, {a: x, port: 80}]`, `[{owner: z, a: w, port: 80}, {a: x, port: 80}]`, false},
			{"the controller's entry is gone", `[{owner: z, a: w, port: 80}, {a: x, port: 80}]`, `[{a: x, port: 80}]`, `[{a: x, port: 80}]`, false},
			{"git's entry was lost", `[{owner: z, a: w, port: 80}]`, `[{owner: z, a: w, port: 80}]`, `[{owner: z, a: w, port: 80}, {a: x, port: 80}]`, true},
		} {
			rules, err := rule.CompileAll([]rule.Spec{{JSONPointers: []string{"/spec/peers/[owner=z]"}}})
			must(t, err)
			w, name := under(t, rules), fmt.Sprint("mixed", i)
			live, _ := w.apply(widget(name, parse(t, `{peers: [{a: x}]}`).value))
			w.edit(live, parse(t, "peers: "+c.live).value)
			w.baseline = Baseline{
				Values:  []byte(encode(some(widget(name, parse(t, "peers: "+c.recorded).value).Object))),
				Carried: []byte(`{"f:spec":{"f:peers":{"i:0":{}}}}`),
			}
			live, wrote := w.apply(w.applied)
			if wrote != c.writes {
				t.Errorf("%s: wrote is %t", c.name, wrote)
			}
			same(t, c.name, some(live.Object).field("spec").field("peers"), parse(t, "peers: "+c.want).field("peers"))

			verdict, err := w.comparer.Judge(t.Context(), w.applied, w.baseline, live)
			must(t, err)
			server := &counting{Server: client}
			w.comparer.Server, w.baseline = server, verdict.Baseline
			if _, wrote := w.apply(w.applied); wrote || server.dryRuns > 0 {
				t.Errorf("%s: the next look wrote: %t, and sent %d dry runs", c.name, wrote, server.dryRuns)
			}
		}
	})

	t.Run("drift under a rule costs no request", func(t *testing.T) {
		rules, err := rule.CompileAll([]rule.Spec{{JSONPointers: []string{"/spec/peers/[owner=z]", "/spec/peers/0/weight"}}})
		must(t, err)
		w := under(t, rules)
		live, _ := w.apply(widget("quiet", parse(t, `{peers: [{a: x}]}`).value))
		w.edit(live, parse(t, `peers: [{owner: z}, {a: x, weight: "2"}]`).value)
		live, _ = w.apply(widget("quiet", parse(t, `{size: "1", peers: [{a: x}]}`).value))
		server := &counting{Server: client}
		w.comparer.Server = server
		w.edit(live, parse(t, `{size: "1", peers: [{a: x, weight: "3"}, {owner: z, b: w}]}`).value)
		if _, wrote := w.apply(w.applied); wrote || server.dryRuns > 0 {
			t.Errorf("wrote: %t, and sent %d dry runs", wrote, server.dryRuns)
		}
	})
}
