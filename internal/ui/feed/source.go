package feed

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/delay"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

const (
	// watchTime is short because the API server checks a user's rights only when a watch starts.
	watchTime = time.Minute
	// grace is how long a request may outlast what was asked of the server.
	grace = 20 * time.Second
)

// source is one list, kept current by a watch. Unlike an informer, it forgets its objects when it is
// refused, and says why it is not current. The feed's lock guards the fields.
type source struct {
	objects map[client.ObjectKey]client.Object
	listed  bool
	err     error

	// rows, if set, is kept in step with objects.
	rows *rows

	stop context.CancelFunc
	// after runs after each change.
	after func()
}

// set stores an object, or with nil deletes it.
func (s *source) set(key client.ObjectKey, object client.Object) {
	if s.rows.swap(s.objects[key], object); object == nil {
		delete(s.objects, key)
	} else {
		s.objects[key] = object
	}
}

func (s *source) replace(objects map[client.ObjectKey]client.Object) {
	for key := range s.objects {
		s.set(key, nil)
	}
	for key, object := range objects {
		s.set(key, object)
	}
}

func (f *Feed) follow(ctx context.Context, kind client.ObjectList, scope client.ListOption, after func()) *source {
	ctx, stop := context.WithCancel(ctx)
	s := &source{objects: map[client.ObjectKey]client.Object{}, stop: stop, after: after}
	go func() {
		for refusals := 0; ctx.Err() == nil; {
			version, err := f.list(ctx, s, kind, scope)
			for err == nil {
				version, err = f.watch(ctx, s, kind, scope, version)
			}
			pause := 2 * time.Second
			if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err) {
				// Most refusals last, but those of a server that is starting do not.
				refusals++
				pause = delay.Backoff{First: pause, Limit: 32 * time.Second}.After(refusals)
			} else {
				refusals = 0
			}
			if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
				f.update(s, func() {
					s.replace(nil)
					s.listed, s.err = true, err
				})
			}
			_ = kube.Sleep(ctx, pause) // The loop's condition sees the end.
		}
	}()
	return s
}

func (f *Feed) list(ctx context.Context, s *source, kind client.ObjectList, scope client.ListOption) (version string, err error) {
	objects := map[client.ObjectKey]client.Object{}
	for next, more := "", true; more; more = next != "" {
		page := kind.DeepCopyObject().(client.ObjectList)
		ctx, cancel := context.WithTimeout(ctx, grace)
		err := f.client.List(ctx, page, scope, client.Limit(500), client.Continue(next))
		cancel()
		if err != nil {
			return "", err
		}
		err = meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			object := item.(client.Object)
			objects[client.ObjectKeyFromObject(object)] = slim(object)
			return nil
		})
		if err != nil {
			return "", err
		}
		next, version = page.GetContinue(), page.GetResourceVersion()
	}
	f.update(s, func() {
		s.replace(objects)
		s.listed, s.err = true, nil
	})
	return version, nil
}

// watch returns the version to go on from.
func (f *Feed) watch(ctx context.Context, s *source, kind client.ObjectList, scope client.ListOption, version string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, watchTime+grace)
	defer cancel()
	options := &metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchTime.Seconds()))}
	started := time.Now()
	w, err := f.client.Watch(ctx, kind.DeepCopyObject().(client.ObjectList), scope, &client.ListOptions{Raw: options})
	if err != nil {
		return "", err
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		object, ok := event.Object.(client.Object)
		if event.Type == watch.Error || !ok {
			return "", apierrors.FromObject(event.Object)
		}
		switch version = object.GetResourceVersion(); event.Type {
		case watch.Added, watch.Modified:
			f.update(s, func() { s.set(client.ObjectKeyFromObject(object), slim(object)) })
		case watch.Deleted:
			f.update(s, func() { s.set(client.ObjectKeyFromObject(object), nil) })
		}
	}
	if time.Since(started) < time.Second {
		return "", errors.New("the API server ends each watch at once")
	}
	return version, ctx.Err()
}

// Summarized reports whether a deployment of a Snapshot lacks its objects, history, additions and ignored fields.
func Summarized(d *api.BundleDeployment) bool { return d.Spec.Grant != nil }

// slim drops what no list needs. A hub can have tens of thousands of deployments.
func slim(object client.Object) client.Object {
	object.SetManagedFields(nil)
	if d, ok := object.(*api.BundleDeployment); ok && Summarized(d) {
		g, s := d.Spec.Grant, &d.Status
		d.Labels, d.Spec.Grant = nil, &api.Grant{Commit: g.Commit, Remove: g.Remove}
		s.Resources, s.History, s.AddedStatus, s.IgnoredStatus, s.Conditions = nil, nil, nil, nil, nil
	}
	return object
}
