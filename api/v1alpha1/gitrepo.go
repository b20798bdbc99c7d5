package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// GitRepo is a git repository to deploy.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=gitrepos,categories=plumbline
// +kubebuilder:metadata:annotations="plumbline.dev/revision=6"
// +kubebuilder:printcolumn:name="Repo",type=string,JSONPath=`.status.display.repo`
// +kubebuilder:printcolumn:name="Commit",type=string,JSONPath=`.status.display.commit`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.display.readyBundleDeployments`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.display.state`
// +kubebuilder:printcolumn:name="Held",type=string,JSONPath=`.status.display.held`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.display.message`
type GitRepo struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   GitRepoSpec   `json:"spec"`
	Status GitRepoStatus `json:"status,omitzero"`
}

// GitRepoList is a list of GitRepos.
//
// +kubebuilder:object:root=true
type GitRepoList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []GitRepo `json:"items"`
}

// GitRepoSpec says where a repository is, and how its bundles are deployed.
type GitRepoSpec struct {
	// Repo is an https, ssh or file URL.
	// +kubebuilder:validation:MinLength=1
	Repo string `json:"repo"`
	// Branch is the branch to follow. The default is the remote's HEAD.
	Branch string `json:"branch,omitempty"`
	// Revision is a tag or a commit. It wins over Branch.
	Revision string `json:"revision,omitempty"`
	// Paths are glob patterns for the folders to scan. The default is the root.
	Paths []string `json:"paths,omitempty"`
	// Bundles names each bundle, and replaces Paths.
	Bundles []BundlePath `json:"bundles,omitempty"`

	// TargetNamespace forces every object into one namespace.
	TargetNamespace string `json:"targetNamespace,omitempty"`
	// ServiceAccount is an account in the agent's namespace, whose rights bound every read and write.
	ServiceAccount string `json:"serviceAccount,omitempty"`
	// Paused holds back commits, corrections and removals. Drift is still reported.
	Paused bool `json:"paused,omitempty"`
	// KeepResources leaves the objects of a removed bundle, or of the deleted GitRepo, in place.
	KeepResources bool `json:"keepResources,omitempty"`
	// DeleteNamespace allows namespaces to be pruned.
	DeleteNamespace bool `json:"deleteNamespace,omitempty"`
	// AllowEmpty lets a commit without any bundle remove everything.
	AllowEmpty bool `json:"allowEmpty,omitempty"`
	// CorrectDrift undoes drift in every bundle.
	CorrectDrift *CorrectDrift `json:"correctDrift,omitempty"`
	// ForceSyncGeneration, when raised, renders and applies every bundle again.
	ForceSyncGeneration int64 `json:"forceSyncGeneration,omitempty"`
	// Requests says who asked for what, when and why, and holds what was asked for one cluster only.
	// +kubebuilder:validation:MaxItems=500
	// +listType=atomic
	Requests []ActionRequest `json:"requests,omitempty"`

	// PollingInterval is the time between two looks at the remote. The default is the agent's.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+$`
	PollingInterval *metav1.Duration `json:"pollingInterval,omitempty"`
	// DisablePolling looks at the remote only when the agent starts or the spec changes.
	DisablePolling bool `json:"disablePolling,omitempty"`

	// ClientSecretName names a Secret with git credentials. The default is gitcredential, if it exists.
	ClientSecretName string `json:"clientSecretName,omitempty"`
	// CABundle holds further trusted certificates, as PEM.
	CABundle []byte `json:"caBundle,omitempty"`
	// InsecureSkipTLSVerify trusts any certificate.
	InsecureSkipTLSVerify bool `json:"insecureSkipTLSVerify,omitempty"`
	// Verify requires commits or tags to be signed by given keys. Any other commit changes nothing.
	Verify *Verification `json:"verify,omitempty"`

	// HelmSecretName names a Secret with credentials for charts.
	HelmSecretName string `json:"helmSecretName,omitempty"`
	// HelmSecretNameForPaths names a Secret with credentials for charts, by the bundle's folder.
	HelmSecretNameForPaths string `json:"helmSecretNameForPaths,omitempty"`
	// HelmRepoURLRegex must match the start of a URL for it to get those credentials. Empty matches none.
	HelmRepoURLRegex string `json:"helmRepoURLRegex,omitempty"`

	// DecryptionSecretName names a Secret in the agent's namespace with the age keys for files that sops has encrypted.
	// A hub neither reads nor shares it.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$`
	DecryptionSecretName string `json:"decryptionSecretName,omitempty"`

	// AllowedDownstreamResources lists the Secrets and ConfigMaps in this namespace that a fleet.yaml may have copied
	// to the clusters with downstreamResources. The default is none. The GitRepo's own credentials and keys are never copied.
	// +kubebuilder:validation:MaxItems=5000
	// +listType=atomic
	AllowedDownstreamResources []DownstreamResource `json:"allowedDownstreamResources,omitempty"`

	// Targets choose Clusters in this namespace, on a hub. The default is the ClusterGroup named default.
	// An agent without a hub deploys the repository if they are absent, or match its own description.
	// +kubebuilder:validation:MaxItems=50000
	Targets []Target `json:"targets,omitempty"`
	// Delivery is hub to have the hub pack and serve the bundles, so that agents need no route to git or to
	// charts, and get no credentials. The default is git. A Cluster can ask for hub too.
	Delivery Delivery `json:"delivery,omitempty"`
	// ShareCredentials makes the hub hand the git and Helm Secrets to the targeted agents.
	// Otherwise each agent uses Secrets of the same names in its own namespace.
	ShareCredentials bool `json:"shareCredentials,omitempty"`
	// WebhookSecret names the Secret that verifies push webhooks. The default is the hub's gitjob-webhook.
	WebhookSecret string `json:"webhookSecret,omitempty"`

	// OCIRegistrySecret is accepted for Fleet's sake, and gives a warning. The hub stores no manifests.
	OCIRegistrySecret string `json:"ociRegistrySecret,omitempty"`
	// ImageScanInterval is accepted for Fleet's sake, and gives a warning.
	ImageScanInterval string `json:"imageScanInterval,omitempty"`
	// ImageScanCommit is accepted for Fleet's sake, and gives a warning.
	ImageScanCommit map[string]string `json:"imageScanCommit,omitempty"`
}

