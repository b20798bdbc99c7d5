package apply

import (
	"context"
	"crypto/rand"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

const deleteEvent = "delete"

// BeginRemoval runs the pre-delete hooks of a bundle that left git, and then retires its objects.
// No hook runs if the objects are to stay, or if any of them lives on in another bundle: that is a
// rename or a move. It returns a *WaitError when it is to be called again.
func (b *Bundle) BeginRemoval(ctx context.Context) error {
	r, neighbours := b.Record, b.Repository()
	livesOn := r.Options.KeepResources || r.Release != nil && wantedBy(neighbours, r.Release.ID()) != ""
	for id, entry := range r.Inventory {
		livesOn = livesOn || !entry.ChartCRD && !entry.Is(object.Namespace) && wantedBy(neighbours, id) != ""
	}
	if op := r.Operation; op != nil {
		// What an unfinished takeover found in place is still the release's, which stays.
		for _, id := range op.Inherited {
			delete(r.Inventory, id)
		}
	}
	switch removing := r.Operation != nil && r.Operation.Event == deleteEvent; {
	case livesOn || len(r.DeleteHooks) == 0:
		abandon(r)
		r.DeleteHooks = nil
	case !removing:
		if i := slices.IndexFunc(neighbours, func(n Neighbour) bool { return n.Wants == nil }); i >= 0 {
			if neighbours[i].Name == r.Bundle {
				return &WaitError{For: "a new grant, because the cluster has changed and may want this bundle again"}
			}
			return &WaitError{For: "bundle " + neighbours[i].Name + " to render, because this bundle may have moved there"}
		}
		if len(b.Ahead) > 0 {
			return &WaitError{For: "the later commit that bundle " + b.Ahead[0] + " has, because this bundle may have moved there and back"}
		}
		abandon(r)
		r.Operation = &record.Operation{ID: rand.Text(), Event: deleteEvent, Hooks: r.DeleteHooks}
		if err := b.Save(ctx); err != nil {
			return err
		}
	}
	op := r.Operation
	if op != nil {
		if err := b.runHooks(ctx, op, "pre"); err != nil && !namespaceGone(err) {
			return err
		}
	}
	b.finish(nil)
	r.Operation, r.Inputs, r.Rejected = op, "", nil
	return nil
}

// CancelRemoval forgets the delete hooks under way of a bundle that is back in git, and reports whether there were any.
func CancelRemoval(r *record.Record) bool {
	if r.Operation == nil || r.Operation.Event != deleteEvent {
		return false
	}
	abandon(r)
	return true
}

// EndRemoval follows the pruning of a removed bundle: the post-delete hooks, the release record,
// and with deleteNamespace a release namespace that the bundle created. It reports whether that
// namespace now waits to be pruned.
func (b *Bundle) EndRemoval(ctx context.Context) (more bool, err error) {
	r := b.Record
	if op := r.Operation; op != nil {
		if err := b.runHooks(ctx, op, "post"); err != nil && !namespaceGone(err) {
			return false, err
		}
		r.Operation, r.DeleteHooks = nil, nil
	}
	if r.Options.KeepResources {
		r.Release = nil // The record stays with the objects, so that whoever takes them over keeps their generated values.
	}
	if err := b.dropRelease(ctx); err != nil {
		return false, err
	}
	if ns := r.Namespace; ns != nil && r.Options.DeleteNamespace && r.Options.Namespace == ns.Name {
		uid, err := b.createdNamespace(ctx)
		if err != nil {
			return false, err
		}
		if ref := object.NamespaceRef(ns.Name); uid != "" && r.Inventory[ref.ID()].UID == "" {
			r.Inventory[ref.ID()], more = record.Entry{Ref: ref, UID: uid, Retired: true}, true
		}
	}
	r.Namespace = nil
	return more, nil
}

// namespaceGone reports whether a hook cannot run because there is nowhere left to run it.
func namespaceGone(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) || apierrors.IsNotFound(err)
}
