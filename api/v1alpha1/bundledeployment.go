package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// State is the state of a bundle on a cluster.
type State string

// The states, from best to worst.
const (
	// Ready means applied, healthy and without drift.
	Ready State = "Ready"
	// NotReady means applied, with an object that is not healthy. There may be drift too.
	NotReady State = "NotReady"
	// Pending means that nothing is known yet.
	Pending State = "Pending"
	// OutOfSync means that a newer version is held back.
	OutOfSync State = "OutOfSync"
	// Modified means that applying git would change an object.
	Modified State = "Modified"
	// Offline means that the cluster is silent, so that its last verdict may no longer hold. Only a hub says it.
	Offline State = "Offline"
	// WaitApplied means that an apply is under way.
	WaitApplied State = "WaitApplied"
	// ErrApplied means that the bundle cannot be rendered, compared or applied.
	ErrApplied State = "ErrApplied"
)

// The types of conditions.
const (
	// ConditionReady is true when the state is Ready.
	ConditionReady = "Ready"
	// ConditionDeployed is true when the newest render is applied in full.
	ConditionDeployed = "Deployed"
	// ConditionInSync is true without drift, and unknown when a comparison failed.
	ConditionInSync = "InSync"
	// ConditionHealthy is true when every object is ready.
	ConditionHealthy = "Healthy"
	// ConditionWaiting is present while a deployment waits for something. Its reason is a WaitReason.
	ConditionWaiting = "Waiting"
	// ConditionFetched is true when a repository's last fetch and scan succeeded.
	ConditionFetched = "Fetched"
)

// WaitReason says what a deployment waits for. Programs decide from it, and never from the message.
type WaitReason string

// The reasons to wait.
const (
	// WaitApply means that the agent is rendering or applying, or that its turn to do so is about to come.
	WaitApply WaitReason = "Applying"
	// WaitDependency means that a bundle in dependsOn is not applied or not ready.
	WaitDependency WaitReason = "Dependency"
	// WaitObject means that a hook is running, or that an object has yet to become ready.
	WaitObject WaitReason = "Object"
	// WaitBundle means that another bundle holds one of the objects, or may want it.
	WaitBundle WaitReason = "Bundle"
	// WaitPause means that a pause holds a change back.
	WaitPause WaitReason = "Paused"
	// WaitSource means that the repository cannot be read, or does not target the cluster.
	WaitSource WaitReason = "Source"
	// WaitHub means that the hub has yet to allow a removal, or to replace an outdated grant.
	WaitHub WaitReason = "Hub"
	// WaitUpgrade means that the hub or the agent is too old for the other.
	WaitUpgrade WaitReason = "Upgrade"
)

// PruneScope says which of the objects that left a bundle its agent may delete.
type PruneScope string

// The scopes.
const (
	// PruneNothing is the zero value.
	PruneNothing PruneScope = ""
	// PruneUndoneOnly is for a rollback. It covers only what the undone commits created on the cluster.
	PruneUndoneOnly PruneScope = "UndoneOnly"
	// PruneAll is given once no other bundle on the cluster can be about to want the objects.
	PruneAll PruneScope = "All"
)

// BundleDeployment is one bundle on one cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=plumbline
// +kubebuilder:metadata:annotations="plumbline.dev/revision=6"
// +kubebuilder:printcolumn:name="Repo",type=string,JSONPath=`.spec.repo`
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Deployed",type=string,JSONPath=`.status.conditions[?(@.type=="Deployed")].status`
// +kubebuilder:printcolumn:name="In-Sync",type=string,JSONPath=`.status.conditions[?(@.type=="InSync")].status`
// +kubebuilder:printcolumn:name="Healthy",type=string,JSONPath=`.status.conditions[?(@.type=="Healthy")].status`
// +kubebuilder:printcolumn:name="Since",type=date,JSONPath=`.status.since`
// +kubebuilder:printcolumn:name="Commit",type=string,priority=1,JSONPath=`.status.commit`
// +kubebuilder:printcolumn:name="Running",type=string,priority=1,JSONPath=`.status.standing.running`
// +kubebuilder:printcolumn:name="Reason",type=string,priority=1,JSONPath=`.status.standing.reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.message`
type BundleDeployment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   BundleDeploymentSpec   `json:"spec"`
	Status BundleDeploymentStatus `json:"status,omitzero"`
}

// BundleDeploymentList is a list of BundleDeployments.
//
// +kubebuilder:object:root=true
type BundleDeploymentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []BundleDeployment `json:"items"`
}

