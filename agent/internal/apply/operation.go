package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// Advance takes an operation as far as it can without waiting: definitions from crds/, the hooks
// before, the objects, readiness, the hooks after, and the release record. It returns nil once all
// is done, and a *WaitError when it is to be called again. It may be called again after any error,
// and after a restart with the operation that the record holds.
func (b *Bundle) Advance(ctx context.Context, op *record.Operation) error {
	b.release = op.Release
	defer func() { b.release = nil }()
	if op.Failure == "" {
		err := b.forward(ctx, op)
		if err == nil || b.Record.Operation != op || !b.canReturn(op) || !isFinal(err) {
			return err
		}
		op.Failure = err.Error()
		if err := b.Save(ctx); err != nil {
			return err
		}
	}
	if err := b.back(ctx, op); err != nil {
		return fmt.Errorf("%s; returning to the last good render failed too: %w", op.Failure, err)
	}
	return Rejection(b.Record.Rejected)
}

// canReturn reports whether a failure of op leads back to the last good render.
func (b *Bundle) canReturn(op *record.Operation) bool {
	return b.Record.Options.Atomic && len(op.Previous) > 0
}

// Rejection returns the error that a render which was undone leaves behind.
func Rejection(r *record.Rejected) error {
	return &FailedError{r.Failure + "; helm.atomic returned to the last good render"}
}

// isFinal tells a verdict on the render from trouble that may pass.
func isFinal(err error) bool {
	return errors.As(err, new(*FailedError)) || slices.ContainsFunc(objectErrors(err), func(e *diff.ObjectError) bool {
		return apierrors.IsInvalid(e) || apierrors.IsBadRequest(e) || apierrors.IsForbidden(e)
	})
}

func (b *Bundle) forward(ctx context.Context, op *record.Operation) error {
	if op.Applied.IsZero() {
		if len(hooksAt(op, "pre")) > 0 {
			if err := b.before(ctx, op); err != nil {
				return err
			}
		}
		plan, err := b.planOperation(ctx, op)
		if err != nil {
			return err
		}
		b.begin(op, plan)
		if err := b.Run(ctx, plan); err != nil {
			return err
		}
		op.Applied = time.Now()
	}
	if err := b.awaitReady(ctx, op); err != nil {
		return err
	}
	if err := b.runHooks(ctx, op, "post"); err != nil {
		return err
	}
	if op.Sealed = op.Revision != nil; op.Sealed {
		if err := b.Save(ctx); err != nil {
			return err
		}
	}
	if err := b.writeRelease(ctx, op); err != nil {
		return err
	}
	b.Complete(op)
	return nil
}

// Conclude completes the sealed operation in the record, whose revision may or may not have been
// written. If the server refuses that revision, the operation is left for the next one to replace.
func (b *Bundle) Conclude(ctx context.Context) error {
	op, synced := b.Record.Operation, b.Record.Synced
	switch err := b.writeRelease(ctx, op); {
	case apierrors.IsForbidden(err), apierrors.IsNotFound(err), apierrors.IsInvalid(err):
		op.Sealed = false
	case err != nil:
		return err
	default:
		b.Complete(op)
		b.Record.Synced = synced // The options are already those of the newer commit.
	}
	return nil
}

// planOperation is Plan, except that it refuses to install a chart over its own Secrets. They are
// then all that is left of an earlier install, and may hold the only copy of a generated password.
func (b *Bundle) planOperation(ctx context.Context, op *record.Operation) (Plan, error) {
	plan, err := b.Plan(ctx, op.Desired)
	r := b.Record
	if op.Event != "install" || op.Release == nil || r.Options.TakeOwnership {
		return plan, err
	}
	for _, step := range plan.Steps {
		if _, held := r.Inventory[step.Ref().ID()]; held || step.Live == nil || !step.Ref().Is(object.Secret) || !b.Comparer.Owner.Marks(step.Live) ||
			r.Notice == "" && slices.ContainsFunc(keepers, func(k [2]string) bool { return hasAnnotation(step.Live, k[0], k[1]) }) {
			continue
		}
		data, _ := step.Desired.Object["data"].(map[string]any)
		for key := range data {
			if live := object.Text(step.Live.Object, "data", key); live != "" && live != object.Text(data, key) {
				return Plan{}, fmt.Errorf("%s: this bundle installed it, but neither its record nor %s is left, and a new install would change its values, "+
					"such as a generated password; give the chart those values, or to replace them, set helm.takeOwnership: true", step.Ref(), op.Release)
			}
		}
	}
	return plan, err
}

