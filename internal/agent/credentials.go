package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/chartsource"
	"github.com/plumbline-gitops/plumbline/internal/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

func newSource(repo *api.GitRepo, credentials gitsource.Credentials, charts chartsource.Access, err error) *source {
	spec := repo.Spec
	charts.URLRegex, charts.CABundle, charts.InsecureSkipTLSVerify = spec.HelmRepoURLRegex, spec.CABundle, spec.InsecureSkipTLSVerify
	charts.AllowLocal = strings.HasPrefix(spec.Repo, "file://")
	if charts.Default.KnownHosts == nil {
		charts.Default.KnownHosts = credentials.KnownHosts
	}
	return &source{repo: repo, charts: charts, err: err, remote: gitsource.Remote{
		URL: spec.Repo, Branch: spec.Branch, Revision: spec.Revision,
		Credentials: credentials, CABundle: spec.CABundle, InsecureSkipTLSVerify: spec.InsecureSkipTLSVerify,
	}}
}

// equal reports whether polling other would be no different.
func (s *source) equal(other *source) bool {
	return s.same(other) && s.repo.Generation == other.repo.Generation && (s.err == nil) == (other.err == nil) && reflect.DeepEqual(s.remote, other.remote)
}

// secretData returns the data of a watched Secret, or false if there is none.
func secretData(ctx context.Context, view *kube.View, namespace, name string) (map[string][]byte, bool, error) {
	object, err := view.Named(ctx, kube.SecretRef(namespace, name))
	if err != nil || object == nil {
		return nil, false, err
	}
	secret, err := kube.Decode[corev1.Secret](object)
	if err != nil {
		return nil, false, err
	}
	return secret.Data, true, nil
}

// gitCredentials reads the Secret that clientSecretName names, with Fleet's keys.
func gitCredentials(ctx context.Context, view *kube.View, namespace, name string) (gitsource.Credentials, error) {
	ref := kube.SecretRef(namespace, cmp.Or(name, "gitcredential"))
	data, found, err := secretData(ctx, view, namespace, ref.Name)
	switch {
	case err != nil:
		return gitsource.Credentials{}, err
	case !found && name != "":
		return gitsource.Credentials{}, fmt.Errorf("clientSecretName: %s does not exist", ref)
	case data["github_app_id"] != nil:
		return gitsource.Credentials{}, fmt.Errorf("%s holds GitHub App credentials, which are not supported; use a token or an SSH key", ref)
	}
	return gitsource.Credentials{
		Username: string(data["username"]), Password: string(data["password"]), Token: string(data["token"]),
		SSHKey: data["ssh-privatekey"], SSHKeyPassphrase: string(data["passphrase"]), KnownHosts: data["known_hosts"],
	}, nil
}

// chartAccess reads the Secrets that helmSecretName and helmSecretNameForPaths name.
func chartAccess(ctx context.Context, view *kube.View, namespace string, spec api.GitRepoSpec) (access chartsource.Access, err error) {
	read := func(field, name string, parse func(data map[string][]byte) error) error {
		if name == "" {
			return nil
		}
		data, found, err := secretData(ctx, view, namespace, name)
		if err == nil && !found {
			err = errors.New("it does not exist")
		} else if err == nil {
			err = parse(data)
		}
		if err != nil {
			return fmt.Errorf("%s: %s: %w", field, kube.SecretRef(namespace, name), err)
		}
		return nil
	}
	err = errors.Join(
		read("helmSecretName", spec.HelmSecretName, func(data map[string][]byte) (err error) {
			access.Default, err = chartsource.CredentialsFromSecret(data)
			return err
		}),
		read("helmSecretNameForPaths", spec.HelmSecretNameForPaths, func(data map[string][]byte) (err error) {
			access.ByPath, err = chartsource.PathCredentialsFromSecret(data)
			return err
		}))
	return access, err
}
