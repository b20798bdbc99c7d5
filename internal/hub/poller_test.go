package hub

import (
	"context"
	"log/slog"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// laggingCache lists nothing, and then lets something happen.
type laggingCache struct {
	client.Client
	afterList func()
}

func (c laggingCache) List(context.Context, client.ObjectList, ...client.ListOption) error {
	c.afterList()
	return nil
}

// A new Bundle that the poller's list misses is not rung, so its own event is its only chance.
func TestBundleThatReachesTheCacheLateFindsTheNewLook(t *testing.T) {
	repo := &api.GitRepo{}
	repo.Namespace, repo.Name = "fleet-default", "shop"
	p := &poller{Hub: &Hub{Config: Config{Log: slog.New(slog.DiscardHandler)}, looks: &looks{}}}
	var found *look
	p.client = laggingCache{afterList: func() { found = p.looks.current(repo) }}

	next := &look{repo: repo}
	if err := p.publish(t.Context(), client.ObjectKeyFromObject(repo), nil, next); err != nil {
		t.Fatal(err)
	}
	if found != next {
		t.Errorf("the Bundle finds the look %v, want the new one", found)
	}
}
