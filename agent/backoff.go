package agent

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// backoff remembers a failure until it is time to try again.
type backoff struct {
	err      error
	failures int
	due      time.Time
}

const maxBackoff = time.Minute

// pause returns the wait after so many failures in a row: a second at first, and twice as long each time.
func pause(failures int, limit time.Duration) time.Duration {
	return wait.Jitter(min(time.Second<<min(failures-1, 16), limit), 0.1)
}

// note records the outcome of an attempt, and returns it.
func (b *backoff) note(err error) error {
	if err == nil {
		*b = backoff{}
		return nil
	}
	b.failures++
	b.err, b.due = err, time.Now().Add(pause(b.failures, maxBackoff))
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
