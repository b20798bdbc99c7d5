package scpurl

import (
	"strings"
	"testing"
)

func TestForms(t *testing.T) {
	for raw, want := range map[string]URL{
		"git@example.com:a/b.git":      {"git", "example.com", "", "a/b.git"},
		"example.com:/srv/a":           {"", "example.com", "", "/srv/a"},
		"git@example.com:2222:a/b":     {"git", "example.com", "2222", "a/b"},
		"example.com:2222:/a":          {"", "example.com", "2222", "/a"},
		"[git@example.com:2222]:a":     {"git", "example.com", "2222", "a"},
		"git@[example.com:2222]:a":     {"git", "example.com", "2222", "a"},
		"git@[10.0.0.1:2222]:a":        {"git", "10.0.0.1", "2222", "a"},
		"git@[::1]:a":                  {"git", "::1", "", "a"},
		"git@[fe80::22]:2222:a":        {"git", "fe80::22", "2222", "a"},
		"git@example.com:2222/a":       {"git", "example.com", "", "2222/a"}, // An owner's name may be a number.
		"git@example.com:team:project": {"git", "example.com", "", "team:project"},
		"ssh://example.com/a":          {},
		"./a:b":                        {},
		"example.com:":                 {},
	} {
		if got, ok := Parse(raw); got != want || ok != (want != URL{}) {
			t.Errorf("%s: got %+v, %t", raw, got, ok)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("[git@example.com:2222]:a")
	f.Fuzz(func(t *testing.T, raw string) {
		if u, ok := Parse(raw); ok && (u.Host == "" || strings.ContainsAny(u.Host, "@/[] ") || !strings.HasSuffix(raw, ":"+u.Path)) {
			t.Errorf("%q: got %+v", raw, u)
		}
	})
}
