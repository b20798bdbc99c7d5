// Package manifest holds what a bundle renders to: objects, hooks and a Helm release.
package manifest

import (
	chart "helm.sh/helm/v4/pkg/chart/v2"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// Object is an object and the place that defines it. Its integers are int64.
type Object struct {
	*unstructured.Unstructured
	// File is relative to the repository. For a downloaded chart it starts with the chart's name.
	File string
	// Line is zero when the object does not come from one place in File, as with a template.
	Line int
	// ChartCRD marks a CustomResourceDefinition from a chart's crds folder, which is allowed
	// even when the bundle forces a namespace.
	ChartCRD bool
}

// Position returns "file:line".
func (o Object) Position() string { return yamlfile.Position(o.File, o.Line) }

// IsCRD reports whether the object is a CustomResourceDefinition.
func (o Object) IsCRD() bool {
	return o.GroupVersionKind().GroupKind() == schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
}

// IsHook reports whether the object has Helm's hook annotation.
func (o Object) IsHook() bool {
	_, found, _ := unstructured.NestedFieldNoCopy(o.Object, "metadata", "annotations", release.HookAnnotation)
	return found
}

// Hook is an object that is created at an event in a release's life. It may have a generateName in place of a name.
type Hook struct {
	Object
	// Events are names such as "pre-install" and "test".
	Events []string
	Weight int
	// DeletePolicies is never empty: Helm's default is "before-hook-creation".
	DeletePolicies []string
}

// Release holds the parts of a Helm release record that come from rendering. Like the record, it
// holds secret values.
type Release struct {
	// Chart has its disabled dependencies removed, as Helm stores it.
	Chart *chart.Chart
	// Values are the user-supplied values: the record's Config.
	Values map[string]any
	// Manifest holds the objects after kustomize, without hooks and crds/.
	Manifest string
	// Hooks are in the same order as the hooks that were given.
	Hooks []*release.Hook
	Notes string
	// LookedUp is not stored in the record.
	LookedUp LookedUp
}

// LookedUp is what a chart's lookup calls read from Secrets.
type LookedUp struct {
	// Asked is set if the chart looked for a Secret, whether or not it found one.
	Asked  bool
	Values []string
}
