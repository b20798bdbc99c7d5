package rollout_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/rollout"
)

// world is a random fleet, with its budgets worked out apart from the code under test.
type world struct {
	*fleet

	random       *rand.Rand
	budgets      map[string]int // By the prefix of the names that they cover.
	strictCanary bool
	// skipsOffline is set if canaries that are all offline let production start.
	skipsOffline bool
	soak         time.Duration
}

// seeded names the seed in a failure.
type seeded struct {
	*testing.T

	seed uint64
}

func (s seeded) Fatalf(format string, args ...any) {
	s.Helper()
	s.T.Fatalf("seed %d: %s", s.seed, fmt.Sprintf(format, args...))
}

func newWorld(t *testing.T, seed uint64) *world {
	r := rand.New(rand.NewPCG(seed, 0))
	w := &world{random: r, budgets: map[string]int{}}
	canaries, prods := 1+r.IntN(4), 1+r.IntN(12)
	budget := func(prefix string, size int) string {
		if r.IntN(2) == 0 {
			w.budgets[prefix] = 1 + r.IntN(4)
			return fmt.Sprint(w.budgets[prefix])
		}
		percent := r.IntN(101)
		w.budgets[prefix] = max(1, size*percent/100)
		return fmt.Sprint(percent, "%")
	}
	soak, rollback, tolerated := 30*r.IntN(2), r.IntN(2) == 0, r.IntN(4)/3
	strategy := fmt.Sprintf("maxUnavailable: %s\nminReadySeconds: %d\nautoRollback: %t\ncountOffline: %t\nmaxUnavailablePartitions: %d\n",
		budget("", canaries+prods), soak, rollback, r.IntN(4) == 0, tolerated)
	const listed = "partitions:\n- {clusterSelector: {matchLabels: {env: canary}}, maxUnavailable: %s}\n- {clusterSelector: %s, maxUnavailable: %s}"
	switch r.IntN(4) {
	case 3: // It lists partitions, and sets nothing else.
		strategy, soak, tolerated, w.skipsOffline = canaryThenProd, 30, 0, true
		clear(w.budgets)
	case 0:
		strategy += fmt.Sprintf("autoPartitionThreshold: 5\nautoPartitionSize: %d", r.IntN(5))
	case 1:
		strategy += fmt.Sprintf(listed, budget("canary", canaries), "{matchLabels: {env: prod}}", budget("prod", prods))
	default: // The second partition holds the canaries too.
		whole := w.budgets[""]
		strategy += fmt.Sprintf(listed, budget("canary", canaries), "{}", budget("", canaries+prods))
		w.budgets[""] = min(whole, w.budgets[""])
	}
	w.fleet = newFleet(seeded{t, seed}, strategy, append(numbered("canary", canaries), numbered("prod", prods)...)...)
	w.strictCanary = len(w.Strategy.Partitions) > 0 && tolerated == 0 && (soak > 0 || rollback)
	w.soak = time.Duration(soak) * time.Second
	for i := range w.Clusters {
		if c := &w.Clusters[i]; r.IntN(10) == 0 {
			c.Deployed, c.Available = false, false
		} else if r.IntN(10) == 0 {
			c.Windows = []api.MaintenanceWindow{window("*/10 * * * *", 5*time.Minute, "")}
		}
	}
	return w
}

func (w *world) happen() {
	c := &w.Clusters[w.random.IntN(len(w.Clusters))]
	reports := c.Deployed && !c.Offline
	switch n := w.random.IntN(100); {
	case n < 60 && reports:
		w.ready(c.Name)
	case n >= 60 && n < 64 && reports:
		w.fail(c.Name)
	case n >= 64 && n < 67 && reports && c.Available:
		c.Available, c.UnavailableSince = false, w.Now
	case n >= 67 && n < 71 && !c.Offline:
		c.Offline, c.LastSeen = true, w.Now
	case n >= 71 && n < 82 && c.Offline:
		c.Offline, c.OnlineSince = false, w.Now
	case n == 82:
		c.Paused = !c.Paused
	case n == 83 || n == 84:
		w.commit()
	default:
		w.wait(time.Duration(w.random.IntN(90)) * time.Second)
	}
}

