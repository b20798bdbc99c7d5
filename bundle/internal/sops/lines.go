package sops

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// lineFile is a dotenv or INI file. Its values are replaced where they stand.
type lineFile struct {
	lines    []string
	values   []value
	metadata map[string]string
}

// splitLines undoes CRLF only if the whole file has it, because a value that is not encrypted may end in CR.
func splitLines(text []byte) []string {
	if bytes.Count(text, []byte("\r\n")) == bytes.Count(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	}
	lines := strings.Split(strings.TrimRight(string(text), "\n"), "\n")
	for i, line := range lines {
		if strings.Contains(line, envelopeStart) || strings.HasPrefix(line, "sops_") || strings.HasPrefix(line, "[") {
			lines[i] = strings.TrimRight(line, " \t\r")
		}
	}
	return lines
}

// add keeps a line. If its value is encrypted, it becomes start and then what spell makes of the plain value.
func (l *lineFile) add(line, start string, v value, spell func(string) string) {
	i := len(l.lines)
	l.lines = append(l.lines, line+"\n")
	v.set = func(s scalar) {
		l.lines[i] = start + spell(s.text) + "\n"
		if v.comment && s.blank {
			l.lines[i] = ""
		}
	}
	if !v.comment || strings.HasPrefix(v.text, envelopeStart) {
		l.values = append(l.values, v)
	}
}

func (f *File) fromLines(l *lineFile) error {
	m, err := newMetadata(l.metadata)
	if err != nil {
		return &yamlfile.Error{File: f.name, Err: err}
	}
	f.parts = []*part{{metadata: m, values: l.values}}
	f.text = func() ([]byte, error) { return []byte(strings.TrimRight(strings.Join(l.lines, ""), "\n") + "\n"), nil }
	return nil
}

func (f *File) badLine(line int) error {
	return &yamlfile.Error{File: f.name, Line: line, Err: fmt.Errorf("sops: the line is no key with a value: %w", ErrMAC)}
}

func (f *File) parseDotenv(text []byte, _ yamlfile.Limits) error {
	l := &lineFile{metadata: map[string]string{}}
	escape := strings.NewReplacer("\n", `\n`).Replace
	for i, line := range splitLines(text) {
		key, written, isPair := strings.Cut(line, "=")
		written = strings.ReplaceAll(written, `\n`, "\n")
		switch field, isMetadata := strings.CutPrefix(key, "sops_"); {
		case strings.TrimSpace(line) == "":
		case line[0] == '#':
			l.add(line, "#", value{text: line[1:], comment: true}, escape)
		case !isPair:
			return f.badLine(i + 1)
		case isMetadata:
			l.metadata[field] = written
		default:
			l.add(line, key+"=", value{text: written, path: []string{key}, line: i + 1}, escape)
		}
	}
	return f.fromLines(l)
}

// iniPair matches what comes before a value, with the key in it.
var iniPair = regexp.MustCompile("^\\s*(\"\"\".+?\"\"\"|\"[^\"]+\"|`[^`]+`|[^=:]+?)\\s*[=:] *")

func (f *File) parseINI(text []byte, _ yamlfile.Limits) error {
	l := &lineFile{metadata: map[string]string{}}
	lines, section := splitLines(text), "DEFAULT"
	for i := 0; i < len(lines); i++ {
		line, trimmed := lines[i], strings.TrimSpace(lines[i])
		switch {
		case trimmed == "[sops]":
			section = "sops"
		case trimmed == "":
			l.lines = append(l.lines, "\n")
		case trimmed[0] == '[' && strings.HasSuffix(trimmed, "]"):
			section = trimmed[1 : len(trimmed)-1]
			l.lines = append(l.lines, line+"\n")
		case trimmed[0] == ';' || trimmed[0] == '#':
			comment := value{text: strings.TrimSpace(trimmed[1:]), path: []string{sectionOfComment(lines[i:], section)}, comment: true}
			l.add(line, "; ", comment, strings.NewReplacer("\n", "\n; ").Replace)
		default:
			pair := iniPair.FindStringSubmatch(line)
			if pair == nil {
				return f.badLine(i + 1)
			}
			v := value{path: []string{section, unquoteINI(pair[1])}, line: i + 1}
			if rest, isLong := strings.CutPrefix(line[len(pair[0]):], `"""`); isLong {
				for !strings.Contains(rest, `"""`) && i+1 < len(lines) {
					i++
					rest = lines[i]
				}
				line = strings.Join(lines[v.line-1:i+1], "\n")
			}
			if v.text = unquoteINI(strings.TrimSpace(line[len(pair[0]):])); section == "sops" {
				l.metadata[v.path[1]] = strings.ReplaceAll(v.text, `\n`, "\n")
			} else {
				l.add(line, pair[0], v, quoteINI)
			}
		}
	}
	return f.fromLines(l)
}

// sectionOfComment is given the lines from a comment on. One just above a section's name belongs to that section.
func sectionOfComment(lines []string, current string) string {
	if len(lines) > 1 && strings.HasPrefix(lines[1], "[") {
		return strings.Trim(strings.TrimSpace(lines[1]), "[]")
	}
	return current
}

func unquoteINI(text string) string {
	for _, quote := range []string{`"""`, "`", `"`} {
		if inner, ok := strings.CutPrefix(text, quote); ok && strings.HasSuffix(inner, quote) {
			if inner = strings.TrimSuffix(inner, quote); quote != `"` || !strings.Contains(inner, quote) {
				return inner
			}
		}
	}
	return text
}

func quoteINI(text string) string {
	switch {
	case strings.ContainsAny(text, "\n`"):
		return `"""` + text + `"""`
	case strings.ContainsAny(text, "#;"):
		return "`" + text + "`"
	case strings.TrimSpace(text) != text:
		return `"` + text + `"`
	}
	return text
}
