package gitsource

import (
	"fmt"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// BenchmarkDecodeFolder decodes the top folder of a large repository, and the
// largest folder that the limits allow. go-git's side leaves out the sorting
// and the check of the names.
func BenchmarkDecodeFolder(b *testing.B) {
	for _, entries := range []int{1000, maxEntries - 1} {
		var content []byte
		for i := range entries {
			content = fmt.Appendf(content, "40000 bundle-%07d\x00%020d", i, i)
		}
		b.Run(fmt.Sprintf("entries=%d/decodeFolder", entries), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := decodeFolder(content)
				must(b, err)
			}
		})
		b.Run(fmt.Sprintf("entries=%d/go-git", entries), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(b, new(object.Tree).Decode(encoded(plumbing.TreeObject, content)))
			}
		})
	}
}
