package core

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// A bundle is removed in four parts. letGo tells the others that it wants nothing. beginRemoval runs
// the pre-delete hooks and retires the objects. prune decides about each. cleanUp does what has to
// wait until they are gone.

var errEmptyRepository = errors.New("the repository renders no object, and so would delete all that it has; if that is meant, set allowEmpty")

func letGo(s *State) (Step, error) {
	r := &s.Record
	if s.Assignment.Paused && holdsObjects(r) && !uninstalled(r) {
		return declare(s, declared{Certainty: Known, Recorded: true}, Paused{})
	}
	var failure error
	if r.Operation != nil && r.Operation.Sealed {
		var step Step
		if step, failure = conclude(s); step != nil {
			return step, nil
		}
	}
	return declare(s, declared{Certainty: Known}, failure)
}

func removing(r *record.Record) bool { return r.Operation != nil && r.Operation.Event == uninstall }

func beginRemoval(s *State) (Step, error) {
	r, a := &s.Record, &s.Assignment
	if uninstalled(r) {
		return nil, nil
	}
	if !holdsObjects(r) && len(r.DeleteHooks) == 0 && r.Release == nil {
		return note(retired{}), nil
	}
	if err := awaitRenders(s, "this bundle may have moved there"); err != nil {
		return nil, err
	}
	switch {
	case a.Paused:
		return nil, Paused{}
	case a.MayPrune == api.PruneNothing:
		return nil, AwaitingHub{}
	case !a.Deliberate && holdsObjects(r) && !r.Options.KeepResources && repositoryIsEmpty(s):
		return nil, errEmptyRepository
	case len(r.DeleteHooks) == 0 || livesOn(s):
		return note(retired{}), nil
	case !removing(r):
		return beginHooks(s)
	}
	if step, err := runDeleteHooks(s, pre); step != nil || err != nil {
		return step, err
	}
	return note(retired{WithHooks: true}, forgiven{}), nil
}

// repositoryIsEmpty reports whether the bundles that remain render nothing, without saying that they may.
func repositoryIsEmpty(s *State) bool {
	for peer := range s.Facts.Coordinator.peers(s.Facts.Self.Repo) {
		if !peer.leaving && (peer.allowsEmpty || peer.wantsAnything()) {
			return false
		}
	}
	return true
}

// livesOn reports whether the objects are to stay, or another bundle wants any of them. That is a rename or a move, and runs no hook.
func livesOn(s *State) bool {
	r, claims := &s.Record, claimsOf(s)
	for id := range claims.rivals {
		entry := r.Inventory[id]
		if !isShared(entry) && claims.wantedByRival(id) != nil {
			return true
		}
	}
	for id, seen := range s.Facts.Objects {
		if entry, held := r.Inventory[id]; held && hasMoved(s, entry, seen.Live) {
			return true
		}
	}
	return r.Options.KeepResources
}

// isShared reports whether an object is of a kind that unrelated bundles often have in common.
func isShared(entry record.Entry) bool {
	return entry.ChartCRD || entry.Copy || entry.Is(object.Namespace)
}

// hasMoved reports whether a bundle of any agent has taken one of this bundle's objects over. live may be nil.
func hasMoved(s *State, entry record.Entry, live *object.Object) bool {
	if live == nil || isShared(entry) || entry.DeletePolicies != nil {
		return false
	}
	mark, marked := object.OwnerOf(live)
	return marked && mark != s.Facts.Self
}

// beginHooks lets the delete hooks run once it is certain that the bundle has not moved. They can destroy as much as a deletion.
func beginHooks(s *State) (Step, error) {
	f := &s.Facts
	if name := f.Coordinator.Unrendered(f.Self.Repo, Unknown); name != "" {
		return nil, AwaitingBundle{Bundle: name, Because: "this bundle may have moved there"}
	}
	entries := s.Record.Inventory.Sorted()
	if step := observe(s, entries); step != nil { // Only their marks tell of a move to another agent.
		return step, nil
	}
	switch unread := slices.IndexFunc(entries, func(e record.Entry) bool { return f.Objects[e.ID()].Err != nil }); {
	case Backoff(s) != nil:
		return nil, Backoff(s)
	case unread >= 0:
		return note(Failed{&diff.ObjectError{Ref: entries[unread].Ref, Err: f.Objects[entries[unread].ID()].Err}}), nil
	case s.Assignment.MayPrune != api.PruneAll:
		return nil, AwaitingHub{}
	case polled(s):
		return note(removalBegun{ID: object.Digest([]byte(f.Self.String() + f.Now.String()))}), nil
	case f.DeletionDue.IsZero():
		return Poll{}, nil
	}
	return nil, AwaitingPoll{}
}

// runDeleteHooks is runHooks, except that hooks are skipped when there is nowhere left to run them.
func runDeleteHooks(s *State, phase string) (Step, error) {
	err := Backoff(s)
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) || apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return runHooks(s, s.Record.Operation, phase)
}

