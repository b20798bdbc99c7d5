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
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

const shortestWatch = 30 * time.Minute

// scope selects the objects of one list and watch.
type scope struct {
	kind                    schema.GroupVersionKind
	namespace, labels, name string
}

// everything is the key under which a view follows a whole feed.
var everything types.NamespacedName

// feed mirrors one scope. Unlike client-go's informers it knows when it is broken, so that a
// verdict is never drawn from a stale copy. Cache.mu guards all fields below listed.
type feed struct {
	scope
	selector labels.Selector
	cache    *Cache
	stop     context.CancelFunc
	listed   chan struct{}

	err       error
	version   string
	objects   map[types.NamespacedName]*Object
	departed  map[types.NamespacedName]*Object
	followers map[types.NamespacedName]map[*View]struct{}
}

func keyOf(o *Object) types.NamespacedName {
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}
}

// newer reports whether version a is known to be later than b.
func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

func newBackoff() wait.Backoff {
	return wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.3, Steps: 1 << 30, Cap: 15 * time.Second}
}

func (f *feed) run(ctx context.Context) {
	resource, err := f.list(ctx)
	f.setError(err)
	close(f.listed)
	if !f.cache.options.Watch {
		return
	}
	for backoff := newBackoff(); ; {
		started := time.Now()
		if err == nil {
			err = f.follow(ctx, resource)
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			f.setError(err)
		}
		// The server ends a custom kind's watches early when its definition changes.
		redefined := time.Since(started) < shortestWatch && strings.Contains(f.kind.Group, ".")
		if time.Since(started) > 10*time.Second {
			backoff = newBackoff()
		} else if Sleep(ctx, backoff.Step()) != nil {
			return
		}
		if err != nil || redefined {
			resource, err = f.list(ctx)
		}
	}
}

// Sleep waits, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func (f *feed) options() metav1.ListOptions {
	options := metav1.ListOptions{LabelSelector: f.labels}
	if f.name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", f.name).String()
	}
	return options
}

func (f *feed) list(ctx context.Context) (dynamic.ResourceInterface, error) {
	client := f.cache.client
	where, err := client.Resource(ctx, f.kind)
	if err != nil {
		return nil, err
	}
	resource := client.dynamic.Resource(where.GVR).Namespace(f.namespace)
	items, version, err := listAll(ctx, resource, f.options())
	if err != nil {
		return nil, f.explain(err)
	}
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	present := make(map[types.NamespacedName]bool, len(items))
	for _, item := range items {
		present[keyOf(&item)] = true
		f.store(&item, version)
		f.reread(&item)
	}
	for key, object := range f.objects {
		if !present[key] {
			f.remove(object, version)
		}
	}
	f.version = version
	return resource, nil
}

func (f *feed) explain(err error) error {
	if apierrors.IsNotFound(err) {
		f.cache.client.Forget(f.kind.Group)
		return &NotServedError{f.kind}
	}
	return fmt.Errorf("watching %s objects: %w", f.kind.Kind, err)
}

// follow returns nil when the server ends the watch in the ordinary way.
func (f *feed) follow(ctx context.Context, resource dynamic.ResourceInterface) error {
	seconds := int64((shortestWatch + rand.N(shortestWatch)).Seconds())
	ctx, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second+requestTimeout)
	defer cancel()
	options := f.options()
	options.AllowWatchBookmarks, options.TimeoutSeconds = true, &seconds
	f.cache.mu.Lock()
	options.ResourceVersion = f.version
	f.cache.mu.Unlock()
	unanswered := time.AfterFunc(requestTimeout, cancel)
	stream, err := resource.Watch(ctx, options)
	unanswered.Stop()
	if err != nil {
		return f.explain(err)
	}
	defer stream.Stop()
	f.setError(nil)
	for event := range stream.ResultChan() {
		object, ok := event.Object.(*Object)
		if event.Type == watch.Error || !ok {
			return f.explain(apierrors.FromObject(event.Object))
		}
		f.cache.mu.Lock()
		f.version = object.GetResourceVersion()
		switch event.Type {
		case watch.Added, watch.Modified:
			f.store(object, f.version)
		case watch.Deleted:
			f.remove(object, f.version)
		}
		f.cache.mu.Unlock()
	}
	return nil
}

// isBehind reports whether the list or the watch has yet to get as far as this version of an object.
func (f *feed) isBehind(object *Object) bool {
	return f.version == "" || newer(object.GetResourceVersion(), f.version)
}

// ahead reports whether the feed holds a copy, learned from a write, that is later than asOf.
func (f *feed) ahead(key types.NamespacedName, asOf string) bool {
	known := f.objects[key]
	return known != nil && f.isBehind(known) && newer(known.GetResourceVersion(), asOf)
}

func (f *feed) store(object *Object, asOf string) {
	key := keyOf(object)
	known := f.objects[key]
	if f.ahead(key, asOf) || known != nil && asOf != "" && known.GetResourceVersion() == object.GetResourceVersion() {
		return
	}
	f.objects[key] = object
	delete(f.departed, key)
	f.notify(key)
}

// reread takes a direct read over the copy of the same version. A custom resource is pruned and
// defaulted as it is read, and a watch goes on using the definition that it started with.
func (f *feed) reread(object *Object) {
	key := keyOf(object)
	if known := f.objects[key]; known != nil && known != object && known.GetResourceVersion() == object.GetResourceVersion() && !reflect.DeepEqual(known.Object, object.Object) {
		f.objects[key] = object
		f.notify(key)
	}
}

func (f *feed) remove(object *Object, asOf string) {
	key := keyOf(object)
	if f.objects[key] == nil || f.ahead(key, asOf) {
		return
	}
	delete(f.objects, key)
	if len(f.followers[key]) > 0 {
		f.departed[key] = object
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

func (f *feed) setError(err error) {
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
