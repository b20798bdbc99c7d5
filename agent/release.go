package agent

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// keepsRelease reports whether the release that the options name is already the bundle's.
func (u *unit) keepsRelease() bool {
	return u.Record.Release != nil && *u.Record.Release == u.bundle.ReleaseName()
}

// describeRelease gives op its Helm release. One that is taken over unchanged stays as it was installed.
func (u *unit) describeRelease(r *render, op *record.Operation) (err error) {
	name, rendered := u.bundle.ReleaseName(), r.Release
	if rendered == nil {
		if !u.keepsRelease() && r.inheritance == nil {
			return nil
		}
		manifests := make([]record.Manifest, len(op.Desired))
		for i, d := range op.Desired {
			manifests[i] = d.Manifest
		}
		rendered = release.WithoutChart(u.name, op.Commit, manifests)
	}
	op.Release = &name
	description := map[string]string{"install": "Install complete", "upgrade": "Upgrade complete"}[op.Event]
	revision := release.New(name, rendered, description+" (Plumbline, commit "+status.Abbreviate(op.Commit)+")")

	if in := r.inheritance; in != nil && in.Deployed != nil {
		definitions := slices.DeleteFunc(slices.Clone(op.Desired), func(d apply.Desired) bool { return !d.ChartCRD })
		installed := slices.Concat(definitions, in.Installed)
		if op.Previous == nil {
			op.Previous = installed
		}
		switch {
		case r.Release != nil && release.SameInputs(in.Deployed, r.Release):
			// What is installed stands, so that no generated password changes and no pod restarts.
			if ids := notAsRendered(r, installed, op.Desired); len(ids) > 0 {
				op.Warnings = append(op.Warnings, fmt.Sprintf("the release was taken over as it was installed, and a fresh render differs in %d of its objects, "+
					"such as %s; raise forceSyncGeneration to apply that, with new random values", len(ids), ids[0]))
			}
			op.Desired, op.Event = withSources(installed, op.Desired), ""
			if revision.Manifest, revision.Info.Notes = in.Deployed.Manifest, in.Deployed.Info.Notes; !release.FromFleet(in.Deployed) && len(r.history.Live()) == 1 {
				return nil
			}
		case r.Release == nil && maps.Equal(manifestsOf(installed), manifestsOf(op.Desired)):
			op.Event = ""
		}
		if op.Event == "" { // This revision lacks the marks by which Fleet would uninstall the release.
			revision.Info.Description = "Taken over by Plumbline"
		}
	}
	op.Revision, err = release.Encode(revision)
	return err
}

// notAsRendered returns the objects in which a release differs from a render of the same chart and values.
// A Secret's content is taken to be random, unless there is another explanation.
func notAsRendered(r *render, installed, rendered []apply.Desired) (ids []object.ID) {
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
func hidesInputs(r *render) bool {
	return len(r.Release.Chart.Dependencies()) > 0 || slices.ContainsFunc(r.Release.Chart.Files, func(f *common.File) bool { return path.Base(f.Name) == "kustomization.yaml" })
}

func manifestsOf(desired []apply.Desired) map[object.ID]string {
	manifests := make(map[object.ID]string, len(desired))
	for _, d := range desired {
		manifests[d.Ref.ID()] = string(d.Manifest)
	}
	return manifests
}

// withSources returns installed, each object once, with the files in git that define them.
func withSources(installed, rendered []apply.Desired) []apply.Desired {
	byID := map[object.ID]apply.Desired{}
	for _, d := range installed {
		byID[d.Ref.ID()] = d
	}
	for _, d := range rendered {
		if same, ok := byID[d.Ref.ID()]; ok {
			same.Source = d.Source
			byID[d.Ref.ID()] = same
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b apply.Desired) int { return a.Ref.ID().Compare(b.Ref.ID()) })
}
