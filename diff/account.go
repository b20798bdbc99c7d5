package diff

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// A pod spec has two names for its account. The server fills each from the other, and prefers the
// new one. So a write that changes or removes only one of them is undone by the copy that stays.
const accountField, oldAccountField = "serviceAccountName", "serviceAccount"

// podSpecPath returns where a built-in kind would have its pod spec, and nil for any other kind.
func podSpecPath(ref object.Ref) []string {
	switch {
	case !slices.Contains([]string{"", "apps", "batch"}, ref.GVK().Group):
		return nil
	case ref.Kind == "Pod":
		return []string{"spec"}
	case ref.Kind == "PodTemplate":
		return []string{"template", "spec"}
	case ref.Kind == "CronJob":
		return []string{"spec", "jobTemplate", "spec", "template", "spec"}
	}
	return []string{"spec", "template", "spec"}
}

func accountOf(ref object.Ref, obj fields, field string) string {
	if path := podSpecPath(ref); path != nil {
		return object.Text(obj, append(path, field)...)
	}
	return ""
}

// withAccount returns object with its account under both names, if it has one under the name from.
func withAccount(ref object.Ref, obj fields, from, to string) fields {
	account := accountOf(ref, obj, from)
	if account == "" || accountOf(ref, obj, to) != "" {
		return obj
	}
	obj = runtime.DeepCopyJSON(obj)
	_ = unstructured.SetNestedField(obj, account, append(podSpecPath(ref), to)...) // The path was just read.
	return obj
}
