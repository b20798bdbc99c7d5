package agent

import (
	"context"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
)

func newSource(repo *api.GitRepo, credentials gitsource.Credentials, charts chartsource.Access, err error) *source {
	spec := repo.Spec
	charts.URLRegex, charts.CABundle, charts.InsecureSkipTLSVerify = spec.HelmRepoURLRegex, spec.CABundle, spec.InsecureSkipTLSVerify
	charts.AllowLocal = strings.HasPrefix(spec.Repo, "file://")
	if charts.Default.KnownHosts == nil {
		charts.Default.KnownHosts = credentials.KnownHosts
	}
	return &source{repo: repo, charts: charts, err: err, remote: grant.Remote(spec, credentials)}
}

// equal reports whether polling other would be no different.
func (s *source) equal(other *source) bool {
	return s.same(other) && s.repo.Generation == other.repo.Generation && (s.err == nil) == (other.err == nil) && reflect.DeepEqual(s.remote, other.remote)
}

// secretData returns the data of a watched Secret, or false if there is none.
func secretData(ctx context.Context, view *kube.View, namespace, name string) (map[string][]byte, bool, error) {
	obj, err := view.Named(ctx, object.SecretRef(namespace, name))
	if err != nil || obj == nil {
		return nil, false, err
	}
	secret, err := kube.Decode[corev1.Secret](obj)
	if err != nil {
		return nil, false, err
	}
	return secret.Data, true, nil
}

// readSecrets reads the Secrets that a GitRepo names, which stay watched.
func readSecrets(ctx context.Context, view *kube.View, namespace string, spec api.GitRepoSpec) (grant.Secrets, error) {
	return grant.ReadSecrets(spec, namespace, true, func(name string) (map[string][]byte, bool, error) {
		return secretData(ctx, view, namespace, name)
	})
}
