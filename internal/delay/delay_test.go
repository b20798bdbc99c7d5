package delay

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitDoublesUpToItsLimit(t *testing.T) {
	for _, c := range []struct {
		limit    time.Duration
		failures int
		want     time.Duration
	}{
		{time.Minute, 0, time.Second},
		{time.Minute, 1, time.Second},
		{time.Minute, 2, 2 * time.Second},
		{time.Minute, 6, 32 * time.Second},
		{time.Minute, 7, time.Minute},
		{time.Minute, math.MaxInt, time.Minute},
		{time.Millisecond, 1, time.Millisecond},
	} {
		if got := (Backoff{First: time.Second, Limit: c.limit}).After(c.failures); got != c.want {
			t.Errorf("up to %s, after %d failures: got %s, want %s", c.limit, c.failures, got, c.want)
		}
	}
}

func TestJitterOnlyAddsItsShare(t *testing.T) {
	var waits []time.Duration
	for range 100 {
		waits = append(waits, Backoff{First: time.Second, Limit: 10 * time.Second, Jitter: 0.1}.After(20))
	}
	if least, most := slices.Min(waits), slices.Max(waits); least < 10*time.Second || most > 11*time.Second || least == most {
		t.Errorf("the waits range from %s to %s", least, most)
	}
}

func TestUntilTriesAtOnceAndThenEverLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 12*time.Second)
		defer cancel()
		start := time.Now()
		var seconds []float64
		err := Backoff{First: time.Second, Limit: 4 * time.Second}.Until(ctx, func(context.Context) (bool, error) {
			seconds = append(seconds, time.Since(start).Seconds())
			return false, nil
		})
		if want := []float64{0, 1, 3, 7, 11}; !slices.Equal(seconds, want) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("tried at %v and ended with %v, want %v and the deadline", seconds, err, want)
		}
	})
}

func TestPersistLogsEachFailureUntilOneAttemptSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		attempts := 0
		err := Backoff{First: time.Second, Limit: time.Minute}.Persist(t.Context(), slog.New(slog.NewTextHandler(&log, nil)), "not yet", func(context.Context) error {
			attempts++
			if attempts < 3 {
				return errors.New("refused")
			}
			return nil
		})
		if err != nil || attempts != 3 || strings.Count(log.String(), `msg="not yet" error=refused`) != 2 {
			t.Errorf("ended with %v after %d attempts, and logged:\n%s", err, attempts, &log)
		}
	})
}
