package apply

import (
	"context"
	"fmt"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// access is one step's view of the cluster, with the bundle's rights, and the state that the step was chosen in.
type access struct {
	*core.State
	cluster *Cluster
	host    Host
	view    *kube.View
	// own has the agent's rights.
	own   *kube.View
	world *World
}

// comparer returns one under the record's options. target holds the objects that are being applied, if any.
func (a access) comparer(claims core.Claims, target []record.Desired) *diff.Comparer {
	options := &a.Record.Options
	return &diff.Comparer{
		Quotas: func(ctx context.Context, namespace string) ([]object.Object, error) {
			return a.view.List(ctx, object.Ref{APIVersion: "v1", Kind: "ResourceQuota", Namespace: namespace}, "")
		},
		Server: a.view, Owner: a.Facts.Self, Rules: a.Facts.Rules, People: a.cluster.People,
		Autoscaled: autoscalers{a, claims, target}.manage,
		Strict:     options.Strict, Force: options.Force || options.CorrectDrift.Force,
	}
}

// watched reads an object from the watch, or else in whichever version is served.
func (a access) watched(ctx context.Context, ref object.Ref) (*object.Object, error) {
	obj, err := a.view.Live(ctx, ref)
	if kube.IsNotServed(err) {
		return a.view.Find(ctx, ref)
	}
	return obj, err
}

// sighting describes an object that has been read. If a bundle that the coordinator does not know has marked it, its record is asked.
func (a access) sighting(ctx context.Context, claims core.Claims, live *object.Object) core.Observation {
	seen := core.Observation{Live: live}
	mark, foreign := claims.Foreign(live)
	if !foreign {
		return seen
	}
	theirs, err := record.Load(ctx, a.cluster.Client, mark)
	if err == nil {
		err = theirs.Err
	}
	if err != nil {
		seen.Err = fmt.Errorf("it is marked as belonging to bundle %s: %w", mark, err)
		return seen
	}
	seen.ClaimedElsewhere = theirs.Record.Inventory.Claims(object.RefOf(live).ID())
	return seen
}

func observe(ctx context.Context, a access, step core.Observe) core.Observed {
	read := a.watched
	if step.Fresh || step.Awaited && !a.cluster.Watching {
		read = a.view.Get
	}
	all := make([]core.Observation, len(step.Refs))
	_ = each(len(all), func(i int) error { // Each observation holds its own error.
		live, err := read(ctx, step.Refs[i])
		all[i] = core.Observation{Err: err}
		if err == nil {
			all[i] = a.sighting(ctx, step.Claims, live)
		}
		if step.Awaited && live != nil && all[i].Err == nil && a.Record.Inventory.Claims(step.Refs[i].ID()) {
			all[i].Pods, all[i].Err = a.pods(ctx, live)
		}
		if step.Awaited && live != nil && all[i].Pods == nil && step.Refs[i].RunsToEnd() {
			all[i].Pods = a.hookPods(ctx, live)
		}
		if core.IsEarlierJob(&a.Record, live) {
			all[i].JobPods = a.podsOfRun(ctx, live, step.Fresh || !a.cluster.Watching)
		}
		all[i].Departed = a.view.Departed(step.Refs[i])
		all[i].Watched = !step.Fresh || !a.cluster.Watching
		return nil
	})
	observed := make(core.Observed, len(all))
	for i, ref := range step.Refs {
		observed[ref.ID()] = all[i]
	}
	return observed
}
