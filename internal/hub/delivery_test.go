package hub

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/registry"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
)

// fakeDepot names each artifact after its commit.
type fakeDepot struct {
	*world
	url        string
	failure    error
	successors map[string]string
	packs      atomic.Int32
}

func (d *fakeDepot) artifactEndpoint() (registry.Endpoint, error) {
	if d.url == "" {
		return registry.Endpoint{}, errNoListener
	}
	return registry.Endpoint{URL: d.url}, nil
}

func (d *fakeDepot) pack(_ context.Context, _ packSource, _ key, g *api.Grant) (string, error) {
	d.packs.Add(1)
	return "of " + g.Commit, d.failure
}

func (d *fakeDepot) successor(_ key, digest string) string { return d.successors[digest] }

func (*fakeDepot) ringBundle(key) {}

func (d *fakeDepot) bundlesOf(context.Context, key) (all []api.Bundle, _ error) {
	for _, name := range slices.Sorted(maps.Keys(d.bundles)) {
		all = append(all, *d.bundles[name])
	}
	return all, nil
}

// serveArtifacts gives the hub a listener, and has shop share its credentials with new agents.
func (w *world) serveArtifacts() *fakeDepot {
	depot := &fakeDepot{world: w, url: "https://hub"}
	w.depot, w.gitRepos["shop"].Spec.ShareCredentials = depot, true
	for _, c := range w.clusters {
		c.Status.Agent.Level = grant.Level
	}
	w.settle()
	return depot
}

func (w *world) deliverShop() *fakeDepot {
	depot := w.serveArtifacts()
	w.gitRepos["shop"].Spec.Delivery = api.DeliveryHub
	w.settle()
	return depot
}

// delivers checks the digests that canary and prod are granted. "git" stands for a grant without an artifact.
func delivers(want ...string) func(*world, *pass) bool {
	return func(w *world, _ *pass) bool {
		var got []string
		for _, cluster := range []string{"canary", "prod"} {
			switch d := w.deployed["shop-a"][cluster]; {
			case d.Spec.Grant.Artifact == nil && needsCredentials(d) && d.Spec.Grant.AgentLevel == 1:
				got = append(got, "git")
			case d.Spec.Grant.Artifact != nil && !needsCredentials(d) && d.Spec.Grant.AgentLevel == 3:
				got = append(got, d.Spec.Grant.Artifact.Digest)
			}
		}
		return slices.Equal(got, want)
	}
}

func (w *world) artifact(bundle string) *api.Artifact {
	return w.deployed[bundle]["prod"].Spec.Grant.Artifact
}

