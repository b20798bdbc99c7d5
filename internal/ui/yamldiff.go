package ui

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/internal/linediff"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// side says who has a line of a diff.
type side string

const (
	inBoth side = ""
	inGit  side = "git"
	inLive side = "live"
)

type diffLine struct {
	side side
	text string
	// field is set on a difference's last changed line, which names its writer.
	field *api.FieldStatus
}

// yamlDiff shows the differences as the part of the object's YAML that leads to them.
func yamlDiff(fields []api.FieldStatus) (lines []diffLine) {
	var open rule.Pointer
	for _, field := range fields {
		pointer, err := rule.ParsePointer(field.Path)
		if err != nil || len(pointer) == 0 {
			pointer = rule.Pointer{{Text: field.Path}} // It was cut short, or is hidden.
		}
		parents, shared := pointer[:len(pointer)-1], 0
		for shared < min(len(open), len(parents)) && open[shared] == parents[shared] {
			shared++
		}
		for depth := shared; depth < len(parents); depth++ {
			lines = append(lines, diffLine{text: indent(depth) + heading(pointer[:depth+1])})
		}
		open = parents
		lines = append(lines, fieldLines(pointer, field)...)
	}
	for i := range lines {
		lines[i].text = redact.Printable(lines[i].text)
	}
	return lines
}

// fieldLines shows one difference, below the lines that lead to it.
func fieldLines(p rule.Pointer, field api.FieldStatus) (lines []diffLine) {
	key := indent(len(p)-1) + heading(p)
	switch {
	case field.OnlyNamed():
		return []diffLine{{text: key + " … differs, and the status has no room for its values"}}
	case field.Diff != "":
		lines = append([]diffLine{{text: key}}, unifiedLines(indent(len(p)), field.Diff)...)
	default:
		lines = slices.Concat(valueLines(p, field.Desired, inGit), valueLines(p, field.Live, inLive))
	}
	for i, line := range slices.Backward(lines) {
		if line.side != inBoth {
			lines[i].field = &field
			break
		}
	}
	return lines
}

// unifiedLines gives each stretch of a diff the number of its first line in git's value.
func unifiedLines(indent, diff string) (lines []diffLine) {
	sides := map[byte]side{linediff.Live: inLive, linediff.Desired: inGit, linediff.Both: inBoth}
	for text := range strings.FieldsFuncSeq(diff, func(r rune) bool { return r == '\n' }) {
		s, marked := sides[text[0]]
		if marked {
			text = text[1:]
		} else if start, isHeading := linediff.Start(text); isHeading && start > 1 {
			text = "… line " + strconv.Itoa(start)
		} else if isHeading {
			continue
		}
		lines = append(lines, diffLine{side: s, text: indent + text})
	}
	return lines
}

func indent(depth int) string { return strings.Repeat("  ", depth) }

// textMaps are the maps whose keys may be numbers. Anywhere else, a number is a position in a list.
var textMaps = []string{"data", "binaryData", "stringData", "labels", "annotations", "matchLabels"}

func isEntry(p rule.Pointer) bool {
	last := p[len(p)-1]
	_, err := strconv.ParseUint(last.Text, 10, 31)
	return last.Field != "" || err == nil && len(p) > 1 && !slices.Contains(textMaps, p[len(p)-2].Text)
}

func keyOf(s rule.Segment) string {
	if s.Any {
		return "*"
	}
	return s.Text
}

// heading is the line that opens the pointer's last step.
func heading(p rule.Pointer) string {
	switch last := p[len(p)-1]; {
	case last.Field != "":
		return "- " + last.Field + ": " + last.Text
	case isEntry(p):
		return "- # entry " + last.Text
	default:
		return keyOf(last) + ":"
	}
}

// valueLines shows a value that was cut short, and so is no longer JSON, as it is.
func valueLines(p rule.Pointer, value string, s side) (lines []diffLine) {
	if value == "" {
		return nil
	}
	text, wrapped := heading(p)+" "+value, any(map[string]json.RawMessage{keyOf(p[len(p)-1]): json.RawMessage(value)})
	if isEntry(p) {
		text, wrapped = "- "+value, []json.RawMessage{json.RawMessage(value)}
	}
	if formatted, err := yaml.Marshal(wrapped); err == nil {
		text = strings.TrimSuffix(string(formatted), "\n")
	}
	for line := range strings.SplitSeq(text, "\n") {
		lines = append(lines, diffLine{side: s, text: indent(len(p)-1) + line})
	}
	return lines
}
