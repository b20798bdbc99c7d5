package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

const (
	// runAnnotation ties a hook's object to one run, so that a restart finds it even if the record missed it.
	runAnnotation = "plumbline.dev/hook-run"
	// defaultHookTimeout is Helm's.
	defaultHookTimeout = 5 * time.Minute
	// minimumTTL is how many seconds a finished Job stays at least, so that a person can see its outcome.
	minimumTTL int64 = 60
	ttlField         = "ttlSecondsAfterFinished"
)

// WaitError means that an operation goes on once something in the cluster has changed.
type WaitError struct {
	For      string
	Deadline time.Time
}

func (e *WaitError) Error() string { return "waiting for " + e.For }

// FailedError means that a hook failed, or that something took too long.
type FailedError struct{ Reason string }

func (e *FailedError) Error() string { return e.Reason }

// PrepareHooks cleans rendered hooks, which have been given their namespaces.
func PrepareHooks(hooks []manifest.Hook) ([]record.Hook, error) {
	prepared := make([]record.Hook, len(hooks))
	for i, hook := range hooks {
		desired, err := Prepare([]manifest.Object{hook.Object})
		if err != nil {
			return nil, err
		}
		prepared[i] = record.Hook{Desired: desired[0], Events: hook.Events, DeletePolicies: hook.DeletePolicies}
	}
	return prepared, nil
}

// DigestOfHooks identifies what hooks would do.
func DigestOfHooks(hooks []record.Hook) string {
	if len(hooks) == 0 {
		return ""
	}
	var all []byte
	for _, hook := range hooks {
		all = append(all, hook.Manifest...)
	}
	return object.Digest(all)
}

// hookRun is one hook at one event of an operation.
type hookRun struct {
	record.Hook
	op         *record.Operation
	event, key string
}

func (h hookRun) String() string { return fmt.Sprintf("%s hook %s", h.event, h.Ref) }

func (h hookRun) mark() string { return h.op.ID + "/" + h.key }

func (h hookRun) is(live *object.Object) bool {
	return live != nil && object.Text(live.Object, "metadata", "annotations", runAnnotation) == h.mark()
}

// disposable reports whether a delete policy applies. Unlike Helm, none deletes what holds data.
func (h hookRun) disposable(policy string) bool {
	return slices.Contains(h.DeletePolicies, policy) && !h.Ref.HoldsData()
}

func (h hookRun) runs() bool { return runsToEnd(h.Ref) }

// vanishes reports whether the hook's object goes by itself after a failure.
func (h hookRun) vanishes() bool {
	_, expires := h.ttl()
	return expires || h.disposable("hook-failed")
}

// ttl returns the ttlSecondsAfterFinished that the hook's Job is to get.
func (h hookRun) ttl() (seconds int64, set bool) {
	if desired, err := record.Decode(h.Manifest); err == nil && h.Ref.Is(object.Job) { // Starting the hook reports the error.
		seconds, set = object.At(desired.Object, "spec", ttlField).(int64)
	}
	return max(seconds, minimumTTL), set
}

func hooksAt(op *record.Operation, phase string) (runs []hookRun) {
	event := phase + "-" + op.Event
	for i, hook := range op.Hooks {
		if slices.Contains(hook.Events, event) {
			runs = append(runs, hookRun{hook, op, event, fmt.Sprint(event, "/", i)})
		}
	}
	return runs
}

// runHooks takes the hooks of a phase, "pre" or "post", as far as it can without waiting.
// Each runs once in an operation, however often this is called.
func (b *Bundle) runHooks(ctx context.Context, op *record.Operation, phase string) error {
	runs := hooksAt(op, phase)
	if op.Runs == nil {
		op.Runs = map[string]record.HookRun{}
	}
	if err := b.reopen(ctx, runs); err != nil {
		return err
	}
	for i, h := range runs {
		err := b.runHook(ctx, h)
		if failure := b.expire(ctx, h); failure != nil {
			return fmt.Errorf("%s: setting %s: %w", h, ttlField, failure)
		}
		if op.Runs[h.key].Outcome == health.Failed {
			err = errors.Join(err, b.cleanUp(ctx, runs[i:i+1], "hook-failed"), b.cleanUp(ctx, runs[:i], "hook-succeeded"))
		}
		if err != nil {
			return err
		}
	}
	// Later hooks may need earlier ones, such as their ServiceAccount, so none goes before all are done.
	return b.cleanUp(ctx, runs, "hook-succeeded")
}

