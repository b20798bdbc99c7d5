package core

import (
	"slices"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// A Helm release record holds a chart's generated values, and another bundle may be about to take it
// over. So one that a bundle no longer has waits to be deleted for as long as an object would.

// replaceRelease gives a record another release, or none for nil.
func replaceRelease(r *record.Record, name *release.Name) {
	former := slices.Clone(r.FormerReleases)
	if r.Release != nil {
		former = append(former, *r.Release)
	}
	former = slices.DeleteFunc(former, func(old release.Name) bool { return name != nil && old == *name })
	r.FormerReleases = append([]release.Name(nil), former...)
	r.Release = name
	if name == nil {
		r.Attempt = record.Attempt{}
	}
}

// NextRevision returns .Release.Revision for a new render. next is the number after the last in the release's history.
func NextRevision(r *record.Record, next int) int {
	if r.Attempt.Release != ReleaseName(r) {
		return next
	}
	return max(next, r.Attempt.Number+1)
}

func dropFormerReleases(s *State) (Step, error) {
	for _, name := range s.Record.FormerReleases {
		switch {
		case s.Facts.Coordinator.claimsAbout(s.Facts.Self, name.ID()).heldByRival(name.ID()) != nil:
			return note(ReleaseDropped{Name: name}), nil
		case whyReleaseWaits(s, name) != "":
		case Backoff(s) != nil:
			return nil, Backoff(s)
		default:
			return DropRelease{Name: name}, nil
		}
	}
	return nil, nil
}

func whyReleaseWaits(s *State, name release.Name) string {
	scope := s.Assignment.MayPrune
	allowed := scope == api.PruneAll || scope == api.PruneUndoneOnly && s.Assignment.Goal == Remove
	switch wanter := s.Facts.Coordinator.wanter(name.ID()); {
	case wanter != nil:
		return "it is moving to bundle " + wanter.Owner.Bundle
	case doubt(s) != "":
		return doubt(s)
	case !allowed:
		return "the hub has yet to confirm that no other bundle wants it"
	}
	return ""
}

// departingReleases describes the release records that wait.
func departingReleases(s *State) (departures []status.Departure) {
	for _, name := range s.Record.FormerReleases {
		id := name.ID()
		ref := object.Ref{APIVersion: id.Group + "/v1", Kind: id.Kind, Namespace: id.Namespace, Name: id.Name}
		departures = append(departures, status.Departure{Ref: ref, Fate: status.Waiting, Reason: whyReleaseWaits(s, name)})
	}
	return departures
}

// ReleaseDropped answers DropRelease.
type ReleaseDropped struct {
	onlyRecorded
	Name release.Name
}

func (e ReleaseDropped) change(r *record.Record) {
	r.FormerReleases = slices.DeleteFunc(slices.Clone(r.FormerReleases), func(name release.Name) bool { return name == e.Name })
}
