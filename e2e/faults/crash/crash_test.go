// Package crash kills the real agent at its writes, and spoils its records.
package crash

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// scenario is a commit that a crash interrupts.
type scenario struct {
	name string
	// base is deployed first, unless it is nil. prepare then does whatever else comes before the commit.
	base    files
	prepare func(*site)
	change  files
	// sequels are the commits that may arrive during the outage.
	sequels map[sequel]files
	// giver is the folder that objects leave. When the agent is killed at one of them, the giver's
	// record has been held back, which is the worse outcome of that race.
	giver string
	// allOrNothing is for a takeover. Its revert may leave the objects that were taken over, as long as it leaves all.
	allOrNothing bool
	// sample holds the points that are played by default.
	sample map[sequel][]point
}

type sequel string

const (
	// same means that no commit arrives.
	same sequel = "same"
	// drops takes out an object and a field that the interrupted commit added.
	drops   sequel = "drops"
	reverts sequel = "reverts"
)

// run is a scenario on one site.
type run struct {
	*scenario
	next sequel
	// at is where the agent is killed. Without one, it finishes the commit, or with skips never sees it.
	at    point
	skips bool

	site   *site
	writes []write
	hit    bool
	// start is before the commit, outage after the crash, and end after the restart.
	start, outage, end state
}

// course is a scenario with one sequel, and the two ways in which it can go without a crash.
type course struct{ finished, skipped *run }

// sitesPerAgent is small, because each repository lists the records and the status in a namespace that all share.
const sitesPerAgent = 12

func (w *world) crashes(t *testing.T) {
	groups := map[string][]course{}
	for _, sc := range scenarios() {
		for _, next := range []sequel{same, drops, reverts} {
			c := course{&run{scenario: &sc, next: next}, &run{scenario: &sc, next: next, skips: true}}
			if !harness.Thorough() && sc.sample[next] != nil {
				groups["sample"] = append(groups["sample"], c)
			} else if harness.Thorough() && (next == same || sc.sequels[next] != nil) {
				groups[sc.name] = append(groups[sc.name], c)
			}
		}
	}
	var total atomic.Int32
	var running sync.WaitGroup
	for name, courses := range groups {
		running.Go(func() { t.Run(name, func(t *testing.T) { total.Add(w.crashEverywhere(t, courses)) }) })
	}
	running.Wait()
	t.Logf("the agent was killed at %d points", total.Load())
}

func (w *world) crashEverywhere(t *testing.T, courses []course) (hits int32) {
	var references, pending []*run
	for _, c := range courses {
		if references = append(references, c.finished); c.finished.next != same {
			references = append(references, c.skipped)
		}
	}
	if w.playAll(t, "without a crash", references); t.Failed() {
		return 0
	}
	courseOf := map[*run]course{}
	for _, c := range courses {
		points := c.finished.points()
		t.Logf("%s, %s: %d writes, %d points", c.finished.name, c.finished.next, len(c.finished.writes), len(points))
		for _, at := range points {
			r := &run{scenario: c.finished.scenario, next: c.finished.next, at: at}
			pending, courseOf[r] = append(pending, r), c
		}
	}
	// Bundles race, so one may need a turn and a write fewer than it did without the crash. A point
	// that does not come is tried again, and then the write of that kind before it stands in.
	for attempt := 1; len(pending) > 0; attempt++ {
		w.playAll(t, "with a crash", pending)
		pending = slices.DeleteFunc(pending, func(r *run) bool {
			switch {
			case r.hit:
				hits++
				r.judge(t, courseOf[r])
			case attempt == 5:
				t.Errorf("%s: the point never came in %v", r, r.writes)
			case attempt > 1 && r.at.nth > 1:
				t.Logf("%s: the point does not come, so the one before stands in", r)
				r.at.nth--
			}
			return r.hit || attempt == 5
		})
	}
	return hits
}

func (r *run) String() string {
	if r.at == (point{}) {
		return fmt.Sprintf("%s, %s, without a crash", r.name, r.next)
	}
	return fmt.Sprintf("%s, %s, %s", r.name, r.next, r.at)
}

// points returns where to kill the agent. With a sequel it leaves out the moments before each write,
// since the cluster is then as it was after another one, or as if the commit had been skipped.
func (r *run) points() (points []point) {
	if !harness.Thorough() {
		return r.sample[r.next]
	}
	for _, w := range r.writes {
		if r.next == same {
			points = append(points, point{"before", w})
		}
		points = append(points, point{"after", w})
	}
	return points
}

