package lint

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
)

// ruleUse is an entry of diff.comparePatches, with what it meets in all variants of its bundle.
type ruleUse struct {
	bundle.RuleEntry
	rule rule.Rule
	// objects are those that the rule selects or ignores.
	objects []*object.Object
	// incomplete means that a variant failed, and may hold more.
	incomplete   bool
	correctDrift bool
}

func (c *checker) checkRules(variants []*variant) {
	uses := map[string]*ruleUse{}
	for _, v := range variants {
		if v.deployment == nil || v.deployment.Excluded {
			continue
		}
		for _, entry := range v.deployment.Rules() {
			if uses[entry.Key] == nil {
				compiled, _ := rule.Compile(entry.Spec) // A bundle with a malformed rule has no deployment.
				uses[entry.Key] = &ruleUse{RuleEntry: entry, rule: compiled}
			}
			uses[entry.Key].meet(v)
		}
	}
	for _, use := range uses {
		for _, warning := range use.warnings() {
			c.add(Warning, use.Position, warning)
		}
		for _, difference := range use.differences() {
			c.add(Note, use.Position, use.Key+": "+difference)
		}
	}
}

func (u *ruleUse) meet(v *variant) {
	u.incomplete = u.incomplete || v.err != nil
	u.correctDrift = u.correctDrift || v.deployment.Options.CorrectDrift.Enabled
	for _, obj := range v.objects {
		if target := targetOf(obj.Unstructured); u.rule.Selects(target) || u.rule.Ignores(target) {
			u.objects = append(u.objects, obj.Unstructured)
		}
	}
}

func targetOf(obj *object.Object) rule.Target { return diff.TargetOf(object.RefOf(obj)) }

// warnings are those that an agent would give if the live objects were just as git has them.
func (u *ruleUse) warnings() []string {
	if u.incomplete {
		return nil
	}
	var refs []object.Ref
	for _, obj := range u.objects {
		refs = append(refs, object.RefOf(obj))
	}
	used := map[diff.RulePart]bool{}
	for i, op := range u.rule.Operations {
		used[diff.RulePart{Operation: i}] = op.Op != rule.Remove && op.Op != rule.Replace || u.inGit(op)
	}
	rules := []rule.Rule{u.rule}
	warnings, suffix := diff.RuleWarnings(rules, refs, nil), ""
	if len(warnings) == 0 {
		warnings, suffix = diff.RuleWarnings(rules, refs, used), " in git; check the path, unless it exists only on the cluster"
	}
	for i, warning := range warnings {
		warnings[i] = u.Key + strings.TrimPrefix(warning, "diff.comparePatches[0]") + suffix
	}
	return warnings
}

// inGit reports whether one of the objects has the operation's path.
func (u *ruleUse) inGit(op rule.Operation) bool {
	return slices.ContainsFunc(u.objects, func(obj *object.Object) bool { return objectHas(obj, op.Path) })
}

func objectHas(obj *object.Object, path rule.Pointer) bool {
	if object.RefOf(obj).Is(object.Secret) && path[0].Text == "data" && obj.Object["stringData"] != nil && has(obj.Object["stringData"], path[1:]) {
		return true
	}
	return has(obj.Object, path)
}

func has(value any, path rule.Pointer) bool {
	if len(path) == 0 {
		return true
	}
	var picked []any
	switch value := value.(type) {
	case map[string]any:
		if field, found := value[path[0].Text]; path[0].Any {
			picked = slices.Collect(maps.Values(value))
		} else if found && path[0].Field == "" {
			picked = []any{field}
		}
	case []any:
		for i, item := range value {
			fields, _ := item.(map[string]any)
			key, keyed := fields[path[0].Field]
			if path[0].Any || path[0].Field == "" && path[0].Text == strconv.Itoa(i) || keyed && fmt.Sprint(key) == path[0].Text {
				picked = append(picked, item)
			}
		}
	}
	return slices.ContainsFunc(picked, func(next any) bool { return has(next, path[1:]) })
}
