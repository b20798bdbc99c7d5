package cli

import (
	"strconv"
	"strings"
	"time"

	"github.com/plumbline-gitops/plumbline/internal/request"
)

// parseSpan reads a length of time that is not negative, such as 90m or 7d.
func parseSpan(text string) (time.Duration, bool) {
	if number, isDays := strings.CutSuffix(text, "d"); isDays {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err == nil
	}
	span, err := time.ParseDuration(text)
	return span, err == nil && span >= 0
}

// parseTime reads a day, or a time as people type it or the commands print it. It returns zero for anything else.
func parseTime(text string, local *time.Location) time.Time {
	if t, err := time.Parse(request.TimeFormat, text); err == nil {
		return t
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if t, err := time.ParseInLocation(layout, text, local); err == nil {
			return t
		}
	}
	return time.Time{}
}
