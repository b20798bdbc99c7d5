// Package delay says how long to wait before trying again.
package delay

import (
	"context"
	"log/slog"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Backoff is a wait that doubles from First up to Limit. Jitter is the largest share that is added at random.
type Backoff struct {
	First, Limit time.Duration
	Jitter       float64
}

func (b Backoff) waits() wait.DelayFunc {
	return wait.Backoff{Duration: min(b.First, b.Limit), Factor: 2, Jitter: b.Jitter, Steps: math.MaxInt, Cap: b.Limit}.DelayFunc()
}

// After returns the wait after so many failures in a row.
func (b Backoff) After(failures int) time.Duration {
	next := b.waits()
	for range min(failures-1, 63) { // No duration can double more often.
		next()
	}
	return next()
}

// Until calls try at once and then after each wait, until it is done, returns an error, or ctx ends.
func (b Backoff) Until(ctx context.Context, try func(context.Context) (done bool, err error)) error {
	return b.waits().Until(ctx, true, true, try)
}

// Persist calls attempt until it succeeds, and logs each failure. It fails only when ctx ends.
func (b Backoff) Persist(ctx context.Context, log *slog.Logger, complaint string, attempt func(context.Context) error) error {
	return b.Until(ctx, func(ctx context.Context) (bool, error) {
		err := attempt(ctx)
		if err != nil && ctx.Err() == nil {
			log.Error(complaint, "error", err)
		}
		return err == nil, nil
	})
}
