package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/rule"
)

// patched is the outcome of one rule's operations.
type patched struct {
	// hidden holds the paths that no longer take part in the comparison.
	hidden *fieldpath.Set
	// used holds the indexes of the operations that found their path, or had none to find.
	used []int
	// passed is false if a test failed.
	passed bool
}

// patch runs RFC 6902 operations on git and the live object at once, and so treats both alike.
// What is nowhere in the result is hidden.
func patch(root *pair, operations []rule.Operation) patched {
	result := patched{hidden: fieldpath.NewSet(), passed: true}
	document := nodeOf(root)
	for i, op := range operations {
		// Operations behind a failed test count as used: their paths were never looked for.
		if !result.passed || len(document.find(op.Path)) > 0 || op.Op != rule.Remove && op.Op != rule.Replace {
			result.used = append(result.used, i)
		}
		result.passed = result.passed && document.apply(op)
	}
	kept := map[*pair]bool{}
	document.collect(kept)
	paths, _ := dropped(root, kept)
	for _, path := range paths {
		result.hidden.Insert(path)
	}
	return result
}

// dropped returns the outermost paths of which nothing was kept, and whether anything of p was.
func dropped(p *pair, kept map[*pair]bool) (paths []fieldpath.Path, survives bool) {
	whole, survives := kept[p]
	if whole {
		return nil, true
	}
	if identifies(p.path) {
		p.expand()
		survives = true
	}
	for _, c := range p.children {
		below, childSurvives := dropped(c, kept)
		paths = append(paths, below...)
		survives = survives || childSurvives
	}
	if !survives {
		return []fieldpath.Path{p.path}, false
	}
	return paths, true
}

// identifies reports whether path leads to part of the object's identity, which no rule can hide.
func identifies(path fieldpath.Path) bool {
	return len(path) <= 2 && slices.Contains([]string{"", ".apiVersion", ".kind", ".metadata", ".metadata.name", ".metadata.namespace"}, path.String())
}

// node is a pair in the document that one rule edits. The pairs themselves stay as they are.
type node struct {
	pair *pair
	// name is the node's key, if it is in a map.
	name    string
	members []*node
	opened  bool
}

func nodeOf(p *pair) *node { return &node{pair: p, name: p.name()} }

// constant returns a node for a value that an operation puts on both sides.
func constant(value any) *node {
	p := pairOf(some(value), some(value), nil, focus{})
	p.live.index = noIndex
	return nodeOf(p)
}

func (n *node) isMap() bool { return n.pair.sample().isMap() }

func (n *node) isList() bool { return n.pair.sample().isList() }

func (n *node) open() []*node {
	if !n.opened {
		for _, c := range n.pair.expand() {
			n.members = append(n.members, nodeOf(c))
		}
	}
	n.opened = true
	return n.members
}

func (n *node) clone() *node {
	twin := &node{pair: n.pair, name: n.name, opened: n.opened}
	for _, member := range n.members {
		twin.members = append(twin.members, member.clone())
	}
	return twin
}

// collect notes each pair in the document, with true if all of it is there.
func (n *node) collect(kept map[*pair]bool) {
	kept[n.pair] = kept[n.pair] || !n.opened
	for _, member := range n.members {
		member.collect(kept)
	}
}

// find returns every node that a pointer names.
func (n *node) find(pointer rule.Pointer) []*node {
	found := []*node{n}
	for _, segment := range pointer {
		var next []*node
		for _, f := range found {
			next = append(next, f.pick(segment)...)
		}
		found = next
	}
	return found
}

// pick returns the members that a segment names.
func (n *node) pick(segment rule.Segment) []*node {
	n.open()
	switch {
	case segment.Any:
		return slices.Clone(n.members)
	case n.isList() && segment.Field != "":
		return n.where(func(m *node) bool { return m.pair.selectedBy(segment, hasKeys(n.pair.shape)) })
	case n.isList():
		return n.pickByIndex(segment.Text)
	}
	return n.where(func(m *node) bool { return segment == rule.Segment{Text: m.name} })
}

func (n *node) where(keep func(*node) bool) []*node {
	return slices.DeleteFunc(slices.Clone(n.members), func(m *node) bool { return !keep(m) })
}

// selectedBy reports whether a [field=value] segment names an entry. Git decides, with the server's
// defaults. A field that only the live entry has counts if it outlasts an apply.
func (p *pair) selectedBy(segment rule.Segment, merged bool) bool {
	if selects(segment, p.git.slot) || selects(segment, p.served.slot) {
		return true
	}
	leftGit := slices.ContainsFunc(p.earlier, func(e entry) bool { return e.field(segment.Field).present })
	lasts := merged || !p.git.present || p.focus.field(segment.Field).all && !leftGit
	return lasts && !p.git.field(segment.Field).present && selects(segment, p.live.slot)
}

