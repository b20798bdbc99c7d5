package chartsource

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const (
	largeIndexCharts   = 500
	largeIndexVersions = 200
)

// A release as helm repo index writes it, without and with --json. The
// arguments are the chart, the minor version and the digest.
const (
	yamlRelease = `  - apiVersion: v2
    appVersion: 1.%[2]d.0
    created: "2024-01-01T00:00:00Z"
    dependencies:
    - name: common
      repository: oci://registry.example.com/charts
      version: 2.x.x
    description: A chart that installs an application with ordinary settings
    digest: %[3]s
    keywords:
    - one
    - two
    maintainers:
    - name: Somebody
      url: https://example.com/somebody
    name: %[1]s
    urls:
    - %[1]s-1.%[2]d.0.tgz
    version: 1.%[2]d.0
`
	jsonRelease = `{"name":"%[1]s","version":"1.%[2]d.0",` +
		`"description":"A chart that installs an application with ordinary settings","keywords":["one","two"],` +
		`"maintainers":[{"name":"Somebody","url":"https://example.com/somebody"}],"apiVersion":"v2","appVersion":"1.%[2]d.0",` +
		`"dependencies":[{"name":"common","version":"2.x.x","repository":"oci://registry.example.com/charts"}],` +
		`"urls":["%[1]s-1.%[2]d.0.tgz"],"created":"2024-01-01T00:00:00Z","digest":"%[3]s"}`
)

// largeIndex returns an index of about 50 MB in both forms.
func largeIndex() (asYAML, asJSON []byte) {
	asYAML = []byte("apiVersion: v1\nentries:\n")
	var lists [][]byte
	digest := strings.Repeat("a", 64)
	for i := range largeIndexCharts {
		chart := fmt.Sprint("chart-", i)
		asYAML = fmt.Appendf(asYAML, "  %s:\n", chart)
		var releases [][]byte
		for minor := range largeIndexVersions {
			asYAML = fmt.Appendf(asYAML, yamlRelease, chart, minor, digest)
			releases = append(releases, fmt.Appendf(nil, jsonRelease, chart, minor, digest))
		}
		lists = append(lists, fmt.Appendf(nil, "%q:[%s]", chart, bytes.Join(releases, []byte(","))))
	}
	return asYAML, fmt.Appendf(nil, `{"apiVersion":"v1","entries":{%s}}`, bytes.Join(lists, []byte(",")))
}

// BenchmarkLargeIndex finds the last chart of an index as a fetch does, and
// with the YAML parser alone, which reads JSON too.
func BenchmarkLargeIndex(b *testing.B) {
	asYAML, asJSON := largeIndex()
	chart := fmt.Sprint("chart-", largeIndexCharts-1)
	asAFetch := func(text []byte) ([]release, error) { return newIndex(text, "").releases(chart) }
	parserAlone := func(text []byte) ([]release, error) {
		var file struct{ Entries map[string][]release }
		err := yaml.Unmarshal(text, &file)
		return file.Entries[chart], err
	}
	for _, c := range []struct {
		name string
		text []byte
		find func([]byte) ([]release, error)
	}{
		{"YAML/section", asYAML, asAFetch},
		{"YAML/YAML parser", asYAML, parserAlone},
		{"JSON/JSON parser", asJSON, asAFetch},
		{"JSON/YAML parser", asJSON, parserAlone},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(len(c.text)))
			for b.Loop() {
				if releases, err := c.find(c.text); err != nil || len(releases) != largeIndexVersions {
					b.Fatalf("found %d releases: %v", len(releases), err)
				}
			}
		})
	}
}
