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

// The labels on a hub's Bundles and BundleDeployments. A name that cannot be a label's value is replaced by a digest.
const (
	RepoLabel    = "plumbline.dev/repo"
	BundleLabel  = "plumbline.dev/bundle"
	ClusterLabel = "plumbline.dev/cluster"
	// WorkspaceLabel holds the namespace of the GitRepo and the Cluster.
	WorkspaceLabel = "plumbline.dev/workspace"
)

// The labels that give a GitRepo to the hub of one shard. The first wins, and BundleDeployments get only that.
const (
	ShardLabel      = "plumbline.dev/shard"
	FleetShardLabel = "fleet.cattle.io/shard-ref"
)

// The finalizers and annotations of a GitRepo.
const (
	// AgentFinalizer and HubFinalizer keep a deleted GitRepo until its removal is under way. Whichever
	// is set first also says who serves the GitRepo.
	AgentFinalizer = "plumbline.dev/uninstall"
	HubFinalizer   = "plumbline.dev/hub"
	// FromFlagsAnnotation marks a GitRepo that only shows the flags and the status of an agent.
	// Editing or deleting it changes nothing while that agent runs, and nobody else serves it. Whoever
	// takes it over removes the mark, once somebody has applied a spec and that agent is gone.
	FromFlagsAnnotation = "plumbline.dev/from-flags"
	// FetchAnnotation makes the hub look at a GitRepo's remote at once, whenever its value changes.
	FetchAnnotation = "plumbline.dev/fetch"
	// HeldBackAnnotation marks a BundleDeployment on a hub that a rollout has yet to reach. It is not in the spec,
	// where it would outdate the agent's verdict. Its value is "Upgrade" if the agent is too old, and else "true".
	// "Removal" marks one that has had its turn in a removal, which has yet to reach others.
	HeldBackAnnotation = "plumbline.dev/held-back"
	// MissedAnnotation on a BundleDeployment holds when the hub saw the newest revision that the cluster never got.
	MissedAnnotation = "plumbline.dev/missed"
)

// AddToScheme registers these types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &GitRepo{}, &GitRepoList{}, &BundleDeployment{}, &BundleDeploymentList{},
		&Bundle{}, &BundleList{}, &Cluster{}, &ClusterList{}, &ClusterGroup{}, &ClusterGroupList{}, &ClusterRegistration{}, &ClusterRegistrationList{},
		&History{}, &HistoryList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
