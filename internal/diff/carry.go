package diff

import (
	"slices"

	"github.com/plumbline-gitops/plumbline/internal/shape"
)

// versions is one position in git, in the earlier versions of git that may be live, and in the live object.
type versions struct {
	git, live slot
	earlier   []slot
}

func (v versions) unchanged() bool {
	return !slices.ContainsFunc(v.earlier, func(e slot) bool { return !e.equal(v.git) })
}

func (v versions) field(name string) versions {
	sub := versions{git: v.git.field(name), live: v.live.field(name)}
	for _, e := range v.earlier {
		sub.earlier = append(sub.earlier, e.field(name))
	}
	return sub
}

// carry returns git with the live value, or absence, at each hidden field that git did not change.
// It adds no field that git does not set, except inside a value that is sent whole.
func carry(v versions, s *shape.Shape, hidden mask, whole bool) slot {
	switch {
	case hidden.empty():
		return v.git
	case hidden.all && v.unchanged() && whole:
		return v.live
	case hidden.all && v.unchanged():
		return project(v.live, v.git, s)
	case !v.git.present && (hidden.all || !whole):
		return v.git
	}
	whole = whole || !s.Merges(v.git.value)
	var result slot
	switch {
	case v.git.isMap() || !v.git.present && v.live.isMap():
		result = carryMap(v, s, hidden, whole)
	case v.git.isList() && hidden.all && !s.Merges(v.git.value):
		return v.git // The list is one field, and git changed it.
	case v.git.isList():
		result = carryList(v, s, hidden, whole)
	default:
		return v.git
	}
	empty := len(result.fields())+len(result.list()) == 0
	switch {
	case empty && (!v.live.present || !v.git.present) && v.unchanged():
		return slot{}
	case !v.live.present && s.IsStruct():
		return v.git // It has to be created, and half of it may be invalid.
	}
	return result
}

// overwrite returns base with the values of source at the paths in m.
func overwrite(base, source slot, s *shape.Shape, m mask) slot {
	return carry(versions{git: base, live: source}, s, m, true)
}

func carryMap(v versions, s *shape.Shape, hidden mask, whole bool) slot {
	result := fields{}
	for _, name := range names(v.git, v.live) {
		if part := carry(v.field(name), s.Field(name), hidden.field(name), whole); part.present {
			result[name] = part.value
		}
	}
	return some(result)
}

func carryList(v versions, s *shape.Shape, hidden mask, whole bool) slot {
	git, live := entriesOf(v.git, s), entriesOf(v.live, s)
	earlier := make([]entries, len(v.earlier))
	for i, e := range v.earlier {
		earlier[i] = entriesOf(e, s)
	}
	result := []any{}
	paired := map[int]bool{}
	for _, e := range git {
		sub, byPosition := hidden.entry(e)
		part := versions{git: some(e.value), live: live.get(git.liveID(e, earlier))}
		if byPosition && !part.live.present {
			part.live, paired[e.index] = live.at(e.index), true
		}
		for _, es := range earlier {
			part.earlier = append(part.earlier, es.get(git.formerID(e, es)))
		}
		if !part.live.present && (!sub.all || !part.unchanged()) {
			result = append(result, e.value)
		} else if carried := carry(part, s.Elem(), sub, whole); carried.present {
			result = append(result, carried.value)
		}
	}
	for _, e := range live {
		wasInGit := slices.ContainsFunc(earlier, func(es entries) bool { return es.get(e.id).present })
		if whole && hidden.step(e.step).all && !git.get(e.id).present && !paired[e.index] && !wasInGit {
			result = slices.Insert(result, min(e.index, len(result)), e.value)
		}
	}
	return some(result)
}
