package agent

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"

	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// want is what a commit asks of one bundle. A unit without one enforces its record.
type want struct {
	commit string
	info   api.CommitInfo
	// removed is set when the bundle is to go. Otherwise there is a deployment, or err says why not.
	removed    bool
	dir        string
	deployment *bundle.Deployment
	err        error
	warnings   []string
	charts     bundle.ChartFetcher
	// cycle is set when the bundle's dependencies lead back to it.
	cycle error

	// issued is when a hub granted the commit.
	issued time.Time
	skew   skew

	// The rest governs a removal. deliberate means that an empty repository is no reason to doubt it.
	deliberate, paused, keepResources bool
	// doubt, if set, says why the bundle may still be meant for the cluster. It then keeps what it has.
	doubt error
}

// facts is what the other units, and the repository's status, know of a unit.
type facts struct {
	apply.Neighbour
	status.Brief
	labels     map[string]string
	allowEmpty bool
	// removed is set once the bundle has no status of its own. Its retained objects show on the repository.
	removed  bool
	retained []api.RetainedStatus
	// status is the last that was reported, and about the want that it is about.
	status *api.BundleDeploymentStatus
	about  *want
}

// schedule is the state of one unit's turn-taking. repository.mu guards it, and the unit's facts.
type schedule struct {
	want           *want
	assigned       bool
	dirty, running bool
	// urgent work follows from a commit, and the commit is not handled until it is done.
	urgent, runningUrgent bool
	// unrendered is set from a new want until the first attempt to render it.
	unrendered, deploying bool
	// afterQuiet and afterAny ask to be woken by a change in other units: once none is busy, or at once.
	afterQuiet, afterAny bool
	// seen is repository.version when the unit's last turn began.
	seen int
}

// repository runs the units of one repository.
type repository struct {
	agent *agent
	name  string
	board status.Board
	log   *slog.Logger
	ctx   context.Context
	// changed tells the repository's status writer to look again.
	changed signal
	turns   sync.WaitGroup
	// paused stops corrections and pruning. Unlike a want, it does not have to wait for git.
	paused atomic.Bool
	binding

	mu sync.Mutex
	// moved is broadcast whenever a turn ends or a render finishes.
	moved *sync.Cond
	// gate holds the units in beginDeploy, of which there are gated. Waking them all for each render would take quadratic time.
	gate   sync.Cond
	gated  int
	units  map[string]*unit
	stakes stakes
	// version counts changes to any unit's facts, and progress the applies that succeeded.
	version, progress int
	// neighbours and sorted are nil from a change of the facts, or of the set of units, until they are next needed.
	neighbours []apply.Neighbour
	sorted     []*unit
}

// loadRepository returns a repository with a unit for each record. They take turns until life ends.
func (a *agent) loadRepository(ctx, life context.Context, name string) (*repository, error) {
	r := &repository{
		agent: a, name: name, log: a.Log.With("repo", name), ctx: life, changed: newSignal(), units: map[string]*unit{}, stakes: stakes{},
		board: status.Board{Namespace: a.Namespace, Repo: name, Cluster: a.Cluster.Name},
	}
	r.moved, r.gate.L = sync.NewCond(&r.mu), &r.mu
	records, err := record.LoadAll(ctx, a.client, a.Namespace, name)
	if err != nil {
		return nil, err
	}
	for bundle, loaded := range records {
		r.units[bundle] = r.newUnit(bundle, loaded)
		if loaded.Record.DefaultAccount {
			r.needsDefault.Store(true)
		}
	}
	return r, nil
}

// openRepository loads the records and the last status. No unit runs before the first assign.
func (a *agent) openRepository(ctx context.Context, name string, view *kube.View) (*repository, error) {
	r, err := a.loadRepository(ctx, ctx, name)
	if err != nil {
		return nil, err
	}
	published, err := r.board.Published(ctx, view)
	if err != nil {
		return nil, err
	}
	for bundle, last := range published {
		r.unit(bundle).inherit(last)
	}
	a.Metrics.AddBusy(name, 0)
	context.AfterFunc(ctx, func() { r.update(func() {}) })
	return r, nil
}

