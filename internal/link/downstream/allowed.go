// Package downstream is what a hub and an agent do alike for downstreamResources: which Secrets and ConfigMaps
// a commit may name, what of them is copied, and how a copy travels from a hub to a cluster.
package downstream

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// credentialsOf returns the names of the Secrets that a GitRepo works with, by the field that names each.
func credentialsOf(spec *api.GitRepoSpec) [][2]string {
	return [][2]string{
		{"clientSecretName", spec.ClientSecretName},
		{"helmSecretName", spec.HelmSecretName},
		{"helmSecretNameForPaths", spec.HelmSecretNameForPaths},
		{"webhookSecret", spec.WebhookSecret},
		{"ociRegistrySecret", spec.OCIRegistrySecret},
		{"decryptionSecretName", spec.DecryptionSecretName},
		{"verify.secretName", ptr.Deref(spec.Verify, api.Verification{}).SecretName},
	}
}

// fieldNaming returns the field by which a GitRepo names a Secret, or "".
func fieldNaming(repo *api.GitRepo, secret string) string {
	for _, named := range credentialsOf(&repo.Spec) {
		if field, name := named[0], named[1]; name == secret {
			return field
		}
	}
	return ""
}

// NeverCopied is the refusal of a Secret that no list can allow.
func NeverCopied(r bundle.Resource, what string) error {
	return fmt.Errorf("%s is %s, and is never copied; give the clusters a Secret of their own", r, what)
}

// reserved are the Secrets that Plumbline uses without being told to.
var reserved = []string{"gitcredential", "gitjob-webhook", "plumbline-artifact-ca", "plumbline-hub-credentials", "plumbline-session-key"}

// check says why a commit may not name a resource, or returns nil. It needs no read, so a refusal does not tell whether the object exists.
func check(repo *api.GitRepo, neighbours []api.GitRepo, r bundle.Resource) error {
	if r.Kind == object.Secret.Kind {
		if field := fieldNaming(repo, r.Name); field != "" {
			return NeverCopied(r, "the GitRepo's "+field)
		}
		if slices.Contains(reserved, r.Name) {
			return NeverCopied(r, "one of Plumbline's own credentials")
		}
		var uses []string
		for i := range neighbours {
			if other := &neighbours[i]; other.Name != repo.Name && fieldNaming(other, r.Name) != "" {
				uses = append(uses, "the "+fieldNaming(other, r.Name)+" of GitRepo "+other.Name)
			}
		}
		if len(uses) > 0 {
			return NeverCopied(r, slices.Min(uses)) // The message must not change with the order of a listing.
		}
	}
	if slices.Contains(repo.Spec.AllowedDownstreamResources, api.DownstreamResource(r)) {
		return nil
	}
	if repo.Annotations[api.FromFlagsAnnotation] != "" {
		return fmt.Errorf("%s is not allowed; run the agent with --allow-downstream-resource %s/%s", r, r.Kind, r.Name)
	}
	return fmt.Errorf("%s is not allowed; add {kind: %s, name: %s} to allowedDownstreamResources of GitRepo %s", r, r.Kind, r.Name, repo.Name)
}

// isBoundToCluster reports whether a Secret's type makes it an identity or a record of the cluster that it is in.
func isBoundToCluster(kind corev1.SecretType) bool {
	return kind == corev1.SecretTypeServiceAccountToken || kind == corev1.SecretTypeBootstrapToken ||
		strings.HasPrefix(string(kind), "plumbline.dev/") || strings.HasPrefix(string(kind), "helm.sh/release")
}
