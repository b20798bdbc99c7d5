package diff

import (
	"context"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// Rebase returns an update for a newer version of its object, if that differs only in its status and
// in hidden fields. The step's dry run then still holds, and another would give the controller that
// writes those fields more time to get ahead. Otherwise it returns false, and Step has to decide again.
func (c *Comparer) Rebase(ctx context.Context, step Step, live *object.Object) (Step, bool) {
	if step.Action != Update || step.Write.Verb != object.Apply || live == nil {
		return step, false
	}
	item := step.Item
	item.Live = live
	before := step.subject
	after, err := c.subject(ctx, item)
	if err != nil {
		return step, false
	}
	after.git, after.served, after.keepsFilled = before.git, before.served, before.keepsFilled
	after.applyRules()
	free := mask{below: before.hidden.Union(after.hidden).Union(bookkeeping.below)}
	free.below.Insert(fieldpath.MakePathOrDie("status"))
	write := c.plainWrite(after, true)
	if write.Verb != object.Apply || !without(before.live, before.shape, free).equal(without(after.live, after.shape, free)) {
		return step, false
	}
	step.Item, step.subject, step.Write = item, after, write
	return step, true
}
