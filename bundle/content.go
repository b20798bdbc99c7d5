package bundle

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle/internal/kustomize"
	"github.com/plumbline-gitops/plumbline/bundle/internal/objectfile"
	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
)

const (
	chartFile    = "Chart.yaml"
	overlaysDir  = "overlays"
	templatesDir = "templates"
)

// rawFiles lists the manifests and template helpers below root, which is the bundle's folder or
// one of its overlays. It also returns a warning for each chart that it passes over.
func (b *Bundle) rawFiles(ctx context.Context, root string) (names []string, charts []error, err error) {
	ignorer, overlays := newIgnorer(b.files, b.Dir), path.Join(b.Dir, overlaysDir)
	names, err = b.files.Files(ctx, root, func(name string, isDir bool) (bool, error) {
		if isHidden(name) || b.notContent[name] || b.nested[name] || name == overlays {
			return true, nil
		}
		if ignored, err := ignorer.ignores(name, isDir); ignored || err != nil {
			return true, err
		}
		if !isDir {
			return isFleetYAML(name), nil
		}
		markers, err := b.files.Find(name, "fleet.yaml", "fleet.yml", chartFile)
		if len(markers) > 0 && !isFleetYAML(markers[0]) {
			charts = append(charts, fmt.Errorf("%s: this chart is not deployed; give it a fleet.yaml, name it in helm.chart, or list it in .fleetignore", name))
		}
		return len(markers) > 0, err
	})
	names = slices.DeleteFunc(names, func(name string) bool {
		rel, _ := repofs.Rel(root, name)
		return !objectfile.HasExtension(name) && (!isTemplate(rel) || !strings.HasPrefix(path.Base(name), "_"))
	})
	return b.withoutRepeats(names), charts, err
}

// withoutRepeats drops a link to a file that is listed anyway, which would define its objects twice.
func (b *Bundle) withoutRepeats(names []string) []string {
	listed := make(map[string]bool, len(names))
	for _, name := range names {
		listed[name] = true
	}
	return slices.DeleteFunc(names, func(name string) bool {
		resolved, _, err := b.files.Resolve(name)
		return err == nil && resolved != name && listed[resolved]
	})
}

func isTemplate(rel string) bool { return strings.HasPrefix(rel, templatesDir+"/") }

func isJSON(name string) bool { return strings.EqualFold(path.Ext(name), ".json") }

func isFleetYAML(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return strings.TrimSuffix(path.Base(name), path.Ext(name)) == "fleet" && (extension == ".yaml" || extension == ".yml")
}

// ownKustomization returns the kustomization in the bundle's folder, or "". A repository that also
// serves another tool can list it in .fleetignore.
func (b *Bundle) ownKustomization() (string, error) {
	file, err := kustomize.Find(b.files, b.Dir)
	if file == "" || err != nil {
		return "", err
	}
	return b.unlessIgnored(file)
}

// ownChartFile is like ownKustomization, for Chart.yaml.
func (b *Bundle) ownChartFile() (string, error) {
	files, err := b.files.Find(b.Dir, chartFile)
	if len(files) == 0 || err != nil {
		return "", err
	}
	return b.unlessIgnored(files[0])
}

func (b *Bundle) unlessIgnored(file string) (string, error) {
	if ignored, err := newIgnorer(b.files, b.Dir).ignores(file, false); ignored || err != nil {
		return "", err
	}
	return file, nil
}

// hasContent reports whether a folder with no fleet.yaml is a bundle. Any YAML file makes it one,
// unless it holds other bundles: then files that are plainly something else do not count.
func (b *Bundle) hasContent(ctx context.Context, hasNested bool) (found bool, charts []error, err error) {
	if file, err := b.ownKustomization(); file != "" || err != nil {
		return true, nil, err
	}
	if file, err := b.ownChartFile(); file != "" || err != nil {
		return true, nil, err
	}
	names, charts, err := b.rawFiles(ctx, b.Dir)
	if err != nil {
		return false, nil, err
	}
	for _, name := range names {
		switch {
		case !isJSON(name) && !hasNested:
			return true, nil, nil
		case isJSON(name) && hasNested:
			continue
		}
		data, err := b.files.ReadFile(name)
		if err != nil || b.mayHoldObjects(name, data) {
			return true, nil, err
		}
	}
	return false, charts, nil
}

var apiVersionLine = regexp.MustCompile(`(?m)^apiVersion:[ \t]*([^\d \t]|$)`)

// mayHoldObjects is true of an empty or broken file too, because it may have held some before.
func (b *Bundle) mayHoldObjects(name string, data []byte) bool {
	if apiVersionLine.Match(data) {
		return true
	}
	documents, err := b.newBudget().Parse(name, data)
	return err != nil || len(documents) == 0 || slices.ContainsFunc(documents, objectfile.IsManifest)
}

// chartFilter returns the test for what a chart at dir does not include. A bundle nested in the
// chart is left out, unless Helm gives its folder a meaning.
func (b *Bundle) chartFilter(dir string) (func(name string, isDir bool) (bool, error), error) {
	ignorer := newIgnorer(b.files, b.Dir)
	// Naming the chart outweighs a pattern that covers all of it.
	allIgnored, err := ignorer.ignores(path.Join(dir, chartFile), false)
	return func(name string, isDir bool) (bool, error) {
		rel, _ := repofs.Rel(dir, name)
		if isHidden(name) || b.notContent[name] && rel != "values.yaml" || !isDir && isFleetYAML(name) && !isTemplate(rel) {
			return true, nil
		}
		if ignored, err := ignorer.ignores(name, isDir); ignored && !allIgnored || err != nil {
			return true, err
		}
		if top, _, _ := strings.Cut(rel, "/"); !isDir || top == templatesDir || top == "charts" || top == "crds" {
			return false, nil
		}
		options, err := findFleetYAML(b.files, name)
		return len(options) > 0, err
	}, err
}
