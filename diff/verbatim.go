package diff

import (
	"context"
	"slices"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// JudgeVerbatim is Judge for a few fields of an object that the bundle shares with others, such as the labels of its
// namespace. It takes the server to store them as they are sent, and so needs no dry run. It also returns
// desired with the live values wherever a rule hides them, which is what a correction should write.
func (c *Comparer) JudgeVerbatim(ctx context.Context, desired, live *object.Object) (Verdict, *object.Object, error) {
	if live == nil || live.GetDeletionTimestamp() != nil {
		hidden := c.hidesAbsence(object.RefOf(desired))
		return Verdict{Missing: hidden == nil, Hidden: hidden}, desired, nil
	}
	s, err := c.subject(ctx, Item{Desired: desired, Live: live})
	if err != nil {
		return Verdict{}, nil, err
	}
	expected, _ := s.expected()
	verdict := Verdict{Drift: s.report(expected, s.sent), Hidden: s.hidings(Baseline{}), Used: s.used}
	return verdict, &object.Object{Object: expected.fields()}, nil
}

// Join returns the verdict on an object, with what another verdict says about more of its fields.
func (v Verdict) Join(other Verdict) Verdict {
	v.Drift = v.Drift.join(other.Drift)
	v.Hidden = slices.Concat(v.Hidden, other.Hidden)
	v.Used = slices.Concat(v.Used, other.Used)
	return v
}
