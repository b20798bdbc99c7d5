package agent

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// store keeps a worker's record on the cluster.
type store struct {
	client *kube.Client
	// readOnly is set in a preview, which stores nothing.
	readOnly bool
	file     *record.File
	// dirty is set when the record in memory differs from the stored one.
	dirty bool
	// unusable says why the stored record can be neither used nor replaced, until it has been read again.
	unusable error
}

var errOvertaken = errors.New("another agent has changed the record")

func (s *store) usable() bool { return s.unusable == nil }

// open takes over a loaded record, and returns the events that tell of it.
func (s *store) open(loaded record.Loaded) []core.Event {
	s.file = loaded.File
	s.unusable = loaded.Err
	events := []core.Event{core.Loaded{Record: *loaded.Record}}
	if damaged, ok := errors.AsType[*record.DamagedError](loaded.Err); ok {
		s.unusable = nil
		events = append(events, core.Lost{How: damaged.Error()})
	}
	return events
}

// refresh reads the record again if it is unusable, or if a view shows that somebody has touched it. view may be nil.
func (s *store) refresh(ctx context.Context, owner object.Owner, view *kube.View) []core.Event {
	disturbed := view != nil && s.file.Follow(ctx, view)
	if s.usable() && !disturbed {
		return nil
	}
	loaded, err := record.Load(ctx, s.client, owner)
	if err != nil {
		return []core.Event{core.Failed{Err: err}}
	}
	if view != nil {
		loaded.File.Follow(ctx, view)
	}
	damaged, isDamaged := errors.AsType[*record.DamagedError](loaded.Err)
	switch {
	case s.file.Sound() && isDamaged:
		return s.restore(loaded.File, damaged.Error())
	case s.file.Sound() && !loaded.File.Stored():
		return s.restore(loaded.File, core.RecordDeleted)
	case s.usable() && loaded.Err == nil:
		s.file.Acknowledge(loaded.File)
		return nil
	}
	events := s.open(loaded)
	if !s.usable() {
		events = append(events, core.Failed{Err: s.unusable})
	}
	return events
}

// restore makes the next save replace a stored record that is lost with the one in memory.
func (s *store) restore(lost *record.File, how string) []core.Event {
	s.file = lost
	s.unusable = nil
	s.dirty = true
	return []core.Event{core.Restored{How: how}}
}

// save stores the record if it has changed. After a conflict it fails until the record has been read
// again, so the rest of that turn writes nothing.
func (s *store) save(ctx context.Context, r *record.Record) error {
	switch {
	case s.readOnly:
		return nil
	case !s.usable():
		return s.unusable
	case !s.dirty && !s.file.Untidy() || !s.file.Stored() && !core.WorthStoring(r):
		return nil
	}
	err := s.file.Save(ctx, r)
	s.dirty = err != nil
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		s.unusable = errOvertaken
	}
	return err
}

// saveOrDelete is save for a bundle that has been removed.
func (s *store) saveOrDelete(ctx context.Context, r *record.Record) error {
	if !r.Empty() {
		return s.save(ctx, r)
	}
	s.dirty = false
	return s.file.Delete(ctx)
}
