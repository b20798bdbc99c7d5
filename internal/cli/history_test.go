package cli

import (
	"testing"
	"time"
)

func TestParseMoment(t *testing.T) {
	tuesday := time.Date(2026, 3, 17, 12, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"today": "03-17 00:00", "yesterday": "03-16 00:00", "Tuesday": "03-10 00:00", "last friday": "03-13 00:00", "90m": "03-17 10:30", "7d": "03-10 12:00",
		"2026-03-01": "03-01 00:00", "2026-03-01 14:30": "03-01 14:30", "2026-03-01T14:30:00Z": "03-01 15:30", "-1h": "", "soon": "", "d": "",
		"now": "03-17 12:00", "Fri": "03-13 00:00",
	} {
		got, err := parseMoment("--since", text, tuesday)
		if (err != nil) != (want == "") || err == nil && got.In(tuesday.Location()).Format("01-02 15:04") != want {
			t.Errorf("%q: got %v and %v, want %q", text, got, err, want)
		}
	}
}
