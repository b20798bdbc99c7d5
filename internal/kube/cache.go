package kube

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// CacheOptions says what a Cache mirrors, and how.
type CacheOptions struct {
	// Selector matches the objects that are mirrored in bulk. Any other object is watched by name.
	Selector labels.Selector
	// Watch keeps the mirror current. Without it each scope is listed once.
	Watch bool
	// PerNamespace uses one watch for each namespace, for identities without cluster-wide rights.
	PerNamespace bool
}

// Cache mirrors the objects that its views follow, and nothing else. A watch starts when a view
// first needs it and ends when no view does.
type Cache struct {
	client  *Client
	options CacheOptions
	// pollInterval is how old the copy of a kind that cannot be watched may get.
	pollInterval time.Duration

	mu    sync.Mutex
	feeds map[scope]*feed
}

// NewCache returns an empty cache.
func NewCache(client *Client, options CacheOptions) *Cache {
	return &Cache{client: client, options: options, pollInterval: 15 * time.Second, feeds: map[scope]*feed{}}
}

// Client returns the client that the cache reads with.
func (c *Cache) Client() *Client { return c.client }

// View is one reader's window on a Cache. It follows every object that it has read since the
// last Sweep but one. Its Client reads from the server.
type View struct {
	*Client
	cache   *Cache
	changed func()
	// follows says for each interest whether it was used since the last Sweep. Cache.mu guards it.
	follows map[interest]bool
}

type interest struct {
	feed *feed
	key  types.NamespacedName
}

// View returns a view that calls changed, which must not block, when something it follows changes.
func (c *Cache) View(changed func()) *View {
	return &View{Client: c.client, cache: c, changed: changed, follows: map[interest]bool{}}
}

// Another returns a view on the same cache that follows nothing yet, and tells nobody of changes.
func (v *View) Another() *View { return v.cache.View(func() {}) }

func (c *Cache) bulk(ref object.Ref) scope {
	s := scope{kind: ref.GVK(), labels: c.options.Selector.String()}
	if c.options.PerNamespace {
		s.namespace = ref.Namespace
	}
	return s
}

func byName(ref object.Ref) scope {
	return scope{kind: ref.GVK(), namespace: ref.Namespace, name: ref.Name}
}

// Live returns the newest known version of an object, or nil if it does not exist. A watch that is
// filtered by label reports a lost label as a deletion, so absence is confirmed by name.
func (v *View) Live(ctx context.Context, ref object.Ref) (*object.Object, error) {
	if obj, err := v.read(ctx, v.cache.bulk(ref), ref); obj != nil || err != nil {
		return obj, err
	}
	return v.Named(ctx, ref)
}

// Named is Live for an object that is not expected to carry the cache's label.
func (v *View) Named(ctx context.Context, ref object.Ref) (*object.Object, error) {
	return v.read(ctx, byName(ref), ref)
}

// Among is Live for an object that All returns for the same selector.
func (v *View) Among(ctx context.Context, ref object.Ref, selector string) (*object.Object, error) {
	return v.read(ctx, scope{kind: ref.GVK(), namespace: ref.Namespace, labels: selector}, ref)
}

func (v *View) read(ctx context.Context, s scope, ref object.Ref) (*object.Object, error) {
	key := types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
	f, err := v.follow(ctx, s, key)
	if err != nil {
		return nil, err
	}
	v.cache.mu.Lock()
	defer v.cache.mu.Unlock()
	return f.objects[key], nil
}

