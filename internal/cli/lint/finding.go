package lint

import (
	"cmp"
	"io/fs"
	"regexp"
	"strconv"

	"github.com/plumbline-gitops/plumbline/bundle"
)

// Severity says how much a finding matters.
type Severity string

// The severities.
const (
	// Error means that a bundle would not deploy.
	Error Severity = "error"
	// Warning means that something is likely not what its author meant, or could not be checked.
	Warning Severity = "warning"
	// Note needs no change. Most name a difference from Fleet.
	Note Severity = "note"
)

// Finding is one thing that a check found.
type Finding struct {
	Severity Severity `json:"severity"`
	// File is a file or a folder, relative to the repository. For a downloaded chart it may
	// start with the chart's name.
	File string `json:"file"`
	// Line is zero when the finding belongs to the whole of File.
	Line    int    `json:"line"`
	Message string `json:"message"`
	// Outside marks an error about a path that leads out of the tree.
	Outside bool `json:"-"`
}

// Position gives "file:line".
func (f Finding) Position() string { return bundle.Position{File: f.File, Line: f.Line}.String() }

func compare(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Severity, b.Severity), cmp.Compare(a.Message, b.Message))
}

var (
	leadingPosition = regexp.MustCompile(`^(?:template: )?(.+?)(?::(\d+))?(?::\d+)?: `)
	innerPosition   = regexp.MustCompile(`([^\s(":]+):(\d+)`)
)

// locate finds the place that a message names. Helm gives it only as text, and in several forms.
// A message that names no file of the tree gets the fallback.
func locate(tree fs.FS, message string, fallback bundle.Position) (bundle.Position, string) {
	position := func(match []string) (bundle.Position, bool) {
		if match == nil {
			return fallback, false
		}
		line, _ := strconv.Atoi(match[2]) // No line is zero.
		_, err := fs.Lstat(tree, match[1])
		return bundle.Position{File: match[1], Line: line}, err == nil
	}
	match := leadingPosition.FindStringSubmatch(message)
	if at, found := position(match); found {
		return at, message[len(match[0]):]
	}
	for _, match := range innerPosition.FindAllStringSubmatch(message, -1) {
		if at, found := position(match); found {
			return at, message
		}
	}
	return fallback, message
}
