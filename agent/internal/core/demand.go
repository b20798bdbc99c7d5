package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// The functions in this file gather, from the coordinator, what the gate needs to know.

// throughGate asks the gate about each retired object, all of which have been observed.
// last makes them wait until every bundle of the repository has tried to apply.
func throughGate(s *State, retired []record.Entry, last bool) []candidate {
	if len(retired) == 0 {
		return nil
	}
	f := &s.Facts
	demand := gate.Demand{Doubt: doubt(s), Scope: s.Assignment.MayPrune, Seen: s.Assignment.Seen, Polled: polled(s)}
	order := gate.Order{
		Applying:    last && f.Coordinator.Busy(f.Self.Repo),
		HookRunning: slices.ContainsFunc(retired, func(e record.Entry) bool { return e.DeletePolicies != nil && e.RunsToEnd() }),
	}
	users, hooks, finalizing := usersOfConfig(s), hooksOfPeers(s), f.Coordinator.finalizing(f.Self.Repo)
	dependents := dependentsOf(s, retired)
	candidates := make([]candidate, len(retired))
	for i, entry := range retired {
		id := entry.ID()
		seen, surveyed := f.Objects[id], f.Surveys[id]
		c := &candidates[i]
		*c = candidate{entry: entry, live: seen.Live, err: cmp.Or(seen.Err, surveyed.Err, f.Undeleted[id])}
		if seen.Err != nil {
			c.Reason = "it cannot be read"
			continue
		}
		demand, order := demand, order
		demand.WantedBy, demand.Successor = heirsOf(s, entry, seen.Live, hooks)
		demand.Contents, demand.Emptying = contentsOf(s, seen.Live)
		demand.Dependent = dependents[entry.UID]
		order.UsedBy = users[id]
		if mayServeController(entry.Ref) {
			order.Finalizing = finalizing
		}
		c.permit, c.Verdict = gate.Decide(gate.Request{
			Purpose: gate.Prune, Owner: f.Self, Options: s.Record.Options, Removed: s.Assignment.Goal == Remove,
			Entry: entry, Storage: s.Record.Storage, Live: seen.Live, Demand: &demand, Order: &order, Survey: surveyed.Survey,
		})
	}
	return candidates
}

// doubt says why it is not known that no bundle of the repository wants a retired object, or returns "".
func doubt(s *State) string {
	f := &s.Facts
	unrendered := cmp.Or(f.Coordinator.Unrendered(f.Self.Repo, Unknown), f.Coordinator.Unrendered(f.Self.Repo, Pending))
	switch {
	case paused(s):
		return "the bundle is paused"
	case s.Assignment.Goal == Enforce || f.Wants.Certainty != Known || unrendered == f.Self.Bundle:
		return "its bundle is not up to date, and may want it again"
	case unrendered != "":
		return fmt.Sprintf("it may have moved to bundle %s, which is not rendered", unrendered)
	}
	return ""
}

// heirsOf returns a bundle that wants a retired object, and as what the object lives on already.
func heirsOf(s *State, entry record.Entry, live *object.Object, hooks map[object.ID]string) (wantedBy, successor string) {
	id := entry.ID()
	if bundle, isHook := hooks[id]; isHook && entry.DeletePolicies == nil {
		successor = "a hook of bundle " + bundle
	}
	for _, stake := range s.Facts.Coordinator.stakes[keyOf(id)] {
		twin := id
		twin.Group = stake.group
		applied := stake.Inventory[twin]
		switch {
		case !stake.wants(twin):
		case twin != id && live != nil && applied.UID == live.GetUID():
			successor = twin.FleetString()
		case twin == id || applied.UID == "": // Until it is applied, a namesake in another group may turn out to be the same object.
			wantedBy = cmp.Or(wantedBy, stake.Owner.Bundle)
		}
	}
	if wantedBy != "" {
		return wantedBy, ""
	}
	return "", successor
}

// hooksOfPeers returns the bundle that wants each hook.
func hooksOfPeers(s *State) map[object.ID]string {
	hooks := map[object.ID]string{}
	for peer := range s.Facts.Coordinator.peers("") {
		for _, id := range slices.Concat(peer.Hooks, peer.hooks) {
			if peer.wantsAsHook(id) {
				hooks[id] = min(cmp.Or(hooks[id], peer.Owner.Bundle), peer.Owner.Bundle)
			}
		}
	}
	return hooks
}

// contentsOf names an object of any bundle that would go with a namespace or a definition, or returns "".
// It reports whether all such objects are about to go. The permission to delete the container covers what this bundle itself left there.
func contentsOf(s *State, container *object.Object) (name string, emptying bool) {
	if container == nil {
		return "", false
	}
	ref, defined := object.RefOf(container), object.Defines(container)
	if !ref.Is(object.Namespace) && !ref.Is(object.CRD) {
		return "", false
	}
	var staying, leaving []object.ID
	var residents []string
	for peer := range s.Facts.Coordinator.peers("") {
		if ref.Is(object.Namespace) && peer.decoration.Namespace == ref.Name {
			residents = append(residents, peer.Owner.Bundle)
		}
		for id := range peer.stakes() {
			held := ref.Is(object.Namespace) && id.Namespace == ref.Name || ref.Is(object.CRD) && id.Group == defined.Group && id.Kind == defined.Kind
			switch other := peer.Owner != s.Facts.Self; {
			case !held:
			case peer.wants(id) || other && peer.Kept[id]:
				staying = append(staying, id)
			case other && peer.lists(id):
				leaving = append(leaving, id)
			}
		}
	}
	if len(staying) > 0 {
		return slices.MinFunc(staying, object.ID.Compare).String(), false
	}
	if len(residents) > 0 {
		return "the release namespace of bundle " + slices.Min(residents), false
	}
	if len(leaving) > 0 {
		return slices.MinFunc(leaving, object.ID.Compare).String(), true
	}
	return "", false
}

// usersOfConfig returns, for each ConfigMap and Secret, a workload whose pods may still start from a template that names it.
func usersOfConfig(s *State) map[object.ID]string {
	coordinator, users := s.Facts.Coordinator, map[object.ID]string{}
	for peer := range coordinator.peers(s.Facts.Self.Repo) {
		if peer.Settled && !peer.prunes && len(peer.Rolling) == 0 {
			continue
		}
		for id, entry := range peer.Inventory {
			if len(entry.Uses) == 0 {
				continue
			}
			// A workload that is moving to another bundle, or whose update failed, still has its old template.
			moving := entry.Retired && coordinator.wanter(id) != nil
			rolling := !entry.Retired && (peer.Rolling[id] || !peer.Settled)
			for _, config := range entry.Uses {
				if moving || rolling {
					users[config] = min(cmp.Or(users[config], id.String()), id.String())
				}
			}
		}
	}
	return users
}

// MayRecreate asks the gate about deleting an object whose immutable field changes. survey may be nil at first.
func MayRecreate(s *State, c Change, live, desired *object.Object, survey *gate.Survey) (gate.Permit, gate.Verdict) {
	entry := c.Before
	entry.Ref = c.Desired.Ref
	entry.Adopted = c.adopted
	demand := &gate.Demand{}
	if hold := s.Assignment.Hold; is[UpgradeNeeded](hold) {
		demand.Doubt = hold.Error()
	}
	return gate.Decide(gate.Request{
		Purpose: gate.Recreate, Owner: s.Facts.Self, Options: s.Record.Options, Entry: entry, Live: live, Desired: desired,
		Demand: demand, Order: &gate.Order{}, Survey: survey,
	})
}
