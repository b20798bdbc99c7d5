package hub

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// pinning is what a pass knows of the bundle's downloads.
type pinning struct {
	// pins holds, by cluster, those of the version that it should have. unresolved holds what the others wait for.
	pins       map[string][]api.Pin
	unresolved map[string]string
	// failure says why a download cannot be pinned.
	failure string
	// retry is when that is to be tried again.
	retry time.Time
	// asked holds the jobs that are still needed, and resolving is set while one has only just begun.
	asked     sets.Set[resolveKey]
	resolving bool
	// kept is set if a cluster stays on a grant from before pins, and repinned if another gets that revision with pins.
	kept, repinned bool
}

const inheritedWarning = "this commit was first deployed without pins, so its charts may differ from those that ran then; a commit or plumbline sync gives all clusters the same"

// wholeSyncs counts the syncs of all clusters. A sync of one resolves nothing again, or it would get other bytes than the rest.
func (p *pass) wholeSyncs() int64 {
	return p.repo.Spec.ForceSyncGeneration + p.bundle.Spec.ForceSyncGeneration
}

// pin returns the version that a cluster should have, given what that is without pins. It is unknownVersion until the downloads are resolved.
func (p *pass) pin(ctx context.Context, m member, offer grant.Offer, from *view, version string) string {
	delete(p.pins, m.Name) // A pass decides twice when it rolls back.
	delete(p.unresolved, m.Name)
	if offer.Origin == "" {
		return version
	}
	if p.pins == nil {
		p.pins, p.unresolved, p.asked = map[string][]api.Pin{}, map[string]string{}, sets.New[resolveKey]()
	}
	commit, stored := p.pinningOf(from)
	if d := p.present(m); stored.Inherited && d != nil && d.Spec.Grant.Version == version {
		p.kept = true
		return version
	}
	resolution, err := p.resolution(ctx, m, offer.Origin, from, commit, stored)
	switch {
	case errors.Is(err, errFetching):
		p.resolving = p.resolving || !errors.Is(err, errSlowFetch)
		p.unresolved[m.Name] = "the hub's download of what the bundle names"
		return unknownVersion
	case err != nil:
		p.failure = status.Text("the hub cannot pin a download: " + err.Error())
		p.unresolved[m.Name] = "the hub to pin a download (" + err.Error() + ")"
		return unknownVersion
	case resolution.Unpinned != "":
		p.warn("the agents download this exact version unverified, because the hub could not: " + resolution.Unpinned)
		return version
	}
	if stored.Inherited {
		p.repinned = true
		p.kept = p.kept || from != p.look.head // What first ran at that commit is not known.
	}
	version = grant.Pinned(version, resolution.Pins)
	if d := p.present(m); d != nil && from == p.look.head && p.undoesSync() && p.missedSync(m, offer, d.Spec.Grant, resolution) {
		version = d.Spec.Grant.Version
	}
	p.pins[m.Name], p.memory.offers[version] = resolution.Pins, offer
	return version
}

// pinningOf returns the revision that a view stands for, and its pinning in the status.
func (p *pass) pinningOf(from *view) (commit string, stored *api.Pinning) {
	s, i := &p.status, 0
	if from != p.look.head {
		i = slices.IndexFunc(s.History, func(r api.Revision) bool { return r.Commit == from.commit })
	}
	if i < 0 {
		if s.UnlistedPinnings == nil {
			s.UnlistedPinnings = map[string]*api.Pinning{}
		}
		if s.UnlistedPinnings[from.commit] == nil {
			s.UnlistedPinnings[from.commit] = &api.Pinning{Inherited: true}
		}
		return from.commit, s.UnlistedPinnings[from.commit]
	}
	if s.History[i].Pinning == nil {
		s.History[i].Pinning = &api.Pinning{Inherited: true}
	}
	return s.History[i].Commit, s.History[i].Pinning
}

// resolution returns what is stored for an origin, and has it resolved and stored if that is nothing.
func (p *pass) resolution(ctx context.Context, m member, origin string, from *view, commit string, stored *api.Pinning) (*api.Resolution, error) {
	k := resolveKey{commit: commit, origin: origin, syncs: p.wholeSyncs(), needed: p.throughHub(m)}
	if from == p.look.head && p.undoesSync() {
		replaced := stored.Resync.Replaced
		if i := slices.IndexFunc(replaced, func(r api.Resolution) bool { return r.Origin == origin && (r.Unpinned == "" || !k.needed) }); i >= 0 {
			return &replaced[i], nil
		}
	}
	var known []api.Pin
	for i, r := range stored.Resolutions {
		switch {
		case from == p.look.head && r.Syncs != k.syncs: // It stays until it is replaced, because a rollback may need it.
		case r.Unpinned != "" && k.needed:
		case r.Origin == origin:
			return &stored.Resolutions[i], nil
		default:
			known = append(known, r.Pins...)
		}
	}
	name, cluster, charts := p.bundle.Name, p.recipient(m).Cluster, p.look.charts
	work := func(ctx context.Context) (api.Resolution, error) {
		d, err := from.Deployment(name, cluster, false, 0)
		if err != nil {
			return api.Resolution{}, err
		}
		return resolve(ctx, d, charts, known, k.needed)
	}
	found, retry, err := p.memory.resolver.get(ctx, k, p.now, work)
	if err == nil && contradicts(found.Pins, known) { // Another origin shares a reference, and saw another release.
		p.memory.resolver.keep(p.asked.Delete(k))
		found, retry, err = p.memory.resolver.get(ctx, k, p.now, work)
	}
	p.asked.Insert(k)
	if err != nil {
		if !retry.IsZero() && (p.retry.IsZero() || retry.Before(p.retry)) {
			p.retry = retry
		}
		return nil, err
	}
	resolution := *found
	resolution.Origin, resolution.Syncs = origin, k.syncs
	i := slices.IndexFunc(stored.Resolutions, func(r api.Resolution) bool { return r.Origin == origin })
	if i < 0 {
		stored.Resolutions = append(stored.Resolutions, resolution)
		return &resolution, nil
	}
	if old := stored.Resolutions[i]; from == p.look.head && old.Syncs != k.syncs && !slices.Equal(old.Pins, resolution.Pins) {
		p.noteResync(stored)
	}
	stored.Resolutions[i] = resolution
	return &resolution, nil
}

func contradicts(pins, known []api.Pin) bool {
	return slices.ContainsFunc(pins, func(pin api.Pin) bool {
		return slices.ContainsFunc(known, func(other api.Pin) bool { return other.ID == pin.ID && other.Digest != pin.Digest })
	})
}

// concludePinning returns errFetching while a download may be only a moment away. The pass then decides nothing.
func (p *pass) concludePinning() error {
	if p.look != nil {
		p.memory.resolver.keep(p.asked)
	}
	if p.kept && p.repinned {
		p.warn(inheritedWarning)
	}
	if !p.retry.IsZero() {
		p.recheckAt(p.retry)
	}
	if p.resolving {
		return errFetching
	}
	return nil
}

func (p *pass) warn(warning string) {
	if warning = status.Text(warning); !slices.Contains(p.status.Warnings, warning) {
		p.status.Warnings = append(p.status.Warnings, warning)
	}
}
