package rule

import (
	"errors"
	"fmt"
	"strings"
)

// Pointer is an RFC 6901 JSON pointer that may also hold "*" and "[field=value]" segments.
type Pointer []Segment

// Segment is one step of a Pointer.
type Segment struct {
	// Text is a map key or a list index. With Field set, it is the value that the field must have.
	Text string
	// Field makes the segment pick the list entries whose field of that name equals Text.
	Field string
	// Any makes the segment match every key or entry.
	Any bool
}

var (
	unescaper = strings.NewReplacer("~1", "/", "~0", "~")
	escaper   = strings.NewReplacer("~", "~0", "/", "~1")
)

// ParsePointer reads a pointer. "/containers[name=app]" and "/containers/[name=app]" are the same.
func ParsePointer(text string) (Pointer, error) {
	if text == "" {
		return nil, errors.New(`the path is empty; to leave a whole object out, use "op: ignore"`)
	}
	if text[0] != '/' {
		hint := "/" + strings.ReplaceAll(strings.TrimLeft(text, "$."), ".", "/")
		return nil, fmt.Errorf("%q is not a JSON pointer: it must start with a slash, as in %q", text, hint)
	}
	var pointer Pointer
	for rest := text; rest != ""; {
		var part string
		part, rest = nextPart(rest[1:])
		segments, err := parsePart(part)
		if err != nil {
			return nil, fmt.Errorf("%q is not a JSON pointer: %w", text, err)
		}
		pointer = append(pointer, segments...)
	}
	return pointer, nil
}

// nextPart cuts at the next slash outside a selector, so that [mountPath=/data] needs no escape.
func nextPart(text string) (part, rest string) {
	end := strings.IndexByte(text, '/')
	if end < 0 {
		return text, ""
	}
	if open := strings.IndexByte(text[:end], '['); open >= 0 && strings.Contains(text[open:end], "=") {
		if closed := strings.Index(text[open:]+"/", "]/"); closed >= 0 {
			end = open + closed + 1
		}
	}
	return text[:end], text[end:]
}

func parsePart(part string) ([]Segment, error) {
	if strings.Count(part, "~") != strings.Count(part, "~0")+strings.Count(part, "~1") {
		return nil, errors.New(`write "~" as "~0", and "/" inside a key as "~1"`)
	}
	key, selector, selects := strings.Cut(part, "[")
	var segments []Segment
	switch {
	case key == "*":
		segments = append(segments, Segment{Any: true})
	case key != "" || !selects:
		segments = append(segments, Segment{Text: unescaper.Replace(key)})
	}
	if !selects {
		return segments, nil
	}
	selector, closed := strings.CutSuffix(selector, "]")
	field, value, _ := strings.Cut(selector, "=")
	if !closed || field == "" || value == "" {
		return nil, errors.New("pick a list entry with /0, /* or /[name=app]")
	}
	return append(segments, Segment{Field: unescaper.Replace(field), Text: unescaper.Replace(value)}), nil
}

// String spells the pointer so that ParsePointer reads it back.
func (p Pointer) String() string {
	var b strings.Builder
	for _, s := range p {
		b.WriteByte('/')
		switch {
		case s.Any:
			b.WriteByte('*')
		case s.Field != "":
			fmt.Fprintf(&b, "[%s=%s]", escaper.Replace(s.Field), escaper.Replace(s.Text))
		default:
			b.WriteString(escaper.Replace(s.Text))
		}
	}
	return b.String()
}