// All returns, sorted by name, the objects of ref's kind in ref's namespace that match a label selector.
func (v *View) All(ctx context.Context, ref object.Ref, selector string) ([]*object.Object, error) {
	f, err := v.follow(ctx, scope{kind: ref.GVK(), namespace: ref.Namespace, labels: selector}, everything)
	if err != nil {
		return nil, err
	}
	v.cache.mu.Lock()
	defer v.cache.mu.Unlock()
	keys := slices.SortedFunc(maps.Keys(f.objects), func(a, b types.NamespacedName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	objects := make([]*object.Object, len(keys))
	for i, key := range keys {
		objects[i] = f.objects[key]
	}
	return objects, nil
}

// Departed returns the last version of a followed object that has been deleted, or nil.
func (v *View) Departed(ref object.Ref) *object.Object {
	v.cache.mu.Lock()
	defer v.cache.mu.Unlock()
	for _, s := range []scope{byName(ref), v.cache.bulk(ref)} {
		if f := v.cache.feeds[s]; f != nil {
			if obj := f.departed[types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}]; obj != nil {
				return obj
			}
		}
	}
	return nil
}

func (v *View) follow(ctx context.Context, s scope, key types.NamespacedName) (*feed, error) {
	c := v.cache
	c.mu.Lock()
	f := c.feeds[s]
	// A kind may have been defined since the feed failed, and an unwatched feed never retries.
	if f != nil && f.err != nil && !c.options.Watch {
		f = nil
	}
	if f == nil {
		f = c.start(s)
	}
	if f.followers[key] == nil {
		f.followers[key] = map[*View]struct{}{}
	}
	f.followers[key][v] = struct{}{}
	v.follows[interest{f, key}] = true
	c.mu.Unlock()

	select {
	case <-f.listed:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return f, f.err
}

func (c *Cache) start(s scope) *feed {
	ctx, stop := context.WithCancel(context.Background())
	selector, err := labels.Parse(s.labels)
	if err != nil {
		selector = labels.Nothing() // The server refuses it too, and the list says so.
	}
	f := &feed{
		scope: s, selector: selector, cache: c, stop: stop, listed: make(chan struct{}),
		objects:   map[types.NamespacedName]*object.Object{},
		departed:  map[types.NamespacedName]*object.Object{},
		followers: map[types.NamespacedName]map[*View]struct{}{},
	}
	f.first = true
	for other := range c.feeds {
		f.first = f.first && other.kind != s.kind
	}
	c.feeds[s] = f
	go f.run(ctx)
	return f
}

// Write is Client.Write, and the cache learns the result at once, ahead of its watches.
func (v *View) Write(ctx context.Context, w object.Write) (*object.Object, error) {
	obj, err := v.Client.Write(ctx, w)
	if err == nil {
		v.learn(obj)
	}
	return obj, err
}

// Get is Client.Get, and the cache learns the result at once, ahead of its watches.
func (v *View) Get(ctx context.Context, ref object.Ref) (*object.Object, error) {
	obj, err := v.Client.Get(ctx, ref)
	if obj != nil {
		v.learn(obj)
	}
	return obj, err
}

// Delete is Client.Delete, and the cache doubts its copy at once, ahead of its watches. The next
// read asks by name, because a finalizer may still hold the object.
func (v *View) Delete(ctx context.Context, obj *object.Object, propagation metav1.DeletionPropagation) error {
	if err := v.Client.Delete(ctx, obj, propagation); err != nil { //nolint:forbidigo // The caller has the permit.
		return err
	}
	c, ref := v.cache, object.RefOf(obj)
	c.mu.Lock()
	defer c.mu.Unlock()
	if f := c.feeds[c.bulk(ref)]; f != nil {
		if known := f.objects[keyOf(obj)]; known != nil && known.GetUID() == obj.GetUID() {
			f.remove(obj, obj.GetResourceVersion())
		}
	}
	if f := c.feeds[byName(ref)]; f != nil && !c.options.Watch {
		c.replace(f)
	}
	return nil
}

func (v *View) learn(obj *object.Object) {
	c, ref := v.cache, object.RefOf(obj)
	kind, objectLabels := ref.GVK(), labels.Set(obj.GetLabels())
	c.mu.Lock()
	defer c.mu.Unlock()
	for s, f := range c.feeds {
		switch {
		case s.kind != kind || s.namespace != "" && s.namespace != ref.Namespace || s.name != "" && s.name != ref.Name:
		case IsNotServed(f.err):
			c.replace(f) // The kind is back: do not wait out the feed's backoff.
		case !f.isBehind(obj): // The feed may have seen it deleted since.
			f.reread(obj)
		case f.selector.Matches(objectLabels):
			f.store(obj, obj.GetResourceVersion())
			f.reread(obj)
		default:
			f.remove(obj, obj.GetResourceVersion())
		}
	}
}

// replace makes the followers of a feed start a new one.
func (c *Cache) replace(f *feed) {
	delete(c.feeds, f.scope)
	f.stop()
	for key := range f.followers {
		f.notify(key)
	}
}

// Sweep stops following what has not been read since the last Sweep.
func (v *View) Sweep() {
	v.apis.sweep(v)
	c := v.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, used := range v.follows {
		if used {
			v.follows[i] = false
			continue
		}
		delete(v.follows, i)
		f := i.feed
		if delete(f.followers[i.key], v); len(f.followers[i.key]) == 0 {
			delete(f.followers, i.key)
			delete(f.departed, i.key)
		}
		if len(f.followers) == 0 {
			f.stop()
			if c.feeds[f.scope] == f {
				delete(c.feeds, f.scope)
			}
		}
	}
}

// Close stops following everything.
func (v *View) Close() {
	v.Sweep()
	v.Sweep()
}