// reopen forgets a run that was given up and whose object somebody has deleted, so that it runs again.
// What it needs comes back with it: the earlier hooks that were cleaned up, unless they are runs themselves.
func (b *Bundle) reopen(ctx context.Context, runs []hookRun) error {
	for i, h := range runs {
		if !h.op.Runs[h.key].GivenUp || h.vanishes() {
			continue
		}
		if live, err := b.current(ctx, h.Ref); err != nil {
			return fmt.Errorf("%s: %w", h, err)
		} else if live != nil {
			continue
		}
		delete(h.op.Runs, h.key)
		for _, earlier := range runs[:i] {
			if !earlier.runs() && h.op.Runs[earlier.key].UID == "" {
				delete(h.op.Runs, earlier.key)
			}
		}
	}
	return nil
}

func (b *Bundle) runHook(ctx context.Context, h hookRun) error {
	before, started := h.op.Runs[h.key]
	if before.Outcome == health.Complete {
		return nil
	}
	read := b.Cluster.Get
	if started {
		read = b.current
	}
	live, err := read(ctx, h.Ref)
	if err != nil {
		return fmt.Errorf("%s: %w", h, err)
	}
	run := before
	if !started {
		if !h.is(live) {
			if live, err = b.startHook(ctx, h, live); err != nil {
				return err
			}
		}
		run = record.HookRun{UID: live.GetUID(), Started: time.Now()}
	}
	last := live
	if live == nil {
		if last = b.Cluster.Departed(h.Ref); last != nil && (last.GetUID() != run.UID || outcomeOf(last) == "") {
			last = nil
		}
	}
	if run.Outcome == "" {
		if run.Outcome = health.Failed; h.is(last) {
			run.Outcome = outcomeOf(last)
		}
	}
	verdict := b.judgeHook(ctx, h, run, live)
	run.GivenUp = run.Outcome != health.Complete && (run.GivenUp || h.is(live) && errors.As(verdict, new(*FailedError)))
	if h.op.Runs[h.key] = run; run != before {
		if err := b.Save(ctx); err != nil {
			// The object is the only proof of the run until its outcome is stored, so it must not be cleaned up.
			if h.op.Runs[h.key] = before; !started {
				delete(h.op.Runs, h.key)
			}
			return err
		}
	}
	return verdict
}

// expire gives a Job its ttlSecondsAfterFinished once its outcome is stored. With that set from the
// start, it could finish and go during an outage, and nothing would tell whether it had run.
func (b *Bundle) expire(ctx context.Context, h hookRun) error {
	seconds, set := h.ttl()
	if run := h.op.Runs[h.key]; !set || run.Outcome == "" || run.UID == "" {
		return nil
	}
	return b.setTTL(ctx, h.Ref, seconds, h.is)
}

// setTTL sets a Job's ttlSecondsAfterFinished, if it has none and is the one that is meant.
func (b *Bundle) setTTL(ctx context.Context, ref object.Ref, seconds int64, meant func(*object.Object) bool) error {
	read := b.current
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := read(ctx, ref)
		if read = b.Cluster.Get; err != nil || !meant(live) || object.At(live.Object, "spec", ttlField) != nil {
			return err
		}
		live = live.DeepCopy()
		if err = unstructured.SetNestedField(live.Object, seconds, "spec", ttlField); err == nil {
			_, err = b.Cluster.Write(ctx, object.Write{Verb: object.Update, Object: live})
		}
		return err
	})
}

func (b *Bundle) judgeHook(ctx context.Context, h hookRun, run record.HookRun, live *object.Object) error {
	again := "to run it again, commit a change or raise forceSyncGeneration"
	if h.op.Event == deleteEvent {
		again = "to run it again, bring the bundle back and remove it once more"
	}
	switch {
	case run.Outcome == health.Complete:
		return nil
	case run.Outcome != health.Failed:
		return b.await(ctx, h.Ref, h.String(), run.Started)
	case h.is(live):
		if !h.vanishes() && !b.canReturn(h.op) {
			again += ", or delete it"
		}
		return &FailedError{fmt.Sprintf("%s failed: %s; %s", h, strings.Join(health.Of(live, nil).Messages, ", "), again)}
	case run.GivenUp && (run.UID == "" || h.vanishes()):
		return &FailedError{fmt.Sprintf("%s failed, and has been removed; %s", h, again)}
	}
	return &FailedError{fmt.Sprintf("%s was deleted before it was seen to succeed; %s", h, again)}
}

