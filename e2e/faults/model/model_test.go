// Package model plays random commits, hand edits, rules and restarts against the agent on a real API
// server, alone and under a hub. After each step an oracle that shares no code with either says what must be true.
package model

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/dynamic"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

const (
	defaultSteps = 120
	// A long run is many worlds, so that a failure can be replayed in seconds.
	maxStepsPerWorld = 250
	minWorlds        = 6
	// worldsAtOnce hides the time that each spends waiting for a poll.
	worldsAtOnce = 6
	// One world in hubEvery is under the hub, where a step takes about twice as long.
	hubEvery   = 6
	stepsShown = 12
)

func TestModel(t *testing.T) {
	steps, seed := setting(t, "PLUMBLINE_TEST_STEPS", defaultSteps), setting(t, "PLUMBLINE_TEST_SEED", 1)
	t.Setenv("GOGC", "300") // The servers and the agents inherit it, and trade memory for time.
	cluster := harness.StartCluster(t, controlplane.Options{})
	cluster.Apply(t, widgetDefinition)
	cluster.MustKubectl(t, "apply", "--server-side", "--filename=../../../internal/crds")
	cluster.MustKubectl(t, "wait", "--for=condition=Established", "--timeout=2m", "customresourcedefinitions", "--all")
	client, err := dynamic.NewForConfig(cluster.Config(controlplane.Person))
	must(t, err)

	hub := cluster.StartHub(t, "--poll-interval", "100ms")

	worlds := max(minWorlds, (steps+maxStepsPerWorld-1)/maxStepsPerWorld)
	counts := tally{moves: map[string]int{}, verdicts: map[string]int{}, underHub: map[string]int{}}
	places := make(chan struct{}, worldsAtOnce)
	var running sync.WaitGroup
	for i := range worlds {
		places <- struct{}{}
		running.Go(func() {
			defer func() { <-places }()
			name := fmt.Sprintf("world-%04d", i)
			t.Run(name, func(t *testing.T) {
				w, random := newWorld(t, cluster, client, name), rand.New(rand.NewPCG(uint64(seed), uint64(i)))
				if i%hubEvery == 0 {
					w.join(hub)
				} else {
					w.watchStatus(w.home(), w.home())
				}
				var story []string
				defer func() {
					if t.Failed() {
						t.Logf("the last steps:\n%s\nthe oracle: %s\nto replay: make test-model STEPS=%d SEED=%d TESTFLAGS='-run TestModel/%s'",
							strings.Join(story[max(0, len(story)-stepsShown):], "\n"), encode(w.now), steps, seed, name)
					}
				}()
				for n := range (steps + i) / worlds {
					s := next(random, w.now)
					story = append(story, fmt.Sprintf("%4d  %s", n+1, strings.Join(s.story, "\n      ")))
					before := w.now
					if err := w.play(s); err != nil {
						t.Fatalf("seed %d, step %d: %v", seed, n+1, err)
					}
					counts.add(before, s)
				}
			})
		})
	}
	running.Wait()
	t.Logf("seed %d: %d steps passed\nmoves: %v\nverdicts checked: %v\nchecked under the hub: %v", seed, counts.steps, counts.moves, counts.verdicts, counts.underHub)
}

// tally counts what has been played and checked.
type tally struct {
	sync.Mutex
	steps                     int
	moves, verdicts, underHub map[string]int
}

func (c *tally) add(before *oracle, s step) {
	c.Lock()
	defer c.Unlock()
	c.steps++
	for _, sort := range s.sorts {
		c.moves[sort]++
	}
	for _, v := range s.after.verdicts() {
		c.verdicts[v.State]++
	}
	for _, change := range s.after.changes(before) {
		if before.Hub {
			c.underHub[change]++
		}
	}
}

func setting(t *testing.T, name string, fallback int) int {
	if os.Getenv(name) == "" {
		return fallback
	}
	value, err := strconv.Atoi(os.Getenv(name))
	if err != nil || value < 0 {
		t.Fatalf("%s is %q, and must be a whole number", name, os.Getenv(name))
	}
	return value
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
