package diff

import (
	"slices"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
)

// Hiding is what one rule keeps out of the verdict on one object.
type Hiding struct {
	// Rule is the entry's position in diff.comparePatches.
	Rule    int
	Missing bool
	Fields  []Field
}

func (c *Comparer) hidesAbsence(ref object.Ref) []Hiding {
	if i := slices.IndexFunc(c.Rules, func(r rule.Rule) bool { return r.Ignores(TargetOf(ref)) }); i >= 0 {
		return []Hiding{{Rule: i, Missing: true}}
	}
	return nil
}

// hidings returns, rule by rule, the hidden fields that differ from git. It is for reading and asks
// the server nothing, so once values were carried through an apply, they are compared as git spells them.
func (s *subject) hidings(base Baseline) (all []Hiding) {
	if s.hidden.Empty() {
		return nil
	}
	desired := inServed
	if len(base.Carried) > 0 {
		desired = inGit
	}
	for i, r := range s.rules {
		hidden, _ := s.hiddenBy(r)
		if report := s.report(s.pairs.blend(inLive, desired, mask{below: hidden}), s.git); !report.Empty() {
			all = append(all, Hiding{Rule: i, Fields: report.Fields})
		}
	}
	return all
}
