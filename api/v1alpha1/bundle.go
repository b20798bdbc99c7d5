package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Bundle is one bundle of a GitRepo on a hub, and its rollout over the clusters. The hub creates it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=plumbline
// +kubebuilder:metadata:annotations="plumbline.dev/revision=6"
// +kubebuilder:printcolumn:name="Repo",type=string,JSONPath=`.spec.repo`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.display.readyClusters`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.display.state`
// +kubebuilder:printcolumn:name="Rollout",type=string,JSONPath=`.status.rollout.phase`
// +kubebuilder:printcolumn:name="Held",type=string,JSONPath=`.status.display.held`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Waiting-For",type=string,priority=1,JSONPath=`.status.rollout.waitingFor`
type Bundle struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   BundleSpec   `json:"spec"`
	Status BundleStatus `json:"status,omitzero"`
}

// BundleList is a list of Bundles.
//
// +kubebuilder:object:root=true
type BundleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Bundle `json:"items"`
}

// BundleSpec names a bundle, and holds what an operator can ask of it. Everything else comes from git.
type BundleSpec struct {
	// Repo is the name of the GitRepo.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="repo is immutable"
	// +kubebuilder:validation:MaxLength=253
	Repo string `json:"repo"`
	// Paused holds the rollout where it is, and stops corrections.
	Paused bool `json:"paused,omitempty"`
	// ForceSyncGeneration, when raised, renders and applies the bundle again.
	// +kubebuilder:validation:Minimum=0
	ForceSyncGeneration int64 `json:"forceSyncGeneration,omitempty"`
	// Rollback deploys an earlier commit, until a new commit changes the bundle.
	Rollback *Rollback `json:"rollback,omitempty"`
	// Requests says who asked for what, when and why, and holds what was asked for one cluster only.
	// +kubebuilder:validation:MaxItems=500
	// +listType=atomic
	Requests []ActionRequest `json:"requests,omitempty"`
}

// Rollback replaces one commit of a bundle with another.
type Rollback struct {
	// From is the bundle's commit that is to be undone. The rollback holds for as long as status.commit is this.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{40}$`
	From string `json:"from"`
	// To is the commit to deploy instead.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{40}$`
	To string `json:"to"`
	// Syncs, with a To that equals From, undoes the sync with this count instead: the commit gets its earlier pins until the next sync.
	Syncs int64 `json:"syncs,omitempty"`
}

// RolloutPhase says where a rollout stands.
type RolloutPhase string

// The phases.
const (
	// Progressing means that clusters are being updated, or soon will be.
	Progressing RolloutPhase = "Progressing"
	// Held means that only a pause, a maintenance window, an offline cluster, a missing ClusterGroup,
	// a dependency or an agent that is too old is in the way.
	Held RolloutPhase = "Held"
	// Stalled means that the progress deadline has passed, that a failure has used up the budget,
	// or that the only clusters left are in no partition.
	Stalled RolloutPhase = "Stalled"
	// RollingBack and RolledBack mean that an earlier commit is being, or has been, deployed in place of the newest.
	RollingBack RolloutPhase = "RollingBack"
	RolledBack  RolloutPhase = "RolledBack"
	// Complete means that every cluster that is in touch has the commit, and is healthy.
	Complete RolloutPhase = "Complete"
	// Failed means that the bundle cannot be read at the newest commit. The clusters keep what they have.
	Failed RolloutPhase = "Failed"
)

