package hub

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// stripManagedFields saves the cache's memory, except where they tell whether a request is outdated.
func stripManagedFields(in any) (any, error) {
	if o, ok := in.(metav1.Object); ok && o.GetManagedFields() != nil && !request.Any(o) {
		o.SetManagedFields(nil)
	}
	return in, nil
}

// addExpiry ends the pauses whose time is up, and removes the requests that a direct edit has outdated.
func (h *Hub) addExpiry(mgr manager.Manager) error {
	add := func(name string, kind client.Object) error {
		listed := predicate.NewPredicateFuncs(func(o client.Object) bool { return request.Any(o) })
		return newController(mgr, name, 1).For(kind, builder.WithPredicates(listed)).
			Complete(reconciler(func(ctx context.Context, k key) (time.Duration, error) {
				return h.expire(ctx, k, kind.DeepCopyObject().(client.Object))
			}))
	}
	return errors.Join(add("repo-expiry", &api.GitRepo{}), add("bundle-expiry", &api.Bundle{}), add("cluster-expiry", &api.Cluster{}))
}

func (h *Hub) expire(ctx context.Context, k key, o client.Object) (time.Duration, error) {
	if found, err := h.get(ctx, k, o); !found || !h.looksAfter(o) {
		return 0, err
	}
	before := o.DeepCopyObject().(client.Object)
	changed, next := request.Expire(o, time.Now())
	if !changed {
		return until(next), nil
	}
	err := h.client.Patch(ctx, o, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	return until(next), client.IgnoreNotFound(err)
}

// looksAfter reports whether a GitRepo, a Bundle or a Cluster is this hub's.
func (h *Hub) looksAfter(o client.Object) bool {
	switch o := o.(type) {
	case *api.GitRepo:
		return slices.Contains(o.Finalizers, api.HubFinalizer) && shardOf(o) == h.Shard
	case *api.Bundle:
		return o.Status.Shard == h.Shard
	}
	return h.Shard == ""
}

// held returns what kubectl shows of an object's holds, and of those that others have on it.
func held(o metav1.Object, others ...api.Hold) string {
	return status.Text(request.Column(o, append(request.Holds(o), others...)))
}

// holds returns this hub's pauses and rollbacks for the metrics, each named with its namespace. It reads only the cache.
func (h *Hub) holds() (holds []api.Hold) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	for _, list := range []client.ObjectList{&api.GitRepoList{}, &api.BundleList{}, &api.ClusterList{}} {
		if h.client.List(ctx, list, client.UnsafeDisableDeepCopy) != nil {
			continue // The observer reports a cache that cannot be read.
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error { // It fails only for what is no list.
			if o := item.(client.Object); h.looksAfter(o) {
				for _, hold := range request.Holds(o) {
					hold.Name = o.GetNamespace() + "/" + hold.Name
					holds = append(holds, hold)
				}
			}
			return nil
		})
	}
	return holds
}
