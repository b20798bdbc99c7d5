// Package simulation plays seeded stories against the agent's core, its gate and the hub's decisions,
// without a server. It holds only tests. docs/development.md describes it.
package simulation

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

const (
	defaultSteps = 40_000
	storyLength  = 30
)

// story is a seed and some of the moves that it gives. Each move draws from a source of its own, so it stays much the same when others are left out.
type story struct {
	seed  uint64
	moves []uint64
}

func newStory(seed uint64) story {
	s := story{seed: seed}
	for i := range uint64(storyLength) {
		s.moves = append(s.moves, i+1)
	}
	return s
}

func (s story) String() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(append([]uint64{s.seed}, s.moves...)), "[]"), " ", ",")
}

func newWorld(seed uint64) *world {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	w := &world{rand: rand.New(rand.NewPCG(seed, 0)), start: start, now: start}
	w.promptness = pick(w, []int{3, 12, 12})
	w.oracle = &oracle{world: w, ready: map[placement]time.Time{}, pruned: map[*cluster]int{}}
	for _, name := range []string{"shop", "infra", "team"}[:2+w.rand.IntN(2)] {
		w.repos = append(w.repos, &repo{name: name, head: &commit{id: name + "0", tree: tree{}, made: start}})
	}
	clusters := 1
	if w.rand.IntN(2) == 0 {
		clusters += w.rand.IntN(3)
		w.hub = &hub{world: w, bundles: map[string]*hubBundle{}, deployments: map[placement]*deployment{}}
		if one := new(intstr.FromInt32(1)); w.rand.IntN(2) == 0 {
			w.hub.strategy = &bundle.RolloutStrategy{
				MaxUnavailable: one, AutoPartitionSize: one, AutoPartitionThreshold: new(1),
				MinReadySeconds: new(int32(5)), ProgressDeadlineSeconds: new(int32(30)),
			}
		}
		w.hub.restart()
	}
	for i := range clusters {
		c := &cluster{world: w, name: fmt.Sprint("cluster-", i+1), label: labels[i%2], things: map[string]*thing{}, tampered: map[string]bool{}, letGo: map[string]time.Time{},
			records: map[object.Owner]record.Record{}}
		w.clusters = append(w.clusters, c)
		c.startAgent()
	}
	return w
}

// play returns the world as the story leaves it. log may be nil.
func (s story) play(log *[]string, verbose bool) *world {
	w := newWorld(s.seed)
	w.log, w.verbose = log, verbose
	w.tell("%d clusters, under a hub: %t", len(w.clusters), w.hub != nil)
	deck := w.deck()
	for _, move := range s.moves {
		w.rand = rand.New(rand.NewPCG(s.seed, move))
		pace, steps := w.rand.IntN(6), w.rand.IntN(150)
		w.now = w.now.Add(time.Millisecond)
		if move == 1 {
			w.fill()
			pace = 0
		} else {
			pick(w, deck)(w)
		}
		switch pace {
		case 0:
			w.settle()
		case 1:
			w.run(steps*10, 20*time.Second)
		case 2, 3:
			w.interrupt(1 + steps%3)
		default:
			w.run(steps, 20*time.Second)
		}
		if w.oracle.violation != nil {
			return w
		}
	}
	w.mend()
	w.settle()
	return w
}

// shrink leaves out moves for as long as the same property is broken.
func (s story) shrink(broken property) story {
	for before := 0; before != len(s.moves); {
		before = len(s.moves)
		for _, size := range []int{8, 4, 2, 1} {
			for end := len(s.moves); end >= size; end-- {
				shorter := story{s.seed, slices.Concat(s.moves[:end-size], s.moves[end:])}
				if v := shorter.play(nil, false).oracle.violation; v != nil && v.property == broken {
					s, end = shorter, end-size+1
				}
			}
		}
	}
	return s
}

// tell fails the test with the story, if that breaks a property.
func (s story) tell(t *testing.T, verbose bool) {
	var log []string
	if v := s.play(&log, verbose).oracle.violation; v != nil {
		t.Fatalf("%s: %s\n%s\nTo replay it with every write and status: make test-simulation STORY=%s", v.property, v.detail, strings.Join(log, "\n"), s)
	}
}

func number(t *testing.T, text string, fallback uint64) uint64 {
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestSimulation(t *testing.T) {
	if replay := os.Getenv("PLUMBLINE_TEST_STORY"); replay != "" {
		var numbers []uint64
		for text := range strings.SplitSeq(replay, ",") {
			numbers = append(numbers, number(t, text, 0))
		}
		story{numbers[0], numbers[1:]}.tell(t, true)
		return
	}
	budget, first := number(t, os.Getenv("PLUMBLINE_TEST_STEPS"), defaultSteps), number(t, os.Getenv("PLUMBLINE_TEST_SEED"), 1)
	// A gate without one of its proofs breaks several properties, and its test asks for the telling one.
	sought := property(os.Getenv("PLUMBLINE_TEST_PROPERTY"))
	var stories, steps uint64
	var deletions, calms int
	for ; steps < budget; stories++ {
		s := newStory(first<<32 + stories)
		w := s.play(nil, false)
		if v := w.oracle.violation; v != nil && (sought == "" || v.property == sought) {
			s.shrink(v.property).tell(t, false)
			t.Fatalf("story %s does not repeat: %s: %s", s, v.property, v.detail)
		}
		steps, deletions, calms = steps+uint64(w.steps), deletions+w.oracle.deletions, calms+w.oracle.calms
	}
	t.Logf("%d steps in %d stories; %d deletions and %d calm worlds were checked", steps, stories, deletions, calms)
	if budget >= defaultSteps && (deletions == 0 || calms == 0) {
		t.Error("the stories give the oracle nothing to check")
	}
}

func TestAStoryRepeats(t *testing.T) {
	for seed := range uint64(2) {
		var first, second []string
		newStory(seed).play(&first, true)
		newStory(seed).play(&second, true)
		if !slices.Equal(first, second) {
			t.Errorf("story %d went two ways", seed)
		}
	}
}
