package rollout_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/hub/rollout"
)

// noon is on a Friday.
var noon = time.Date(2026, 3, 6, 12, 0, 0, 0, time.UTC)

var nightly = []api.MaintenanceWindow{window("0 2 * * *", time.Hour, "")}

func window(schedule string, duration time.Duration, zone string) api.MaintenanceWindow {
	return api.MaintenanceWindow{Schedule: schedule, Duration: metav1.Duration{Duration: duration}, TimeZone: zone}
}

// reporter is what a fleet needs of a test.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

// fleet simulates a hub and its clusters.
type fleet struct {
	rollout.Input

	t    reporter
	last rollout.Decision
}

// newFleet starts with healthy clusters on an old version. A name's part before the dash is the label env.
func newFleet(t reporter, strategy string, names ...string) *fleet {
	t.Helper()
	f := &fleet{t: t, Input: rollout.Input{Now: noon}}
	if err := yaml.UnmarshalStrict([]byte(strategy), &f.Strategy); err != nil {
		t.Fatalf("%v", err)
	}
	yesterday := noon.Add(-24 * time.Hour)
	for _, name := range names {
		env, _, _ := strings.Cut(name, "-")
		f.Clusters = append(f.Clusters, rollout.Cluster{
			Cluster:  bundle.Cluster{Name: name, Labels: map[string]string{"env": env}},
			Deployed: true, Available: true, GrantedAt: yesterday, AvailableSince: yesterday, OnlineSince: yesterday,
		})
	}
	return f
}

func numbered(env string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("%s-%03d", env, i))
	}
	return names
}

func (f *fleet) cluster(name string) *rollout.Cluster {
	return &f.Clusters[slices.IndexFunc(f.Clusters, func(c rollout.Cluster) bool { return c.Name == name })]
}

func (f *fleet) decide() rollout.Decision {
	f.t.Helper()
	d, err := rollout.Decide(f.Input)
	if err != nil {
		f.t.Fatalf("%v", err)
	}
	return d
}

func (f *fleet) grant(names ...string) {
	for _, name := range names {
		c := f.cluster(name)
		c.Deployed, c.Current, c.Available, c.Failing, c.GrantedAt, c.Message = true, true, false, false, f.Now, ""
		c.Unapplied = true
	}
}

// step decides, and writes the grants.
func (f *fleet) step() []string {
	f.t.Helper()
	f.last = f.decide()
	f.grant(f.last.Grant...)
	return f.last.Grant
}

// expect makes a step, and requires its grants, its phase, and parts of what it waits for.
func (f *fleet) expect(grants string, phase api.RolloutPhase, waitingFor ...string) {
	f.t.Helper()
	got := strings.Join(f.step(), " ")
	ok := got == grants && f.last.Status.Phase == phase
	for _, part := range waitingFor {
		ok = ok && strings.Contains(f.last.Status.WaitingFor, part)
	}
	if !ok {
		f.t.Fatalf("granted %q and is %s, waiting for %q; want %q, %s and %q", got, f.last.Status.Phase, f.last.Status.WaitingFor, grants, phase, waitingFor)
	}
}

func (f *fleet) ready(names ...string) {
	for _, name := range names {
		if c := f.cluster(name); !c.Available {
			c.Available, c.Failing, c.AvailableSince, c.UnavailableSince = true, false, f.Now, time.Time{}
		}
	}
}

func (f *fleet) fail(names ...string) {
	for _, name := range names {
		c := f.cluster(name)
		c.Available, c.Failing, c.Message = false, true, "it broke"
	}
}

func (f *fleet) commit() {
	for i := range f.Clusters {
		f.Clusters[i].Current = false
	}
}

func (f *fleet) wait(d time.Duration) { f.Now = f.Now.Add(d) }
