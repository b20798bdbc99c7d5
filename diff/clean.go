package diff

import (
	"encoding/base64"
	"fmt"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/shape"
)

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// notFromGit lists what a manifest exported from a cluster carries, and only the cluster may set.
var notFromGit = [][]string{
	{"metadata", "uid"},
	{"metadata", "resourceVersion"},
	{"metadata", "generation"},
	{"metadata", "creationTimestamp"},
	{"metadata", "deletionTimestamp"},
	{"metadata", "deletionGracePeriodSeconds"},
	{"metadata", "selfLink"},
	{"metadata", "managedFields"},
	{"metadata", "annotations", lastApplied},
	{"metadata", "annotations", "deployment.kubernetes.io/revision"},
	{"metadata", "annotations", "deprecated.daemonset.template.generation"},
	{"metadata", "annotations", object.OwnerAnnotation},
	{"metadata", "labels", object.RepoLabel},
}

// Clean returns a copy of a rendered object that holds only what git can decide.
// A custom resource keeps its status, because only its definition tells whether that is data.
// Its errors never quote a Secret's value.
func Clean(rendered *object.Object) (*object.Object, error) {
	obj := rendered.DeepCopy()
	for _, path := range notFromGit {
		unstructured.RemoveNestedField(obj.Object, path...)
	}
	if isBlank(some(obj.Object).field("status")) || object.IsBuiltInGroup(obj.GroupVersionKind().Group) {
		delete(obj.Object, "status")
	}
	for _, name := range []string{"labels", "annotations"} {
		if isBlank(some(obj.Object).field("metadata").field(name)) {
			unstructured.RemoveNestedField(obj.Object, "metadata", name)
		}
	}
	dropCAPlaceholders(obj)
	obj.Object = withAccount(object.RefOf(obj), obj.Object, oldAccountField, accountField)
	if object.RefOf(obj).Is(object.Secret) {
		if err := foldStringData(obj.Object); err != nil {
			return nil, fmt.Errorf("%s: %w", object.RefOf(obj), err)
		}
	}
	return obj, nil
}

func isBlank(v slot) bool { return v.value == nil || v.isMap() && len(v.fields()) == 0 }

// settable returns what a write can set of a cleaned object of this shape.
func settable(obj *object.Object, s *shape.Shape) slot {
	content := obj.Object
	if _, has := content["status"]; has && !s.StatusIsData() {
		content = maps.Clone(content)
		delete(content, "status")
	}
	if builtIn := s.Digest() == ""; builtIn {
		return some(withoutNulls(withoutDirectives(content, s), s))
	}
	return some(withoutNulls(content, s))
}

// foldStringData does what the server does on a write. The server keeps no stringData, so a key
// that left it could otherwise never be removed or compared.
func foldStringData(secret fields) error {
	data := fields{}
	for _, field := range []string{"data", "stringData"} {
		source := some(secret).field(field)
		if source.value != nil && !source.isMap() {
			return fmt.Errorf("%s must be a map of keys to strings", field)
		}
		for _, key := range names(source) {
			text, ok := source.field(key).value.(string)
			if !ok && source.field(key).value != nil {
				return fmt.Errorf("%s.%s must be a string; put the value in quotes", field, key)
			}
			if field == "stringData" {
				text = base64.StdEncoding.EncodeToString([]byte(text))
			} else if _, err := base64.StdEncoding.DecodeString(text); err != nil {
				return fmt.Errorf("data.%s is not base64; encode it, or move it to stringData", key)
			}
			data[key] = text
		}
	}
	delete(secret, "stringData")
	if len(data) > 0 {
		secret["data"] = data
	}
	return nil
}

// dropCAPlaceholders removes what would wipe the injected certificate on every apply. Generators write ""
// or an encoded line break. In a CRD any other word counts too, because the server would not serve the
// kind with it, and refuses to put it back in place of a certificate.
func dropCAPlaceholders(obj *object.Object) {
	ref := object.RefOf(obj)
	for _, holder := range caHolders(ref, some(obj.Object)) {
		text, _ := holder[caBundle].(string)
		plain, err := base64.StdEncoding.DecodeString(text)
		isEmpty := strings.TrimSpace(string(plain)) == ""
		isWord := ref.Is(object.CRD) && !strings.Contains(string(plain), "-----BEGIN")
		if err == nil && (isEmpty || isWord) {
			delete(holder, caBundle)
		}
	}
}

// withoutNulls drops null from declared fields, as a create does. A server-side apply would instead
// own and reset such a field, or refuse it in a custom resource. Null stays wherever it is a value.
func withoutNulls(v any, s *shape.Shape) any {
	if s == nil {
		return v
	}
	switch v := v.(type) {
	case fields:
		result := maps.Clone(v)
		for name, member := range v {
			if member == nil && s.NullMeansUnset(name) {
				delete(result, name)
			} else {
				result[name] = withoutNulls(member, s.Field(name))
			}
		}
		return result
	case []any:
		result := make([]any, len(v))
		for i, item := range v {
			result[i] = withoutNulls(item, s.Elem())
		}
		return result
	}
	return v
}