// BundleStatus sums up a bundle over its clusters. Its size does not depend on their number.
type BundleStatus struct {
	// ObservedGeneration is the generation of the spec that this status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Shard is that of the hub which has the bundle's deployments. It is empty for the main hub.
	Shard string `json:"shard,omitempty"`
	// Moving is set while that hub takes them over from another.
	Moving bool `json:"moving,omitempty"`
	// Path is the bundle's folder in the repository.
	Path string `json:"path,omitempty"`
	// Commit is the newest commit that changed the bundle.
	Commit string `json:"commit,omitempty"`
	// Error says why the bundle cannot be read.
	Error string `json:"error,omitempty"`
	// ErrorCommit is the repository's commit while there is an Error.
	ErrorCommit string `json:"errorCommit,omitempty"`
	// Warnings are about the bundle's options.
	Warnings []string `json:"warnings,omitempty"`
	// Strategy is the bundle's last valid rolloutStrategy, as JSON. It paces the removal once fleet.yaml is gone.
	Strategy string `json:"strategy,omitempty"`
	// RolledBackContent is set during a rollback. It is a digest of what Commit would give the clusters, by which the hub
	// recognises a later commit that gives the same, even if Commit can no longer be read.
	RolledBackContent string `json:"rolledBackContent,omitempty"`
	// Rollout says how far Commit has come.
	Rollout RolloutStatus `json:"rollout,omitzero"`
	// History lists the last commits that changed the bundle, newest first.
	History []Revision `json:"history,omitempty"`
	// UnlistedPinnings holds, by commit, the pins for rollbacks to commits that History lacks.
	UnlistedPinnings map[string]*Pinning `json:"unlistedPinnings,omitempty"`
	// Summary counts the bundle's clusters by state.
	Summary Summary `json:"summary,omitzero"`
	// Undeployed names the clusters that Summary counts and that have no BundleDeployment yet.
	Undeployed []Undeployed `json:"undeployed,omitempty"`
	// Display holds what kubectl shows.
	Display Display `json:"display,omitzero"`
	// Conditions holds Ready.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// RolloutStatus says how far a commit has come.
type RolloutStatus struct {
	Phase RolloutPhase `json:"phase,omitempty"`
	// Commit is the one that clusters are being given. During a rollback it is not the bundle's newest.
	Commit string `json:"commit,omitempty"`
	// WaitingFor says what has to happen next. It is empty only when nothing has to.
	WaitingFor string `json:"waitingFor,omitempty"`
	// Clusters counts the targeted clusters, Updated those that were given Commit, and Available those of them that are healthy.
	Clusters  int `json:"clusters,omitempty"`
	Updated   int `json:"updated,omitempty"`
	Available int `json:"available,omitempty"`
	// Unapplied counts those of Updated that have not applied Commit, and Failed those of them that could not.
	Unapplied int `json:"unapplied,omitempty"`
	Failed    int `json:"failed,omitempty"`
	// Unavailable counts against MaxUnavailable.
	Unavailable    int `json:"unavailable,omitempty"`
	MaxUnavailable int `json:"maxUnavailable,omitempty"`
	// Paused counts the clusters that a pause holds back.
	Paused int `json:"paused,omitempty"`
	// Partitions lists at most fifty, around the one that is being updated.
	Partitions []PartitionStatus `json:"partitions,omitempty"`
}

// Applied counts the clusters that run the rollout's commit.
func (r RolloutStatus) Applied() int { return r.Updated - r.Unapplied }

// Applied counts the partition's clusters that run the rollout's commit.
func (p PartitionStatus) Applied() int { return p.Updated - p.Unapplied }

// PartitionStatus says how far a commit has come in one partition.
type PartitionStatus struct {
	Name           string `json:"name"`
	Clusters       int    `json:"clusters,omitempty"`
	Updated        int    `json:"updated,omitempty"`
	Unapplied      int    `json:"unapplied,omitempty"`
	Available      int    `json:"available,omitempty"`
	Unavailable    int    `json:"unavailable,omitempty"`
	Offline        int    `json:"offline,omitempty"`
	MaxUnavailable int    `json:"maxUnavailable,omitempty"`
	// Reached is set once earlier partitions no longer hold this one back.
	Reached bool `json:"reached,omitempty"`
}

// Revision is one commit that changed a bundle.
type Revision struct {
	Commit     string `json:"commit"`
	CommitInfo `json:",inline"`
	// Seen is when the hub first saw it.
	Seen metav1.MicroTime `json:"seen"`
	// Pins are what an agent deployed it with.
	Pins []Pin `json:"pins,omitempty"`
	// Pinning is what a hub resolved its downloads to.
	Pinning *Pinning `json:"pinning,omitempty"`
	// Good is set once its rollout was complete.
	Good bool `json:"good,omitempty"`
	// Removed is set if the commit took the bundle out of git.
	Removed bool `json:"removed,omitempty"`
	// Outcome is how far it had come when a later commit replaced it. It is empty for the newest, and on an agent.
	Outcome Outcome `json:"outcome,omitempty"`
	// Failure says why it was rolled back automatically.
	Failure string `json:"failure,omitempty"`
	// FailedAt is when that was decided.
	FailedAt *metav1.Time `json:"failedAt,omitempty"`
	// Rejected is set if somebody rolled it back by hand, on any cluster. No rollback then returns to it by default.
	Rejected *Request `json:"rejected,omitempty"`
}
