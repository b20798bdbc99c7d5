package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CorrectionsAnnotation on a hub's BundleDeployment holds, as JSON, the requests to correct it.
// It is not in the grant, where it would outdate the agent's verdict.
const CorrectionsAnnotation = "plumbline.dev/corrections"

// Edits identifies a deployment's drift by digests, which tell nothing of the values.
type Edits struct {
	// All changes whenever the drift of any object does. It is empty without drift.
	All string `json:"all,omitempty"`
	// Objects has a digest for each object in modifiedStatus, by KIND/NAMESPACE/NAME.
	Objects map[string]string `json:"objects,omitempty"`
}

// Correction asks agents to undo, once, the edits that somebody has seen.
type Correction struct {
	// ID is repeated in each agent's answer.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=32
	ID string `json:"id"`
	// +kubebuilder:validation:MaxItems=4000
	Targets []CorrectionTarget `json:"targets"`
}

// CorrectionTarget holds the edits to undo in one deployment. An object that has been edited since matches none.
type CorrectionTarget struct {
	Bundle string `json:"bundle"`
	// Cluster is empty without a hub.
	Cluster string `json:"cluster,omitempty"`
	// All and Objects hold digests from the deployment's status.edits.
	All     string   `json:"all,omitempty"`
	Objects []string `json:"objects,omitempty"`
}

// CorrectionOutcome says what became of a correction.
type CorrectionOutcome string

// The outcomes.
const (
	// CorrectionDone means that every edit which the request names is undone.
	CorrectionDone CorrectionOutcome = "Done"
	// CorrectionOutdated means that an object had changed since the request was made, and was left alone.
	CorrectionOutdated CorrectionOutcome = "Outdated"
	// CorrectionPaused means that the bundle was paused. The request does not wait for the pause to end.
	CorrectionPaused CorrectionOutcome = "Paused"
	// CorrectionExpired means that the request reached the agent too late.
	CorrectionExpired CorrectionOutcome = "Expired"
	// CorrectionFailed means that an object could not be restored. It is not tried again.
	CorrectionFailed CorrectionOutcome = "Failed"
)

// CorrectionResult is an agent's answer to a Correction.
type CorrectionResult struct {
	ID      string `json:"id"`
	Request `json:",inline"`
	// Answered is when the agent dealt with the request.
	Answered metav1.Time       `json:"answered"`
	Outcome  CorrectionOutcome `json:"outcome"`
	// Restored counts the objects that were restored.
	Restored int `json:"restored,omitempty"`
	// Message says why it failed.
	Message string `json:"message,omitempty"`
}
