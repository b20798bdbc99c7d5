package core

import (
	"errors"
	"fmt"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// The types in this file say why an assignment is not carried out yet. Any other error is a failure.

// Applying means that the bundle's own render is running, or that its apply waits for a slot.
type Applying struct {
	Commit string
	// Slow is set once that has taken long enough for somebody to look.
	Slow bool
}

func (r Applying) Error() string { return "applying commit " + status.Abbreviate(r.Commit) }

// AwaitingObject means that a hook is running, or that an object has yet to become ready.
type AwaitingObject struct {
	What     string
	Deadline time.Time
}

func (r AwaitingObject) Error() string { return "waiting for " + r.What }

// AwaitingBundle means that another bundle's render has to be known first.
type AwaitingBundle struct {
	Bundle, Because string
	// Pending is set while that render is under way, as opposed to having failed.
	Pending bool
}

func (r AwaitingBundle) Error() string {
	return fmt.Sprintf("waiting for bundle %s to render, because %s", r.Bundle, r.Because)
}

// AwaitingHolder means that an object's holder has yet to be granted a commit, which may take the object from it.
type AwaitingHolder struct{ Bundle, Object string }

func (r AwaitingHolder) Error() string {
	return fmt.Sprintf("waiting for the rollout of bundle %s to reach this cluster, because it holds %s", r.Bundle, r.Object)
}

// AwaitingPoll means that the other repositories are being polled before a removal.
type AwaitingPoll struct{}

func (AwaitingPoll) Error() string {
	return "waiting for the other repositories to be polled, because this bundle may have moved there"
}

// AwaitingHub means that the hub has not allowed a removal yet.
type AwaitingHub struct{}

func (AwaitingHub) Error() string {
	return "waiting for the hub to confirm that no other bundle wants the objects"
}

// AwaitingGit means that an apply cannot go on without the repository.
type AwaitingGit struct{}

func (AwaitingGit) Error() string { return "the apply goes on once the repository can be read" }

// AwaitingDependencies names the bundles in dependsOn that have yet to try their newest commit.
type AwaitingDependencies struct{ Names []string }

func (r *AwaitingDependencies) Error() string {
	return fmt.Sprintf("waiting for %v to be applied", r.Names)
}

// UnreadyDependencies names those whose state is not accepted. Its words and its state are Fleet's.
type UnreadyDependencies struct{ Names []string }

func (r *UnreadyDependencies) Error() string {
	return fmt.Sprintf("dependent bundle(s) are not ready: %v", r.Names)
}

// Paused means that a pause holds back a commit, or without one a removal.
type Paused struct{ Commit *string }

func (r Paused) Error() string {
	if r.Commit == nil {
		return "the repository is paused, and the bundle has left git"
	}
	return "the bundle is paused, and commit " + status.Abbreviate(*r.Commit) + " changes it"
}

// OutdatedGrant means that a hub has gone back in time. Following it could delete what was added since.
type OutdatedGrant struct{}

func (OutdatedGrant) Error() string {
	return "the hub's grant is older than one that was already deployed, as after a restore; waiting for a new one, which 'plumbline sync' brings"
}

// Untargeted means that the GitRepo's targets do not match the cluster, or may not.
type Untargeted struct{ Detail string }

func (r Untargeted) Error() string {
	return "the GitRepo's targets do not match this cluster, so nothing is deployed or removed" + r.Detail
}

// UpgradeNeeded means that one side of the link, "hub" or "agent", is too old for a grant to be followed.
type UpgradeNeeded struct{ Side, Because string }

func (r UpgradeNeeded) Error() string {
	return fmt.Sprintf("upgrade the %s: %s; until then the agent enforces what it has, and deletes nothing", r.Side, r.Because)
}

// Earlier is what the status said before the agent restarted.
type Earlier struct {
	State   api.State
	Kind    api.WaitReason
	Message string
	// Wanted and Remove are as in the status's standing.
	Wanted string
	Remove bool
}

func (r Earlier) Error() string { return r.Message }

// class is how a reason shows.
type class struct {
	state api.State
	kind  api.WaitReason
	// busy means that the bundle's first attempt at its assignment is still under way.
	busy bool
}

// StateOf returns the state that a reason gives its bundle, or "" for nil.
func StateOf(reason error) api.State { return classify(reason).state }

func classify(reason error) class {
	switch r := reason.(type) { //nolint:errorlint // A reason that something has wrapped is part of a failure.
	case nil:
		return class{}
	case Applying:
		return class{api.WaitApplied, api.WaitApply, true}
	case AwaitingObject:
		return class{api.WaitApplied, api.WaitObject, false}
	case AwaitingBundle:
		return class{api.WaitApplied, api.WaitBundle, r.Pending}
	case AwaitingPoll, AwaitingHolder:
		return class{api.WaitApplied, api.WaitBundle, false}
	case AwaitingHub:
		return class{api.WaitApplied, api.WaitHub, false}
	case AwaitingGit:
		return class{api.WaitApplied, api.WaitSource, false}
	case *AwaitingDependencies:
		return class{api.WaitApplied, api.WaitDependency, false}
	case *UnreadyDependencies:
		return class{api.ErrApplied, api.WaitDependency, false}
	case Paused:
		return class{api.OutOfSync, api.WaitPause, false}
	case OutdatedGrant:
		return class{api.OutOfSync, api.WaitHub, false}
	case Untargeted:
		return class{api.OutOfSync, api.WaitSource, false}
	case UpgradeNeeded:
		return class{api.OutOfSync, api.WaitUpgrade, false}
	case Earlier:
		return class{r.State, r.Kind, false}
	}
	return class{state: api.ErrApplied}
}

// FailedError means that a hook failed, or that something took too long. Only a change in the cluster or in git ends it.
type FailedError struct{ Reason string }

func (e *FailedError) Error() string { return e.Reason }

// ClusterError is a failure to render that may go away without a commit.
type ClusterError struct{ Err error }

func (e *ClusterError) Error() string { return e.Err.Error() }
func (e *ClusterError) Unwrap() error { return e.Err }

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}