func (w *world) playAll(t *testing.T, name string, runs []*run) {
	var running sync.WaitGroup
	for batch := range slices.Chunk(runs, sitesPerAgent) {
		running.Go(func() { w.play(t, name, func(t *testing.T) { w.newAgent(t).playSideBySide(batch) }) })
	}
	running.Wait()
}

// playSideBySide takes each run through the base, the commit that is interrupted, a long outage and a restart.
func (a *agent) playSideBySide(runs []*run) {
	var served []*site
	serve := func(s *site, tree files) {
		if s.commit(tree); !slices.Contains(served, s) {
			served = append(served, s)
			s.createGitRepo()
		}
	}
	for _, r := range runs {
		if r.site = a.newSite(r.String()); r.base != nil {
			serve(r.site, r.base)
		}
	}
	if len(served) > 0 {
		a.pass(served, nil)
	}

	var changed []*site
	targets := map[*site]target{}
	for _, r := range runs {
		if r.prepare != nil {
			r.prepare(r.site)
		}
		r.start = r.site.deployed()
		r.site.witness.note(r.start.passwords)
		if !r.skips {
			serve(r.site, r.change)
			changed, targets[r.site] = append(changed, r.site), r.target()
		}
	}
	a.pass(changed, targets)

	for _, r := range runs {
		r.writes, r.hit, r.outage = r.site.witness.writes, r.site.witness.hit(), r.site.deployed()
		if r.site.expireJobs(r.outage.objects); r.next != same {
			serve(r.site, r.sequels[r.next])
		}
	}
	a.pass(served, nil)

	for _, r := range runs {
		r.end = r.site.state()
		for _, obj := range r.end.objects { // Every later agent would list them.
			a.must(a.person.DeleteNamed(a.Context(), object.RefOf(&obj)))
		}
		r.site, r.start.objects, r.outage.objects, r.end.objects = nil, nil, nil, nil
	}
}

func (r *run) target() target {
	if strings.HasPrefix(r.at.what, "patch ") {
		return target{r.at, r.giver}
	}
	return target{point: r.at}
}

func (s *site) createGitRepo() {
	obj := status.Ref("GitRepo", s.namespace, s.name).Empty()
	obj.Object["spec"] = map[string]any{"repo": s.git.URL(), "allowEmpty": true}
	_, err := s.person.Write(s.Context(), object.Write{Verb: object.Create, Object: obj})
	s.must(err)
}

// judge compares the end of a run with those without a crash.
func (r *run) judge(t *testing.T, c course) {
	end, want := r.end, c.finished.end
	problems := end.present.differences(want.present)
	switch {
	case r.next == same:
		problems = append(problems, end.past.differences(want.past)...)
		if !maps.Equal(end.hooks, want.hooks) {
			problems = append(problems, fmt.Sprintf("the hooks ran as %v, and without the crash as %v", end.hooks, want.hooks))
		}
	case len(end.present.differences(c.skipped.end.present)) == 0:
		problems = nil
	case r.allOrNothing && r.next == reverts && maps.Equal(end.uids, r.start.uids) && slices.Equal(keys(end.present), keys(c.skipped.end.present)):
		return
	}
	for key, uid := range end.uids {
		lasts := want.uids[key] != "" && want.uids[key] == c.finished.start.uids[key]
		if lasts && uid != r.start.uids[key] || r.outage.uids[key] != "" && uid != r.outage.uids[key] {
			problems = append(problems, key+" was recreated")
		}
	}
	for hook, times := range end.hooks {
		if times > max(1, want.hooks[hook]) {
			problems = append(problems, fmt.Sprintf("hook %s ran %d times, and without the crash %d", hook, times, want.hooks[hook]))
		}
	}
	for name, values := range end.drawn {
		if values > max(1, want.drawn[name]) {
			problems = append(problems, fmt.Sprintf("the password %s has had %d values, and without the crash %d", name, values, want.drawn[name]))
		}
	}
	if !slices.Equal(end.passwords, end.released) {
		problems = append(problems, fmt.Sprintf("the passwords are %v, and the deployed revision has %v", end.passwords, end.released))
	}
	if len(problems) > 0 {
		t.Errorf("%s:\n%s", r, strings.Join(problems, "\n"))
	}
}

func keys(f facts) []string { return slices.Sorted(maps.Keys(f)) }
