package diff

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// Item is one object to bring into line.
type Item struct {
	Desired *object.Object
	// Source is the file and line that define it.
	Source string
	// Earlier holds the other versions of it that were, or may have been, applied last.
	// What they set and Desired does not is removed.
	Earlier []*object.Object
	// Baseline is set when exactly Desired was applied last.
	Baseline *Baseline
	// Finished marks a Job that was seen to finish, and so may be gone.
	Finished bool
	// Live is nil when the object does not exist.
	Live *object.Object
	// Presumed is set when the object was not read, because a census did not find its name.
	Presumed bool
}

// Action is what a step does.
type Action string

// The actions.
const (
	Unchanged Action = "unchanged"
	Create    Action = "created"
	Update    Action = "updated"
	Recreate  Action = "recreated"
	// Deferred objects need something from the same plan, and are planned once that is in place.
	Deferred Action = "deferred"
)

// Step is the decision about one object.
type Step struct {
	Item
	Action Action
	Write  object.Write
	// Predicted is the server's answer to a dry run of Write, if there was one.
	Predicted *object.Object
	// Immutable is what stands in the way of an update, if the action is Recreate.
	Immutable *ImmutableError

	subject *subject
}

// Ref returns the object's reference.
func (i Item) Ref() object.Ref { return object.RefOf(i.Desired) }

// BaselineFrom returns what to remember of the server's answer to the step's write.
func (s Step) BaselineFrom(answer *object.Object) Baseline {
	base, _ := s.subject.remember(Baseline{}, some(answer.Object))
	return base
}

// ErrTerminating means that an object cannot be applied until its deletion is complete.
var ErrTerminating = errors.New("it is being deleted, and will be created again once it is gone")

// Step decides how to bring one object into line. An update is always checked with a dry run, and
// a create if checkCreate is set. Every error is an *ObjectError.
func (c *Comparer) Step(ctx context.Context, item Item, checkCreate bool) (step Step, err error) {
	err = c.freshly(ctx, item.Ref(), item.Live, func(live *object.Object) (err error) {
		item.Live = live
		step, err = c.step(ctx, item, checkCreate)
		return err
	})
	if err != nil {
		return Step{Item: item}, c.Explain(item, err)
	}
	return step, nil
}

// Explain turns a failure into an *ObjectError that quotes no secret.
func (c *Comparer) Explain(item Item, err error) error {
	explained := &ObjectError{Ref: item.Ref(), Source: item.Source, Err: c.Redact(err, append([]*object.Object{item.Desired, item.Live}, item.Earlier...)...)}
	if immutable := (*ImmutableError)(nil); errors.As(err, &immutable) {
		explained.Hint = immutable.hint
	}
	return explained
}

func (c *Comparer) step(ctx context.Context, item Item, checkCreate bool) (Step, error) {
	step := Step{Item: item, Action: Unchanged}
	applied := item.Baseline != nil
	if gone := item.Live == nil || item.Live.GetDeletionTimestamp() != nil; gone && applied && (item.Finished || Ignored(c.Rules, item.Ref())) {
		return step, nil
	} else if gone && item.Live != nil {
		return step, ErrTerminating
	}
	s, err := c.subject(ctx, item)
	if err != nil {
		return step, err
	}
	step.subject = s
	if item.Live == nil {
		step.Action, step.Write = Create, c.plainWrite(s, false)
		if item.Presumed && step.Write.Verb == object.Apply {
			step.Write.Object.SetResourceVersion(kube.OnlyIfAbsent)
		}
		if checkCreate {
			step.Predicted, err = c.Server.DryRun(ctx, step.Write)
		}
		return step, err
	}

	if !applied && s.pairs.mayPickByDefault() {
		if err := c.askDefaults(ctx, s); err != nil {
			return step, err
		}
	}
	var added []fieldpath.Path
	switch {
	case applied:
		var verdict Verdict
		if verdict, added, err = c.judge(ctx, s, *item.Baseline); err != nil {
			return step, err
		}
		if step.Baseline = &verdict.Baseline; !verdict.Modified() && c.Owner.Marks(item.Live) {
			return step, nil
		}
	case c.Strict:
		a := s.additions()
		cleared, _, err := c.clear(ctx, s, a, Baseline{})
		if err != nil {
			return step, err
		}
		added = a.counted(s, cleared)
	}
	if !c.Strict {
		added = nil
	}

	step.Action = Update
	c.keepFilled(ctx, s)
	if step.Write, step.Predicted, err = c.update(ctx, s, added); err == nil {
		err = s.staysHeadless(step.Predicted)
	}
	if !apierrors.IsInvalid(err) {
		return step, err
	}
	return c.recreate(ctx, step, err)
}

