package apply

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	helm "helm.sh/helm/v4/pkg/release/v1"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// muchLater changes every part of a date and of a time.
const muchLater = 400*24*time.Hour + time.Hour + time.Minute + time.Second

// isUninstalled reports whether nothing is left of the bundle but its record, so that nothing remembers what it drew.
func (r *renderer) isUninstalled(ctx context.Context, history release.History) (bool, error) {
	if len(r.Record.Draws) == 0 || r.Record.Inputs != "" || r.Record.Operation != nil || len(history) > 0 {
		return false, nil
	}
	for _, entry := range r.Record.Inventory {
		if entry.ChartCRD {
			continue
		}
		live, err := r.view.Client.Get(ctx, entry.Ref)
		if _, unserved := errors.AsType[*object.NotServedError](err); err != nil && !unserved {
			return false, &core.ClusterError{Err: err}
		}
		if live != nil {
			return false, nil
		}
	}
	return true, nil
}

// keepDraws gives op the values that its render drew, and marks the fields that hold them. Where the
// render could not repeat earlier values that must stay, it takes them from the objects that have them.
func (r *renderer) keepDraws(ctx context.Context, op *record.Operation) error {
	out := r.output
	if out.Release == nil {
		return nil
	}
	op.Draw = &record.Draw{Commit: op.Commit, Seen: r.Assignment.Seen, Drawn: out.Drawn}
	for i, d := range op.Desired {
		op.Desired[i].Generated = d.Ref.Is(object.Secret) && out.ReadsBack(d.Ref.Kind, d.Ref.Namespace, d.Ref.Name)
	}
	if !out.Drew() {
		return nil
	}
	named, err := r.markDrawn(ctx, op)
	if err != nil || core.AsksToRedraw(&r.Record, out.Drawn) {
		return err
	}
	switch {
	case out.AsBefore != nil:
		err = r.keepAsBefore(ctx, op, named)
	case !out.Repeats() && core.OnlyAnswersChanged(&r.Record, op):
		err = r.keepApplied(op)
	case named && !out.Repeats() && core.KeepsRelease(&r.Record):
		err = r.keepUnrecorded(ctx, op)
	case core.IsReturning(&r.Record) && !out.DrewAnew():
		return nil
	}
	if err != nil {
		return err
	}
	return r.takeBack(ctx, op)
}

// keepApplied gives the drawn fields the values that they have now. Nobody has changed the chart, so no password may change.
func (r *renderer) keepApplied(op *record.Operation) error {
	kept, err := withDrawn(op.Desired, manifestsOf(core.LastGood(&r.Record)))
	if err == nil {
		r.replaceObjects(op, kept)
	}
	return err
}

// keepAsBefore gives the drawn fields their earlier values. If names are drawn too, only the whole earlier render fits together.
func (r *renderer) keepAsBefore(ctx context.Context, op *record.Operation, named bool) error {
	before := r.output.AsBefore
	objects, hooks, err := r.place(ctx, before)
	if err != nil {
		return err
	}
	if !named {
		r.output.Rendered = before
		return errRenderReplaced
	}
	for _, hook := range hooks {
		objects = append(objects, hook.Desired)
	}
	kept, err := withDrawn(op.Desired, manifestsOf(objects))
	if err != nil {
		return err
	}
	r.output.Release.Hooks, r.output.Release.Notes = before.Release.Hooks, before.Release.Notes
	r.replaceObjects(op, kept)
	op.Draw.Drawn = before.Drawn
	return keepInHooks(op, objects)
}

// errRenderReplaced asks for the operation to be made again, from the draft's new output.
var errRenderReplaced = errors.New("the render has been replaced")

func keepInHooks(op *record.Operation, earlier []record.Desired) error {
	for i, h := range op.Hooks {
		one, err := withDrawn([]record.Desired{h.Desired}, manifestsOf(earlier))
		if err != nil {
			return err
		}
		op.Hooks[i].Desired = one[0]
	}
	return nil
}

// markDrawn finds the drawn fields by rendering once more. It reports whether the objects' names are the same each time.
func (r *renderer) markDrawn(ctx context.Context, op *record.Operation) (named bool, err error) {
	if r.output.other == nil {
		env := envOf(r.access, r.source)
		env.Revision, env.Upgrade, env.Later = r.output.revision, r.upgrade, muchLater
		env.Pins = r.output.Pins
		if r.output.other, err = r.host.Render(ctx, r.source.Deployment, env, core.RenderSlow{Serial: r.serial}); err != nil {
			return false, err
		}
	}
	objects, hooks, err := r.place(ctx, r.output.other)
	if err != nil {
		return false, err
	}
	others := manifestsOf(objects)
	named = true
	for i := range op.Desired {
		d := &op.Desired[i]
		other, found := others[d.Ref.ID()]
		d.Drawn = core.DrawnFields(d.Manifest, record.Manifest(other))
		d.Generated = d.Generated || d.Drawn != nil && d.Ref.Is(object.Secret)
		named = named && found
	}
	for i := range min(len(op.Hooks), len(hooks)) {
		if h := &op.Hooks[i]; h.Ref == hooks[i].Ref {
			h.Drawn = core.DrawnFields(h.Manifest, hooks[i].Manifest)
		}
	}
	return named, nil
}

