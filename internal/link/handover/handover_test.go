package handover

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

func TestIsAwaited(t *testing.T) {
	const marked = "annotations: {plumbline.dev/from-flags: 'true'}, "
	wrote := func(manager, operation, field string) string {
		return "managedFields: [{manager: " + manager + ", operation: " + operation + ", fieldsV1: {'f:" + field + "': {}}}]"
	}
	for name, c := range map[string]struct {
		metadata string
		want     bool
	}{
		"only its agent wrote it":  {marked + wrote("plumbline", "Update", "spec"), false},
		"somebody labelled it":     {marked + wrote("kubectl-label", "Update", "metadata"), false},
		"somebody edited the spec": {marked + wrote("kubectl-edit", "Update", "spec"), true},
		"a bundle deploys it":      {marked + wrote("plumbline", "Apply", "spec"), true},
		"the same spec is applied": {"annotations: {plumbline.dev/from-flags: 'true', kubectl.kubernetes.io/last-applied-configuration: '{}'}", true},
		"it is being deleted":      {marked + "deletionTimestamp: '2026-01-01T00:00:00Z', " + wrote("kubectl", "Apply", "spec"), false},
		"it has no mark":           {wrote("kubectl", "Apply", "spec"), false},
	} {
		obj := &object.Object{}
		if err := yaml.Unmarshal([]byte("metadata: {"+c.metadata+"}"), &obj.Object); err != nil {
			t.Fatal(err)
		}
		if got := IsAwaited(obj); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
