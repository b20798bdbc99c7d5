package model

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// content is an object as the oracle sees it: the JSON of each field that is present, by field name.
type content map[string]string

// field is one place in an object that git and people may set.
type field struct {
	name string
	// path leads to the value, or to the list that holds entry. A first segment "app" is the container of that name.
	path  string
	entry string
	// values are as the server stores them. spelling, if set, says how git writes one.
	values   []string
	spelling *strings.Replacer
	// fallback is the server's default.
	fallback string
	required bool
	// scalar fields are also written by a controller.
	scalar bool
}

// kind is a kind of object. It has at most one keyed list among its fields.
type kind struct {
	name, resource, group, prefix string
	// skeleton is the part of a manifest that never changes.
	skeleton string
	fields   []field
}

const widgetDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.model.test}
spec:
  group: model.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                shape: {type: string}
                size: {type: integer, default: 3}
                tags: {type: array, items: {type: string}}
                settings: {type: object, additionalProperties: {type: string}}
                parts:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties: {name: {type: string}, count: {type: integer}, finish: {type: string, default: matt}}
`

var (
	words   = []string{`"red"`, `"green"`, `"blue"`, `""`}
	encoded = []string{`"aHVudGVyMg=="`, `"c3dvcmRmaXNo"`, `"b3BlbiBzZXNhbWU="`}
	lists   = []string{`["x"]`, `["x","y"]`, `["y","x"]`}
	marks   = slices.Concat(keys("metadata/labels", words, "tier", "team"), keys("metadata/annotations", words, "note"))
)

var kinds = []*kind{
	{name: "ConfigMap", resource: "configmaps", prefix: "config", skeleton: `{}`, fields: slices.Concat(marks, keys("data", words, "a", "b", "c"))},
	{name: "Secret", resource: "secrets", prefix: "secret", skeleton: `{}`, fields: slices.Concat(marks, keys("data", encoded, "a", "b", "c"))},
	{
		name: "Deployment", resource: "deployments", group: "apps", prefix: "deploy",
		skeleton: `{"spec":{"selector":{"matchLabels":{"app":"web"}},"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"name":"app"}]}}}}`,
		fields: slices.Concat(marks, entries("app/env", `{"name":%q,"value":"%d"}`, nil, "A", "B", "C"), []field{
			{name: "replicas", path: "spec/replicas", values: []string{"0", "1", "2", "3"}, fallback: "1", scalar: true},
			{name: "image", path: "app/image", values: []string{`"web:1"`, `"web:2"`, `"web:3"`}, required: true, scalar: true},
			{name: "args", path: "app/args", values: lists},
			{name: "cpu", path: "app/resources/requests/cpu", values: []string{`"500m"`, `"2"`}, spelling: strings.NewReplacer(`"500m"`, "0.5", `"2"`, `"2000m"`)},
			{
				name: "strategy", path: "spec/strategy", values: []string{`{"type":"Recreate"}`},
				fallback: `{"rollingUpdate":{"maxSurge":"25%","maxUnavailable":"25%"},"type":"RollingUpdate"}`,
			},
		}),
	},
	{
		name: "Service", resource: "services", prefix: "service", skeleton: `{"spec":{}}`,
		fields: slices.Concat(marks, []field{port(80), port(81), port(82),
			{name: "selector", path: "spec/selector", values: []string{`{"app":"web"}`, `{"app":"web","track":"new"}`, `{"app":"db"}`}},
			{name: "affinity", path: "spec/sessionAffinity", values: []string{`"ClientIP"`, `"None"`}, fallback: `"None"`},
		}),
	},
	{
		name: "Widget", resource: "widgets", group: "model.test", prefix: "widget", skeleton: `{"spec":{"shape":"round"}}`,
		fields: slices.Concat(marks, keys("spec/settings", words, "a", "b"),
			entries("spec/parts", `{"count":%[2]d,"finish":"matt","name":%[1]q}`, strings.NewReplacer(`"finish":"matt",`, ""), "axle", "bolt", "cog"),
			[]field{
				{name: "size", path: "spec/size", values: []string{"0", "3", "5"}, fallback: "3", scalar: true},
				{name: "tags", path: "spec/tags", values: lists},
			}),
	},
}

func keys(path string, values []string, names ...string) (fields []field) {
	for _, name := range names {
		fields = append(fields, field{name: path[strings.LastIndex(path, "/")+1:] + "." + name, path: path + "/" + name, values: values, scalar: true})
	}
	return fields
}

