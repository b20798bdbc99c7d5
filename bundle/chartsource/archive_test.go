package chartsource

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"crypto/md5"
	"crypto/sha512"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
)

func chartFiles(dir, version string) map[string]string {
	return map[string]string{
		dir + "Chart.yaml":       "apiVersion: v2\nname: web\nversion: " + version + "\n",
		dir + "templates/a.yaml": "# a",
	}
}

func tree(folders ...map[string]string) fstest.MapFS {
	files := fstest.MapFS{}
	for _, folder := range folders {
		for name, text := range folder {
			files[name] = &fstest.MapFile{Data: []byte(text)}
		}
	}
	return files
}

func tarOf(t testing.TB, files fs.FS) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	check(t, w.AddFS(files))
	check(t, w.Close())
	return archive.Bytes()
}

func zipOf(t testing.TB, files fs.FS) []byte {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	check(t, w.AddFS(files))
	check(t, w.Close())
	return archive.Bytes()
}

func TestArchiveURLs(t *testing.T) {
	r, chart := charttest.NewRepository(t, private), web(t, "1.0.0")
	url := r.Publish(chart)
	two := r.Put("two.zip", zipOf(t, tree(chartFiles("src-1/a/", "1.0.0"), chartFiles("src-1/b/", "2.0.0"))))
	sums := r.Put("SHA256SUMS", fmt.Appendf(nil, "%s  other.tgz\n%s *web-1.0.0.tgz\n", digestOf(nil), digestOf(chart.Archive)))
	signed := r.Handle("signed", http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.RawQuery == "z=1&a=%2f" {
			_, _ = w.Write(chart.Archive)
		}
	}))
	pinned := url + "?checksum=sha256:" + digestOf(chart.Archive)
	f := fresh(t, accessTo(&r.Server))
	for _, source := range []string{
		url, pinned, two + "//src-1/a", two + "//*/a", url + "?checksum=file:" + sums, signed + "?z=1&archive=tgz&a=%2f",
		fmt.Sprintf("%s?checksum=md5:%X", url, md5.Sum(chart.Archive)),
		fmt.Sprintf("%s?checksum=%x", url, sha512.Sum512(chart.Archive)),
		r.Put("flat.tar", tarOf(t, tree(chartFiles("", "1.0.0")))),
		r.Put("download", zipOf(t, tree(chartFiles("web/", "1.0.0"), chartFiles("web/charts/db/", "2.0.0")))) + "?archive=zip",
	} {
		wantVersion(t, f, bundle.ChartRef{Chart: source}, "1.0.0")
	}

	linked := tree(chartFiles("", "1.0.0"))
	linked["values.yaml"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../values.yaml")}
	large := tree(chartFiles("", "1.0.0"), map[string]string{"zeros": strings.Repeat("0", 1<<20)})
	small := New(t.TempDir(), Limits{UnpackedBytes: 1 << 16}).With(accessTo(&r.Server))
	for source, kind := range map[string]error{
		url + "?checksum=sha256:" + digestOf(nil): ErrDamaged,
		two:                                 ErrInvalid,
		two + "//src-1/c":                   ErrNotFound,
		two + "?checksum=file:" + sums:      ErrNotFound,
		r.Put("page.tgz", []byte("<html>")): ErrDamaged,
		r.Put("cut.tgz", chart.Archive[:len(chart.Archive)-1]):           ErrDamaged,
		r.Put("cut.tar", tarOf(t, tree(chartFiles("", "1.0.0")))[:1024]): ErrDamaged,
		r.Put("link.tar", tarOf(t, linked)):                              ErrInvalid,
		r.Put("large.zip", zipOf(t, large)):                              ErrLimit,
		r.Put("large.tar", tarOf(t, large)):                              ErrLimit,
	} {
		wantError(t, small, bundle.ChartRef{Chart: source}, kind, r.URL)
	}

	r.Put(chart.FileName(), web(t, "2.0.0").Archive)
	wantVersion(t, f, bundle.ChartRef{Chart: url}, "2.0.0")
	r.Fail(http.StatusBadGateway)
	wantVersion(t, f, bundle.ChartRef{Chart: pinned}, "1.0.0")
}

func FuzzExtractChart(f *testing.F) {
	f.Add(tarOf(f, tree(chartFiles("web/", "1.0.0"))))
	f.Add(zipOf(f, tree(chartFiles("", "1.0.0"))))
	f.Fuzz(func(t *testing.T, archive []byte) {
		if chart, err := extractChart(archive, "", 1<<16); err == nil {
			check(t, checkArchive(chart, 1<<20))
		}
	})
}
