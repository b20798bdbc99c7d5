package core

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

func TestAHookMayCureOnlyAnInvalidObjectOfACustomKind(t *testing.T) {
	for apiVersion, custom := range map[string]bool{
		"v1":                           false,
		"networking.k8s.io/v1":         false,
		"apiextensions.k8s.io/v1":      false,
		"example.com/v1":               true,
		"gateway.networking.k8s.io/v1": true,
		"snapshot.storage.k8s.io/v1":   true,
	} {
		ref := object.Ref{APIVersion: apiVersion, Kind: "Thing", Name: "a"}
		invalid := apierrors.NewInvalid(ref.GVK().GroupKind(), ref.Name, nil)
		if got := HookMayCure(&diff.ObjectError{Ref: ref, Err: invalid}); got != custom {
			t.Errorf("%s: got %t", apiVersion, got)
		}
	}
}
