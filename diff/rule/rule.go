// Package rule reads the entries of diff.comparePatches and says which objects they select.
package rule

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Spec is one entry of diff.comparePatches, as fleet.yaml spells it.
type Spec struct {
	APIVersion   string          `json:"apiVersion,omitempty"`
	Kind         string          `json:"kind,omitempty"`
	Namespace    string          `json:"namespace,omitempty"`
	Name         string          `json:"name,omitempty"`
	Operations   []OperationSpec `json:"operations,omitempty"`
	JSONPointers []string        `json:"jsonPointers,omitempty"`
	Managers     []string        `json:"managers,omitempty"`
}

// OperationSpec is an RFC 6902 operation, or "op: ignore".
type OperationSpec struct {
	Op    string          `json:"op,omitempty"`
	Path  string          `json:"path,omitempty"`
	From  string          `json:"from,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Op names an operation.
type Op string

// The operations of RFC 6902.
const (
	Add     Op = "add"
	Remove  Op = "remove"
	Replace Op = "replace"
	Move    Op = "move"
	Copy    Op = "copy"
	Test    Op = "test"
)

const ignore = "ignore"

// Operation is a checked OperationSpec.
type Operation struct {
	Op    Op
	Path  Pointer
	From  Pointer
	Value any
}

// Rule is a checked Spec.
type Rule struct {
	Spec Spec
	// Operations holds the jsonPointers, as removals, and then the operations.
	Operations []Operation

	ignoresObject bool
	wholeName     *regexp.Regexp
	partOfName    *regexp.Regexp
}

// Error says which part of an entry is malformed.
type Error struct {
	// Key is the entry's key that holds the fault, or empty when the entry as a whole is wrong.
	Key string
	// Index is the position under Key, or -1 when Key does not hold a list.
	Index int
	Err   error
}

func (e *Error) Error() string {
	switch {
	case e.Key == "":
		return e.Err.Error()
	case e.Index < 0:
		return fmt.Sprintf("%s: %v", e.Key, e.Err)
	}
	return fmt.Sprintf("%s[%d]: %v", e.Key, e.Index, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Compile checks an entry. Every error is an *Error.
func Compile(spec Spec) (Rule, error) {
	r := Rule{Spec: spec}
	if err := r.compileSelectors(); err != nil {
		return Rule{}, err
	}
	for i, text := range spec.JSONPointers {
		pointer, err := ParsePointer(text)
		if err != nil {
			return Rule{}, &Error{"jsonPointers", i, err}
		}
		r.Operations = append(r.Operations, Operation{Op: Remove, Path: pointer})
	}
	for i, op := range spec.Operations {
		if op.Op == ignore {
			r.ignoresObject = true
			continue
		}
		operation, err := compileOperation(op)
		if err != nil {
			return Rule{}, &Error{"operations", i, err}
		}
		r.Operations = append(r.Operations, operation)
	}
	if i := slices.Index(spec.Managers, ""); i >= 0 {
		return Rule{}, &Error{"managers", i, errors.New("the name is empty")}
	}
	return r, nil
}

// CompileAll checks every entry of diff.comparePatches.
func CompileAll(specs []Spec) ([]Rule, error) {
	rules := make([]Rule, len(specs))
	for i, spec := range specs {
		var err error
		if rules[i], err = Compile(spec); err != nil {
			return nil, fmt.Errorf("diff.comparePatches[%d]: %w", i, err)
		}
	}
	return rules, nil
}

func (r *Rule) compileSelectors() error {
	for _, glob := range [][2]string{{"apiVersion", r.Spec.APIVersion}, {"kind", r.Spec.Kind}} {
		if _, err := path.Match(glob[1], ""); err != nil {
			return &Error{glob[0], -1, fmt.Errorf("%q is not a valid pattern", glob[1])}
		}
	}
	if r.Spec.Name == "" {
		return nil
	}
	var err error
	if r.partOfName, err = regexp.Compile(r.Spec.Name); err == nil {
		r.wholeName, err = regexp.Compile("^(?:" + r.Spec.Name + ")$")
	}
	if err != nil {
		return &Error{"name", -1, fmt.Errorf("%q is neither a name nor a regular expression: %w", r.Spec.Name, err)}
	}
	return nil
}

func compileOperation(spec OperationSpec) (Operation, error) {
	op := Operation{Op: Op(spec.Op)}
	if !slices.Contains([]Op{Add, Remove, Replace, Move, Copy, Test}, op.Op) {
		return op, fmt.Errorf("op %q is not one of add, remove, replace, move, copy, test and ignore", spec.Op)
	}
	var err error
	if op.Path, err = ParsePointer(spec.Path); err != nil {
		return op, err
	}
	if op.Op == Move || op.Op == Copy {
		if op.From, err = ParsePointer(spec.From); err != nil {
			return op, fmt.Errorf("from: %w", err)
		}
	}
	if len(spec.Value) == 0 {
		if op.Op == Test {
			return op, errors.New("op test needs a value")
		}
		return op, nil
	}
	if err := kjson.Unmarshal(spec.Value, &op.Value); err != nil {
		return op, fmt.Errorf("value: %w", err)
	}
	return op, nil
}

// Target is what a rule can know about an object without reading its fields.
type Target struct {
	APIVersion, Kind, Namespace, Name string
}

// Selects reports whether the rule's operations and managers apply to the object.
func (r Rule) Selects(t Target) bool { return r.selects(t, r.wholeName) }

// Ignores reports whether the rule leaves the whole object out of the verdict.
// Its name is an unanchored expression, as in Fleet.
func (r Rule) Ignores(t Target) bool { return r.ignoresObject && r.selects(t, r.partOfName) }

func (r Rule) selects(t Target, name *regexp.Regexp) bool {
	s := r.Spec
	return selectsAPIVersion(s.APIVersion, t.APIVersion) && matches(s.Kind, t.Kind) &&
		(s.Namespace == "" || s.Namespace == t.Namespace) &&
		(s.Name == "" || s.Name == t.Name || name.MatchString(t.Name))
}

// selectsAPIVersion compares groups only. An object is the same object in every version of its
// group, and Fleet's jsonPointers match that way, so a rule survives a version bump.
func selectsAPIVersion(pattern, apiVersion string) bool {
	if pattern == "" || pattern == "*" {
		return true
	}
	matched, _ := path.Match(group(pattern), group(apiVersion)) // Compile has checked the pattern.
	return matched
}

var version = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)

func group(apiVersion string) string {
	if version.MatchString(apiVersion) {
		return ""
	}
	name, _, _ := strings.Cut(apiVersion, "/")
	return name
}

func matches(pattern, text string) bool {
	matched, _ := path.Match(pattern, text) // Compile has checked the pattern.
	return pattern == "" || matched
}
