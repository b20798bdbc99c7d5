package apply

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// draft is the work on one render. While its job runs, only that job touches output and upgrade.
type draft struct {
	serial int
	cancel context.CancelFunc
	// output is kept if what follows the render fails, such as finding a kind, so that a retry need not render again.
	output *output
	// upgrade says that the chart is installed already.
	upgrade bool
}

// output is what a chart or some files gave, with the release as it was before.
type output struct {
	*bundle.Rendered
	history   release.History
	inherited *inherited
	// revision is .Release.Revision.
	revision int
	// other is a second render with other random values, if the chart draws any.
	other   *bundle.Rendered
	pinning record.Pinning
}

// renderer is one attempt at a draft.
type renderer struct {
	access
	*draft
	source       Source
	predecessors []core.Predecessor
	events       []core.Event
}

func readInputs(ctx context.Context, a access, source Source) ([]core.Event, error) {
	if err := a.cluster.Confinement.allowsRelease(&a.Record.Options, a.Assignment.Chart); err != nil {
		return nil, err
	}
	inputs, err := source.Deployment.Inputs(ctx, envOf(a, source))
	if err != nil {
		return nil, &core.ClusterError{Err: err}
	}
	return identify(ctx, a, source.copies.added(inputs))
}

func (e *Executor) render(ctx context.Context, a access, step core.Render) []core.Event {
	serial := a.Facts.Render.Serial
	if e.draft != nil {
		e.draft.cancel()
	}
	if e.draft == nil || e.draft.serial != serial {
		e.draft = &draft{serial: serial}
	}
	ctx, e.draft.cancel = context.WithCancel(ctx)
	r := &renderer{access: a, draft: e.draft, source: e.source, predecessors: step.Predecessors}
	done := e.start(ctx, &r.access, func(ctx context.Context) []core.Event {
		rendered := core.Rendered{Serial: serial}
		rendered.Operation, rendered.Err = r.operation(ctx)
		if rendered.Err == nil && r.output.inherited != nil {
			rendered.Inheritance = &r.output.inherited.Inheritance
		}
		return append(r.events, rendered)
	})
	return append([]core.Event{core.RenderStarted{Paused: a.Record.Options.Paused, Provisional: step.Provisional}}, done...)
}

// trace renders a chart, and keeps nothing but its secret values.
func (e *Executor) trace(ctx context.Context, a access) []core.Event {
	source := e.source
	done := e.start(ctx, &a, func(ctx context.Context) []core.Event {
		env := envOf(a, source)
		env.Upgrade, env.Pins = true, grant.Pins(a.Record.Pinning.Pins)
		rendered, err := a.host.Render(ctx, source.Deployment, env, nil)
		if err != nil {
			return []core.Event{core.Traced{Err: err}}
		}
		return []core.Event{core.Learned{Secrets: a.Record.Learned(rendered, nil)}, core.Traced{}}
	})
	return append([]core.Event{core.TraceStarted{}}, done...)
}

// start runs a job with a view of its own, because the turn that goes on may sweep or close the executor's.
func (e *Executor) start(ctx context.Context, a *access, job func(context.Context) []core.Event) []core.Event {
	a.view, a.own = a.view.Another(), a.own.Another()
	return e.host.Start(ctx, func(ctx context.Context) []core.Event {
		defer a.view.Close()
		defer a.own.Close()
		return job(ctx)
	})
}

// operation does what the draft still lacks.
func (r *renderer) operation(ctx context.Context) (op *record.Operation, err error) {
	if r.output != nil && !r.output.Answers.IsZero() {
		if apis, err := r.view.Discover(ctx); err != nil || !r.output.Answers.Hold(bundle.Capabilities(apis)) {
			r.output = nil
		}
	}
	if r.output == nil {
		if r.output, err = r.renderAfresh(ctx); err != nil {
			return nil, err
		}
	}
	out := r.output
	op = &record.Operation{ID: rand.Text(), Inputs: r.Facts.Inputs, Commit: r.Assignment.Commit, Event: core.Install, Sensitive: out.Sensitive, Warnings: out.Warnings}
	op.Answers, op.Pinning = out.Answers, out.pinning
	if r.upgrade {
		op.Event = core.Upgrade
	}
	if op.Desired, op.Hooks, err = r.place(ctx, out.Rendered); err != nil {
		return nil, err
	}
	if err := r.refuseMove(ctx); err != nil {
		return nil, err
	}
	firstInstall := !r.upgrade && out.inherited == nil && r.Record.Operation == nil
	if firstInstall && (out.Release != nil || len(op.Hooks) > 0) {
		if r.upgrade, err = leftByFleet(ctx, r.access, op.Desired); err != nil {
			r.output = nil
			return nil, &core.ClusterError{Err: err}
		}
		if r.upgrade {
			r.output = nil
			return r.operation(ctx)
		}
	}
	if err := r.cluster.Confinement.allowsAll(op); err != nil {
		return nil, err
	}
	if err := r.keepDraws(ctx, op); errors.Is(err, errRenderReplaced) {
		return r.operation(ctx)
	} else if err != nil {
		return nil, err
	}
	if out.Release != nil || r.Record.Options.Atomic {
		op.Previous = core.LastGood(&r.Record)
	}
	if err := describeRelease(&r.Record, out, op); err != nil {
		return nil, err
	}
	return op, r.addCopies(ctx, op)
}

