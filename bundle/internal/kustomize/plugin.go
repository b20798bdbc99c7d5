package kustomize

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// plugins loads the entries of generators, transformers or validators, and returns them as
// inline configurations in the order in which kustomize would run them: inline ones first.
func (s *scope) plugins(entries []string, key string) []string {
	var result []string
	for _, inline := range []bool{true, false} {
		for i, entry := range entries {
			if s.err != nil || isInline(entry) != inline {
				continue
			}
			at := []any{key, i}
			configs, err := s.pluginConfigs(entry, at)
			s.fail(err, at)
			for _, config := range configs {
				data, err := yamlfile.Encode(s.plugin(config, at)...)
				s.fail(err, at)
				result = append(result, string(data))
			}
		}
	}
	return result
}

func (s *scope) pluginConfigs(entry string, at []any) ([]manifest.Object, error) {
	if isInline(entry) {
		set, err := s.readObjects(s.document.File, []byte(entry))
		return set.Objects, s.inline(err, at)
	}
	name, isDir, err := s.locate(&entry)
	if err != nil {
		return nil, err
	}
	if isDir {
		return s.buildConfigs(name)
	}
	s.used[name] = true
	data, err := s.FS.ReadFile(name)
	if err != nil {
		return nil, err
	}
	set, err := s.readObjects(name, data)
	return set.Objects, err
}

// buildConfigs builds a kustomization whose output configures plugins. Its patches could write
// any path into them, so only the output can be checked.
func (s *scope) buildConfigs(dir string) ([]manifest.Object, error) {
	inner := newLoader(s.ctx, s.Source, nil)
	inner.budget = s.budget
	// The configurations can name files of the repository, which Files must find without a download.
	inner.Fetch = func(context.Context, string) ([]byte, error) { return nil, errRemote }
	for open, size := range s.sizes {
		if size == loading {
			inner.sizes[open] = loading
		}
	}
	size, err := inner.kustomization(dir)
	if err != nil {
		return nil, err
	}
	// A build of its own would drop configurations that are marked as local.
	const wrapper = "../wrapper"
	data, err := s.encode(types.Kustomization{
		Resources:         []string{path.Join("..", mount, dir)},
		CommonAnnotations: map[string]string{konfig.IgnoredByKustomizeAnnotation: "false"},
	})
	if err != nil {
		return nil, err
	}
	inner.files[path.Join(wrapper, konfig.DefaultKustomizationFileName())] = data
	maps.Copy(s.used, inner.used)
	s.secrets = append(s.secrets, inner.secrets...)
	s.size += size
	return inner.build(wrapper, dir)
}

// plugin loads the files that one configuration names, and returns what runs in its place.
func (s *scope) plugin(config manifest.Object, at []any) []any {
	if config.GetAPIVersion() != konfig.BuiltinPluginApiVersion || config.GetKind() == "HelmChartInflationGenerator" {
		s.fail(fmt.Errorf("%s %s would run a program; only kustomize's built-in generators and transformers are supported", config.GetAPIVersion(), config.GetKind()), at)
		return nil
	}
	fields := config.Object
	switch config.GetKind() {
	case "PatchTransformer", "PatchJson6902Transformer":
		editStrings(fields, "path", func(reference *string) { s.file(reference, s.patchText, at...) })
		editStrings(fields, "patch", func(text *string) { s.inlinePatch(text, at) })
	case "PatchStrategicMergeTransformer":
		editStrings(fields, "paths", func(entry *string) { s.patchOrPath(entry, at...) })
	case "ValueAddTransformer":
		editStrings(fields, "targetFilePath", func(reference *string) { s.file(reference, s.plainText, at...) })
	case "ReplacementTransformer":
		for _, key := range keysLike(fields, "replacements") {
			replacements, _ := fields[key].([]any)
			for _, replacement := range replacements {
				replacement, _ := replacement.(map[string]any)
				editStrings(replacement, "path", func(reference *string) { s.file(reference, s.yamlText, at...) })
			}
		}
	case "ConfigMapGenerator", "SecretGenerator":
		editStrings(fields, "literals", func(literal *string) { s.noteLiterals(*literal) })
		editStrings(fields, "files", func(source *string) { s.embeddedFile(source, at...) })
		editStrings(fields, "envs", func(reference *string) { s.file(reference, s.envText, at...) })
		editStrings(fields, "env", func(reference *string) { s.file(reference, s.envText, at...) })
	case "ImageTagTransformer":
		return s.imageTransformer(config, at)
	}
	return []any{fields}
}

// keysLike returns the keys that kustomize would read as name: it ignores case.
func keysLike(fields map[string]any, name string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(key string) bool { return !strings.EqualFold(key, name) })
}

// editStrings edits a field that holds a string or a list of strings.
func editStrings(fields map[string]any, name string, edit func(*string)) {
	edited := func(value any) any {
		if text, ok := value.(string); ok {
			edit(&text)
			return text
		}
		return value
	}
	for _, key := range keysLike(fields, name) {
		fields[key] = edited(fields[key])
		list, _ := fields[key].([]any)
		for i := range list {
			list[i] = edited(list[i])
		}
	}
}
