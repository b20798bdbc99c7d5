package diff

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v4/value"

	"github.com/plumbline-gitops/plumbline/internal/shape"
)

// fields is the content of a Kubernetes object, or of a map in one. The functions of this package
// never change their arguments, and their results share whatever parts did not change.
type fields = map[string]any

// slot is a value that may be absent, which is not the same as null.
type slot struct {
	value   any
	present bool
}

func some(v any) slot { return slot{v, true} }

func (s slot) fields() fields { m, _ := s.value.(fields); return m }

func (s slot) list() []any { l, _ := s.value.([]any); return l }

func (s slot) isMap() bool { _, ok := s.value.(fields); return ok }

func (s slot) isList() bool { _, ok := s.value.([]any); return ok }

func (s slot) field(name string) slot {
	v, ok := s.fields()[name]
	return slot{v, ok}
}

func (s slot) equal(other slot) bool {
	return s.present == other.present && equal(s.value, other.value)
}

// equal compares JSON values. 1 and 1.0 are the same number.
func equal(a, b any) bool {
	return value.Equals(value.NewValueInterface(a), value.NewValueInterface(b))
}

func names(slots ...slot) []string {
	var all []string
	for _, s := range slots {
		all = slices.AppendSeq(all, maps.Keys(s.fields()))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func fieldStep(name string) fieldpath.PathElement { return fieldpath.PathElement{FieldName: &name} }

func indexStep(i int) fieldpath.PathElement { return fieldpath.PathElement{Index: &i} }

func extend(path fieldpath.Path, step fieldpath.PathElement) fieldpath.Path {
	return append(slices.Clip(path), step)
}

// entry is one element of a list, with the step that finds it in another version of that list.
type entry struct {
	step fieldpath.PathElement
	// id spells step. key is the same for all entries that repeat one key, and id is not.
	id, key string
	index   int
	value   any
}

type entries []entry

// occurrence is the extra key field that tells apart the entries that repeat one key.
const occurrence = "#"

// identities are the fields that name the entries of a list without keys, if one is unique there.
// They let an ignored value follow its entry when git inserts or reorders others.
var identities = []string{"name", "id", "key", "host", "path", "type"}

func entriesOf(v slot, s *shape.Shape) entries {
	list := v.list()
	keys := s.Keys()
	if keys == nil && !s.IsSet() {
		keys = identityOf(list)
	}
	result := make(entries, len(list))
	seen := make(map[string]int64, len(list))
	for i, item := range list {
		step := indexStep(i)
		switch {
		case keys != nil:
			step = fieldpath.PathElement{Key: keyOf(some(item), keys, s.Elem())}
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
		result[i] = entry{step: step, id: step.String(), key: key, index: i, value: item}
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

func identityOf(list []any) []string {
	for _, name := range identities {
		seen := map[string]bool{}
		for _, item := range list {
			if text, ok := some(item).field(name).value.(string); ok {
				seen[text] = true
			}
		}
		if len(list) > 0 && len(seen) == len(list) {
			return []string{name}
		}
	}
	return nil
}

func (es entries) find(id string) (entry, bool) {
	for _, e := range es {
		if e.id == id {
			return e, true
		}
	}
	return entry{}, false
}

func (es entries) get(id string) slot {
	e, ok := es.find(id)
	return slot{e.value, ok}
}

// formerID returns the id that e, one of es, had in an earlier version of the list, or "" if it is
// new. An entry that has only its position is recognised by its content when git moves it.
func (es entries) formerID(e entry, earlier entries) string {
	stayed := func(old entry) bool { return es.at(old.index).equal(some(old.value)) }
	if e.step.Index == nil {
		return e.id
	}
	if earlier.at(e.index).equal(some(e.value)) {
		return earlier[e.index].id
	}
	if i := slices.IndexFunc(earlier, func(old entry) bool { return equal(old.value, e.value) && !stayed(old) }); i >= 0 {
		return earlier[i].id
	}
	if old := earlier.at(e.index); old.present && slices.ContainsFunc(es, func(other entry) bool {
		return equal(other.value, old.value) && !earlier.at(other.index).equal(old)
	}) {
		return "" // The entry that stood here has moved on.
	}
	return e.id
}

// liveID returns the id under which the live list holds e, one of es.
func (es entries) liveID(e entry, earlier []entries) string {
	if len(earlier) == 0 {
		return e.id
	}
	return es.formerID(e, earlier[0])
}

func (es entries) hasKey(key string) bool {
	return slices.ContainsFunc(es, func(e entry) bool { return e.key == key })
}

func (es entries) at(index int) slot {
	if index >= len(es) {
		return slot{}
	}
	return some(es[index].value)
}

// repeatsKey reports whether any list that merges by key holds one key twice.
func repeatsKey(v slot, s *shape.Shape) bool {
	if !s.Merges(v.value) {
		return false
	}
	for name, member := range v.fields() {
		if repeatsKey(some(member), s.Field(name)) {
			return true
		}
	}
	return slices.ContainsFunc(entriesOf(v, s), func(e entry) bool { return e.id != e.key || repeatsKey(some(e.value), s.Elem()) })
}

// lookup follows a path of field, key and value steps.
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

// mask is a position in a set of paths. A path covers everything below it.
type mask struct {
	below *fieldpath.Set
	all   bool
}

func maskOf(paths ...fieldpath.Path) mask { return mask{below: fieldpath.NewSet(paths...)} }

func (m mask) empty() bool { return !m.all && (m.below == nil || m.below.Empty()) }

func (m mask) step(step fieldpath.PathElement) mask {
	if m.all || m.below == nil {
		return m
	}
	below, _ := m.below.Children.Get(step)
	return mask{below: below, all: m.below.Members.Has(step)}
}

func (m mask) field(name string) mask { return m.step(fieldStep(name)) }

// entry finds an entry by its own step, or else by its position.
func (m mask) entry(e entry) (sub mask, byPosition bool) {
	if sub = m.step(e.step); !sub.empty() {
		return sub, false
	}
	sub = m.step(indexStep(e.index))
	return sub, !sub.empty()
}
