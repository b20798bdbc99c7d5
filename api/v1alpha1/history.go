package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// History stores a part of what has happened to the deployments of its namespace. It has no owner,
// so that it outlives the bundle, the repository and the cluster. 'plumbline history' reads all parts together.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=histories
// +kubebuilder:metadata:annotations="plumbline.dev/revision=1"
// +kubebuilder:printcolumn:name="Repo",type=string,JSONPath=`.repo`
// +kubebuilder:printcolumn:name="Bundle",type=string,JSONPath=`.bundle`
// +kubebuilder:printcolumn:name="Holds",type=string,JSONPath=`.metadata.labels.plumbline\.dev/history`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type History struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Repo is empty for the requests to a Cluster.
	Repo string `json:"repo,omitempty"`
	// Bundle is empty for the requests to a GitRepo or a Cluster.
	Bundle string `json:"bundle,omitempty"`
	// Logs holds one log for each cluster, or a single log of requests.
	Logs []ClusterLog `json:"logs,omitempty"`
	// Seen lists the requests that were in force when the newest was entered, so that a restart enters none twice.
	Seen []SeenRequest `json:"seen,omitempty"`
}

// HistoryList is a list of Histories.
//
// +kubebuilder:object:root=true
type HistoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []History `json:"items"`
}

// ClusterLog is the log of one cluster.
type ClusterLog struct {
	// Cluster is empty for the requests to a GitRepo or a Bundle.
	Cluster string `json:"cluster,omitempty"`
	Log     `json:",inline"`
}

// Log lists what has happened, oldest first. Each topic has a bound of its own.
type Log struct {
	Entries []LogEntry `json:"entries,omitempty"`
	// Dropped holds, for each topic that has lost entries to its bound, the time of the newest that it lost.
	Dropped map[string]metav1.MicroTime `json:"dropped,omitempty"`
	// Kept is a digest of the objects that were last entered as kept, so that a restart does not enter them again.
	Kept string `json:"kept,omitempty"`
}

// LogEvent says what an entry is about.
type LogEvent string

// What an agent enters.
const (
	EventDeployed   LogEvent = "Deployed"
	EventRemoved    LogEvent = "Removed"
	EventDeleted    LogEvent = "Deleted"
	EventKept       LogEvent = "Kept"
	EventFailed     LogEvent = "Failed"
	EventRecovered  LogEvent = "Recovered"
	EventDrifted    LogEvent = "Drifted"
	EventDriftEnded LogEvent = "DriftEnded"
	EventCorrected  LogEvent = "Corrected"
)

// What is entered for a request, by the hub or agent that serves the GitRepo.
const (
	EventPaused              LogEvent = "Paused"
	EventResumed             LogEvent = "Resumed"
	EventRolledBack          LogEvent = "RolledBack"
	EventRollbackEnded       LogEvent = "RollbackEnded"
	EventSyncRequested       LogEvent = "SyncRequested"
	EventCorrectionRequested LogEvent = "CorrectionRequested"
)

// LogEntry is one thing that happened. It holds no value of any object.
type LogEntry struct {
	// Time is by the clock of the agent or hub that made the entry. No two entries of a log have the same.
	Time  metav1.MicroTime `json:"time"`
	Event LogEvent         `json:"event"`
	// Cluster is set for a request that is limited to one.
	Cluster string `json:"cluster,omitempty"`
	Commit  string `json:"commit,omitempty"`
	// Author and Subject are what the commit says of itself. Nobody has authenticated them.
	Author  string `json:"author,omitempty"`
	Subject string `json:"subject,omitempty"`
	// By is who made a request, as the API server authenticated them. It is ignored in an agent's report.
	By string `json:"by,omitempty"`
	// Reason is that user's own text.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Objects names the first objects concerned, and MoreObjects counts the others.
	Objects     []LogObject `json:"objects,omitempty"`
	MoreObjects int         `json:"moreObjects,omitempty"`
}

// LogObject is an object that an entry is about.
type LogObject struct {
	// Name reads "Kind namespace/name".
	Name string `json:"name"`
	// Note says why it was kept, or which fields drifted and which field manager wrote them.
	Note string `json:"note,omitempty"`
}

// SeenRequest identifies a request that is in the history.
type SeenRequest struct {
	Event   LogEvent `json:"event"`
	Cluster string   `json:"cluster,omitempty"`
	// Effect is a digest of what was asked for. Stamp is one of who asked and when, and is empty for a direct edit.
	Effect string `json:"effect,omitempty"`
	Stamp  string `json:"stamp,omitempty"`
	// Until is when a pause ends by itself.
	Until *metav1.Time `json:"until,omitempty"`
}