// pickByIndex counts git's entries, so an injected sidecar does not shift a rule onto another
// container. Past their end, it counts the live ones, and picks only one that is none of git's.
// A negative index counts from the end, as in Fleet.
func (n *node) pickByIndex(text string) []*node {
	index, err := strconv.Atoi(text)
	inGit := n.where(func(m *node) bool { return m.pair.git.present })
	if index < 0 {
		index += len(inGit)
	}
	if err != nil || index < 0 {
		return nil
	}
	if index < len(inGit) {
		return inGit[index : index+1]
	}
	live := n.where(func(m *node) bool { return m.pair.live.present })
	slices.SortStableFunc(live, func(a, b *node) int { return cmp.Compare(a.pair.live.index, b.pair.live.index) })
	if index >= len(live) || live[index].pair.git.present {
		return nil
	}
	return live[index : index+1]
}

func (n *node) detach(member *node) {
	n.members = slices.DeleteFunc(n.members, func(m *node) bool { return m == member })
}

// attach adds a member as RFC 6902 does: over a map's member of that name, or before a list's entry.
func (n *node) attach(segment rule.Segment, member *node) {
	picked := n.pick(segment)
	switch {
	case n.isMap():
		for _, displaced := range picked {
			n.detach(displaced)
		}
		member.name = segment.Text
		n.members = append(n.members, member)
	case n.isList():
		at := -1
		if len(picked) > 0 {
			at = slices.Index(n.members, picked[0])
		}
		if index, _ := strconv.Atoi(segment.Text); index < 0 {
			at++ // The new entry is to be the one with that index.
		} else if at < 0 {
			at = len(n.members)
		}
		n.members = slices.Insert(n.members, at, member)
	}
}

// apply runs one operation on the document. It returns false when a test fails.
func (n *node) apply(op rule.Operation) bool {
	switch op.Op {
	case rule.Test:
		found := n.find(op.Path)
		return len(found) > 0 && !slices.ContainsFunc(found, func(f *node) bool { return !f.holds(op.Value) })
	case rule.Add:
		n.add(op.Path, constant(op.Value))
	case rule.Remove:
		n.each(op.Path, (*node).detach)
	case rule.Replace:
		n.each(op.Path, func(parent, target *node) {
			// It sets a map's key on both sides, but cannot put back an entry that was deleted.
			if parent.isMap() || target.pair.live.present {
				replacement := constant(op.Value)
				replacement.name, replacement.pair.live.index = target.name, target.pair.live.index
				*target = *replacement
			}
		})
	case rule.Move, rule.Copy:
		n.each(op.From, func(parent, source *node) {
			if parent.isMap() && !source.pair.live.present {
				return
			}
			if op.Op == rule.Move {
				parent.detach(source)
			}
			n.add(op.Path, source.clone())
		})
	}
	return true
}

// each visits the nodes that a pointer names.
func (n *node) each(pointer rule.Pointer, visit func(parent, target *node)) {
	last := len(pointer) - 1
	for _, parent := range n.find(pointer[:last]) {
		for _, target := range parent.pick(pointer[last]) {
			visit(parent, target)
		}
	}
}

func (n *node) add(pointer rule.Pointer, member *node) {
	last := len(pointer) - 1
	for _, parent := range n.find(pointer[:last]) {
		parent.attach(pointer[last], member.clone())
	}
}

// holds is the test operation. Where git sets nothing, an apply leaves the live value, so that decides.
func (n *node) holds(wanted any) bool {
	is := func(s slot) bool {
		// Fleet allows only strings as values, so "2" has to match the number as well.
		return s.present && (equal(s.value, wanted) || !s.isMap() && !s.isList() && fmt.Sprint(s.value) == wanted)
	}
	return is(n.value(inLive)) && (!n.pair.git.present || is(n.value(inGit)))
}

// value returns one side of the node, as the operations so far have left it.
func (n *node) value(in side) slot {
	own := in(n.pair).slot
	if len(n.pair.children)+len(n.members) == 0 || !n.opened || own.isMap() != n.isMap() || own.isList() != n.isList() {
		return own
	}
	members, list := fields{}, []any{}
	for _, m := range n.members {
		if v := m.value(in); v.present {
			members[m.name], list = v.value, append(list, v.value)
		}
	}
	if n.isMap() {
		return some(members)
	}
	return some(list)
}
