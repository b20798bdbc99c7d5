package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
)

// chartHost is a chart repository that can fail, in a world where shop-a runs app 1.0.0 from the range ^1 at commit c2.
type chartHost struct {
	*world
	server *charttest.Repository
	real   bundle.ChartFetcher

	mu sync.Mutex
	// fail, if set, answers in the server's place.
	fail func(context.Context) error
}

func newChartHost(t *testing.T) *chartHost {
	h := &chartHost{world: newWorld(t), server: charttest.NewRepository(t, charttest.Options{})}
	h.real, h.charts = chartsource.New(t.TempDir(), chartsource.Limits{}).With(chartsource.Access{Recheck: true}), h
	for _, c := range h.clusters {
		c.Status.Agent.Level = grant.Level
	}
	h.publish("1.0.0")
	h.use("^1")
	h.settle()
	return h
}

func (h *chartHost) Fetch(context.Context, bundle.ChartRef) ([]byte, error) {
	return nil, errors.New("the hub must ask for the version too")
}

func (h *chartHost) Resolve(ctx context.Context, ref bundle.ChartRef) ([]byte, string, error) {
	h.mu.Lock()
	fail := h.fail
	h.mu.Unlock()
	if fail != nil {
		return nil, "", fail(ctx)
	}
	return bundle.Resolve(ctx, h.real, ref)
}

func (h *chartHost) answer(fail func(context.Context) error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fail = fail
}

func (h *chartHost) goDown() {
	h.answer(func(context.Context) error { return errors.New("no route to host") })
}

func (h *chartHost) publish(version string) {
	h.server.Publish(charttest.Package(h.t, "app", version, map[string]string{"templates/a.yaml": fmt.Sprint("# ", h.now)}))
}

// use commits a version or a range, with new values and more lines of fleet.yaml.
func (h *chartHost) use(version string, lines ...string) {
	helm := fmt.Sprintf("helm: {repo: %q, chart: app, version: %q, values: {n: %d}}\n", h.server.URL, version, len(h.commits))
	h.commit("shop", "a/x.yaml", "", "a/fleet.yaml", helm+strings.Join(lines, "\n"))
}

// upgrade rolls 1.1.0 out with c3. Then 1.2.0 appears.
func (h *chartHost) upgrade(verdict status.Bundle, lines ...string) {
	h.publish("1.1.0")
	h.use("^1", lines...)
	h.report("shop-a", verdict)
	h.pass("shop-a")
	h.publish("1.2.0")
}

// resync publishes a version, and syncs all clusters.
func (h *chartHost) resync(version string, verdict status.Bundle) {
	h.publish(version)
	h.bundles["shop-a"].Spec.ForceSyncGeneration++
	h.report("shop-a", verdict)
	h.pass("shop-a")
}

// failSync lets a sync bring 1.1.0, which fails until its deadline has passed.
func (h *chartHost) failSync() {
	h.resync("1.1.0", erring)
	h.now = h.now.Add(time.Hour)
	h.pass("shop-a")
}

func (h *chartHost) undoSync() {
	b := h.bundles["shop-a"]
	b.Spec.Rollback = &api.Rollback{From: b.Status.Commit, To: b.Status.Commit, Syncs: b.Spec.ForceSyncGeneration}
	h.settle()
}

// inherit leaves what a hub that pinned nothing would have stored.
func (h *chartHost) inherit() {
	for i := range h.bundles["shop-a"].Status.History {
		h.bundles["shop-a"].Status.History[i].Pinning = nil
	}
	for _, d := range h.deployed["shop-a"] {
		g := d.Spec.Grant
		g.Pins, g.AgentLevel, g.Version = nil, 1, h.commits[g.Commit].Offer(h.t.Context(), "shop-a", g.Cluster).Version(g.Source, g.Sync)
	}
	h.restart()
}

func (h *chartHost) add(cluster string) {
	h.join(cluster)
	h.clusters[cluster].Status.Agent.Level = grant.Level
}

