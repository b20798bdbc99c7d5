// Package helm loads charts and renders them with Helm's engine. It installs nothing.
package helm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
	"github.com/plumbline-gitops/plumbline/internal/bytesize"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

const (
	chartFile  = "Chart.yaml"
	valuesFile = "values.yaml"
	schemaFile = "values.schema.json"
	maxDepth   = 20
)

// Chart is a chart with all its dependencies. It can be rendered once.
type Chart struct {
	root *chart.Chart
	// place is the chart's folder in the repository, or the name of a downloaded chart.
	place string
	// places holds where each template and file came from.
	places   map[*common.File]string
	warnings []error
}

// Loader loads one chart.
type Loader struct {
	FS *repofs.FS
	// Filter returns the test for the entries that a chart in dir does not include.
	Filter func(dir string) (func(name string, isDir bool) (bool, error), error)
	// Fetch downloads a chart archive.
	Fetch func(ctx context.Context, repo, chart, version string) ([]byte, error)
	// OnlyVendored makes a dependency that is not under charts/ an error.
	OnlyVendored bool
	// Persistent makes it try each dependency, though one has failed. Skipped is then the first failure.
	Persistent bool
	Skipped    error
	// MaxBytes bounds the unpacked size of the chart and its dependencies together.
	MaxBytes int64
	// Budget is charged with the files that Helm reads as YAML.
	Budget *yamlfile.Budget

	size   int64
	places map[*common.File]string
	// folders holds the place of each subchart that is a folder under charts/.
	folders  map[*chart.Chart]string
	warnings []error
}

// Template is a template outside any chart.
type Template struct {
	// Name starts with "templates/".
	Name string
	// File is the path in the repository.
	File string
	Text []byte
}

// FromTemplates makes a chart that holds nothing but the templates.
func FromTemplates(name string, templates []Template) *Chart {
	c := &Chart{place: name, places: map[*common.File]string{}}
	c.root = &chart.Chart{Metadata: &chart.Metadata{APIVersion: chart.APIVersionV2, Name: name, Version: "v0.0.0"}}
	for _, template := range templates {
		file := &common.File{Name: template.Name, Data: template.Text}
		c.root.Templates, c.places[file] = append(c.root.Templates, file), template.File
	}
	return c
}

// Local loads a chart's folder or archive in the repository.
func (l *Loader) Local(ctx context.Context, name string) (*Chart, error) {
	root, err := l.local(ctx, name, nil)
	return &Chart{root: root, place: name, places: l.places, warnings: l.warnings}, err
}

// Downloaded loads a chart archive.
func (l *Loader) Downloaded(ctx context.Context, data []byte) (*Chart, error) {
	root, err := l.unpack("", data, 0)
	if err != nil {
		return nil, err
	}
	err = l.addDependencies(ctx, root, root.Name(), nil)
	return &Chart{root: root, place: root.Name(), places: l.places, warnings: l.warnings}, err
}

// local loads a chart with its dependencies. Those that lead to it are in open.
func (l *Loader) local(ctx context.Context, name string, open []string) (*chart.Chart, error) {
	if slices.Contains(open, name) || len(open) > maxDepth {
		return nil, fmt.Errorf("the chart %s depends on itself", name)
	}
	_, isDir, err := l.FS.Resolve(name)
	if err != nil {
		return nil, err
	}
	if !isDir {
		data, err := l.read(name, path.Base(name))
		if err != nil {
			return nil, err
		}
		c, err := l.unpack(name, data, 0)
		if err != nil {
			return nil, err
		}
		return c, l.addDependencies(ctx, c, name, nil)
	}
	names, err := l.list(ctx, name)
	if err != nil {
		return nil, err
	}
	files := make([]*archive.BufferedFile, len(names))
	for i, file := range names {
		rel, _ := repofs.Rel(name, file)
		if usual := usualName(rel); !slices.Contains(names, path.Join(name, usual)) {
			rel = usual
		}
		files[i] = &archive.BufferedFile{Name: rel}
		if files[i].Data, err = l.read(file, rel); err != nil {
			return nil, err
		}
	}
	c, err := l.assemble(name, files, 0)
	if err != nil {
		return nil, err
	}
	return c, l.completeFolder(ctx, c, name, open)
}

var ownFile = regexp.MustCompile(`^(charts/[^/]+/)*((?i:chart\.yaml)|values\.(?i:yaml|schema\.json))$`)

// usualName gives a file of a chart or a subchart, such as values.YAML, the name that Helm looks for.
func usualName(rel string) string {
	if !ownFile.MatchString(rel) {
		return rel
	}
	dir, name := path.Split(rel)
	if strings.EqualFold(name, chartFile) {
		return dir + chartFile
	}
	return dir + strings.ToLower(name)
}

