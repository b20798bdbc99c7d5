package v1alpha1

// DownstreamResource names a Secret or a ConfigMap in a GitRepo's namespace.
type DownstreamResource struct {
	// +kubebuilder:validation:Enum=Secret;ConfigMap
	Kind string `json:"kind"`
	// Name is the object's whole name. There are no patterns.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
}

// GrantedCopy is one of a bundle's downstreamResources. The hub keeps its content in a Secret beside the grant.
type GrantedCopy struct {
	DownstreamResource `json:",inline"`

	// Version identifies the content. It is salted with the UID of the source, and so gives no value away.
	Version string `json:"version"`
}
