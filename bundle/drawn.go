package bundle

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/plumbline-gitops/plumbline/bundle/internal/helm"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
)

// Drawn is what the random and time functions returned in one render. It holds secret values, and
// is stored as JSON. A later render that gets it in Env.Earlier keeps the values if nothing else differs.
type Drawn struct {
	// Values is empty if nothing was drawn, or more than is worth storing.
	Values map[string][]json.RawMessage `json:"values,omitempty"`
	// Redraw is helm.redraw.
	Redraw int64 `json:"redraw,omitempty"`
	// Inputs identifies what was rendered, leaving out forceSyncGeneration, and Output what came of it.
	Inputs string `json:"inputs,omitempty"`
	Output string `json:"output,omitempty"`
	// Revision, Upgrade and Absent are what deploying the render changes for the next. Absent lists
	// the chart's own objects that lookup did not find.
	Revision int      `json:"revision,omitempty"`
	Upgrade  bool     `json:"upgrade,omitempty"`
	Absent   []string `json:"absent,omitempty"`
}

// maxDrawn bounds the bytes of Drawn.Values. It is enough for some forty certificates.
const maxDrawn = 128 << 10

// Drew reports whether a template called a random or time function.
func (r *Rendered) Drew() bool { return len(r.draws.Made) > 0 }

// Repeats reports whether the render kept the values of one in Env.Earlier.
func (r *Rendered) Repeats() bool { return r.draws.Repeated() }

// DrewAnew reports whether the render has a value that is in none of Env.Earlier.
func (r *Rendered) DrewAnew() bool { return r.draws.Exceeded() }

// ReadsBack reports whether the chart looked up an object, as charts do to keep its generated values.
func (r *Rendered) ReadsBack(kind, namespace, name string) bool {
	_, asked := r.lookups.Found[helm.LookupKey(kind, namespace, name)]
	return asked
}

// Render produces the deployment's objects. Each call returns new ones, and no error or warning
// holds a value that it read from a Secret. It is safe to call for many bundles at once.
//
// A chart that draws nothing is rendered once. One that does is first rendered with its random and
// time functions fixed at the values of each of env.Earlier, and draws anew if its output differs from all.
func (d *Deployment) Render(ctx context.Context, env Env) (*Rendered, error) {
	var fresh *Rendered
	for _, earlier := range env.Earlier {
		if len(earlier.Values) == 0 || earlier.Redraw < d.redraw() {
			continue
		}
		rendered, err := d.renderOnce(ctx, env, Drawn{Values: earlier.Values})
		if err != nil || !rendered.Drew() {
			return rendered, err
		}
		if !rendered.Repeats() {
			fresh = rendered
		} else if same, err := d.sameAs(ctx, env, rendered, earlier); same != nil || err != nil {
			return same, err
		}
	}
	if fresh != nil {
		return fresh, nil
	}
	return d.renderOnce(ctx, env, Drawn{})
}

// sameAs is given a render with earlier values. It returns the one to use, or nil if the chart's output has changed.
func (d *Deployment) sameAs(ctx context.Context, env Env, rendered *Rendered, earlier Drawn) (*Rendered, error) {
	shifted := rendered.draws.Shifted()
	if rendered.Drawn.Output == earlier.Output || !shifted && (env.KeepDrawn || rendered.Drawn.Inputs == earlier.Inputs) {
		return rendered, nil
	}
	// The difference may come only from the earlier render having been deployed.
	then := env
	then.Revision, then.Upgrade = earlier.Revision, earlier.Upgrade
	asBefore, err := d.renderOnce(ctx, then, earlier)
	if unchanged := err == nil && asBefore.Drawn.Output == earlier.Output; !unchanged {
		return nil, nil
	}
	if !shifted {
		return rendered, nil
	}
	// That render saw nothing of what lookup finds today, such as a rotated password.
	fresh, err := d.renderOnce(ctx, env, Drawn{})
	if err == nil {
		fresh.AsBefore = asBefore
	}
	return fresh, err
}

func (d *Deployment) redraw() (count int64) {
	for _, layer := range d.layers {
		count = cmp.Or(max(layer.Helm.Redraw, 0), count)
	}
	return count
}

// asWritten returns a render's hooks with the chart's own as they were before kustomize. Drawn.Output is stored, and
// is made from these: what a kustomization does to a hook is no reason for a new password.
func (r *rendering) asWritten(hooks, written []manifest.Hook) []manifest.Hook {
	forceNamespace((&Rendered{Hooks: written}).All(), r.Options)
	added := slices.DeleteFunc(slices.Clone(hooks), func(h manifest.Hook) bool {
		return slices.ContainsFunc(written, func(own manifest.Hook) bool { return own.File == h.File })
	})
	return append(added, written...)
}

// describeDraws fills in rendered.Drawn, from its objects and these hooks.
func (r *rendering) describeDraws(ctx context.Context, rendered *Rendered, hooks []manifest.Hook) error {
	rendered.draws, rendered.lookups = r.draws, r.lookups
	rendered.Drawn = Drawn{Redraw: r.redraw()}
	if values, err := json.Marshal(r.draws.Made); err != nil || !rendered.Drew() || len(values) > maxDrawn {
		return err
	}
	in, err := r.inputs(ctx, r.env)
	if err != nil {
		return err
	}
	in.ForceSyncGeneration = 0
	drawn := &rendered.Drawn
	if drawn.Inputs, err = digestOf(in); err != nil {
		return err
	}
	drawn.Values, drawn.Revision, drawn.Upgrade = r.draws.Made, r.env.Revision, r.env.Upgrade

	// The order of the objects, and the files that hold them, make no difference to a cluster. Nor do tests.
	deployed := Rendered{Objects: rendered.Objects, Hooks: slices.DeleteFunc(hooks, isTest)}
	var digests []string
	for _, object := range deployed.All() {
		digest, err := digestOf(object.Object)
		if err != nil {
			return err
		}
		digests = append(digests, digest)
		key := helm.LookupKey(object.GetKind(), cmp.Or(object.GetNamespace(), r.Options.Namespace), object.GetName())
		if found, asked := r.lookups.Found[key]; asked && !found {
			drawn.Absent = append(drawn.Absent, key)
		}
	}
	slices.Sort(digests)
	drawn.Output, err = digestOf(append(digests, r.Options.Namespace, r.Options.ReleaseName))
	return err
}

func isTest(h manifest.Hook) bool { return slices.Equal(h.Events, []string{"test"}) }

func digestOf(value any) (string, error) {
	data, err := json.Marshal(value)
	return fmt.Sprintf("%x", sha256.Sum256(data)), err
}
