package lint

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
)

// differences says where Fleet would treat the entry differently.
func (u *ruleUse) differences() []string {
	var found []string
	spec := u.Spec
	operations := u.rule.Operations[len(spec.JSONPointers):]
	unmatched := func(part string, applies func(rule.Target) bool, obstacle func(rule.Spec, rule.Target) string) {
		for _, obj := range u.objects {
			if t := targetOf(obj); applies(t) && obstacle(spec, t) != "" {
				found = append(found, fmt.Sprintf("matches %s; Fleet would not match its %s, because of the %s", object.RefOf(obj), part, obstacle(spec, t)))
				return
			}
		}
	}
	if len(operations) > 0 {
		unmatched("operations", u.rule.Selects, operationsObstacle)
	}
	if len(spec.JSONPointers) > 0 {
		unmatched("jsonPointers", u.rule.Selects, pointersObstacle)
	}
	unmatched(`"op: ignore"`, u.rule.Ignores, ignoreObstacle)

	if slices.ContainsFunc(u.objects, func(o *object.Object) bool { return u.rule.Ignores(targetOf(o)) }) {
		found = append(found, `"op: ignore" hides changes to the object too; in Fleet it hides only that the object is missing or not owned`)
	}
	if len(spec.Managers) > 0 {
		found = append(found, "Fleet does not know managers")
	}
	if slices.ContainsFunc(u.rule.Operations, picksEntries) {
		found = append(found, "Fleet does not know * and [key=value] in a path")
	}
	absent := slices.IndexFunc(operations, func(op rule.Operation) bool {
		return op.Op == rule.Remove && slices.ContainsFunc(u.objects, func(o *object.Object) bool { return !objectHas(o, op.Path) })
	})
	if absent >= 0 && len(operations) > 1 {
		found = append(found, fmt.Sprintf("where %s is absent the other operations still run; Fleet drops them all", operations[absent].Path))
	}
	if slices.ContainsFunc(u.rule.Operations, func(op rule.Operation) bool { return op.Op != rule.Test && u.inGit(op) }) {
		writes := "an upgrade"
		if u.correctDrift {
			writes = "an upgrade and correctDrift"
		}
		found = append(found, "live values under these paths survive "+writes+", unless git changes them; Fleet writes git's values back")
	}
	return found
}

func picksEntries(op rule.Operation) bool {
	return slices.ContainsFunc(op.Path, func(s rule.Segment) bool { return s.Any || s.Field != "" })
}

// The obstacle functions name the keys that keep Fleet from matching an object. Its three
// mechanisms each match in their own way.

func operationsObstacle(s rule.Spec, t rule.Target) string {
	return failedKeys(s.APIVersion == t.APIVersion, s.Kind == t.Kind, s.Namespace == t.Namespace, s.Name == t.Name)
}

func ignoreObstacle(s rule.Spec, t rule.Target) string {
	return failedKeys(s.APIVersion == t.APIVersion, s.Kind == t.Kind, s.Namespace == t.Namespace, true)
}

func pointersObstacle(s rule.Spec, t rule.Target) string {
	glob := func(pattern, text string) bool {
		matched, _ := path.Match(pattern, text) // rule.Compile has checked the pattern.
		return matched
	}
	group := func(apiVersion string) string { return object.Ref{APIVersion: apiVersion}.GVK().Group }
	return failedKeys(glob(group(s.APIVersion), group(t.APIVersion)), glob(s.Kind, t.Kind), true, s.Name == "" || s.Name == t.Name)
}

func failedKeys(apiVersion, kind, namespace, name bool) string {
	var keys []string
	for i, passed := range []bool{apiVersion, kind, namespace, name} {
		if !passed {
			keys = append(keys, []string{"apiVersion", "kind", "namespace", "name"}[i])
		}
	}
	return strings.Join(keys, " and the ")
}
