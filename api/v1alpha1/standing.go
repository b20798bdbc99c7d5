package v1alpha1

// HoldbackAnnotation goes with HeldBackAnnotation. It says why, as JSON of a Holdback.
const HoldbackAnnotation = "plumbline.dev/held-because"

// The reasons that a Standing has besides those of the Waiting condition.
const (
	// WaitFix means that what is wanted cannot be read, rendered or applied.
	WaitFix WaitReason = "Failed"
	// WaitRollout means that the cluster's turn has not come, because of the partitions or a budget.
	WaitRollout WaitReason = "Rollout"
	// WaitWindow means that the cluster's maintenance windows are closed.
	WaitWindow WaitReason = "Window"
	// WaitValidWindow means that one of them is malformed, which closes them all.
	WaitValidWindow WaitReason = "InvalidWindow"
	// WaitTargets means that it is unknown what the cluster should get, as when a ClusterGroup is missing.
	WaitTargets WaitReason = "UnknownTarget"
	// WaitCommit means that the newest commit was rolled back.
	WaitCommit WaitReason = "RolledBack"
	// WaitOnline means that the cluster is silent, so that only its last report is known.
	WaitOnline WaitReason = "Offline"
)

// Standing says what runs on a cluster, what is wanted there, and why they differ.
type Standing struct {
	// Running is the last commit that was applied in full. It is empty before the first.
	Running string `json:"running,omitempty"`
	// Partial is set if an apply has begun since, and has not finished.
	Partial bool `json:"partial,omitempty"`
	// Wanted is the commit that should run. It equals Running if only a sync or a changed setting is due.
	// It is empty for a removal, and if it is not known.
	Wanted string `json:"wanted,omitempty"`
	// Remove is set if the bundle should not be on the cluster.
	Remove bool `json:"remove,omitempty"`
	// Reason is empty exactly when what is wanted has been applied.
	Reason WaitReason `json:"reason,omitempty"`
	// Message explains the reason. An agent leaves it out, because its Deployed condition has it.
	Message string `json:"message,omitempty"`
}

// Holdback says why a hub keeps a change from a cluster. It names no commit, so a new one costs no write.
//
// +kubebuilder:object:generate=false
type Holdback struct {
	Reason WaitReason `json:"reason"`
	// Remove is set if the change is the bundle's removal.
	Remove  bool   `json:"remove,omitempty"`
	Message string `json:"message"`
}

// Outcome says how far a revision had come when a later commit replaced it.
type Outcome string

// The outcomes.
const (
	// OutcomeDeployed means that every cluster in touch had applied it.
	OutcomeDeployed Outcome = "Deployed"
	// OutcomePartial means that only some had.
	OutcomePartial Outcome = "Partial"
	// OutcomeFailed means that none had, and that some could not.
	OutcomeFailed Outcome = "Failed"
	// OutcomeSkipped means that none had, and that none had failed.
	OutcomeSkipped Outcome = "Skipped"
	// OutcomeRolledBack means that an earlier commit had taken its place.
	OutcomeRolledBack Outcome = "RolledBack"
)
