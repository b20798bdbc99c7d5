package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"
	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/internal/limits"
)

// worktreeFlags are what render and lint share: a repository on disk, and a cluster that is only described.
type worktreeFlags struct {
	repo                  bundle.Repo
	cluster               clusterFlags
	helm                  helmFlags
	limits                limits.Set
	kubeVersion, cacheDir string
	apiVersions           []string
}

func (w *worktreeFlags) addFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&w.repo.Name, "name", "", "name of the repository, which starts the names of its bundles (default: the folder's)")
	flags.StringArrayVar(&w.repo.Paths, "path", nil, "folder or glob to scan for bundles, relative to DIR; repeatable (default: all of DIR)")
	flags.StringVar(&w.repo.TargetNamespace, "target-namespace", "", "force every object into this namespace")
	w.cluster.addFlags(flags)
	flags.StringVar(&w.kubeVersion, "kube-version", "", "Kubernetes version that charts see (default: Helm's)")
	flags.StringSliceVar(&w.apiVersions, "api-versions", nil, "APIs that charts see beside the built-in ones, as group/version or group/version/Kind")
	flags.StringVar(&w.cacheDir, "cache-dir", "", "folder for downloads, which may be emptied at any time (default: in the user's cache folder)")
	w.helm.addFlags(flags)
	w.limits.AddRenderFlags(flags)
}

// worktree is a repository on disk, ready to be rendered.
type worktree struct {
	// dir is absolute.
	dir     string
	files   fs.FS
	repo    bundle.Repo
	cluster bundle.Cluster
	env     bundle.Env
}

// with opens dir for the time of work. No link leads out of it.
func (w *worktreeFlags) with(dir string, work func(worktree) error) (err error) {
	t := worktree{repo: w.repo}
	t.repo.Limits = w.limits.Bundle
	if t.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	t.repo.Name = cmp.Or(t.repo.Name, filepath.Base(t.dir))
	if t.cluster, err = w.cluster.cluster(); err != nil {
		return err
	}
	if t.env, err = w.env(t.dir); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return fmt.Errorf("%w; name the folder of a repository", err)
	}
	defer func() { _ = root.Close() }()
	t.files = root.FS()
	return work(t)
}

func (w *worktreeFlags) env(dir string) (bundle.Env, error) {
	if w.kubeVersion != "" {
		if _, err := common.ParseKubeVersion(w.kubeVersion); err != nil {
			return bundle.Env{}, fmt.Errorf("--kube-version: %q is not a version such as 1.37.2", w.kubeVersion)
		}
	}
	capabilities := bundle.Capabilities{KubeVersion: w.kubeVersion, APIVersions: slices.Concat(common.DefaultCapabilities.APIVersions, w.apiVersions)}
	access, err := w.helm.access()
	// Repositories share no cache, because a cached chart is handed out without credentials.
	cache := filepath.Join(cmp.Or(w.cacheDir, defaultCacheDir()), "worktrees", fmt.Sprintf("%.8x", sha256.Sum256([]byte(dir))))
	return bundle.Env{
		Capabilities: func(context.Context) (bundle.Capabilities, error) { return capabilities, nil },
		Charts:       chartsource.New(cache, w.limits.Charts).With(access),
	}, err
}

// rootHint is for a user who named a bundle's folder, when the bundle needs files beside it.
func (t worktree) rootHint() string {
	for dir := t.dir; ; dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil && dir == t.dir {
			return ""
		} else if err == nil {
			rel, _ := filepath.Rel(dir, t.dir) // Both are absolute.
			return fmt.Sprintf("\nhint: DIR is taken as the repository's root; name %s, and add --path %s", dir, filepath.ToSlash(rel))
		}
		if dir == filepath.Dir(dir) {
			return "\nhint: DIR is taken as the repository's root; if it is one bundle's folder, name the root, and the folder with --path"
		}
	}
}
