package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// world holds the values that passes read, and stores what they decide. It has the clusters canary and prod,
// and the GitRepo shop with the bundles shop-a and shop-b, which are ready on both at commit c1.
type world struct {
	t        *testing.T
	now      time.Time
	clusters map[string]*api.Cluster
	gitRepos map[string]*polledRepo
	files    map[string]fstest.MapFS
	commits  map[string]*poll.Snapshot
	bundles  map[string]*api.Bundle
	memories map[string]*memory
	// deployed is by bundle and cluster.
	deployed map[string]map[string]*api.BundleDeployment
	needs    func(*api.Grant) int32
	depot    depot
	// charts serves every GitRepo. With impatient, a pass does not wait for it.
	charts    bundle.ChartFetcher
	impatient bool
}

// The verdicts that agents report.
var (
	ready     = status.Bundle{}
	erring    = status.Bundle{Failure: errors.New("rejected")}
	applying  = status.Bundle{Waiting: "a hook"}
	retaining = status.Bundle{Departures: []status.Departure{{Fate: status.Waiting}}}
)

func newWorld(t *testing.T) *world {
	w := &world{
		t: t, now: noon, needs: grant.Needs, clusters: map[string]*api.Cluster{}, gitRepos: map[string]*polledRepo{},
		files: map[string]fstest.MapFS{}, commits: map[string]*poll.Snapshot{}, bundles: map[string]*api.Bundle{},
		memories: map[string]*memory{}, deployed: map[string]map[string]*api.BundleDeployment{},
	}
	w.join("canary")
	w.join("prod")
	w.addRepo("shop", api.Target{ClusterSelector: &metav1.LabelSelector{}})
	w.commit("shop", "a/fleet.yaml", "{}", "a/x.yaml", "1", "b/fleet.yaml", "{}", "b/x.yaml", "1")
	w.settle()
	return w
}

func (w *world) join(name string) {
	online := metav1.Condition{Type: api.ConditionOnline, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.now)}
	w.clusters[name] = &api.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: api.ClusterStatus{Namespace: name, Conditions: []metav1.Condition{online}}}
}

func (w *world) addRepo(name string, target api.Target) {
	w.gitRepos[name] = &polledRepo{GitRepo: &api.GitRepo{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: api.GitRepoSpec{Targets: []api.Target{target}}}}
	w.files[name] = fstest.MapFS{}
}

// commit takes pairs of a path and its text, of which "" removes the file. Commits are named c1, c2 and so on.
func (w *world) commit(name string, pairs ...string) {
	w.t.Helper()
	files, repo := maps.Clone(w.files[name]), w.gitRepos[name]
	for pair := range slices.Chunk(pairs, 2) {
		if files[pair[0]] = (&fstest.MapFile{Data: []byte(pair[1])}); pair[1] == "" {
			delete(files, pair[0])
		}
	}
	snapshot, err := poll.Scan(w.t.Context(), files, poll.Settings{Name: name, Spec: repo.Spec}, bundle.Limits{})
	if err != nil {
		w.t.Fatal(err)
	}
	snapshot.Commit = fmt.Sprint("c", len(w.commits)+1)
	w.files[name], w.commits[snapshot.Commit] = files, snapshot
	w.now = w.now.Add(time.Second)
	head := newView(snapshot)
	head.seen = w.now
	earlier := &earlierCommits{recent: func(commit string) *poll.Snapshot { return w.commits[commit] }, fetches: map[string]*fetch{}}
	repo.look = &look{repo: repo.GitRepo, commit: head.commit, head: head, earlier: earlier, charts: w.charts, listed: w.now}
	for name := range snapshot.Bundles {
		if w.bundles[name] == nil {
			w.bundles[name] = &api.Bundle{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: api.BundleSpec{Repo: repo.Name}}
			w.memories[name], w.deployed[name] = newMemory(), map[string]*api.BundleDeployment{}
		}
	}
}

// forcePush makes a commit of shop unreadable.
func (w *world) forcePush(commit string) { w.failToRead(commit, gitsource.ErrRefNotFound) }

// failToRead makes the fetch of a commit of shop answer with an error, until the next commit.
func (w *world) failToRead(commit string, err error) {
	w.commits[commit] = nil
	w.gitRepos["shop"].look.earlier.fetches[commit] = &fetch{waiting: sets.New[key](), running: true, err: err}
}

// restart makes the hub forget what it has not stored.
func (w *world) restart() {
	for name := range w.memories {
		w.memories[name] = newMemory()
	}
}

func (w *world) rollBack(name, to string) {
	w.bundles[name].Spec.Rollback = &api.Rollback{From: w.bundles[name].Status.Commit, To: to}
}

// pass makes one decision about a bundle, and stores it. After one that has begun a download, it makes the next.
func (w *world) pass(name string) *pass {
	r := &w.memories[name].resolver
	if r.ring == nil {
		r.ring = func() {}
	}
	for {
		before, _ := r.attempts()
		p := w.passOnce(name)
		after, busy := r.attempts()
		for ; busy && !w.impatient; after, busy = r.attempts() {
			time.Sleep(time.Millisecond)
		}
		if w.impatient || before.IsSuperset(after) {
			return p
		}
	}
}

