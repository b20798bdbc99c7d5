package gitsource

import (
	"math/rand/v2"
	"time"

	"github.com/plumbline-gitops/plumbline/internal/delay"
)

// DefaultInterval is the interval of a zero Schedule.
const DefaultInterval = 15 * time.Second

// Schedule paces the polls of one repository.
type Schedule struct{ Interval time.Duration }

// Next returns the wait before the next poll, given how many polls in a row
// have failed. Each failure doubles the wait, up to 32 intervals or five
// minutes, but never below one interval. The result then varies by a tenth
// either way, so that agents started together drift apart.
func (s Schedule) Next(failures int) time.Duration {
	interval := s.Interval
	if interval <= 0 {
		interval = DefaultInterval
	}
	limit := max(interval, min(32*interval, 5*time.Minute))
	wait := delay.Backoff{First: interval, Limit: limit}.After(failures + 1)
	return wait - wait/10 + rand.N(wait/5+1)
}
