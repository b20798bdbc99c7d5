package rollout

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The program's image has no zone files.

	"github.com/robfig/cron/v3"

	"github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// Open reports whether a cluster with these windows may change at now. Without windows it always may.
// Next is when the answer can change: the next opening, or the end of the present one. It is zero for never.
// One malformed window closes them all.
func Open(windows []v1alpha1.MaintenanceWindow, now time.Time) (open bool, next time.Time, err error) {
	return newCalendar(now).open(windows)
}

// calendar works out each window once, because a fleet's clusters mostly share a few.
type calendar struct {
	now    time.Time
	starts map[v1alpha1.MaintenanceWindow]time.Time
}

func newCalendar(now time.Time) calendar {
	return calendar{now, map[v1alpha1.MaintenanceWindow]time.Time{}}
}

func (c calendar) open(windows []v1alpha1.MaintenanceWindow) (open bool, next time.Time, err error) {
	var opens, closes time.Time
	for i, w := range windows {
		start, known := c.starts[w]
		if !known {
			if start, err = firstStart(w, c.now); err != nil {
				return false, time.Time{}, fmt.Errorf("maintenanceWindows[%d]: %w", i, err)
			}
			c.starts[w] = start
		}
		if start.After(c.now) {
			opens = earlier(opens, start)
		} else {
			closes = later(closes, start.Add(w.Duration.Duration))
		}
	}
	if len(windows) == 0 || !closes.IsZero() {
		return true, closes, nil
	}
	return false, opens, nil
}

// firstStart is the start of the first opening that has not ended by now.
func firstStart(w v1alpha1.MaintenanceWindow, now time.Time) (time.Time, error) {
	if w.Duration.Duration <= 0 {
		return time.Time{}, errors.New("the duration must be above zero, such as 2h")
	}
	zone, err := time.LoadLocation(w.TimeZone)
	if err != nil || zone == time.Local {
		return time.Time{}, fmt.Errorf("the time zone %q is unknown; use a name such as Europe/Oslo", w.TimeZone)
	}
	// The parser also takes a TZ= prefix, on which it can panic, and @every, which has no fixed times.
	if strings.Contains(w.Schedule, "=") || strings.HasPrefix(w.Schedule, "@every") {
		return time.Time{}, fmt.Errorf("the schedule %q must be five cron fields, such as \"0 2 * * SAT\"; a zone goes in timeZone", w.Schedule)
	}
	schedule, err := cron.ParseStandard(w.Schedule)
	if err != nil {
		return time.Time{}, fmt.Errorf("the schedule %q is malformed: %w", w.Schedule, err)
	}
	start := schedule.Next(now.Add(-w.Duration.Duration).In(zone))
	if start.IsZero() {
		return time.Time{}, fmt.Errorf("the schedule %q names no day in the next five years", w.Schedule)
	}
	return start.UTC(), nil
}

// earlier takes zero for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
