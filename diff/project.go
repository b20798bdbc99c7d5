package diff

import (
	"github.com/plumbline-gitops/plumbline/diff/shape"
)

// project keeps the parts of v that template sets. Keyed lists keep v's order, since applying
// template would restore its own. Sets take template's order, since theirs means nothing.
// Entries that repeat one of template's keys are all kept, and whole, since an apply replaces them so.
func project(v, template slot, s *shape.Shape) slot {
	if !v.present || !template.present {
		return slot{}
	}
	if !s.Merges(template.value) || !s.Merges(v.value) || v.isMap() != template.isMap() {
		return v
	}
	if v.isMap() {
		result := fields{}
		for name, member := range template.fields() {
			if part := project(v.field(name), some(member), s.Field(name)); part.present {
				result[name] = part.value
			}
		}
		return some(result)
	}
	have, wanted := entriesOf(v, s), entriesOf(template, s)
	result := []any{}
	if s.IsSet() {
		for _, e := range wanted {
			if e.id == e.key && have.hasKey(e.key) {
				result = append(result, e.value)
			}
		}
		return some(result)
	}
	repeated := repeatedKeys(have, wanted)
	for _, e := range have {
		if inTemplate := wanted.get(e.id); inTemplate.present && !repeated[e.key] {
			result = append(result, project(some(e.value), inTemplate, s.Elem()).value)
		} else if wanted.hasKey(e.key) {
			result = append(result, e.value)
		}
	}
	return some(result)
}

// without drops what m covers.
func without(v slot, s *shape.Shape, m mask) slot {
	switch {
	case m.all:
		return slot{}
	case m.empty():
		return v
	case v.isMap():
		result := fields{}
		for name, member := range v.fields() {
			if part := without(some(member), s.Field(name), m.field(name)); part.present {
				result[name] = part.value
			}
		}
		return some(result)
	case v.isList():
		result := []any{}
		for _, e := range entriesOf(v, s) {
			if part := without(some(e.value), s.Elem(), m.step(e.step)); part.present {
				result = append(result, part.value)
			}
		}
		return some(result)
	}
	return v
}

// only keeps what m covers, and the keys of the list entries that lead there.
func only(v slot, s *shape.Shape, m mask) slot {
	switch {
	case m.all:
		return v
	case m.empty():
		return slot{}
	case v.isMap():
		result := fields{}
		for name, member := range v.fields() {
			if part := only(some(member), s.Field(name), m.field(name)); part.present {
				result[name] = part.value
			}
		}
		return some(result)
	}
	result := []any{}
	for _, e := range entriesOf(v, s) {
		if part := only(some(e.value), s.Elem(), m.step(e.step)); part.present {
			result = append(result, withKeys(part.value, some(e.value), s))
		}
	}
	return some(result)
}

// withKeys returns part of an entry together with the entry's key fields.
func withKeys(part any, whole slot, list *shape.Shape) any {
	members, ok := part.(fields)
	if !ok {
		return part
	}
	result := fields{}
	for _, name := range list.Keys() {
		if key := whole.field(name); key.present {
			result[name] = key.value
		}
	}
	for name, member := range members {
		result[name] = member
	}
	return result
}
