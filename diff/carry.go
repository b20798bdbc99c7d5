package diff

import (
	"cmp"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/shape"
)

// side picks one version from a pair.
type side func(*pair) entry

func inGit(p *pair) entry    { return p.git }
func inServed(p *pair) entry { return p.served }
func inLive(p *pair) entry   { return p.live }

// carrier builds one version of an object, the base, with the values of another at the hidden paths.
type carrier struct {
	base, source side
	// sending is set when the result is to be applied. What git has changed then lands, hidden or not.
	sending bool
	// applied holds the fields that our last apply owns. The next one deletes those that it leaves out.
	applied *fieldpath.Set
}

// toSend returns git with the live value, or absence, at each hidden field that git did not change.
// It adds no field that git does not set, except to a value that is sent whole.
func (p *pair) toSend(hidden mask, applied *fieldpath.Set) slot {
	return carrier{base: inGit, source: inLive, sending: true, applied: applied}.carry(p, hidden, false)
}

// blend returns base with the values of source at the hidden paths.
func (p *pair) blend(base, source side, hidden mask) slot {
	return carrier{base: base, source: source}.carry(p, hidden, true)
}

// overwrite returns base with the values of source at the paths in m.
func overwrite(base, source slot, s *shape.Shape, m mask) slot {
	return pairOf(base, source, s, focus{}).blend(inGit, inLive, m)
}

func (c carrier) lands(p *pair) bool { return c.sending && p.changedInGit() }

// carry builds one position. whole is set inside a value that the server replaces whole.
func (c carrier) carry(p *pair, hidden mask, whole bool) slot {
	base, source := c.base(p).slot, c.source(p).slot
	if hidden.empty() {
		return base
	}
	atomic := !p.shape.Merges(p.sample().value)
	if atomic && !whole {
		// A value that git does not set stays by itself, unless it is ours from an earlier apply.
		if !base.present && !p.wasInGit() && !c.applied.Has(p.path) {
			return base
		}
		whole = true
	}
	switch {
	case hidden.all && !c.lands(p) && whole:
		return source
	case hidden.all && !c.lands(p):
		return project(source, base, p.shape)
	case hidden.all && !base.present:
		return base
	case hidden.all && atomic && base.isList() && len(p.focus.pointers) == 0:
		return base // The list is one field, and git changed it.
	}
	var result slot
	switch {
	case p.sample().isMap() && (base.isMap() || !base.present):
		result = c.carryMap(p, hidden, whole)
	case p.sample().isList() && (base.isList() || !base.present):
		result = c.carryList(p, hidden, whole)
	default:
		return base
	}
	empty := len(result.fields())+len(result.list()) == 0
	switch {
	case empty && (!base.present || !source.present && !c.lands(p)):
		return slot{}
	case !source.present && p.shape.IsStruct():
		return base // It has to be created, and half of it may be invalid.
	}
	return result
}

func (c carrier) carryMap(p *pair, hidden mask, whole bool) slot {
	result := fields{}
	for _, child := range p.expand() {
		if part := c.carry(child, hidden.step(child.step()), whole); part.present {
			result[child.name()] = part.value
		}
	}
	return some(result)
}

func (c carrier) carryList(p *pair, hidden mask, whole bool) slot {
	ordered := sortedBy(c.base, p.expand())
	// A hidden entry keeps the place that it was moved to, unless git has a new order. In a keyed list
	// the order is git's whatever the rules hide, as for variables that refer to earlier ones.
	keepMoves := !hasKeys(p.shape) && !inOrder(c.source, ordered)
	for i := range p.earlier {
		keepMoves = keepMoves && (!c.sending || inOrder(func(child *pair) entry { return child.earlier[i] }, ordered))
	}
	values := map[*pair]any{}
	for _, child := range p.children {
		if part := c.carryEntry(p, child, hidden.step(child.step()), whole); part.present {
			values[child] = part.value
		}
	}
	ordered = slices.DeleteFunc(ordered, func(child *pair) bool {
		_, kept := values[child]
		return !kept || keepMoves && hidden.step(child.step()).all && c.source(child).present
	})
	result := []any{}
	for _, child := range c.place(ordered, p.children, values) {
		result = append(result, values[child])
	}
	return some(result)
}

func (c carrier) carryEntry(list, p *pair, hidden mask, whole bool) slot {
	base, source := c.base(p), c.source(p)
	// The server cannot merge an entry whose key repeats, or is not git's.
	whole = whole || p.twin || hasKeys(list.shape) && base.present && base.key != source.key
	switch {
	case !base.present && (!hidden.all || !whole):
		return slot{}
	case !source.present && (!hidden.all || c.lands(p)):
		return base.slot
	}
	return c.carry(p, hidden, whole)
}

// place adds to ordered the other children that have a value, each after the entry that it follows
// in the source. Where that entry has given way to a new one, it follows the new one.
func (c carrier) place(ordered, children []*pair, values map[*pair]any) []*pair {
	if len(ordered) == len(values) {
		return ordered
	}
	next, gone := 0, 0
	for _, child := range sortedBy(c.source, children) {
		if _, kept := values[child]; !kept {
			gone++
			continue
		}
		at := slices.Index(ordered, child)
		if at < 0 {
			for at = next; gone > 0 && at < len(ordered) && !c.source(ordered[at]).present; gone-- {
				at++
			}
			ordered = slices.Insert(ordered, at, child)
		}
		next, gone = at+1, 0
	}
	return ordered
}

// sortedBy returns the children that one version of their list has, in its order.
func sortedBy(in side, children []*pair) []*pair {
	present := slices.DeleteFunc(slices.Clone(children), func(child *pair) bool { return !in(child).present })
	slices.SortFunc(present, func(a, b *pair) int { return cmp.Compare(in(a).index, in(b).index) })
	return present
}

// inOrder reports whether one version of their list has the children in the given order, as far as it has them.
func inOrder(in side, children []*pair) bool {
	present := slices.DeleteFunc(slices.Clone(children), func(child *pair) bool { return !in(child).present })
	return slices.Equal(present, sortedBy(in, present))
}
