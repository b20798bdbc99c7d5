package helm

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/bundle/manifest"
)

// Helm installs crds/ before it renders. Here a render comes first and writes nothing, so templates
// are shown the cluster as it will be once those definitions are in place.

// servedKinds returns the kind that a definition defines, in each version that it serves.
func servedKinds(crd manifest.Object) (kinds []schema.GroupVersionKind) {
	group, _, _ := unstructured.NestedString(crd.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(crd.Object, "spec", "names", "kind")
	field, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	versions, _ := field.([]any)
	for _, version := range versions {
		if fields, _ := version.(map[string]any); fields["served"] == true {
			kinds = append(kinds, schema.GroupVersionKind{Group: group, Version: fmt.Sprint(fields["name"]), Kind: kind})
		}
	}
	return kinds
}

// servedAPIs returns what the definitions add to .Capabilities.APIVersions.
func servedAPIs(crds []manifest.Object) (apis []string) {
	for _, crd := range crds {
		for _, kind := range servedKinds(crd) {
			apis = append(apis, kind.GroupVersion().String(), kind.GroupVersion().String()+"/"+kind.Kind)
		}
	}
	return apis
}

// lookupAfterCRDs is lookup, in a cluster that also has the definitions crds.
func lookupAfterCRDs(ctx context.Context, cluster *rest.Config, crds []manifest.Object, kind schema.GroupVersionKind, namespace, name string) (map[string]any, error) {
	for _, crd := range crds {
		if kinds := servedKinds(crd); slices.Contains(kinds, kind) {
			return lookupOwnKind(ctx, cluster, slices.Insert(kinds, 0, kind), namespace, name)
		}
	}
	found, err := lookup(ctx, cluster, kind, namespace, name)
	if err != nil || len(found) > 0 {
		return found, err
	}
	for _, crd := range crds {
		if crd.ChartCRD && crd.GroupVersionKind() == kind && crd.GetName() == name {
			return crd.DeepCopy().Object, nil
		}
	}
	return found, nil
}

// lookupOwnKind asks for each version of a kind in turn. If the chart has only just added the first,
// the objects exist in another, and may hold values that the chart has to keep.
func lookupOwnKind(ctx context.Context, cluster *rest.Config, versions []schema.GroupVersionKind, namespace, name string) (map[string]any, error) {
	for _, kind := range slices.Compact(versions) {
		found, err := lookup(ctx, cluster, kind, namespace, name)
		if len(found) > 0 || err != nil && !apierrors.IsNotFound(err) {
			return found, err
		}
	}
	if name != "" {
		return map[string]any{}, nil
	}
	kind := versions[0]
	return map[string]any{"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind + "List", "metadata": map[string]any{}, "items": []any{}}, nil
}
