package kustomize

import "testing"

func TestLabel(t *testing.T) {
	for reference, want := range map[string]string{
		"https://host/a/b//base?ref=web@1.0":           "https://host/a/b//base",
		"ssh://git@host:2222/a/b//base?ref=web@1.0":    "ssh://host:2222/a/b//base",
		"https://host/web@1.0/a.yaml?token=secret":     "https://host/web@1.0/a.yaml",
		"https://secret@host/a/b":                      "https://host/a/b",
		"git::https://me:se/c?r@et@host/a/b?version=1": "git::https://host/a/b",
	} {
		if got := Label(reference); got != want {
			t.Errorf("%s: got %s, want %s", reference, got, want)
		}
	}
}
