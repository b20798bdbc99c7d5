package shape

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// openAPISchema holds the parts of an OpenAPI v3 schema that decide merging.
type openAPISchema struct {
	Type                 string                    `json:"type"`
	Ref                  string                    `json:"$ref"`
	AllOf                []openAPISchema           `json:"allOf"`
	Properties           map[string]*openAPISchema `json:"properties"`
	AdditionalProperties *schemaOrBool             `json:"additionalProperties"`
	Items                *schemaOrBool             `json:"items"`
	Default              any                       `json:"default"`
	Nullable             bool                      `json:"nullable"`
	ListType             string                    `json:"x-kubernetes-list-type"`
	ListMapKeys          []string                  `json:"x-kubernetes-list-map-keys"`
	MapType              string                    `json:"x-kubernetes-map-type"`
	PatchStrategy        string                    `json:"x-kubernetes-patch-strategy"`
	PatchMergeKey        string                    `json:"x-kubernetes-patch-merge-key"`
	Embedded             bool                      `json:"x-kubernetes-embedded-resource"`
	Open                 bool                      `json:"x-kubernetes-preserve-unknown-fields"`
	Kinds                []schema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
}

type schemaOrBool struct{ schema *openAPISchema }

func (s *schemaOrBool) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return nil
	}
	return json.Unmarshal(data, &s.schema)
}

func (s *schemaOrBool) MarshalJSON() ([]byte, error) { return json.Marshal(s.schema) }

// FromOpenAPI returns the shape of every kind in the OpenAPI v3 document of one group version.
func FromOpenAPI(document []byte) (map[schema.GroupVersionKind]*Shape, error) {
	var doc struct {
		Paths map[string]struct {
			Get struct {
				Kind schema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
			} `json:"get"`
		} `json:"paths"`
		Components struct {
			Schemas map[string]*openAPISchema `json:"schemas"`
		} `json:"components"`
	}
	if err := json.Unmarshal(document, &doc); err != nil {
		return nil, fmt.Errorf("reading OpenAPI: %w", err)
	}
	hasStatus := map[schema.GroupVersionKind]bool{}
	for path, operations := range doc.Paths {
		if strings.HasSuffix(path, "/{name}/status") {
			hasStatus[operations.Get.Kind] = true
		}
	}
	c := compiler{schemas: doc.Components.Schemas, named: map[string]*Shape{}}
	shapes := map[schema.GroupVersionKind]*Shape{}
	for name, s := range c.schemas {
		if s == nil {
			continue
		}
		for _, kind := range s.Kinds {
			shapes[kind] = withMetadata(c.resolve(name))
			if !object.IsBuiltInGroup(kind.Group) {
				shapes[kind] = asCustom(shapes[kind], s, hasStatus[kind], "")
			}
		}
	}
	return shapes, nil
}

// FromCRD returns the shape that a CustomResourceDefinition, as JSON, gives one of its versions.
func FromCRD(definition []byte, version string) (*Shape, error) {
	var crd struct {
		Spec struct {
			Versions []struct {
				Name   string `json:"name"`
				Schema struct {
					OpenAPIV3Schema *openAPISchema `json:"openAPIV3Schema"`
				} `json:"schema"`
				Subresources struct {
					Status *struct{} `json:"status"`
					Scale  struct {
						SpecReplicasPath string `json:"specReplicasPath"`
					} `json:"scale"`
				} `json:"subresources"`
			} `json:"versions"`
		} `json:"spec"`
	}
	if err := kjson.Unmarshal(definition, &crd); err != nil {
		return nil, fmt.Errorf("reading a CustomResourceDefinition: %w", err)
	}
	for _, v := range crd.Spec.Versions {
		if v.Name == version {
			source := v.Schema.OpenAPIV3Schema
			root := withMetadata(compiler{}.compile(source))
			return asCustom(root, source, v.Subresources.Status != nil, v.Subresources.Scale.SpecReplicasPath), nil
		}
	}
	return nil, fmt.Errorf("the CustomResourceDefinition has no version %q", version)
}

