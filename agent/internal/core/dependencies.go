package core

import (
	"fmt"
	"maps"
	"slices"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/depend"
)

// dependencies returns why dependsOn holds the bundle back, or nil.
func dependencies(s *State) (Step, error) {
	busy, unready := map[string]bool{}, map[string]bool{}
	for _, d := range s.Record.Options.DependsOn {
		states, known := statesOf(s, d)
		switch listed := s.Facts.Elsewhere; {
		case !known && listed == nil:
			return ListDeployments{}, nil
		case !known:
			return nil, listed.Err
		case len(states) == 0:
			return nil, fmt.Errorf("dependsOn: no bundle matches %q", depend.Describe(d))
		}
		for name, state := range states {
			switch {
			case state != "" && depend.Accepts(d, string(state)):
			case state == "" || state == api.WaitApplied:
				busy[name] = true
			default:
				unready[name] = true
			}
		}
	}
	switch {
	case len(unready) > 0:
		return nil, &UnreadyDependencies{Names: slices.Sorted(maps.Keys(unready))}
	case len(busy) > 0:
		return nil, &AwaitingDependencies{Names: slices.Sorted(maps.Keys(busy))}
	}
	return nil, nil
}

// statesOf returns the state of each bundle that a dependency means, or "" for one that has yet to
// try its newest commit. A name is looked for in other repositories only if this one lacks it.
func statesOf(s *State, d bundle.Dependency) (states map[string]api.State, known bool) {
	f := &s.Facts
	own, others := map[string]api.State{}, map[string]api.State{}
	for peer := range f.Coordinator.Selected(d) {
		switch {
		case peer.Owner == f.Self:
		case peer.Owner.Repo == f.Self.Repo:
			own[peer.Owner.Bundle] = peer.verdict()
		default:
			others[peer.Owner.Bundle] = peer.verdict()
		}
	}
	if d.Name != "" && len(own) > 0 {
		return own, true
	}
	if f.Elsewhere == nil || f.Elsewhere.Err != nil {
		return nil, false
	}
	for _, other := range f.Elsewhere.Deployments {
		if !f.Coordinator.Serves(other.Spec.Repo) && depend.Selects(d, other.Spec.Bundle, other.Labels) {
			others[other.Spec.Bundle] = other.Status.State
		}
	}
	return merged(others, own), true
}

// DeploymentsListed answers ListDeployments.
type DeploymentsListed struct {
	Deployments []*api.BundleDeployment
	Err         error
}

func (e DeploymentsListed) learn(f *Facts) { f.Elsewhere = &e }