// completeFolder adds the dependencies of a chart in a folder of the repository, and those of its
// subcharts that are folders too. Helm would render such a subchart without them.
func (l *Loader) completeFolder(ctx context.Context, c *chart.Chart, dir string, open []string) error {
	open = append(slices.Clone(open), dir)
	for _, sub := range c.Dependencies() {
		if folder, found := l.folders[sub]; found && !l.OnlyVendored {
			if err := l.completeFolder(ctx, sub, folder, open); err != nil {
				return err
			}
		}
	}
	return l.addDependencies(ctx, c, dir, open)
}

// read returns a chart's file. Those that Helm parses are turned into UTF-8 with Unix line ends.
func (l *Loader) read(file, rel string) ([]byte, error) {
	data, err := l.FS.ReadFile(file)
	if err == nil {
		err = l.count(file, int64(len(data)))
	}
	if err != nil {
		return nil, err
	}
	_, inTemplates, _ := strings.Cut("/"+rel, "/templates/")
	isText := slices.Contains([]string{".yaml", ".yml", ".json", ".tpl"}, strings.ToLower(path.Ext(rel))) || path.Base(rel) == "NOTES.txt"
	if name := path.Base(rel); slices.Contains(parsedByHelm, name) || name == schemaFile || inTemplates != "" && isText {
		return yamlfile.UnixText(file, data)
	}
	// Any other file may be binary, so it is not decoded. Helm's loaders drop these three bytes and
	// no others, and .Files must give a chart the same bytes as they would.
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if err := yamlfile.RefusePointer(file, data); err != nil {
		if path.Ext(file) == ".tgz" {
			return nil, err
		}
		l.warnings = append(l.warnings, err) // It may be a picture. Render refuses one that a template may read.
	}
	return data, nil
}

func (l *Loader) count(place string, size int64) error {
	const overhead = 512
	if l.size += size + overhead; l.size > l.MaxBytes {
		return fmt.Errorf("%s: the unpacked chart is larger than the limit of %s; leave files out with .helmignore, or raise --max-chart-size", place, bytesize.String(l.MaxBytes))
	}
	return nil
}

func chartName(files []*archive.BufferedFile) string {
	for _, file := range files {
		if file.Name == chartFile {
			if document, err := yamlfile.ParseOne(chartFile, file.Data); err == nil && document.Has("name") {
				return document.Spelling("name")
			}
		}
	}
	return "chart"
}

// unpack loads an archive. With no place given, its files are placed under the chart's name.
func (l *Loader) unpack(place string, data []byte, depth int) (*chart.Chart, error) {
	liftHelmsLimit()
	if err := l.fitsUnpacked(cmp.Or(place, "the download"), data); err != nil {
		return nil, err
	}
	files, err := archive.LoadArchiveFiles(bytes.NewReader(data))
	if place == "" {
		place = chartName(files)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: not a usable chart archive: %w", place, err)
	}
	// What is sloppy inside an archive is beyond the repository's author.
	defer func(before []error) { l.warnings = before }(l.warnings)
	return l.assemble(place, files, depth)
}

// assemble makes a chart of files. It loads subcharts itself, where Helm would, to keep one size
// limit across nested archives, a fixed order, and the place of each file.
func (l *Loader) assemble(place string, files []*archive.BufferedFile, depth int) (*chart.Chart, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("%s: subcharts are nested more than %d levels deep", place, maxDepth)
	}
	var own []*archive.BufferedFile
	subcharts := map[string][]*archive.BufferedFile{}
	for _, file := range files {
		rest, below := strings.CutPrefix(file.Name, "charts/")
		name, rest, inFolder := strings.Cut(rest, "/")
		switch {
		case !below || path.Ext(file.Name) == ".prov":
			own = append(own, file)
		case strings.IndexAny(name, "_.") != 0 && (inFolder || path.Ext(name) == ".tgz"):
			subcharts[name] = append(subcharts[name], &archive.BufferedFile{Name: rest, Data: file.Data})
		}
	}
	for _, file := range own {
		warnings, err := l.checkYAML(place, file)
		if err != nil {
			return nil, err
		}
		l.warnings = append(l.warnings, warnings...)
	}
	c, err := loader.LoadFiles(own)
	if err != nil {
		return nil, explainLoad(place, err)
	}
	if l.places == nil {
		l.places, l.folders = map[*common.File]string{}, map[*chart.Chart]string{}
	}
	for _, file := range slices.Concat(c.Templates, c.Files) {
		l.places[file] = path.Join(place, file.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(subcharts)) {
		var sub *chart.Chart
		if files, place := subcharts[name], path.Join(place, "charts", name); files[0].Name == "" {
			sub, err = l.unpack(place, files[0].Data, depth+1)
		} else {
			sub, err = l.assemble(place, files, depth+1)
			l.folders[sub] = place
		}
		if err != nil {
			return nil, err
		}
		c.AddDependency(sub)
	}
	return c, nil
}

// explainLoad gives Helm's refusal a file.
func explainLoad(place string, failure error) error {
	if _, invalid := errors.AsType[chart.ValidationError](failure); invalid {
		place = path.Join(place, chartFile)
	}
	return &yamlfile.Error{File: place, Err: failure}
}
