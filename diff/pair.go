package diff

import (
	"slices"
	"strconv"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/diff/shape"
)

// pair is one position in every version of an object at once. The entries of a list are paired
// once, when something first looks inside it. The rules, the verdict and the write all read the
// same tree of pairs, so they cannot disagree about which live entry is which of git's.
type pair struct {
	git, live entry
	// served is what the server makes of git, with its defaults. It is git where that is not known.
	served entry
	// earlier holds the versions of git that may have been applied before.
	earlier []entry
	shape   *shape.Shape
	focus   focus
	// path leads here through a keyed list by the live entry's key, as managedFields does, and
	// through any other list by git's index. Entries that git lacks are numbered after its own.
	path fieldpath.Path
	// twin marks an entry whose key git uses, or used to, and which some version of the list repeats.
	twin bool
	// cost is set in a tree that only measures how alike two entries are. It grows from that of their aligner.
	cost     int
	children []*pair
	expanded bool
}

// pairOf pairs two values, as git and as the live object.
func pairOf(git, live slot, s *shape.Shape, f focus) *pair {
	return &pair{git: entry{slot: git}, served: entry{slot: git}, live: entry{slot: live}, shape: s, focus: f}
}

// versions returns the versions that the live value may stem from, the oldest first.
func (p *pair) versions() []entry {
	all := append(slices.Clone(p.earlier), p.served, p.git)
	all = slices.DeleteFunc(all, func(e entry) bool { return !e.present })
	return slices.CompactFunc(all, func(a, b entry) bool { return a.equal(b.slot) })
}

// sample returns the value that decides whether the pair is a map, a list or neither.
func (p *pair) sample() slot {
	switch {
	case p.git.present:
		return p.git.slot
	case p.live.present:
		return p.live.slot
	}
	return p.served.slot
}

func (p *pair) changedInGit() bool {
	return slices.ContainsFunc(p.earlier, func(e entry) bool { return !e.equal(p.git.slot) })
}

func (p *pair) wasInGit() bool {
	return slices.ContainsFunc(p.earlier, func(e entry) bool { return e.present })
}

// name returns the pair's key in its map, or "" for an entry of a list.
func (p *pair) name() string {
	if len(p.path) == 0 || p.path[len(p.path)-1].FieldName == nil {
		return ""
	}
	return *p.path[len(p.path)-1].FieldName
}

func (p *pair) expand() []*pair {
	switch {
	case p.expanded:
	case p.sample().isMap():
		p.expandMap()
	case p.sample().isList():
		p.expandList()
	}
	p.expanded = true
	return p.children
}

func (p *pair) expandMap() {
	for _, name := range names(p.git.slot, p.served.slot, p.live.slot) {
		c := pairOf(p.git.field(name), p.live.field(name), p.shape.Field(name), p.focus.field(name))
		c.served.slot = p.served.field(name)
		c.path = extend(p.path, fieldStep(name))
		c.cost = p.cost
		for _, e := range p.earlier {
			c.earlier = append(c.earlier, entry{slot: e.field(name)})
		}
		p.children = append(p.children, c)
	}
}

func (p *pair) expandList() {
	git, live := entriesOf(p.git.slot, p.shape), entriesOf(p.live.slot, p.shape)
	inGit := []entries{git}
	asInGit := p.served.equal(p.git.slot)
	for _, e := range git {
		c := p.newEntry()
		c.git = e
		if asInGit {
			c.served = e
		}
		p.children = append(p.children, c)
	}
	if !asInGit {
		p.join(entriesOf(p.served.slot, p.shape), fromServer, func(c *pair) *entry { return &c.served })
	}
	for i, e := range p.earlier {
		inGit = append(inGit, entriesOf(e.slot, p.shape))
		p.join(inGit[i+1], fromGit, func(c *pair) *entry { return &c.earlier[i] })
	}
	for _, c := range p.children {
		c.focus = p.focus.entry(c.indexInGit(), c.versions()...)
	}
	p.join(live, fromCluster, func(c *pair) *entry { return &c.live })
	p.children = slices.DeleteFunc(p.children, func(c *pair) bool { return !c.sample().present })

	repeated := repeatedKeys(append(inGit, live)...)
	for _, c := range p.children {
		if len(c.versions()) == 0 {
			c.focus = p.focus.entry(noIndex, c.live)
		}
		c.focus.written = p.focus.written.step(c.live.step)
		key := c.keyed().key
		c.twin = repeated[key] && slices.ContainsFunc(inGit, func(es entries) bool { return es.hasKey(key) })
	}
	p.setPaths(len(git), live)
}

func (p *pair) newEntry() *pair {
	return &pair{shape: p.shape.Elem(), earlier: make([]entry, len(p.earlier)), cost: min(budget, visits*p.cost)}
}

// join adds one more version of the list to the children. An entry that is none of theirs becomes
// a new child, after the child of the entry before it.
func (p *pair) join(list entries, from origin, place func(*pair) *entry) {
	rows := p.children
	partners := align(p, list, from)
	following := map[int][]*pair{}
	last := unpaired
	for i, e := range list {
		if partners[i] == unpaired {
			c := p.newEntry()
			*place(c) = e
			following[last] = append(following[last], c)
			continue
		}
		last = partners[i]
		*place(rows[last]) = e
	}
	p.children = following[unpaired]
	for i, row := range rows {
		p.children = append(append(p.children, row), following[i]...)
	}
}

// indexInGit returns the index by which a rule names an entry, or named it before it left git.
func (p *pair) indexInGit() int {
	for _, e := range append([]entry{p.git}, p.earlier...) {
		if e.present {
			return e.index
		}
	}
	return noIndex
}

// keyed returns the version of an entry whose key stands for it.
func (p *pair) keyed() entry {
	switch {
	case p.live.present:
		return p.live
	case p.git.present:
		return p.git
	}
	return p.served
}

func (p *pair) setPaths(inGit int, live entries) {
	taken := map[string]bool{}
	for _, e := range live {
		taken[e.id] = true
	}
	next := inGit
	for _, c := range p.children {
		step := indexStep(c.git.index)
		switch e := c.keyed(); {
		case hasKeys(p.shape) && (c.live.present || !taken[e.id]):
			step, taken[e.id] = e.step, true
		case !c.git.present:
			step = indexStep(next)
			next++
		}
		c.path = extend(p.path, step)
	}
}

// step returns the last step of the pair's path.
func (p *pair) step() fieldpath.PathElement { return p.path[len(p.path)-1] }

// asRule turns the live indexes in pointer into git's, which are what a rule counts.
func (p *pair) asRule(pointer rule.Pointer) rule.Pointer {
	if p == nil || len(pointer) == 0 {
		return pointer
	}
	segment := pointer[0]
	for _, c := range p.children {
		switch {
		case p.sample().isMap() && c.name() == segment.Text, selects(segment, c.live.slot):
		case p.sample().isList() && c.live.present && c.git.present && segment == indexSegment(c.live.index):
			segment = indexSegment(c.git.index)
		default:
			continue
		}
		return append(rule.Pointer{segment}, c.asRule(pointer[1:])...)
	}
	return pointer
}

func indexSegment(index int) rule.Segment { return rule.Segment{Text: strconv.Itoa(index)} }
