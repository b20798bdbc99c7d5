package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/util/cache"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

const (
	// repackTime bounds one repacking, beside the time for git.
	repackTime = 10 * time.Minute
	// repackRest is how long a failure is the answer, so that the retries of many agents do not all reach git.
	repackRest = 2 * time.Second
)

// repacker makes granted artifacts again when agents ask for them. It needs no poll, so a replica that stands by can.
type repacker struct {
	poller *poller
	// life outlasts a request, so that an agent which gives up finds the work done when it returns.
	life     context.Context
	flights  singleflight.Group
	failures *cache.Expiring
}

// restore stores a deployment's artifact. Clusters that ask for the same one share the work.
func (r *repacker) restore(ctx context.Context, d *api.BundleDeployment) error {
	id := artifactKey(bundleOfDeployment(ctx, d)[0], d.Spec.Grant.Artifact.Digest).String()
	if err, failed := r.failures.Get(id); failed {
		return err.(error)
	}
	flight := r.flights.DoChan(id, func() (any, error) {
		err := r.repack(d)
		if err != nil && r.life.Err() == nil {
			r.poller.Log.Error("cannot serve an artifact", "artifact", id, "error", err)
			r.failures.Set(id, err, repackRest)
		}
		return nil, err
	})
	select {
	case <-ctx.Done():
		return ctx.Err()
	case result := <-flight:
		return result.Err
	}
}

func (r *repacker) repack(d *api.BundleDeployment) error {
	p := r.poller
	ctx, cancel := context.WithTimeout(r.life, p.GitTimeout+repackTime)
	defer cancel()
	from, err := r.sourceOf(ctx, repoOfDeployment(ctx, d)[0])
	if err != nil {
		return fmt.Errorf("cannot pack the bundle again: %w", err)
	}
	return p.repack(ctx, from, bundleOfDeployment(ctx, d)[0], d.Spec.Grant)
}

func (r *repacker) sourceOf(ctx context.Context, k key) (packSource, error) {
	p := r.poller
	repo, err := p.servedRepo(ctx, k)
	if err != nil {
		return packSource{}, err
	}
	if repo == nil {
		return packSource{}, errors.New("its GitRepo is gone, or belongs to another shard")
	}
	settings, _, err := p.settingsOf(ctx, repo)
	return packSource{git: p.remotes.Repo(k.Namespace, k.Name), settings: settings, charts: p.chartsOf(repo)}, err
}
