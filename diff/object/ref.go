// Package object names Kubernetes objects, the bundles that own them, and the writes that change them.
package object

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is any Kubernetes object. Those that come from a watch are shared: never change them.
type Object = unstructured.Unstructured

// Ref names an object in one version of its API.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// ID names an object whatever version it is read in.
type ID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Kinds that get special treatment in more than one package.
var (
	CRD            = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	Namespace      = schema.GroupKind{Kind: "Namespace"}
	Secret         = schema.GroupKind{Kind: "Secret"}
	ConfigMap      = schema.GroupKind{Kind: "ConfigMap"}
	ServiceAccount = schema.GroupKind{Kind: "ServiceAccount"}
	Claim          = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Volume         = schema.GroupKind{Kind: "PersistentVolume"}
	Pod            = schema.GroupKind{Kind: "Pod"}
	Job            = schema.GroupKind{Group: "batch", Kind: "Job"}
)

// RefOf returns the reference of an object.
func RefOf(o *Object) Ref { return Ref{o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()} }

// NamespaceRef returns the reference of a Namespace.
func NamespaceRef(name string) Ref { return Ref{APIVersion: "v1", Kind: Namespace.Kind, Name: name} }

// CRDRef returns the reference of a CustomResourceDefinition.
func CRDRef(name string) Ref { return Ref{APIVersion: CRD.Group + "/v1", Kind: CRD.Kind, Name: name} }

// SecretRef returns the reference of a Secret.
func SecretRef(namespace, name string) Ref { return Ref{"v1", Secret.Kind, namespace, name} }

// GVK returns the group, version and kind.
func (r Ref) GVK() schema.GroupVersionKind { return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind) }

// Is reports whether the object is of the given kind.
func (r Ref) Is(kind schema.GroupKind) bool { return r.GVK().GroupKind() == kind }

// HoldsData reports whether deleting the object takes data or other objects with it.
func (r Ref) HoldsData() bool {
	return r.Is(CRD) || r.Is(Namespace) || r.Is(Claim) || r.Is(Volume)
}

// RunsToEnd reports whether the object is a Job or a Pod, which succeeds or fails.
func (r Ref) RunsToEnd() bool { return r.Is(Job) || r.Is(Pod) }

// NotServedError means that the server answered, and has no such kind in that version.
type NotServedError struct{ Kind schema.GroupVersionKind }

func (e *NotServedError) Error() string {
	return "the cluster does not serve " + e.Kind.Kind + " in " + e.Kind.GroupVersion().String() + "; check the apiVersion, or install its CustomResourceDefinition"
}

// ID drops the version.
func (r Ref) ID() ID { return ID{r.GVK().Group, r.Kind, r.Namespace, r.Name} }

// String gives "Deployment shop/web".
func (r Ref) String() string { return r.ID().String() }

// String gives "Deployment shop/web".
func (id ID) String() string { return id.Kind + " " + id.path() }

// FleetString gives "deployment.apps shop/web", as Fleet's messages do.
func (id ID) FleetString() string {
	return strings.ToLower(id.Kind) + "." + cmp.Or(id.Group, "v1") + " " + id.path()
}

func (id ID) path() string {
	if id.Namespace == "" {
		return id.Name
	}
	return id.Namespace + "/" + id.Name
}

// Compare orders by kind, namespace and name.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Kind, other.Kind), cmp.Compare(id.Group, other.Group),
		cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.Name, other.Name))
}

// Text returns the string at a path of map keys, or "".
func Text(object map[string]any, path ...string) string {
	text, _ := At(object, path...).(string)
	return text
}

// At returns the value at a path of map keys, without copying it, or nil.
func At(object map[string]any, path ...string) any {
	v, _, _ := unstructured.NestedFieldNoCopy(object, path...) // A path through a scalar is simply absent.
	return v
}

// Defines returns the kind that a CustomResourceDefinition defines.
func Defines(crd *Object) schema.GroupKind {
	return schema.GroupKind{Group: Text(crd.Object, "spec", "group"), Kind: Text(crd.Object, "spec", "names", "kind")}
}

// Empty returns an object that has only its name.
func (r Ref) Empty() *Object {
	object := &Object{}
	object.SetAPIVersion(r.APIVersion)
	object.SetKind(r.Kind)
	object.SetNamespace(r.Namespace)
	object.SetName(r.Name)
	return object
}
