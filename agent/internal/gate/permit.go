package gate

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// Permit allows the deletion of one version of one object. Only Decide makes one that works.
type Permit struct {
	purpose     Purpose
	live        *object.Object
	propagation metav1.DeletionPropagation
}

// Server deletes exactly the given version of an object, or fails with a Conflict.
type Server interface {
	Delete(ctx context.Context, live *object.Object, propagation metav1.DeletionPropagation) error
}

// ErrNoPermit means that a deletion was tried with a Permit that the gate did not give.
var ErrNoPermit = errors.New("the deletion has no permit")

// Delete sends the deletion.
func (p Permit) Delete(ctx context.Context, server Server) error {
	if p.live == nil {
		return ErrNoPermit
	}
	return server.Delete(ctx, p.live, p.propagation)
}

// Object returns the object as the gate saw it.
func (p Permit) Object() *object.Object { return p.live }

// Purpose returns what the permit was asked for.
func (p Permit) Purpose() Purpose { return p.purpose }

// Lingers reports whether the object may still exist after the server has accepted the deletion.
func (p Permit) Lingers() bool {
	ref := object.RefOf(p.live)
	slow := ref.Is(object.Pod) || ref.Is(object.Namespace) || ref.Is(object.CRD)
	return slow || len(p.live.GetFinalizers()) > 0 || p.propagation != metav1.DeletePropagationBackground
}

// propagation says what becomes of the objects that the deleted one owns.
func propagation(r Request) metav1.DeletionPropagation {
	active, _ := object.At(r.Live.Object, "status", "active").(int64)
	terminating, _ := object.At(r.Live.Object, "status", "terminating").(int64)
	switch {
	case orphans(r):
		return metav1.DeletePropagationOrphan
	case r.Purpose != Prune && r.Entry.Is(object.Job) && active+terminating > 0:
		return metav1.DeletePropagationForeground // The Job stays until its pods have ended, so the next run cannot overlap them.
	}
	return metav1.DeletePropagationBackground
}

// orphans reports whether the deletion leaves all dependents in place. A new StatefulSet adopts the pods and claims of the old.
func orphans(r Request) bool { return r.Purpose == Recreate && r.Entry.Is(statefulSet) }
