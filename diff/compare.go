package diff

import (
	"fmt"
	"slices"
	"strconv"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/diff/shape"
)

// change is one field at which two projections differ.
type change struct {
	position
	live, desired slot
}

// position spells one place twice: for a reader or a rule, and as managedFields does.
type position struct {
	pointer rule.Pointer
	owned   fieldpath.Path
	// whole is set inside a value that is replaced whole, and so has one owner.
	whole bool
}

func (p position) into(segment rule.Segment, step fieldpath.PathElement) position {
	p.pointer = append(slices.Clip(p.pointer), segment)
	if !p.whole {
		p.owned = extend(p.owned, step)
	}
	return p
}

// comparison collects the changes between two projections.
type comparison struct {
	changes []change
	// conceal replaces a desired value in the patch. It may be nil.
	conceal func(pointer rule.Pointer, v any) any
}

// compare returns a merge patch from live to desired, cut down for reading: a keyed list shows
// only the entries that differ. The patch is absent when nothing differs.
func (c *comparison) compare(live, desired slot, s *shape.Shape, at position) (patch slot) {
	if live.equal(desired) {
		return slot{}
	}
	sample := live
	if desired.present {
		sample = desired
	}
	bothOrOne := !live.present || !desired.present || live.isMap() == desired.isMap() && live.isList() == desired.isList()
	hasParts := len(sample.fields())+len(sample.list()) > 0
	switch merges := s.Merges(sample.value) && !at.whole; {
	case merges && !desired.present && !hasParts:
		return slot{} // Only others' fields are in it.
	case merges && bothOrOne && (hasParts || live.present) && sample.isMap():
		return c.compareMaps(live, desired, s, at)
	case merges && bothOrOne && (hasParts || live.present):
		return c.compareKeyed(live, desired, s, at)
	case live.isMap() && desired.isMap():
		at.whole = true
		return c.compareMaps(live, desired, s, at)
	case live.isList() && desired.isList() && len(live.list()) == len(desired.list()):
		at.whole = true
		for i, item := range desired.list() {
			c.compare(some(live.list()[i]), some(item), s.Elem(), at.into(rule.Segment{Text: strconv.Itoa(i)}, indexStep(i)))
		}
		return c.shown(at, desired)
	}
	c.changes = append(c.changes, change{at, live, desired})
	return c.shown(at, desired)
}

func (c *comparison) shown(at position, desired slot) slot {
	if c.conceal == nil || !desired.present {
		return some(desired.value)
	}
	return some(c.conceal(at.pointer, desired.value))
}

func (c *comparison) compareMaps(live, desired slot, s *shape.Shape, at position) slot {
	patch := fields{}
	for _, name := range names(live, desired) {
		if part := c.compare(live.field(name), desired.field(name), s.Field(name), at.into(rule.Segment{Text: name}, fieldStep(name))); part.present {
			patch[name] = part.value
		}
	}
	return slot{patch, len(patch) > 0}
}

func (c *comparison) compareKeyed(live, desired slot, s *shape.Shape, at position) slot {
	have, wanted := entriesOf(live, s), entriesOf(desired, s)
	var patch []any
	for _, e := range wanted {
		here := at.into(segmentOf(e, wanted, s), e.step)
		if current := have.get(e.id); !current.present {
			c.changes = append(c.changes, change{here, current, some(e.value)})
			patch = append(patch, c.shown(here, some(e.value)).value)
		} else if part := c.compare(current, some(e.value), s.Elem(), here); part.present {
			patch = append(patch, withKeys(part.value, some(e.value), s))
		}
	}
	for _, e := range have {
		if !wanted.get(e.id).present {
			first, _ := have.find(e.key)
			c.changes = append(c.changes, change{at.into(segmentOf(e, have, s), first.step), some(e.value), slot{}})
			patch = append(patch, withKeys(fields{"$patch": "delete"}, some(e.value), s))
		}
	}
	if liveOrder, order := orderOf(have, wanted, s), orderOf(wanted, have, s); !s.IsSet() && !equal(liveOrder, order) {
		c.changes = append(c.changes, change{at, some(liveOrder), some(order)})
		patch = append(patch, fields{"$order": order})
	}
	return slot{patch, len(patch) > 0}
}

// orderOf returns the keys of the entries that both lists hold, in the order of the first.
func orderOf(list, other entries, s *shape.Shape) []any {
	order := []any{}
	for _, e := range list {
		if other.get(e.id).present && e.step.Key != nil {
			key := fields{}
			for _, field := range *e.step.Key {
				key[field.Name] = field.Value.Unstructured()
			}
			order = append(order, key)
		}
	}
	if len(s.Keys()) == 1 {
		for i, key := range order {
			order[i] = some(key).field(s.Keys()[0]).value
		}
	}
	return order
}

// segmentOf picks an entry as a rule would: by the first of its keys, or its name, that is unique.
func segmentOf(e entry, list entries, s *shape.Shape) rule.Segment {
	if s.IsSet() {
		return rule.Segment{Any: true}
	}
	candidates := append(slices.Clone(s.Keys()), "name")
	for _, name := range candidates {
		v := some(e.value).field(name)
		shared := slices.ContainsFunc(list, func(other entry) bool { return other.id != e.id && some(other.value).field(name).equal(v) })
		if v.present && !shared {
			return rule.Segment{Field: name, Text: fmt.Sprint(v.value)}
		}
	}
	return rule.Segment{Field: candidates[0], Text: fmt.Sprint(some(e.value).field(candidates[0]).value)}
}

// differences returns the fields at which live and desired differ, among those that template sets.
func differences(live, desired, template slot, s *shape.Shape) []change {
	var c comparison
	c.compare(project(live, template, s), project(desired, template, s), s, position{})
	return c.changes
}