// keepers are the annotations by which an object outlives its bundle on purpose.
var keepers = [][2]string{{"helm.sh/resource-policy", "keep"}, {PruneAnnotation, "false"}}

// begin enters the operation into the record. One that a restart can make again from git is not kept.
func (b *Bundle) begin(op *record.Operation, plan Plan) {
	r := b.Record
	if r.Operation != op {
		if r.Operation != nil {
			op.Existing, op.Inherited = r.Operation.Existing, sortedIDs(slices.Concat(op.Inherited, r.Operation.Inherited))
		}
		abandon(r)
		if op.Release != nil || len(op.Hooks) > 0 || r.Options.Atomic {
			r.Operation = op
		}
	}
	r.Unfinished, r.Rejected = true, nil
	for _, step := range plan.Steps {
		if _, held := r.Inventory[step.Ref().ID()]; step.Live != nil && !held {
			op.Existing = sortedIDs(append(slices.Clone(op.Existing), step.Ref().ID()))
		}
	}
}

// before runs the hooks that come before the objects. The objects are checked first, as far as
// that can be done without what the hooks may bring.
func (b *Bundle) before(ctx context.Context, op *record.Operation) error {
	if len(op.Runs) == 0 {
		plan, err := b.planOperation(ctx, op)
		failures := objectErrors(err)
		if err != nil && (len(failures) == 0 || slices.ContainsFunc(failures, noHookCures)) {
			return err
		}
		b.begin(op, plan)
		if plan, err = b.Plan(ctx, slices.DeleteFunc(slices.Clone(op.Desired), func(d Desired) bool { return !d.ChartCRD })); err != nil {
			return err
		}
		if err := b.Save(ctx); err != nil {
			return err
		}
		if err := b.Run(ctx, plan); err != nil {
			return err
		}
	}
	return b.runHooks(ctx, op, "pre")
}

// noHookCures reports whether an object stays rejected whatever a hook creates. A hook may bring a
// namespace, an account or a class, install or change any definition, or delete an object whose immutable field changes.
func noHookCures(e *diff.ObjectError) bool {
	group := e.Ref.GVK().Group
	builtIn := !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")
	return errors.As(e, new(*ClaimedError)) || errors.As(e, new(*ExistsError)) ||
		builtIn && !kube.IsNotServed(e) && !apierrors.IsNotFound(e) && !apierrors.IsForbidden(e) && !errors.As(e, new(*diff.ImmutableError))
}

// awaitReady honours helm.timeoutSeconds. Only hooks and helm.atomic depend on the answer: without
// them there is nothing to hold back, and the state says NotReady for as long as that is true.
func (b *Bundle) awaitReady(ctx context.Context, op *record.Operation) error {
	options := b.Record.Options
	if op.Ready || options.TimeoutSeconds <= 0 || len(hooksAt(op, "post")) == 0 && !b.canReturn(op) {
		return nil
	}
	for _, d := range op.Desired {
		entry, held := b.Record.Inventory[d.Ref.ID()]
		live, err := b.current(ctx, d.Ref)
		if err != nil {
			return fmt.Errorf("%s: %w", d.Ref, err)
		}
		isJob := d.Ref.Is(object.Job)
		switch {
		case !held || live == nil && (entry.Finished != "" || diff.Ignored(b.Comparer.Rules, d.Ref)) || isJob && !options.WaitForJobs:
		case isJob && live != nil && health.Outcome(live) == health.Failed:
			return &FailedError{fmt.Sprintf("%s failed", d.Ref)}
		case live == nil || !health.Of(live, options.IgnoreConditions).Ready() || isJob && health.Outcome(live) == "":
			return b.await(ctx, d.Ref, d.Ref.String()+" to be ready", op.Applied)
		}
	}
	op.Ready = true
	return nil
}

