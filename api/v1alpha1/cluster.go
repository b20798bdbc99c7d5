package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ConditionOnline is true while a cluster's agent is in touch with the hub.
const ConditionOnline = "Online"

// Cluster is a cluster that a hub manages. Its labels choose what it gets, and its agent cannot change them.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=plumbline
// +kubebuilder:metadata:annotations="plumbline.dev/revision=4"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.display.readyBundles`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.display.state`
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=`.status.agent.version`
// +kubebuilder:printcolumn:name="Held",type=string,JSONPath=`.status.display.held`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.display.message`
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ClusterSpec   `json:"spec,omitzero"`
	Status ClusterStatus `json:"status,omitzero"`
}

// ClusterList is a list of Clusters.
//
// +kubebuilder:object:root=true
type ClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Cluster `json:"items"`
}

// ClusterSpec says when a cluster may change.
type ClusterSpec struct {
	// Paused holds back every change to the cluster.
	Paused bool `json:"paused,omitempty"`
	// Requests says who asked for what, when and why.
	// +kubebuilder:validation:MaxItems=500
	// +listType=atomic
	Requests []ActionRequest `json:"requests,omitempty"`
	// Delivery is hub for a cluster that gets every bundle through the hub. Otherwise each GitRepo decides.
	Delivery Delivery `json:"delivery,omitempty"`
	// TemplateValues is what value templates see as .ClusterValues.
	// +kubebuilder:pruning:PreserveUnknownFields
	TemplateValues *runtime.RawExtension `json:"templateValues,omitempty"`
	// MaintenanceWindows, if there are any, hold back each change until one of them is open.
	// +kubebuilder:validation:MaxItems=50
	MaintenanceWindows []MaintenanceWindow `json:"maintenanceWindows,omitempty"`
}

// MaintenanceWindow is a recurring time in which a cluster may change.
type MaintenanceWindow struct {
	// Schedule is a cron expression of five fields for the times at which the window opens.
	// +kubebuilder:validation:Pattern=`^(@[a-z]+|\S+( +\S+){4})$`
	Schedule string `json:"schedule"`
	// Duration is how long it stays open.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(s|m|h))+$`
	Duration metav1.Duration `json:"duration"`
	// TimeZone is an IANA name such as Europe/Oslo. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
}

// ClusterStatus sums up a cluster.
type ClusterStatus struct {
	// ObservedGeneration is the generation of the spec that this status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Namespace holds the cluster's BundleDeployments, and the Lease that shows its last contact.
	Namespace string `json:"namespace,omitempty"`
	// Agent describes the cluster's agent.
	Agent AgentStatus `json:"agent,omitzero"`
	// Summary counts the cluster's bundles by state.
	Summary Summary `json:"summary,omitzero"`
	// Shards holds each hub's part of Summary. It is empty unless the hub of a shard has a part.
	// +listType=map
	// +listMapKey=name
	Shards []ShardSummary `json:"shards,omitempty"`
	// Display holds what kubectl shows. Its state is WaitCheckIn before the first contact.
	Display Display `json:"display,omitzero"`
	// Conditions are Ready and Online.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ShardSummary counts the bundles that one hub has given a cluster.
type ShardSummary struct {
	// Name is empty for the main hub.
	Name    string  `json:"name"`
	Summary Summary `json:"summary,omitzero"`
}

// AgentStatus describes an agent.
type AgentStatus struct {
	Version string `json:"version,omitempty"`
	// Level is the agent's protocol level. Absent means 1.
	Level int32 `json:"level,omitempty"`
	// LastSeen is set only while the agent is silent. While it is in touch, its Lease has the time.
	LastSeen *metav1.Time `json:"lastSeen,omitempty"`
}

// Display holds what kubectl shows of a sum. Ratios read ready/desired.
type Display struct {
	ReadyClusters string `json:"readyClusters,omitempty"`
	ReadyBundles  string `json:"readyBundles,omitempty"`
	// State is the worst state.
	State   string `json:"state,omitempty"`
	Message string `json:"message,omitempty"`
	// Held names the pauses and rollbacks in force, with who, when and why.
	Held string `json:"held,omitempty"`
}

// ClusterGroup names the Clusters in its namespace that match a selector.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=plumbline
// +kubebuilder:metadata:annotations="plumbline.dev/revision=3"
// +kubebuilder:printcolumn:name="Clusters",type=string,JSONPath=`.status.display.readyClusters`
// +kubebuilder:printcolumn:name="Bundles",type=string,JSONPath=`.status.display.readyBundles`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.display.state`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ClusterGroupSpec   `json:"spec,omitzero"`
	Status ClusterGroupStatus `json:"status,omitzero"`
}

// ClusterGroupList is a list of ClusterGroups.
//
// +kubebuilder:object:root=true
type ClusterGroupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterGroup `json:"items"`
}

// ClusterGroupSpec chooses clusters.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:XValidation:rule="size(dyn(self)) == (has(self.selector) ? 1 : 0)",message="unknown key; a ClusterGroup has only a selector"
type ClusterGroupSpec struct {
	// Selector matches Clusters by their labels. An absent one matches none, and an empty one all.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +kubebuilder:validation:XValidation:rule="size(dyn(self)) == (has(self.matchLabels) ? 1 : 0) + (has(self.matchExpressions) ? 1 : 0)",message="unknown key; a selector has only matchLabels and matchExpressions"
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// ClusterGroupStatus sums up a group.
type ClusterGroupStatus struct {
	// ObservedGeneration is the generation of the spec that this status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// ClusterCount is the number of clusters in the group.
	ClusterCount int `json:"clusterCount,omitempty"`
	// Summary counts the deployments on those clusters by state.
	Summary Summary `json:"summary,omitzero"`
	// Display holds what kubectl shows.
	Display Display `json:"display,omitzero"`
	// Conditions holds Ready.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
