package diff

import (
	"context"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// replacement returns the write that creates an object again once the live one is gone. The live
// values under a rule survive that as they survive an update, if the server accepts them in a new object.
// An object that holds data starts afresh, because such a value may tie it to what has just been deleted.
func (c *Comparer) replacement(ctx context.Context, s *subject, objection error) object.Write {
	fresh := *s
	fresh.live = slot{}
	ignored := only(without(s.withdrawn(s.live), s.shape, mask{below: neverRepaired}), s.shape, s.mask())
	kept := *s
	kept.sent = merge(ignored, s.sent, s.shape)
	if s.ref.HoldsData() || kept.sent.equal(s.sent) || c.checkReplacement(ctx, &kept, objection) != nil {
		return c.plainWrite(&fresh, false)
	}
	// An apply would own those values, and the next one would remove them.
	return c.write(s, object.Create, kept.sent, false)
}