// attempts says how far each job has come, and whether any is running.
func (r *resolver) attempts() (ended sets.Set[resolveAttempt], busy bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ended = sets.New[resolveAttempt]()
	for _, job := range r.jobs {
		ended.Insert(resolveAttempt{job, job.failures, job.result != nil})
		busy = busy || job.stop != nil
	}
	return ended, busy
}

type resolveAttempt struct {
	job      *resolveJob
	failures int
	resolved bool
}

func (w *world) passOnce(name string) *pass {
	w.now = w.now.Add(time.Millisecond)
	b := w.bundles[name]
	repo := w.gitRepos[b.Spec.Repo]
	p := &pass{
		bundle: b, repo: repo.GitRepo, look: repo.look, memory: w.memories[name], around: w, needs: w.needs,
		deployed: maps.Clone(w.deployed[name]), started: noon.Add(-time.Hour), now: w.now, status: *b.Status.DeepCopy(), delivery: delivery{depot: w.depot},
	}
	for _, cluster := range slices.Sorted(maps.Keys(w.clusters)) {
		p.fleet.members = append(p.fleet.members, newMember(*w.clusters[cluster], nil, nil, grant.NewWorkspace(nil, nil)))
	}
	_ = p.decide(w.t.Context()) // The status shows the error.
	b.Status, p.memory.due = p.status, p.due
	for _, c := range p.changes {
		d := c.result(b, "")
		if c.grant != nil {
			d.Generation++
		}
		w.deployed[name][c.cluster.Name] = d
	}
	return p
}

// report makes a pass, and has the clusters that have a bundle, or the given ones, answer their grants.
func (w *world) report(name string, verdict status.Bundle, clusters ...string) {
	w.pass(name)
	for cluster, d := range w.deployed[name] {
		if len(clusters) == 0 || slices.Contains(clusters, cluster) {
			d.Status = verdict.Status()
			d.Status.Issued, d.Status.ObservedGeneration = new(d.Spec.Grant.Issued), d.Generation
		}
	}
}

// settle has every cluster report Ready on whatever it is granted.
func (w *world) settle() {
	for range 3 {
		for _, name := range slices.Sorted(maps.Keys(w.bundles)) {
			w.report(name, ready)
		}
	}
}

// grants describes a bundle's deployments, in the order of their clusters.
func (w *world) grants(name string) string {
	var all []string
	for _, cluster := range slices.Sorted(maps.Keys(w.deployed[name])) {
		d := w.deployed[name][cluster]
		g := d.Spec.Grant
		words := []string{g.Commit, map[bool]string{true: "remove"}[g.Remove], map[bool]string{true: "paused"}[g.Paused], string(g.MayPrune)}
		words = append(words, map[mark]string{awaitsRollout: "held", awaitsUpgrade: "upgrade"}[markOf(d)])
		all = append(all, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return strings.Join(all, ", ")
}

func (w *world) repos(context.Context) (repos []polledRepo, _ error) {
	for _, name := range slices.Sorted(maps.Keys(w.gitRepos)) {
		repos = append(repos, *w.gitRepos[name])
	}
	return repos, nil
}

func (w *world) bundle(_ context.Context, name string) *api.Bundle { return w.bundles[name] }

func (w *world) deployment(_ context.Context, m member, bundle string) *api.BundleDeployment {
	return w.deployed[bundle][m.Name]
}

// decision is a row of a table: what happens, and what the next pass over shop-a makes of it.
type decision struct {
	given func(w *world)
	// grants is what world.grants returns afterwards.
	grants string
	// The others are checked if they are set. says is part of the rollout's waitingFor or of the Bundle's message.
	phase api.RolloutPhase
	state api.State
	says  string
	check func(w *world, p *pass) bool
}

func decideAll(t *testing.T, table map[string]decision) {
	t.Helper()
	for name, c := range table {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c.given(w)
			p := w.pass("shop-a")
			s := p.status
			if got := w.grants("shop-a"); got != c.grants {
				t.Errorf("the grants are %q, want %q", got, c.grants)
			}
			if c.phase != "" && s.Rollout.Phase != c.phase || c.state != "" && s.Display.State != string(c.state) || !strings.Contains(s.Rollout.WaitingFor+s.Display.Message, c.says) {
				t.Errorf("it is %s and %s, waits for %q and says %q", s.Rollout.Phase, s.Display.State, s.Rollout.WaitingFor, s.Display.Message)
			}
			if c.check != nil && !c.check(w, p) {
				t.Errorf("the check fails on %+v", s)
			}
			if again := w.pass("shop-a"); len(again.changes) > 0 {
				t.Errorf("another pass writes again, and leaves %q", w.grants("shop-a"))
			}
		})
	}
}
