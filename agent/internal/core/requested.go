package core

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// maxAnswers is more than can be asked at once, so that no request outlives the memory of its answer.
const maxAnswers = 2 * request.MaxCorrections

// Requested is a correction that somebody has asked for, while it is being carried out.
type Requested struct {
	// Result is the answer, unless a write fails.
	Result  api.CorrectionResult
	Objects []object.ID
}

// requested decides about each correction that has no answer yet. It chooses only objects whose drift is
// exactly what the request's author saw, so a request that was delayed cannot undo a later edit.
func requested(s *State) (all []Requested) {
	f := &s.Facts
	for _, r := range f.Corrections {
		if slices.ContainsFunc(s.Record.Corrections, func(done api.CorrectionResult) bool { return done.ID == r.Correction.ID }) {
			continue
		}
		one := Requested{Result: api.CorrectionResult{ID: r.Correction.ID, Request: r.Request}}
		switch {
		case request.IsExpired(r, f.Now):
			one.Result.Outcome = api.CorrectionExpired
		case paused(s):
			one.Result.Outcome = api.CorrectionPaused
		case s.Assignment.Goal == Remove:
			one.Result.Outcome = api.CorrectionOutdated
		default:
			one.Objects, one.Result.Outcome = stillAsSeen(r.Correction.Targets[0], status.EditsOf(f.Findings, f.Salt))
		}
		all = append(all, one)
	}
	return all
}

func stillAsSeen(seen api.CorrectionTarget, edits status.Edits) (objects []object.ID, outcome api.CorrectionOutcome) {
	unchanged := seen.All != "" && seen.All == edits.All()
	for _, id := range slices.SortedFunc(maps.Keys(edits), object.ID.Compare) {
		if unchanged || slices.Contains(seen.Objects, edits[id]) {
			objects = append(objects, id)
		}
	}
	if unchanged || seen.All == "" && len(objects) == len(seen.Objects) {
		return objects, api.CorrectionDone
	}
	return objects, api.CorrectionOutdated
}

// answer concludes the requested corrections, once their objects have been judged again.
func answer(s *State) answered {
	f := &s.Facts
	e := answered{Final: !correctsDrift(s)}
	for _, r := range f.Requested {
		result := r.Result
		result.Answered = metav1.NewTime(f.Now).Rfc3339Copy()
		for _, id := range r.Objects {
			if finding := f.Findings[id]; finding.Err == nil && !finding.Modified() {
				result.Restored++
			} else {
				result.Outcome = api.CorrectionFailed
				result.Message = status.Text(whyUncorrected(s, id))
			}
		}
		e.Results = append(e.Results, result)
	}
	return e
}

// whyUncorrected hides secret values at once, because the answer is kept for longer than they are known.
func whyUncorrected(s *State, id object.ID) string {
	finding := s.Facts.Findings[id]
	hider := redact.New(KnownSecrets(s)).With(Suspects(s))
	if finding.Live != nil && finding.Ref.Is(object.Secret) {
		hider = hider.With(redact.OfSecret(finding.Live.Object))
	}
	switch err := cmp.Or(failure(s), finding.Err); {
	case err != nil:
		return hider.Text(err.Error())
	case isTerminating(finding):
		return hider.Name(id.String()) + " is still being deleted; check its finalizers"
	}
	return hider.Name(id.String()) + " differs again; " + Opponent(finding) + " may be changing it back"
}

// answered records what became of requested corrections, so that none is carried out twice.
type answered struct {
	Results []api.CorrectionResult
	// Final is set unless correctDrift will try again. A failure then shows only in the answer, and does not fail the bundle.
	Final bool
}

func (e answered) change(r *record.Record) {
	all := slices.Concat(r.Corrections, e.Results)
	r.Corrections = all[max(0, len(all)-maxAnswers):]
}

func (e answered) learn(f *Facts) {
	f.Requested = nil
	if e.Final {
		f.Drifted = nil
		forgiven{}.learn(f)
	}
}

// idleHooks returns the hooks that an upgrade does not run.
func idleHooks(hooks []record.Hook) []object.ID {
	return idsOfHooks(slices.DeleteFunc(slices.Clone(hooks), func(h record.Hook) bool {
		return slices.Contains(h.Events, "pre-"+Upgrade) || slices.Contains(h.Events, "post-"+Upgrade)
	}))
}

// SyncHooks returns the hooks that applying the recorded render again would run.
func SyncHooks(r *record.Record) []object.ID {
	return slices.DeleteFunc(slices.Clone(r.HookObjects), func(id object.ID) bool { return slices.Contains(r.IdleHooks, id) })
}
