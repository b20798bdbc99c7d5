package kube

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// Decode converts an object to its Go type.
func Decode[T any](obj *object.Object) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed); err != nil {
		return nil, fmt.Errorf("%s: %w", object.RefOf(obj), err)
	}
	return typed, nil
}

// Encode converts a pointer to a Go type, whose apiVersion and kind are set, to an object.
func Encode(typed any) (*object.Object, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return &object.Object{Object: content}, err
}
