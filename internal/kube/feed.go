package kube

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/delay"
)

const shortestWatch = 30 * time.Minute

// scope selects the objects of one list and watch.
type scope struct {
	kind                    schema.GroupVersionKind
	namespace, labels, name string
}

// everything is the key under which a view follows a whole feed.
var everything types.NamespacedName

// feed is the Mirror of one scope. It knows when it is broken, so that a verdict is never drawn
// from a stale copy. Cache.mu guards all fields below listed.
type feed struct {
	scope
	selector labels.Selector
	cache    *Cache
	stop     context.CancelFunc
	resource dynamic.ResourceInterface
	// polled is set if the kind cannot be watched. first is set if no other feed had the kind when this one started.
	polled, first bool
	listed        chan struct{}

	err       error
	version   string
	objects   map[types.NamespacedName]*object.Object
	departed  map[types.NamespacedName]*object.Object
	followers map[types.NamespacedName]map[*View]struct{}
}

func keyOf(o *object.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}
}

// newer reports whether version a is known to be later than b.
func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

func (f *feed) run(ctx context.Context) {
	version, err := f.List(ctx)
	f.SetStale(err)
	close(f.listed)
	if !f.cache.options.Watch {
		return
	}
	retry := delay.Backoff{First: 200 * time.Millisecond, Limit: 15 * time.Second, Jitter: 0.3}
	r := Reflector{
		Mirror: f, Timeout: f.cache.client.Timeout, WatchTime: shortestWatch + rand.N(shortestWatch), PollInterval: f.cache.pollInterval,
		Pause: func(failures int, _ error) time.Duration { return retry.After(failures) },
	}
	if strings.Contains(f.kind.Group, ".") {
		r.RelistWithin = r.WatchTime - 2*time.Second // The server ends a custom kind's watches early when its definition changes.
	}
	r.Run(ctx, version, err)
}

func (f *feed) scoped(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector = f.labels
	if f.name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", f.name).String()
	}
	return options
}

func (f *feed) List(ctx context.Context) (string, error) {
	client := f.cache.client
	where, err := client.Resource(ctx, f.kind)
	if err != nil {
		return "", err
	}
	f.resource = client.dynamic.Resource(where.GVR).Namespace(f.namespace)
	ctx, cancel := context.WithTimeout(ctx, client.Timeout)
	defer cancel()
	f.polled = !where.Watchable || !where.Listable
	items, version, err := f.read(ctx, where)
	if err != nil {
		return "", f.Explain(err)
	}
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	// Only an open watch vouches for a definition. That takes no right to read the definition itself.
	if unwatched := f.first || f.version != ""; unwatched && f.cache.options.Watch && !f.polled && client.doubtShape(f.kind) {
		for key := range f.followers {
			f.notify(key)
		}
	}
	present := make(map[types.NamespacedName]bool, len(items))
	for _, item := range items {
		present[keyOf(&item)] = true
		f.store(&item, version)
		f.reread(&item)
	}
	for key, obj := range f.objects {
		if !present[key] {
			f.remove(obj, version)
		}
	}
	f.version = version
	return version, nil
}

// read returns the objects in scope. Of a kind that cannot be listed, only a feed for one name finds any.
func (f *feed) read(ctx context.Context, where Resource) (items []object.Object, version string, err error) {
	ref := object.Ref{APIVersion: f.kind.GroupVersion().String(), Kind: f.kind.Kind, Namespace: f.namespace, Name: f.name}
	if where.Listable {
		return f.cache.client.listAll(ctx, ref, f.scoped(metav1.ListOptions{}))
	}
	if f.name == "" {
		return nil, "", nil
	}
	obj, err := f.cache.client.Get(ctx, ref)
	if obj == nil {
		return nil, "", err
	}
	return []object.Object{*obj}, obj.GetResourceVersion(), nil
}

func (f *feed) Explain(err error) error {
	if apierrors.IsNotFound(err) {
		f.cache.client.Forget(f.kind.Group)
		return &object.NotServedError{Kind: f.kind}
	}
	return fmt.Errorf("watching %s objects: %w", f.kind.Kind, err)
}

func (f *feed) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if f.polled {
		return nil, apierrors.NewMethodNotSupported(schema.GroupResource{Group: f.kind.Group, Resource: f.kind.Kind}, "watch")
	}
	return f.resource.Watch(ctx, f.scoped(options))
}

func (f *feed) Observe(change watch.EventType, changed metav1.Object) {
	obj := changed.(*object.Object) // The dynamic client decodes nothing else.
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	f.version = obj.GetResourceVersion()
	switch change {
	case watch.Added, watch.Modified:
		f.store(obj, f.version)
	case watch.Deleted:
		f.remove(obj, f.version)
	}
}

// isBehind reports whether the list or the watch has yet to get as far as this version of an object.
func (f *feed) isBehind(obj *object.Object) bool {
	return f.version == "" || newer(obj.GetResourceVersion(), f.version)
}

// ahead reports whether the feed holds a copy, learned from a write, that is later than asOf.
func (f *feed) ahead(key types.NamespacedName, asOf string) bool {
	known := f.objects[key]
	return known != nil && f.isBehind(known) && newer(known.GetResourceVersion(), asOf)
}

func (f *feed) store(obj *object.Object, asOf string) {
	key := keyOf(obj)
	known := f.objects[key]
	if f.ahead(key, asOf) || known != nil && asOf != "" && known.GetResourceVersion() == obj.GetResourceVersion() {
		return
	}
	f.objects[key] = obj
	delete(f.departed, key)
	f.notify(key)
}

// reread takes a direct read over the copy of the same version. A custom resource is pruned and
// defaulted as it is read, and a watch goes on using the definition that it started with.
func (f *feed) reread(obj *object.Object) {
	key := keyOf(obj)
	if known := f.objects[key]; known != nil && known != obj && known.GetResourceVersion() == obj.GetResourceVersion() && !reflect.DeepEqual(known.Object, obj.Object) {
		f.objects[key] = obj
		f.notify(key)
	}
}

func (f *feed) remove(obj *object.Object, asOf string) {
	key := keyOf(obj)
	if f.objects[key] == nil || f.ahead(key, asOf) {
		return
	}
	delete(f.objects, key)
	if len(f.followers[key]) > 0 {
		f.departed[key] = obj
	}
	f.notify(key)
}

func (f *feed) notify(key types.NamespacedName) {
	select {
	case <-f.listed:
	default:
		return // Followers are still waiting for the first list.
	}
	for _, k := range []types.NamespacedName{key, everything} {
		for view := range f.followers[k] {
			view.changed()
		}
	}
}

func (f *feed) SetStale(err error) {
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	changed := (f.err == nil) != (err == nil) || IsNotServed(f.err) != IsNotServed(err)
	f.err = err
	if changed {
		for key := range f.followers {
			f.notify(key)
		}
	}
}
