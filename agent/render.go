package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
)

// render is a bundle's objects for one set of inputs. A unit keeps it until it is applied.
type render struct {
	inputs string
	*bundle.Rendered
	// history is the bundle's Helm release as it was before the render.
	history release.History
	// op is nil until the objects have their namespaces, which needs their kinds to be served.
	op *record.Operation
	// inheritance is a release that is still to be taken over.
	inheritance *apply.Inheritance
	// upgrade says that the chart is installed already.
	upgrade bool
	// paused is set if it was made during a pause. By the end of that, what it saw of the cluster is out of date.
	paused bool
}

// errDependencies means that a chart is not rendered yet, because it may look at what its dependencies bring.
var errDependencies = errors.New("waiting for dependencies")

// pending returns the render that is still to be applied, or nil if there is none for the want's inputs.
func (u *unit) pending(ctx context.Context, t *turn) (*render, error) {
	w, r := t.want, u.Record
	if w.err != nil {
		return nil, w.err
	}
	if err := u.allowsRelease(w); err != nil {
		return nil, err
	}
	inputs, err := w.deployment.Inputs(ctx, u.env(w))
	if err != nil {
		return nil, u.retries.render.note(&clusterError{err})
	}
	if apply.CancelRemoval(r) {
		u.unsaved = true
	}
	if r.Operation != nil && r.Operation.Inputs != inputs {
		if err := u.conclude(ctx); err != nil {
			return nil, &clusterError{err}
		}
	}
	if r.Rejected != nil && r.Rejected.Inputs == inputs && r.Rejected.Terms != record.Terms(r.Options) {
		r.Rejected, u.unsaved = nil, true
	}
	if u.render != nil && (u.render.inputs != inputs || u.render.paused && !r.Options.Paused) {
		u.render, u.retries.render, u.retries.deploy = nil, backoff{}, backoff{}
	}
	switch {
	case r.Operation != nil && r.Operation.Inputs == inputs:
		u.render = &render{inputs: inputs, op: r.Operation}
	case r.Operation == nil && !r.Unfinished && (inputs == r.Inputs || r.Rejected != nil && r.Rejected.Inputs == inputs):
		if u.render = nil; inputs == r.Inputs && r.Rejected != nil {
			r.Rejected, u.unsaved = nil, true
		}
		return nil, u.retries.render.note(nil)
	case u.render != nil:
	case inputs == r.Inputs && r.Operation != nil && r.Operation.Previous != nil && r.Release != nil:
		// A revert of what is half applied. Rendering again would change the chart's random values.
		u.render = &render{inputs: inputs, op: &record.Operation{
			ID: rand.Text(), Inputs: inputs, Commit: w.commit, Desired: r.Operation.Previous, Previous: r.Operation.Previous,
			Hooks: r.DeleteHooks, Sensitive: r.Sensitive, Warnings: r.Warnings, Release: r.Release,
		}}
	default:
		u.render = &render{inputs: inputs, paused: r.Options.Paused}
	}
	if u.render.Rendered == nil && u.render.op == nil && w.deployment.Helm() && !u.dependenciesMet(ctx, &turn{}) {
		return nil, &clusterError{errDependencies}
	}
	return u.render, u.retries.render.try(func() error { return u.complete(ctx, w, u.render) })
}

// conclude finishes an operation that has gone too far for a newer commit to take its place.
func (u *unit) conclude(ctx context.Context) error {
	if op := u.Record.Operation; op == nil || !op.Sealed {
		return nil
	}
	defer u.settled()
	return u.retries.render.try(func() error { return u.bundle.Conclude(ctx) })
}

// clusterError is a failure to render that may go away without a commit.
type clusterError struct{ error }

func (e *clusterError) Unwrap() error { return e.error }

func causedByCluster(err error) bool {
	return kube.IsNotServed(err) || errors.As(err, new(*clusterError))
}

// complete does what r still lacks. It renders at most once, however often the rest has to be retried.
func (u *unit) complete(ctx context.Context, w *want, r *render) (err error) {
	if r.op != nil {
		return nil
	}
	if r.Rendered == nil {
		if err := u.renderAfresh(ctx, w, r); err != nil {
			return err
		}
	}
	op := &record.Operation{ID: rand.Text(), Inputs: r.inputs, Commit: w.commit, Event: "install", Sensitive: r.Sensitive, Warnings: r.Warnings}
	if r.upgrade {
		op.Event = "upgrade"
	}
	if op.Desired, op.Hooks, err = u.place(ctx, r.Rendered); err != nil {
		return err
	}
	if !r.upgrade && r.inheritance == nil && u.Record.Operation == nil && (r.Release != nil || len(op.Hooks) > 0) {
		if r.upgrade, err = u.bundle.LeftByFleet(ctx, op.Desired); err != nil || r.upgrade {
			if r.Rendered = nil; err != nil {
				return &clusterError{err}
			}
			return u.complete(ctx, w, r)
		}
	}
	if err := u.repo.agent.allowsAll(op); err != nil {
		return err
	}
	if r.Release != nil || u.Record.Options.Atomic {
		op.Previous = apply.LastGood(u.Record)
	}
	if err := u.describeRelease(r, op); err != nil {
		return err
	}
	r.op, r.Rendered = op, nil
	return nil
}

