package diff

import (
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v4/value"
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
