package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plumbline-gitops/plumbline/agent"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/limits"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

type diffFlags struct {
	connection   connection
	cluster      clusterFlags
	helm         helmFlags
	output       format
	config       agent.Config
	limits       limits.Set
	people       []string
	name         string
	spec         api.GitRepoSpec
	correctDrift bool
	additions    bool
}

func newDiffCommand() *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff [DIR]",
		Short: "Show what the agent would do if a working tree were committed",
		Long: `Diff renders the repository whose root is DIR, and plans as the agent does, from the agent's records
and with dry runs. It writes nothing. DIR defaults to the root of the git repository that you are in.

The repository's settings, and the cluster's name, labels and values, are those that the agent goes by,
also under a hub. Flags override them.

The exit status is 0 for no change, 1 for changes and 2 for an error. Secret values are hidden.`,
		Example: `  plumbline diff
  plumbline diff ~/src/shop --name shop -o json
  plumbline diff --context edge-1 --cluster-label env=prod`,
		Annotations: map[string]string{comparesAnnotation: "true"},
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("diff takes one folder, the repository's root; see 'plumbline diff --help'")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				args = []string{gitRoot()}
			}
			r, err := f.preview(cmd, args[0])
			if err != nil {
				return err
			}
			if out := cmd.OutOrStdout(); f.output.forPrograms() {
				err = f.output.encode(out, r)
			} else {
				err = r.print(out, f.additions)
			}
			return cmp.Or(err, r.verdict())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.name, "name", "", "name of the repository (default: the only one in the namespace)")
	f.output.addFlag(cmd, "text")
	flags.BoolVar(&f.additions, "additions", false, "also show the fields that people added, which are not drift")
	f.connection.addFlags(flags)
	flags.StringArrayVar(&f.spec.Paths, "path", nil, "folder or glob to scan for bundles, in place of the GitRepo's; repeatable")
	flags.StringVar(&f.spec.TargetNamespace, "target-namespace", "", "force every object into this namespace")
	flags.StringVar(&f.spec.ServiceAccount, "service-account", "", "account in the agent's namespace whose rights bound every bundle")
	flags.StringVar(&f.spec.DecryptionSecretName, "decryption-secret", "", "Secret in the agent's namespace with the age keys for files that sops has encrypted")
	flags.BoolVar(&f.correctDrift, "correct-drift", false, "undo drift in every bundle")
	flags.BoolVar(&f.spec.KeepResources, "keep-resources", false, "leave the objects of a removed bundle in place")
	flags.BoolVar(&f.spec.DeleteNamespace, "delete-namespace", false, "allow namespaces to be pruned")
	flags.BoolVar(&f.spec.AllowEmpty, "allow-empty", false, "let a tree without any bundle remove everything")
	flags.Int64Var(&f.spec.ForceSyncGeneration, "force-sync-generation", 0, "raise it to see what a sync would do")
	flags.StringArrayVar(&f.people, "person-manager", diff.DefaultPeople, "glob for the field managers that are people; repeatable")
	flags.StringArrayVar(&f.config.AllowedNamespaces, "allowed-namespace", nil, "namespace that the agent is confined to; repeatable")
	flags.BoolVar(&f.config.RequireServiceAccount, "require-service-account", false, "refuse bundles as an agent with this flag does")
	flags.StringVar(&f.config.CacheDir, "cache-dir", "", "folder for downloads, which may be emptied at any time (default: in the user's cache folder)")
	f.cluster.addFlags(flags)
	f.helm.addFlags(flags)
	f.limits.AddRenderFlags(flags)
	return cmd
}

// gitRoot returns the root of the working tree that holds the current folder, or else that folder.
func gitRoot() string {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return "."
}

