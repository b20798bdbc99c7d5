package shape

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const document = `{"components":{"schemas":{
	"Tree": {"x-kubernetes-group-version-kind":[{"group":"example.com","version":"v1","kind":"Tree"}], "properties":{
		"root":     {"allOf":[{"$ref":"#/components/schemas/Node"}]},
		"whole":    {"allOf":[{"$ref":"#/components/schemas/Node"}],"x-kubernetes-map-type":"atomic"},
		"old":      {"x-kubernetes-patch-strategy":"merge,retainKeys","x-kubernetes-patch-merge-key":"name"},
		"atomic":   {"x-kubernetes-patch-strategy":"merge","x-kubernetes-patch-merge-key":"name","x-kubernetes-list-type":"atomic"},
		"tags":     {"x-kubernetes-list-type":"set"},
		"limit":    {"nullable":true},
		"quota":    {"additionalProperties":{"type":"string"}},
		"data":     {"additionalProperties":{"type":"string","default":""}},
		"free":     {"additionalProperties":true},
		"embedded": {"x-kubernetes-embedded-resource":true}}},
	"io.k8s.api.core.v1.Leaf": {"properties":{
		"data":   {"additionalProperties":{"type":"string"}},
		"limits": {"additionalProperties":{"oneOf":[{"type":"string"},{"type":"number"}]}}}},
	"Node": {"properties":{
		"leaf":     {"$ref":"#/components/schemas/io.k8s.api.core.v1.Leaf"},
		"protocol": {"default":"TCP"},
		"children": {"items":{"$ref":"#/components/schemas/Node"},"x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["port","protocol"]}}}
}}}`

func TestFromOpenAPI(t *testing.T) {
	shapes, err := FromOpenAPI([]byte(document))
	if err != nil {
		t.Fatal(err)
	}
	tree := shapes[schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Tree"}]
	deep := tree.Field("root").Field("children").Elem().Field("children")
	leaf := tree.Field("root").Field("leaf")
	aMap, aList := map[string]any{}, []any{}
	for promise, kept := range map[string]bool{
		"a schema may contain itself":          slices.Equal(deep.Keys(), []string{"port", "protocol"}),
		"keys have defaults":                   deep.Elem().Field("protocol").Default() == "TCP",
		"one use of a schema may be atomic":    !tree.Field("whole").Merges(aMap) && tree.Field("root").Merges(aMap),
		"a patch merge key is a key":           slices.Equal(tree.Field("old").Keys(), []string{"name"}),
		"the list type beats a patch strategy": !tree.Field("atomic").Merges(aList),
		"a set merges":                         tree.Field("tags").IsSet() && tree.Field("tags").Merges(aList),
		"only maps merge without a schema":     tree.Field("unknown").Merges(aMap) && !tree.Field("unknown").Merges(aList),
		"a map of values is no struct":         tree.IsStruct() && !tree.Field("quota").IsStruct(),
		"null unsets a typed field":            tree.NullMeansUnset("root") && tree.Field("quota").NullMeansUnset("cpu"),
		"null can be a value":                  !tree.NullMeansUnset("limit") && !tree.Field("data").NullMeansUnset("a") && !tree.Field("free").NullMeansUnset("a"),
		"a built-in map of strings keeps null": !leaf.Field("data").NullMeansUnset("a") && leaf.Field("limits").NullMeansUnset("cpu"),
		"an embedded object has metadata":      tree.Field("embedded").Field("metadata").Field("finalizers").IsSet(),
	} {
		if !kept {
			t.Errorf("not true: %s", promise)
		}
	}
}

func TestFromCRDPicksTheVersion(t *testing.T) {
	crd := []byte(`{"spec":{"versions":[{"name":"v1"},{"name":"v2","schema":{"openAPIV3Schema":{"properties":{"tags":{"x-kubernetes-list-type":"set"}}}}}]}}`)
	for version, isSet := range map[string]bool{"v1": false, "v2": true} {
		s, err := FromCRD(crd, version)
		if err != nil || s.Field("tags").IsSet() != isSet || !s.Field("metadata").Field("finalizers").IsSet() {
			t.Errorf("%s: got %+v, %v", version, s, err)
		}
	}
	if _, err := FromCRD(crd, "v3"); err == nil {
		t.Error("a version that does not exist has a shape")
	}
}

func TestADocumentIsReadWhateverItsLayout(t *testing.T) {
	for _, start := range []string{`{"info":{"title":"\"components\":{\"schemas\":"},"components":{"schemas":`, `{"components": {"schemas": `} {
		shapes, err := FromOpenAPI([]byte(start + strings.TrimPrefix(document, `{"components":{"schemas":`)))
		if tree := shapes[schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Tree"}]; err != nil || !tree.Field("tags").IsSet() {
			t.Errorf("%s: the kind was not read: %v", start, err)
		}
	}
}
