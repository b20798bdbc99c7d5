package core

import (
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// advance returns the next step of an operation. How far that has come follows from the record, so
// a restart goes on where the last process stopped.
func advance(s *State, op *record.Operation) (Step, error) {
	if op.Failure != "" {
		return goBack(s, op)
	}
	step, err := goForward(s, op)
	if step == nil && isUnderWay(s, op) && canReturn(s, op) && isFinal(err) {
		return note(gaveUp{Failure: err.Error()}, forgiven{}), nil
	}
	return step, err
}

// goForward orders an operation: definitions from crds/ and copies, the hooks before, the objects, readiness,
// the hooks after, and the release record.
func goForward(s *State, op *record.Operation) (Step, error) {
	if err := Backoff(s); err != nil {
		return nil, err
	}
	if op.Applied.IsZero() && !s.Facts.Done[Objects] {
		if step, err := beforeObjects(s, op); step != nil || err != nil {
			return step, err
		}
		return planOperation(s, op, Objects, op.Desired)
	}
	if step, err := awaitReady(s, op); step != nil || err != nil {
		return step, err
	}
	if step, err := runHooks(s, op, post); step != nil || err != nil {
		return step, err
	}
	if op.Revision != nil && !op.Sealed {
		return note(sealed{Sealed: true}), nil
	}
	if op.Revision != nil && !s.Facts.ReleaseWritten {
		return WriteRelease{Operation: op}, nil
	}
	return note(completed{Operation: op, Wrote: true}), nil
}

// beforeObjects runs the hooks that come first. The objects are checked before that, as far as that
// can be done without what the hooks may bring.
func beforeObjects(s *State, op *record.Operation) (Step, error) {
	if rendersNothing(op) && !s.Record.Options.AllowEmpty {
		if err := awaitRenders(s, "this bundle is empty, and its objects may have moved there"); err != nil {
			return nil, err
		}
	}
	if len(hooksAt(op, pre)) == 0 {
		return nil, nil
	}
	if done := s.Facts.Done; len(op.Runs) == 0 && !done[Check] {
		return planOperation(s, op, Check, op.Desired)
	} else if len(op.Runs) == 0 && !done[Definitions] {
		definitions := slices.DeleteFunc(slices.Clone(op.Desired), func(d record.Desired) bool { return !d.ChartCRD && !d.Copy })
		return planOperation(s, op, Definitions, definitions)
	}
	return runHooks(s, op, pre)
}

func planOperation(s *State, op *record.Operation, purpose Purpose, objects []record.Desired) (Step, error) {
	objects, others := cede(s, objects)
	if purpose == Objects && !slices.Equal(others, s.Record.Ceded) {
		return note(ceded{IDs: others}), nil
	}
	step := Plan{Purpose: purpose, Objects: objects, Operation: op}
	if !isUnderWay(s, op) {
		step.Inheritance = s.Facts.Render.Inheritance
	}
	return plan(s, step)
}

// isUnderWay reports whether the record holds the operation.
func isUnderWay(s *State, op *record.Operation) bool {
	return s.Record.Operation != nil && s.Record.Operation.ID == op.ID
}

// canReturn reports whether a failure of op leads back to the last good render.
func canReturn(s *State, op *record.Operation) bool {
	return s.Record.Options.Atomic && len(op.Previous) > 0
}

// isFinal tells a verdict on the render from trouble that may pass.
func isFinal(err error) bool {
	return is[*FailedError](err) || slices.ContainsFunc(ObjectErrors(err), func(e *diff.ObjectError) bool {
		return apierrors.IsInvalid(e) || apierrors.IsBadRequest(e) || apierrors.IsForbidden(e)
	})
}

// HookMayCure reports whether a rejected object may be accepted after the hooks. A hook may bring a
// namespace, an account or a class, install or change any definition, or delete an object whose immutable field changes.
func HookMayCure(e *diff.ObjectError) bool {
	if is[*ClaimedError](e) || is[*ExistsError](e) {
		return false
	}
	builtIn := object.IsBuiltInGroup(e.Ref.GVK().Group)
	return !builtIn || is[*object.NotServedError](e) || apierrors.IsNotFound(e) || apierrors.IsForbidden(e) || is[*diff.ImmutableError](e)
}

// awaitReady honours helm.timeoutSeconds. Only hooks and helm.atomic depend on the answer: without
// them there is nothing to hold back, and the state says NotReady for as long as that is true.
func awaitReady(s *State, op *record.Operation) (Step, error) {
	options := &s.Record.Options
	if op.Ready || options.TimeoutSeconds <= 0 || len(hooksAt(op, post)) == 0 && !canReturn(s, op) {
		return nil, nil
	}
	var awaited []object.Ref
	for _, d := range op.Desired {
		if _, held := s.Record.Inventory[d.Ref.ID()]; held && (options.WaitForJobs || !d.Ref.Is(object.Job)) {
			awaited = append(awaited, d.Ref)
		}
	}
	if step := watch(s, awaited...); step != nil {
		return step, nil
	}
	// An object with a cause is the one to name. Others, such as its claim or its Service, may only be waiting for it.
	explained := slices.DeleteFunc(slices.Clone(awaited), func(ref object.Ref) bool { return causeOf(s, ref) == "" })
	for _, ref := range slices.Concat(explained, awaited) {
		cause := causeOf(s, ref)
		seen, isJob := s.Facts.Objects[ref.ID()], ref.Is(object.Job)
		mayBeGone := s.Record.Inventory[ref.ID()].Finished != "" || diff.Ignored(s.Facts.Rules, ref)
		switch live := seen.Live; {
		case seen.Err != nil:
			return note(Failed{fmt.Errorf("%s: %w", ref, seen.Err)}), nil
		case seen.Settled || live == nil && mayBeGone:
		case health.Outcome(live) == health.Failed:
			return nil, &FailedError{withCause(ref.String()+" failed", cause)}
		case live == nil || cause != "" || !health.ForUpgrade(live, options.IgnoreConditions).Ready() || isJob && health.Outcome(live) == "":
			return await(s, ref, withCause(ref.String()+" to be ready", cause), op.Applied)
		}
	}
	if err := awaitTrials(s, op, awaited); err != nil {
		return nil, err
	}
	return note(becameReady{}), nil
}

// awaitTrials keeps helm.atomic from accepting a container that is ready only because it has not crashed yet.
// The timeout ends that wait and is no failure, because nothing is known to be wrong.
func awaitTrials(s *State, op *record.Operation, awaited []object.Ref) error {
	deadline := op.Applied.Add(time.Duration(s.Record.Options.TimeoutSeconds) * time.Second)
	if !canReturn(s, op) || !s.Facts.Now.Before(deadline) {
		return nil
	}
	for _, ref := range awaited {
		if pods := s.Facts.Objects[ref.ID()].Pods; pods != nil && pods.OnTrial {
			return AwaitingObject{What: ref.String() + " to stay ready", Deadline: slices.MinFunc([]time.Time{pods.Expires, deadline}, time.Time.Compare)}
		}
	}
	return nil
}

// defaultTimeout is Helm's.
const defaultTimeout = 5 * time.Minute

// await waits for an object to change, or fails once helm.timeoutSeconds have passed since a time.
func await(s *State, ref object.Ref, what string, since time.Time) (Step, error) {
	if step := watch(s, ref); step != nil {
		return step, nil
	}
	timeout := defaultTimeout
	if seconds := s.Record.Options.TimeoutSeconds; seconds > 0 {
		timeout = time.Duration(seconds) * time.Second
	}
	if deadline := since.Add(timeout); s.Facts.Now.Before(deadline) {
		return nil, AwaitingObject{What: what, Deadline: nextLook(s, ref, deadline)}
	}
	return nil, &FailedError{fmt.Sprintf("timed out after %s waiting for %s; helm.timeoutSeconds sets that limit", timeout, what)}
}

// watch returns a step that reads those of the objects whose changes would not yet bring a turn, or nil.
func watch(s *State, refs ...object.Ref) Step {
	unwatched := slices.DeleteFunc(slices.Clone(refs), func(ref object.Ref) bool { return s.Facts.Objects[ref.ID()].Watched })
	if len(unwatched) == 0 {
		return nil
	}
	return Observe{Refs: unwatched, Awaited: true}
}

// conclude completes a sealed operation, which has gone too far for a newer commit to take its place.
// If the server refuses its revision, the next operation replaces it after all.
func conclude(s *State) (Step, error) {
	op := s.Record.Operation
	if err := failure(s); apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
		return note(sealed{Sealed: false}, forgiven{}), nil
	}
	if err := Backoff(s); err != nil {
		return nil, err
	}
	if !s.Facts.ReleaseWritten {
		return WriteRelease{Operation: op}, nil
	}
	return note(completed{Operation: op, Overtaken: true}), nil
}

// goBack applies the last good render again. What has moved to another bundle stays there.
func goBack(s *State, op *record.Operation) (Step, error) {
	if err := Backoff(s); err != nil {
		return nil, fmt.Errorf("%s; returning to the last good render failed too: %w", op.Failure, err)
	}
	claims := claimsOf(s)
	previous := slices.DeleteFunc(slices.Clone(op.Previous), func(d record.Desired) bool { return claims.heldByRival(d.Ref.ID()) != nil })
	if !s.Facts.Done[Return] {
		return planOperation(s, op, Return, previous)
	}
	return note(returned{Previous: previous}), nil
}

// LastGood returns the last render that was applied in full, or nil if that is no longer known.
func LastGood(r *record.Record) (desired []record.Desired) {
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

func desiredOf(entry record.Entry) record.Desired {
	return record.Desired{Ref: entry.Ref, Manifest: entry.Applied, Source: entry.Source, ChartCRD: entry.ChartCRD, Copy: entry.Copy, Generated: entry.Generated}
}
