package core

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// Step is one thing to do. The comment on each names the events that answer it.
type Step interface {
	// Writes reports whether the step can change the cluster. The record is stored before each that
	// can, so that a crash at any moment loses nothing.
	Writes() bool
}

type (
	reads  struct{}
	writes struct{}
)

func (reads) Writes() bool  { return false }
func (writes) Writes() bool { return true }

// Note needs no executor: its events follow from what is known already.
type Note struct {
	reads
	Events []Event
}

func note(events ...Event) Note { return Note{Events: events} }

// ReadAccount looks for a ServiceAccount in the agent's namespace. AccountRead answers it.
type ReadAccount struct {
	reads
	Name string
}

// ReadInputs identifies what the assignment would be rendered from. InputsRead answers it.
type ReadInputs struct{ reads }

// Render turns the assignment into an operation. RenderStarted answers it at once, and Learned and
// Rendered when it is done. The turn goes on meanwhile.
type Render struct {
	reads
	// Provisional means that it serves only to say what the bundle wants, and will be made again.
	Provisional  bool
	Predecessors []Predecessor
}

// Trace renders a chart only to learn its secret values. It is answered like Render, by TraceStarted and Traced.
type Trace struct{ reads }

// ListDeployments reads the state of the bundles that other agents serve. DeploymentsListed answers it.
type ListDeployments struct{ reads }

// Observe reads objects. Observed answers it.
type Observe struct {
	reads
	Refs []object.Ref
	// Fresh asks the server instead of a watch. Awaited says that the turn may wait for them to change.
	Fresh, Awaited bool
	Claims         Claims
}

// Plan works out the writes that bring objects into line. Planned answers it, or Queued.
type Plan struct {
	reads
	Purpose Purpose
	Objects []record.Desired
	// Operation is nil for a correction, and when only the namespace's labels change.
	Operation *record.Operation
	// Inheritance is a release that is to be taken over first.
	Inheritance *Inheritance
	Claims      Claims
	// Shared holds the labels and annotations that other bundles set on the release namespace.
	Shared record.Decoration
}

// Apply carries out the last plan. Applied answers it, also if it fails.
type Apply struct{ Plan *Planned }

// Writes implements Step.
func (a Apply) Writes() bool { return a.Plan.writes() }

// RunHook creates a hook's object, with Mark in its RunAnnotation. HookStarted answers it.
type RunHook struct {
	writes
	Hook record.Hook
	// Key names the run within its operation, and Event says when it runs.
	Key, Event, Mark string
}

// Expire sets a Job's ttlSecondsAfterFinished, if it has none and still has that UID. Expired answers it.
type Expire struct {
	writes
	Ref     object.Ref
	UID     types.UID
	Seconds int64
}

// WriteRelease adds an operation's revision to its Helm release. ReleaseWritten answers it.
type WriteRelease struct {
	writes
	Operation *record.Operation
}

// DropRelease deletes the record of a Helm release, and none of its objects. ReleaseDropped answers it.
type DropRelease struct {
	writes
	Name release.Name
}

// Judge compares every applied object with its live version. Judged answers it.
type Judge struct {
	reads
	Claims Claims
}

// Survey finds what would go with some objects, and whether the agent runs on them. SurveyDone answers it.
type Survey struct {
	reads
	Objects []*object.Object
}

// Poll has the agent's other repositories polled. Polling answers it.
type Poll struct{ reads }

// Delete uses permits of the gate. Deleted answers it.
type Delete struct {
	writes
	Permits []gate.Permit
}

// Wait ends a turn.
type Wait struct {
	reads
	// Superseded means that the turn was cut short for the next, and has nothing to report.
	Superseded bool
	// Reason is what keeps the assignment from being carried out, or nil. Status puts it into words.
	Reason error
	Status status.Bundle
	// Spared holds the objects that left the inventory in this turn, and still exist.
	Spared []status.Departure
	// Withdrawn is set when the bundle has left git, and needs no status of its own. Removed adds
	// that nothing more is going to be deleted.
	Withdrawn, Removed bool

	// Until is when time alone brings the next turn, or zero. Retrying says that a failure is to be retried.
	Until    time.Time
	Retrying bool
	// Soon means that the work goes on by itself, so the commit does not count as handled yet.
	Soon bool
	// Brief means that the wait should be over before anybody looks, so it alone is not worth a write.
	Brief bool
}
