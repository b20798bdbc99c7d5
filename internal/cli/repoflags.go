package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/plumbline-gitops/plumbline/agent"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/gitsource"
)

// repoFlags describe the one repository of `agent --repo`.
type repoFlags struct {
	set          *pflag.FlagSet
	name         string
	spec         api.GitRepoSpec
	correctDrift bool
	helm         helmFlags
	signers      signerFlags
	allowed      []string

	app        gitsource.GitHubApp
	appKeyFile string

	username, passwordFile, tokenFile, sshKeyFile, knownHostsFile, caFile string
}

func (r *repoFlags) addFlags(flags *pflag.FlagSet) {
	f := pflag.NewFlagSet("repository", pflag.ContinueOnError)
	f.StringVar(&r.spec.Repo, "repo", "", "https, ssh or file URL of the one repository to serve (default: serve the GitRepos in the namespace)")
	f.StringVar(&r.name, "name", "", "name of that repository, which starts the names of its bundles")
	f.StringVar(&r.spec.Branch, "branch", "", "branch to follow (default: the remote's HEAD)")
	f.StringVar(&r.spec.Revision, "revision", "", "tag or commit to deploy, instead of a branch")
	f.StringArrayVar(&r.spec.Paths, "path", nil, "folder or glob to scan for bundles; repeatable (default: the root)")
	f.StringVar(&r.spec.TargetNamespace, "target-namespace", "", "force every object into this namespace")
	f.StringVar(&r.spec.ServiceAccount, "service-account", "", "account in the agent's namespace whose rights bound every bundle")
	f.BoolVar(&r.correctDrift, "correct-drift", false, "undo drift in every bundle")
	f.BoolVar(&r.spec.KeepResources, "keep-resources", false, "leave the objects of a removed bundle in place")
	f.BoolVar(&r.spec.DeleteNamespace, "delete-namespace", false, "allow namespaces to be pruned")
	f.BoolVar(&r.spec.AllowEmpty, "allow-empty", false, "let a commit without any bundle remove everything")
	f.StringArrayVar(&r.allowed, "allow-downstream-resource", nil, "Secret/NAME or ConfigMap/NAME in the agent's namespace that downstreamResources may copy; repeatable")
	f.BoolVar(&r.spec.Paused, "paused", false, "hold back commits, corrections and removals")
	f.Int64Var(&r.spec.ForceSyncGeneration, "force-sync-generation", 0, "raise it to render and apply every bundle again")
	f.StringVar(&r.username, "git-username", "", "user name for git over HTTP")
	f.StringVar(&r.passwordFile, "git-password-file", "", "file that holds that user's password")
	f.StringVar(&r.tokenFile, "git-token-file", "", "file that holds an access token")
	f.Int64Var(&r.app.ID, "github-app-id", 0, "ID of a GitHub App that may read the repository")
	f.Int64Var(&r.app.InstallationID, "github-app-installation-id", 0, "ID of that app's installation")
	f.StringVar(&r.appKeyFile, "github-app-key-file", "", "file that holds that app's private key")
	f.StringVar(&r.sshKeyFile, "ssh-key-file", "", "file that holds a private SSH key")
	f.StringVar(&r.knownHostsFile, "known-hosts-file", "", "file of trusted SSH host keys (default: the user's known_hosts)")
	f.StringVar(&r.caFile, "ca-file", "", "file of further trusted certificates, as PEM")
	f.BoolVar(&r.spec.InsecureSkipTLSVerify, "insecure-skip-tls-verify", false, "trust any certificate of the git server")
	f.StringVar(&r.spec.DecryptionSecretName, "decryption-secret", "", "Secret in the agent's namespace with the age keys for files that sops has encrypted")
	r.signers.addFlags(f)
	r.helm.addFlags(f)
	r.set = f
	flags.AddFlagSet(f)
}

// repo returns nil without --repo.
func (r *repoFlags) repo() (_ *agent.FixedRepo, err error) {
	if r.spec.Repo == "" {
		r.set.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed && flag.Value.String() != flag.DefValue {
				err = fmt.Errorf("--%s needs --repo; a GitRepo object carries its own settings", flag.Name)
			}
		})
		return nil, err
	}
	if r.name == "" {
		return nil, errors.New("--repo needs --name, which identifies the repository's records and must not change")
	}
	if len(validation.IsDNS1123Subdomain(r.name)) > 0 {
		return nil, fmt.Errorf("--name: %q must be lower-case letters, digits, '-' and '.'", r.name)
	}
	spec := r.spec
	spec.HelmRepoURLRegex = r.helm.urlRegex
	for _, text := range r.allowed {
		kind, name, _ := strings.Cut(text, "/")
		if kind != "Secret" && kind != "ConfigMap" || len(validation.IsDNS1123Subdomain(name)) > 0 {
			return nil, fmt.Errorf("--allow-downstream-resource: %q is neither Secret/NAME nor ConfigMap/NAME", text)
		}
		spec.AllowedDownstreamResources = append(spec.AllowedDownstreamResources, api.DownstreamResource{Kind: kind, Name: name})
	}
	if r.correctDrift {
		spec.CorrectDrift = &api.CorrectDrift{Enabled: true}
	}
	if spec.CABundle, err = readIfSet("ca-file", r.caFile); err != nil {
		return nil, err
	}
	if spec.Verify, err = r.signers.verification(spec.Revision); err != nil {
		return nil, err
	}
	if given := r.appKeyFile != ""; given != (r.app.ID > 0) || given != (r.app.InstallationID > 0) {
		return nil, errors.New("a GitHub App needs all of --github-app-id, --github-app-installation-id and --github-app-key-file")
	}
	_, _, err = r.credentials()
	return &agent.FixedRepo{Name: r.name, Spec: spec, Credentials: r.credentials, Signers: r.signers.read}, err
}

func (r *repoFlags) credentials() (gitsource.Credentials, chartsource.Access, error) {
	charts, chartsErr := r.helm.access()
	password, passwordErr := readIfSet("git-password-file", r.passwordFile)
	token, tokenErr := readIfSet("git-token-file", r.tokenFile)
	key, keyErr := readIfSet("ssh-key-file", r.sshKeyFile)
	hosts, hostsErr := readIfSet("known-hosts-file", r.knownHostsFile)
	appKey, appErr := readIfSet("github-app-key-file", r.appKeyFile)
	app := r.app
	app.PrivateKey = string(appKey)
	return gitsource.Credentials{
		Username: r.username, Password: strings.TrimRight(string(password), "\r\n"), Token: strings.TrimSpace(string(token)),
		SSHKey: key, KnownHosts: hosts, GitHubApp: app,
	}, charts, errors.Join(chartsErr, passwordErr, tokenErr, keyErr, hostsErr, appErr)
}

func readIfSet(flag, file string) ([]byte, error) {
	if file == "" {
		return nil, nil
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return content, nil
}
