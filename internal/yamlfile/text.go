// Package yamlfile reads YAML and JSON as kubectl does, and remembers where each value came from.
// No error of this package quotes a value, except those of Decode.
package yamlfile

import (
	"bytes"
	"fmt"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Error is a fault at a place in the repository.
type Error struct {
	File string
	// Line is zero when the fault belongs to the whole file.
	Line int
	Err  error
}

// Errorf returns an *Error.
func Errorf(file string, line int, format string, args ...any) error {
	return &Error{File: file, Line: line, Err: fmt.Errorf(format, args...)}
}

func (e *Error) Error() string { return Position(e.File, e.Line) + ": " + e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }

// Position returns "file:line", or the file alone when the line is zero.
func Position(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

var conflict = regexp.MustCompile(`(?m)^(<{7}|>{7}) `)

// Text returns a text file's content as UTF-8 with no byte-order mark. It refuses other
// encodings, Git LFS pointers and unresolved merges.
func Text(file string, data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &Error{File: file, Err: err}
	}
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		offset := bytes.IndexFunc(text, func(r rune) bool { return r == 0 || r == utf8.RuneError })
		return nil, Errorf(file, lineAt(text, offset), "the text is not UTF-8; save the file as UTF-8")
	}
	if err := RefusePointer(file, text); err != nil {
		return nil, err
	}
	if bytes.Contains(text, []byte("<<<<<<< ")) || bytes.Contains(text, []byte(">>>>>>> ")) {
		if at := conflict.FindIndex(text); at != nil {
			return nil, Errorf(file, lineAt(text, at[0]), "this is a merge-conflict marker; finish the merge")
		}
	}
	return text, nil
}

// UnixText is Text for a template, where CRLF would reach quoted strings and checksums.
func UnixText(file string, data []byte) ([]byte, error) {
	text, err := Text(file, data)
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), err
}

// EndLine ends the last line of a manifest, as kubectl and Helm do before they parse it. A block
// scalar on that line would otherwise lose its final line break. Text in UTF-16 stays as it is.
func EndLine(text []byte) []byte {
	if len(text) == 0 || text[len(text)-1] == '\n' || !utf8.Valid(text) {
		return text
	}
	return append(text[:len(text):len(text)], '\n')
}

// RefusePointer returns an error when Git LFS has left a pointer in place of a file's content.
func RefusePointer(file string, data []byte) error {
	if bytes.HasPrefix(data, []byte("version https://git-lfs.github.com/spec/")) {
		return Errorf(file, 1, "this is a Git LFS pointer, not the file's content; store the file in git itself")
	}
	return nil
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:min(max(offset, 0), len(text))], []byte("\n"))
}