// update changes the guarded state, and lets everyone who waits look at it.
func (r *repository) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	r.moved.Broadcast()
	if r.gated > 0 && (r.ctx.Err() != nil || !r.rendering()) {
		r.gate.Broadcast()
	}
}

func (r *repository) owner(bundle string) object.Owner {
	return object.Owner{Namespace: r.agent.Namespace, Repo: r.name, Bundle: bundle}
}

func (r *repository) unit(bundle string) *unit {
	if r.units[bundle] == nil {
		r.units[bundle] = r.newUnit(bundle, record.New(r.agent.client, r.owner(bundle)))
		r.sorted = nil
	}
	return r.units[bundle]
}

// assign gives the named bundles their wants, and all others the want rest, which may be nil.
// A unit that already has its want is left alone.
func (r *repository) assign(wants map[string]*want, rest *want) {
	r.agent.forgetCensus()
	r.update(func() {
		for bundle := range wants {
			r.unit(bundle)
		}
		for bundle, u := range r.units {
			w := cmp.Or(wants[bundle], rest)
			if w != u.want || !u.assigned {
				r.give(u, w)
			}
		}
	})
}

// appliedWants returns the wants whose deployments are applied in full, with nothing wrong.
func (r *repository) appliedWants() map[string]*want {
	r.mu.Lock()
	defer r.mu.Unlock()
	applied := make(map[string]*want, len(r.units))
	for name, u := range r.units {
		if f := &u.facts; f.Settled && !f.Busy && f.State != api.ErrApplied && u.want != nil && u.want.deployment != nil {
			applied[name] = u.want
		}
	}
	return applied
}

func (r *repository) give(u *unit, w *want) {
	u.want, u.assigned = w, true
	before := u.facts.Neighbour
	u.unrendered, u.facts.Busy, u.facts.Wants, r.neighbours = true, true, nil, nil
	r.stakes.move(u, before, u.facts.Neighbour)
	r.wakeLocked(u, true)
	r.gate.Broadcast()
}

// enforceRecords starts the units that have no want yet, on their records alone.
func (r *repository) enforceRecords() {
	r.update(func() {
		for _, u := range r.units {
			if !u.assigned {
				r.give(u, nil)
			}
		}
	})
}

// setPaused takes effect on the next turn of each unit. Ending a pause brings that turn.
func (r *repository) setPaused(paused bool) {
	if was := r.paused.Swap(paused); !was || paused {
		return
	}
	r.update(func() {
		for _, u := range r.units {
			if u.assigned {
				r.wakeLocked(u, true)
			}
		}
	})
}

// recordedName returns the name under which a folder was last deployed. A fleet.yaml that cannot
// be read no longer tells a name that it sets.
func (r *repository) recordedName(dir string) (name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, u := range r.units {
		if u.recordedDir == dir && !u.facts.removed {
			if name != "" {
				return ""
			}
			name = u.name
		}
	}
	return name
}

// recordedDirs returns the folder that each bundle was last deployed from.
func (r *repository) recordedDirs() map[string]string {
	r.mu.Lock()
	defer r.mu.Unlock()
	dirs := make(map[string]string, len(r.units))
	for name, u := range r.units {
		dirs[name] = u.recordedDir
	}
	return dirs
}

func (r *repository) wake(u *unit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wakeLocked(u, false)
}

func (r *repository) wakeLocked(u *unit, urgent bool) {
	if r.ctx.Err() != nil || r.units[u.name] != u {
		return
	}
	u.dirty, u.urgent = true, u.urgent || urgent
	if !u.running {
		u.running = true
		r.agent.Metrics.AddBusy(r.name, 1)
		r.turns.Go(func() {
			defer r.agent.Metrics.AddBusy(r.name, -1)
			r.run(u)
		})
	}
}