// await returns the error that stands for waiting on an object, and makes sure that it is watched.
func (b *Bundle) await(ctx context.Context, ref object.Ref, what string, since time.Time) error {
	if _, err := b.current(ctx, ref); err != nil {
		return err
	}
	timeout := defaultHookTimeout
	if seconds := b.Record.Options.TimeoutSeconds; seconds > 0 {
		timeout = time.Duration(seconds) * time.Second
	}
	if deadline := since.Add(timeout); time.Now().Before(deadline) {
		return &WaitError{For: what, Deadline: deadline}
	}
	return &FailedError{fmt.Sprintf("timed out after %s waiting for %s; helm.timeoutSeconds sets that limit", timeout, what)}
}

// outcomeOf returns "" while a Job or a Pod runs. Any other hook is complete once it exists.
func outcomeOf(live *object.Object) string {
	switch ref := object.RefOf(live); {
	case ref.Is(object.Job):
		return health.Outcome(live)
	case ref.Is(object.Pod):
		return map[string]string{"Succeeded": health.Complete, "Failed": health.Failed}[object.Text(live.Object, "status", "phase")]
	}
	return health.Complete
}

func (b *Bundle) startHook(ctx context.Context, h hookRun, live *object.Object) (*object.Object, error) {
	desired, err := record.Decode(h.Manifest)
	if err != nil {
		return nil, err
	}
	if _, set := h.ttl(); set {
		unstructured.RemoveNestedField(desired.Object, "spec", ttlField)
	}
	t := &task{desired: h.Desired, patient: true}
	t.Item = diff.Item{Desired: desired, Source: h.Source}
	if err := b.makeRoom(ctx, h, live); err != nil {
		if errors.As(err, new(*WaitError)) {
			return nil, err
		}
		return nil, b.Comparer.Explain(t.Item, err)
	}
	if err := unstructured.SetNestedField(desired.Object, h.mark(), "metadata", "annotations", runAnnotation); err != nil {
		return nil, b.Comparer.Explain(t.Item, err)
	}
	// It is written as if it were new: no rule, and nothing that was there, has a say.
	if err := b.replan(ctx, t, false, false); err != nil {
		return nil, err
	}
	if b.Record.Inventory[h.Ref.ID()].DeletePolicies != nil {
		delete(b.Record.Inventory, h.Ref.ID()) // The name passes from an abandoned run to this one.
	}
	// A restart knows the object by the operation's ID, which is not stored yet if nothing else was written.
	if err := b.Save(ctx); err != nil {
		return nil, err
	}
	t.hook = true
	err = b.write(ctx, t)
	return t.answer, err
}

// makeRoom deals with an object that has the hook's name.
func (b *Bundle) makeRoom(ctx context.Context, h hookRun, live *object.Object) error {
	if live == nil {
		return nil
	}
	self := b.Comparer.Owner
	_, marked := object.OwnerOf(live)
	for _, n := range b.Repository() {
		if n.Name != self.Bundle && n.Inventory.Claims(h.Ref.ID()) {
			return &ClaimedError{By: n.Name, Wanted: self.Bundle}
		}
	}
	if err := b.refuseForeign(ctx, h.Ref.ID(), live); err != nil {
		return err
	}
	if h.runs() && outcomeOf(live) == "" && live.GetDeletionTimestamp() == nil {
		// A migration is not killed half-way because a newer commit has arrived, unless its time is up.
		if err := b.await(ctx, h.Ref, "the last run of "+h.String(), live.GetCreationTimestamp().Time); !errors.As(err, new(*FailedError)) {
			return err
		}
	}
	switch {
	case h.disposable("before-hook-creation") || h.runs() && marked:
		return b.discard(ctx, live, true)
	case h.runs():
		return errors.New("it already exists, so the hook cannot run; delete it, or add before-hook-creation to its helm.sh/hook-delete-policy")
	}
	return nil
}

func (b *Bundle) cleanUp(ctx context.Context, runs []hookRun, policy string) error {
	for _, h := range slices.Backward(runs) {
		run := h.op.Runs[h.key]
		if !h.disposable(policy) || run.UID == "" {
			continue
		}
		live, err := b.Cluster.Get(ctx, h.Ref)
		if err == nil && h.is(live) {
			err = b.discard(ctx, live, false)
		}
		if err != nil {
			return fmt.Errorf("deleting %s: %w", h, err)
		}
		run.UID = ""
		h.op.Runs[h.key] = run
	}
	return nil
}
