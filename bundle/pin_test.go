package bundle_test

import (
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
)

func TestAReferenceIsNamedWithoutCredentials(t *testing.T) {
	for want, ref := range map[string]bundle.ChartRef{
		"https://charts.example app ^1":       {Repo: "https://me:p@ss@charts.example?sig=secret", Chart: "app", Version: "^1"},
		"git::ssh://git.example/a//web main":  {Chart: "git::ssh://git@git.example/a//web?sshkey=secret&ref=main"},
		"oci://registry.example/app@sha256:0": {Repo: "oci://registry.example/app@sha256:0"},
	} {
		if got := ref.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// Grants and records hold it, so hubs and agents of all releases must compute it alike.
func TestAReferenceKeepsItsID(t *testing.T) {
	if id := (bundle.ChartRef{Repo: "https://charts.example", Chart: "app", Version: "^1", BundleDir: "a"}).ID(); id != "377b74d142a2fa746c7606f2" {
		t.Errorf("the ID is now %s", id)
	}
}
