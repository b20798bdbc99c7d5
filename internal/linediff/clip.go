package linediff

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// clip shortens long equal lines, and long lines that replace one another.
func clip(lines []line) {
	for i := 0; i < len(lines); {
		if l := &lines[i]; l.mark == Both {
			if len(l.text) > shortValue {
				l.text = strings.ToValidUTF8(l.text[:2*margin], "") + "…"
			}
			i++
			continue
		}
		removed := run(lines[i:], Live)
		added := run(lines[i+removed:], Desired)
		for j := range min(removed, added) {
			from, to := &lines[i+j], &lines[i+removed+j]
			from.text, to.text = clipPair(from.text, to.text)
		}
		i += removed + added
	}
}

// run counts the lines at the start that have a mark.
func run(lines []line, mark byte) (n int) {
	for n < len(lines) && lines[n].mark == mark {
		n++
	}
	return n
}

// clipPair takes the middle out of each long stretch that two lines have in common.
func clipPair(live, desired string) (string, string) {
	if max(len(live), len(desired)) <= shortValue {
		return live, desired
	}
	from, to := []rune(live), []rune(desired)
	var left, right strings.Builder
	next := 0
	for _, d := range lcs.DiffRunes(from, to) {
		common := clipCommon(from[next:d.Start], next > 0 || right.Len() > 0, true)
		left.WriteString(common + string(from[d.Start:d.End]))
		right.WriteString(common + string(to[d.ReplStart:d.ReplEnd]))
		next = d.End
	}
	common := clipCommon(from[next:], true, false)
	return left.String() + common, right.String() + common
}

func clipCommon(common []rune, afterChange, beforeChange bool) string {
	if len(common) <= 2*margin {
		return string(common)
	}
	text := "…"
	if afterChange {
		text = string(common[:margin]) + text
	}
	if beforeChange {
		text += string(common[len(common)-margin:])
	}
	return text
}

// Cut keeps about limit bytes of a diff. If that is not all, a last line says so.
func Cut(diff string, limit int) string {
	if len(diff) <= limit {
		return diff
	}
	end := strings.LastIndexByte(diff[:limit+1], '\n')
	kept := diff[:max(end, 0)]
	if limit-end > shortValue { // The start of a long line is better than none of it.
		end = limit
		kept = strings.ToValidUTF8(diff[:end], "") + "…"
	}
	note := fmt.Sprintf("… cut here; lines left out: %d", strings.Count(diff[max(end, 0):], "\n"))
	return strings.TrimPrefix(kept+"\n"+note, "\n")
}
