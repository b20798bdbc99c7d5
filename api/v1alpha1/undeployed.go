package v1alpha1

// Undeployed names clusters that a bundle targets and that have no BundleDeployment of it, all for one reason.
type Undeployed struct {
	// State is how they count in the bundle's summary: Offline or Pending.
	State   State  `json:"state"`
	Message string `json:"message,omitempty"`
	// Count is their number.
	Count int `json:"count"`
	// Clusters names the first thousand.
	Clusters []string `json:"clusters,omitempty"`
}

// WaitCheckIn is what a Cluster displays as its state before its agent's first contact.
const WaitCheckIn = "WaitCheckIn"
