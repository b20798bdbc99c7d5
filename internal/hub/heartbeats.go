package hub

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

// addHeartbeats shows the readers of each namespace that this hub is alive. Its keys name only a namespace.
func (h *Hub) addHeartbeats(mgr manager.Manager) error {
	namespaceOf := func(_ context.Context, repo client.Object) []key { return []key{{Namespace: repo.GetNamespace()}} }
	var sent table[time.Time]
	return newController(mgr, "heartbeats", 2).Watches(&api.GitRepo{}, affects(namespaceOf)).
		Complete(reconciler(func(ctx context.Context, k key) (time.Duration, error) {
			// The cache may not show the last heartbeat yet.
			if wait := time.Until(sent.get(k).Add(heartbeat.Retry)); wait > 0 {
				return wait, nil
			}
			repos, err := h.heartbeatRepos(ctx, k.Namespace)
			if err != nil || len(repos) == 0 {
				sent.drop(k)
				return 0, err
			}
			due, wait := heartbeat.OfShard(h.Shard).Next(repos, time.Now())
			if due == nil {
				return wait, nil
			}
			err = h.client.Status().Update(ctx, due, client.FieldOwner(heartbeat.Manager))
			if err == nil {
				sent.set(k, time.Now())
			} else if apierrors.IsNotFound(err) {
				return heartbeat.Retry, nil
			}
			return wait, err
		}))
}

// heartbeatRepos returns the cached GitRepos that may carry this hub's heartbeat. They must not be changed.
func (h *Hub) heartbeatRepos(ctx context.Context, namespace string) (repos []*api.GitRepo, err error) {
	var list api.GitRepoList
	err = h.client.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	for i := range list.Items {
		if repo := &list.Items[i]; h.Shard == "" || shardOf(repo) == h.Shard {
			repos = append(repos, repo)
		}
	}
	return repos, err
}
