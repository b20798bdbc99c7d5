package agent

import (
	"context"
	"errors"
	"slices"

	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

var errEmptyRepository = errors.New("the repository renders no object, and so would delete all that it has; if that is meant, set allowEmpty")

// remove retires every object of a bundle that left git. Pruning then decides about each.
func (u *unit) remove(ctx context.Context, t *turn) {
	w := t.want
	u.inherited, u.render = nil, nil
	if doubt := u.doubtAbout(w); doubt != nil {
		u.rendered(w, nil)
		if errors.Is(doubt, errUntargeted) {
			t.Held = doubt.Error()
		} else {
			t.Failure = doubt
		}
		return
	}
	if w.paused && u.holdsObjects() && !u.leftGit() {
		u.rendered(w, u.wants(nil))
		t.Held = "the repository is paused, and the bundle has left git"
		return
	}
	t.Failure = u.conclude(ctx)
	u.rendered(w, map[object.ID]bool{})
	if w.keepResources && !u.Record.Options.KeepResources {
		u.Record.Options.KeepResources, u.unsaved = true, true
	}
	if t.Failure != nil || u.leftGit() {
		return
	}
	if !u.repo.beginDeploy(u, w) {
		t.Held = "a newer commit has arrived"
		return
	}
	defer u.repo.update(func() { u.deploying = false })
	if !w.deliberate && u.holdsObjects() && !u.Record.Options.KeepResources && u.repositoryIsEmpty() {
		if t.afterQuiet = true; len(w.skew.behind) > 0 {
			t.Waiting = "waiting for the hub to grant bundle " + w.skew.behind[0] + ", which may want the objects"
		} else {
			t.Failure = errEmptyRepository
		}
		return
	}
	t.Failure = u.advance(ctx, t, func() error {
		defer func() { u.unsaved, u.findings = true, nil }()
		return u.bundle.BeginRemoval(ctx)
	})
}

// doubtAbout says why a removal must not begin, or returns nil. w may be nil.
func (u *unit) doubtAbout(w *want) error {
	if w == nil || w.doubt == nil || !u.holdsObjects() || u.leftGit() {
		return nil
	}
	return w.doubt
}

// finishRemoval does what has to wait until a removed bundle's objects are gone.
func (u *unit) finishRemoval(ctx context.Context, t *turn) {
	r := u.Record
	pending := slices.ContainsFunc(t.Departures, func(d status.Departure) bool {
		return d.Fate != status.Kept && !d.Ref.Is(object.Namespace) && !d.Ref.Is(object.CRD)
	})
	if !t.removing() || t.want.paused || t.paused || !u.leftGit() || pending || t.Trouble != nil || r.Operation == nil && r.Release == nil && r.Namespace == nil {
		return
	}
	// An object's fate has waited for the other bundles. The release's must too.
	if slices.ContainsFunc(u.repo.all(), func(n apply.Neighbour) bool { return n.Busy || n.Wants == nil }) {
		t.afterQuiet = true
		return
	}
	var more bool
	t.Failure = u.advance(ctx, t, func() (err error) {
		more, err = u.bundle.EndRemoval(ctx)
		u.unsaved = true
		return err
	})
	if more {
		u.prune(ctx, t)
	}
}

// repositoryIsEmpty reports whether the bundles that remain render nothing, without saying that they may.
func (u *unit) repositoryIsEmpty() (empty bool) {
	u.repo.update(func() {
		empty = !u.repo.any(func(other *unit) bool {
			w := other.want
			return w != nil && !w.removed && (other.facts.Wants == nil || len(other.facts.Wants) > 0 || w.deployment.Options.AllowEmpty)
		})
	})
	return empty
}

func (u *unit) prune(ctx context.Context, t *turn) {
	if !u.Record.Inventory.HasRetired() {
		u.retries.prune = backoff{}
		return
	}
	if u.Record.Options.Paused && !t.removing() || t.want != nil && t.want.paused || t.paused || u.doubtAbout(t.want) != nil {
		u.retries.prune = backoff{}
		return
	}
	before := len(u.Record.Inventory)
	err := u.retries.prune.try(func() (err error) {
		u.departures, err = u.bundle.Prune(ctx, t.removing())
		return err
	})
	t.Departures, t.Trouble = u.departures, errors.Join(t.Trouble, err)
	t.afterQuiet = t.afterQuiet || slices.ContainsFunc(t.Departures, func(d status.Departure) bool { return d.Fate == status.Waiting })
	u.unsaved = u.unsaved || len(u.Record.Inventory) != before
}
