package diff

import (
	"cmp"
	"slices"
)

// grade is how strongly their content says that two entries are the same one.
type grade int

const (
	unrelated grade = iota
	// unknown entries have no evidence for them, and none against them.
	unknown
	similar
	equalOutsideRules
)

// likeness is the evidence that an entry is a row's.
type likeness struct {
	grade grade
	// score ranks entries of one grade.
	score float64
	// hint, below 2, settles ties with what is no evidence by itself, such as the values under a rule.
	hint float64
	// byPlace is set if the two are the same entry when they stand in the same place.
	byPlace bool
}

func (l likeness) compare(other likeness) int {
	return cmp.Or(cmp.Compare(l.grade, other.grade), cmp.Compare(l.score, other.score))
}

// nameFields are the fields that name an entry of a list without keys, the most telling first.
var nameFields = []string{"name", "id", "key", "host", "path", "type"}

// nameField returns the first of nameFields that all the items have, or "".
func nameField(items ...slot) string {
	for _, field := range nameFields {
		unnamed := func(item slot) bool { _, ok := item.field(field).value.(string); return !ok }
		if !slices.ContainsFunc(items, unnamed) {
			return field
		}
	}
	return ""
}

// compareNames returns the field that names both entries, or "", and whether they have the same name in it.
func compareNames(a, b entry) (field string, same bool) {
	field = nameField(a.slot, b.slot)
	return field, field != "" && a.field(field).equal(b.field(field))
}

// setApart reports whether a rule names the whole of either a row or an entry, and not the other.
// A controller's entry may be a copy of git's but for the field that the rule picks it by.
// But where the rule names git's entry, that field may drift like any other, as long as the name stays.
func (a *aligner) setApart(row *pair, e entry) bool {
	named := a.focus.names(e)
	return !slices.ContainsFunc(row.versions(), func(version entry) bool {
		_, sameName := compareNames(version, e)
		return a.focus.names(version) == named || !named && sameName
	})
}

// liken returns the evidence from the row's version that is most like the entry.
func (a *aligner) liken(row *pair, e entry) (best likeness) {
	if a.setApart(row, e) {
		return best
	}
	for _, version := range row.versions() {
		if l := a.likenVersion(row, version, e); cmp.Or(l.compare(best), cmp.Compare(l.hint, best.hint)) > 0 {
			best = l
		}
	}
	return best
}

func (a *aligner) likenVersion(row *pair, version, e entry) likeness {
	field, sameName := compareNames(version, e)
	renamed := field != "" && !sameName
	if hasKeys(a.shape) {
		renamed = version.key != e.key
		sameName = sameName || !renamed
	}
	if renamed && !a.mayRename(row, version, e, field, sameName) {
		return likeness{}
	}

	var visible, hidden tally
	trial := pairOf(version.slot, e.slot, a.shape.Elem(), row.focus)
	trial.cost = a.cost
	count(trial, &visible, &hidden)
	// What a commit adds is not on the cluster yet, unless somebody got there first.
	added := a.origin == fromCluster && len(row.earlier) > 0 && row.git.present && !row.wasInGit()
	if added && (renamed || !sameName && !version.equal(e.slot)) {
		return likeness{}
	}
	l := likeness{hint: (hidden.share() + sharedPrefix(version.slot, e.slot)) / 2}
	if !added {
		l.hint += 0.5
	}
	evidence := visible
	allHidden := visible.same+visible.differing == 0
	if allHidden {
		evidence = hidden
	}
	l.score = evidence.share()
	if sameName {
		l.score++
	}
	switch a.origin {
	case fromServer:
		l.byPlace = true
	case fromGit:
		l.byPlace = nameField(version.slot) == "" && nameField(e.slot) == ""
	case fromCluster:
		l.byPlace = allHidden && (!hasKeys(a.shape) || !row.focus.all)
	}
	switch {
	case !allHidden && visible.differing+visible.extra == 0:
		l.grade = equalOutsideRules
	case sameName || evidence.mostlySame():
		l.grade = similar
	case l.byPlace:
		l.grade = unknown
	}
	return l
}

// mayRename reports whether two entries can be the same although their keys, or else their names, differ.
// That takes a rule which lets those fields drift.
func (a *aligner) mayRename(row *pair, version, e entry, nameField string, sameName bool) bool {
	identifying := a.shape.Keys()
	switch {
	case a.shape.IsSet():
		return false
	case identifying == nil && a.origin == fromServer:
		return true
	case identifying == nil:
		identifying = []string{nameField}
	case sameName && version.index == e.index && a.focus.written.below != nil && a.focus.written.below.Members.Has(e.step):
		return true // A trusted manager has rewritten the key, so it owns the entry as a new one.
	}
	if a.focus.names(e) && !sameName {
		return false // The rule covers the live entry as an addition too.
	}
	return !slices.ContainsFunc(identifying, func(field string) bool {
		elem, key := a.shape.Elem(), []string{field}
		return !row.focus.field(field).all && !keyOf(version.slot, key, elem).Equals(*keyOf(e.slot, key, elem))
	})
}

// tally counts the values of one entry that another has too, has otherwise or lacks, and has besides.
type tally struct{ same, differing, extra int }

// count adds a pair's values to one tally or the other, by whether the rules aim at them.
func count(p *pair, visible, hidden *tally) {
	// An entry that one side lacks is one difference, however much it holds.
	loneEntry := p.name() == "" && p.git.present != p.live.present
	if !loneEntry && len(p.expand()) > 0 {
		for _, c := range p.children {
			count(c, visible, hidden)
		}
		return
	}
	t := visible
	if p.focus.all {
		t = hidden
	}
	switch {
	case !p.git.present:
		t.extra++
	case p.git.equal(p.live.slot):
		t.same++
	default:
		t.differing++
	}
}

// share returns how much is the same, from 0 to 1. An extra value may be a default, so it counts half.
func (t tally) share() float64 {
	return float64(t.same) / max(1, float64(t.same+t.differing)+float64(t.extra)/2)
}

func (t tally) mostlySame() bool {
	return t.same > t.differing || t.same > 0 && t.same == t.differing && t.extra == 0
}

// sharedPrefix returns how much of a text another begins with, from 0 to 1: "--port=1" is like "--port=2".
func sharedPrefix(a, b slot) float64 {
	first, _ := a.value.(string)
	second, _ := b.value.(string)
	n := 0
	for n < min(len(first), len(second)) && first[n] == second[n] {
		n++
	}
	return float64(n) / float64(max(1, len(first)))
}
