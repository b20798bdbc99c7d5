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

// reserved are the Secrets that Plumbline uses without being told to.
var reserved = []string{"gitcredential", "gitjob-webhook", "plumbline-hub-credentials", "plumbline-session-key"}

// check says why a commit may not name a resource, or returns nil. It needs no read, so a refusal does not tell whether the object exists.
func check(repo *api.GitRepo, r bundle.Resource) error {
	if r.Kind == object.Secret.Kind {
		for _, named := range credentialsOf(&repo.Spec) {
			if field, name := named[0], named[1]; name == r.Name {
				return fmt.Errorf("%s is the GitRepo's %s, and is never copied; give the clusters a Secret of their own", r, field)
			}
		}
		if slices.Contains(reserved, r.Name) {
			return fmt.Errorf("%s holds Plumbline's own credentials, and is never copied; give the clusters a Secret of their own", r)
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
