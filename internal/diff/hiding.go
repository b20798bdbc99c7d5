package diff

import (
	"bytes"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/rule"
)

// Hiding is what one rule keeps out of the verdict on one object.
type Hiding struct {
	// Rule is the entry's position in diff.comparePatches.
	Rule    int
	Missing bool
	Fields  []Field
}

func (c *Comparer) hidesAbsence(ref kube.Ref) []Hiding {
	if i := slices.IndexFunc(c.Rules, func(r rule.Rule) bool { return r.Ignores(TargetOf(ref)) }); i >= 0 {
		return []Hiding{{Rule: i, Missing: true}}
	}
	return nil
}

// hidings returns, rule by rule, the hidden fields that differ from git. It is for reading and asks
// the server nothing, so a value that was carried through an apply is compared as git spells it.
func (c *Comparer) hidings(s *subject, base Baseline) (all []Hiding) {
	if len(c.Rules) == 0 || s.hidden.Empty() {
		return nil
	}
	expected, _, err := s.values(base)
	carried := fieldpath.NewSet()
	if err != nil || len(base.Carried) > 0 && carried.FromJSON(bytes.NewReader(base.Carried)) != nil {
		return nil // The verdict itself reports a baseline that cannot be read.
	}
	expected = overwrite(expected, s.git, s.shape, mask{below: carried})
	for i, r := range c.Rules {
		visible := expected
		if !r.Ignores(TargetOf(s.ref)) {
			hidden, _ := s.hiddenBy(c.Rules[i : i+1])
			visible = overwrite(s.live, expected, s.shape, mask{below: hidden})
		}
		if report := s.report(visible, s.git); !report.Empty() {
			all = append(all, Hiding{Rule: i, Fields: report.Fields})
		}
	}
	return all
}
