// Package charttest packages charts with Helm's own code, and serves them on loopback from a
// chart repository or an OCI registry. It is for tests only.
package charttest

import (
	"fmt"
	"os"
	"testing"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
)

// Chart is a packaged chart.
type Chart struct {
	Name, Version string
	Archive       []byte
	metadata      *chart.Metadata
}

// FileName is the name that helm package gives the archive.
func (c Chart) FileName() string { return c.Name + "-" + c.Version + ".tgz" }

// Package packages files, keyed by their paths in the chart. It adds a Chart.yaml if there is
// none. The name and the version win over those in Chart.yaml, as with helm package --version.
func Package(t testing.TB, name, version string, files map[string]string) Chart {
	t.Helper()
	var buffered []*archive.BufferedFile
	if _, ok := files["Chart.yaml"]; !ok {
		text := fmt.Appendf(nil, "apiVersion: v2\nname: %q\nversion: %q\n", name, version)
		buffered = append(buffered, &archive.BufferedFile{Name: "Chart.yaml", Data: text})
	}
	for file, text := range files {
		buffered = append(buffered, &archive.BufferedFile{Name: file, Data: []byte(text)})
	}
	loaded, err := loader.LoadFiles(buffered)
	check(t, err)
	loaded.Metadata.Name, loaded.Metadata.Version = name, version
	file, err := chartutil.Save(loaded, t.TempDir())
	check(t, err)
	data, err := os.ReadFile(file)
	check(t, err)
	return Chart{Name: name, Version: version, Archive: data, metadata: loaded.Metadata}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