func (b *Bundle) writeRelease(ctx context.Context, op *record.Operation) error {
	if op.Revision != nil {
		revision, err := release.Decode(op.Revision)
		if err == nil {
			err = release.Append(ctx, b.Cluster.Client, revision, op.ID, b.Record.Options.MaxHistory)
		}
		if errors.Is(err, release.ErrTooLarge) {
			op.Warnings = append(op.Warnings, err.Error())
		} else if err != nil {
			return err
		}
	}
	if old := b.Record.Release; old != nil && (op.Release == nil || *old != *op.Release) {
		return b.dropRelease(ctx)
	}
	return nil
}

// dropRelease deletes the bundle's release record, unless another bundle has taken it over.
func (b *Bundle) dropRelease(ctx context.Context) error {
	name := b.Record.Release
	if name != nil && !slices.ContainsFunc(b.Repository(), func(n Neighbour) bool { return n.Name != b.Record.Bundle && n.claims(name.ID()) }) {
		if err := release.Delete(ctx, b.Cluster.Client, *name); err != nil {
			return err
		}
	}
	b.Record.Release = nil
	return nil
}

// Complete notes that an operation's render is applied in full.
func (b *Bundle) Complete(op *record.Operation) {
	r := b.Record
	b.finish(op.Desired)
	if r.Inputs != "" {
		r.Notice = ""
	}
	r.Inputs, r.Synced, r.Commit, r.Release, r.Rejected = op.Inputs, r.Options.ForceSyncGeneration, op.Commit, op.Release, nil
	r.Sensitive, r.Warnings, r.Hooks = stillSensitive(r, op), op.Warnings, DigestOfHooks(op.Hooks)
	r.DeleteHooks = slices.DeleteFunc(slices.Clone(op.Hooks), func(h record.Hook) bool {
		return !slices.Contains(h.Events, "pre-delete") && !slices.Contains(h.Events, "post-delete")
	})
}

// back applies the last good render again. What the failed one created is pruned. What it only
// adopted is let go, and what has moved to another bundle stays there.
func (b *Bundle) back(ctx context.Context, op *record.Operation) error {
	previous := slices.DeleteFunc(slices.Clone(op.Previous), func(d Desired) bool {
		return slices.ContainsFunc(b.Concerned(d.Ref.ID()), func(n Neighbour) bool { return n.Name != b.Record.Bundle && n.Inventory.Claims(d.Ref.ID()) })
	})
	plan, err := b.Plan(ctx, previous)
	if err == nil {
		err = b.Run(ctx, plan)
	}
	if err != nil {
		return err
	}
	rejected := &record.Rejected{Inputs: op.Inputs, Failure: op.Failure, Terms: record.Terms(b.Record.Options)}
	for _, d := range op.Desired {
		id := d.Ref.ID()
		if _, held := b.Record.Inventory[id]; !held || slices.Contains(op.Existing, id) {
			rejected.Wants = append(rejected.Wants, id)
		}
	}
	abandon(b.Record)
	b.finish(previous)
	for _, id := range op.Existing {
		if b.Record.Inventory[id].Retired {
			delete(b.Record.Inventory, id)
		}
	}
	b.Record.Rejected = rejected
	return nil
}

// LastGood returns the last render that was applied in full, or nil if that is no longer known.
func LastGood(r *record.Record) (desired []Desired) {
	if r.Operation != nil {
		return r.Operation.Previous
	}
	for _, entry := range r.Inventory.Sorted() {
		if !entry.Retired && entry.Applied != nil && !r.Unfinished {
			desired = append(desired, desiredOf(entry))
		}
	}
	return desired
}