// cleanUp follows the pruning of a removed bundle: the post-delete hooks, the release record, and
// with deleteNamespace a release namespace that the bundle created.
func cleanUp(s *State) (Step, error) {
	r, f := &s.Record, &s.Facts
	if step, err := dropFormerReleases(s); step != nil || err != nil {
		return step, err
	}
	if !mayCleanUp(s) || isCleanedUp(r) {
		return nil, nil
	}
	if r.Operation != nil {
		if step, err := runDeleteHooks(s, post); step != nil || err != nil {
			return step, err
		}
		return note(hooksEnded{}, forgiven{}), nil
	}
	if err := Backoff(s); err != nil {
		return nil, err
	}
	created := r.Namespace
	if created == nil || !r.Options.DeleteNamespace || r.Options.Namespace != created.Name {
		return note(cleanedUp{}), nil
	}
	if created.UID != "" {
		return note(cleanedUp{Namespace: created.UID}), nil
	}
	ref := object.NamespaceRef(created.Name)
	switch seen, known := f.Objects[ref.ID()]; {
	case !known:
		return Observe{Refs: []object.Ref{ref}, Fresh: true}, nil
	case seen.Err != nil:
		return note(Failed{seen.Err}), nil
	case seen.Live != nil && seen.Live.GetAnnotations()[CreatorAnnotation] == f.Self.String():
		return note(cleanedUp{Namespace: seen.Live.GetUID()}), nil
	}
	return note(cleanedUp{}), nil
}

// mayCleanUp reports whether a removed bundle's objects are dealt with. As each of them has, its release waits for the other bundles.
func mayCleanUp(s *State) bool {
	f := &s.Facts
	left := slices.ContainsFunc(f.Departures, func(d status.Departure) bool {
		container := d.Ref.Is(object.Namespace) || d.Ref.Is(object.CRD)
		return isPending(d) && !container
	})
	troubled := f.obstacle() != nil || f.Reasons[StagePrune] != nil
	granted := s.Assignment.MayPrune == api.PruneAll || s.Assignment.MayPrune == api.PruneUndoneOnly
	return s.Assignment.Goal == Remove && granted && uninstalled(&s.Record) && !left && !troubled && doubt(s) == "" && !f.Coordinator.Busy(f.Self.Repo)
}

func isCleanedUp(r *record.Record) bool {
	return r.Operation == nil && r.Release == nil && r.Namespace == nil
}

// isPending reports whether the agent still has something to do about an object, or to wait for.
func isPending(d status.Departure) bool { return d.Fate == status.Waiting || d.Fate == status.Delete }

type removalBegun struct {
	onlyRecorded
	ID string
}

func (e removalBegun) change(r *record.Record) {
	dropInherited(r)
	abandoned{}.change(r)
	r.Operation = &record.Operation{ID: e.ID, Event: uninstall, Hooks: r.DeleteHooks}
}

// dropInherited lets go of what an unfinished takeover found in place. That is still the release's, which stays.
func dropInherited(r *record.Record) {
	if r.Operation != nil {
		released{IDs: r.Operation.Inherited}.change(r)
	}
}

// retired leaves all of a bundle's objects to pruning. WithHooks keeps the operation for its post-delete hooks.
type retired struct{ WithHooks bool }

func (e retired) change(r *record.Record) {
	if !e.WithHooks {
		dropInherited(r)
		abandoned{}.change(r)
		r.DeleteHooks = nil
	}
	op := r.Operation
	finish(r, nil)
	r.Operation = op
	r.Inputs = ""
	r.Pinning = record.Pinning{}
	r.Rejected = nil
	r.HookObjects = nil
	r.IdleHooks = nil
}

func (retired) learn(f *Facts) {
	f.Outdated = true
	f.DeletionDue = time.Time{} // The hooks may have taken long.
}

type hooksEnded struct{ onlyRecorded }

func (hooksEnded) change(r *record.Record) {
	r.Operation = nil
	r.DeleteHooks = nil
}

// cleanedUp ends a removal. Namespace is the UID of a release namespace that is now to be pruned, if any.
type cleanedUp struct{ Namespace types.UID }

func (e cleanedUp) change(r *record.Record) {
	if e.Namespace != "" {
		ref := object.NamespaceRef(r.Namespace.Name)
		if r.Inventory[ref.ID()].UID == "" {
			ownInventory(r)[ref.ID()] = record.Entry{Ref: ref, UID: e.Namespace, Retired: true}
		}
	}
	if r.Options.KeepResources { // The release record stays with the objects, so that whoever takes them over keeps their generated values.
		r.Release = nil
	}
	replaceRelease(r, nil)
	r.Namespace = nil
}

func (e cleanedUp) learn(f *Facts) {
	if e.Namespace != "" {
		f.Stage = StagePrune
		f.Pruned = false
	}
}