// granted gives each cluster's commit and chart.
func (h *chartHost) granted() string {
	var all []string
	for _, cluster := range slices.Sorted(maps.Keys(h.deployed["shop-a"])) {
		g := h.deployed["shop-a"][cluster].Spec.Grant
		all = append(all, strings.TrimSpace(g.Commit+" "+strings.TrimPrefix(status.Versions(g.Pins), "app ")))
		if !h.commits[g.Commit].Offer(h.t.Context(), "shop-a", g.Cluster).Gives(g) || len(g.Pins) > 0 && g.AgentLevel < 3 {
			h.t.Errorf("an agent could not verify %+v", g)
		}
	}
	return strings.Join(all, ", ")
}

func TestPinning(t *testing.T) {
	const automatic = "rolloutStrategy: {autoRollback: true, minReadySeconds: 0, progressDeadlineSeconds: 60}"
	syncAll := func(h *chartHost) { h.bundles["shop-a"].Spec.ForceSyncGeneration++ }
	for name, c := range map[string]struct {
		given func(*chartHost)
		// says is part of the Bundle's message or warnings.
		granted, says string
	}{
		"a release alone changes nothing":    {given: func(h *chartHost) { h.publish("1.1.0"); h.restart() }, granted: "c2 1.0.0, c2 1.0.0"},
		"nor does another bundle's commit":   {given: func(h *chartHost) { h.publish("1.1.0"); h.commit("shop", "b/x.yaml", "2") }, granted: "c2 1.0.0, c2 1.0.0"},
		"a cluster that joins gets the same": {given: func(h *chartHost) { h.publish("1.1.0"); h.restart(); h.add("new") }, granted: "c2 1.0.0, c2 1.0.0, c2 1.0.0"},
		"production gets what the canary ran": {
			given:   func(h *chartHost) { h.upgrade(applying, canaryFirst); h.restart(); h.settle() },
			granted: "c3 1.1.0, c3 1.1.0",
		},
		"a commit for production alone takes a new chart to the canary first": {
			given: func(h *chartHost) {
				h.publish("1.1.0")
				h.commit("shop", "a/fleet.yaml", string(h.files["shop"]["a/fleet.yaml"].Data)+canaryFirst+"\ntargetCustomizations: [{clusterName: prod, defaultNamespace: two}]")
			},
			granted: "c3 1.1.0, c2 1.0.0",
		},
		"a rule skips no canary with a new chart": {
			given: func(h *chartHost) {
				h.publish("1.1.0")
				h.commit("shop", "a/fleet.yaml", string(h.files["shop"]["a/fleet.yaml"].Data)+canaryFirst+"\ndiff: {comparePatches: [{kind: Secret, jsonPointers: [/data]}]}")
			},
			granted: "c3 1.1.0, c2 1.0.0",
		},
		"ranges differ by cluster": {
			given: func(h *chartHost) {
				h.publish("2.1.0")
				h.use("^1", "targetCustomizations: [{clusterName: canary, helm: {version: ^2}}]")
			},
			granted: "c3 2.1.0, c3 1.0.0",
		},
		"an unlocked dependency": {
			given: func(h *chartHost) {
				h.commit("shop", "a/fleet.yaml", canaryFirst, "a/Chart.yaml",
					fmt.Sprintf("{apiVersion: v2, name: a, version: 0.1.0, dependencies: [{name: app, version: ^1, repository: %q}]}", h.server.URL))
				h.pass("shop-a")
				h.publish("1.1.0")
				h.settle()
			},
			granted: "c3 1.0.0, c3 1.0.0",
		},
		"a sync resolves again": {given: func(h *chartHost) { h.publish("1.1.0"); syncAll(h) }, granted: "c2 1.1.0, c2 1.1.0"},
		"its chart goes to the canary first": {
			given:   func(h *chartHost) { h.use("^1", canaryFirst); h.settle(); h.resync("1.1.0", applying) },
			granted: "c3 1.1.0, c3 1.0.0",
		},
		"a sync is rolled back automatically, and its commit is not": {
			given: func(h *chartHost) {
				h.use("^1", automatic)
				h.settle()
				h.failSync()
				h.restart()
				h.goDown()
				h.settle()
			},
			granted: "c3 1.0.0, c3 1.0.0", says: "the last sync was rolled back: ",
		},
		"the next sync tries again": {
			given:   func(h *chartHost) { h.use("^1", automatic); h.settle(); h.failSync(); h.resync("1.2.0", ready) },
			granted: "c3 1.2.0, c3 1.2.0",
		},
		"a sync is rolled back by hand": {
			given:   func(h *chartHost) { h.resync("1.1.0", ready); h.settle(); h.undoSync() },
			granted: "c2 1.0.0, c2 1.0.0", says: "the last sync was rolled back by hand",
		},
		"and that is undone": {
			given: func(h *chartHost) {
				h.resync("1.1.0", ready)
				h.undoSync()
				h.bundles["shop-a"].Spec.Rollback = nil
			},
			granted: "c2 1.1.0, c2 1.1.0",
		},
		"a chart that was rolled back is no way back": {
			given: func(h *chartHost) {
				h.resync("1.1.0", ready)
				h.settle()
				h.undoSync()
				h.resync("1.2.0", ready)
				h.undoSync()
			},
			granted: "c2 1.0.0, c2 1.0.0", says: "by hand",
		},
		"nor is one that never proved itself": {
			given: func(h *chartHost) {
				h.resync("1.1.0", erring)
				h.use("^1", automatic)
				h.report("shop-a", erring)
				h.pass("shop-a")
				h.now = h.now.Add(time.Hour)
			},
			granted: "c2 1.0.0, c2 1.0.0",
		},
		"a sync of one cluster does not": {
			given: func(h *chartHost) {
				h.publish("1.1.0")
				request.Put(h.bundles["shop-a"], api.ActionRequest{Action: api.ActionSync, Cluster: "prod", Count: 1})
			},
			granted: "c2 1.0.0, c2 1.0.0",
		},
		"a rollback by hand needs no chart host": {
			given:   func(h *chartHost) { h.upgrade(ready); h.restart(); h.goDown(); h.rollBack("shop-a", "c2") },
			granted: "c2 1.0.0, c2 1.0.0",
		},
		"a rollback of one cluster": {
			given:   func(h *chartHost) { h.upgrade(ready); h.restart(); h.rollBackOn("prod", "c2") },
			granted: "c3 1.1.0, c2 1.0.0",
		},
		"an automatic rollback": {
			given:   func(h *chartHost) { h.upgrade(erring, automatic); h.restart(); h.now = h.now.Add(time.Hour) },
			granted: "c2 1.0.0, c2 1.0.0",
		},
		"a sync during a rollback keeps its chart": {
			given:   func(h *chartHost) { h.upgrade(ready); h.rollBack("shop-a", "c2"); h.settle(); syncAll(h) },
			granted: "c2 1.0.0, c2 1.0.0",
		},
		"a sync that failed loses no pin": {
			given: func(h *chartHost) {
				h.goDown()
				syncAll(h)
				h.pass("shop-a")
				h.answer(nil)
				h.upgrade(ready)
				h.rollBack("shop-a", "c2")
			},
			granted: "c2 1.0.0, c2 1.0.0",
		},
		"a rollback to a commit that the history lacks is pinned too": {
			given: func(h *chartHost) {
				h.upgrade(ready)
				b := &h.bundles["shop-a"].Status
				b.History = slices.Delete(b.History, 1, 2)
				h.rollBack("shop-a", "c2")
				h.settle()
				h.publish("1.3.0")
				h.restart()
			},
			granted: "c2 1.2.0, c2 1.2.0", says: "without pins",
		},
		"a range is held without its host": {given: func(h *chartHost) { h.goDown(); h.use("^1") }, granted: "c2 1.0.0, c2 1.0.0", says: "no route to host"},
		"and goes on once that is back": {
			given: func(h *chartHost) {
				h.goDown()
				h.use("^1")
				h.pass("shop-a")
				h.answer(nil)
				h.now = h.now.Add(time.Minute)
				h.pass("shop-a")
			},
			granted: "c3 1.0.0, c3 1.0.0",
		},
		"an exact version is left to the agents": {given: func(h *chartHost) { h.goDown(); h.use("1.0.0") }, granted: "c3, c3", says: "unverified"},
		"but not to one that the hub delivers to": {
			given: func(h *chartHost) {
				h.goDown()
				h.clusters["prod"].Spec.Delivery = api.DeliveryHub
				h.depot = new(Hub)
				h.use("1.0.0")
			},
			granted: "c3, c2 1.0.0", says: "cannot pin a download",
		},
		"but not beside a range": {
			given: func(h *chartHost) {
				h.goDown()
				h.commit("shop", "a/fleet.yaml", "{}", "a/Chart.yaml", fmt.Sprintf(
					"{apiVersion: v2, name: a, version: 0.1.0, dependencies: [{name: app, version: 1.0.0, repository: %q}, {name: db, version: ^1, repository: %[1]q}]}", h.server.URL))
			},
			granted: "c2 1.0.0, c2 1.0.0", says: "no route to host",
		},
		"nor if it is not published yet": {given: func(h *chartHost) { h.use("1.5.0") }, granted: "c2 1.0.0, c2 1.0.0", says: "no version matches"},
		"an older agent gets no pin": {
			given:   func(h *chartHost) { h.clusters["prod"].Status.Agent.Level = 2; h.use("^1") },
			granted: "c3 1.0.0, c2 1.0.0", says: "upgrade the agent",
		},
		"an upgraded hub grants and downloads nothing": {given: func(h *chartHost) { h.inherit(); h.goDown() }, granted: "c2, c2"},
		"it warns when a cluster joins":                {given: func(h *chartHost) { h.inherit(); h.add("new") }, granted: "c2, c2 1.0.0, c2", says: "without pins"},
		"its next commit is pinned":                    {given: func(h *chartHost) { h.inherit(); h.use("^1") }, granted: "c3 1.0.0, c3 1.0.0"},
		"so is its next sync":                          {given: func(h *chartHost) { h.inherit(); syncAll(h) }, granted: "c2 1.0.0, c2 1.0.0"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newChartHost(t)
			c.given(h)
			s := h.pass("shop-a").status
			said := s.Display.Message + s.Rollout.WaitingFor + strings.Join(s.Warnings, " ")
			if got := h.granted(); got != c.granted || !strings.Contains(said, c.says) || c.says == "" && (len(s.Warnings) > 0 || s.Display.State == string(api.ErrApplied)) {
				t.Errorf("granted %q, want %q; it says %q", got, c.granted, said)
			}
			if again := h.pass("shop-a"); len(again.changes) > 0 {
				t.Errorf("another pass writes again, and leaves %q", h.granted())
			}
		})
	}
}

