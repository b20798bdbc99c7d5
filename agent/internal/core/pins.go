package core

import (
	"fmt"
	"slices"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// The digest of a bundle's sources covers a download's reference, and not its bytes. A hub can grant
// other bytes for the same sources, and the digest then gets a suffix.

const pinsMark = "@"

// withPins returns the digest of the sources as a recorded render has it, if that has the granted
// pins or none are granted. So learning of a pin renders nothing that already has its bytes.
func withPins(s *State, sources string) string {
	r, granted := &s.Record, s.Assignment.Pins
	fits := func(inputs string, pins []api.Pin) bool {
		unpinned, _, _ := strings.Cut(sourcesOf(inputs), pinsMark)
		return unpinned == sources && (len(granted) == 0 || digestOfPins(pins) == digestOfPins(granted))
	}
	switch {
	case r.Operation != nil && fits(r.Operation.Inputs, r.Operation.Pinning.Pins):
		return sourcesOf(r.Operation.Inputs)
	case fits(r.Inputs, r.Pinning.Pins):
		return sourcesOf(r.Inputs)
	case len(granted) == 0:
		return sources
	}
	return sources + pinsMark + digestOfPins(granted)
}

// onlyGainsPins reports whether op is rendered from the same sources as what is applied, whose downloads were never pinned.
func onlyGainsPins(r *record.Record, op *record.Operation) bool {
	unpinned, _, pinned := strings.Cut(sourcesOf(op.Inputs), pinsMark)
	return pinned && len(r.Pinning.Pins) == 0 && unpinned == sourcesOf(r.Inputs)
}

func digestOfPins(pins []api.Pin) string {
	var text []byte
	for _, pin := range pins {
		text = fmt.Appendln(text, pin.ID, pin.Digest)
	}
	return object.Digest(text)
}

// PinsFor returns the pins that a render has to keep to. fromGit is its record.Pinning.For.
// There are none after a commit to the bundle or a sync, unless a hub has granted them.
func PinsFor(r *record.Record, a *Assignment, fromGit string) []api.Pin {
	switch {
	case len(a.Pins) > 0:
		return a.Pins
	case r.Operation != nil && r.Operation.Pinning.For == fromGit:
		return r.Operation.Pinning.Pins
	case r.Pinning.For == fromGit:
		return r.Pinning.Pins
	}
	// The repository may have been set back to a commit that ran before.
	i := slices.IndexFunc(r.History, func(revision api.Revision) bool { return revision.Commit == a.Commit })
	if i < 0 || r.Synced != r.Options.ForceSyncGeneration {
		return nil
	}
	return r.History[i].Pins
}