// asCustom returns a copy of root that describes a custom kind. scalePath is spelled like ".spec.replicas".
func asCustom(root *Shape, source *openAPISchema, statusSubresource bool, scalePath string) *Shape {
	text, _ := json.Marshal([]any{source, statusSubresource, scalePath}) // It has just been read from JSON.
	roomForStatus := source == nil || source.Open || source.Properties["status"] != nil
	kind := *root
	kind.custom = &custom{digest: object.Digest(text), statusIsData: roomForStatus && !statusSubresource}
	if scalePath != "" {
		kind.custom.scalePath = strings.Split(strings.TrimPrefix(scalePath, "."), ".")
	}
	return &kind
}

// Schemaless returns the shape of a kind that publishes no schema.
func Schemaless() *Shape { return withMetadata(nil) }

// metadata is ObjectMeta, which a CRD's schema leaves out.
var metadata = &Shape{fields: map[string]*Shape{
	"name": nil, "namespace": nil, "generateName": nil, "creationTimestamp": nil, "labels": nil, "annotations": nil,
	"finalizers":      {set: true},
	"ownerReferences": {keys: []string{"uid"}, elem: &Shape{atomic: true}},
}}

func withMetadata(s *Shape) *Shape {
	if s == nil {
		s = &Shape{}
	}
	if s.fields == nil {
		s.fields = map[string]*Shape{}
	}
	s.fields["metadata"] = metadata
	return s
}

type compiler struct {
	schemas map[string]*openAPISchema
	named   map[string]*Shape
}

// resolve compiles a named schema once. Its fields map exists before it is filled, so that
// schemas which contain themselves, such as JSONSchemaProps, share it.
func (c compiler) resolve(name string) *Shape {
	if s, ok := c.named[name]; ok {
		return s
	}
	source := c.schemas[name]
	if source == nil {
		return nil
	}
	s := &Shape{fields: map[string]*Shape{}}
	c.named[name] = s
	if strings.HasPrefix(name, "io.k8s.api.") || strings.HasPrefix(name, "io.k8s.apimachinery.") {
		defaultMapsOfStrings(source)
	}
	c.fill(s, source)
	return s
}

// defaultMapsOfStrings states what decoding into a built-in type does: null in a map of strings or
// bytes becomes the empty string. Kubernetes 1.34 publishes that for strings only, and 1.37 not at all.
func defaultMapsOfStrings(builtIn *openAPISchema) {
	for _, property := range builtIn.Properties {
		if property == nil || property.AdditionalProperties == nil {
			continue
		}
		if values := property.AdditionalProperties.schema; values != nil && values.Type == "string" {
			values.Default = ""
		}
	}
}

func (c compiler) compile(source *openAPISchema) *Shape {
	if source == nil {
		return nil
	}
	ref := source.Ref
	if len(source.AllOf) == 1 && ref == "" {
		ref = source.AllOf[0].Ref
	}
	s := &Shape{}
	if target := c.resolve(ref[strings.LastIndexByte(ref, '/')+1:]); target != nil {
		*s = *target
	}
	c.fill(s, source)
	return s
}

func (c compiler) fill(s *Shape, source *openAPISchema) {
	s.nullable, s.fallback = source.Nullable, source.Default
	if source.MapType != "" {
		s.atomic = source.MapType == "atomic"
	}
	switch merge := slices.Contains(strings.Split(source.PatchStrategy, ","), "merge"); {
	case source.ListType == "map":
		s.keys = source.ListMapKeys
	case source.ListType == "" && merge && source.PatchMergeKey != "":
		s.keys = []string{source.PatchMergeKey}
	case source.ListType == "set", source.ListType == "" && merge:
		s.set = true
	}
	for _, elem := range []*schemaOrBool{source.Items, source.AdditionalProperties} {
		if elem != nil && elem.schema != nil {
			s.elem = c.compile(elem.schema)
		}
	}
	for name, property := range source.Properties {
		if s.fields == nil {
			s.fields = make(map[string]*Shape, len(source.Properties))
		}
		s.fields[name] = c.compile(property)
	}
	if source.Embedded {
		withMetadata(s)
	}
}
