package kube

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
)

// Decode converts an object to its Go type.
func Decode[T any](object *Object) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, fmt.Errorf("%s: %w", RefOf(object), err)
	}
	return typed, nil
}

// Encode converts a pointer to a Go type, whose apiVersion and kind are set, to an object.
func Encode(typed any) (*Object, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return &Object{Object: content}, err
}
