package agent

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/link/artifact"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
)

func newPool(config Config) *poll.Pool {
	pool := poll.Config{
		Dir: config.CacheDir, Interval: config.PollInterval, Timeout: config.GitTimeout,
		GitLimits: config.Limits.Git, BundleLimits: config.Limits.Bundle,
	}
	if config.Hub != nil {
		pool.Spare = 7 // Its bundles may be granted different commits.
	}
	return poll.NewPool(pool)
}

// downloads fetches one repository's commits and charts, and caches the charts in dir.
type downloads struct {
	dir    string
	git    *poll.Repo
	charts *chartsource.Source
	// artifacts shares the folder of charts, so that a change of delivery transfers none again.
	artifacts *artifact.Store
}

func (a *agent) downloadsOf(repo string) downloads {
	// What is cached is served without credentials, so repositories share no charts.
	dir := filepath.Join(a.CacheDir, object.Digest([]byte(a.Namespace+"/"+repo)))
	charts, limits := filepath.Join(dir, "charts"), a.Limits.Charts.WithDefaults()
	return downloads{dir, a.remotes.Repo(a.Namespace, repo), chartsource.New(charts, limits), artifact.NewStore(charts, limits.CacheBytes)}
}

// discard frees the cache of a repository that is gone.
func (d downloads) discard() error { return errors.Join(os.RemoveAll(d.dir), d.git.Close()) }
