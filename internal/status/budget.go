package status

import (
	"cmp"
	"encoding/json"
	"slices"
	"sort"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/linediff"
)

const (
	// leastShare is the room below which a long value is not worth starting.
	leastShare = 1024
	// valueStart is how much of a long value stands beside its diff, until there is room for all of it.
	valueStart = 64
)

// budget is the room that is left, in bytes of JSON.
type budget int

func (b *budget) take(bytes int) bool {
	if bytes > int(*b) {
		return false
	}
	*b -= budget(bytes)
	return true
}

// sizeOf counts the comma that follows a value too.
func sizeOf(v any) int {
	encoded, _ := json.Marshal(v) // It is plain data.
	return len(encoded) + 1
}

// fit returns as much of a list as room allows, in this order: the objects' names, their fields' paths,
// what changed in each field, and the long values whose diff has already told that. It also reports
// whether every change shows in full.
func fit(all []api.ModifiedStatus, room budget) (kept []api.ModifiedStatus, complete bool) {
	kept = room.nameObjects(all)
	room.nameFields(kept, all)
	complete = len(kept) == len(all)
	var changes, patches, wholes []detail
	for i := range kept {
		m := &kept[i]
		complete = complete && m.MoreFields == 0
		patches = append(patches, patchDetail(m, all[i].Patch))
		for j := range m.Fields {
			whole := all[i].Fields[j]
			whole.Diff = linediff.Clipped(whole.Live, whole.Desired)
			changes = append(changes, fieldDetail(&m.Fields[j], whole))
		}
	}
	room.share(slices.Concat(changes, patches))
	for i := range kept {
		for j := range kept[i].Fields {
			if f := &kept[i].Fields[j]; f.Diff != "" {
				wholes = append(wholes, valuesDetail(f, all[i].Fields[j]))
			}
		}
	}
	room.share(wholes)
	return kept, complete && !slices.ContainsFunc(changes, func(d detail) bool { return !*d.whole })
}

// nameObjects gives the first objects their patch at once, because the message quotes it.
func (b *budget) nameObjects(all []api.ModifiedStatus) (kept []api.ModifiedStatus) {
	for i, m := range all {
		m.MoreFields = len(m.Fields)
		m.Fields = nil
		if i < maxMessages {
			m.Patch = cut(m.Patch, maxLine)
		} else {
			m.Patch = cut(m.Patch, 0)
		}
		if !b.take(sizeOf(m) + len(`"fields":[],`)) {
			break
		}
		kept = append(kept, m)
	}
	return kept
}

// nameFields lets the objects take turns, so that one with thousands of fields leaves room for the others.
func (b *budget) nameFields(kept, all []api.ModifiedStatus) {
	for named := true; named; {
		named = false
		for i := range kept {
			m := &kept[i]
			if m.MoreFields == 0 {
				continue
			}
			f := all[i].Fields[len(m.Fields)]
			f = api.FieldStatus{Path: f.Path, Live: cut(f.Live, 0), Desired: cut(f.Desired, 0)}
			if !b.take(sizeOf(f)) {
				return
			}
			m.Fields = append(m.Fields, f)
			m.MoreFields--
			named = true
		}
	}
}

// detail is something that can be added to a named field or object.
type detail struct {
	// size is what all of it costs.
	size int
	// add adds as much as fits, and returns what that cost.
	add func(room int) int
	// whole is set once all of it is added.
	whole *bool
}

// newDetail returns a detail that replaces target with full, or else with the longest cut version that fits.
// It is all or nothing if cutTo is nil.
func newDetail[T any](target *T, full T, cutTo func(limit int) T) detail {
	before := sizeOf(*target)
	d := detail{size: sizeOf(full) - before, whole: new(false)}
	d.add = func(room int) int {
		switch {
		case d.size <= room:
			*target = full
			*d.whole = true
		case cutTo != nil && room >= leastShare:
			tooLong := sort.Search(room, func(limit int) bool { return sizeOf(cutTo(limit))-before > room })
			if tooLong > 0 {
				*target = cutTo(tooLong - 1)
			}
		}
		return sizeOf(*target) - before
	}
	return d
}

func patchDetail(m *api.ModifiedStatus, patch string) detail { return newDetail(&m.Patch, patch, nil) }

func fieldDetail(target *api.FieldStatus, f api.FieldStatus) detail {
	if f.Diff != "" {
		f.Live = cut(f.Live, valueStart)
		f.Desired = cut(f.Desired, valueStart)
	}
	return newDetail(target, f, func(limit int) api.FieldStatus {
		short := f
		short.Live = cut(f.Live, max(limit, valueStart))
		short.Desired = cut(f.Desired, max(limit, valueStart))
		short.Diff = linediff.Cut(f.Diff, limit)
		return short
	})
}

func valuesDetail(target *api.FieldStatus, whole api.FieldStatus) detail {
	f := *target
	f.Live = whole.Live
	f.Desired = whole.Desired
	return newDetail(target, f, nil)
}

// share serves the smallest details first, and divides what is left evenly among those that do not fit.
func (b *budget) share(details []detail) {
	slices.SortStableFunc(details, func(x, y detail) int { return cmp.Compare(x.size, y.size) })
	for i, d := range details {
		left := int(*b)
		*b -= budget(d.add(max(left/(len(details)-i), min(left, leastShare))))
	}
}
