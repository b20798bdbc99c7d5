package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/internal/rule"
	"github.com/plumbline-gitops/plumbline/internal/shape"
)

// pair is one position in git and in the live object at once. Operations run on a tree of pairs,
// so they always treat both sides alike, and each pair remembers where it came from.
type pair struct {
	git, live slot
	shape     *shape.Shape
	// path is where the pair stood before any operation. It is nil for one that an operation made.
	path fieldpath.Path
	// name is the pair's key in a map. livePosition is its place in the live list, or -1.
	name         string
	livePosition int
	// earlier holds this position in earlier versions of git.
	earlier []slot
	// standsIn is set on a git entry that the live list lacks, when the live entry in its place is
	// none of git's. That is how an edit to the entry's key looks, so the two are paired by position.
	// It holds the entry's own step.
	standsIn *fieldpath.PathElement
	// copied marks a value that is compared somewhere else as well, so removing it hides nothing.
	copied   bool
	children []*pair
	expanded bool
}

func (p *pair) isList() bool { return p.git.isList() || !p.git.present && p.live.isList() }

func (p *pair) isMap() bool { return p.git.isMap() || !p.git.present && p.live.isMap() }

func (p *pair) child(git, live slot, s *shape.Shape, step fieldpath.PathElement) *pair {
	c := &pair{git: git, live: live, shape: s, livePosition: -1, copied: p.copied}
	if p.path != nil {
		c.path = extend(p.path, step)
	}
	p.children = append(p.children, c)
	return c
}

func (p *pair) expand() []*pair {
	switch {
	case p.expanded:
	case p.isMap():
		for _, name := range names(p.git, p.live) {
			c := p.child(p.git.field(name), p.live.field(name), p.shape.Field(name), fieldStep(name))
			c.name = name
			for _, e := range p.earlier {
				c.earlier = append(c.earlier, e.field(name))
			}
		}
	case p.isList():
		p.expandList()
	}
	p.expanded = true
	return p.children
}

func (p *pair) expandList() {
	git, live := entriesOf(p.git, p.shape), entriesOf(p.live, p.shape)
	earlier := make([]entries, len(p.earlier))
	for i, e := range p.earlier {
		earlier[i] = entriesOf(e, p.shape)
	}
	known := func(e entry) bool {
		return git.get(e.id).present || slices.ContainsFunc(earlier, func(es entries) bool { return es.get(e.id).present })
	}
	paired := map[int]bool{}
	for _, e := range git {
		match, found := live.find(git.liveID(e, earlier))
		step, standsIn := e.step, (*fieldpath.PathElement)(nil)
		if !found && e.index < len(live) && !known(live[e.index]) && !p.shape.IsSet() {
			match, found, step, standsIn = live[e.index], true, indexStep(e.index), &e.step
		}
		c := p.child(some(e.value), slot{match.value, found}, p.shape.Elem(), step)
		if c.standsIn = standsIn; found {
			c.livePosition, paired[match.index] = match.index, true
		}
		for _, es := range earlier {
			c.earlier = append(c.earlier, es.get(git.formerID(e, es)))
		}
	}
	for _, e := range live {
		if !paired[e.index] {
			p.child(slot{}, some(e.value), p.shape.Elem(), e.step).livePosition = e.index
		}
	}
}

// pick returns the children that a segment names.
func (p *pair) pick(segment rule.Segment) []*pair {
	children := p.expand()
	switch {
	case segment.Any:
		return slices.Clone(children)
	case segment.Field != "" && p.isList():
		return p.pickByField(segment)
	case segment.Field == "" && p.isList():
		return p.pickByIndex(segment.Text)
	case segment.Field == "":
		if i := slices.IndexFunc(children, func(c *pair) bool { return c.name == segment.Text }); i >= 0 {
			return []*pair{children[i]}
		}
	}
	return nil
}

func (p *pair) pickByField(segment rule.Segment) (picked []*pair) {
	has := func(s slot) bool {
		v := s.field(segment.Field)
		return v.present && fmt.Sprint(v.value) == segment.Text
	}
	for _, c := range p.children {
		if c.standsIn != nil && len(p.shape.Keys()) > 0 && has(c.git) != has(c.live) {
			// The rule names one of the two, so they are not the same entry.
			if has(c.live) {
				e := entriesOf(p.live, p.shape)[c.livePosition]
				picked = append(picked, &pair{live: c.live, shape: c.shape, path: extend(p.path, e.step)})
			} else {
				picked = append(picked, &pair{git: c.git, shape: c.shape, path: extend(p.path, *c.standsIn)})
			}
		} else if has(c.git) || !c.git.field(segment.Field).present && has(c.live) {
			picked = append(picked, c)
		}
	}
	return picked
}

// pickByIndex counts git's entries, so an injected sidecar does not shift a rule onto another
// container. Past their end, it counts the live ones, and picks only one that is none of git's.
func (p *pair) pickByIndex(text string) []*pair {
	index, err := strconv.Atoi(text)
	if err != nil || index < 0 {
		return nil
	}
	side := slices.DeleteFunc(slices.Clone(p.children), func(c *pair) bool { return !c.git.present })
	if index >= len(side) {
		side = slices.DeleteFunc(slices.Clone(p.children), func(c *pair) bool { return !c.live.present })
		slices.SortStableFunc(side, func(a, b *pair) int { return cmp.Compare(a.livePosition, b.livePosition) })
		if index >= len(side) || side[index].git.present {
			return nil
		}
	}
	return []*pair{side[index]}
}

// find returns every pair that a pointer names.
func (p *pair) find(pointer rule.Pointer) []*pair {
	found := []*pair{p}
	for _, segment := range pointer {
		var next []*pair
		for _, f := range found {
			next = append(next, f.pick(segment)...)
		}
		found = next
	}
	return found
}

func (p *pair) detach(child *pair) {
	p.children = slices.DeleteFunc(p.children, func(c *pair) bool { return c == child })
}

// attach adds a child as RFC 6902 does, and returns the map members that it displaces.
func (p *pair) attach(segment rule.Segment, child *pair) (displaced []*pair) {
	switch {
	case p.isMap():
		displaced = p.pick(segment)
		for _, d := range displaced {
			p.detach(d)
		}
		child.name = segment.Text
		p.children = append(p.children, child)
	case p.isList():
		at := len(p.expand())
		if before := p.pick(segment); len(before) > 0 {
			at = max(0, slices.Index(p.children, before[0]))
		}
		p.children = slices.Insert(p.children, at, child)
	}
	return displaced
}