func TestDeliveryThroughTheHub(t *testing.T) {
	decideAll(t, map[string]decision{
		"a GitRepo's switch is no rollout, even while it is paused": {
			given: func(w *world) {
				w.serveArtifacts()
				w.gitRepos["shop"].Spec.Paused = true
				w.commit("shop", "a/x.yaml", "2")
				w.gitRepos["shop"].Spec.Delivery = api.DeliveryHub
			},
			grants: "c1 paused held, c1 paused held", check: delivers("of c1", "of c1"),
		},
		"a Cluster asks for itself": {
			given: func(w *world) {
				w.serveArtifacts()
				w.clusters["prod"].Spec.Delivery = api.DeliveryHub
			},
			grants: "c1, c1", phase: api.Complete, check: delivers("git", "of c1"),
		},
		"a Cluster cannot overrule its GitRepo": {
			given: func(w *world) {
				w.deliverShop()
				w.clusters["prod"].Spec.Delivery = api.DeliveryGit
			},
			grants: "c1, c1", check: delivers("of c1", "of c1"),
		},
		"the way back shares the credentials again": {
			given: func(w *world) {
				w.deliverShop()
				w.gitRepos["shop"].Spec.Delivery = ""
			},
			grants: "c1, c1", check: delivers("git", "git"),
		},
		"clusters that are alike cost one packing": {
			given: func(w *world) {
				w.deliverShop().packs.Store(0)
				w.commit("shop", "a/x.yaml", "2")
			},
			grants: "c2, c2",
			check: func(w *world, p *pass) bool {
				return delivers("of c2", "of c2")(w, p) && w.depot.(*fakeDepot).packs.Load() == 1
			},
		},
		"a commit to another bundle and a restart pack nothing": {
			given: func(w *world) {
				w.deliverShop().packs.Store(0)
				w.commit("shop", "b/x.yaml", "2")
				w.restart()
			},
			grants: "c1, c1",
			check:  func(w *world, p *pass) bool { return len(p.changes) == 0 && w.depot.(*fakeDepot).packs.Load() == 0 },
		},
		"a rollback packs the earlier commit": {
			given: func(w *world) {
				w.deliverShop()
				w.commit("shop", "a/x.yaml", "2")
				w.settle()
				w.restart()
				w.rollBack("shop-a", "c1")
			},
			grants: "c1, c1", check: delivers("of c1", "of c1"),
		},
		"what cannot be packed is not granted": {
			given: func(w *world) {
				w.deliverShop().failure = errors.New("the chart host is away")
				w.commit("shop", "a/x.yaml", "2")
			},
			grants: "c1 held, c1 held", says: "the chart host is away", check: delivers("of c1", "of c1"),
		},
		"nor is anything without a listener": {
			given: func(w *world) {
				w.deliverShop().url = ""
				w.commit("shop", "a/x.yaml", "2")
			},
			grants: "c1 held, c1 held", says: "--artifact-url",
		},
		"an old agent keeps git, and gets nothing new": {
			given: func(w *world) {
				w.serveArtifacts()
				w.clusters["prod"].Status.Agent.Level = 2
				w.gitRepos["shop"].Spec.Delivery = api.DeliveryHub
				w.commit("shop", "a/x.yaml", "2")
			},
			grants: "c2, c1 upgrade",
			check:  func(w *world, p *pass) bool { return delivers("of c2", "git")(w, p) && len(p.status.Warnings) == 1 },
		},
		"a new address and a new digest are passed on": {
			given: func(w *world) {
				depot := w.deliverShop()
				depot.url, depot.successors = "https://new", map[string]string{"of c1": "anew"}
			},
			grants: "c1, c1",
			check: func(w *world, p *pass) bool {
				return delivers("anew", "anew")(w, p) && w.artifact("shop-a").URL == "https://new"
			},
		},
		"a folder that vanishes may be an accident, and is known to its successor": {
			given: func(w *world) {
				w.deliverShop()
				w.commit("shop", "a/fleet.yaml", "", "a/x.yaml", "", "c/fleet.yaml", "{}")
				w.pass("shop-c")
			},
			grants: "c2 remove, c2 remove",
			check: func(w *world, p *pass) bool {
				return delivers("", "")(w, p) && !w.artifact("shop-a").Deliberate && slices.Equal(w.artifact("shop-c").Vacated, []string{"a"})
			},
		},
		"a grant that comes first names the bundles that its commit changes or removes": {
			given: func(w *world) {
				w.commit("shop", "c/fleet.yaml", "{}", "d/fleet.yaml", "{}", "d/x.yaml", "1")
				w.deliverShop()
				w.commit("shop", "a/x.yaml", "2", "b/x.yaml", "2", "d/fleet.yaml", "", "d/x.yaml", "")
			},
			grants: "c3, c3",
			check: func(w *world, _ *pass) bool {
				named := grant.Outdated{}
				named.Add(w.artifact("shop-a"))
				return len(named) == 2 && named.Has("shop-b") && named.Has("shop-d")
			},
		},
		"doNotDeploy is deliberate": {
			given: func(w *world) {
				w.deliverShop()
				w.commit("shop", "a/fleet.yaml", "targetCustomizations: [{clusterName: prod, doNotDeploy: true}]")
			},
			grants: "c1, c2 remove All", check: func(w *world, _ *pass) bool { return w.artifact("shop-a").Deliberate },
		},
	})
}

func TestAPackJobIsTriedAgainAndEndedWhenUnwanted(t *testing.T) {
	var jobs packJobs
	get := func(wait time.Duration, work func(context.Context) (string, error)) (string, error) {
		return jobs.get(t.Context(), packKey{}, time.Now().Add(wait), func() {}, work)
	}
	away := errors.New("away")
	if _, err := get(time.Minute, func(context.Context) (string, error) { return "", away }); !errors.Is(err, away) {
		t.Fatalf("got %v", err)
	}
	if _, err := get(time.Minute, nil); !errors.Is(err, away) {
		t.Fatalf("before the time to retry it got %v", err)
	}
	jobs.jobs[packKey{}].retry = time.Time{}
	ended := make(chan struct{})
	hang := func(ctx context.Context) (string, error) {
		<-ctx.Done()
		close(ended)
		return "", ctx.Err()
	}
	if _, err := get(0, hang); !errors.Is(err, away) {
		t.Fatalf("during the retry it got %v, want the last failure", err)
	}
	jobs.sweep()
	jobs.sweep()
	<-ended
}
