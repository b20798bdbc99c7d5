package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The admission policy lets a request of somebody else pass only if it is unchanged. So each
// field allows only the spelling that a program which reads and writes the object would give it.

// Request says who asked for something, when and why.
type Request struct {
	// By is the user's name, as the API server authenticated it. The charts' admission policy refuses any other.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	By string `json:"by,omitempty"`
	// At is when the user asked, in UTC and by that user's clock.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9-]{10}T[0-9:]{8}Z$`
	At metav1.Time `json:"at,omitzero"`
	// Reason is the user's own text.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Reason string `json:"reason,omitempty"`
}

// Action is what an operator can ask for.
//
// +kubebuilder:validation:Enum=Pause;Resume;Sync;Rollback;UndoRollback;Correct
type Action string

// The actions.
const (
	ActionPause        Action = "Pause"
	ActionResume       Action = "Resume"
	ActionSync         Action = "Sync"
	ActionRollback     Action = "Rollback"
	ActionUndoRollback Action = "UndoRollback"
	ActionCorrect      Action = "Correct"
)

// ActionRequest is the last request of its kind to a GitRepo, a Bundle or a Cluster.
//
// With a cluster, it takes effect by being listed. Without one, spec.paused, spec.forceSyncGeneration or
// spec.rollback takes effect, and the request describes that field until somebody edits the field directly.
type ActionRequest struct {
	Action  Action `json:"action"`
	Request `json:",inline"`
	// Cluster limits the request to one cluster.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Cluster string `json:"cluster,omitempty"`
	// Until is when a pause ends by itself.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9-]{10}T[0-9:]{8}Z$`
	Until *metav1.Time `json:"until,omitempty"`
	// Rollback holds the commits of a rollback.
	Rollback *Rollback `json:"rollback,omitempty"`
	// Count rises with each sync. Without a cluster it is the forceSyncGeneration that was set, and with one it is added to that.
	// +kubebuilder:validation:Minimum=1
	Count int64 `json:"count,omitempty"`
	// Correction holds the edits that a correction undoes. The last few corrections are listed side by side.
	Correction *Correction `json:"correction,omitempty"`
}

// MaxRequests is the length to which spec.requests may grow.
const MaxRequests = 500

// Hold is a pause or a rollback that is in force. Its request is empty if the spec was edited directly.
type Hold struct {
	// Kind and Name say which GitRepo, Bundle or Cluster it is on.
	Kind          string `json:"kind"`
	Name          string `json:"name"`
	ActionRequest `json:",inline"`
	// Automatic is set for a rollback that autoRollback made.
	Automatic bool `json:"automatic,omitempty"`
}
