package core

import (
	"fmt"
	"maps"
	"slices"

	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
)

// ReleaseName returns the name that a record's options give its Helm release.
func ReleaseName(r *record.Record) release.Name {
	return release.Name{Namespace: r.Options.Namespace, Name: r.Options.ReleaseName}
}

// KeepsRelease reports whether the release that the options name is already the bundle's.
func KeepsRelease(r *record.Record) bool { return r.Release != nil && *r.Release == ReleaseName(r) }

// IsUpgrade reports whether a render is one, as templates and hooks see it. deployed says whether the release is installed.
func IsUpgrade(r *record.Record, chart, deployed bool) bool {
	if op := r.Operation; op != nil && op.Event == Upgrade && op.Release != nil && *op.Release == ReleaseName(r) {
		return true
	}
	return deployed || r.Inputs != "" && (!chart || r.Release == nil || KeepsRelease(r))
}

// Inheritance is a release that Helm or Fleet installed, or that this agent did before it lost its record.
type Inheritance struct {
	// Manifests holds each object as each revision that may be live has it.
	Manifests []record.Desired
	// Deployed is set if any revision succeeded.
	Deployed bool
	// FleetBundle is the bundle for which Fleet installed it, if Fleet did.
	FleetBundle string
}

// Takeover is what a bundle inherits from a release. As an event it enters that into the record.
type Takeover struct {
	onlyRecorded
	Inventory record.Inventory
	Deployed  bool
}

// TakeOver enters a release's objects as if the bundle had applied them. So the apply that follows
// removes the fields and prunes the objects that git no longer has. Only an object that is marked as
// the release's counts, because a manifest alone proves nothing. seen has one for each of the manifests.
func TakeOver(s *State, p Plan, seen []Observation) (*Takeover, error) {
	in, name, self := p.Inheritance, ReleaseName(&s.Record), s.Facts.Self
	related := s.Record.Options.TakeOwnership || in.FleetBundle == self.Bundle
	taken := record.Inventory{}
	for i, d := range in.Manifests {
		id, live := d.Ref.ID(), seen[i].Live
		related = related || s.Facts.Wants.Objects[id] && !d.Ref.Is(object.Namespace) || live != nil && self.Marks(live)
		if live == nil {
			continue
		}
		mark, _ := object.OwnerOf(live)
		otherRepo := p.Claims.find(id, func(p *Peer) bool { return p.Owner == mark && mark.Repo != self.Repo && p.wants(id) })
		if seen[i].ClaimedElsewhere || otherRepo != nil {
			return nil, fmt.Errorf("%s: %w", name, &ClaimedError{By: mark, Wanted: self})
		}
		if _, held := s.Record.Inventory[id]; !held && !p.Claims.listedByRival(id) && name.Owns(live) {
			taken[id] = record.Entry{Ref: object.RefOf(live), UID: live.GetUID(), Source: d.Source, Attempted: append(taken[id].Attempted, d.Manifest)}
		}
	}
	if len(taken) > 0 && !related {
		return nil, fmt.Errorf("%s exists and shares no object with the bundle, so taking it over would delete all %d of its objects; "+
			"choose another helm.releaseName, or if that is meant, set helm.takeOwnership: true", name, len(taken))
	}
	return &Takeover{Inventory: taken, Deployed: in.Deployed}, nil
}

func (t *Takeover) change(r *record.Record) {
	r.Inventory = merged(r.Inventory, t.Inventory)
	r.Installed = r.Installed || t.Deployed
}

func (t *Takeover) ids() []object.ID { return slices.Collect(maps.Keys(t.Inventory)) }

func (t *Takeover) inventory() record.Inventory {
	if t == nil {
		return nil
	}
	return t.Inventory
}

// RefuseReinstall refuses to install a chart over one of its own Secrets. That is then all that is
// left of an earlier install, and may hold the only copy of a generated password.
func RefuseReinstall(s *State, op *record.Operation, desired, live *object.Object) error {
	r := &s.Record
	if op == nil || op.Event != Install || op.Release == nil || r.Options.TakeOwnership || live == nil {
		return nil
	}
	ref := object.RefOf(desired)
	_, held := r.Inventory[ref.ID()]
	if held || !ref.Is(object.Secret) || !s.Facts.Self.Marks(live) || r.Notice == "" && gate.OutlivesBundle(live) {
		return nil
	}
	data, _ := desired.Object["data"].(map[string]any)
	for key := range data {
		if value := object.Text(live.Object, "data", key); value != "" && value != object.Text(data, key) {
			return fmt.Errorf("%s: this bundle installed it, but neither its record nor %s is left, and a new install would change its values, "+
				"such as a generated password; give the chart those values, or to replace them, set helm.takeOwnership: true", ref, op.Release)
		}
	}
	return nil
}
