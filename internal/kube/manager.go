package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// UpdateStatusAs writes the status of one of Plumbline's own objects under another field manager than Manager.
func (v *View) UpdateStatusAs(ctx context.Context, manager string, obj *object.Object) error {
	ctx, cancel := context.WithTimeout(ctx, v.Timeout)
	defer cancel()
	resource, err := v.resourceOf(ctx, object.RefOf(obj))
	if err != nil {
		return err
	}
	written, err := resource.UpdateStatus(ctx, obj, metav1.UpdateOptions{FieldManager: manager})
	if err == nil {
		v.learn(written)
	}
	return err
}
