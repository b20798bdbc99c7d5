// Package objectfile finds the Kubernetes objects in YAML and JSON documents.
package objectfile

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// Set is what some files hold.
type Set struct {
	Objects  []manifest.Object
	Warnings []error
	// Suspects are the places that lack a string, in a set from Drafts.
	Suspects []error
}

// Append adds another set to the end.
func (s *Set) Append(other Set) {
	s.Objects = append(s.Objects, other.Objects...)
	s.Warnings = append(s.Warnings, other.Warnings...)
	s.Suspects = append(s.Suspects, other.Suspects...)
}

// HasExtension reports whether the name ends in .yaml, .yml or .json, in any case.
func HasExtension(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return extension == ".yaml" || extension == ".yml" || extension == ".json"
}

// Read returns the objects in a file, with lists flattened. Documents that are not meant as
// objects are left out.
func Read(budget *yamlfile.Budget, file string, data []byte) (Set, error) {
	documents, err := budget.Parse(file, data)
	if err != nil {
		return Set{}, err
	}
	return FromDocuments(documents, nil)
}

// FromDocuments is Read for a parsed file. A document with an entry in patched has that value.
func FromDocuments(documents []*yamlfile.Document, patched map[*yamlfile.Document]any) (Set, error) {
	set, err := Drafts(documents, patched)
	if err := cmp.Or(err, cmp.Or(set.Suspects...)); err != nil {
		return Set{}, err
	}
	return set, nil
}

// Drafts is FromDocuments for objects that kustomize may yet patch or leave out. A value that must be
// a string and is not is only a suspect.
func Drafts(documents []*yamlfile.Document, patched map[*yamlfile.Document]any) (Set, error) {
	var set Set
	var strays []error
	for _, document := range documents {
		value, found := patched[document]
		if !found && !IsManifest(document) {
			strays = append(strays, document.Errorf(nil, "this document is skipped: it has no apiVersion and no kind"))
			continue
		}
		if !found {
			var err error
			if value, err = document.Value(); err != nil {
				return Set{}, err
			}
		}
		set.Warnings = append(set.Warnings, document.Warnings...)
		if err := set.add(document, value, nil); err != nil {
			return Set{}, err
		}
	}
	if len(set.Objects) > 0 {
		set.Warnings = append(set.Warnings, strays...)
	}
	return set, nil
}

// IsManifest reports whether the document's author meant it as an object, or as a list of them.
func IsManifest(document *yamlfile.Document) bool {
	has := document.Has
	if _, err := strconv.Atoi(document.Spelling("apiVersion")); err == nil && !has("kind") {
		return false // Grafana's provisioning files, among others, start with "apiVersion: 1".
	}
	return has("apiVersion") || has("kind") && (has("metadata") || has("items")) || has(0, "apiVersion") && has(0, "kind")
}

func (s *Set) add(document *yamlfile.Document, value any, at []any) error {
	if list, ok := value.([]any); ok {
		return s.addAll(document, list, at)
	}
	fields, ok := value.(map[string]any)
	if !ok {
		return document.Errorf(at, "%s must be an object, not %s", yamlfile.PathString(at), yamlfile.Describe(value))
	}
	object := manifest.Object{Unstructured: &unstructured.Unstructured{Object: fields}, File: document.File, Line: document.Line(at...)}
	if items, isList := listItems(object); isList {
		handDown(object, items)
		return s.addAll(document, items, yamlfile.Extend(at, "items"))
	}
	c := check{document: document, at: at, object: object}
	if err := c.named(); err != nil {
		return err
	}
	if err := c.stringsOf(object.GroupVersionKind().GroupKind()); errors.Is(err, ErrNoString) {
		s.Suspects = append(s.Suspects, err)
	} else if err != nil {
		return err
	}
	s.Append(Set{Objects: []manifest.Object{object}, Warnings: c.warnings})
	return nil
}

func (s *Set) addAll(document *yamlfile.Document, items []any, at []any) error {
	for i, item := range items {
		if item == nil {
			continue
		}
		if err := s.add(document, item, yamlfile.Extend(at, i)); err != nil {
			return err
		}
	}
	return nil
}

// handDown gives the items of a list its helm.sh annotations, unless they have their own. Helm reads
// those from the document, so a list that is a hook, or is to be kept, speaks for all that it holds.
func handDown(list manifest.Object, items []any) {
	metadata, _ := list.Object["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	inherited := maps.Clone(annotations)
	maps.DeleteFunc(inherited, func(key string, _ any) bool { return !strings.HasPrefix(key, "helm.sh/") })
	if len(inherited) == 0 {
		return
	}
	for _, item := range items {
		fields, _ := item.(map[string]any)
		metadata, _ := fields["metadata"].(map[string]any)
		own, isMap := metadata["annotations"].(map[string]any)
		if metadata == nil || !isMap && metadata["annotations"] != nil {
			continue // The check of the item reports that.
		}
		merged := maps.Clone(inherited)
		maps.Copy(merged, own)
		metadata["annotations"] = merged
	}
}

// listItems tells a list from a custom resource whose kind ends in "List". The API server leaves
// the type off the items of a typed list, so they get it from the list.
func listItems(object manifest.Object) ([]any, bool) {
	itemKind, isList := strings.CutSuffix(object.GetKind(), "List")
	items, hasItems := object.Object["items"].([]any)
	empty := object.Object["items"] == nil && (itemKind == "" || object.GetName() == "" && object.Object["spec"] == nil)
	if !isList || !hasItems && !empty {
		return nil, false
	}
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok && itemKind != "" && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["kind"], fields["apiVersion"] = itemKind, object.GetAPIVersion()
		}
	}
	return items, true
}
