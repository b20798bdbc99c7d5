package chartsource

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
)

// xzFixture returns a tar of a small chart that the xz program compressed:
//
//	default     xz
//	blocks      xz -9 -T2 --block-size=2048
//	dictionary  xz -T1 --lzma2=dict=96MiB,mf=hc3
func xzFixture(t testing.TB, name string) []byte {
	t.Helper()
	archive, err := os.ReadFile("testdata/" + name + ".tar.xz")
	check(t, err)
	return archive
}

func TestXZArchives(t *testing.T) {
	r, f := charttest.NewRepository(t, charttest.Options{}), fresh(t, Access{})
	whole, greedy := xzFixture(t, "default"), xzFixture(t, "dictionary")
	at := func(archive []byte, query string) bundle.ChartRef {
		return bundle.ChartRef{Chart: r.Put("web.tar.xz", archive) + query}
	}
	wantVersion(t, f, at(whole, ""), "1.0.0")
	wantVersion(t, f, at(whole, "//web?archive=txz"), "1.0.0")
	wantVersion(t, f, at(xzFixture(t, "blocks"), "?archive=tar.xz"), "1.0.0")
	wantError(t, f, at(greedy, ""), ErrLimit, "dictionary")
	wantError(t, f, at(slices.Concat(whole, greedy), ""), ErrLimit, "dictionary")
	wantError(t, New(t.TempDir(), Limits{UnpackedBytes: 1024}).With(Access{}), at(whole, ""), ErrLimit, "--max-chart-size")
	for blocks, size := xzFixture(t, "blocks"), 12; size < len(blocks); size += 4 {
		wantError(t, f, at(blocks[:size], ""), ErrDamaged, "not a whole")
	}
	altered := bytes.Clone(whole)
	altered[len(altered)/2]++
	wantError(t, f, at(altered, ""), ErrDamaged, "not a whole")
}

func FuzzXZDictionary(f *testing.F) {
	f.Add(xzFixture(f, "blocks")[12:])
	f.Fuzz(func(t *testing.T, header []byte) {
		if len(header) == 0 {
			return
		}
		if code, ok := xzDictionary(header); ok && !bytes.Contains(header, []byte{code}) {
			t.Errorf("the code %d is not in the header", code)
		}
	})
}
