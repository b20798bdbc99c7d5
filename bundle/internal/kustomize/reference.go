package kustomize

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/plumbline-gitops/plumbline/bundle/internal/objectfile"
	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// fail keeps the first error. One with no place of its own gets the place of the reference.
func (s *scope) fail(err error, at []any) {
	if _, located := errors.AsType[*yamlfile.Error](err); err != nil && !located {
		err = s.document.Errorf(at, "%s: %w", yamlfile.PathString(at), err)
	}
	if s.err == nil {
		s.err = err
	}
}

// locate finds what a reference names, and rewrites it to start with "./", which kustomize never
// takes for a URL. The error is errRemote for an address that is not also a path in the tree.
func (s *scope) locate(reference *string) (name string, isDir bool, err error) {
	if name, err = repofs.Join(s.dir, *reference); err != nil {
		return "", false, fmt.Errorf("%s: %w", Label(*reference), err)
	}
	_, isDir, err = s.FS.Resolve(name)
	if errors.Is(err, fs.ErrNotExist) && remoteForm.MatchString(*reference) {
		return "", false, errRemote
	}
	if err != nil {
		return "", false, err
	}
	if _, below := repofs.Rel(s.dir, name); !below && !isDir {
		return "", false, fmt.Errorf("%s is outside the kustomization's folder; kustomize reads such a file only through a kustomization in that file's folder", name)
	}
	*reference = "./" + path.Clean(*reference)
	return name, isDir, nil
}

// A converter turns a file's content into what kustomize is given.
type converter func(file string, data []byte) ([]byte, error)

func (s *scope) file(reference *string, convert converter, at ...any) {
	if s.err != nil || *reference == "" {
		return
	}
	name, _, err := s.locate(reference)
	switch {
	case errors.Is(err, errRemote):
		err = s.remote(reference, convert, false, at)
	case err == nil:
		err = s.copy(name, convert)
	}
	s.fail(err, at)
}

func (s *scope) copy(name string, convert converter) error {
	s.used[name] = true
	if s.listOnly {
		return nil
	}
	data, err := s.FS.ReadFile(name)
	if err != nil {
		return err
	}
	keep := s.verbatim[name]
	if data, err = convert(name, data); err != nil {
		return err
	}
	if !keep {
		s.files[name] = data
	}
	return nil
}

func (s *scope) resource(reference *string, at ...any) {
	if s.err != nil {
		return
	}
	name, isDir, err := s.locate(reference)
	switch {
	case errors.Is(err, errRemote):
		err = s.remote(reference, s.objects, true, at)
	case err != nil:
	case isDir:
		var size int
		size, err = s.kustomization(name)
		s.size += size
	default:
		err = s.copy(name, s.objects)
	}
	s.fail(err, at)
}

// yamlText is for the files of settings that kustomize reads as kubectl does. It would take an
// empty first document for the whole file.
func (s *scope) yamlText(file string, data []byte) ([]byte, error) {
	documents, err := s.budget.Parse(file, data)
	if err != nil {
		return nil, err
	}
	values := make([]any, len(documents))
	for i, document := range documents {
		if values[i], err = document.Value(); err != nil {
			return nil, err
		}
		s.warnings = append(s.warnings, document.Warnings...)
	}
	return yamlfile.Encode(values...)
}

// plainText is for the files that kustomize reads as something other than YAML.
func (s *scope) plainText(file string, data []byte) ([]byte, error) {
	if err := s.budget.Spend(file, data); err != nil {
		return nil, err
	}
	return yamlfile.Text(file, data)
}

func (s *scope) objects(file string, data []byte) ([]byte, error) {
	set, err := s.readObjects(file, data)
	if err != nil {
		return nil, err
	}
	s.size += len(set.Objects)
	s.warnings = append(s.warnings, set.Warnings...)
	s.suspects = append(s.suspects, set.Suspects...)
	return s.withOrigins(set.Objects)
}

// readObjects reads a file that a kustomization lists, so every document must be an object.
func (l *loader) readObjects(file string, data []byte) (objectfile.Set, error) {
	documents, err := l.budget.Parse(file, data)
	if err != nil {
		return objectfile.Set{}, err
	}
	for _, document := range documents {
		if !document.IsEmpty() && !objectfile.IsManifest(document) {
			return objectfile.Set{}, document.Errorf(nil, "a kustomization lists this file, and the document has no apiVersion and no kind")
		}
		readAsKustomize(document)
	}
	return objectfile.Drafts(documents, nil)
}

