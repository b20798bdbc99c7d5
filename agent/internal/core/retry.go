package core

import (
	"time"

	"github.com/plumbline-gitops/plumbline/internal/delay"
)

// retryWait is the wait after a failure. The shell adds the jitter.
var retryWait = delay.Backoff{First: time.Second, Limit: time.Minute}

// Retry remembers a stage's failure until it is time to try again.
type Retry struct {
	Err      error
	Failures int
	Due      time.Time
	// Progress is what Coordinator.Progress was before the attempt.
	Progress int
}

func (r Retry) after(err error, now time.Time, progress int) Retry {
	failures := r.Failures + 1
	return Retry{Err: err, Failures: failures, Due: now.Add(retryWait.After(failures)), Progress: progress}
}

// Failed says that a step of the present stage has failed.
type Failed struct{ Err error }

func (e Failed) learn(f *Facts) {
	f.Retries[f.Stage] = f.Retries[f.Stage].after(e.Err, f.Now, f.Progress)
	f.Failed[f.Stage] = true
	if !f.Intended { // Otherwise the record has yet to learn that nothing was written.
		f.Plan = nil
	}
}

// failure returns the error of a step that failed in this stage of this turn, or nil.
func failure(s *State) error {
	if f := &s.Facts; f.Failed[f.Stage] {
		return f.Retries[f.Stage].Err
	}
	return nil
}

// Backoff returns the last failure of the present stage while it is too early to try again.
func Backoff(s *State) error {
	f := &s.Facts
	retry := f.Retries[f.Stage]
	hastened := profitsFromProgress(f.Stage) && retry.Progress != f.Progress
	if f.Failed[f.Stage] || f.Now.Before(retry.Due) && !hastened {
		return retry.Err
	}
	return nil
}

// profitsFromProgress reports whether another bundle's apply can end a stage's failure. It may have
// brought the missing definition or namespace, or let go of an object.
func profitsFromProgress(stage Stage) bool { return stage == StageRender || stage == StageApply }

// forgiven drops the failure of the present stage, because another way has been chosen.
type forgiven struct{}

func (forgiven) learn(f *Facts) {
	f.Retries[f.Stage] = Retry{}
	f.Failed[f.Stage] = false
}
