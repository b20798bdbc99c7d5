package bundle

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const displayNameLabel = "management.cattle.io/cluster-display-name"

// Target chooses clusters.
type Target struct {
	// Name is for display.
	Name                 string                `json:"name,omitempty"`
	ClusterName          string                `json:"clusterName,omitempty"`
	ClusterSelector      *metav1.LabelSelector `json:"clusterSelector,omitempty"`
	ClusterGroup         string                `json:"clusterGroup,omitempty"`
	ClusterGroupSelector *metav1.LabelSelector `json:"clusterGroupSelector,omitempty"`
}

// RolloutStrategy paces a bundle across clusters. A nil field has its default.
type RolloutStrategy struct {
	MaxUnavailable           *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	MaxUnavailablePartitions *intstr.IntOrString `json:"maxUnavailablePartitions,omitempty"`
	AutoPartitionSize        *intstr.IntOrString `json:"autoPartitionSize,omitempty"`
	AutoPartitionThreshold   *int                `json:"autoPartitionThreshold,omitempty"`
	MaxNew                   *int                `json:"maxNew,omitempty"`
	Partitions               []Partition         `json:"partitions,omitempty"`

	// MinReadySeconds is how long an updated cluster must stay available before it counts for its partition.
	// The default is 30 with Partitions or AutoRollback, and otherwise 0.
	MinReadySeconds *int32 `json:"minReadySeconds,omitempty"`
	// AutoRollback returns to the last good commit once the progress deadline has passed.
	AutoRollback bool `json:"autoRollback,omitempty"`
	// ProgressDeadlineSeconds is how long an updated cluster may take to become available. The default is 600.
	ProgressDeadlineSeconds *int32 `json:"progressDeadlineSeconds,omitempty"`
	// CountOffline makes offline clusters count as unavailable.
	CountOffline bool `json:"countOffline,omitempty"`
}

// Partition is a set of clusters that is rolled out before the next.
type Partition struct {
	Target
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

func (t Target) isEmpty() bool { return t == Target{Name: t.Name} }
