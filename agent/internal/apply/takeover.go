package apply

import (
	"context"
	"fmt"
	"slices"

	helm "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
)

// inherited is a release that is to be taken over.
type inherited struct {
	core.Inheritance
	// deployed is the last revision that succeeded, or nil. installed holds its objects, without Fleet's marks.
	deployed  *helm.Release
	installed []record.Desired
}

// inherit reads what a release has deployed. It fails while Fleet's agent could undo a takeover.
func inherit(ctx context.Context, a access, history release.History) (*inherited, error) {
	in := &inherited{Inheritance: core.Inheritance{Deployed: history.Deployed()}}
	for i, revision := range history.Live() {
		stored, err := revision.Release()
		if err != nil {
			return nil, err
		}
		if release.FromFleet(stored) {
			in.FleetBundle = release.FleetBundle(stored)
			if err := release.CheckFleetStopped(ctx, a.cluster.Client, stored); err != nil {
				return nil, err
			}
		}
		manifests, err := objectsOf(ctx, a, stored, false)
		if err != nil {
			return nil, err
		}
		in.Manifests = append(in.Manifests, manifests...)
		if i == 0 && in.Deployed {
			in.deployed = stored
			if in.installed, err = objectsOf(ctx, a, stored, true); err != nil {
				return nil, err
			}
			if in.installed, err = managedByHelm(in.installed); err != nil {
				return nil, err
			}
		}
	}
	return in, nil
}

func objectsOf(ctx context.Context, a access, stored *helm.Release, bare bool) ([]record.Desired, error) {
	objects, err := release.Objects(stored, bare)
	if err != nil {
		return nil, err
	}
	// An old release may name a version that is gone. With the whole kind gone, so is the object.
	scope := func(kind schema.GroupVersionKind) (bool, error) {
		resource, err := a.view.Resource(ctx, kind)
		if !kube.IsNotServed(err) {
			return resource.Namespaced, err
		}
		served, found, err := a.view.ServedVersion(ctx, kind.GroupKind())
		if found {
			resource, err = a.view.Resource(ctx, served)
		}
		return resource.Namespaced || !found, err
	}
	for i := range objects { // One at a time, because Helm accepts an object that is defined twice.
		if err := bundle.Place(objects[i:i+1], bundle.Options{Namespace: stored.Namespace}, scope); err != nil {
			return nil, err
		}
	}
	return clean(objects)
}

// takeOver reads the objects of a plan's inheritance.
func takeOver(ctx context.Context, a access, step core.Plan) (*core.Takeover, error) {
	seen := make([]core.Observation, len(step.Inheritance.Manifests))
	_ = each(len(seen), func(i int) error { // Each observation holds its own error.
		live, err := a.view.Find(ctx, step.Inheritance.Manifests[i].Ref)
		seen[i].Err = err
		if err == nil {
			seen[i] = a.sighting(ctx, step.Claims, live)
		}
		return nil
	})
	if i := slices.IndexFunc(seen, func(o core.Observation) bool { return o.Err != nil }); i >= 0 {
		return nil, fmt.Errorf("%s: %w", core.ReleaseName(&a.Record), seen[i].Err)
	}
	return core.TakeOver(a.State, step, seen)
}

// leftByFleet reports whether Fleet has installed these objects and then dropped their release, as
// it does under keepResources. It looks at a few of those that an uninstall would have deleted.
func leftByFleet(ctx context.Context, a access, desired []record.Desired) (bool, error) {
	samples := 3
	for _, d := range desired {
		if samples == 0 {
			break
		}
		if d.Ref.Is(object.CRD) || d.Ref.Is(object.Namespace) {
			continue
		}
		if obj, err := record.Decode(d.Manifest); err == nil && gate.OutlivesBundle(obj) {
			continue
		}
		samples--
		live, err := a.view.Find(ctx, d.Ref)
		if err != nil {
			return false, fmt.Errorf("%s: %w", d.Ref, err)
		}
		if live != nil && release.MarkedByFleet(live) && core.ReleaseName(&a.Record).Owns(live) {
			return true, release.CheckFleetStopped(ctx, a.cluster.Client, nil)
		}
	}
	return false, nil
}