// The API server drops an unknown key unless the client asks for strict validation, and a selector
// without its key matches every cluster. So targets and selectors keep unknown keys, and a rule
// refuses them. CEL cannot name such keys, but it counts them in size(dyn(self)).

// Target chooses clusters. All criteria that are given must hold, and a target with none matches nothing.
//
// +kubebuilder:pruning:PreserveUnknownFields
// +kubebuilder:validation:XValidation:rule="size(dyn(self)) == (has(self.name) ? 1 : 0) + (has(self.clusterName) ? 1 : 0) + (has(self.clusterSelector) ? 1 : 0) + (has(self.clusterGroup) ? 1 : 0) + (has(self.clusterGroupSelector) ? 1 : 0)",message="unknown key; a target has only name, clusterName, clusterSelector, clusterGroup and clusterGroupSelector"
type Target struct {
	// Name is for display.
	Name string `json:"name,omitempty"`
	// ClusterName is the name of a Cluster.
	ClusterName string `json:"clusterName,omitempty"`
	// ClusterSelector matches a Cluster's labels. An empty one matches every Cluster.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +kubebuilder:validation:XValidation:rule="size(dyn(self)) == (has(self.matchLabels) ? 1 : 0) + (has(self.matchExpressions) ? 1 : 0)",message="unknown key; a selector has only matchLabels and matchExpressions"
	ClusterSelector *metav1.LabelSelector `json:"clusterSelector,omitempty"`
	// ClusterGroup is the name of a ClusterGroup that holds the Cluster.
	ClusterGroup string `json:"clusterGroup,omitempty"`
	// ClusterGroupSelector matches the labels of that same group.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +kubebuilder:validation:XValidation:rule="size(dyn(self)) == (has(self.matchLabels) ? 1 : 0) + (has(self.matchExpressions) ? 1 : 0)",message="unknown key; a selector has only matchLabels and matchExpressions"
	ClusterGroupSelector *metav1.LabelSelector `json:"clusterGroupSelector,omitempty"`
}

// BundlePath names one bundle.
type BundlePath struct {
	// Base is the bundle's folder.
	Base string `json:"base,omitempty"`
	// Options is a file in the format of fleet.yaml, relative to Base.
	Options string `json:"options,omitempty"`
}

// CorrectDrift says whether drift is undone.
type CorrectDrift struct {
	// Enabled applies git again whenever an object is Modified.
	Enabled bool `json:"enabled,omitempty"`
	// Force recreates an object when only an immutable field stands in the way.
	Force bool `json:"force,omitempty"`
	// KeepFailHistory is accepted for Fleet's sake. A correction makes no release revision.
	KeepFailHistory bool `json:"keepFailHistory,omitempty"`
}

