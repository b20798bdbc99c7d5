// Package explain answers an operator's questions: which rule would silence this drift, and where does this object come from.
package explain

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

const (
	// listedFields is how many fields of one object a status holds.
	listedFields = 10
	// cutMark ends a text that a status has cut short.
	cutMark = "…"
)

// entry is a rule.Spec with its keys in the order in which people read them.
type entry struct {
	APIVersion   string      `yaml:"apiVersion,omitempty"`
	Kind         string      `yaml:"kind"`
	Namespace    string      `yaml:"namespace,omitempty"`
	Name         string      `yaml:"name"`
	JSONPointers []string    `yaml:"jsonPointers,omitempty"`
	Operations   []operation `yaml:"operations,omitempty"`
}

type operation struct {
	Op string `yaml:"op"`
}

// Suggest returns the narrowest rule that silences an object's drift, as a whole "diff:" block of
// fleet.yaml. It returns "" if no rule can, as for an object that could not be pruned. A comment
// says so if the status may have left fields out.
func Suggest(m api.ModifiedStatus) string { return SuggestAll([]api.ModifiedStatus{m}) }

// SuggestAll is Suggest with one entry for each object.
func SuggestAll(list []api.ModifiedStatus) string {
	var document struct {
		Diff struct {
			ComparePatches []entry `yaml:"comparePatches"`
		}
	}
	var text strings.Builder
	for _, m := range list {
		e, complete := entryFor(m)
		if len(e.JSONPointers)+len(e.Operations) == 0 {
			continue
		}
		document.Diff.ComparePatches = append(document.Diff.ComparePatches, e)
		if !complete && text.Len() == 0 {
			text.WriteString("# More fields may differ than the status holds. They show once this is committed.\n")
		}
	}
	if len(document.Diff.ComparePatches) == 0 {
		return ""
	}
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(document) // It holds only strings, and a builder takes all.
	_ = encoder.Close()
	return text.String()
}

func entryFor(m api.ModifiedStatus) (e entry, complete bool) {
	e = entry{APIVersion: m.APIVersion, Kind: m.Kind, Namespace: m.Namespace, Name: regexp.QuoteMeta(m.Name)}
	// A rule goes into git, so it matches anything where a secret value was.
	e.Name = strings.ReplaceAll(e.Name, regexp.QuoteMeta(redact.Hidden), ".+")
	if strings.Contains(e.Namespace, redact.Hidden) {
		e.Namespace = ""
	}
	if m.Missing { // This operation matches any part of a name.
		e.Name, e.Operations = "^"+e.Name+"$", []operation{{Op: "ignore"}}
		return e, true
	}
	var paths []string
	for _, f := range m.Fields {
		paths = append(paths, f.Path)
	}
	if complete = len(paths) < listedFields; !complete {
		var patch any
		complete = json.Unmarshal([]byte(m.Patch), &patch) == nil && addUnlisted(&paths, patch, nil)
	}
	for _, path := range paths {
		if pointer := pointerFor(path); pointer != "" && !slices.Contains(e.JSONPointers, pointer) {
			e.JSONPointers = append(e.JSONPointers, pointer)
		}
	}
	return e, complete
}

// addUnlisted adds the fields that only the patch names, and reports whether those are all. A patch
// does not tell a list's keys, so it can add nothing inside a list.
func addUnlisted(paths *[]string, patch any, at rule.Pointer) (complete bool) {
	here := at.String()
	if slices.Contains(*paths, here) {
		return true
	}
	if _, isList := patch.([]any); isList {
		inside := func(path string) bool { return strings.HasPrefix(path, here+"/") }
		return slices.ContainsFunc(*paths, inside) && !inside((*paths)[listedFields-1])
	}
	members, _ := patch.(map[string]any)
	if len(members) == 0 {
		*paths = append(*paths, here)
	}
	complete = true
	for _, name := range slices.Sorted(maps.Keys(members)) {
		complete = addUnlisted(paths, members[name], append(slices.Clip(at), rule.Segment{Text: name})) && complete
	}
	return complete
}

// pointerFor puts "*" for each segment that a rule cannot spell: one that is hidden or cut short, or a key that holds "[".
func pointerFor(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		_, err := rule.ParsePointer("/" + segment)
		if err != nil || strings.Index(segment, "[") > 0 || strings.Contains(segment, redact.Hidden) || strings.HasSuffix(segment, cutMark) {
			segments[i] = "*"
		}
	}
	return strings.Join(segments, "/")
}
