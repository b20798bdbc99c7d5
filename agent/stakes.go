package agent

import (
	"cmp"
	"maps"
	"slices"

	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// stakes finds the units that hold or want an object. Asking every unit about every object would
// take quadratic time. repository.mu guards it.
type stakes map[object.ID][]*unit

// move replaces what one unit holds and wants.
func (s stakes) move(u *unit, from, to apply.Neighbour) {
	for _, id := range stakesOf(from) {
		if s[id] = slices.DeleteFunc(s[id], func(other *unit) bool { return other == u }); len(s[id]) == 0 {
			delete(s, id)
		}
	}
	for _, id := range stakesOf(to) {
		if !slices.Contains(s[id], u) {
			s[id] = append(s[id], u)
		}
	}
}

func stakesOf(n apply.Neighbour) []object.ID {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(n.Inventory)), maps.Keys(n.Wants))
	if n.Release != nil {
		ids = append(ids, n.Release.ID())
	}
	return ids
}

// concerned is all, without the units that neither hold nor want any of the objects.
func (r *repository) concerned(ids ...object.ID) []apply.Neighbour {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := map[*unit]apply.Neighbour{}
	for _, id := range ids {
		for _, u := range r.stakes[id] {
			found[u] = u.facts.Neighbour
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b apply.Neighbour) int { return cmp.Compare(a.Name, b.Name) })
}
