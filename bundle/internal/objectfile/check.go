package objectfile

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// check finds the mistakes in one object that the API server would report without a line, or
// with a Secret's value.
type check struct {
	document *yamlfile.Document
	at       []any
	object   manifest.Object
	warnings []error
}

// named checks the fields that say which object this is.
func (c *check) named() error {
	for _, field := range paths("apiVersion", "kind", "metadata.name", "metadata.namespace") {
		if err := c.strings(c.object.Object, field, nil); err != nil {
			return err
		}
	}
	return c.identity()
}

// ErrNoString is in the error for a value that must be a string.
var ErrNoString = errors.New("must be a string")

// CheckPatch finds a value that must be a string in a patch for the object target.
func CheckPatch(document *yamlfile.Document, patch, target any) error {
	object := func(value any) manifest.Object {
		fields, _ := value.(map[string]any)
		return manifest.Object{Unstructured: &unstructured.Unstructured{Object: fields}}
	}
	c := check{document: document, object: object(patch)}
	return c.stringsOf(object(target).GroupVersionKind().GroupKind())
}

// StringFields returns the places where a kind is known to need a string. In each, "*" is every key
// and "[]" is every entry.
func StringFields(kind schema.GroupKind) [][]string {
	return slices.Concat(metadataStrings, stringFields[kind])
}

func (c *check) stringsOf(kind schema.GroupKind) error {
	for _, field := range StringFields(kind) {
		if err := c.strings(c.object.Object, field, nil); err != nil {
			return err
		}
	}
	return nil
}

func (c *check) identity() error {
	const hint = "add it, or list the file in .fleetignore if it is not a manifest"
	o := c.object
	version, err := schema.ParseGroupVersion(o.GetAPIVersion())
	switch {
	case o.GetAPIVersion() == "":
		return c.errorf(nil, "the object has no apiVersion; %s", hint)
	case err != nil:
		return c.errorf([]any{"apiVersion"}, "apiVersion %q is not of the form group/version", o.GetAPIVersion())
	case o.GetKind() == "":
		return c.errorf(nil, "the object has an apiVersion and no kind; %s", hint)
	case version.Group == "kustomize.config.k8s.io":
		return c.errorf(nil, "a %s cannot be deployed as a manifest; set kustomize.dir in fleet.yaml to its folder, or list that folder in .fleetignore", o.GetKind())
	case o.GetName() == "" && o.GetGenerateName() != "" && o.IsHook(): // Each run gets a name of its own.
	case o.GetName() == "" && o.GetGenerateName() != "":
		return c.errorf([]any{"metadata", "generateName"}, "the %s has only a generateName, so it could not be found again; give it metadata.name", o.GetKind())
	case o.GetName() == "":
		return c.errorf(nil, "the %s has no metadata.name; %s", o.GetKind(), hint)
	}
	return nil
}

func (c *check) errorf(path []any, format string, args ...any) error {
	return c.document.Errorf(yamlfile.Extend(c.at, path...), format, args...)
}

// strings requires a string at each place that pattern matches. In a pattern, "*" is every key
// and "[]" is every entry.
func (c *check) strings(value any, pattern []string, path []any) error {
	if value == nil {
		return nil
	}
	if len(pattern) == 0 {
		return c.requireString(value, path)
	}
	fields, isMap := value.(map[string]any)
	switch step := pattern[0]; step {
	case "[]":
		list, _ := value.([]any)
		for i, item := range list {
			if err := c.strings(item, pattern[1:], yamlfile.Extend(path, i)); err != nil {
				return err
			}
		}
	case "*":
		if !isMap {
			return c.errorf(path, "%s must be a mapping, not %s", yamlfile.PathString(path), yamlfile.Describe(value))
		}
		c.warnings = append(c.warnings, c.document.RespelledKeys(yamlfile.Extend(c.at, path...)...)...)
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if err := c.strings(fields[key], pattern[1:], yamlfile.Extend(path, key)); err != nil {
				return err
			}
		}
	default:
		return c.strings(fields[step], pattern[1:], yamlfile.Extend(path, step))
	}
	return nil
}

func (c *check) requireString(value any, path []any) error {
	hint := "; put the value in quotes"
	switch value.(type) {
	case string:
		return nil
	case []any, map[string]any:
		hint = `; put the value in quotes, or start it with "|"`
	}
	return c.errorf(path, "%s %w, and YAML reads it as %s%s", yamlfile.PathString(path), ErrNoString, yamlfile.Describe(value), hint)
}

var metadataStrings = paths("metadata.labels.*", "metadata.annotations.*")

var stringFields = map[schema.GroupKind][][]string{
	{Kind: "ConfigMap"}:                  paths("data.*", "binaryData.*"),
	{Kind: "Secret"}:                     paths("data.*", "stringData.*"),
	{Kind: "Service"}:                    paths("spec.selector.*"),
	{Kind: "Pod"}:                        podStrings(""),
	{Kind: "PodTemplate"}:                podStrings("template."),
	{Kind: "ReplicationController"}:      podStrings("spec.template."),
	{Group: "apps", Kind: "Deployment"}:  workloadStrings,
	{Group: "apps", Kind: "StatefulSet"}: workloadStrings,
	{Group: "apps", Kind: "DaemonSet"}:   workloadStrings,
	{Group: "apps", Kind: "ReplicaSet"}:  workloadStrings,
	{Group: "batch", Kind: "Job"}:        workloadStrings,
	{Group: "batch", Kind: "CronJob"}:    podStrings("spec.jobTemplate.spec.template."),
}

var workloadStrings = append(podStrings("spec.template."), paths("spec.selector.matchLabels.*")...)

func podStrings(prefix string) [][]string {
	result := paths(prefix+"spec.nodeSelector.*", prefix+"spec.tolerations.[].value")
	if prefix != "" {
		result = append(result, paths(prefix+"metadata.labels.*", prefix+"metadata.annotations.*")...)
	}
	for _, list := range []string{"containers", "initContainers"} {
		container := prefix + "spec." + list + ".[]."
		result = append(result, paths(container+"env.[].name", container+"env.[].value", container+"args.[]", container+"command.[]")...)
	}
	return result
}

func paths(dotted ...string) [][]string {
	result := make([][]string, len(dotted))
	for i, path := range dotted {
		result[i] = strings.Split(path, ".")
	}
	return result
}
