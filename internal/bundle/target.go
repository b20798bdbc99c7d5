package bundle

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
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

// Matches reports whether the cluster meets every criterion. A target with no criterion matches
// nothing, and neither does a malformed selector. Both group criteria must hold for one group.
func (t Target) Matches(c Cluster) bool {
	if t.isEmpty() || !selects(t.ClusterSelector, c.Labels) {
		return false
	}
	if t.ClusterName != "" && t.ClusterName != c.Name && t.ClusterName != c.Labels[displayNameLabel] {
		return false
	}
	groups := c.Groups
	if len(groups) == 0 {
		groups = []Group{{}} // So that an empty group selector matches an ungrouped cluster.
	}
	return slices.ContainsFunc(groups, func(g Group) bool {
		return (t.ClusterGroup == "" || t.ClusterGroup == g.Name) && selects(t.ClusterGroupSelector, g.Labels)
	})
}

// MatchesAny reports whether any of the targets matches the cluster.
func MatchesAny(targets []Target, c Cluster) bool {
	return slices.ContainsFunc(targets, func(t Target) bool { return t.Matches(c) })
}

func (t Target) isEmpty() bool { return t == Target{Name: t.Name} }

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	if selector == nil {
		return true
	}
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && compiled.Matches(set)
}
