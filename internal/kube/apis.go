package kube

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// APIs is all that a server serves. Its lists are sorted, and must not be changed.
type APIs struct {
	// KubeVersion is the server's git version.
	KubeVersion string
	// APIVersions holds each "group/version" and each "group/version/Kind".
	APIVersions []string
	// Unanswered holds each "group/version" that is registered, and whose server did not say what it serves.
	Unanswered []string
	// Unready is set if the server was not ready. One that is starting has yet to list its custom APIs.
	Unready bool
}

// apiIndex remembers the newest APIs, and keeps them current for as long as a view follows them.
type apiIndex struct {
	// asking orders the questions, so that no answer replaces a later one.
	asking *semaphore.Weighted

	mu sync.Mutex
	// asked is when the question for known was sent. It is zero while nothing is known.
	asked time.Time
	known APIs
	// followers says for each view whether it has read the APIs since its last Sweep.
	followers map[*View]bool
	stop      context.CancelFunc
}

// APIs returns the newest known APIs, and follows them.
func (v *View) APIs(ctx context.Context) (APIs, error) {
	x := &v.apis
	x.mu.Lock()
	if v.cache.options.Watch {
		if len(x.followers) == 0 {
			x.followers, x.asked = map[*View]bool{}, time.Time{}
			x.stop = v.watchAPIs()
		}
		x.followers[v] = true
	}
	known, asked := x.known, x.asked
	x.mu.Unlock()
	if asked.IsZero() {
		return v.Discover(ctx)
	}
	return known, nil
}

// Discover asks the server for its APIs. If they have changed, the views that follow them are told.
func (c *catalog) Discover(ctx context.Context) (APIs, error) {
	x, called := &c.apis, time.Now()
	if err := x.asking.Acquire(ctx, 1); err != nil {
		return APIs{}, err
	}
	defer x.asking.Release(1)
	x.mu.Lock()
	known, asked := x.known, x.asked
	x.mu.Unlock()
	if asked.After(called) {
		return known, nil
	}
	asked = time.Now()
	found, err := discover(ctx, c.client)
	if err != nil {
		return APIs{}, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.asked.IsZero() && !reflect.DeepEqual(found, known) {
		for view := range x.followers {
			view.changed()
		}
	}
	x.known, x.asked = found, asked
	return found, nil
}

func discover(ctx context.Context, c *Client) (APIs, error) {
	var readiness int // A server that does not tell, or not to this identity, counts as ready.
	c.rest.Get().AbsPath("/readyz").Timeout(c.Timeout).Do(ctx).StatusCode(&readiness)
	config := rest.CopyConfig(c.config)
	config.Timeout = c.Timeout
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return APIs{}, err
	}
	version, err := client.ServerVersionWithContext(ctx)
	if err != nil {
		return APIs{}, fmt.Errorf("asking the cluster for its version: %w", err)
	}
	_, lists, err := client.ServerGroupsAndResourcesWithContext(ctx)
	down, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return APIs{}, fmt.Errorf("asking the cluster for its APIs: %w", err)
	}
	apis := APIs{KubeVersion: version.GitVersion, Unready: readiness >= http.StatusInternalServerError}
	for api := range down {
		apis.Unanswered = append(apis.Unanswered, api.String())
	}
	for _, list := range lists {
		apis.APIVersions = append(apis.APIVersions, list.GroupVersion)
		for _, resource := range list.APIResources {
			apis.APIVersions = append(apis.APIVersions, list.GroupVersion+"/"+resource.Kind)
		}
	}
	slices.Sort(apis.Unanswered)
	slices.Sort(apis.APIVersions)
	apis.APIVersions = slices.Compact(apis.APIVersions)
	return apis, nil
}

// forget drops what is known, unless a watch keeps it current.
func (x *apiIndex) forget() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.followers) == 0 {
		x.asked = time.Time{}
	}
}

// sweep is View.Sweep for the APIs.
func (x *apiIndex) sweep(v *View) {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch used, follows := x.followers[v]; {
	case used:
		x.followers[v] = false
	case follows:
		if delete(x.followers, v); len(x.followers) == 0 {
			x.stop()
		}
	}
}
