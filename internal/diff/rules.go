package diff

import (
	"encoding/base64"
	"fmt"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/rule"
	"github.com/plumbline-gitops/plumbline/internal/shape"
)

// RulePart names one operation of one entry of diff.comparePatches. Operation counts the entry's
// jsonPointers first, as rule.Rule does.
type RulePart struct{ Rule, Operation int }

// TargetOf returns what a rule can know about an object.
func TargetOf(ref kube.Ref) rule.Target { return rule.Target(ref) }

// Ignored reports whether a rule leaves the whole object out of the verdict.
func Ignored(rules []rule.Rule, ref kube.Ref) bool {
	return slices.ContainsFunc(rules, func(r rule.Rule) bool { return r.Ignores(TargetOf(ref)) })
}

// run collects what the operations of one rule hide.
type run struct {
	root   *pair
	hidden *fieldpath.Set
}

// hiddenBy runs the rules on both sides and returns the paths that no longer take part in the
// comparison, and the operations that found their path. The same paths then govern the verdict,
// the apply and the correction.
func (s *subject) hiddenBy(rules []rule.Rule) (hidden *fieldpath.Set, used []RulePart) {
	hidden = fieldpath.NewSet()
	for i, r := range rules {
		if !r.Selects(TargetOf(s.ref)) {
			continue
		}
		current := run{&pair{git: s.git, live: s.live, shape: s.shape, earlier: s.earlier, path: fieldpath.Path{}}, fieldpath.NewSet()}
		passed := true
		for j, op := range r.Operations {
			if s.ref.Is(kube.Secret) {
				op = onData(op)
			}
			// Operations behind a failed test count as used: their paths were never looked for.
			if !passed || len(current.root.find(op.Path)) > 0 || op.Op != rule.Remove && op.Op != rule.Replace {
				used = append(used, RulePart{i, j})
			}
			passed = passed && current.apply(op)
		}
		hidden = hidden.Union(current.withoutStrangers(current.root))
		if passed && len(r.Spec.Managers) > 0 {
			written := s.owners.where(func(o owner) bool { return slices.Contains(r.Spec.Managers, o.manager) })
			theirs := fieldpath.NewSet()
			hideWritten(theirs, written, s.live, s.git, s.shape, nil)
			theirs.Iterate(func(path fieldpath.Path) {
				// A value that git changes passes to Plumbline whole, so no part of it can stay theirs.
				inGit := lookup(s.git, s.shape, path)
				if !slices.ContainsFunc(s.earlier, func(e slot) bool { return !lookup(e, s.shape, path).equal(inGit) }) {
					hidden.Insert(path)
				}
			})
		}
	}
	return hidden, used
}

// onData points an operation on a Secret's stringData at data, where Clean has put those values.
func onData(op rule.Operation) rule.Operation {
	redirect := func(pointer rule.Pointer) rule.Pointer {
		if len(pointer) == 0 || pointer[0] != (rule.Segment{Text: "stringData"}) {
			return pointer
		}
		return append(rule.Pointer{{Text: "data"}}, pointer[1:]...)
	}
	path := redirect(op.Path)
	if text, ok := op.Value.(string); ok && path[0] != op.Path[0] {
		op.Value = base64.StdEncoding.EncodeToString([]byte(text))
	}
	op.Path, op.From = path, redirect(op.From)
	return op
}

// apply returns false when a test fails.
func (r run) apply(op rule.Operation) bool {
	parents, last := r.root.find(op.Path[:len(op.Path)-1]), op.Path[len(op.Path)-1]
	switch op.Op {
	case rule.Test:
		found := r.root.find(op.Path)
		return len(found) > 0 && !slices.ContainsFunc(found, func(p *pair) bool { return !p.holds(op.Value) })
	case rule.Move, rule.Copy:
		r.transfer(op)
		return true
	}
	for _, parent := range parents {
		if op.Op == rule.Add {
			r.hide(parent.attach(last, &pair{git: some(op.Value), live: some(op.Value)})...)
			continue
		}
		for _, target := range parent.pick(last) {
			switch {
			case op.Op == rule.Remove:
				parent.detach(target)
				r.hide(target)
			case target.live.present: // Nothing replaces a value that was deleted, so that stays drift.
				r.hide(target)
				*target = pair{git: some(op.Value), live: some(op.Value), name: target.name, livePosition: target.livePosition}
			}
		}
	}
	return true
}

