package core

import (
	"maps"
	"reflect"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// Event is something that has happened. Executors and the shell make the exported ones. The others
// are conclusions of Next, which it returns in a Note.
type Event interface {
	// learn changes a copy of the facts. It replaces a map or a slice, and never writes into one.
	learn(*Facts)
}

// recorded is an event that the record has to reflect.
type recorded interface {
	// change changes a copy of the record, as learn does the facts.
	change(*record.Record)
}

// onlyRecorded is embedded in the events that leave the facts alone.
type onlyRecorded struct{}

func (onlyRecorded) learn(*Facts) {}

// After is the only code that changes a record. It leaves its argument as it is, and reports whether the result differs.
func After(r record.Record, e Event) (next record.Record, dirty bool) {
	edit, ok := e.(recorded)
	if !ok {
		return r, false
	}
	next = r
	edit.change(&next)
	if reflect.DeepEqual(&r, &next) { // What the two share is not compared.
		return r, false // With the same maps, the other bundles see that nothing has changed.
	}
	return next, true
}

// After returns the facts that follow an event.
func (f Facts) After(e Event) Facts {
	e.learn(&f)
	return f
}

// ownInventory gives a record a copy of its inventory, and returns that to be changed.
func ownInventory(r *record.Record) record.Inventory {
	r.Inventory = merged(r.Inventory, nil)
	return r.Inventory
}

// ownOperation is ownInventory for the operation under way.
func ownOperation(r *record.Record) *record.Operation {
	op := *r.Operation
	op.Runs = maps.Clone(op.Runs)
	r.Operation = &op
	return r.Operation
}

// merged returns a new map with the entries of both.
func merged[M ~map[K]V, K comparable, V any](base, more M) M {
	result := make(M, len(base)+len(more))
	maps.Copy(result, base)
	maps.Copy(result, more)
	return result
}

// Began starts a turn.
type Began struct {
	Assignment Assignment
	// Progress is what Coordinator.Progress returns for the bundle.
	Progress int
}

func (e Began) learn(f *Facts) {
	f.Turn = Turn{Progress: e.Progress}
	if e.Assignment.Goal != Enforce {
		f.Earlier = nil
	}
	if e.Assignment.Version == f.Version {
		return
	}
	f.Version = e.Assignment.Version
	f.Since = f.Now
	f.Wants.Certainty = Pending
	f.Attempted = false
	f.State = ""
	f.DeletionDue = time.Time{}
	f.Retries = [StageReport + 1]Retry{StageReport: f.Retries[StageReport]}
}

// Observed holds objects that have been read.
type Observed map[object.ID]Observation

func (e Observed) learn(f *Facts) { f.Objects = merged(f.Objects, e) }

// Reported ends a turn. Err says why its status or its record could not be written.
type Reported struct {
	State api.State
	Err   error
}

func (e Reported) learn(f *Facts) {
	f.State = e.State
	if e.Err == nil {
		f.Retries[StageReport] = Retry{}
	}
	f.Turn = Turn{} // Its objects and plans are large.
}
