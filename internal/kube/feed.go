package kube

import (
	"context"
	"errors"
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

const (
	shortestWatch = 30 * time.Minute
	// steadyWatch is how long a watch must last to count as having worked.
	steadyWatch = 10 * time.Second
	// longestGap is how long a copy is trusted without an open watch.
	longestGap = 10 * time.Second
	// silentTimeouts is how long a watch may be silent, in request timeouts. The server sends a bookmark
	// about once a minute, but promises none, so silence is no error.
	silentTimeouts = 4
)

var (
	errSilent     = errors.New("the watch has gone silent")
	errUnanswered = errors.New("the server does not answer")
	errClosed     = errors.New("the connection was closed, or timed out")
	errGap        = errors.New("the watch has ended, and a new one is not open yet")
)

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
	watching  bool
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
	resource, err := f.list(ctx)
	f.setError(err)
	close(f.listed)
	if !f.cache.options.Watch {
		return
	}
	// client-go retries by itself, and a request may hang, so an error can be long in coming.
	patience := min(longestGap, f.cache.client.Timeout)
	gap := time.AfterFunc(patience, f.noteGap)
	defer gap.Stop()
	retry := delay.Backoff{First: 200 * time.Millisecond, Limit: 15 * time.Second, Jitter: 0.3}
	for failures := 0; ; {
		started := time.Now()
		if err == nil {
			err = f.follow(ctx, resource, func() { gap.Reset(patience) })
		}
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errSilent) { // The next watch may be as silent, so a list finds what was missed.
			resource, err = f.list(ctx)
			continue
		}
		if err != nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			f.setError(err)
		}
		lasted, pause := time.Since(started), time.Duration(0)
		if lasted > steadyWatch {
			failures = 0
		} else {
			failures++
			pause = retry.After(failures)
		}
		if seconds, asked := apierrors.SuggestsClientDelay(err); asked {
			pause = max(pause, time.Duration(seconds)*time.Second)
		}
		if Sleep(ctx, pause) != nil {
			return
		}
		// The server ends a custom kind's watches early when its definition changes.
		redefined := lasted < shortestWatch && strings.Contains(f.kind.Group, ".")
		if err != nil || redefined || lasted <= steadyWatch {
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
	ctx, cancel := context.WithTimeout(ctx, client.Timeout)
	defer cancel()
	items, version, err := client.listAll(ctx, object.Ref{APIVersion: f.kind.GroupVersion().String(), Kind: f.kind.Kind, Namespace: f.namespace}, f.options())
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
	for key, obj := range f.objects {
		if !present[key] {
			f.remove(obj, version)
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

// follow returns nil when the server ends the watch in the ordinary way. If the watch was open, it calls closing first.
func (f *feed) follow(ctx context.Context, resource dynamic.ResourceInterface, closing func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	options, timeout := f.options(), f.cache.client.Timeout
	options.AllowWatchBookmarks, options.TimeoutSeconds = true, new(int64((shortestWatch + rand.N(shortestWatch)).Seconds()))
	f.cache.mu.Lock()
	options.ResourceVersion = f.version
	f.cache.mu.Unlock()
	silence := time.AfterFunc(timeout, cancel)
	defer silence.Stop()
	stream, err := resource.Watch(ctx, options)
	if err == nil {
		defer stream.Stop()
	}
	switch _, open := stream.(*watch.StreamWatcher); {
	case !silence.Reset(silentTimeouts * timeout):
		return f.explain(errUnanswered)
	case err != nil:
		return f.explain(err)
	case !open: // client-go makes an empty watch of these failures.
		return f.explain(errClosed)
	}
	f.setWatching(true)
	defer closing()
	defer f.setWatching(false)
	f.setError(nil)
	for event := range stream.ResultChan() {
		if !silence.Reset(silentTimeouts * timeout) {
			return errSilent
		}
		obj, ok := event.Object.(*object.Object)
		if event.Type == watch.Error || !ok {
			return f.explain(apierrors.FromObject(event.Object))
		}
		f.cache.mu.Lock()
		f.version = obj.GetResourceVersion()
		switch event.Type {
		case watch.Added, watch.Modified:
			f.store(obj, f.version)
		case watch.Deleted:
			f.remove(obj, f.version)
		}
		f.cache.mu.Unlock()
	}
	if !silence.Stop() {
		return errSilent
	}
	return nil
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

func (f *feed) setWatching(watching bool) {
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	f.watching = watching
}

// noteGap stops trusting the copy, unless a watch has been opened meanwhile.
func (f *feed) noteGap() {
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	if !f.watching && f.err == nil {
		f.setErrorLocked(f.explain(errGap))
	}
}

func (f *feed) setError(err error) {
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	f.setErrorLocked(err)
}

func (f *feed) setErrorLocked(err error) {
	changed := (f.err == nil) != (err == nil) || IsNotServed(f.err) != IsNotServed(err)
	f.err = err
	if changed {
		for key := range f.followers {
			f.notify(key)
		}
	}
}
