package diff

import (
	"iter"
	"slices"

	"github.com/plumbline-gitops/plumbline/diff/shape"
)

// origin says where a version of a list comes from, and so what can have happened to its entries.
type origin int

const (
	// fromServer is the server's answer to git. It may have respelled anything, even a name.
	fromServer origin = iota
	// fromGit is an earlier commit. An entry without a name may since have been rewritten in place.
	fromGit
	// fromCluster is the live list, where anybody may have added, removed or replaced entries.
	fromCluster
)

const unpaired = -1

// window bounds how many rows are compared with how many entries at once. Only entries that no
// unique key, name or content has paired count toward it.
const window = 200

// budget bounds the comparisons that nested lists multiply up to. To compare two entries is to align
// the lists inside them, and so on down.
const budget = 1024

// visits is how often an entry is looked into at the least: in order, by content, and once it is paired.
const visits = 3

// aligner decides which entries of a list are the same as which rows. A row is an entry in the
// versions of the list that were paired before.
type aligner struct {
	rows    []*pair
	entries entries
	origin  origin
	shape   *shape.Shape
	focus   focus
	// positional is set where rules point into a list of bare values, such as args. There a value means
	// something by its place, and two flags may well come to have the same one.
	positional bool
	// cost is about how many comparisons of this list's entries the outermost list needs.
	cost int
	pairing
}

// pairing holds the index of each row's entry and of each entry's row, or unpaired.
type pairing struct{ entryOf, rowOf []int }

// candidate is a row and an entry that may be the same.
type candidate struct {
	row, entry int
	likeness
}

// align returns the index of each entry's row among the children of p, or unpaired. The strongest evidence
// goes first: a key or name that is unique on both sides, then equal content outside the rules, then
// similar content. Position alone pairs only entries that have nothing else to go by.
func align(p *pair, list entries, from origin) []int {
	a := aligner{rows: p.children, entries: list, origin: from, shape: p.shape, focus: p.focus}
	if from != fromCluster {
		a.focus = focus{} // Nothing has drifted yet, so every value is evidence.
	}
	a.entryOf = slices.Repeat([]int{unpaired}, len(a.rows))
	a.rowOf = slices.Repeat([]int{unpaired}, len(list))
	a.positional = len(p.focus.pointers) > 0 && !hasKeys(p.shape) && !slices.ContainsFunc(list, entry.isMap)
	if !a.positional {
		a.pairByIdentity()
	}
	freeRows, freeEntries := free(a.entryOf), free(a.rowOf)
	a.cost = max(1, p.cost) * max(visits, min(window, len(freeRows))*min(window, len(freeEntries)))
	if p.cost > 0 && a.cost > budget {
		a.pairByPosition(freeRows, freeEntries)
		return a.rowOf
	}
	if a.pairInOrder(freeRows, freeEntries) {
		return a.rowOf
	}
	for len(freeRows) > 0 && len(freeEntries) > 0 {
		n, m := min(window, len(freeRows)), min(window, len(freeEntries))
		a.pairByContent(freeRows[:n], freeEntries[:m])
		if n == len(freeRows) && m == len(freeEntries) {
			break
		}
		freeRows, freeEntries = slide(freeRows, a.entryOf), slide(freeEntries, a.rowOf)
	}
	return a.rowOf
}

// slide drops the indexes that are paired now, and gives up on the first half of a full window.
func slide(indexes, partners []int) []int {
	if len(indexes) > window {
		indexes = indexes[window/2:]
	}
	return slices.DeleteFunc(indexes, func(i int) bool { return partners[i] != unpaired })
}

