package kube

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/delay"
)

// apiPollInterval is how often discovery is read while no watch can tell of a change.
const apiPollInterval = time.Minute

var (
	// registrations are the resources that add an API. Discovery itself cannot be watched.
	registrations = []schema.GroupVersionResource{
		{Group: object.CRD.Group, Version: "v1", Resource: "customresourcedefinitions"},
		{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"},
	}
	// discoveryLags are the waits between the reads that follow a change, because discovery follows it with a delay.
	discoveryLags = []time.Duration{250 * time.Millisecond, 2 * time.Second, 10 * time.Second}
)

// apiWatch reads discovery again whenever it may have changed. An upgrade of the server ends its watches early.
type apiWatch struct {
	// changed and listed each hold at most one signal.
	changed, listed chan struct{}
	// blind is set when a registration may not be watched.
	blind atomic.Bool
}

// watchAPIs keeps the APIs current until the function that it returns is called.
func (c *catalog) watchAPIs() context.CancelFunc {
	ctx, stop := context.WithCancel(context.Background())
	w := &apiWatch{changed: make(chan struct{}, 1), listed: make(chan struct{}, 1)}
	client, err := metadata.NewForConfig(c.client.config)
	if err != nil || c.client.Confined {
		w.blind.Store(true)
	} else {
		for _, resource := range registrations {
			go w.follow(ctx, client.Resource(resource), c.client.Timeout)
		}
	}
	go w.run(ctx, c)
	return stop
}

func (w *apiWatch) run(ctx context.Context, c *catalog) {
	var lags []time.Duration
	for failed := false; ; {
		var due <-chan time.Time
		if len(lags) > 0 {
			due = time.After(lags[0])
		} else if failed || w.blind.Load() {
			due = time.After(apiPollInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-w.listed:
		case <-due:
			lags = lags[min(len(lags), 1):]
		case <-w.changed:
			lags = discoveryLags[1:]
			if Sleep(ctx, discoveryLags[0]) != nil {
				return
			}
		}
		apis, err := c.Discover(ctx)
		failed = err != nil || apis.Unready
	}
}

func (w *apiWatch) follow(ctx context.Context, resource metadata.ResourceInterface, timeout time.Duration) {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	retry := delay.Backoff{First: time.Second, Limit: apiPollInterval, Jitter: 0.3}
	mirror := &registration{apiWatch: w, resource: resource, timeout: timeout, giveUp: giveUp}
	r := Reflector{
		Mirror: mirror, Timeout: timeout, WatchTime: shortestWatch, RelistWithin: shortestWatch - 2*time.Second,
		Pause: func(failures int, _ error) time.Duration { return retry.After(failures) },
	}
	version, err := mirror.List(ctx)
	r.Run(ctx, version, err)
}

// registration is a Mirror that keeps nothing, and only passes on that something has changed.
type registration struct {
	*apiWatch
	resource metadata.ResourceInterface
	timeout  time.Duration
	giveUp   context.CancelFunc
	// interrupted is set when the watch has failed. A server that has just started is still filling in its discovery.
	interrupted atomic.Bool
}

func (r *registration) List(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	list, err := r.resource.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return "", err
	}
	if r.interrupted.Swap(false) {
		signal(r.changed)
	} else {
		signal(r.listed)
	}
	return list.ResourceVersion, nil
}

func (r *registration) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return r.resource.Watch(ctx, options)
}

func (r *registration) Observe(change watch.EventType, _ metav1.Object) {
	if change != watch.Bookmark {
		signal(r.changed)
	}
}

func (*registration) Explain(err error) error { return err }

func (r *registration) SetStale(err error) {
	if err != nil {
		r.interrupted.Store(true)
	}
	if apierrors.IsForbidden(err) {
		r.giveUp()
		r.blind.Store(true)
		signal(r.listed)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
