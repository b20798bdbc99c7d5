package feed

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func TestARowOutlivesASourceThatAnotherHasReplaced(t *testing.T) {
	old := &api.BundleDeployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "cluster", Name: "web", Labels: map[string]string{api.WorkspaceLabel: "fleet"}},
		Spec:       api.BundleDeploymentSpec{Bundle: "web", Grant: &api.Grant{}},
	}
	replacement := old.DeepCopy()
	r := newRows()
	r.swap(nil, old)
	r.swap(nil, replacement)
	r.swap(old, nil)
	if row := r.collect()["web"]; row == nil || len(row.Deployments) != 1 || row.Deployments[0] != replacement {
		t.Errorf("the row is %+v", row)
	}
	if r.swap(replacement, nil); len(r.collect()) > 0 {
		t.Error("the row outlives its last deployment")
	}
}
