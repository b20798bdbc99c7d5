// Package v1alpha1 holds Plumbline's custom resources. Kinds, fields and states have Fleet's names.
//
// +kubebuilder:object:generate=true
// +groupName=plumbline.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of these types.
var GroupVersion = schema.GroupVersion{Group: "plumbline.dev", Version: "v1alpha1"}

// AddToScheme registers these types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &GitRepo{}, &GitRepoList{}, &BundleDeployment{}, &BundleDeploymentList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
