package hub

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/history"
)

// addRequests enters the pauses, rollbacks, syncs and corrections that people ask for. It takes them from
// the specs of GitRepos, Bundles and Clusters, which no agent can write.
func (a *archive) addRequests(mgr manager.Manager) error {
	add := func(name string, kind client.Object) error {
		var observers table[history.Observer]
		return newController(mgr, name, 2).For(kind).Complete(reconciler(func(ctx context.Context, k key) (time.Duration, error) {
			o := kind.DeepCopyObject().(client.Object)
			if found, err := a.get(ctx, k, o); !found || !a.looksAfter(o) {
				observers.drop(k)
				return 0, err
			}
			observer := observers.get(k)
			created, err := observer.Observe(ctx, a.store, o, time.Now())
			observers.set(k, observer)
			if created {
				a.deleteExpired(ctx, k.Namespace)
			}
			return 0, err
		}))
	}
	return errors.Join(add("repo-requests", &api.GitRepo{}), add("bundle-requests", &api.Bundle{}), add("cluster-requests", &api.Cluster{}))
}
