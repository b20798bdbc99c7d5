package core

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// apply takes the bundle towards its goal, as far as it can without waiting.
func apply(s *State) (Step, error) {
	r, a, f := &s.Record, &s.Assignment, &s.Facts
	if earlier := cmp.Or(f.Reasons[StageInputs], f.Reasons[StageRender]); earlier != nil {
		return explain(s, earlier)
	}
	switch a.Goal {
	case Enforce:
		return nil, withoutGit(s)
	case Remove:
		return beginRemoval(s)
	}
	op := pending(s)
	switch {
	case op != nil && !f.Cleared && changesNothing(s, op):
		return note(completed{Operation: op}), nil
	case op != nil && !f.Cleared && undoesItsAnswer(s, op):
		return note(answersNoted{Operation: op}), nil
	case a.Cycle != nil:
		return nil, a.Cycle
	case op != nil && f.Cleared:
		return advance(s, op)
	case op != nil && paused(s):
		return nil, Paused{Commit: &a.Commit}
	case op != nil:
		return clearToApply(s, op)
	case r.Rejected != nil:
		return nil, &FailedError{r.Rejected.Failure + "; helm.atomic returned to the last good render"}
	case !paused(s) && r.Installed && !f.Done[Decorate] && !f.Done[Objects] && DecorationOf(r).Due:
		return plan(s, Plan{Purpose: Decorate})
	}
	return nil, nil
}

// explain replaces a failure to render with a cycle or an unmet dependency, which is its likely cause.
func explain(s *State, failure error) (Step, error) {
	switch a := &s.Assignment; {
	case a.Options == nil || classify(failure).busy:
		return nil, nil
	case a.Cycle != nil:
		return nil, a.Cycle
	case is[*ClusterError](failure) || is[*object.NotServedError](failure):
		return dependencies(s)
	}
	return nil, nil
}

// changesNothing reports whether new inputs gave the objects that are applied. A chart's new sources
// are an upgrade all the same, with hooks and a revision.
func changesNothing(s *State, op *record.Operation) bool {
	r := &s.Record
	if s.Assignment.Chart && !OnlyAnswersChanged(r, op) && !onlyGainsPins(r, op) || r.Operation != nil || r.Unfinished || len(r.Ceded) > 0 || !ptr.Equal(op.Release, r.Release) {
		return false
	}
	if r.Synced != r.Options.ForceSyncGeneration || r.Hooks != digestOfHooks(op.Hooks) {
		return false
	}
	claimed := 0
	for _, entry := range r.Inventory {
		if !entry.Retired {
			claimed++
		}
	}
	return claimed == len(op.Desired) && !slices.ContainsFunc(op.Desired, func(d record.Desired) bool {
		entry := r.Inventory[d.Ref.ID()]
		return entry.Retired || !WasApplied(entry, d.Manifest)
	})
}

// WasApplied reports whether manifest, and nothing else, is what was last written.
func WasApplied(entry record.Entry, manifest record.Manifest) bool {
	return entry.Applied != nil && !slices.ContainsFunc(entry.Versions(), func(m record.Manifest) bool { return !bytes.Equal(m, manifest) })
}

// clearToApply lets an apply begin. It waits only for dependsOn, and for what another bundle holds.
func clearToApply(s *State, op *record.Operation) (Step, error) {
	if step, unmet := dependencies(s); step != nil || unmet != nil {
		return step, unmet
	}
	if s.Facts.Render.Provisional {
		return note(renderAgain{}), nil
	}
	claims := claimsOf(s)
	if err := awaitHolders(s, op, claims); err != nil {
		return nil, err
	}
	if op.Release != nil {
		if err := claimRelease(s, *op.Release, claims); err != nil {
			return nil, err
		}
	}
	return note(cleared{}), nil
}

// awaitHolders waits while a bundle that holds one of the objects has yet to say whether it still wants it.
func awaitHolders(s *State, op *record.Operation, claims Claims) error {
	for _, id := range slices.SortedFunc(maps.Keys(claims.rivals), object.ID.Compare) {
		if !s.Facts.Wants.Objects[id] || claims.self.holds(id) || isChartCRD(op, id) {
			continue
		}
		for _, rival := range claims.rivals[id] {
			if rival.Certainty == Pending && rival.holds(id) {
				return AwaitingBundle{Bundle: rival.Owner.Bundle, Because: "it holds " + id.String(), Pending: true}
			}
		}
		if keeper := claims.keeper(id); keeper != nil && keeper.behind && !s.Assignment.Rollback && !keeper.Inventory[id].Copy {
			return AwaitingHolder{Bundle: keeper.Owner.Bundle, Object: id.String()}
		}
	}
	return nil
}

func isChartCRD(op *record.Operation, id object.ID) bool {
	return id.Kind == object.CRD.Kind && slices.ContainsFunc(op.Desired, func(d record.Desired) bool { return d.ChartCRD && d.Ref.ID() == id })
}

// rendersNothing reports whether an operation has no object from git. Its copies must not hide that.
func rendersNothing(op *record.Operation) bool {
	return !slices.ContainsFunc(op.Desired, func(d record.Desired) bool { return !d.Copy })
}

// refuseEmpty holds a render without objects if it would delete any. inherited is what a takeover adds to the inventory.
func refuseEmpty(s *State, op *record.Operation, inherited record.Inventory) error {
	claims, doomed := claimsOf(s), 0
	for id, entry := range merged(s.Record.Inventory, inherited) {
		replaced := entry.Copy && len(op.Desired) > 0 // A bundle may consist of copies alone.
		if !entry.Retired && !replaced && !claims.Wanted(id) {
			doomed++
		}
	}
	if doomed == 0 {
		return nil
	}
	return fmt.Errorf("the bundle renders no object, and so would delete the %d that it has; if that is meant, set allowEmpty: true in its fleet.yaml", doomed)
}

// awaitRenders waits while a bundle of the repository is still rendering.
func awaitRenders(s *State, because string) error {
	if name := s.Facts.Coordinator.Unrendered(s.Facts.Self.Repo, Pending); name != "" {
		return AwaitingBundle{Bundle: name, Because: because, Pending: true}
	}
	return nil
}

type cleared struct{}

func (cleared) learn(f *Facts) { f.Cleared = true }
