package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/release/v1"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

func writeRelease(ctx context.Context, a access, step core.WriteRelease) ([]core.Event, error) {
	revision, err := release.Decode(step.Operation.Revision)
	switch {
	case err != nil:
	case revision.Info.Status != "": // It is stored already, and has been taken over as it is.
		err = release.ShareFields(ctx, a.view.Client, *step.Operation.Release)
	default:
		err = release.Append(ctx, a.view.Client, revision, step.Operation.ID, a.Record.Options.MaxHistory)
	}
	if errors.Is(err, release.ErrTooLarge) {
		return []core.Event{core.ReleaseWritten{Warning: err.Error()}}, nil
	}
	if err != nil {
		return nil, err
	}
	return []core.Event{core.ReleaseWritten{}}, nil
}

func dropRelease(ctx context.Context, a access, step core.DropRelease) ([]core.Event, error) {
	if err := release.Delete(ctx, a.view.Client, step.Name); err != nil {
		return nil, err
	}
	return []core.Event{core.ReleaseDropped{Name: step.Name}}, nil
}

// hasRelease reports whether a render has a Helm release. One without a chart has it only from a takeover.
func hasRelease(r *record.Record, out *output) bool {
	return out.Release != nil || core.KeepsRelease(r) || out.inherited != nil
}

// managedByHelm returns a release's objects with Helm's value in any managed-by label, as Helm applies them.
func managedByHelm(objects []record.Desired) ([]record.Desired, error) {
	objects = slices.Clone(objects)
	for i, d := range objects {
		obj, err := record.Decode(d.Manifest)
		if err == nil && !d.ChartCRD && release.Relabel(obj) {
			objects[i].Manifest, err = record.Encode(obj)
		}
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// describeRelease gives op its Helm release, if the bundle has one.
func describeRelease(r *record.Record, out *output, op *record.Operation) (err error) {
	if !hasRelease(r, out) {
		return nil
	}
	name, rendered := core.ReleaseName(r), out.Release
	if rendered == nil {
		manifests := make([]record.Manifest, len(op.Desired))
		for i, d := range op.Desired {
			manifests[i] = d.Manifest
		}
		op.Draw = &record.Draw{Commit: op.Commit}
		rendered = release.WithoutChart(r.Bundle, op.Commit, manifests)
	}
	op.Release = &name
	description := map[string]string{core.Install: "Install complete", core.Upgrade: "Upgrade complete"}[op.Event]
	revision := release.New(name, rendered, description+" (Plumbline, commit "+status.Abbreviate(op.Commit)+")")
	if out.inherited != nil && out.inherited.deployed != nil && !keepAsInstalled(out, op, revision) {
		if release.AppliesServerSide(out.inherited.deployed) {
			op.Revision, err = release.Encode(out.inherited.deployed)
		}
		return err
	}
	op.Number, revision.Version = out.revision, out.revision
	op.Revision, err = release.Encode(revision)
	return err
}

// keepAsInstalled makes a takeover of an unchanged release change nothing, so that no generated
// password changes and no pod restarts. It reports whether the release still needs the new revision.
func keepAsInstalled(out *output, op *record.Operation, revision *helm.Release) bool {
	deployed := out.inherited.deployed
	definitions := slices.DeleteFunc(slices.Clone(op.Desired), func(d record.Desired) bool { return !d.ChartCRD })
	installed := slices.Concat(definitions, out.inherited.installed)
	if op.Previous == nil {
		op.Previous = installed
	}
	sameChart := out.Release != nil && release.SameSource(deployed, out.Release)
	sameObjects := out.Release == nil && maps.Equal(manifestsOf(installed), manifestsOf(op.Desired))
	if !sameChart && !sameObjects {
		return true
	}
	op.Event = ""
	revision.Info.Description = "Taken over by Plumbline" // This revision lacks the marks by which Fleet would uninstall the release.
	if sameObjects {
		return true
	}
	if ids := notAsRendered(out.Release, installed, op.Desired); len(ids) > 0 {
		op.Warnings = append(op.Warnings, fmt.Sprintf("the release was taken over as it was installed, and a fresh render differs in %d of its objects, "+
			"such as %s; raise helm.redraw to apply that, with new random values", len(ids), ids[0]))
	}
	if !maps.Equal(manifestsOf(installed), manifestsOf(op.Desired)) {
		forgetDraws(op)
	}
	op.Desired = withSources(installed, op.Desired)
	revision.Manifest = deployed.Manifest
	revision.Info.Notes = deployed.Info.Notes
	return release.FromFleet(deployed) || len(out.history.Live()) > 1
}

// notAsRendered returns the objects in which a release differs from a render of the same chart and values.
// A Secret's content is taken to be random, unless there is another explanation.
func notAsRendered(r *manifest.Release, installed, rendered []record.Desired) (ids []object.ID) {
	before, now := manifestsOf(installed), manifestsOf(rendered)
	for _, d := range slices.Concat(installed, rendered) {
		id := d.Ref.ID()
		if before[id] != now[id] && (!d.Ref.Is(object.Secret) || before[id] == "" || now[id] == "" || hidesInputs(r)) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, object.ID.Compare)
	return slices.Compact(ids)
}

// hidesInputs reports whether a render has inputs that a release record does not hold.
func hidesInputs(r *manifest.Release) bool {
	return len(r.Chart.Dependencies()) > 0 || slices.ContainsFunc(r.Chart.Files, func(f *common.File) bool { return path.Base(f.Name) == "kustomization.yaml" })
}

func manifestsOf(desired []record.Desired) map[object.ID]string {
	manifests := make(map[object.ID]string, len(desired))
	for _, d := range desired {
		manifests[d.Ref.ID()] = string(d.Manifest)
	}
	return manifests
}

// withSources returns installed, each object once, with the files in git that define them.
func withSources(installed, rendered []record.Desired) []record.Desired {
	byID := map[object.ID]record.Desired{}
	for _, d := range installed {
		byID[d.Ref.ID()] = d
	}
	for _, d := range rendered {
		if same, ok := byID[d.Ref.ID()]; ok {
			same.Source, same.Generated = d.Source, d.Generated
			byID[d.Ref.ID()] = same
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b record.Desired) int { return a.Ref.ID().Compare(b.Ref.ID()) })
}