// run gives a unit turns for as long as it is dirty.
func (r *repository) run(u *unit) {
	for again := true; again; {
		var w *want
		r.update(func() {
			w, u.seen, u.runningUrgent = u.want, r.version, u.urgent
			// It goes on waiting for the others. Otherwise a commit could count as handled during this turn.
			u.dirty, u.urgent = false, false
		})
		t := u.reconcile(r.ctx, w)
		finished := false
		r.update(func() {
			u.afterQuiet, u.afterAny, u.runningUrgent = t.afterQuiet, t.afterAny, false
			if finished = t.finished && u.want == w; finished {
				delete(r.units, u.name)
				r.stakes.move(u, u.facts.Neighbour, apply.Neighbour{})
				r.version, r.neighbours, r.sorted = r.version+1, nil, nil
			}
			r.wakeWaiters()
			again = u.dirty && !finished && r.ctx.Err() == nil
			u.running = again
		})
		if finished {
			u.close()
		}
		r.changed.send()
	}
}

func (r *repository) wakeWaiters() {
	busy := false
	for _, u := range r.units {
		busy = busy || u.facts.Busy
	}
	for _, u := range r.units {
		if u.seen != r.version && (u.afterAny || u.afterQuiet && !busy) {
			r.wakeLocked(u, true)
		}
	}
}

// tell changes a unit's facts. While the unit works on a want that has been replaced, it stays
// busy and its render stays unknown.
func (r *repository) tell(u *unit, w *want, change func(*facts)) {
	r.update(func() {
		before := u.facts
		if change(&u.facts); u.want != w {
			u.facts.Busy, u.facts.Wants = true, nil
		}
		if r.neighbours = nil; !sameForOthers(before, u.facts) {
			r.version++
			r.stakes.move(u, before.Neighbour, u.facts.Neighbour)
		}
	})
}

func sameForOthers(a, b facts) bool {
	return a.Busy == b.Busy && a.Settled == b.Settled && a.State == b.State && (a.Wants == nil) == (b.Wants == nil) && ptr.Equal(a.Release, b.Release) &&
		maps.Equal(a.Wants, b.Wants) && maps.Equal(a.Rolling, b.Rolling) && maps.Equal(a.labels, b.labels) &&
		maps.EqualFunc(a.Inventory, b.Inventory, func(x, y record.Entry) bool { return x.Retired == y.Retired && x.UID == y.UID })
}

// all returns every unit as a neighbour, sorted by name.
func (r *repository) all() []apply.Neighbour {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.neighbours == nil {
		if r.sorted == nil {
			r.sorted = slices.SortedFunc(maps.Values(r.units), func(a, b *unit) int { return cmp.Compare(a.name, b.name) })
		}
		r.neighbours = make([]apply.Neighbour, len(r.sorted))
		for i, u := range r.sorted {
			r.neighbours[i] = u.facts.Neighbour
		}
	}
	return r.neighbours
}

func (r *repository) allFacts() map[string]facts {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make(map[string]facts, len(r.units))
	for name, u := range r.units {
		all[name] = u.facts
	}
	return all
}

func (r *repository) any(holds func(*unit) bool) bool {
	for _, u := range r.units {
		if holds(u) {
			return true
		}
	}
	return false
}

// beginDeploy waits until the other bundles have tried to render, so that claims are decided for
// the whole commit. One that is still applying an older commit is not waited for. It reports false
// if w has been replaced meanwhile.
func (r *repository) beginDeploy(u *unit, w *want) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for u.want == w && r.ctx.Err() == nil && r.rendering() {
		r.gated++
		r.gate.Wait()
		r.gated--
	}
	u.deploying = u.want == w && r.ctx.Err() == nil
	return u.deploying
}

func (r *repository) rendering() bool {
	return r.any(func(u *unit) bool { return u.unrendered && !u.deploying })
}

func (r *repository) working() bool {
	return r.any(func(u *unit) bool { return u.urgent || u.runningUrgent })
}

// handled reports whether all that follows from the last assign is done.
func (r *repository) handled() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.working()
}

// settle waits until handled is true.
func (r *repository) settle() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.ctx.Err() == nil && r.working() {
		r.moved.Wait()
	}
}

// close waits for the last turns and ends the watches. The repository's context must have ended.
func (r *repository) close() {
	r.update(func() {}) // After this, no turn starts.
	r.turns.Wait()
	for _, u := range r.units {
		u.close()
	}
}
