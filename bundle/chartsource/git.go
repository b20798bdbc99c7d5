package chartsource

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle/internal/helm"
	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

func (c *gitChart) String() string {
	return strings.TrimSpace(strings.TrimSuffix(gitsource.SafeURL(c.url)+"//"+c.dir, "//.") + " " + c.ref)
}

// pin is empty because a ref may move. The chart is pinned once its commit is known.
func (c *gitChart) pin() string { return "" }

func (c *gitChart) fetch(ctx context.Context, d *download) ([]byte, error) {
	if c.isLocal && !d.allowLocal {
		return nil, fmt.Errorf("%w: only a local repository can use a file:// URL; use an https or ssh URL", ErrInvalid)
	}
	given := d.credentials
	remote := gitsource.Remote{URL: c.url, Revision: cmp.Or(d.pinned, c.ref), PreferBranch: !c.isBase, CABundle: given.CABundle, InsecureSkipTLSVerify: given.InsecureSkipVerify}
	allowed := slices.ContainsFunc(c.spellings, d.allowed.allows)
	if allowed {
		remote.Credentials = gitsource.Credentials{Username: given.Username, Password: given.Password, SSHKey: given.SSHKey}
	}
	if len(c.sshKey) > 0 {
		remote.Credentials.SSHKey = c.sshKey
	}
	remote.Credentials.KnownHosts = given.KnownHosts

	archive, err := c.checkout(ctx, d, remote)
	// The GitRepo's credentials come second: they may be good for that one repository alone, even where this one is public.
	if own, ok := d.repo.CredentialsFor(c.url); ok && c.isBase && isShutOut(err) {
		remote.Credentials = own
		if archive, err = c.checkout(ctx, d, remote); isShutOut(err) {
			return nil, fmt.Errorf("%w with the GitRepo's own credentials too: %w; or give others in helmSecretName and helmRepoURLRegex", ErrCredentials, err)
		}
	}
	held := given.hasPassword() || len(given.SSHKey) > 0
	switch {
	case !errors.Is(err, gitsource.ErrCredentials):
		return archive, err
	case len(c.sshKey) == 0 && held && !allowed:
		return nil, fmt.Errorf("%w: %s", ErrCredentials, d.refusalHint(false, true))
	case len(c.sshKey) == 0 && !held:
		return nil, fmt.Errorf("%w: %w (for this source, in helmSecretName, with helmRepoURLRegex)", ErrCredentials, err)
	}
	return nil, fmt.Errorf("%w: %w", ErrCredentials, err)
}

// isShutOut reports whether other credentials might help. Hosts say that a private repository does not exist.
func isShutOut(err error) bool {
	return errors.Is(err, gitsource.ErrCredentials) || errors.Is(err, gitsource.ErrRepositoryNotFound) || errors.Is(err, gitsource.ErrHostKey)
}

func (c *gitChart) checkout(ctx context.Context, d *download, remote gitsource.Remote) ([]byte, error) {
	// A Source admits one download at a time. With one each, a slow server holds up no other.
	git := gitsource.New(filepath.Join(d.cache.dir, "git"), gitsource.Limits{RepoBytes: d.limits.GitBytes, FileBytes: d.limits.FileBytes})
	commit, err := git.Resolve(ctx, remote)
	if err != nil {
		return nil, err
	}
	d.resolved = commit
	kind, pack := "chart", packFolder
	if c.isBase {
		kind, pack = "base", packBase
	}
	return d.cache.pinned(fmt.Sprintf("%s %q %s %q", kind, gitsource.SafeURL(c.url), commit, c.dir), func() ([]byte, error) {
		key := fmt.Sprintf("git %q %s %#v", c.url, commit, remote.Credentials)
		tree, err := share(ctx, d, key, func() (*gitsource.Tree, error) { return git.Checkout(ctx, remote, commit) })
		if err != nil {
			return nil, err
		}
		return pack(ctx, repofs.New(tree, d.limits.FileBytes), c.dir, d.limits.UnpackedBytes)
	})
}

// packFolder packages the chart in dir, as helm package would. Dir may also be a packaged chart.
func packFolder(ctx context.Context, files *repofs.FS, dir string, limit int64) ([]byte, error) {
	_, isDir, err := files.Resolve(dir)
	if err == nil && !isDir {
		archive, err := files.ReadFile(dir)
		if err != nil {
			return nil, err
		}
		return extractChart(archive, "", limit)
	}
	if _, _, err := files.Resolve(path.Join(dir, chartFile)); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: the commit has no %s; name the chart's folder after //", ErrNotFound, path.Join(dir, chartFile))
	}
	keepAll := func(string, bool) (bool, error) { return false, nil }
	loader := helm.Loader{
		FS: files, MaxBytes: limit, Budget: yamlfile.NewBudget(yamlfile.Limits{}),
		Filter: func(string) (func(string, bool) (bool, error), error) { return keepAll, nil },
	}
	names, err := loader.Files(ctx, dir)
	if err != nil {
		return nil, err
	}
	out, left := newPacker(), limit
	for _, name := range names {
		rel, inChart := repofs.Rel(dir, name)
		if !inChart {
			continue
		}
		data, err := files.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if left -= int64(len(data)) + headerBytes; left < 0 {
			return nil, tooLarge("the chart", limit, "--max-chart-size")
		}
		if err := out.add(rel, int64(len(data)), bytes.NewReader(data)); err != nil {
			return nil, err
		}
	}
	return out.finish()
}
