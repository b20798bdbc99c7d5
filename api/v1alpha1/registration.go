package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ClusterRegistration is one invitation for one cluster to join. `plumbline cluster add` makes it.
// The join token can do nothing but set AgentKey, and the API server allows that only once.
// Tokens appear here only sealed to a key, so reading the object gives nothing away.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="plumbline.dev/revision=1"
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.spec.expires`
type ClusterRegistration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ClusterRegistrationSpec   `json:"spec"`
	Status ClusterRegistrationStatus `json:"status,omitzero"`
}

// ClusterRegistrationList is a list of ClusterRegistrations.
//
// +kubebuilder:object:root=true
type ClusterRegistrationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ClusterRegistration `json:"items"`
}

// ClusterRegistrationSpec cannot be changed, except that AgentKey can be set once.
//
// +kubebuilder:validation:XValidation:rule="self.cluster == oldSelf.cluster && self.expires == oldSelf.expires && self.inviterKey == oldSelf.inviterKey",message="a registration cannot be changed"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.agentKey) || has(self.agentKey) && self.agentKey == oldSelf.agentKey",message="the token has already been used"
type ClusterRegistrationSpec struct {
	// Cluster is the name of the Cluster, in the same namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Cluster string `json:"cluster"`
	// Expires is when the invitation is withdrawn.
	Expires metav1.Time `json:"expires"`
	// InviterKey is the X25519 public key, in hex, to which the join token is sealed.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	// +kubebuilder:validation:MaxLength=64
	InviterKey string `json:"inviterKey"`
	// AgentKey is the key to which the agent's own credentials are sealed.
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	// +kubebuilder:validation:MaxLength=64
	AgentKey string `json:"agentKey,omitempty"`
}

// ClusterRegistrationStatus holds the hub's answers.
type ClusterRegistrationStatus struct {
	// Namespace is the cluster's own namespace on the hub.
	Namespace string `json:"namespace,omitempty"`
	// JoinToken is sealed to InviterKey.
	JoinToken []byte `json:"joinToken,omitempty"`
	// AgentToken is sealed to AgentKey.
	AgentToken []byte `json:"agentToken,omitempty"`
}
