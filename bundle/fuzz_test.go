package bundle_test

import (
	"io/fs"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
)

// FuzzLinks holds the resolver to its promise: the tree is asked only for paths that hold no link.
func FuzzLinks(f *testing.F) {
	f.Add("a/one/../two", "../b", "one/file")
	f.Add("a/one", "../../b", "/b")
	f.Add("a/two", "two", "one")
	f.Fuzz(func(t *testing.T, name, one, two string) {
		tree := files{"a/one": "-> " + one, "a/two": "-> " + two, "b/file": "text"}.commit()
		resolved, _, err := repofs.New(tree, 100).Resolve(name)
		for _, asked := range tree.read {
			if asked != "." && asked != "a" && asked != "b" {
				t.Errorf("the tree was asked for %q", asked)
			}
		}
		if _, exists := tree.digests[resolved]; err == nil && (!exists || !fs.ValidPath(resolved) || strings.HasPrefix(resolved, "a/")) {
			t.Errorf("%q leads to %q", name, resolved)
		}
	})
}
