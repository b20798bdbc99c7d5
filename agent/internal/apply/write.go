package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/delay"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

const (
	// settling is how long the server's caches may take to notice a new schema, account or class.
	settling = 3 * time.Second
	// appearing is how long a new kind may take to be served, or a deleted object to go.
	appearing = 30 * time.Second
)

// writer sends the writes of tasks.
type writer struct {
	*planner
	// release, if set, is the Helm release whose marks the objects get.
	release *release.Name
	// lifted is when the last of what the deferred tasks need was written.
	lifted time.Time
}

// poll calls try, ever less often, until it reports that it is done.
func poll(ctx context.Context, try func(waited time.Duration) (done bool, err error)) error {
	start := time.Now()
	return delay.Backoff{First: 25 * time.Millisecond, Limit: time.Second}.Until(ctx, func(context.Context) (bool, error) {
		if done, err := try(time.Since(start)); done {
			return true, err
		}
		return false, nil
	})
}

// mayPass reports whether an object that depends on a recent write may soon be accepted after all.
func mayPass(err error, waited time.Duration) bool {
	if kube.IsNotServed(err) || apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) {
		return waited < appearing
	}
	return err != nil && waited < settling
}

func (w writer) writeAll(ctx context.Context, tasks []*task) error {
	for _, wave := range core.InWaves(tasks, func(t *task) object.Ref { return t.change.Desired.Ref }) {
		err := each(len(wave), func(i int) error {
			if err := w.resolve(ctx, wave[i]); err != nil {
				return err
			}
			return w.write(ctx, wave[i])
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// resolve plans a deferred task, now that what it needs is in place. A recreate is planned again too,
// because an earlier write may have brought a limit that would refuse the new object.
func (w writer) resolve(ctx context.Context, t *task) error {
	if t.Action != diff.Deferred && t.Action != diff.Recreate {
		return nil
	}
	return poll(ctx, func(waited time.Duration) (bool, error) {
		err := w.replan(ctx, t, t.Live != nil, w.checkCreates)
		if t.objected {
			return err == nil || time.Since(w.lifted) > lifting, err
		}
		return !mayPass(err, waited), err
	})
}

func (w writer) replan(ctx context.Context, t *task, read, checkCreate bool) (err error) {
	next := *t
	next.deleted = time.Time{}
	if read {
		if next.Live, err = w.view.Get(ctx, t.Ref()); err != nil {
			return w.comparer.Explain(t.Item, err)
		}
		if _, err := w.admit(ctx, t.change.Desired, next.Live); err != nil {
			return w.comparer.Explain(next.Item, err)
		}
	}
	if rebased, ok := w.comparer.Rebase(ctx, t.Step, next.Live); ok {
		t.Step = rebased
		return nil
	}
	if next.Step, err = w.comparer.Step(ctx, next.Item, checkCreate); err != nil {
		return err
	}
	if err := w.permitRecreate(ctx, &next); err != nil {
		return err
	}
	*t = next
	return nil
}

// write sends a task's write. When the object has changed since it was read, it plans again. No
// pause comes between that read and the next write, or an object that changes often would always be ahead.
func (w writer) write(ctx context.Context, t *task) error {
	conflicts := 0
	return poll(ctx, func(waited time.Duration) (bool, error) {
		err := w.send(ctx, t)
		for ; (apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)) && conflicts < diff.Attempts && !t.hook; conflicts++ {
			if err := w.replan(ctx, t, true, false); err != nil {
				return true, err
			}
			err = w.send(ctx, t)
		}
		switch {
		case err == nil:
			t.done = true
			return true, nil
		case t.patient && mayPass(err, waited):
			return false, nil
		case time.Since(t.deleted) < appearing: // A controller has yet to give back the old object's share of a quota.
			return false, nil
		}
		return true, w.comparer.Explain(t.Item, err)
	})
}

func (w writer) send(ctx context.Context, t *task) error {
	if t.Action == diff.Unchanged {
		return nil
	}
	wasUncertain := t.uncertain
	t.uncertain = true
	if t.Action == diff.Recreate && t.deleted.IsZero() {
		if err := w.deleteAndWait(ctx, t); err != nil {
			return err
		}
		t.deleted = time.Now()
	}
	if w.release != nil && !t.change.Desired.ChartCRD {
		w.release.Mark(t.Write.Object)
	}
	answer, err := w.view.Write(ctx, t.Write)
	if wasRefused(err) {
		t.uncertain = wasUncertain
	}
	if err != nil {
		return err
	}
	t.answer = answer
	if t.Ref().Is(object.CRD) {
		return w.awaitDefinition(ctx, answer)
	}
	return nil
}

// wasRefused reports whether a write is known to have changed nothing.
func wasRefused(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && status.Status().Code/100 == 4 || kube.IsNotServed(err)
}

func (w writer) deleteAndWait(ctx context.Context, t *task) error {
	if err := t.permit.Delete(ctx, w.view); err != nil {
		return err
	}
	return poll(ctx, func(waited time.Duration) (bool, error) {
		current, err := w.view.Get(ctx, t.Ref())
		if err != nil || current == nil || current.GetUID() != t.Live.GetUID() {
			return true, err
		}
		return waited > appearing, diff.ErrTerminating
	})
}

// awaitDefinition returns once a CRD's kind can be used, by this bundle or by another.
func (w writer) awaitDefinition(ctx context.Context, crd *object.Object) error {
	kind := object.Defines(crd)
	w.view.Forget(kind.Group)
	versions, _ := object.At(crd.Object, "spec", "versions").([]any)
	return poll(ctx, func(waited time.Duration) (bool, error) {
		for _, v := range versions {
			version, _ := v.(map[string]any)
			if version["served"] != true {
				continue
			}
			_, err := w.view.Resource(ctx, kind.WithVersion(object.Text(version, "name")))
			if mayPass(err, waited) {
				return false, nil
			}
			if err != nil {
				return true, w.whyNotServed(ctx, crd, err)
			}
		}
		return true, nil
	})
}

func (w writer) whyNotServed(ctx context.Context, crd *object.Object, err error) error {
	if current, _ := w.view.Get(ctx, object.RefOf(crd)); current != nil { // err stands if this fails too.
		if h := health.Of(current, nil); !h.Ready() {
			return fmt.Errorf("it is not established: %v", h.Messages)
		}
	}
	return err
}
