package diff

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v4/value"

	"github.com/plumbline-gitops/plumbline/diff/shape"
)

// entry is one element of a list. Its step is the server's key, or else its index, which says
// nothing about another version of the list: only an aligner can pair those.
type entry struct {
	slot
	step fieldpath.PathElement
	// id spells step. key is the same for all entries that repeat one key, and id is not.
	id, key string
	index   int
}

type entries []entry

// occurrence is the extra key field that tells apart the entries that repeat one key.
const occurrence = "#"

func entriesOf(v slot, s *shape.Shape) entries {
	list := v.list()
	result := make(entries, len(list))
	seen := make(map[string]int64, len(list))
	for i, item := range list {
		step := indexStep(i)
		switch {
		case s.Keys() != nil:
			step = fieldpath.PathElement{Key: keyOf(some(item), s.Keys(), s.Elem())}
		case s.IsSet():
			step = fieldpath.PathElement{Value: new(value.NewValueInterface(item))}
		}
		key := step.String()
		if n := seen[key]; n > 0 {
			numbered := value.FieldList{{Name: occurrence, Value: value.NewValueInterface(n)}}
			if step.Key != nil {
				numbered = append(numbered, *step.Key...)
			} else {
				numbered = append(numbered, value.Field{Name: "value", Value: *step.Value})
			}
			step = fieldpath.PathElement{Key: &numbered}
		}
		seen[key]++
		result[i] = entry{slot: some(item), step: step, id: step.String(), key: key, index: i}
	}
	return result
}

// keyOf returns an entry's key as the server defaults it: a port without a protocol is TCP.
func keyOf(item slot, keys []string, elem *shape.Shape) *value.FieldList {
	var key value.FieldList
	for _, name := range keys {
		v := item.field(name).value
		if fallback := elem.Field(name).Default(); fallback != nil && (v == nil || v == "") {
			v = fallback
		}
		if v != nil {
			key = append(key, value.Field{Name: name, Value: value.NewValueInterface(v)})
		}
	}
	key.Sort()
	return &key
}

// hasKeys reports whether the server tells the entries of a list apart, by key or by value.
func hasKeys(list *shape.Shape) bool { return list.Keys() != nil || list.IsSet() }

func (es entries) find(id string) (entry, bool) {
	for _, e := range es {
		if e.id == id {
			return e, true
		}
	}
	return entry{}, false
}

func (es entries) get(id string) slot {
	e, _ := es.find(id)
	return e.slot
}

func (es entries) hasKey(key string) bool {
	return slices.ContainsFunc(es, func(e entry) bool { return e.key == key })
}

// repeatedKeys returns the keys that any of the lists holds more than once.
func repeatedKeys(lists ...entries) map[string]bool {
	repeated := map[string]bool{}
	for _, list := range lists {
		for _, e := range list {
			if e.id != e.key {
				repeated[e.key] = true
			}
		}
	}
	return repeated
}

// repeatsKey reports whether any list that merges by key holds one key twice.
func repeatsKey(v slot, s *shape.Shape) bool {
	return anyEntry(v, s, func(e entry) bool { return e.id != e.key })
}

// lacksKey reports whether any list that merges by key holds an entry without one.
func lacksKey(v slot, s *shape.Shape) bool {
	return anyEntry(v, s, func(e entry) bool { return e.step.Key != nil && (e.value == nil || len(*e.step.Key) == 0) })
}

// anyEntry reports whether an entry of any list that merges, at any depth, matches.
func anyEntry(v slot, s *shape.Shape, matches func(entry) bool) bool {
	if !s.Merges(v.value) {
		return false
	}
	for name, member := range v.fields() {
		if anyEntry(some(member), s.Field(name), matches) {
			return true
		}
	}
	return slices.ContainsFunc(entriesOf(v, s), func(e entry) bool { return matches(e) || anyEntry(e.slot, s.Elem(), matches) })
}

// lookup follows a path.
func lookup(v slot, s *shape.Shape, path fieldpath.Path) slot {
	for _, step := range path {
		if step.FieldName != nil {
			v, s = v.field(*step.FieldName), s.Field(*step.FieldName)
		} else {
			v, s = entriesOf(v, s).get(step.String()), s.Elem()
		}
	}
	return v
}