// keepUnrecorded is for a revision whose draws the record lacks, as after a takeover. Helm's record
// then has to show that the chart and its values are the same.
func (r *renderer) keepUnrecorded(ctx context.Context, op *record.Operation) error {
	stored, objects, err := r.revisionToKeep(ctx)
	if err != nil || stored == nil || len(objects) == 0 || !release.SameSource(stored, r.output.Release) {
		return err
	}
	if objects, err = managedByHelm(objects); err != nil {
		return err
	}
	kept, err := withDrawn(op.Desired, manifestsOf(objects))
	if err != nil || hidesInputs(r.output.Release) && !maps.Equal(manifestsOf(withoutChartCRDs(kept)), manifestsOf(withoutChartCRDs(objects))) {
		return err
	}
	asObjects := &helm.Release{Name: stored.Name, Namespace: stored.Namespace}
	for _, hook := range stored.Hooks {
		asObjects.Manifest += "\n---\n" + hook.Manifest
	}
	hooks, err := objectsOf(ctx, r.access, asObjects, true)
	if err != nil {
		return err
	}
	r.output.Release.Hooks, r.output.Release.Notes = stored.Hooks, stored.Info.Notes
	r.replaceObjects(op, kept)
	return keepInHooks(op, hooks)
}

// revisionToKeep returns the revision that a rollback returns to, or else the deployed one, with its objects.
// It returns nil if the record has that revision's draws, because the render has then been compared with them.
func (r *renderer) revisionToKeep(ctx context.Context) (*helm.Release, []record.Desired, error) {
	draws, commit := r.Record.Draws, r.Assignment.Commit
	if slices.ContainsFunc(draws, func(d record.Draw) bool { return d.Commit == commit && len(d.Values) > 0 }) {
		return nil, nil, nil
	}
	var deployed *helm.Release
	for _, revision := range slices.Backward(r.output.history) {
		stored, err := revision.Release()
		switch {
		case err != nil: // A damaged revision has nothing to keep.
		case revision.Status.String() == "deployed":
			deployed = stored
			if madeFrom(stored, commit) {
				return stored, withoutCopies(core.LastGood(&r.Record)), nil
			}
		case madeFrom(stored, commit):
			objects, err := objectsOf(ctx, r.access, stored, true)
			return stored, objects, err
		}
	}
	if len(draws) > 0 && len(draws[0].Values) > 0 {
		return nil, nil, nil
	}
	return deployed, withoutCopies(core.LastGood(&r.Record)), nil
}

func madeFrom(stored *helm.Release, commit string) bool {
	return commit != "" && strings.HasSuffix(stored.Info.Description, "commit "+status.Abbreviate(commit)+")")
}

// takeBack keeps the values of the generated Secrets that this bundle or another has left behind.
func (r *renderer) takeBack(ctx context.Context, op *record.Operation) error {
	left := map[object.ID]string{}
	for _, d := range op.Desired {
		entry, listed := r.Record.Inventory[d.Ref.ID()]
		mayBeLeft := entry.Retired || !listed && r.output.inherited == nil
		if !mayBeLeft || d.Drawn == nil || !d.Ref.Is(object.Secret) {
			continue
		}
		live, err := r.view.Client.Get(ctx, d.Ref)
		if err != nil {
			return &core.ClusterError{Err: err}
		}
		if live == nil {
			continue
		}
		// The bundle's own mark on a Secret that its record lacks means that the record was lost.
		if mark, marked := object.OwnerOf(live); marked && (entry.Retired || mark != r.Facts.Self) {
			manifest, err := record.Encode(live)
			if err != nil {
				return err
			}
			left[d.Ref.ID()] = string(manifest)
		}
	}
	kept, err := withDrawn(op.Desired, left)
	if err == nil && !slices.EqualFunc(kept, op.Desired, func(a, b record.Desired) bool { return bytes.Equal(a.Manifest, b.Manifest) }) {
		r.replaceObjects(op, kept)
	}
	return err
}

// replaceObjects gives op objects that its draws would not give, and keeps Helm's record true to them.
func (r *renderer) replaceObjects(op *record.Operation, objects []record.Desired) {
	op.Desired = objects
	forgetDraws(op)
	var manifests []record.Manifest
	for _, d := range withoutChartCRDs(objects) {
		manifests = append(manifests, d.Manifest)
	}
	r.output.Release.Manifest = release.WithoutChart("", "", manifests).Manifest
}

func forgetDraws(op *record.Operation) { op.Draw.Drawn = bundle.Drawn{Redraw: op.Draw.Redraw} }

// withDrawn returns objects with the drawn values of their earlier manifests, where they have one.
func withDrawn(objects []record.Desired, earlier map[object.ID]string) (kept []record.Desired, err error) {
	kept = slices.Clone(objects)
	for i, d := range kept {
		if old := earlier[d.Ref.ID()]; old != "" && d.Drawn != nil {
			if kept[i].Manifest, err = core.KeepDrawn(d, record.Manifest(old)); err != nil {
				return nil, err
			}
		}
	}
	return kept, nil
}

func withoutChartCRDs(objects []record.Desired) []record.Desired {
	return slices.DeleteFunc(slices.Clone(objects), func(d record.Desired) bool { return d.ChartCRD })
}
