package helm

import (
	"encoding/json"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
)

// packed is a chart in a form that can cross to a worker and back.
type packed struct {
	// Description is a description, as JSON.
	Description      []byte
	Templates, Files []placedFile
	Subcharts        []packed
}

// description holds the parts of a chart that gob cannot carry.
type description struct {
	Metadata *chart.Metadata
	// Dependencies repeats those of Metadata, whose JSON drops an empty list. Helm processes the
	// subcharts of a chart with an empty list, and not those of a chart with none.
	Dependencies []*chart.Dependency
	Values       map[string]any
	Schema       []byte
}

// placedFile is a chart's file, and where it came from.
type placedFile struct {
	File  *common.File
	Place string
}

func pack(c *chart.Chart, places map[*common.File]string) (p packed, err error) {
	p.Templates, p.Files = packFiles(c.Templates, places), packFiles(c.Files, places)
	if p.Description, err = json.Marshal(description{c.Metadata, c.Metadata.Dependencies, c.Values, c.Schema}); err != nil {
		return p, err
	}
	p.Subcharts = make([]packed, len(c.Dependencies()))
	for i, sub := range c.Dependencies() {
		if p.Subcharts[i], err = pack(sub, places); err != nil {
			return p, err
		}
	}
	return p, nil
}

func packFiles(files []*common.File, places map[*common.File]string) (placed []placedFile) {
	for _, file := range files {
		placed = append(placed, placedFile{file, places[file]})
	}
	return placed
}

// unpack adds the chart's files to places.
func (p packed) unpack(places map[*common.File]string) (*chart.Chart, error) {
	var d description
	if err := json.Unmarshal(p.Description, &d); err != nil {
		return nil, err
	}
	d.Metadata.Dependencies = d.Dependencies
	c := &chart.Chart{Metadata: d.Metadata, Values: d.Values, Schema: d.Schema}
	c.Templates, c.Files = unpackFiles(p.Templates, places), unpackFiles(p.Files, places)
	for _, packedSub := range p.Subcharts {
		sub, err := packedSub.unpack(places)
		if err != nil {
			return nil, err
		}
		c.AddDependency(sub)
	}
	return c, nil
}

func unpackFiles(placed []placedFile, places map[*common.File]string) (files []*common.File) {
	for _, p := range placed {
		files = append(files, p.File)
		places[p.File] = p.Place
	}
	return files
}