func free(partners []int) (indexes []int) {
	for i, partner := range partners {
		if partner == unpaired {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// take pairs each candidate whose row and entry are both still free.
func (p pairing) take(candidates ...candidate) {
	for _, c := range candidates {
		if p.entryOf[c.row] == unpaired && p.rowOf[c.entry] == unpaired {
			p.entryOf[c.row], p.rowOf[c.entry] = c.entry, c.row
		}
	}
}

func (p pairing) clone() pairing { return pairing{slices.Clone(p.entryOf), slices.Clone(p.rowOf)} }

// pairByIdentity pairs what has the same identity, if no other row or entry has it too.
func (a *aligner) pairByIdentity() {
	holders := map[string][]int{}
	for i, e := range a.entries {
		id := a.identity(e, focus{})
		holders[id] = append(holders[id], i)
	}
	claims := map[string]int{}
	identities := make([][]string, len(a.rows))
	for i, row := range a.rows {
		claimed := map[string]bool{}
		for _, version := range row.versions() {
			if id := a.identity(version, row.focus); id != "" {
				identities[i] = append(identities[i], id)
			}
			// An identity that may drift proves nothing, but it still keeps another row from being unique.
			claimed[a.identity(version, focus{})] = true
		}
		for id := range claimed {
			claims[id]++
		}
	}
	for i, row := range a.rows {
		for _, id := range identities[i] {
			if claims[id] == 1 && len(holders[id]) == 1 && (hasKeys(a.shape) || !a.setApart(row, a.entries[holders[id][0]])) {
				a.take(candidate{row: i, entry: holders[id][0]})
			}
		}
	}
}

// identity returns an entry's key, or else its name, or else its content. It is "" if that may drift.
func (a *aligner) identity(e entry, f focus) string {
	field := nameField(e.slot)
	switch {
	case hasKeys(a.shape):
		return e.key
	case field != "" && (!f.field(field).all || a.focus.names(e)):
		return field + "=" + encode(e.field(field))
	case field == "" && f.empty():
		return encode(e.slot)
	}
	return ""
}

// pairByPosition pairs without comparing, which is good enough to estimate how alike two outer entries are.
// It leaves out what the rules name whole, since that counts for nothing either way.
func (a *aligner) pairByPosition(rows, entries []int) {
	rows = slices.DeleteFunc(rows, func(row int) bool { return a.rows[row].focus.all })
	entries = slices.DeleteFunc(entries, func(e int) bool { return a.focus.names(a.entries[e]) })
	for i := range min(len(rows), len(entries)) {
		a.take(candidate{row: rows[i], entry: entries[i]})
	}
}

// pairInOrder pairs rows and entries one by one, if they are all equal that way. Most lists are,
// and it saves comparing each row with each entry.
func (a *aligner) pairInOrder(rows, entries []int) bool {
	if len(rows) != len(entries) {
		return false
	}
	candidates := make([]candidate, len(rows))
	for i, row := range rows {
		candidates[i] = candidate{row, entries[i], a.liken(a.rows[row], a.entries[entries[i]])}
		if candidates[i].grade != equalOutsideRules {
			return false
		}
	}
	a.take(candidates...)
	return true
}

func (a *aligner) pairByContent(rows, entries []int) {
	var candidates []candidate
	for _, row := range rows {
		for _, e := range entries {
			if l := a.liken(a.rows[row], a.entries[e]); l.grade != unrelated {
				candidates = append(candidates, candidate{row, e, l})
			}
		}
	}
	inOrder := a.longestRun(candidates, rows, entries)
	a.take(slices.DeleteFunc(slices.Clone(inOrder), func(c candidate) bool { return c.grade != equalOutsideRules })...)
	unmoved := a.clone()
	unmoved.take(inOrder...)
	if a.positional && a.editedInPlace(inOrder) {
		a.pairing = unmoved
		return
	}

	best := slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return c.grade < similar })
	slices.SortStableFunc(best, func(x, y candidate) int { return y.compare(x.likeness) })
	a.take(best...)
	a.take(a.longestRun(candidates, rows, entries)...)

	// A hidden entry can come to look like another. That is no move, if the rules explain it all without one.
	if a.hasStrays(a.pairing, entries) && !a.hasStrays(unmoved, entries) {
		a.pairing = unmoved
	}
}

// editedInPlace reports whether the list is as long as it was, and a run with something equal in it shows no shift.
func (a *aligner) editedInPlace(run []candidate) bool {
	anchored := slices.ContainsFunc(run, func(c candidate) bool { return c.grade == equalOutsideRules })
	shifted := slices.ContainsFunc(run, func(c candidate) bool { return c.row != c.entry })
	return len(a.rows) == len(a.entries) && anchored && !shifted
}

// hasStrays reports whether any of the entries has no row, and no rule that names it.
func (a *aligner) hasStrays(p pairing, entries []int) bool {
	return slices.ContainsFunc(entries, func(e int) bool { return p.rowOf[e] == unpaired && !a.focus.names(a.entries[e]) })
}

// longestRun returns the best set of free candidates that keeps the order of both lists. It holds as
// many equal ones as possible, and then as many as possible of those that only their place can pair.
func (a *aligner) longestRun(candidates []candidate, rows, entries []int) (run []candidate) {
	const perEqual, perPlace = 16 * window * window, 4 * window
	inPlace := a.places()
	usable := map[[2]int]candidate{}
	weights := map[[2]int]float64{}
	for _, c := range candidates {
		weight := c.hint - 0.001*float64(max(c.row-c.entry, c.entry-c.row))/float64(len(a.rows)+len(a.entries))
		if inPlace(c) {
			weight += perPlace
		}
		switch {
		case a.entryOf[c.row] != unpaired || a.rowOf[c.entry] != unpaired:
			continue
		case c.grade == equalOutsideRules:
			weight += perEqual
		case !c.byPlace || !inPlace(c):
			continue
		}
		at := [2]int{c.row, c.entry}
		usable[at], weights[at] = c, weight
	}
	// best[i][j] is the weight of the best run among rows[i:] and entries[j:].
	best := make([][]float64, len(rows)+1)
	best[len(rows)] = make([]float64, len(entries)+1)
	for i, row := range slices.Backward(rows) {
		best[i] = make([]float64, len(entries)+1)
		for j, e := range slices.Backward(entries) {
			best[i][j] = max(best[i+1][j], best[i][j+1], best[i+1][j+1]+weights[[2]int{row, e}])
		}
	}
	for i, j := 0, 0; i < len(rows) && j < len(entries); {
		at := [2]int{rows[i], entries[j]}
		switch c, ok := usable[at]; {
		case ok && best[i][j] == best[i+1][j+1]+weights[at]:
			run = append(run, c)
			i, j = i+1, j+1
		case best[i][j] == best[i+1][j]:
			i++
		default:
			j++
		}
	}
	return run
}

// places returns a test for whether a candidate's row and entry follow the same pair, or precede it.
func (a *aligner) places() func(candidate) bool {
	ownIndex := slices.Clone(a.rowOf)
	for i, row := range ownIndex {
		if row != unpaired {
			ownIndex[i] = i
		}
	}
	rowBefore, rowAfter := neighbours(a.entryOf)
	entryBefore, entryAfter := neighbours(ownIndex)
	return func(c candidate) bool {
		return rowBefore[c.row] == entryBefore[c.entry] || rowAfter[c.row] == entryAfter[c.entry]
	}
}

// neighbours returns, for each position, the nearest value before it and after it that is not unpaired.
func neighbours(values []int) (before, after []int) {
	before, after = make([]int, len(values)), make([]int, len(values))
	fill := func(nearest []int, order iter.Seq2[int, int]) {
		last := unpaired
		for i, v := range order {
			nearest[i] = last
			if v != unpaired {
				last = v
			}
		}
	}
	fill(before, slices.All(values))
	fill(after, slices.Backward(values))
	return before, after
}
