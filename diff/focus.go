package diff

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/diff/shape"
)

// focus is what the rules aim at, at and below one position. It is known before any list is aligned,
// so that values which may drift do not count against a pairing. It hides nothing by itself.
type focus struct {
	// all is set where the rules aim at the whole value.
	all bool
	// pointers lead on from here, and none is empty.
	pointers []rule.Pointer
	// written holds the fields of the managers that a rule names.
	written mask
}

// focusOf returns the focus of a set of rules at the root of git.
func focusOf(rules [][]rule.Operation, git slot, s *shape.Shape) focus {
	var f focus
	for _, operations := range rules {
		for i, op := range operations {
			if pointer := takenBy(op); pointer != nil && !shifted(pointer, operations[:i]) {
				f.pointers = append(f.pointers, pointer)
			}
		}
	}
	// Where an operation ends up can depend on those before it. A run on git alone shows that.
	root := pairOf(git, git, s, f)
	for _, operations := range rules {
		hidden := patch(root, operations).hidden
		f.pointers = append(f.pointers, root.outOfFocus(mask{below: hidden}, nil)...)
	}
	return f
}

// takenBy returns the pointer to the value that an operation takes from its place, or nil.
func takenBy(op rule.Operation) rule.Pointer {
	switch op.Op {
	case rule.Remove, rule.Replace:
		return op.Path
	case rule.Move:
		return op.From
	}
	return nil
}

// shifted reports whether pointer counts the entries of a list that an operation has changed before.
func shifted(pointer rule.Pointer, before []rule.Operation) bool {
	counts := func(changed rule.Pointer) bool {
		last := len(changed) - 1
		if last < 0 || last >= len(pointer) || !slices.Equal(changed[:last], pointer[:last]) {
			return false
		}
		_, err := strconv.Atoi(pointer[last].Text)
		return err == nil
	}
	return slices.ContainsFunc(before, func(op rule.Operation) bool {
		return op.Op != rule.Test && op.Op != rule.Replace && (counts(op.Path) || counts(op.From))
	})
}

// outOfFocus returns pointers to the hidden values of git that the pair's focus misses.
func (p *pair) outOfFocus(hidden mask, at rule.Pointer) (pointers []rule.Pointer) {
	switch {
	case hidden.empty() || p.focus.all:
		return nil
	case hidden.all:
		return []rule.Pointer{at}
	}
	for _, c := range p.children {
		segment := rule.Segment{Text: c.name()}
		if p.sample().isList() {
			segment = indexSegment(c.git.index)
		}
		pointers = append(pointers, c.outOfFocus(hidden.step(c.step()), append(slices.Clip(at), segment))...)
	}
	return pointers
}

func (f focus) empty() bool { return !f.all && len(f.pointers) == 0 }

func (f focus) into(picks func(rule.Segment) bool) focus {
	sub := focus{all: f.all}
	for _, pointer := range f.pointers {
		switch {
		case !pointer[0].Any && !picks(pointer[0]):
		case len(pointer) == 1:
			sub.all = true
		default:
			sub.pointers = append(sub.pointers, pointer[1:])
		}
	}
	return sub
}

func (f focus) field(name string) focus {
	sub := f.into(func(segment rule.Segment) bool { return segment == rule.Segment{Text: name} })
	sub.written = f.written.field(name)
	return sub
}

// noIndex is the index in git of an entry that git never had.
const noIndex = -1

// entry returns the focus on the entry that has an index in git, and the given versions.
func (f focus) entry(index int, versions ...entry) focus {
	return f.into(func(segment rule.Segment) bool {
		if segment.Field == "" {
			return index != noIndex && segment == indexSegment(index)
		}
		return slices.ContainsFunc(versions, func(e entry) bool { return selects(segment, e.slot) })
	})
}

// names reports whether the rules aim at the whole of an entry, wherever it stands.
func (f focus) names(e entry) bool { return f.entry(noIndex, e).all }

// selects reports whether segment is a [field=value] that fits an entry.
func selects(segment rule.Segment, item slot) bool {
	v := item.field(segment.Field)
	return segment.Field != "" && v.present && fmt.Sprint(v.value) == segment.Text
}
