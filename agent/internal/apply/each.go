package apply

import (
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/plumbline-gitops/plumbline/diff"
)

// helpers bounds the extra goroutines of all bundles together. At a start every bundle waits for
// the same lists, and thousands of waiting stacks would set the peak of memory.
var helpers = semaphore.NewWeighted(128)

// each calls do for 0 to n-1, in parallel as far as helpers are free, and returns every failure in that order.
func each(n int, do func(i int) error) error {
	failures := make([]error, n)
	var next atomic.Int64
	work := func() {
		for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
			failures[i] = do(int(i))
		}
	}
	var group sync.WaitGroup
	for range min(n, diff.Parallel) - 1 {
		if helpers.TryAcquire(1) {
			group.Go(func() {
				defer helpers.Release(1)
				work()
			})
		}
	}
	work()
	group.Wait()
	return errors.Join(failures...)
}
