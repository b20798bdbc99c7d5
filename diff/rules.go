package diff

import (
	"encoding/base64"
	"fmt"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
)

// RulePart names one operation of one entry of diff.comparePatches. Operation counts the entry's
// jsonPointers first, as rule.Rule does.
type RulePart struct{ Rule, Operation int }

// TargetOf returns what a rule can know about an object.
func TargetOf(ref object.Ref) rule.Target { return rule.Target(ref) }

// Ignored reports whether a rule leaves the whole object out of the verdict.
func Ignored(rules []rule.Rule, ref object.Ref) bool {
	return slices.ContainsFunc(rules, func(r rule.Rule) bool { return r.Ignores(TargetOf(ref)) })
}

// applyRules pairs the versions of the object, and finds the paths that no longer take part in the
// comparison. The same pairs and paths then govern the verdict, the apply and the correction.
func (s *subject) applyRules() {
	var operations [][]rule.Operation
	written := fieldpath.NewSet()
	for _, r := range s.rules {
		if r.Selects(TargetOf(s.ref)) {
			operations = append(operations, s.operationsOf(r))
			written = written.Union(s.writtenBy(r))
		}
	}
	s.pairs = pairOf(s.git, s.live, s.shape, focusOf(operations, s.git, s.shape))
	s.pairs.focus.written = mask{below: written}
	if s.served.present {
		s.pairs.served.slot = s.served
	}
	for _, e := range s.earlier {
		s.pairs.earlier = append(s.pairs.earlier, entry{slot: e})
	}

	s.hidden, s.used = fieldpath.NewSet(s.builtIn...), nil
	for i, r := range s.rules {
		hidden, used := s.hiddenBy(r)
		s.hidden = s.hidden.Union(hidden)
		for _, operation := range used {
			s.used = append(s.used, RulePart{i, operation})
		}
	}
	s.sent = s.git
	if !s.hidden.Empty() {
		s.sent = s.pairs.toSend(s.mask(), s.owners.of(ourApply))
	}
}

// hiddenBy returns the paths that one rule hides, and the indexes of its operations that found their path.
func (s *subject) hiddenBy(r rule.Rule) (hidden *fieldpath.Set, used []int) {
	result := patched{hidden: fieldpath.NewSet()}
	if r.Selects(TargetOf(s.ref)) {
		result = patch(s.pairs, s.operationsOf(r))
	}
	if result.passed {
		hideWritten(result.hidden, s.writtenBy(r), s.pairs)
	}
	if r.Ignores(TargetOf(s.ref)) {
		everything, _ := dropped(s.pairs, nil)
		return fieldpath.NewSet(everything...), result.used
	}
	return result.hidden, result.used
}

func (s *subject) operationsOf(r rule.Rule) []rule.Operation {
	if !s.ref.Is(object.Secret) {
		return r.Operations
	}
	operations := make([]rule.Operation, len(r.Operations))
	for i, op := range r.Operations {
		operations[i] = onData(op)
	}
	return operations
}

// writtenBy returns the fields of the managers that a rule names.
func (s *subject) writtenBy(r rule.Rule) *fieldpath.Set {
	return s.owners.where(func(o owner) bool { return slices.Contains(r.Spec.Managers, o.manager) })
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

// hideWritten hides each value that is in written. A manager also owns the maps and entries that
// it created, which says nothing about what git or others put into them.
func hideWritten(hidden, written *fieldpath.Set, p *pair) {
	switch {
	case !p.live.present || !touches(written, p.path):
	case !p.shape.Merges(p.live.value) || !p.git.present && len(p.live.fields()) == 0 && !p.live.isList():
		// A value that git changes passes to Plumbline whole, so no part of it can stay theirs.
		if !identifies(p.path) && !p.changedInGit() {
			hidden.Insert(p.path)
		}
	default:
		for _, c := range p.expand() {
			hideWritten(hidden, written, c)
		}
	}
}

// mayPickByDefault reports whether a [field=value] segment may name one of git's entries by a field
// that the server fills in. Only the server can tell that entry from a controller's copy of it.
func (p *pair) mayPickByDefault() bool {
	for _, pointer := range p.focus.pointers {
		segment := pointer[0]
		picked := func(c *pair) bool { return selects(segment, c.live.slot) }
		inDoubt := func(c *pair) bool {
			return c.git.present && !c.git.field(segment.Field).present && (!c.live.present || picked(c))
		}
		if !hasKeys(p.shape) && slices.ContainsFunc(p.children, picked) && slices.ContainsFunc(p.children, inDoubt) {
			return true
		}
	}
	return slices.ContainsFunc(p.children, (*pair).mayPickByDefault)
}

// rulesEnterListWithoutKeys reports whether a rule points inside a list whose entries the server does not tell apart.
func (p *pair) rulesEnterListWithoutKeys() bool {
	here := p.sample().isList() && !hasKeys(p.shape) && len(p.focus.pointers) > 0
	return here || slices.ContainsFunc(p.children, (*pair).rulesEnterListWithoutKeys)
}

// RuleWarnings names the rules that select none of the objects, and the paths that exist in none.
func RuleWarnings(rules []rule.Rule, objects []object.Ref, used map[RulePart]bool) (warnings []string) {
	for i, r := range rules {
		name := fmt.Sprintf("diff.comparePatches[%d]", i)
		switch {
		case !slices.ContainsFunc(objects, func(ref object.Ref) bool { return r.Selects(TargetOf(ref)) || r.Ignores(TargetOf(ref)) }):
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
