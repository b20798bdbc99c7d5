package grant

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// Secrets holds the data of the Secrets that a GitRepo names, with Fleet's keys.
type Secrets struct {
	// URL is the repository's, with any credentials in it.
	URL       string            `json:"url"`
	Git       map[string][]byte `json:"git,omitempty"`
	Helm      map[string][]byte `json:"helm,omitempty"`
	HelmPaths map[string][]byte `json:"helmPaths,omitempty"`
	// Signers holds the public keys of spec.verify.
	Signers map[string][]byte `json:"signers,omitempty"`
	// GitUnnamed is set when Git is the default Secret, which the GitRepo did not name.
	GitUnnamed bool `json:"gitUnnamed,omitempty"`
}

// ReadSecrets collects the Secrets that spec names in a namespace. charts says whether those for charts are needed.
func ReadSecrets(spec api.GitRepoSpec, namespace string, charts bool, read func(name string) (data map[string][]byte, found bool, err error)) (Secrets, error) {
	s := Secrets{URL: spec.Repo}
	var failures []error
	get := func(field, name, fallback string) map[string][]byte {
		ref := object.SecretRef(namespace, cmp.Or(name, fallback))
		if ref.Name == "" {
			return nil
		}
		data, found, err := read(ref.Name)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %s: %w", field, ref, err))
		} else if !found && name != "" {
			failures = append(failures, fmt.Errorf("%s: %s does not exist", field, ref))
		}
		return data
	}
	if s.Git = get("clientSecretName", spec.ClientSecretName, "gitcredential"); charts {
		s.Helm, s.HelmPaths = get("helmSecretName", spec.HelmSecretName, ""), get("helmSecretNameForPaths", spec.HelmSecretNameForPaths, "")
	}
	if v := spec.Verify; v != nil {
		if v.SecretName == "" {
			failures = append(failures, errors.New("verify.secretName is missing; name a Secret that holds the trusted public keys"))
		}
		s.Signers = get("verify.secretName", v.SecretName, "")
	}
	s.GitUnnamed = s.Git != nil && spec.ClientSecretName == ""
	return s, errors.Join(failures...)
}

// Credentials returns what the Secrets hold for git and for charts.
func (s Secrets) Credentials() (git gitsource.Credentials, charts chartsource.Access, err error) {
	git = gitsource.Credentials{
		Username: string(s.Git["username"]), Password: string(s.Git["password"]), Token: string(s.Git["token"]),
		SSHKey: s.Git["ssh-privatekey"], SSHKeyPassphrase: string(s.Git["passphrase"]), KnownHosts: s.Git["known_hosts"],
		Unnamed: s.GitUnnamed,
	}
	if git.GitHubApp, err = githubApp(s.Git); err != nil {
		return git, charts, fmt.Errorf("clientSecretName: %w", err)
	}
	if s.Helm != nil {
		if charts.Default, err = chartsource.CredentialsFromSecret(s.Helm); err != nil {
			return git, charts, fmt.Errorf("helmSecretName: %w", err)
		}
	}
	if s.HelmPaths != nil {
		if charts.ByPath, err = chartsource.PathCredentialsFromSecret(s.HelmPaths); err != nil {
			return git, charts, fmt.Errorf("helmSecretNameForPaths: %w", err)
		}
	}
	return git, charts, nil
}

// githubApp reads Fleet's three keys. Without any of them it returns the zero value.
func githubApp(data map[string][]byte) (app gitsource.GitHubApp, err error) {
	const idKey, installationKey, privateKey = "github_app_id", "github_app_installation_id", "github_app_private_key"
	if len(data[idKey])+len(data[installationKey])+len(data[privateKey]) == 0 {
		return app, nil
	}
	number := func(key string) int64 {
		text, _ := yamlfile.Text(key, data[key]) // What is no text is no number.
		n, parseErr := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		if parseErr != nil || n <= 0 {
			err = cmp.Or(err, fmt.Errorf("a GitHub App needs the key %s, with a number", key))
		}
		return n
	}
	app = gitsource.GitHubApp{ID: number(idKey), InstallationID: number(installationKey), PrivateKey: string(data[privateKey])}
	if app.PrivateKey == "" {
		err = cmp.Or(err, fmt.Errorf("a GitHub App needs the key %s, with the .pem file that GitHub generated", privateKey))
	}
	return app, err
}

// Remote returns where a GitRepo's commits come from.
func Remote(spec api.GitRepoSpec, credentials gitsource.Credentials) gitsource.Remote {
	return gitsource.Remote{
		URL: spec.Repo, Branch: spec.Branch, Revision: spec.Revision,
		Credentials: credentials, CABundle: spec.CABundle, InsecureSkipTLSVerify: spec.InsecureSkipTLSVerify,
	}
}

const sharedKey = "secrets.json"

// SharedName returns the name of the Secret, in a cluster's namespace on the hub, that hands over a GitRepo's credentials.
func SharedName(repo string) string { return "shared-" + object.Digest([]byte(repo)) }

// Pack returns the data of that Secret.
func (s Secrets) Pack() map[string][]byte {
	text, _ := json.Marshal(s) // Strings and bytes always marshal.
	return map[string][]byte{sharedKey: text}
}

// Unpack reverses Pack.
func Unpack(data map[string][]byte) (s Secrets, err error) {
	if json.Unmarshal(data[sharedKey], &s) != nil || strings.TrimSpace(s.URL) == "" {
		return s, errors.New("the credentials from the hub cannot be read")
	}
	return s, nil
}
