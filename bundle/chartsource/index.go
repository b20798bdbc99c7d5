package chartsource

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// indexLife is how long an index stays in memory: long enough for one pass over the bundles.
const indexLife = 30 * time.Second

// index is a repository's index.yaml.
type index struct {
	text []byte
	etag string
	// charts parses the whole text, once.
	charts func() (map[string][]release, error)
}

// release is one version of a chart in an index.
type release struct {
	Version string   `json:"version" yaml:"version"`
	Digest  string   `json:"digest"  yaml:"digest"`
	URLs    []string `json:"urls"    yaml:"urls"`
}

func newIndex(text []byte, etag string) *index {
	return &index{text: text, etag: etag, charts: sync.OnceValues(func() (map[string][]release, error) { return parseIndex(text) })}
}

// parseIndex reads every chart of an index. Helm writes one as JSON with repo index --json. For
// 50 MB of that, the JSON parser allocates 28 MB and the YAML parser 920 MB (BenchmarkLargeIndex).
func parseIndex(text []byte) (map[string][]release, error) {
	var file struct {
		APIVersion string               `json:"apiVersion" yaml:"apiVersion"`
		Entries    map[string][]release `json:"entries"    yaml:"entries"`
	}
	unmarshal := yaml.Unmarshal
	if json.Valid(text) {
		unmarshal = json.Unmarshal
	}
	// The parser's message would quote the server's text.
	if err := unmarshal(text, &file); err != nil || file.APIVersion == "" && file.Entries == nil {
		return nil, fmt.Errorf("%w: index.yaml is not a chart index; check helm.repo, and look for a sign-in page in the way", ErrDamaged)
	}
	return file.Entries, nil
}

// releases returns the versions of one chart.
func (x *index) releases(chart string) ([]release, error) {
	var releases []release
	if err := yaml.Unmarshal(section(x.text, chart), &releases); err == nil && len(releases) > 0 {
		return releases, nil
	}
	charts, err := x.charts()
	if err != nil || len(charts[chart]) > 0 {
		return charts[chart], err
	}
	hint := "check helm.chart"
	if near := yamlfile.Closest(chart, slices.Sorted(maps.Keys(charts))); near != "" && near != chart {
		hint = fmt.Sprintf("did you mean %q?", near)
	}
	return nil, fmt.Errorf("%w: the repository has no such chart; %s", ErrNotFound, hint)
}

// section cuts one chart's list out of an index that is laid out as Helm writes it, or returns
// nil. Public indexes reach tens of megabytes. In one of 50 MB, finding a chart this way allocates
// 2 MB, and parsing the whole allocates 1 GB and takes over 50 times as long (BenchmarkLargeIndex).
func section(text []byte, chart string) []byte {
	_, entries, _ := bytes.Cut(text, []byte("\nentries:\n"))
	entries = indented(entries, " ")
	list, isFirst := bytes.CutPrefix(entries, []byte("  "+chart+":\n"))
	if !isFirst {
		_, list, _ = bytes.Cut(entries, []byte("\n  "+chart+":\n"))
	}
	return indented(list, "   ", "  - ", "  -\n")
}

// indented returns the first lines of text that are blank, comments, or start with a prefix.
func indented(text []byte, prefixes ...string) []byte {
	end := 0
	for line := range bytes.Lines(text) {
		content := bytes.TrimSpace(line)
		starts := func(prefix string) bool { return bytes.HasPrefix(line, []byte(prefix)) }
		if len(content) > 0 && content[0] != '#' && !slices.ContainsFunc(prefixes, starts) {
			break
		}
		end += len(line)
	}
	return text[:end]
}

// recentIndex returns the index at u if it is still in memory, or nil.
func (d *download) recentIndex(u *url.URL) *index {
	value, _ := d.indexes.Load(d.identity + u.String())
	recent, _ := value.(*index)
	return recent
}

// currentIndex asks the server, and downloads the index unless the one in memory is current.
func (d *download) currentIndex(ctx context.Context, u *url.URL) (*index, error) {
	return share(ctx, d, "index "+u.String(), func() (*index, error) {
		header, recent := http.Header{}, d.recentIndex(u)
		if recent != nil && recent.etag != "" {
			header.Set("If-None-Match", recent.etag)
		}
		answer, err := d.get(ctx, u, header)
		if err != nil {
			return nil, err
		}
		defer func() { _ = answer.Body.Close() }()
		if answer.StatusCode == http.StatusNotModified {
			return recent, nil
		}
		text, err := readBody(answer, d.limits.IndexBytes, "--max-index-size")
		if err != nil {
			return nil, err
		}
		current, key := newIndex(text, answer.Header.Get("ETag")), d.identity+u.String()
		if _, replaced := d.indexes.Swap(key, current); !replaced {
			time.AfterFunc(indexLife, func() { d.indexes.Delete(key) })
		}
		return current, nil
	})
}