// readAsKustomize gives an object the values that it has for kustomize, which reads YAML 1.2 and
// takes every annotation as text. It reads a JSON patch as kubectl does.
func readAsKustomize(document *yamlfile.Document) {
	document.QuoteWords()
	document.QuoteValues("metadata", "annotations")
}

func (s *scope) patchText(file string, data []byte) ([]byte, error) {
	documents, values, err := s.valuesOf(file, data)
	if err != nil {
		return nil, err
	}
	for i, value := range values {
		s.warnings = append(s.warnings, documents[i].Warnings...)
		s.suspects = append(s.suspects, objectfile.CheckPatch(documents[i], value, value))
		s.noteSecret(value)
		if operations, ok := value.([]any); ok {
			s.noteOperations(operations)
		}
	}
	return yamlfile.Encode(values...)
}

// noteOperations treats what a JSON patch writes under data as secret, since its target may be a Secret.
func (s *scope) noteOperations(operations []any) {
	for _, operation := range operations {
		fields, _ := operation.(map[string]any)
		if target, _ := fields["path"].(string); strings.HasPrefix(target, "/data") || strings.HasPrefix(target, "/stringData") {
			s.secrets = append(s.secrets, redact.Of(fields["value"])...)
		}
	}
}

func (s *scope) patch(patch *types.Patch, at ...any) {
	s.file(&patch.Path, s.patchText, yamlfile.Extend(at, "path")...)
	s.inlinePatch(&patch.Patch, yamlfile.Extend(at, "patch"))
}

func (s *scope) inlinePatch(text *string, at []any) {
	if *text == "" {
		return
	}
	warned, suspected := len(s.warnings), len(s.suspects)
	data, err := s.patchText(s.document.File, []byte(*text))
	for _, found := range [][]error{s.warnings[warned:], s.suspects[suspected:]} {
		for i := range found {
			found[i] = s.inline(found[i], at)
		}
	}
	*text = string(data)
	s.fail(s.inline(err, at), at)
}

// inline moves an error in embedded YAML to its line in the kustomization.
func (s *scope) inline(err error, at []any) error {
	if located, ok := errors.AsType[*yamlfile.Error](err); ok {
		return &yamlfile.Error{File: s.document.File, Line: s.document.Line(at...) + located.Line, Err: located.Err}
	}
	return err
}

func isInline(entry string) bool {
	return strings.Contains(strings.TrimSpace(entry), "\n") || strings.HasPrefix(entry, "{")
}

// patchOrPath handles an entry that is either. An inline patch comes out starting with "---",
// so kustomize cannot take it for a URL either.
func (s *scope) patchOrPath(entry *string, at ...any) {
	if isInline(*entry) {
		s.inlinePatch(entry, at)
	} else {
		s.file(entry, s.patchText, at...)
	}
}

func (s *scope) generator(sources *types.KvPairSources, at ...any) {
	s.size++
	s.noteLiterals(sources.LiteralSources...)
	for i := range sources.FileSources {
		s.embeddedFile(&sources.FileSources[i], yamlfile.Extend(at, "files", i)...)
	}
	for i := range sources.EnvSources {
		s.file(&sources.EnvSources[i], s.envText, yamlfile.Extend(at, "envs", i)...)
	}
	s.file(&sources.EnvSource, s.envText, yamlfile.Extend(at, "env")...)
}

// embeddedFile loads a generator's "path" or "key=path".
func (s *scope) embeddedFile(source *string, at ...any) {
	key, reference, named := strings.Cut(*source, "=")
	if !named {
		key, reference = path.Base(key), key
	}
	s.file(&reference, func(file string, data []byte) ([]byte, error) {
		s.verbatim[file] = true
		return data, cmp.Or(yamlfile.RefusePointer(file, data), s.budget.Spend(file, data))
	}, at...)
	*source = key + "=" + reference
}

func (s *scope) envText(file string, data []byte) ([]byte, error) {
	text, err := s.plainText(file, data)
	s.noteLiterals(strings.Split(string(text), "\n")...)
	return text, err
}

// noteLiterals keeps "key=value" entries out of messages: kustomize quotes them all when one is wrong.
func (s *scope) noteLiterals(entries ...string) {
	for _, entry := range entries {
		if _, value, found := strings.Cut(entry, "="); found {
			entry = value
		}
		s.secrets = append(s.secrets, strings.TrimSpace(entry))
	}
}
