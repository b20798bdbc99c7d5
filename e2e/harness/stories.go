package harness

import (
	"maps"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"
)

// Choose returns all the stories, or under `go test -short` the quick ones. A name that no story
// has fails the test either way, so that a renamed story cannot drop out of the quick tier.
func Choose[S any](t testing.TB, stories map[string]S, quick ...string) map[string]S {
	t.Helper()
	chosen := map[string]S{}
	for _, name := range quick {
		story, exists := stories[name]
		if !exists {
			t.Fatalf("the quick tier names %s, which does not exist", name)
		}
		chosen[name] = story
	}
	if testing.Short() {
		return chosen
	}
	return stories
}

// Together runs a subtest for each story, atOnce at a time, and returns when all have ended.
// Stories mostly wait, so t.Parallel, which follows the number of cores, would allow too few.
func Together[S any](t *testing.T, atOnce int, stories map[string]S, tell func(t *testing.T, name string, story S)) {
	var running errgroup.Group
	running.SetLimit(atOnce)
	for _, name := range slices.Sorted(maps.Keys(stories)) {
		running.Go(func() error {
			t.Run(name, func(t *testing.T) { tell(t, name, stories[name]) })
			return nil
		})
	}
	must(t, running.Wait())
}
