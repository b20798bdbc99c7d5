// Package gate decides whether a deployed object may be deleted. Its default answer is no.
//
// A deletion needs four proofs: the object is ours, it is unwanted, deleting it is harmless, and its
// turn has come. Decide is pure. The Permit that it returns is the only way to send a deletion.
package gate

import (
	"fmt"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// Purpose says why an object is to be deleted.
type Purpose int

// The purposes.
const (
	// Prune is for an object that has left its bundle.
	Prune Purpose = iota + 1
	// Recreate is for an object whose immutable field changes.
	Recreate
	// ReplaceHook is for an object that has the name of a hook which is about to run.
	ReplaceHook
	// CleanUpHook is for a hook that has run, under its delete policy.
	CleanUpHook
)

// Request is all that the gate knows about one deletion.
type Request struct {
	Purpose Purpose
	// Owner is the bundle that asks, and Options are its own. Removed is set when all of it is going.
	Owner   object.Owner
	Options bundle.Options
	Removed bool
	// Entry is what the record holds about the object. For a hook it has only a reference.
	Entry record.Entry
	// Storage names the bundle's claims, whose data a generated Secret may open.
	Storage record.Storage
	// Live is nil when the object does not exist.
	Live *object.Object
	// Desired is the object that a recreate would put in its place.
	Desired *object.Object

	// Each of these is nil until somebody has looked.
	Demand *Demand
	Order  *Order
	Survey *Survey
}

// Demand is what the agent's bundles want of an object.
type Demand struct {
	// WantedBy is a bundle that wants it as one of its objects.
	WantedBy string
	// Successor says as what it lives on, if that is a hook or the same object in another API group.
	Successor string
	// Contents is an object of a bundle that a namespace holds or a definition defines. Emptying is set if all of those are about to go.
	Contents string
	Emptying bool
	// Dependent is an object of a bundle that the garbage collector would delete with its owner.
	Dependent string
	// Doubt says why somebody may want it without that being known.
	Doubt string
	// Scope is what the assignment allows, and Seen is when the hub first saw its commit.
	Scope api.PruneScope
	Seen  time.Time
	// Polled is set once the other repositories have been polled for this deletion, or have had their time.
	Polled bool
}

// OnlyAnnotated is the scope of a bundle that its hub has no grant for. A person's annotation is then the only consent.
const OnlyAnnotated api.PruneScope = "OnlyAnnotated"

// Order is what has to happen before an object goes.
type Order struct {
	// Applying is set while a bundle of the repository has yet to try the newest commit.
	Applying bool
	// UsedBy is a workload whose pods may still start from a template that names the object.
	UsedBy string
	// Finalizing is an object that is leaving, and whose finalizer a controller has yet to remove.
	Finalizing string
	// HookRunning is set while a Job or Pod of an abandoned hook is left.
	HookRunning bool
}

// Outcome is how far a proof gets. The lowest of the four is the gate's answer.
type Outcome int

// The outcomes, from the firmest no to yes.
const (
	// Unproven means that the request lacks what a proof needs.
	Unproven Outcome = iota
	// Released means that the object is no longer the bundle's business.
	Released
	// Terminating means that it has been deleted, and is not gone yet.
	Terminating
	// Wanted means that a bundle is about to take it over.
	Wanted
	// Protected means that it stays until a person allows more.
	Protected
	// Blocked means that something else has to happen first.
	Blocked
	// NeedsSurvey and NeedsPoll ask for the facts that cost requests. They come last, so that a
	// deletion which waits for another reason costs none.
	NeedsSurvey
	NeedsPoll
	// Spared means that it could go, but its author asked for it to outlive the bundle.
	Spared
	// Proven allows the deletion.
	Proven
)

// Verdict is the answer of one proof, or of the gate.
type Verdict struct {
	Outcome Outcome
	// Reason says what would be lost, or what is waited for.
	Reason string
}

var proven = Verdict{Outcome: Proven}

func refuse(outcome Outcome, format string, arguments ...any) Verdict {
	return Verdict{Outcome: outcome, Reason: fmt.Sprintf(format, arguments...)}
}

// Decide returns a usable permit only if all four proofs hold.
func Decide(r Request) (Permit, Verdict) {
	switch {
	case r.Live == nil:
		return Permit{}, refuse(Released, "it is gone")
	case r.Purpose < Prune || r.Purpose > CleanUpHook || r.Demand == nil || r.Order == nil:
		return Permit{}, refuse(Unproven, "nothing proves that it may be deleted")
	}
	verdict := proven
	for _, proof := range []func(Request) Verdict{ours, harmless, unwanted, inOrder} { // Of two equal answers, the first gives the reason.
		if found := proof(r); found.Outcome < verdict.Outcome {
			verdict = found
		}
	}
	if verdict.Outcome != Proven {
		return Permit{}, verdict
	}
	return Permit{purpose: r.Purpose, live: r.Live, propagation: propagation(r)}, verdict
}
