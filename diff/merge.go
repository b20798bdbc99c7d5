package diff

import (
	"maps"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/shape"
)

// merge lays git over live, as a server-side apply does, but also for lists that repeat a key.
// git's entries take git's order, and the others keep their places. Entries that repeat a key are
// replaced whole, because nothing tells which of them a live field belongs to.
func merge(live, git slot, s *shape.Shape) slot {
	switch {
	case !git.present:
		return live
	case !s.Merges(git.value) || !s.Merges(live.value) || git.isMap() != live.isMap():
		return git
	case git.isMap():
		result := maps.Clone(live.fields())
		for name, member := range git.fields() {
			result[name] = merge(live.field(name), some(member), s.Field(name)).value
		}
		return some(result)
	}
	have, wanted := entriesOf(live, s), entriesOf(git, s)
	result := []any{}
	pending, repeated := wanted, repeatedKeys(have, wanted)
	emit := func() (existed bool) {
		current := have.get(pending[0].id)
		merged := pending[0].slot
		if !repeated[pending[0].key] {
			merged = merge(current, merged, s.Elem())
		}
		result = append(result, merged.value)
		pending = pending[1:]
		return current.present
	}
	for _, e := range have {
		if !wanted.hasKey(e.key) {
			result = append(result, e.value)
			continue
		}
		for filled := !wanted.get(e.id).present; !filled && len(pending) > 0; {
			filled = emit()
		}
	}
	for len(pending) > 0 {
		emit()
	}
	return some(result)
}

// withdraw removes from live what earlier set and git no longer does. Only what a controller owns stays.
// A key that leaves git takes with it every entry that repeats it.
func withdraw(live, earlier, git slot, s *shape.Shape, path fieldpath.Path, controllers *fieldpath.Set) slot {
	if !live.present || !earlier.present {
		return live
	}
	left := !git.present
	isEntry := len(path) > 0 && path[len(path)-1].FieldName == nil
	// A template's metadata has no defaults, and may hold what the server generated, such as a Job's labels.
	isMetadata := len(path) > 0 && path[len(path)-1].Equals(fieldStep("metadata"))
	isBlock := s.IsStruct() && !isMetadata
	switch {
	case left && isEntry && controllers.Has(asOwned(path)):
		return live
	case left && (isEntry || (isBlock || !s.Merges(live.value)) && !touches(controllers, path)):
		return slot{} // Its defaults, and whatever a person put inside, go with it.
	case !s.Merges(live.value):
		return live
	}
	result := fields{}
	for name, member := range live.fields() {
		part := withdraw(some(member), earlier.field(name), git.field(name), s.Field(name), extend(path, fieldStep(name)), controllers)
		if part.present {
			result[name] = part.value
		}
	}
	list := []any{}
	have, before, now := entriesOf(live, s), entriesOf(earlier, s), entriesOf(git, s)
	repeated := repeatedKeys(have, before)
	for _, e := range have {
		if repeated[e.key] && now.hasKey(e.key) && e.isMap() {
			list = append(list, withKeys(fields{}, e.slot, s)) // It only holds the place for one of git's.
		} else if part := withdraw(some(e.value), before.get(e.key), now.get(e.id), s.Elem(), extend(path, e.step), controllers); part.present {
			list = append(list, part.value)
		}
	}
	switch {
	case left && len(result)+len(list) == 0:
		return slot{}
	case live.isList():
		return some(list)
	}
	return some(result)
}

// foreign calls visit for each outermost part of live that git does not set and no rule hides.
// It looks inside such a part if visit returns true.
func foreign(live, git slot, s *shape.Shape, path fieldpath.Path, hidden mask, visit func(path fieldpath.Path, v slot, s *shape.Shape) bool) {
	switch {
	case hidden.all:
		return
	case !git.present && hidden.empty() && !visit(path, live, s):
		return
	case !s.Merges(live.value):
		return
	}
	for _, name := range names(live) {
		foreign(live.field(name), git.field(name), s.Field(name), extend(path, fieldStep(name)), hidden.field(name), visit)
	}
	inGit := entriesOf(git, s)
	for _, e := range entriesOf(live, s) {
		sub := hidden.step(e.step)
		if match := inGit.get(e.id); match.present || !inGit.hasKey(e.key) && sub.empty() {
			foreign(some(e.value), match, s.Elem(), extend(path, e.step), sub, visit)
		}
	}
}