func entries(path, format string, spelling *strings.Replacer, names ...string) (fields []field) {
	for _, name := range names {
		fields = append(fields, field{
			name: "entry." + name, path: path, entry: name, spelling: spelling,
			values: []string{fmt.Sprintf(format, name, 1), fmt.Sprintf(format, name, 2), fmt.Sprintf(format, name, 3)},
		})
	}
	return fields
}

func port(number int) field {
	format := fmt.Sprintf(`{"name":%%q,"port":%d,"protocol":"TCP","targetPort":%%d}`, number)
	f := entries("spec/ports", format, strings.NewReplacer(`"protocol":"TCP",`, ""), fmt.Sprint("p", number))[0]
	f.required = number == 80
	return f
}

// kindOf returns the kind of an object. Each name starts with its kind's prefix.
func kindOf(name string) *kind {
	return kinds[slices.IndexFunc(kinds, func(k *kind) bool { return strings.HasPrefix(name, k.prefix) })]
}

func (k *kind) gvr() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.group, Version: "v1", Resource: k.resource}
}

func (k *kind) list() (field, bool) {
	if i := slices.IndexFunc(k.fields, func(f field) bool { return f.entry != "" }); i >= 0 {
		return k.fields[i], true
	}
	return field{}, false
}

// pointer is the field as a rule names it.
func (f field) pointer() string {
	pointer := "/" + strings.Replace(f.path, "app/", "spec/template/spec/containers/[name=app]/", 1)
	if f.entry != "" {
		pointer += "/[name=" + f.entry + "]"
	}
	return pointer
}

// locate returns the map from which the rest of the field's path leads to it.
func (f field) locate(object map[string]any) (map[string]any, []string) {
	path := strings.Split(f.path, "/")
	if path[0] != "app" {
		return object, path
	}
	containers, _, _ := unstructured.NestedFieldNoCopy(object, "spec", "template", "spec", "containers")
	return containers.([]any)[0].(map[string]any), path[1:]
}

func (f field) at(object map[string]any) any {
	root, path := f.locate(object)
	value, _, _ := unstructured.NestedFieldNoCopy(root, path...)
	return value
}

func nameOf(entry any) string { return entry.(map[string]any)["name"].(string) }

// get returns the field's JSON, or "" if it is absent.
func (f field) get(object map[string]any) string {
	value := f.at(object)
	if list, _ := value.([]any); f.entry != "" {
		value = nil
		for _, entry := range list {
			if nameOf(entry) == f.entry {
				value = entry
			}
		}
	}
	if value == nil {
		return ""
	}
	return encode(value)
}

// set gives the field a value, or removes it for "". It leaves a keyed list sorted by name.
func (f field) set(object map[string]any, text string, reversed bool) {
	value := decode(text)
	if f.entry != "" {
		list, _ := f.at(object).([]any)
		if list = slices.DeleteFunc(list, func(entry any) bool { return nameOf(entry) == f.entry }); value != nil {
			list = append(list, value)
		}
		slices.SortFunc(list, func(a, b any) int { return strings.Compare(nameOf(a), nameOf(b)) })
		if reversed {
			slices.Reverse(list)
		}
		if value = nil; len(list) > 0 {
			value = list
		}
	}
	if root, path := f.locate(object); value == nil {
		unstructured.RemoveNestedField(root, path...)
	} else if err := unstructured.SetNestedField(root, value, path...); err != nil {
		panic(err)
	}
}

// manifest builds an object as an author would write it.
func manifest(name string, c content) *unstructured.Unstructured {
	k := kindOf(name)
	object := &unstructured.Unstructured{Object: decode(k.skeleton).(map[string]any)}
	object.SetGroupVersionKind(k.gvr().GroupVersion().WithKind(k.name))
	object.SetName(name)
	for _, f := range k.fields {
		if text := c[f.name]; text != "" && f.spelling != nil {
			f.set(object.Object, f.spelling.Replace(text), false)
		} else if text != "" {
			f.set(object.Object, text, false)
		}
	}
	return object
}

// useStringData respells a Secret without changing it.
func useStringData(secret map[string]any) {
	data, ok := secret["data"].(map[string]any)
	if !ok {
		return
	}
	for key, value := range data {
		plain, _ := base64.StdEncoding.DecodeString(value.(string))
		data[key] = string(plain)
	}
	delete(secret, "data")
	secret["stringData"] = data
}

func contentOf(object *unstructured.Unstructured) content {
	c := content{}
	for _, f := range kindOf(object.GetName()).fields {
		if text := f.get(object.Object); text != "" {
			c[f.name] = text
		}
	}
	return c
}

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func decode(text string) (value any) {
	if text != "" {
		if err := kjson.Unmarshal([]byte(text), &value); err != nil {
			panic(err)
		}
	}
	return value
}