func TestUndoingASyncSparesTheClustersThatMissedIt(t *testing.T) {
	h := newChartHost(t)
	h.use("^1", canaryFirst)
	h.settle()
	prod := func() int64 { return h.deployed["shop-a"]["prod"].Generation }
	before := prod()
	h.resync("1.1.0", erring)
	h.undoSync()
	if got := h.granted(); got != "c3 1.0.0, c3 1.0.0" || prod() != before {
		t.Errorf("granted %q, and production's grant was written %d times", got, prod()-before)
	}
	request.Put(h.bundles["shop-a"], api.ActionRequest{Action: api.ActionSync, Cluster: "prod", Count: 1})
	if h.pass("shop-a"); prod() == before {
		t.Error("production cannot be synced alone")
	}
}

func TestADependentWaitsForItsDependencysNewChart(t *testing.T) {
	h := newChartHost(t)
	h.publish("1.1.0")
	h.bundles["shop-a"].Spec.ForceSyncGeneration++
	h.commit("shop", "b/fleet.yaml", "dependsOn: [{name: shop-a}]")
	want := func(when, grants string) {
		t.Helper()
		if h.pass("shop-b"); h.grants("shop-b") != grants {
			t.Fatalf("%s: the dependent has %q, want %q", when, h.grants("shop-b"), grants)
		}
	}
	want("before the range is resolved", "c1 held, c1 held")
	h.report("shop-a", ready, "canary")
	want("once the canary has the chart", "c3, c1 held")
	h.report("shop-a", ready)
	want("once all have it", "c3, c3")
}

func TestASilentChartHostHoldsOnlyItsBundle(t *testing.T) {
	h, givenUp := newChartHost(t), make(chan struct{})
	h.answer(func(ctx context.Context) error {
		<-ctx.Done()
		close(givenUp)
		return ctx.Err()
	})
	h.impatient = true
	h.use("^1")
	h.commit("shop", "b/x.yaml", "2")
	h.settle()
	if a, b := h.grants("shop-a"), h.grants("shop-b"); a != "c2, c2" || b != "c4, c4" {
		t.Errorf("the chart has %q, and the other bundle %q", a, b)
	}
	h.memories["shop-a"].resolver.keep(nil)
	<-givenUp
}