// askDefaults learns what the server makes of git with no live value carried into it.
func (c *Comparer) askDefaults(ctx context.Context, s *subject) error {
	plain := *s
	plain.sent = s.git
	answer, err := c.Server.DryRun(ctx, c.plainWrite(&plain, false))
	if refused(err) || apierrors.IsInternalError(err) {
		return nil // The update itself shows whether that matters.
	}
	if err != nil {
		return err
	}
	s.served = project(some(answer.Object), s.git, s.shape)
	s.applyRules()
	return nil
}

// update finds a write that the server accepts. A server-side apply comes first. It cannot clear a
// field that somebody else owns too, so when one has to go, the object is merged here and sent whole.
func (c *Comparer) update(ctx context.Context, s *subject, added []fieldpath.Path) (object.Write, *object.Object, error) {
	plain := c.plainWrite(s, c.mayCarry(s))
	var applied *object.Object
	if plain.Verb == object.Apply && len(added) == 0 {
		var err error
		// The server reports a failure of its own merge as an internal error.
		if applied, err = c.Server.DryRun(ctx, plain); err != nil && !refused(err) && !apierrors.IsInternalError(err) {
			return plain, nil, err
		} else if err == nil && s.withdrawn(some(applied.Object)).equal(some(applied.Object)) {
			return plain, applied, nil
		}
	}
	merged := merge(without(s.withdrawn(s.live), s.shape, maskOf(added...)), s.sent, s.shape)
	write, predicted, err := c.repair(ctx, s, merged)
	if err == nil && applied != nil && sameContent(applied, predicted) {
		return plain, applied, nil // What seemed to be left over is the field's default.
	}
	return write, predicted, err
}

// mayCarry reports whether a write has live values in it, or might have if the object had changed
// since it was read. Sent without its version, it would undo that change.
func (c *Comparer) mayCarry(s *subject) bool {
	return !s.hidden.Empty() || s.scaled() || slices.ContainsFunc(c.Rules, func(r rule.Rule) bool { return r.Selects(TargetOf(s.ref)) })
}

// withdrawn returns object without the fields that left git.
func (s *subject) withdrawn(obj slot) slot {
	controllers := s.owners.of(controller).Difference(s.overwritten())
	for _, earlier := range s.earlier {
		if accountOf(s.ref, s.git.fields(), accountField) == "" {
			earlier = some(withAccount(s.ref, earlier.fields(), accountField, oldAccountField))
		}
		obj = withdraw(obj, earlier, s.sent, s.shape, nil, controllers)
		obj = without(obj, s.shape, maskOf(s.roundTripped(earlier)...))
	}
	superseded := slices.DeleteFunc(s.pairs.renamedAndWithdrawn(), func(path fieldpath.Path) bool {
		return lookup(s.sent, s.shape, path).present
	})
	return without(obj, s.shape, maskOf(superseded...))
}

// renamedAndWithdrawn returns the live entries whose hidden key was edited, and that git has since
// removed or given a new key. The change lands, so the edited entry gives way.
func (p *pair) renamedAndWithdrawn() (paths []fieldpath.Path) {
	if !p.shape.Merges(p.live.value) {
		return nil
	}
	for _, c := range p.children {
		renamed := slices.ContainsFunc(c.earlier, func(e entry) bool { return e.present && e.key != c.live.key })
		if renamed && c.live.present && !c.git.present {
			paths = append(paths, c.path)
		}
		paths = append(paths, c.renamedAndWithdrawn()...)
	}
	return paths
}

var bookkeeping = maskOf(
	fieldpath.MakePathOrDie("metadata", "managedFields"),
	fieldpath.MakePathOrDie("metadata", "generation"),
	fieldpath.MakePathOrDie("metadata", "resourceVersion"),
)

func sameContent(a, b *object.Object) bool {
	return without(some(a.Object), nil, bookkeeping).equal(without(some(b.Object), nil, bookkeeping))
}

// Changes returns the fields that an update changes, among those that git sets or used to set.
func (s Step) Changes() Report {
	if s.Action != Update || s.Predicted == nil {
		return Report{}
	}
	template := s.subject.sent
	for _, earlier := range slices.Backward(s.subject.earlier) {
		template = merge(earlier, template, s.subject.shape)
	}
	return s.subject.report(some(s.Predicted.Object), template)
}
