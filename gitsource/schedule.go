package gitsource

import (
	"math/rand/v2"
	"time"
)

// DefaultInterval is the interval of a zero Schedule.
const DefaultInterval = 15 * time.Second

const (
	maxDoublings = 5
	maxBackoff   = 5 * time.Minute
)

// Schedule paces the polls of one repository.
type Schedule struct{ Interval time.Duration }

// Next returns the wait before the next poll, given how many polls in a row
// have failed. Each failure doubles the wait, up to 32 intervals or five
// minutes, but never below one interval. The result then varies by a tenth
// either way, so that agents started together drift apart.
func (s Schedule) Next(failures int) time.Duration {
	wait := s.Interval
	if wait <= 0 {
		wait = DefaultInterval
	}
	if wait < maxBackoff {
		wait = min(wait<<min(max(failures, 0), maxDoublings), maxBackoff)
	}
	return wait - wait/10 + rand.N(wait/5+1)
}
