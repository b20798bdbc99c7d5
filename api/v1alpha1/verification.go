package v1alpha1

// Verification requires a signature on what is deployed.
type Verification struct {
	// SecretName names a Secret whose values are public keys: PGP keys, SSH .pub files or allowed_signers files.
	SecretName string `json:"secretName,omitempty"`
	// Mode says what must be signed: Commit, the Tag that revision names, or TagAndCommit. The default is Commit.
	// +kubebuilder:validation:Enum=Commit;Tag;TagAndCommit
	Mode VerificationMode `json:"mode,omitempty"`
}

// VerificationMode says which git objects must be signed.
type VerificationMode string

// The modes.
const (
	VerifyCommit       VerificationMode = "Commit"
	VerifyTag          VerificationMode = "Tag"
	VerifyTagAndCommit VerificationMode = "TagAndCommit"
)