func (r run) transfer(op rule.Operation) {
	for _, from := range r.root.find(op.From[:len(op.From)-1]) {
		for _, source := range from.pick(op.From[len(op.From)-1]) {
			moved := source
			if op.Op == rule.Move {
				from.detach(source)
			} else {
				source.copied, moved = true, &pair{git: source.git, live: source.live, shape: source.shape}
			}
			for _, parent := range r.root.find(op.Path[:len(op.Path)-1]) {
				if displaced := parent.attach(op.Path[len(op.Path)-1], moved); source.live.present {
					r.hide(displaced...)
				}
			}
		}
	}
}

func (r run) hide(pairs ...*pair) {
	for _, p := range pairs {
		if len(p.path) > 0 && !p.copied && !identifies(p.path) {
			r.hidden.Insert(p.path)
		} else if len(p.path) == 1 && p.name == "metadata" {
			r.hide(p.expand()...)
		}
	}
}

// identifies reports whether path holds part of the object's identity, which no rule can hide.
func identifies(path fieldpath.Path) bool {
	return slices.Contains([]string{".apiVersion", ".kind", ".metadata", ".metadata.name", ".metadata.namespace"}, path.String())
}

// withoutStrangers drops the paths inside keyed entries that were paired by position, unless the
// rule hides the keys in which they differ. Otherwise they are two entries, and git's is missing.
func (r run) withoutStrangers(p *pair) *fieldpath.Set {
	for _, c := range p.children {
		differs := func(key string) bool {
			return c.git.field(key).present && !c.git.field(key).equal(c.live.field(key)) && !r.hidden.Has(extend(c.path, fieldStep(key)))
		}
		if c.standsIn != nil && c.path != nil && slices.ContainsFunc(p.shape.Keys(), differs) {
			r.hidden = r.hidden.RecursiveDifference(fieldpath.NewSet(c.path))
		}
		r.hidden = r.withoutStrangers(c)
	}
	return r.hidden
}

// holds is the test operation. Where git sets nothing, an apply leaves the live value, so that decides.
func (p *pair) holds(wanted any) bool {
	is := func(s slot) bool {
		// Fleet allows only strings as values, so "2" has to match the number as well.
		return s.present && (equal(s.value, wanted) || !s.isMap() && !s.isList() && fmt.Sprint(s.value) == wanted)
	}
	return is(p.live) && (!p.git.present || is(p.git))
}

// hideWritten hides each value that is in written. A manager also owns the maps and entries that
// it created, which says nothing about what git or others put into them.
func hideWritten(hidden, written *fieldpath.Set, live, git slot, s *shape.Shape, path fieldpath.Path) {
	switch {
	case !touches(written, path):
	case !s.Merges(live.value) || !git.present && len(live.fields()) == 0 && !live.isList():
		if !identifies(path) {
			hidden.Insert(path)
		}
	case live.isMap():
		for name, member := range live.fields() {
			hideWritten(hidden, written, some(member), git.field(name), s.Field(name), extend(path, fieldStep(name)))
		}
	default:
		inGit, inLive := entriesOf(git, s), entriesOf(live, s)
		for _, e := range inLive {
			// An entry with the name and the place of a missing one is that one, with its key rewritten.
			name := some(e.value).field("name")
			if name.present && inGit.at(e.index).field("name").equal(name) && !inLive.hasKey(inGit[e.index].key) && written.Has(extend(path, e.step)) {
				hidden.Insert(extend(path, indexStep(e.index)))
			}
			hideWritten(hidden, written, some(e.value), inGit.get(e.id), s.Elem(), extend(path, e.step))
		}
	}
}

// RuleWarnings names the rules that select none of the objects, and the paths that exist in none.
func RuleWarnings(rules []rule.Rule, objects []kube.Ref, used map[RulePart]bool) (warnings []string) {
	for i, r := range rules {
		name := fmt.Sprintf("diff.comparePatches[%d]", i)
		switch {
		case !slices.ContainsFunc(objects, func(ref kube.Ref) bool { return r.Selects(TargetOf(ref)) || r.Ignores(TargetOf(ref)) }):
			warnings = append(warnings, name+" matches no object; check its apiVersion, kind, namespace and name")
		case len(r.Spec.Operations)+len(r.Spec.JSONPointers)+len(r.Spec.Managers) == 0:
			warnings = append(warnings, name+" has no operations, jsonPointers or managers, so it ignores nothing")
		case used != nil:
			for j, op := range r.Operations {
				if !used[RulePart{i, j}] {
					warnings = append(warnings, fmt.Sprintf("%s: no matching object has the path %s", name, op.Path))
				}
			}
		}
	}
	return warnings
}
