package hub

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// waits knows which Bundles wait for which others, so that a change wakes only those. Its zero value is ready.
type waits struct {
	mu sync.Mutex
	// awaited is by the Bundle that waits, and waiters is its inverse.
	awaited, waiters map[key]sets.Set[key]
}

// set replaces the Bundles that one waits for, and reports whether any of them is new.
func (w *waits) set(waiter key, awaited sets.Set[key]) (added bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.awaited == nil {
		w.awaited, w.waiters = map[key]sets.Set[key]{}, map[key]sets.Set[key]{}
	}
	before := w.awaited[waiter]
	for other := range before.Difference(awaited) {
		if w.waiters[other].Delete(waiter).Len() == 0 {
			delete(w.waiters, other)
		}
	}
	for other := range awaited.Difference(before) {
		if w.waiters[other] == nil {
			w.waiters[other] = sets.New[key]()
		}
		w.waiters[other].Insert(waiter)
		added = true
	}
	w.awaited[waiter] = awaited
	if len(awaited) == 0 {
		delete(w.awaited, waiter)
	}
	return added
}

// of returns the Bundles that wait for one.
func (w *waits) of(bundle key) []key {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.waiters[bundle].UnsortedList()
}

func (w *waits) forBundle(_ context.Context, b client.Object) []key {
	return w.of(client.ObjectKeyFromObject(b))
}

func (w *waits) forDeployment(ctx context.Context, d client.Object) []key {
	return w.of(bundleOfDeployment(ctx, d)[0])
}

// await arranges for another pass once what this one waits for has changed. It returns when to look
// again in any case, or zero.
func (r *bundles) await(k key, p *pass) (again time.Duration) {
	awaited := sets.New[key]()
	for _, o := range p.obstacles {
		again = sooner(again, until(o.Until))
		if o.Bundle != "" {
			awaited.Insert(key{Namespace: k.Namespace, Name: o.Bundle})
		}
	}
	if r.waits.set(k, awaited) { // One may have changed since the pass read it.
		again = sooner(again, gather)
	}
	for repo, since := range p.polls {
		r.looks.requestPoll(key{Namespace: k.Namespace, Name: repo}, since, k)
	}
	return again
}
