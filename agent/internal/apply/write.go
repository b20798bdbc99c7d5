package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/delay"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

const (
	// settling is how long the server's caches may take to notice a new schema, account or class.
	settling = 3 * time.Second
	// appearing is how long a new kind may take to be served, or a deleted object to go.
	appearing = 30 * time.Second
	// conflicts bounds how often a write is planned again because the object changed meanwhile.
	conflicts = 8
)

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

// resolve plans a deferred task, now that what it needs is in place.
func (b *Bundle) resolve(ctx context.Context, t *task, checkCreate bool) error {
	if t.Action != diff.Deferred {
		return nil
	}
	return poll(ctx, func(waited time.Duration) (bool, error) {
		err := b.replan(ctx, t, t.Live != nil, checkCreate)
		return !mayPass(err, waited), err
	})
}

func (b *Bundle) replan(ctx context.Context, t *task, read, checkCreate bool) error {
	item := t.Item
	if read {
		var err error
		if item.Live, err = b.Cluster.Get(ctx, item.Ref()); err != nil {
			return b.Comparer.Explain(t.Item, err)
		}
		if _, err := b.admit(ctx, item.Ref().ID(), t.desired.ChartCRD, item.Live, b.Concerned(item.Ref().ID())); err != nil {
			return b.Comparer.Explain(item, err)
		}
	}
	step, err := b.Comparer.Step(ctx, item, checkCreate)
	if err == nil {
		t.Step = step
	}
	return err
}

// write sends a task's write. When the object has changed since it was read, it plans again.
func (b *Bundle) write(ctx context.Context, t *task) error {
	stale := 0
	return poll(ctx, func(waited time.Duration) (bool, error) {
		err := b.send(ctx, t)
		switch {
		case err == nil:
			t.done = true
			return true, nil
		case (apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)) && stale < conflicts && !t.hook:
			stale++
			err = b.replan(ctx, t, true, false)
			return err != nil, err
		case t.patient && mayPass(err, waited):
			return false, nil
		}
		return true, b.Comparer.Explain(t.Item, err)
	})
}

func (b *Bundle) send(ctx context.Context, t *task) error {
	if t.Action == diff.Unchanged {
		return nil
	}
	wasUncertain := t.uncertain
	t.uncertain = true
	if t.Action == diff.Recreate {
		if err := b.deleteAndWait(ctx, t.Live); err != nil {
			return err
		}
	}
	if name := cmp.Or(b.release, b.Record.Release); name != nil && !t.desired.ChartCRD && !t.hook {
		name.Mark(t.Write.Object)
	}
	answer, err := b.Cluster.Write(ctx, t.Write)
	if wasRefused(err) {
		t.uncertain = wasUncertain
	}
	if err != nil {
		return err
	}
	t.answer = answer
	b.Changed(t.desired.Ref, t.Action)
	if t.desired.Ref.Is(object.CRD) {
		return b.awaitDefinition(ctx, answer)
	}
	return nil
}

// wasRefused reports whether a write is known to have changed nothing.
func wasRefused(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && status.Status().Code/100 == 4 || kube.IsNotServed(err)
}

// discard deletes a hook's object, whatever has been written to it since it was read.
func (b *Bundle) discard(ctx context.Context, live *object.Object, wait bool) error {
	remove := b.Cluster.Delete
	if wait {
		remove = b.deleteAndWait
	}
	for attempt := 1; ; attempt++ {
		err := remove(ctx, live)
		if !apierrors.IsConflict(err) || attempt == conflicts {
			return err
		}
		current, err := b.Cluster.Get(ctx, object.RefOf(live))
		if err != nil || current == nil || current.GetUID() != live.GetUID() {
			return err
		}
		live = current
	}
}

func (b *Bundle) deleteAndWait(ctx context.Context, live *object.Object) error {
	if err := b.Cluster.Delete(ctx, live); err != nil {
		return err
	}
	return poll(ctx, func(waited time.Duration) (bool, error) {
		current, err := b.Cluster.Get(ctx, object.RefOf(live))
		if err != nil || current == nil || current.GetUID() != live.GetUID() {
			return true, err
		}
		return waited > appearing, diff.ErrTerminating
	})
}

// awaitDefinition returns once a CRD's kind can be used, by this bundle or by another.
func (b *Bundle) awaitDefinition(ctx context.Context, crd *object.Object) error {
	kind := object.Defines(crd)
	b.Cluster.Forget(kind.Group)
	versions, _ := object.At(crd.Object, "spec", "versions").([]any)
	return poll(ctx, func(waited time.Duration) (bool, error) {
		for _, v := range versions {
			if version, _ := v.(map[string]any); version["served"] == true {
				if _, err := b.Cluster.Resource(ctx, kind.WithVersion(object.Text(version, "name"))); err != nil {
					if mayPass(err, waited) {
						return false, nil
					}
					return true, b.whyNotServed(ctx, crd, err)
				}
			}
		}
		return true, nil
	})
}

func (b *Bundle) whyNotServed(ctx context.Context, crd *object.Object, err error) error {
	if current, _ := b.Cluster.Get(ctx, object.RefOf(crd)); current != nil { // err stands if this fails too.
		if h := health.Of(current, nil); !h.Ready() {
			return fmt.Errorf("it is not established: %v", h.Messages)
		}
	}
	return err
}
