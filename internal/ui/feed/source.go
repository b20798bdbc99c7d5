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
	"github.com/plumbline-gitops/plumbline/internal/request"
)

const (
	// watchTime is short because the API server checks a user's rights only when a watch starts.
	watchTime   = time.Minute
	requestTime = 20 * time.Second
)

// source is the kube.Mirror of one list. It forgets its objects when it is refused, and says why it
// is not current. The feed's lock guards the fields that change.
type source struct {
	feed  *Feed
	kind  client.ObjectList
	scope client.ListOption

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
	s := &source{feed: f, kind: kind, scope: scope, objects: map[client.ObjectKey]client.Object{}, stop: stop, after: after}
	go func() {
		version, err := s.List(ctx)
		r := kube.Reflector{Mirror: s, Timeout: requestTime, WatchTime: watchTime, Pause: newPause()}
		r.Run(ctx, version, err)
	}()
	return s
}

// newPause returns the pauses of one source. Only refusals in a row make them grow: most refusals
// last, but those of a server that is starting do not, however long it was down before.
func newPause() func(failures int, err error) time.Duration {
	retry := delay.Backoff{First: 2 * time.Second, Limit: 32 * time.Second}
	refusals := 0
	return func(failures int, err error) time.Duration {
		if !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err) && !apierrors.IsNotFound(err) {
			refusals = 0
			return retry.First
		}
		refusals = min(refusals+1, failures)
		return retry.After(refusals)
	}
}

func (s *source) List(ctx context.Context) (version string, err error) {
	objects := map[client.ObjectKey]client.Object{}
	for next, more := "", true; more; more = next != "" {
		page := s.kind.DeepCopyObject().(client.ObjectList)
		ctx, cancel := context.WithTimeout(ctx, requestTime)
		err := s.feed.client.List(ctx, page, s.scope, client.Limit(500), client.Continue(next))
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
	s.feed.update(s, func() {
		s.replace(objects)
		s.listed, s.err = true, nil
	})
	return version, nil
}

func (s *source) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return s.feed.client.Watch(ctx, s.kind.DeepCopyObject().(client.ObjectList), s.scope, &client.ListOptions{Raw: &options})
}

func (s *source) Observe(change watch.EventType, changed metav1.Object) {
	object := changed.(client.Object)
	switch change {
	case watch.Added, watch.Modified:
		s.feed.update(s, func() { s.set(client.ObjectKeyFromObject(object), slim(object)) })
	case watch.Deleted:
		s.feed.update(s, func() { s.set(client.ObjectKeyFromObject(object), nil) })
	}
}

func (*source) Explain(err error) error { return err }

func (s *source) SetStale(err error) {
	s.feed.mu.Lock()
	unchanged := err == nil && s.err == nil
	s.feed.mu.Unlock()
	if unchanged {
		return
	}
	s.feed.update(s, func() {
		if err != nil && !errors.Is(err, kube.ErrGap) {
			s.replace(nil)
		}
		s.listed, s.err = true, err
	})
}

// Summarized reports whether a deployment of a Snapshot lacks its objects, earlier commits, additions and ignored fields.
func Summarized(d *api.BundleDeployment) bool { return d.Spec.Grant != nil }

// slim drops what no list needs. A hub can have tens of thousands of deployments.
func slim(object client.Object) client.Object {
	request.DropOutdated(object)
	object.SetManagedFields(nil)
	if d, ok := object.(*api.BundleDeployment); ok && Summarized(d) {
		g, s := d.Spec.Grant, &d.Status
		s.Log = api.Log{}
		d.Labels, d.Spec.Grant = nil, &api.Grant{Commit: g.Commit, Seen: g.Seen, Issued: g.Issued, Remove: g.Remove, Rollback: g.Rollback}
		s.Resources, s.AddedStatus, s.IgnoredStatus, s.Conditions = nil, nil, nil, nil
		if len(s.History) > 0 { // It says which revision runs.
			s.History = []api.Revision{{Commit: s.History[0].Commit, Seen: s.History[0].Seen}}
		}
	}
	return object
}
