package gitsource

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"
)

func TestURLs(t *testing.T) {
	for _, c := range []struct{ raw, safe, parsed string }{
		{"https://Example.com/a/b.git/", "https://Example.com/a/b.git/", "https example.com:443 /a/b.git"},
		{"https://u:marker@example.com:8443/a", "https://example.com:8443/a", "https example.com:8443 /a"},
		{"https://marker@example.com/a", "https://example.com/a", "https example.com:443 /a"},
		{"https://example.com/a@b", "https://example.com/a@b", "https example.com:443 /a@b"},
		{"ssh://git@[::1]:2222/~/a", "ssh://git@[::1]:2222/~/a", "ssh [::1]:2222 ~/a"},
		{"ssh://git:marker@example.com/a", "ssh://example.com/a", "ssh example.com:22 /a"},
		{"git@example.com:a/b.git", "git@example.com:a/b.git", "ssh example.com:22 a/b.git"},
		{"example.com:/srv/a", "example.com:/srv/a", "ssh example.com:22 /srv/a"},
		{"git@example.com:2222:a/b", "git@example.com:2222:a/b", "ssh example.com:2222 a/b"},
		{"[git@example.com:2222]:/a", "[git@example.com:2222]:/a", "ssh example.com:2222 /a"},
		{"git@example.com:99999:a", "git@example.com:99999:a", ""},
		{"git@example.com:22:--help", "git@example.com:22:--help", ""},
		{"/srv/a:b@c", "/srv/a:b@c", "file : /srv/a:b@c"},
		{"file:///srv/a#b", "file:///srv/a#b", "file : /srv/a#b"},
		{"https://u:x/marker@example.com/a", "https://example.com/a", ""},
		{"https://u:1/marker@example.com/a", "https://example.com/a", ""},
		{"https://u:a@b/marker@example.com/a", "https://example.com/a", ""},
		{"https://u:#marker@example.com/a", "https://example.com/a", ""},
		{"https://example.com/a?token=marker", "https://example.com/a", ""},
		{"u:marker@example.com:a", "example.com:a", ""},
		{"marker@example.com/a", "example.com/a", ""},
		{"git://example.com/a", "git://example.com/a", ""},
		{"git@example.com:--help", "git@example.com:--help", ""},
		{"file://relative", "file://relative", ""},
		{"", "", ""},
	} {
		if got := SafeURL(c.raw); got != c.safe {
			t.Errorf("SafeURL(%q) = %q, want %q", c.raw, got, c.safe)
		}
		at, err := parseURL(c.raw)
		if c.parsed == "" {
			wantError(t, err, ErrInvalidURL, c.safe)
			wantNoMarker(t, err.Error())
			continue
		}
		must(t, err)
		if got := fmt.Sprintf("%s %s %s", at.scheme, at.address(), at.path); got != c.parsed {
			t.Errorf("%q parsed as %q, want %q", c.raw, got, c.parsed)
		}
	}
}

func FuzzURLHidesPassword(f *testing.F) {
	f.Add("p@ss/", "#?")
	f.Add("443/", "://")
	f.Fuzz(func(t *testing.T, before, after string) {
		_, _ = parseURL(before + after)
		raw := "https://user:" + before + "marker" + after + "@example.com/repo"
		if got := SafeURL(raw); got != "https://example.com/repo" {
			t.Fatalf("SafeURL(%q) = %q", raw, got)
		}
		at, err := parseURL(raw)
		if err != nil {
			wantNoMarker(t, err.Error())
		} else if at.host != "example.com" {
			t.Fatalf("%q would go to %q", raw, at.host)
		}
	})
}

func TestWhereCredentialsMayGo(t *testing.T) {
	for pair, want := range map[string]bool{
		"https://example.com https://EXAMPLE.com:443": true,
		"http://example.com https://example.com":      true,
		"ssh://example.com/a https://example.com":     true,
		"https://example.com http://example.com":      false,
		"https://example.com https://sub.example.com": false,
		"https://example.com https://example.com:444": false,
		"file:///srv/a https://example.com":           false,
	} {
		from, to, _ := strings.Cut(pair, " ")
		at, err := parseURL(from)
		must(t, err)
		u, err := url.Parse(to)
		must(t, err)
		if at.trusts(u.Scheme, u.Hostname(), u.Port()) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
}

func TestScheduleBacksOffWithJitter(t *testing.T) {
	for _, c := range []struct {
		interval time.Duration
		failures int
		want     time.Duration
	}{
		{0, 0, DefaultInterval},
		{time.Second, -1, time.Second},
		{time.Second, 3, 8 * time.Second},
		{250 * time.Millisecond, 1000, 8 * time.Second},
		{time.Minute, 1000, 5 * time.Minute},
		{time.Hour, 3, time.Hour},
	} {
		seen := map[time.Duration]bool{}
		for range 100 {
			got := Schedule{Interval: c.interval}.Next(c.failures)
			seen[got] = true
			if (got - c.want).Abs() > c.want/10 {
				t.Fatalf("%+v: got %v", c, got)
			}
		}
		if len(seen) == 1 {
			t.Errorf("%+v: no jitter", c)
		}
	}
}
