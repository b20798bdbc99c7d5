package core

import (
	"bytes"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// Change is what a plan does to one object.
type Change struct {
	Desired record.Desired
	Action  diff.Action
	Exists  bool
	// Before describes what is live: the bundle's own entry, or that of the bundle which the object is moving from.
	Before record.Entry
	// Held is the bundle's own entry, if it has one.
	Held *record.Entry

	arrival record.Arrival
	adopted bool
}

// NewChange describes an action on an object that Admit has let the bundle write. live may be nil.
func NewChange(s *State, d record.Desired, action diff.Action, before record.Entry, live *object.Object) Change {
	c := Change{Desired: d, Action: action, Exists: live != nil, Before: before}
	if own, held := s.Record.Inventory[d.Ref.ID()]; held {
		c.Held = &own
	}
	c.arrival = arrival(s, c.Held, live)
	c.adopted = adopts(s, d, before, live)
	return c
}

// arrival says which commit brings an object, and from which bundle. It is zero where the cluster
// cannot tell whether an earlier commit has the object too.
func arrival(s *State, held *record.Entry, live *object.Object) record.Arrival {
	seen, from := s.Assignment.Seen, neighbourOn(s, live).Bundle
	switch {
	case held != nil && (from == "" || seen.IsZero()):
		return held.Arrival
	case seen.IsZero() || from == "" && (live != nil || !s.Record.Installed):
		return record.Arrival{}
	}
	return record.Arrival{Seen: seen, From: from}
}

// neighbourOn returns the other bundle of this agent that has marked an object, or the zero Owner. live may be nil.
func neighbourOn(s *State, live *object.Object) object.Owner {
	if live == nil || live.GetDeletionTimestamp() != nil {
		return object.Owner{}
	}
	if mark, _ := object.OwnerOf(live); mark != s.Facts.Self && mark.Namespace == s.Facts.Self.Namespace {
		return mark
	}
	return object.Owner{}
}

// CreatorAnnotation names the bundle that created a namespace, in case a crash keeps the UID from its record.
const CreatorAnnotation = "plumbline.dev/created-for"

// adopts reports whether writing an object makes the bundle hold what it neither created nor was told to take over.
func adopts(s *State, d record.Desired, before record.Entry, live *object.Object) bool {
	if live == nil || s.Record.Options.TakeOwnership {
		return false
	}
	self := s.Facts.Self
	mark, _ := object.OwnerOf(live)
	markedHere := mark.Namespace == self.Namespace && mark.Repo == self.Repo && !gate.HasCopiedMark(live)
	if before.Applied != nil || before.UID != "" || markedHere {
		return before.Adopted
	}
	if isFleetsCopy(d, live) {
		return false
	}
	createdByAgent := strings.HasPrefix(live.GetAnnotations()[CreatorAnnotation], self.Namespace+"/")
	return !createdByAgent && !cameWithOwnNamespace(&s.Record, object.RefOf(live)) && !ReleaseName(&s.Record).Owns(live)
}

// intent returns the entry to store before the write.
func (c Change) intent() record.Entry {
	entry := c.Before
	if c.Held == nil {
		// Until the write, the object is not this bundle's to judge or to prune.
		entry = record.Entry{Source: c.Desired.Source, Attempted: c.Before.Versions(), Uses: c.Before.Uses}
	}
	if entry.Applied == nil {
		entry.Ref = c.Desired.Ref
	}
	if !slices.ContainsFunc(entry.Attempted, func(m record.Manifest) bool { return bytes.Equal(m, c.Desired.Manifest) }) {
		entry.Attempted = append(slices.Clip(entry.Attempted), c.Desired.Manifest)
	}
	entry.Retired = false
	entry.DeletePolicies = nil
	entry.Unproven = false
	entry.Copy = c.Desired.Copy
	entry.Generated = entry.Generated || c.Desired.Generated
	entry.Arrival = c.arrival
	entry.Adopted = c.adopted
	return entry
}

// Result is what became of one change. The zero Result means that nothing was written.
type Result struct {
	Action diff.Action
	// Entry describes the object now, if the change was carried out.
	Entry *record.Entry
	// Uncertain is set when a write may have happened without an answer.
	Uncertain bool
}

// Written returns the result of a write that the server answered. step is the one that was sent.
func (c Change) Written(s *State, step diff.Step, answer *object.Object, baseline diff.Baseline) Result {
	entry := record.Entry{
		UID: answer.GetUID(), Applied: c.Desired.Manifest, Baseline: baseline, Finished: health.Outcome(answer),
		Uses: ConfigOf(step.Desired), Adopted: adopts(s, c.Desired, c.Before, step.Live),
	}
	if step.Action == diff.Update && step.Live != nil { // Pods may still start from the old template.
		entry.Uses = union(entry.Uses, c.Before.Uses, ConfigOf(step.Live))
	}
	return c.result(step.Action, entry)
}

// LeftAlone returns the result of a step that found nothing to write.
func (c Change) LeftAlone(s *State, step diff.Step) Result {
	entry := c.Before
	entry.Baseline = *step.Baseline
	entry.Attempted = nil
	if step.Live != nil && s.Facts.Self.Marks(step.Live) {
		entry.UID = step.Live.GetUID()
	}
	return c.result(diff.Unchanged, entry)
}

func (c Change) result(action diff.Action, entry record.Entry) Result {
	entry.Ref = c.Desired.Ref
	entry.Source = c.Desired.Source
	entry.ChartCRD = c.Desired.ChartCRD
	entry.Copy = c.Desired.Copy
	entry.Generated = c.Desired.Generated
	entry.Retired = false
	entry.Arrival = c.arrival
	return Result{Action: action, Entry: &entry}
}
