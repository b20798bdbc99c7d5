package rollout_test

import (
	"strings"
	"testing"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/rollout"
)

func TestOpen(t *testing.T) {
	type windows = []api.MaintenanceWindow
	for name, c := range map[string]struct {
		windows windows
		open    bool
		next    string
	}{
		"none":                {nil, true, "0001-01-01 00:00:00"},
		"at its start":        {windows{window("0 12 * * *", time.Hour, "")}, true, "2026-03-06 13:00:00"},
		"at its end":          {windows{window("0 11 * * *", time.Hour, "")}, false, "2026-03-07 11:00:00"},
		"since yesterday":     {windows{window("0 22 * * THU", 15*time.Hour, "")}, true, "2026-03-06 13:00:00"},
		"in its zone":         {windows{window("0 21 * * *", time.Hour, "Asia/Tokyo")}, true, "2026-03-06 13:00:00"},
		"after clocks change": {windows{window("0 9 * * MON", time.Hour, "America/New_York")}, false, "2026-03-09 13:00:00"},
		"the sooner of two":   {windows{window("@weekly", time.Hour, ""), window("@daily", time.Hour, "")}, false, "2026-03-07 00:00:00"},
		"one of two":          {windows{window("@weekly", time.Hour, ""), window("@hourly", time.Minute, "")}, true, "2026-03-06 12:01:00"},
	} {
		open, next, err := rollout.Open(c.windows, noon)
		if err != nil || open != c.open || next.Format(time.DateTime) != c.next {
			t.Errorf("%s: open = %t until %s, %v", name, open, next, err)
		}
	}
}

func TestMalformedWindowClosesAll(t *testing.T) {
	for w, want := range map[api.MaintenanceWindow]string{
		window("", time.Hour, ""):               "malformed",
		window("0 0 0 * * *", time.Hour, ""):    "malformed",
		window("TZ=UTC", time.Hour, ""):         "timeZone",
		window("@every 1h", time.Hour, ""):      "five cron fields",
		window("0 0 30 2 *", time.Hour, ""):     "names no day",
		window("@daily", 0, ""):                 "duration",
		window("@daily", time.Hour, "Atlantis"): "time zone",
		window("@daily", time.Hour, "Local"):    "time zone",
	} {
		open, _, err := rollout.Open([]api.MaintenanceWindow{window("* * * * *", time.Hour, ""), w}, noon)
		if open || err == nil || !strings.Contains(err.Error(), "maintenanceWindows[1]") || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: open = %t, %v", w, open, err)
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add("*/5 1-3 * JAN,MAR ?", int64(time.Hour))
	f.Add("CRON_TZ=", int64(1))
	f.Fuzz(func(t *testing.T, schedule string, duration int64) {
		_, next, err := rollout.Open([]api.MaintenanceWindow{window(schedule, time.Duration(duration), "")}, noon)
		if err == nil && !next.After(noon) {
			t.Errorf("the answer changes at %s, which is past", next)
		}
	})
}
