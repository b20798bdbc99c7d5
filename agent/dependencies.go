package agent

import (
	"context"
	"fmt"
	"maps"
	"slices"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/depend"
)

// dependenciesMet reports whether the bundle may be applied. If not, it puts the reason into t.
func (u *unit) dependenciesMet(ctx context.Context, t *turn) bool {
	dependencies := u.Record.Options.DependsOn
	if len(dependencies) == 0 {
		return true
	}
	busy, unready := map[string]bool{}, map[string]bool{}
	for _, d := range dependencies {
		states, err := u.statesOf(ctx, d)
		if err == nil && len(states) == 0 {
			err = fmt.Errorf("dependsOn: no bundle matches %q", depend.Describe(d))
		}
		if err != nil {
			t.Failure, t.afterAny = err, true
			return false
		}
		for name, state := range states {
			if state == "" {
				busy[name] = true
			} else if !depend.Accepts(d, string(state)) {
				unready[name] = true
			}
		}
	}
	switch {
	case len(unready) > 0:
		t.Failure = fmt.Errorf("dependent bundle(s) are not ready: %v", slices.Sorted(maps.Keys(unready)))
	case len(busy) > 0:
		t.Waiting = fmt.Sprintf("waiting for %v to be applied", slices.Sorted(maps.Keys(busy)))
	default:
		return true
	}
	t.afterAny = true
	return false
}

// explainByDependencies replaces a failure to render with an unmet dependency, which is its likely cause.
func (u *unit) explainByDependencies(ctx context.Context, t *turn) {
	failure := t.Failure
	if t.want.cycle != nil {
		t.Failure = t.want.cycle
	} else if t.Failure = nil; !causedByCluster(failure) || u.dependenciesMet(ctx, t) {
		t.Failure = failure
	}
}

// statesOf returns the state of each bundle that a dependency means, or "" for one that has not yet
// tried the newest commit. A name is looked for in other repositories only if this one lacks it.
func (u *unit) statesOf(ctx context.Context, d bundle.Dependency) (map[string]api.State, error) {
	states := map[string]api.State{}
	u.repo.update(func() {
		for name, other := range u.repo.units {
			labels := other.facts.labels
			if w := other.want; w != nil && w.deployment != nil {
				labels = w.deployment.Options.Labels
			}
			leaving := other.want != nil && other.want.removed && other.want.doubt == nil
			if other != u && !leaving && depend.Selects(d, name, labels) {
				if states[name] = other.facts.State; other.facts.Busy || states[name] == api.WaitApplied && !depend.Accepts(d, string(api.WaitApplied)) {
					states[name] = ""
				}
			}
		}
	})
	if d.Name != "" && len(states) > 0 {
		return states, nil
	}
	others, err := u.repo.board.Others(ctx, u.own)
	for _, other := range others {
		if depend.Selects(d, other.Spec.Bundle, other.Labels) {
			states[other.Spec.Bundle] = other.Status.State
		}
	}
	return states, err
}
