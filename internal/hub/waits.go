package hub

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// subject names a Bundle or a GitRepo of the same workspace that a Bundle waits for.
type subject struct{ bundle, repo string }

func bundleSubject(name string) subject { return subject{bundle: name} }

func repoSubject(name string) subject { return subject{repo: name} }

// waits knows which Bundles wait for what, so that a change wakes only those. Its zero value is ready.
type waits struct {
	mu       sync.Mutex
	subjects map[key]sets.Set[subject]
	waiters  map[placedSubject]sets.Set[key]
}

type placedSubject struct {
	workspace string
	subject
}

// set replaces what a Bundle waits for, and reports whether any of it is new.
func (w *waits) set(waiter key, subjects sets.Set[subject]) (added bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.subjects == nil {
		w.subjects, w.waiters = map[key]sets.Set[subject]{}, map[placedSubject]sets.Set[key]{}
	}
	before := w.subjects[waiter]
	for s := range before.Difference(subjects) {
		placed := placedSubject{waiter.Namespace, s}
		if w.waiters[placed].Delete(waiter).Len() == 0 {
			delete(w.waiters, placed)
		}
	}
	for s := range subjects.Difference(before) {
		placed := placedSubject{waiter.Namespace, s}
		if w.waiters[placed] == nil {
			w.waiters[placed] = sets.New[key]()
		}
		w.waiters[placed].Insert(waiter)
		added = true
	}
	w.subjects[waiter] = subjects
	if len(subjects) == 0 {
		delete(w.subjects, waiter)
	}
	return added
}

// of returns the Bundles that wait for a subject.
func (w *waits) of(workspace string, s subject) []key {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.waiters[placedSubject{workspace, s}].UnsortedList()
}

func (w *waits) forBundle(_ context.Context, b client.Object) []key {
	return w.of(b.GetNamespace(), bundleSubject(b.GetName()))
}

func (w *waits) forDeployment(ctx context.Context, d client.Object) []key {
	b := bundleOfDeployment(ctx, d)[0]
	return w.of(b.Namespace, bundleSubject(b.Name))
}

// await arranges for another pass once what this one waits for has changed. It returns when to look
// again in any case, or zero.
func (r *bundles) await(k key, p *pass) (again time.Duration) {
	subjects := sets.New[subject]()
	for _, o := range p.obstacles {
		subjects.Insert(o.subject)
		again = sooner(again, until(o.until))
		if o.subject.repo != "" { // A poll that finds nothing new causes no event.
			again = sooner(again, 2*gather)
		}
	}
	if r.waits.set(k, subjects) { // It may have changed since the pass read it.
		again = sooner(again, gather)
	}
	return again
}
