package agent

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/internal/apply"
	"github.com/plumbline-gitops/plumbline/internal/bundle"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// render is a bundle's objects for one set of inputs. A unit keeps it only until it is applied.
type render struct {
	inputs string
	*bundle.Rendered
	// desired is nil until the objects have their namespaces, which needs their kinds to be served.
	desired []apply.Desired
}

// pending returns the render that is still to be applied, or nil if the record has the want's inputs.
func (u *unit) pending(ctx context.Context, t *turn) (*render, error) {
	w := t.want
	if w.err != nil {
		return nil, w.err
	}
	env := bundle.Env{}
	inputs, err := w.deployment.Inputs(ctx, env)
	if err != nil {
		return nil, u.retries.render.note(err)
	}
	if u.render != nil && u.render.inputs != inputs {
		u.render, u.retries.render, u.retries.deploy = nil, backoff{}, backoff{}
	}
	if u.render == nil && inputs == u.Record.Inputs && !u.Record.Unfinished {
		return nil, u.retries.render.note(nil)
	}
	if u.render == nil {
		u.render = &render{inputs: inputs}
	}
	return u.render, u.retries.render.try(func() error {
		if u.render.Rendered == nil {
			err := u.repo.agent.rendering.with(ctx, func() (err error) {
				u.render.Rendered, err = w.deployment.Render(ctx, env)
				return err
			})
			if err != nil {
				return err
			}
		}
		return u.place(ctx, u.render)
	})
}

func (u *unit) place(ctx context.Context, r *render) error {
	if r.desired != nil {
		return nil
	}
	err := bundle.Place(r.Objects, u.Record.Options, func(kind schema.GroupVersionKind) (bool, error) {
		resource, err := u.bundle.Cluster.Resource(ctx, kind)
		return resource.Namespaced, err
	})
	if err != nil {
		return err
	}
	desired, err := apply.Prepare(r.Objects)
	if err == nil {
		r.desired, r.Objects = desired, nil
	}
	return err
}

// rendered tells the other units which objects the bundle wants. nil means that this is unknown.
func (u *unit) rendered(w *want, wants map[kube.ID]bool) {
	u.repo.tell(u, w, func(f *facts) {
		f.Wants, u.unrendered = wants, u.unrendered && u.want != w
	})
}

// wants returns the objects of r, or of the record if r is nil. A paused bundle lets go of nothing.
func (u *unit) wants(r *render) map[kube.ID]bool {
	wants := map[kube.ID]bool{}
	if r != nil {
		for _, d := range r.desired {
			wants[d.Ref.ID()] = true
		}
	}
	if r == nil || u.Record.Options.Paused {
		for id, entry := range u.Record.Inventory {
			if !entry.Retired {
				wants[id] = true
			}
		}
	}
	return wants
}

// isWanted reports whether any bundle of the repository wants the object.
func (u *unit) isWanted(id kube.ID) bool {
	return slices.ContainsFunc(u.repo.all(), func(n apply.Neighbour) bool { return n.Wants[id] })
}

// causedByCluster reports whether a failure to render may go away without a commit.
func causedByCluster(err error) bool { return kube.IsNotServed(err) }
