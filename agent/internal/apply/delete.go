package apply

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

func deleteAll(ctx context.Context, a access, step core.Delete) core.Deleted {
	deleted := make(core.Deleted, len(step.Permits))
	_ = each(len(deleted), func(i int) error { // Each deletion holds its own error.
		deleted[i] = deleteOne(ctx, a, step.Permits[i])
		return nil
	})
	return deleted
}

func deleteOne(ctx context.Context, a access, permit gate.Permit) core.Deletion {
	d := core.Deletion{Permit: permit, Err: permit.Delete(ctx, a.view)}
	conflict := apierrors.IsConflict(d.Err)
	if !conflict && (d.Err != nil || !permit.Lingers()) {
		return d
	}
	live, err := a.view.Get(ctx, object.RefOf(permit.Object()))
	if err != nil {
		d.Err = err
		return d
	}
	d.Live = live
	d.Stale = conflict
	return d
}
