package hub

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
)

// In each row the hub has restarted, and the bundle's last commit cannot be read.
func TestProgressNeedsNoHistory(t *testing.T) {
	moved := errors.New("submodule lib: repository not found")
	changeOther := func(w *world) { w.commit("shop", "b/x.yaml", "2") }
	atRest := func(next func(*world), err error) func(*world) {
		return func(w *world) { next(w); w.restart(); w.failToRead("c1", err) }
	}
	rolledBack := func(next func(*world), err error) func(*world) {
		return func(w *world) {
			w.changeA()
			w.settle()
			w.rollBack("shop-a", "c1")
			w.settle()
			next(w)
			w.restart()
			w.failToRead("c2", err)
		}
	}
	// The rollback is asked for while the hub is down, and the head is a commit to another bundle.
	askedMeanwhile := func(w *world) {
		w.changeA()
		w.pass("shop-a")
		changeOther(w)
		w.restart()
		w.rollBack("shop-a", "c1")
		w.failToRead("c2", errSlowFetch)
	}
	decideAll(t, map[string]decision{
		"a change lands":                      {given: atRest((*world).changeA, moved), grants: "c2, c2", phase: api.Progressing, check: historyOf("c2 c1+")},
		"it waits a moment for a fetch":       {given: atRest((*world).changeA, errFetching), grants: "c1, c1", check: historyOf("c1+")},
		"but not for a silent server":         {given: atRest((*world).changeA, errSlowFetch), grants: "c2, c2"},
		"a removal lands":                     {given: atRest((*world).removeA, moved), grants: "c2 remove All, c2 remove All"},
		"no change brings no grant":           {given: atRest(changeOther, moved), grants: "c1, c1", check: writes(0)},
		"a change ends a rollback":            {given: rolledBack((*world).changeA, moved), grants: "c3, c3"},
		"for that, a slow fetch is awaited":   {given: rolledBack((*world).changeA, errSlowFetch), grants: "c1, c1", phase: api.RolledBack},
		"also before the rollback has begun":  {given: askedMeanwhile, grants: "c2, c2", check: historyOf("c2 c1+")},
		"another bundle's commit does not":    {given: rolledBack(changeOther, moved), grants: "c1, c1", phase: api.RolledBack},
		"nor does a force-push of the same":   {given: rolledBack(changeOther, gitsource.ErrRefNotFound), grants: "c1, c1", phase: api.RolledBack},
		"nor a cluster that joined meanwhile": {given: rolledBack(func(w *world) { w.join("z"); w.settle(); changeOther(w) }, moved), grants: "c1, c1, c1"},
	})
}

func TestSlowFetchRingsItsBundle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer, rung := make(chan struct{}), make(chan key, 2)
		defer close(answer)
		e := &earlierCommits{
			recent:  func(string) *poll.Snapshot { return nil },
			read:    func(string) (*poll.Snapshot, error) { <-answer; return nil, errors.New("too late") },
			ring:    func(bundle key) { rung <- bundle },
			fetches: map[string]*fetch{},
		}
		start := time.Now()
		if _, err := e.at("c1", key{}); !errors.Is(err, errFetching) || errors.Is(err, errSlowFetch) {
			t.Errorf("at first the answer is %v", err)
		}
		<-rung
		if _, err := e.at("c1", key{}); !errors.Is(err, errSlowFetch) || time.Since(start) != fetchPatience {
			t.Errorf("after %s the answer is %v", time.Since(start), err)
		}
	})
}
