package hub

import (
	"context"
	"errors"
	"log/slog"
	"testing"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// laggingCache lists nothing, and then lets something happen or fail.
type laggingCache struct {
	client.Client
	afterList func() error
}

func (c laggingCache) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return c.afterList()
}

// A new Bundle that the poller's list misses is not rung, so its own event is its only chance.
func TestBundleThatReachesTheCacheLateFindsTheNewLook(t *testing.T) {
	repo := &api.GitRepo{}
	repo.Namespace, repo.Name = "fleet-default", "shop"
	p := &poller{Hub: &Hub{Config: Config{Log: slog.New(slog.DiscardHandler)}, looks: &looks{}}}
	var found *look
	p.client = laggingCache{afterList: func() error {
		found = p.looks.current(repo)
		return nil
	}}

	next := &look{repo: repo}
	if err := p.publish(t.Context(), client.ObjectKeyFromObject(repo), next); err != nil {
		t.Fatal(err)
	}
	if found != next {
		t.Errorf("the Bundle finds the look %v, want the new one", found)
	}
}

func TestLookIsAnnouncedOnceDespiteAFailedList(t *testing.T) {
	repo := &api.GitRepo{}
	repo.Namespace, repo.Name = "fleet-default", "shop"
	p := &poller{Hub: &Hub{Config: Config{Log: slog.New(slog.DiscardHandler)}, looks: &looks{}}}
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	defer queue.ShutDown()
	p.looks.repos.queue = queue

	for i, step := range []struct {
		list  error
		rings int
	}{{errors.New("not synced"), 0}, {nil, 1}, {nil, 0}} {
		p.client = laggingCache{afterList: func() error { return step.list }}
		err := p.publish(t.Context(), client.ObjectKeyFromObject(repo), &look{repo: repo, commit: "new"})
		if !errors.Is(err, step.list) || queue.Len() != step.rings {
			t.Fatalf("attempt %d gives %v and rings %d times, want %+v", i+1, err, queue.Len(), step)
		}
		for range step.rings {
			request, _ := queue.Get()
			queue.Done(request)
		}
	}
}