// GitRepoStatus sums up a repository.
type GitRepoStatus struct {
	// ObservedGeneration is the generation of the spec that this status is about.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Shard is that of the hub which last reported on the repository. It is empty for the main hub.
	Shard string `json:"shard,omitempty"`
	// Commit is the last commit that was handled, with or without error.
	Commit string `json:"commit,omitempty"`
	// CommitInfo describes that commit.
	CommitInfo CommitInfo `json:"commitInfo,omitzero"`
	// Error says why the repository cannot be fetched or scanned.
	Error string `json:"error,omitempty"`
	// Warnings are about the repository as a whole.
	Warnings []string `json:"warnings,omitempty"`
	// Summary counts the bundles by state.
	Summary Summary `json:"summary,omitzero"`
	// RetainedStatus lists objects of removed bundles that have not been deleted.
	RetainedStatus []RetainedStatus `json:"retainedStatus,omitempty"`
	// Heartbeats holds when the hub, shard or agent that serves the repository last wrote here. While
	// nothing changes, each writes once a minute to one of its GitRepos in the namespace.
	Heartbeats map[string]metav1.Time `json:"heartbeats,omitempty"`
	// Display holds what kubectl shows.
	Display GitRepoDisplay `json:"display,omitzero"`
	// Conditions are Ready and Fetched.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// CommitInfo describes a commit. Its text is the author's.
type CommitInfo struct {
	Author string `json:"author,omitempty"`
	// Subject is the first line of the message.
	Subject string       `json:"subject,omitempty"`
	Time    *metav1.Time `json:"time,omitempty"`
}

// GitRepoDisplay holds what kubectl shows of a GitRepo.
type GitRepoDisplay struct {
	// Repo is the repository's URL without any password or token in it.
	Repo string `json:"repo,omitempty"`
	// Commit is abbreviated.
	Commit string `json:"commit,omitempty"`
	// ReadyBundleDeployments reads ready/desired.
	ReadyBundleDeployments string `json:"readyBundleDeployments,omitempty"`
	// State is the worst state of any bundle, or GitUpdating until a scan has succeeded.
	// It is OutOfSync instead of Ready while a bundle is rolled back or held.
	State string `json:"state,omitempty"`
	// Message explains the state.
	Message string `json:"message,omitempty"`
	// Error is set when the repository or a bundle has one.
	Error bool `json:"error,omitempty"`
	// Held names the pauses and rollbacks in force, with who, when and why.
	Held string `json:"held,omitempty"`
}

// Summary counts bundle deployments by state.
type Summary struct {
	DesiredReady int `json:"desiredReady,omitempty"`
	Ready        int `json:"ready,omitempty"`
	NotReady     int `json:"notReady,omitempty"`
	WaitApplied  int `json:"waitApplied,omitempty"`
	ErrApplied   int `json:"errApplied,omitempty"`
	OutOfSync    int `json:"outOfSync,omitempty"`
	Modified     int `json:"modified,omitempty"`
	Pending      int `json:"pending,omitempty"`
	// Offline counts deployments on silent clusters, which are in no other count but DesiredReady.
	Offline int `json:"offline,omitempty"`
	// Drifted counts the deployments that have drift, whatever their state. Each is in one of the counts above too.
	Drifted int `json:"drifted,omitempty"`
	// AwaitingDependency counts those of ErrApplied that only wait for a bundle in their dependsOn.
	AwaitingDependency int `json:"awaitingDependency,omitempty"`
	// NonReadyResources shows the worst few.
	NonReadyResources []NonReadyResource `json:"nonReadyResources,omitempty"`
}

// NonReadyResource is one deployment that is not Ready, with the first of its objects and fields.
type NonReadyResource struct {
	// Name is the bundle's name.
	Name        string `json:"name"`
	Cluster     string `json:"cluster,omitempty"`
	BundleState State  `json:"bundleState"`
	// Reason says why what is wanted has not been applied, if it has not.
	Reason         WaitReason       `json:"reason,omitempty"`
	Commit         string           `json:"commit,omitempty"`
	Message        string           `json:"message,omitempty"`
	ModifiedStatus []ModifiedStatus `json:"modifiedStatus,omitempty"`
	// MoreModified counts the drifted objects that ModifiedStatus leaves out.
	MoreModified   int              `json:"moreModified,omitempty"`
	NonReadyStatus []NonReadyStatus `json:"nonReadyStatus,omitempty"`
	// Edits is the deployment's status.edits.all, for those who may read only the sums.
	Edits string `json:"edits,omitempty"`
}
