// Package forecast describes what an agent would do with a commit. agent.Preview makes one.
package forecast

import (
	"slices"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// Forecast is what an agent would do with a commit. It holds no secret value.
type Forecast struct {
	// Bundles is sorted by name.
	Bundles  []Bundle
	Warnings []string
}

// Bundle is what would happen to one bundle.
type Bundle struct {
	Name string
	// Removed is set when the bundle has left git, or is no longer meant for the cluster.
	Removed bool
	Changes []Change
	// Tolerated lists what differs from git and is not drift.
	Tolerated []Tolerated
	Warnings  []string
	// Err is why the bundle would not be applied, or cannot be previewed.
	Err error
}

// Tolerated holds the differences in one object that are not drift.
type Tolerated struct {
	Ref object.Ref
	// Hidden is what the rules allow, and Added what people added.
	Hidden []diff.Hiding
	Added  []diff.Field
}

// Action is what would happen to one object.
type Action string

// The actions.
const (
	Create   Action = "create"
	Update   Action = "update"
	Recreate Action = "recreate"
	HandOver Action = "handOver"
	RunHook  Action = "hook"
	Prune    Action = "prune"
	// Keep and Wait are for objects that left git and stay, for good or for now.
	Keep Action = "keep"
	Wait Action = "wait"
	// LeaveDrift is for an object that differs from git, in a bundle that would not be applied.
	LeaveDrift Action = "drift"
	LeaveAlone Action = "unchanged"
)

// Writes reports whether the cluster would change.
func (a Action) Writes() bool {
	return !slices.Contains([]Action{Keep, Wait, LeaveDrift, LeaveAlone}, a)
}

// Change is the forecast for one object.
type Change struct {
	Ref    object.Ref
	Action Action
	Source string
	// Reason says why, or for a hook when.
	Reason string
	Fields []diff.Field
	// Object is set when it would be created.
	Object map[string]any
}