// renderAfresh reads the release first. While a takeover is refused nothing is rendered, so nothing
// is kept of a cluster that the other tool is still changing.
func (u *unit) renderAfresh(ctx context.Context, w *want, r *render) (err error) {
	if r.history, err = u.history(ctx, w); err != nil {
		return err
	}
	// A bundle that left git and came back before its release was deleted takes that over too.
	if r.inheritance = nil; (!u.keepsRelease() || u.Record.Inputs == "") && len(r.history.Live()) > 0 {
		if r.inheritance, err = u.bundle.Inherit(ctx, r.history); err != nil {
			return err
		}
		// Fleet may have upgraded it once more before it was found stopped.
		if again, err := u.history(ctx, w); err != nil {
			return err
		} else if !reflect.DeepEqual(again, r.history) {
			return u.renderAfresh(ctx, w, r)
		}
	}
	r.upgrade = r.upgrade || u.isUpgrade(w, r.history)
	env := u.env(w)
	env.Revision, env.Upgrade = r.history.Next(), r.upgrade
	r.Rendered, err = u.repo.agent.render(ctx, w.deployment, env)
	if err != nil {
		return err
	}
	var inherited []apply.Desired
	if r.inheritance != nil {
		inherited = r.inheritance.Installed
	}
	u.learnSecrets(r.Rendered, inherited)
	return nil
}

// history reads the bundle's Helm release. A bundle without a chart has one only if it took one over.
func (u *unit) history(ctx context.Context, w *want) (release.History, error) {
	chartless := !w.deployment.Helm() && u.Record.Release == nil
	if chartless && (u.Record.Inputs != "" || release.Absent(ctx, u.bundle.Cluster.Client, u.bundle.ReleaseName())) {
		return nil, nil
	}
	history, err := release.Read(ctx, u.bundle.Cluster.Client, u.bundle.ReleaseName())
	if chartless && apierrors.IsForbidden(err) {
		return nil, nil
	}
	return history, err
}

func (u *unit) isUpgrade(w *want, history release.History) bool {
	if op := u.Record.Operation; op != nil && op.Event == "upgrade" && op.Release != nil && *op.Release == u.bundle.ReleaseName() {
		return true
	}
	return history.Deployed() || u.Record.Inputs != "" && (!w.deployment.Helm() || u.Record.Release == nil || u.keepsRelease())
}

// place gives objects and hooks their namespaces, and cleans them.
func (u *unit) place(ctx context.Context, r *bundle.Rendered) ([]apply.Desired, []record.Hook, error) {
	err := r.Place(u.Record.Options, func(kind schema.GroupVersionKind) (bool, error) {
		resource, err := u.bundle.Cluster.Resource(ctx, kind)
		return resource.Namespaced, err
	})
	if err != nil {
		return nil, nil, err
	}
	desired, err := apply.Prepare(r.Objects)
	hooks, hooksErr := apply.PrepareHooks(r.Hooks)
	return desired, hooks, errors.Join(err, hooksErr)
}

// rendered tells the other units which objects the bundle wants. nil means that this is unknown.
func (u *unit) rendered(w *want, wants map[object.ID]bool) {
	u.repo.tell(u, w, func(f *facts) {
		f.Wants, u.unrendered = wants, u.unrendered && u.want != w
	})
}

// wants returns the objects of r, or of the record if r is nil. A paused bundle lets go of nothing.
func (u *unit) wants(r *render) map[object.ID]bool {
	wants := map[object.ID]bool{}
	if r != nil {
		for _, d := range r.op.Desired {
			wants[d.Ref.ID()] = true
		}
		if r.op.Release != nil {
			wants[r.op.Release.ID()] = true
		}
	}
	if r == nil || u.Record.Options.Paused {
		for id, entry := range u.Record.Inventory {
			if !entry.Retired {
				wants[id] = true
			}
		}
		if name := u.Record.Release; name != nil {
			wants[name.ID()] = true
		}
	}
	if rejected := u.Record.Rejected; r == nil && rejected != nil {
		for _, id := range rejected.Wants {
			wants[id] = true
		}
	}
	return wants
}

// isWanted reports whether any bundle of the repository wants the object.
func (u *unit) isWanted(id object.ID) bool {
	return slices.ContainsFunc(u.repo.all(), func(n apply.Neighbour) bool { return n.Wants[id] })
}
