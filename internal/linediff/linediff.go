// Package linediff compares the two values of a field line by line. The values must have lost their secrets before.
package linediff

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// Each line of a diff starts with one of these marks, or is a heading or a note.
const (
	Live    = '-'
	Desired = '+'
	Both    = ' '
)

const (
	// contextLines is how many equal lines show on each side of a change.
	contextLines = 3
	// shortValue is the size up to which a value of one line is easier to read as it is.
	shortValue = 256
	// margin is how many equal bytes Clipped leaves on each side of a change within a line.
	margin = 60
)

type line struct {
	mark byte
	text string
	// near is set on an equal line of a list's entry that has changed.
	near bool
}

// Of returns a unified diff from live to desired, which are JSON, or empty for an absent value. A text is
// compared by its lines, a list by its entries, and anything else as YAML. The result is empty if
// the values are better shown as they are.
func Of(live, desired string) string { return unified(compare(live, desired)) }

// Clipped is Of without the parts of long lines that are far from any change. An ellipsis stands for each.
func Clipped(live, desired string) string {
	lines := compare(live, desired)
	clip(lines)
	return unified(lines)
}

// value is one side of a field.
type value struct {
	// entries holds the lines of each entry of a list. Any other value is one entry.
	entries [][]string
	// sort is the first byte of the JSON.
	sort byte
}

func parse(text string) (v value, ok bool) {
	if text == "" {
		return v, true
	}
	if text == `"`+redact.Hidden+`"` {
		return v, false
	}
	v.sort = text[0]
	switch v.sort {
	case '"':
		var plain string
		err := json.Unmarshal([]byte(text), &plain)
		v.entries = [][]string{strings.Split(plain, "\n")}
		return v, err == nil
	case '[':
		var entries []json.RawMessage
		if json.Unmarshal([]byte(text), &entries) != nil {
			return v, false
		}
		for _, entry := range entries {
			v.entries = append(v.entries, yamlLines("["+string(entry)+"]"))
		}
	default:
		v.entries = [][]string{yamlLines(text)}
	}
	return v, json.Valid([]byte(text))
}

// yamlLines leaves the text as it is if it holds a character that YAML refuses.
func yamlLines(text string) []string {
	if converted, err := yaml.JSONToYAML([]byte(text)); err == nil {
		text = strings.TrimSuffix(string(converted), "\n")
	}
	return strings.Split(text, "\n")
}

func (v value) hasLines() bool { return v.sort == '"' && len(v.entries[0]) > 1 }

func compare(live, desired string) []line {
	from, liveOK := parse(live)
	to, desiredOK := parse(desired)
	sameSort := from.sort == to.sort || live == "" || desired == ""
	long := max(len(live), len(desired)) > shortValue
	switch {
	case !liveOK || !desiredOK || !sameSort:
		return nil
	case from.sort == '[' && to.sort == '[':
		return compareEntries(from.entries, to.entries)
	case long || from.hasLines() || to.hasLines():
		return compareTexts(slices.Concat(from.entries...), slices.Concat(to.entries...))
	}
	return nil
}

// compareTexts does not count a final line break as a line, unless only one side has it.
func compareTexts(live, desired []string) []line {
	ends := func(lines []string) bool { return len(lines) == 0 || len(lines) > 1 && lines[len(lines)-1] == "" }
	if ends(live) && ends(desired) {
		live = live[:max(len(live)-1, 0)]
		desired = desired[:max(len(desired)-1, 0)]
	}
	return compareLines(live, desired)
}

func compareLines(live, desired []string) (lines []line) {
	next := 0
	for _, d := range lcs.DiffLines(live, desired) {
		lines = appendMarked(lines, Both, live[next:d.Start])
		lines = appendMarked(lines, Live, live[d.Start:d.End])
		lines = appendMarked(lines, Desired, desired[d.ReplStart:d.ReplEnd])
		next = d.End
	}
	return appendMarked(lines, Both, live[next:])
}

// compareEntries pairs whole entries first, because the lines of similar entries would pair up across them.
func compareEntries(live, desired [][]string) (lines []line) {
	next := 0
	for _, d := range lcs.DiffLines(joinEach(live), joinEach(desired)) {
		lines = appendMarked(lines, Both, slices.Concat(live[next:d.Start]...))
		lines = append(lines, compareChanged(live[d.Start:d.End], desired[d.ReplStart:d.ReplEnd])...)
		next = d.End
	}
	return appendMarked(lines, Both, slices.Concat(live[next:]...))
}

// compareChanged takes entries that start with the same line for versions of one entry, and shows each entry in full.
func compareChanged(live, desired [][]string) (lines []line) {
	from, to := 0, 0
	end := lcs.Diff{Start: len(live), End: len(live), ReplStart: len(desired), ReplEnd: len(desired)}
	for _, d := range append(lcs.DiffLines(firstOfEach(live), firstOfEach(desired)), end) {
		for i := range d.Start - from {
			lines = append(lines, compareLines(live[from+i], desired[to+i])...)
		}
		lines = appendMarked(lines, Live, slices.Concat(live[d.Start:d.End]...))
		lines = appendMarked(lines, Desired, slices.Concat(desired[d.ReplStart:d.ReplEnd]...))
		from, to = d.End, d.ReplEnd
	}
	for i := range lines {
		lines[i].near = true
	}
	return lines
}

func joinEach(entries [][]string) (texts []string) {
	for _, entry := range entries {
		texts = append(texts, strings.Join(entry, "\n"))
	}
	return texts
}

func firstOfEach(entries [][]string) (texts []string) {
	for _, entry := range entries {
		texts = append(texts, entry[0])
	}
	return texts
}

func appendMarked(lines []line, mark byte, texts []string) []line {
	for _, text := range texts {
		lines = append(lines, line{mark: mark, text: text})
	}
	return lines
}

// unified leaves out the equal lines that are far from a change, and gives each remaining stretch a heading.
func unified(lines []line) string {
	shown := make([]bool, len(lines)+1)
	for i, l := range lines {
		shown[i] = shown[i] || l.near
		for j := max(i-contextLines, 0); l.mark != Both && j < min(i+contextLines+1, len(lines)); j++ {
			shown[j] = true
		}
	}
	var out []string
	var live, desired int
	for start := 0; start < len(lines); {
		end := start + max(slices.Index(shown[start:], false), 1)
		stretch := lines[start:end]
		inLive, inDesired := countBut(stretch, Desired), countBut(stretch, Live)
		if shown[start] {
			out = append(out, fmt.Sprintf("@@ -%d,%d +%d,%d @@", live+min(inLive, 1), inLive, desired+min(inDesired, 1), inDesired))
			for _, l := range stretch {
				out = append(out, string(l.mark)+l.text)
			}
		}
		live += inLive
		desired += inDesired
		start = end
	}
	return strings.Join(out, "\n")
}

// Start reads a heading of a diff, and returns the line of the desired value that comes next.
func Start(heading string) (desired int, ok bool) {
	var other int
	_, err := fmt.Sscanf(heading, "@@ -%d,%d +%d,%d @@", &other, &other, &desired, &other)
	return desired, err == nil
}

func countBut(lines []line, mark byte) (n int) {
	for _, l := range lines {
		if l.mark != mark {
			n++
		}
	}
	return n
}
