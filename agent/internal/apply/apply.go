// Package apply carries out the steps that package core chooses. It reads, writes and reports what
// happened, and leaves every decision and every change of the record to core.
//
// An Executor works on the cluster. A DryRun sends only reads and dry runs, and notes what would happen.
package apply

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// Cluster is what the executors of one agent share.
type Cluster struct {
	// Client has the agent's own rights.
	Client *kube.Client
	// View returns a view with the rights of a ServiceAccount in the agent's namespace, or with the agent's own for "".
	View func(account string, changed func()) (*kube.View, error)
	// Watching says that views keep themselves current.
	Watching bool
	People   diff.People
	// Confinement, if not empty, lists the namespaces that the agent may deploy to.
	Confinement Confinement
	// Credentials returns the Secrets that the agent needs to reach its hub or its repositories.
	Credentials func() []object.ID

	identity atomic.Pointer[identity]
}

// Host is what an executor needs from the one who runs it.
type Host interface {
	// Wake asks for another turn, because something that was read has changed.
	Wake()
	// Start runs a job that may take long. It returns the job's events, or nil if they will come with a later turn.
	Start(ctx context.Context, job func(context.Context) []core.Event) []core.Event
	// Render renders as soon as a slot is free. The event slow is due if that then takes long, unless it is nil.
	Render(ctx context.Context, d *bundle.Deployment, env bundle.Env, slow core.Event) (*bundle.Rendered, error)
	// Departing returns the repository's objects of a kind that no bundle wants any more.
	Departing(kind string) []object.Ref
}

// Source is what an assignment is rendered from.
type Source struct {
	// Copies serves downstreamResources, and copies is what it gave when the inputs were last read.
	Copies CopySource
	copies copies

	Deployment *bundle.Deployment
	Charts     bundle.ChartFetcher
}

// Executor carries out the steps of one bundle. It is not safe for concurrent use.
type Executor struct {
	cluster *Cluster
	host    Host
	board   status.Board
	source  Source
	// own has the agent's rights, and view those of account.
	own, view *kube.View
	account   string
	// world is nil except in a dry run.
	world *World

	// plan is the last one made. A turn applies it at once or never.
	plan *plan
	// draft is the render under way, or the one that failed last.
	draft *draft
	// protected remembers the surveys that keep an object, so that it costs no requests while nothing changes.
	protected map[object.ID]protection
}

// New returns an executor. own is a view with the agent's rights, which the caller sweeps and closes.
func New(cluster *Cluster, host Host, board status.Board, own *kube.View) *Executor {
	return &Executor{cluster: cluster, host: host, board: board, own: own, protected: map[object.ID]protection{}}
}

// Use sets what the assignment of the next turns is rendered from.
func (e *Executor) Use(source Source) {
	source.copies = e.source.copies
	e.source = source
}

// Do carries out a step. It returns the events that did happen, also together with an error.
func (e *Executor) Do(ctx context.Context, s *core.State, step core.Step) ([]core.Event, error) {
	switch step := step.(type) {
	case core.ReadAccount:
		return e.readAccount(ctx, s, step)
	case core.ListDeployments:
		others, err := e.board.Others(ctx, e.own)
		return []core.Event{core.DeploymentsListed{Deployments: others, Err: err}}, nil
	}
	a, err := e.open(s)
	if err != nil {
		return nil, err
	}
	switch step := step.(type) {
	case core.ReadInputs:
		if e.source.copies, err = e.readCopies(ctx, &s.Record); err != nil {
			return nil, &core.ClusterError{Err: err}
		}
		return readInputs(ctx, a, e.source)
	case core.Render:
		return e.render(ctx, a, step), nil
	case core.Trace:
		return e.trace(ctx, a), nil
	case core.Observe:
		return []core.Event{observe(ctx, a, step)}, nil
	case core.Plan:
		e.plan = makePlan(ctx, a, step)
		return []core.Event{e.plan.Planned}, nil
	case core.Apply:
		applied, err := carryOut(ctx, e.plan, s)
		return []core.Event{applied}, err
	case core.RunHook:
		return runHook(ctx, a, step)
	case core.Expire:
		return expire(ctx, a, step)
	case core.WriteRelease:
		return writeRelease(ctx, a, step)
	case core.DropRelease:
		return dropRelease(ctx, a, step)
	case core.Judge:
		return []core.Event{judge(ctx, a, step)}, nil
	case core.Survey:
		return []core.Event{e.survey(ctx, a, step)}, nil
	case core.Delete:
		return []core.Event{deleteAll(ctx, a, step)}, nil
	}
	return nil, fmt.Errorf("no executor carries out a %T; please report this as a bug", step)
}

// open returns access to the cluster with the rights that the state asks for.
func (e *Executor) open(s *core.State) (access, error) {
	if e.view == nil || e.account != s.Facts.Account {
		view, err := e.cluster.View(s.Facts.Account, e.host.Wake)
		if err != nil {
			return access{}, err
		}
		if e.view != nil {
			e.view.Close()
		}
		e.view = view
		e.account = s.Facts.Account
	}
	state := *s // A render outlives its step.
	return access{State: &state, cluster: e.cluster, host: e.host, view: e.view, own: e.own, world: e.world}, nil
}

// EndTurn drops the watches that a complete turn did not use, and a render that nobody waits for.
func (e *Executor) EndTurn(s *core.State) {
	e.plan = nil
	if e.draft != nil && (e.draft.serial != s.Facts.Render.Serial || s.Facts.Render.Operation != nil) {
		e.draft.cancel()
		e.draft = nil
	}
	for id := range e.protected {
		if !s.Record.Inventory[id].Retired {
			delete(e.protected, id)
		}
	}
	if e.view != nil {
		e.view.Sweep()
	}
}

// Close ends the executor's watches and its render.
func (e *Executor) Close() {
	if e.draft != nil {
		e.draft.cancel()
	}
	if e.view != nil {
		e.view.Close()
	}
}
