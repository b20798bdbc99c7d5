package hub

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

type (
	key   = types.NamespacedName
	queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
)

// gather is how long a sum waits for more of its parts to change, so that a burst costs one write.
const gather = 100 * time.Millisecond

func newController(mgr manager.Manager, name string, workers int) *builder.Builder {
	return builder.ControllerManagedBy(mgr).Named(name).WithOptions(controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 30*time.Second),
	})
}

// reconciler adapts a function that returns when to call it again, or zero. A conflict only means
// that the cache was behind, and is retried without a complaint.
func reconciler(do func(ctx context.Context, k key) (again time.Duration, err error)) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		again, err := do(ctx, request.NamespacedName)
		switch {
		case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
			return reconcile.Result{RequeueAfter: gather}, nil
		case err != nil && ctx.Err() == nil:
			return reconcile.Result{}, err
		}
		return reconcile.Result{RequeueAfter: again}, nil
	}
}

// until returns the wait for a time that may be zero, which is never, or past, which is now.
func until(t time.Time) time.Duration {
	if t.IsZero() {
		return 0
	}
	return max(time.Until(t), time.Millisecond)
}

// affects returns a handler that queues, after the gathering time, the keys that an object bears on.
func affects(keys func(ctx context.Context, object client.Object) []key) handler.EventHandler {
	return affectsAfter(func(client.Object) time.Duration { return gather }, keys)
}

func affectsAfter(delay func(client.Object) time.Duration, keys func(ctx context.Context, object client.Object) []key) handler.EventHandler {
	add := func(ctx context.Context, object client.Object, q queue) {
		for _, k := range keys(ctx, object) {
			q.AddAfter(reconcile.Request{NamespacedName: k}, delay(object))
		}
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { add(ctx, e.Object, q) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) { add(ctx, e.ObjectNew, q) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { add(ctx, e.Object, q) },
	}
}

// bell lets one controller queue work for another. Until that one has started, ringing does
// nothing: it then looks at everything anyway.
type bell struct {
	mu    sync.Mutex
	queue queue
}

func (b *bell) source() source.Source {
	return source.Func(func(_ context.Context, q queue) error {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.queue = q
		return nil
	})
}

func (b *bell) ring(k key) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queue != nil {
		b.queue.Add(reconcile.Request{NamespacedName: k})
	}
}

// get reads an object from the cache, and reports whether it exists.
func (h *Hub) get(ctx context.Context, k key, object client.Object) (bool, error) {
	err := h.client.Get(ctx, k, object)
	return err == nil, client.IgnoreNotFound(err)
}

// setStatus writes an object's status if it differs from wanted. field points into the object.
func setStatus[S any](ctx context.Context, h *Hub, object client.Object, field *S, wanted S) error {
	if equality.Semantic.DeepEqual(*field, wanted) {
		return nil
	}
	*field = wanted
	return h.client.Status().Update(ctx, object)
}

// inParallel calls write for each index, and returns the first failure. All callers together keep to the hub's concurrency.
func (h *Hub) inParallel(ctx context.Context, count int, write func(i int) error) error {
	var group errgroup.Group
	for i := range count {
		if err := h.writers.Acquire(ctx, 1); err != nil {
			return cmp.Or(group.Wait(), err)
		}
		group.Go(func() error {
			defer h.writers.Release(1)
			return write(i)
		})
	}
	return group.Wait()
}

// keysIn returns the keys of the cached objects of a kind in a namespace. Before the cache is ready
// there are none, and each object is queued anyway.
func (h *Hub) keysIn(ctx context.Context, list client.ObjectList, namespace string) (keys []key) {
	if h.client.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy) == nil {
		_ = meta.EachListItem(list, func(item runtime.Object) error { // It fails only for what is no list.
			keys = append(keys, client.ObjectKeyFromObject(item.(client.Object)))
			return nil
		})
	}
	return keys
}

// table is a map that several workers share.
type table[V any] struct{ m sync.Map }

func (t *table[V]) get(k key) (v V) {
	if stored, ok := t.m.Load(k); ok {
		v = stored.(V)
	}
	return v
}

func (t *table[V]) set(k key, v V) { t.m.Store(k, v) }

func (t *table[V]) drop(k key) { t.m.Delete(k) }