func (w *world) unavailable(prefix string) (n int) {
	for _, c := range w.Clusters {
		if strings.HasPrefix(c.Name, prefix) && (c.Offline && w.Strategy.CountOffline || !c.Offline && c.Deployed && !c.Available) {
			n++
		}
	}
	return n
}

// check is called just before a grant is written.
func (w *world) check(c *rollout.Cluster) {
	w.t.Helper()
	if open, _, _ := rollout.Open(c.Windows, w.Now); c.Current || c.Offline || c.Paused || !open {
		w.t.Fatalf("granted %+v", c)
	}
	if !c.Available {
		return
	}
	for prefix, budget := range w.budgets {
		if strings.HasPrefix(c.Name, prefix) && w.unavailable(prefix) >= budget {
			w.t.Fatalf("granted %s although %d of %q* are unavailable, with a budget of %d", c.Name, w.unavailable(prefix), prefix, budget)
		}
	}
	if !w.strictCanary || c.Labels["env"] != "prod" {
		return
	}
	proven, skipped := false, w.skipsOffline
	for _, canary := range w.Clusters {
		if canary.Labels["env"] != "canary" {
			continue
		}
		soaked := canary.Current && canary.Available && w.Now.Sub(canary.AvailableSince) >= w.soak
		skipped = skipped && canary.Offline && !canary.Current
		if proven = proven || soaked; !soaked && !canary.Offline && !canary.Paused {
			w.t.Fatalf("granted %s ahead of %+v", c.Name, canary)
		}
	}
	if !proven && !skipped {
		w.t.Fatalf("granted %s although no canary has proven the commit", c.Name)
	}
}

func TestNoOrderOfEventsExceedsABudgetOrSkipsACanary(t *testing.T) {
	for seed := range uint64(400) {
		w := newWorld(t, seed)
		for range 200 {
			w.happen()
			grants := w.decide().Grant
			if w.random.IntN(5) == 0 { // The hub dies among its writes, and comes back with its lists in another order.
				w.random.Shuffle(len(w.Clusters), reflect.Swapper(w.Clusters))
				grants = slices.DeleteFunc(grants, func(string) bool { return w.random.IntN(2) == 0 })
			}
			for _, name := range grants {
				w.check(w.cluster(name))
				w.grant(name)
			}
		}
	}
}

func TestDecisionStandsUntilItsRecheck(t *testing.T) {
	for seed := range uint64(200) {
		w := newWorld(t, seed)
		for range 100 {
			w.happen()
			w.step()
			if s := w.last.Status; s.WaitingFor == "" && s.Phase != api.Complete {
				w.t.Fatalf("waits for nothing: %+v", s)
			}
			probe := *w.fleet
			if probe.Now = w.last.Recheck.Add(-time.Nanosecond); w.last.Recheck.IsZero() {
				probe.Now = w.Now.Add(1000 * time.Hour)
			}
			probe.Clusters = slices.Clone(w.Clusters)
			slices.Reverse(probe.Clusters)
			if again := probe.decide(); len(again.Grant) > 0 || !reflect.DeepEqual(again.Status, w.last.Status) || again.Proven != w.last.Proven {
				w.t.Fatalf("the decision changed from\n%+v to\n%+v", w.last, again)
			}
		}
	}
}

// After any history, a commit that works reaches every cluster. Clusters that are broken stay so until they get it.
func TestGoodCommitAlwaysFinishes(t *testing.T) {
	for seed := range uint64(400) {
		w := newWorld(t, seed)
		for range w.random.IntN(100) {
			w.happen()
			w.step()
		}
		w.commit()
		for i := range w.Clusters {
			if c := &w.Clusters[i]; !c.Available {
				c.UnavailableSince = w.Now
			}
			w.Clusters[i].Offline, w.Clusters[i].Paused = false, false
		}
		for round := 0; ; round++ {
			granted := w.step()
			if w.last.Proven {
				break
			}
			if round > 200 || len(granted) == 0 && w.last.Recheck.IsZero() {
				w.t.Fatalf("stuck: %+v", w.last.Status)
			}
			if w.ready(granted...); len(granted) == 0 {
				w.Now = w.last.Recheck
			}
		}
		if s := w.last.Status; s.Available != len(w.Clusters) || s.WaitingFor != "" {
			w.t.Fatalf("proven with %+v", s)
		}
	}
}