// BundleDeploymentSpec names a bundle and a cluster.
type BundleDeploymentSpec struct {
	// Repo is the name of the GitRepo.
	Repo string `json:"repo"`
	// Bundle is the name of the bundle.
	Bundle string `json:"bundle"`
	// Cluster is the name of the cluster.
	Cluster string `json:"cluster"`
	// Grant is what a hub tells the cluster's agent. An agent's own BundleDeployments have none.
	Grant *Grant `json:"grant,omitempty"`
}

// Grant lets one cluster deploy one bundle at one commit. It holds no manifests: the agent fetches git, or the Artifact.
type Grant struct {
	// Commit is the commit to deploy.
	// +kubebuilder:validation:Pattern=`^([0-9a-f]{40})?$`
	Commit string `json:"commit"`
	// Seen is when the hub first saw that commit. It orders commits.
	Seen metav1.MicroTime `json:"seen"`
	// Version identifies all that decides what this cluster gets. A commit that leaves it alone brings no new grant.
	Version string `json:"version,omitempty"`
	// Pins fix what the bundle downloads for this cluster. The agent refuses other bytes.
	Pins []Pin `json:"pins,omitempty"`
	// Copies are the bundle's downstreamResources for this cluster. A change to one brings a new grant of the same Version.
	Copies []GrantedCopy `json:"copies,omitempty"`
	// Issued is when the grant was made. An agent never follows a grant that is older than one it has seen.
	Issued metav1.MicroTime `json:"issued"`
	// Remove tells the agent to uninstall the bundle. Nothing else does, not even deleting this object.
	Remove bool `json:"remove,omitempty"`
	// Rollback says that Commit takes the place of a later one. An object that has moved to another bundle since stays there.
	Rollback bool `json:"rollback,omitempty"`
	// Paused stops corrections and pruning.
	Paused bool `json:"paused,omitempty"`
	// MayPrune says which objects that left the bundle may be deleted. The hub raises it when the agent reports a waiting deletion.
	MayPrune PruneScope `json:"mayPrune,omitempty"`
	// HubLevel is the protocol level of the hub that wrote the grant. Absent means 1.
	HubLevel int32 `json:"hubLevel,omitempty"`
	// AgentLevel is the lowest protocol level at which an agent enforces all of the grant. Absent means 1.
	AgentLevel int32 `json:"agentLevel,omitempty"`
	// Sync is the Bundle's forceSyncGeneration.
	Sync int64 `json:"sync,omitempty"`
	// Source is the GitRepo's spec, without what only the hub needs.
	Source GitRepoSpec `json:"source"`
	// Artifact is set if the bundle is delivered through the hub. The agent then reads neither git nor any chart host.
	Artifact *Artifact `json:"artifact,omitempty"`
	// Labels are the GitRepo's.
	Labels map[string]string `json:"labels,omitempty"`
	// Cluster describes the cluster to targets and to value templates.
	Cluster ClusterDescription `json:"cluster"`
}

// ClusterDescription is what a bundle can know about a cluster.
type ClusterDescription struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// +kubebuilder:pruning:PreserveUnknownFields
	Values *runtime.RawExtension `json:"values,omitempty"`
	Groups []GroupDescription    `json:"groups,omitempty"`
}

// GroupDescription is a ClusterGroup that holds a cluster.
type GroupDescription struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
}