func (f *diffFlags) preview(cmd *cobra.Command, dir string) (r diffReport, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return r, fmt.Errorf("%w; name the folder of a repository", err)
	}
	defer func() { _ = root.Close() }()
	if dir, err = filepath.Abs(dir); err != nil {
		return r, err
	}
	config, tree := f.config, agent.Worktree{Files: root.FS(), Progress: progress(cmd.ErrOrStderr())}
	defer tree.Progress("")
	config.Namespace, config.People = f.connection.namespace, f.people
	config.Limits = agentLimits(f.limits)
	// Working trees share no cache, because a cached chart is handed out without credentials.
	config.CacheDir = filepath.Join(cmp.Or(config.CacheDir, defaultCacheDir()), "previews", fmt.Sprintf("%.8x", sha256.Sum256([]byte(dir))))
	if config.Cluster, err = f.cluster.cluster(); err != nil {
		return r, err
	}
	charts, err := f.helm.access()
	if err != nil {
		return r, err
	} else if f.helm != (helmFlags{urlRegex: f.helm.urlRegex}) {
		tree.Charts = &charts
	}
	client, err := f.connection.client()
	if err != nil {
		return r, err
	}
	described, err := record.Descriptions(cmd.Context(), client, config.Namespace)
	if err != nil {
		return r, err
	}
	var warnings []string
	if tree.Repo, warnings, err = findRepo(cmd.Context(), client, config.Namespace, f.name, described); err != nil {
		return r, err
	}
	cluster, guesses := describedCluster(described, tree.Repo)
	if cluster != nil {
		config.Cluster = f.cluster.over(grant.Cluster(*cluster), config.Cluster)
	}
	warnings = append(warnings, guesses...)
	f.override(cmd.Flags(), &tree.Repo.Spec)
	config.REST = client.Config()
	tree.OnHub = slices.ContainsFunc(described, func(d record.Description) bool { return d.Repo == tree.Repo.Name && d.Source != nil })
	result, err := agent.Preview(cmd.Context(), config, tree)
	result.Warnings = append(warnings, result.Warnings...)
	r = newDiffReport(tree.Repo, result)
	r.remedy = "run: " + f.connection.correctCommand("repo/"+tree.Repo.Name, "")
	if tree.Repo.UID == "" && cluster != nil { // The GitRepo is on a hub, in the Cluster's namespace.
		r.remedy = "run on the hub: " + connection{namespace: cluster.Namespace}.correctCommand("repo/"+tree.Repo.Name, cluster.Name)
	}
	return r, err
}

// findRepo returns the GitRepo of that name, or the only one. Without a GitRepo it returns one as a hub has
// described it, or one that has only a name.
func findRepo(ctx context.Context, client *kube.Client, namespace, name string, described []record.Description) (_ *api.GitRepo, warnings []string, err error) {
	repos, err := list[api.GitRepo](ctx, client, status.Ref("GitRepo", namespace, ""), "")
	if err != nil {
		return nil, nil, err
	}
	var names []string
	for _, repo := range repos {
		if names = append(names, repo.Name); repo.Name != name && (name != "" || len(repos) > 1) {
			continue
		}
		if slices.Contains(repo.Finalizers, api.HubFinalizer) {
			return nil, nil, fmt.Errorf("repository %s is served by a hub, and its records are on the clusters; choose one with --context", repo.Name)
		}
		return repo, nil, nil
	}
	recorded, err := record.Repos(ctx, client, namespace)
	if err != nil {
		return nil, nil, err
	}
	names = slices.Compact(slices.Sorted(slices.Values(append(names, recorded...))))
	switch {
	case name == "" && len(names) == 0:
		return nil, nil, fmt.Errorf("there is no repository in namespace %s; check -n, or give --name to preview a first install", namespace)
	case name == "" && len(names) > 1:
		return nil, nil, fmt.Errorf("namespace %s has the repositories %s; choose one with --name", namespace, strings.Join(names, ", "))
	case name == "" || slices.Contains(names, name):
		name = cmp.Or(name, names[0])
		warnings = []string{"this cluster has no GitRepo " + name + ", so only the flags describe the repository and the cluster"}
	default:
		warnings = []string{"namespace " + namespace + " has no repository " + name + ", so this is its first install"}
	}
	repo := &api.GitRepo{}
	repo.Name = name
	for _, d := range described {
		if d.Repo == name && d.Source != nil {
			repo.Spec, repo.Labels, warnings = *d.Source, d.Labels, nil
		}
	}
	return repo, warnings, nil
}

// override puts the flags that were given into a GitRepo's spec.
func (f *diffFlags) override(flags *pflag.FlagSet, spec *api.GitRepoSpec) {
	for name, set := range map[string]func(){
		"path":                  func() { spec.Paths, spec.Bundles = f.spec.Paths, nil },
		"target-namespace":      func() { spec.TargetNamespace = f.spec.TargetNamespace },
		"service-account":       func() { spec.ServiceAccount = f.spec.ServiceAccount },
		"decryption-secret":     func() { spec.DecryptionSecretName = f.spec.DecryptionSecretName },
		"keep-resources":        func() { spec.KeepResources = f.spec.KeepResources },
		"delete-namespace":      func() { spec.DeleteNamespace = f.spec.DeleteNamespace },
		"allow-empty":           func() { spec.AllowEmpty = f.spec.AllowEmpty },
		"force-sync-generation": func() { spec.ForceSyncGeneration = f.spec.ForceSyncGeneration },
		"helm-repo-url-regex":   func() { spec.HelmRepoURLRegex = f.helm.urlRegex },
		"correct-drift": func() {
			spec.CorrectDrift = cmp.Or(spec.CorrectDrift, &api.CorrectDrift{})
			spec.CorrectDrift.Enabled = f.correctDrift
		},
	} {
		if flags.Changed(name) {
			set()
		}
	}
}
