package bundle

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// Scope says whether the objects of a kind have a namespace.
type Scope = func(schema.GroupVersionKind) (namespaced bool, err error)

// Place leaves r as a cluster gets it: it drops the test hooks, and gives the objects and the other hooks their
// namespaces as the function Place does. CustomResourceDefinitions among either answer before scope does.
func (r *Rendered) Place(o Options, scope Scope) error {
	r.Hooks = slices.DeleteFunc(r.Hooks, isTest)
	scope = definedFirst(r.All(), scope)
	failures := []error{Place(r.Objects, o, scope)}
	for _, hook := range r.Hooks { // One at a time, because hooks of different events may share a name.
		failures = append(failures, Place([]manifest.Object{hook.Object}, o, mayComeLater(scope)))
	}
	return errors.Join(failures...)
}

// mayComeLater takes a kind that the cluster does not serve to be namespaced. As with Helm, a hook needs its
// kind only when it runs, and an earlier hook or the chart's operator may install that.
func mayComeLater(scope Scope) Scope {
	return func(kind schema.GroupVersionKind) (bool, error) {
		namespaced, err := scope(kind)
		if errors.As(err, new(*object.NotServedError)) {
			return true, nil
		}
		return namespaced, err
	}
}

// Place gives each object its namespace, in place. A namespaced object gets o.Namespace if it has
// none, or if the namespace is forced. A cluster-scoped object loses its namespace, and is an
// error if the namespace is forced. So is an object that is defined twice.
//
// CustomResourceDefinitions among the objects answer before scope does. An error from scope is
// wrapped.
func Place(objects []manifest.Object, o Options, scope Scope) error {
	type identity struct {
		kind            schema.GroupKind
		namespace, name string
	}
	scope = definedFirst(objects, scope)
	seen := make(map[identity]manifest.Object, len(objects))
	for _, object := range objects {
		kind := object.GroupVersionKind()
		namespaced, err := scope(kind)
		if err != nil {
			return objectErrorf(object, "%w", err)
		}
		switch {
		case !namespaced && o.ForceNamespace && !object.ChartCRD:
			return objectErrorf(object, "it is cluster-scoped, and the bundle is confined to the namespace %s; use defaultNamespace in place of namespace or targetNamespace", o.Namespace)
		case !namespaced:
			object.SetNamespace("")
		case o.ForceNamespace || object.GetNamespace() == "":
			object.SetNamespace(o.Namespace)
		}
		id := identity{kind.GroupKind(), object.GetNamespace(), object.GetName()}
		if first, repeated := seen[id]; repeated {
			return objectErrorf(object, "it is also defined at %s; keep one", first.Position())
		}
		seen[id] = object
	}
	return nil
}

func objectErrorf(o manifest.Object, format string, args ...any) error {
	name := o.GetName()
	if o.GetNamespace() != "" {
		name = o.GetNamespace() + "/" + name
	}
	return yamlfile.Errorf(o.File, o.Line, "%s %s: %w", o.GetKind(), name, fmt.Errorf(format, args...))
}

// definedFirst asks otherwise only about the kinds that the objects do not define.
func definedFirst(objects []manifest.Object, otherwise Scope) Scope {
	scopes := map[schema.GroupKind]bool{}
	for _, object := range objects {
		if object.IsCRD() {
			group, _, _ := unstructured.NestedString(object.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(object.Object, "spec", "names", "kind")
			scope, _, _ := unstructured.NestedString(object.Object, "spec", "scope")
			// A definition cannot change the scope of a built-in kind.
			if defines := (schema.GroupKind{Group: group, Kind: kind}); group != "" && !slices.Contains(clusterScoped[group], kind) {
				scopes[defines] = scope != "Cluster"
			}
		}
	}
	return func(kind schema.GroupVersionKind) (bool, error) {
		if namespaced, known := scopes[kind.GroupKind()]; known {
			return namespaced, nil
		}
		return otherwise(kind)
	}
}

// OfflineScope is the scope function for Place when there is no cluster. It knows the built-in
// kinds, takes any other kind to be namespaced, and never fails.
func OfflineScope(kind schema.GroupVersionKind) (namespaced bool, err error) {
	return !slices.Contains(clusterScoped[kind.Group], kind.Kind), nil
}

var clusterScoped = map[string][]string{
	"": {"ComponentStatus", "Namespace", "Node", "PersistentVolume"},
	"admissionregistration.k8s.io": {
		"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
	},
	"apiextensions.k8s.io":         {"CustomResourceDefinition"},
	"apiregistration.k8s.io":       {"APIService"},
	"certificates.k8s.io":          {"CertificateSigningRequest", "ClusterTrustBundle"},
	"flowcontrol.apiserver.k8s.io": {"FlowSchema", "PriorityLevelConfiguration"},
	"internal.apiserver.k8s.io":    {"StorageVersion"},
	"networking.k8s.io":            {"IngressClass", "IPAddress", "ServiceCIDR"},
	"node.k8s.io":                  {"RuntimeClass"},
	"policy":                       {"PodSecurityPolicy"},
	"rbac.authorization.k8s.io":    {"ClusterRole", "ClusterRoleBinding"},
	"resource.k8s.io":              {"DeviceClass", "DeviceTaintRule", "ResourcePoolStatusRequest", "ResourceSlice"},
	"scheduling.k8s.io":            {"PriorityClass"},
	"storage.k8s.io":               {"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"},
	"storagemigration.k8s.io":      {"StorageVersionMigration"},
}