// BundleDeploymentStatus is the verdict on a bundle. Its lists are sorted and bounded.
type BundleDeploymentStatus struct {
	// ObservedGeneration is the generation of the spec that this status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Commit is the commit that last changed the bundle. Later commits that leave it alone do not show here.
	Commit string `json:"commit,omitempty"`
	// Pins say which charts and other downloads run.
	Pins []Pin `json:"pins,omitempty"`
	// State is the first that applies of ErrApplied, WaitApplied, NotReady, OutOfSync, Modified and Ready.
	State State `json:"state,omitempty"`
	// Message explains the state.
	Message string `json:"message,omitempty"`
	// Standing is as the agent sees it. On a hub, HoldbackAnnotation and the Bundle tell of what it has not been granted.
	Standing Standing `json:"standing,omitzero"`
	// Since is when the verdict last changed. It holds for as long as the agent is in touch.
	Since *metav1.Time `json:"since,omitempty"`
	// OfflineSince is the last contact with a silent cluster. State is then Offline, and LastState what it was before.
	OfflineSince *metav1.Time `json:"offlineSince,omitempty"`
	// LastState is the last state that a silent cluster reported.
	LastState State `json:"lastState,omitempty"`
	// Issued names the grant that this status is about. Unlike the generation, it stays when a grant is only paused or resumed.
	Issued *metav1.MicroTime `json:"issued,omitempty"`
	// Removed confirms a grant that says to remove the bundle.
	Removed bool `json:"removed,omitempty"`
	// ModifiedStatus is filled exactly when there is drift.
	ModifiedStatus []ModifiedStatus `json:"modifiedStatus,omitempty"`
	// Edits identifies that drift, so that a correction can name it.
	Edits Edits `json:"edits,omitzero"`
	// Corrections answers the last requests to correct, oldest first.
	Corrections []CorrectionResult `json:"corrections,omitempty"`
	// Hooks names the first twenty hooks that a sync of the applied commit would run.
	Hooks []string `json:"hooks,omitempty"`
	// AddedStatus lists fields that people added. They do not change the state.
	AddedStatus []ModifiedStatus `json:"addedStatus,omitempty"`
	// IgnoredStatus lists the fields that differ from git and that a rule hides.
	IgnoredStatus []IgnoredStatus `json:"ignoredStatus,omitempty"`
	// IgnoredAt is when the values in IgnoredStatus were read. They may be up to an hour
	// behind, so that a field which keeps changing does not cost a write each time.
	IgnoredAt *metav1.Time `json:"ignoredAt,omitempty"`
	// Omitted counts what ModifiedStatus, AddedStatus and IgnoredStatus leave out.
	Omitted OmittedCounts `json:"omitted,omitzero"`
	// Rules counts the entries of the bundle's diff.comparePatches. It is set while there is drift.
	Rules int `json:"rules,omitempty"`
	// Resources lists the first hundred objects. Those that need attention come first.
	Resources []ResourceStatus `json:"resources,omitempty"`
	// History lists the last commits that were applied, newest first.
	History []Revision `json:"history,omitempty"`
	// Log says what has happened to the bundle on this cluster. On a hub it holds only the newest entries, and a History the rest.
	Log Log `json:"log,omitzero"`
	// NonReadyStatus lists the objects that are not healthy.
	NonReadyStatus []NonReadyStatus `json:"nonReadyStatus,omitempty"`
	// RetainedStatus lists objects that left git and have not been deleted. They are not drift.
	RetainedStatus []RetainedStatus `json:"retainedStatus,omitempty"`
	// Warnings name unknown options, and rules that match nothing.
	Warnings []string `json:"warnings,omitempty"`
	// IncompleteState is set when a list was cut short, or a change does not show in full.
	IncompleteState bool `json:"incompleteState,omitempty"`
	// ResourceCounts counts all objects, whatever the lists show.
	ResourceCounts ResourceCounts `json:"resourceCounts,omitzero"`
	// Conditions are Ready, Deployed, InSync and Healthy, and Waiting while that is true.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ObjectReference names a deployed object.
type ObjectReference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// ResourceStatus is one object of a bundle. Its health and its drift are separate questions.
type ResourceStatus struct {
	ObjectReference `json:",inline"`

	// File defines the object, relative to the repository.
	File string `json:"file,omitempty"`
	// Health is Healthy, Progressing, Failed or Unknown. It is empty for an object that does not exist.
	Health string `json:"health,omitempty"`
	// Drift is InSync, Modified, Missing or Unknown.
	Drift string `json:"drift,omitempty"`
}

// NonReadyStatus is one object that is not healthy.
type NonReadyStatus struct {
	ObjectReference `json:",inline"`

	UID     string        `json:"uid,omitempty"`
	Summary HealthSummary `json:"summary"`
}

// HealthSummary says why an object is not healthy.
type HealthSummary struct {
	// State is in-progress or error.
	State         string   `json:"state,omitempty"`
	Error         bool     `json:"error,omitempty"`
	Transitioning bool     `json:"transitioning,omitempty"`
	Message       []string `json:"message,omitempty"`
}

// RetainedStatus is one object that left git and still exists.
type RetainedStatus struct {
	ObjectReference `json:",inline"`

	// Cluster is where the object is. It is set only in the status of a hub's GitRepo.
	Cluster string `json:"cluster,omitempty"`
	// Waiting is set when the object will be deleted or handed over without further action.
	Waiting bool `json:"waiting,omitempty"`
	// Reason says what keeps it.
	Reason string `json:"reason"`
}

// ResourceCounts counts objects.
type ResourceCounts struct {
	DesiredReady int `json:"desiredReady,omitempty"`
	Ready        int `json:"ready,omitempty"`
	NotReady     int `json:"notReady,omitempty"`
	Modified     int `json:"modified,omitempty"`
	Missing      int `json:"missing,omitempty"`
	Orphaned     int `json:"orphaned,omitempty"`
	Unknown      int `json:"unknown,omitempty"`
}
