// Package explain answers an operator's questions: which rule would silence this drift, and where does this object come from.
package explain

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/internal/redact"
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

// Suggest returns the narrowest rule that silences a bundle's drift on all the given clusters, in the form that its
// fleet.yaml can take: entries for diff.comparePatches if it has some, and otherwise a whole "diff:" block.
func Suggest(clusters ...api.BundleDeploymentStatus) string {
	if HasRules(clusters...) {
		return suggestEntries(clusters)
	}
	return SuggestBlock(clusters...)
}

// HasRules reports whether the bundle has diff.comparePatches already.
func HasRules(clusters ...api.BundleDeploymentStatus) bool {
	return slices.ContainsFunc(clusters, func(s api.BundleDeploymentStatus) bool { return s.Rules > 0 })
}

// SuggestBlock is Suggest for a fleet.yaml without a "diff:" key.
func SuggestBlock(clusters ...api.BundleDeploymentStatus) string {
	entries := suggestEntries(clusters)
	if entries == "" {
		return ""
	}
	return "diff:\n  comparePatches:\n" + entries
}

// suggestEntries has one entry for each object that a rule can silence, which one that could not be
// pruned is not. A comment says so if the status has left anything out.
func suggestEntries(clusters []api.BundleDeploymentStatus) string {
	var entries []entry
	complete := true
	for _, s := range clusters {
		complete = complete && s.Omitted.Modified == 0
		for _, m := range s.ModifiedStatus {
			complete = complete && m.MoreFields == 0
			if e := entryFor(m); len(e.JSONPointers)+len(e.Operations) > 0 {
				entries = withEntry(entries, e)
			}
		}
	}
	if len(entries) == 0 {
		return ""
	}
	var text, indented strings.Builder
	if !complete {
		text.WriteString("# More fields differ than the status holds. They show once this is committed.\n")
	}
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(entries) // They hold only strings, and a builder takes all.
	_ = encoder.Close()
	for line := range strings.Lines(text.String()) {
		indented.WriteString("    " + line)
	}
	return indented.String()
}

// withEntry joins e to the entry for the same object, if there is one.
func withEntry(entries []entry, e entry) []entry {
	i := slices.IndexFunc(entries, func(other entry) bool {
		return other.APIVersion == e.APIVersion && other.Kind == e.Kind && other.Namespace == e.Namespace && other.Name == e.Name
	})
	if i < 0 {
		return append(entries, e)
	}
	for _, pointer := range e.JSONPointers {
		if !slices.Contains(entries[i].JSONPointers, pointer) {
			entries[i].JSONPointers = append(entries[i].JSONPointers, pointer)
		}
	}
	return entries
}

func entryFor(m api.ModifiedStatus) entry {
	e := entry{APIVersion: m.APIVersion, Kind: m.Kind, Namespace: m.Namespace, Name: regexp.QuoteMeta(m.Name)}
	// A rule goes into git, so it matches anything where a secret value was.
	e.Name = strings.ReplaceAll(e.Name, regexp.QuoteMeta(redact.Hidden), ".+")
	if strings.Contains(e.Namespace, redact.Hidden) {
		e.Namespace = ""
	}
	if m.Missing { // This operation matches any part of a name.
		e.Name, e.Operations = "^"+e.Name+"$", []operation{{Op: "ignore"}}
		return e
	}
	for _, f := range m.Fields {
		if pointer := pointerFor(f.Path); pointer != "" && !slices.Contains(e.JSONPointers, pointer) {
			e.JSONPointers = append(e.JSONPointers, pointer)
		}
	}
	return e
}

// pointerFor puts "*" for each segment that a rule cannot spell: one that is hidden or cut short, or a key that holds "[".
func pointerFor(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		_, err := rule.ParsePointer("/" + segment)
		if err != nil || strings.Index(segment, "[") > 0 || strings.Contains(segment, redact.Hidden) || strings.HasSuffix(segment, api.CutMark) {
			segments[i] = "*"
		}
	}
	return strings.Join(segments, "/")
}
