package v1alpha1

// Delivery is the way by which bundles reach a cluster.
//
// +kubebuilder:validation:Enum=git;hub
type Delivery string

// The ways of delivery.
const (
	// DeliveryGit has the agent fetch the repository and its charts itself.
	DeliveryGit Delivery = "git"
	// DeliveryHub has the hub pack and serve each bundle, so that the agent needs no other route.
	DeliveryHub Delivery = "hub"
)

// Artifact is a bundle as the hub has packed it for a cluster, with what an agent would otherwise learn from the rest of the repository.
type Artifact struct {
	// Digest is that of the OCI manifest. A removal has none.
	// +kubebuilder:validation:Pattern=`^(sha256:[0-9a-f]{64})?$`
	Digest string `json:"digest,omitempty"`
	// URL is the hub's listener.
	URL string `json:"url,omitempty"`
	// CABundle holds the certificates that the listener is trusted by, as PEM.
	CABundle []byte `json:"caBundle,omitempty"`
	// Vacated lists the folders that other bundles have left. A chart that has moved from one is not installed twice.
	// +listType=atomic
	Vacated []string `json:"vacated,omitempty"`
	// Outdated names the cluster's other bundles that the commit changes or removes, and whose deployments did not show that yet.
	// An object may be moving from one of them. Each takes four bytes: the start of the SHA-256 of its name.
	Outdated []byte `json:"outdated,omitempty"`
	// Deliberate says that a removal was asked for, so that an empty repository is no reason to doubt it.
	Deliberate bool `json:"deliberate,omitempty"`
}
