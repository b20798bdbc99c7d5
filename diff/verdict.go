package diff

import (
	"context"
	"fmt"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// Verdict says whether applying git would change one object.
type Verdict struct {
	// Missing is set when the object does not exist, or is being deleted.
	Missing bool
	Drift   Report
	// Added lists what people added. Under Strict it is part of Drift instead.
	Added Report
	// Hidden lists what the rules keep out of Drift.
	Hidden []Hiding
	// Used lists the operations whose path exists in the object.
	Used []RulePart
	// Baseline is the one that was given, plus whatever the server was asked.
	Baseline Baseline
}

// Modified reports whether applying git would change the object.
func (v Verdict) Modified() bool { return v.Missing || !v.Drift.Empty() }

// Judge compares a live object, or nil for none, with what was applied. It sends no request
// unless it sees a difference that base has no answer for. An error means that the verdict is unknown.
func (c *Comparer) Judge(ctx context.Context, desired *object.Object, base Baseline, live *object.Object) (verdict Verdict, err error) {
	ref := object.RefOf(desired)
	err = c.freshly(ctx, ref, live, func(live *object.Object) error {
		verdict = Verdict{Baseline: base}
		s, err := c.subject(ctx, Item{Desired: desired, Baseline: &base, Live: live})
		if live == nil || live.GetDeletionTimestamp() != nil {
			verdict.Hidden = c.hidesAbsence(ref)
			verdict.Missing = verdict.Hidden == nil
			return nil
		}
		if err == nil {
			verdict, _, err = c.judge(ctx, s, base)
			verdict.Hidden = s.hidings(verdict.Baseline)
		}
		return c.Redact(err, desired, live)
	})
	if err != nil {
		return Verdict{Baseline: base}, &ObjectError{Ref: ref, Err: fmt.Errorf("cannot be compared: %w", err)}
	}
	return verdict, nil
}

// judge also returns the paths of the additions that count.
func (c *Comparer) judge(ctx context.Context, s *subject, base Baseline) (Verdict, []fieldpath.Path, error) {
	if Ignored(c.Rules, s.ref) {
		return Verdict{Used: s.used, Baseline: base}, nil, nil
	}
	added := s.additions()
	// A label that somebody adds or removes can switch admission on or off.
	admissionInDoubt := len(base.Values) > 0 && added.digest != base.Additions
	if s.askAgain {
		base.Additions, base.Cleared = "", nil
	}
	expected, base, err := c.expect(ctx, s, base, admissionInDoubt || s.askAgain)
	if err != nil {
		return Verdict{}, nil, err
	}
	verdict := Verdict{Drift: s.report(expected, s.sent), Used: s.used}
	cleared, base, err := c.clear(ctx, s, added, base)
	if err != nil {
		return Verdict{}, nil, err
	}
	verdict.Baseline, verdict.Added = base.under(s.shape), s.report(cleared, added.template)
	if c.Strict {
		verdict.Drift, verdict.Added = verdict.Drift.join(verdict.Added), Report{}
	}
	return verdict, added.counted(s, cleared), nil
}

// expect returns the values that applying git would leave.
func (c *Comparer) expect(ctx context.Context, s *subject, base Baseline, inDoubt bool) (slot, Baseline, error) {
	if base.holdsLiveValues() && s.pairs.rulesEnterListWithoutKeys() {
		// A controller's entry among the recorded values could pass for what the server makes of git's.
		if err := c.askDefaults(ctx, s); err != nil {
			return slot{}, base, err
		}
		inDoubt = true
	}
	exposed, err := base.exposed(s.hidden)
	if err != nil {
		return slot{}, base, err
	}
	expected, drift := s.expected()
	if exposed.Empty() && !inDoubt && (drift == "" || drift == base.Drift) {
		return expected, base, nil
	}

	c.keepFilled(ctx, s)
	write := c.plainWrite(s, true)
	predicted, err := c.Server.DryRun(ctx, write)
	switch {
	case err == nil:
		expected = some(predicted.Object)
		if len(differences(s.live, expected, s.sent, s.shape)) == 0 {
			base, _ = s.remember(base, expected)
			return expected, base, nil
		}
		if err := c.checkWatched(ctx, s, predicted); err != nil {
			return slot{}, base, err
		}
	case c.objected(ctx, write, err):
		// The drift itself may be what the server objects to, so the recorded values decide.
		s.served = overwrite(s.pairs.served.slot, s.git, s.shape, mask{below: exposed})
		s.applyRules()
		expected, _ = s.expected()
	default:
		return slot{}, base, err
	}
	base, s.served = s.remember(base, expected)
	s.applyRules()
	expected, base.Drift = s.expected()
	return expected, base, nil
}

// expected returns the served values with the live ones at the hidden paths, and a digest of how
// the live object differs from that.
func (s *subject) expected() (values slot, drift string) {
	values = s.pairs.blend(inServed, inLive, s.mask())
	return values, digestOf(differences(s.live, values, s.sent, s.shape))
}

// checkWatched returns errStale if the live object only seems to differ. A custom resource is pruned and
// defaulted when it is read, so after a change to its definition a watch may show it by the old one.
// The sign is a dry run that differs from it, and yet makes no new generation.
func (c *Comparer) checkWatched(ctx context.Context, s *subject, predicted *object.Object) error {
	generation := predicted.GetGeneration()
	if generation == 0 || generation != s.liveObject.GetGeneration() || !strings.Contains(s.ref.GVK().Group, ".") {
		return nil
	}
	read, err := c.Server.Get(ctx, s.ref)
	if err == nil && (read == nil || !some(read.Object).equal(s.live)) {
		return errStale
	}
	return err
}

// plainWrite sends git, and removes and repairs nothing. It is a server-side apply, unless a list
// repeats a key or has an entry without one, which an apply refuses.
func (c *Comparer) plainWrite(s *subject, pinned bool) object.Write {
	switch malformed := repeatsKey(s.sent, s.shape) || lacksKey(s.sent, s.shape); {
	case malformed && !s.live.present:
		return c.write(s, object.Create, s.sent, false)
	case malformed || lacksKey(s.live, s.shape) || repeatsKey(project(s.live, s.sent, s.shape), s.shape):
		return c.write(s, object.Update, merge(s.live, s.sent, s.shape), true)
	}
	return c.write(s, object.Apply, s.sent, pinned && s.live.present)
}
