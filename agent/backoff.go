package agent

import (
	"time"

	"github.com/plumbline-gitops/plumbline/internal/delay"
)

// backoff remembers a failure until it is time to try again.
type backoff struct {
	err      error
	failures int
	due      time.Time
}

// retryWait is the wait after a failure.
var retryWait = delay.Backoff{First: time.Second, Limit: time.Minute, Jitter: 0.1}

// note records the outcome of an attempt, and returns it.
func (b *backoff) note(err error) error {
	if err == nil {
		*b = backoff{}
		return nil
	}
	b.failures++
	b.err, b.due = err, time.Now().Add(retryWait.After(b.failures))
	return err
}

// try runs attempt, unless the last one failed and it is too early. Then it returns that failure.
func (b *backoff) try(attempt func() error) error {
	if b.err != nil && time.Now().Before(b.due) {
		return b.err
	}
	return b.note(attempt())
}

// hasten makes the next try due at once.
func (b *backoff) hasten() { b.due = time.Time{} }