// renderAfresh reads the release first. While a takeover is refused nothing is rendered, so nothing
// is kept of a cluster that the other tool is still changing.
func (r *renderer) renderAfresh(ctx context.Context) (out *output, err error) {
	out = &output{}
	if out.history, err = r.history(ctx); err != nil {
		return nil, err
	}
	var installed []record.Desired
	// A bundle that left git and came back before its release was deleted takes that over too.
	if (!core.KeepsRelease(&r.Record) || r.Record.Inputs == "") && len(out.history.Live()) > 0 {
		if out.inherited, err = inherit(ctx, r.access, out.history); err != nil {
			return nil, err
		}
		installed = out.inherited.installed
		// Fleet may have upgraded it once more before it was found stopped.
		again, err := r.history(ctx)
		if err != nil {
			return nil, err
		}
		if !reflect.DeepEqual(again, out.history) {
			return r.renderAfresh(ctx)
		}
	}
	r.upgrade = r.upgrade || core.IsUpgrade(&r.Record, r.Assignment.Chart, out.history.Deployed())
	env := envOf(r.access, r.source)
	out.revision = core.NextRevision(&r.Record, out.history.Next())
	env.Revision = out.revision
	env.Upgrade = r.upgrade
	uninstalled, err := r.isUninstalled(ctx, out.history)
	if err != nil {
		return nil, err
	}
	if !uninstalled {
		env.Earlier = core.EarlierDraws(&r.Record, &r.Assignment)
		env.KeepDrawn = core.IsReturning(&r.Record)
	}
	if out.Rendered, out.pinning, err = r.renderPinned(ctx, env); err != nil {
		return nil, err
	}
	r.events = append(r.events, core.Learned{Serial: r.serial, Secrets: r.Record.Learned(out.Rendered, installed), Known: knownOf(out.Rendered)})
	return out, nil
}

// history reads the bundle's Helm release. A bundle without a chart has one only if it took one over.
func (r *renderer) history(ctx context.Context) (release.History, error) {
	name := core.ReleaseName(&r.Record)
	chartless := !r.Assignment.Chart && r.Record.Release == nil
	if chartless && (r.Record.Inputs != "" || release.Absent(ctx, r.view.Client, name)) {
		return nil, nil
	}
	history, err := release.Read(ctx, r.view.Client, name)
	if chartless && apierrors.IsForbidden(err) {
		return nil, nil
	}
	return history, err
}

// place gives objects and hooks their namespaces, and cleans them.
func (r *renderer) place(ctx context.Context, rendered *bundle.Rendered) ([]record.Desired, []record.Hook, error) {
	err := rendered.Place(r.Record.Options, func(kind schema.GroupVersionKind) (bool, error) {
		if definition := r.world.definitionOf(kind.GroupKind()); definition != nil {
			return object.Text(definition.Object, "spec", "scope") == "Namespaced", nil
		}
		resource, err := r.view.Resource(ctx, kind)
		return resource.Namespaced, err
	})
	if err != nil {
		return nil, nil, err
	}
	desired, err := clean(rendered.Objects)
	if err == nil && hasRelease(&r.Record, r.output) {
		desired, err = managedByHelm(desired)
	}
	failures := []error{err}
	var hooks []record.Hook
	for _, hook := range rendered.Hooks {
		cleaned, err := clean([]manifest.Object{hook.Object})
		failures = append(failures, err)
		if hook.GetName() == "" {
			cleaned[0].Ref.Name = hook.GetGenerateName() + record.GeneratedSuffix
		}
		hooks = append(hooks, record.Hook{Desired: cleaned[0], Events: hook.Events, DeletePolicies: hook.DeletePolicies})
	}
	return desired, hooks, errors.Join(failures...)
}

// clean turns objects that have their namespaces into manifests.
func clean(objects []manifest.Object) ([]record.Desired, error) {
	desired := make([]record.Desired, len(objects))
	var failures []error
	for i, obj := range objects {
		source := bundle.Position{File: obj.File, Line: obj.Line}.String()
		desired[i] = record.Desired{Ref: object.RefOf(obj.Unstructured), Source: source, ChartCRD: obj.ChartCRD}
		cleaned, err := diff.Clean(obj.Unstructured)
		if err == nil {
			desired[i].Manifest, err = record.Encode(cleaned)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", source, err))
		}
	}
	return desired, errors.Join(failures...)
}

func knownOf(rendered *bundle.Rendered) *redact.Known {
	known := &redact.Known{Given: rendered.Sensitive, Found: rendered.SecretValues()}
	for _, obj := range rendered.All() {
		known.Names = append(known.Names, obj.GetName(), obj.GetNamespace())
	}
	return known
}
