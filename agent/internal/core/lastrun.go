package core

import (
	"fmt"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// awaitLastRun waits for an earlier run of a hook, until its time is up. A migration is neither
// killed half-way nor joined by a second one because a newer commit has arrived.
func awaitLastRun(s *State, h hookRun, last object.Ref) (Step, error) {
	seen, known := s.Facts.Objects[last.ID()]
	switch {
	case !known:
		return watch(s, last), nil
	case seen.Err != nil:
		return note(Failed{fmt.Errorf("the last run of %s: %w", h, seen.Err)}), nil
	case seen.Live == nil || seen.Settled || health.OutcomeOfHook(seen.Live) != "":
		return nil, nil
	}
	step, err := await(s, last, "the last run of "+h.String(), seen.Live.GetCreationTimestamp().Time)
	if is[*FailedError](err) {
		return nil, nil
	}
	return step, err
}
