package bundle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle/internal/kustomize"
	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
)

// renderer says where a deployment's objects come from. With no chart and no kustomization, they
// come from raw files.
type renderer struct {
	// download is the chart to fetch, if it is not in the repository.
	download *ChartRef
	// chart is the folder or archive of a chart in the repository.
	chart string
	// kustomization is the path of the kustomization file.
	kustomization string
	// overlays are the folders of the overlays of a raw bundle, in order.
	overlays []string
	// templates means that a raw bundle has a templates folder.
	templates bool
	warnings  []error
}

// Helm reports whether Helm renders the deployment, so that the result may depend on the cluster.
func (d *Deployment) Helm() bool { return d.hasChart() || d.templates }

func (r *renderer) hasChart() bool { return r.download != nil || r.chart != "" }

var chartAddress = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]*:[/:]|[\w.-]+@[\w.-]+:|(github\.com|gitlab\.com|bitbucket\.org)/)`)

func (b *Bundle) downloadsChart() bool {
	return b.config != nil && slices.ContainsFunc(b.config.allSettings(), func(s *settings) bool {
		return s.Helm.Repo != "" || chartAddress.MatchString(s.Helm.Chart)
	})
}

func (d *Deployment) chooseRenderer() error {
	if err := d.findChart(); err != nil {
		return err
	}
	if err := d.findKustomization(); err != nil {
		return err
	}
	isRaw := !d.hasChart() && d.kustomization == ""
	if isRaw {
		if err := d.findOverlays(); err != nil {
			return err
		}
	}
	for _, layer := range d.layers {
		if len(layer.YAML.Overlays) > 0 && !isRaw {
			d.warnings = append(d.warnings, d.errorf(layer.key("yaml", "overlays"), "has no effect on a chart or a kustomization"))
		}
		if h := layer.Helm; len(h.Values)+len(h.ValuesFiles)+len(h.ValuesFrom)+len(h.TemplateValues) > 0 && !d.Helm() {
			d.warnings = append(d.warnings, d.errorf(layer.key("helm"), "the values have no effect, because the bundle has no chart"))
		}
	}
	return nil
}

func (d *Deployment) findChart() error {
	b := d.bundle
	chart, layer := d.last(func(s *settings) string { return s.Helm.Chart })
	repo, _ := d.last(func(s *settings) string { return s.Helm.Repo })
	version, _ := d.last(func(s *settings) string { return s.Helm.Version })
	name, err := repofs.Join(b.Dir, chart)
	isDir := false
	if err == nil {
		_, isDir, err = b.files.Resolve(name)
	}
	if repo != "" || errors.Is(err, fs.ErrNotExist) && chartAddress.MatchString(chart) {
		d.download = &ChartRef{Repo: repo, Chart: chart, Version: version, BundleDir: b.Dir}
		return nil
	}
	if chart == "" && err == nil && isDir {
		file, err := b.ownChartFile()
		if file != "" {
			d.chart = b.Dir
		}
		return err
	}
	var found []string
	if isDir {
		found, err = b.files.Find(name, chartFile)
	}
	at := layer.key("helm", "chart")
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return d.errorf(at, "%w; name a folder relative to fleet.yaml, or set helm.repo", err)
	case err != nil:
		return d.errorf(at, "%w", err)
	case len(found) > 0 || !isDir:
		d.chart = name
	case name != b.Dir:
		return d.errorf(at, "the folder %s has no %s", name, chartFile)
	}
	return nil
}

func (d *Deployment) findKustomization() error {
	b := d.bundle
	setting, layer := d.last(func(s *settings) string { return s.Kustomize.Dir })
	dir, err := repofs.Join(b.Dir, strings.TrimLeft(setting, "/"))
	if err == nil {
		d.kustomization, err = b.kustomizationIn(dir, setting != "")
	}
	if err == nil && d.kustomization == "" && dir != b.Dir {
		err = fmt.Errorf("the folder %s has no kustomization.yaml", dir)
	}
	if err != nil && setting != "" {
		return d.errorf(layer.key("kustomize", "dir"), "%w", err)
	}
	if d.kustomization != "" && path.Base(d.kustomization) != "kustomization.yaml" {
		d.warnings = append(d.warnings, fmt.Errorf("%s: used as the kustomization, which Fleet would not do; rename it to kustomization.yaml", d.kustomization))
	}
	return err
}

// kustomizationIn returns the kustomization in dir, or "". Naming the folder outweighs .fleetignore.
func (b *Bundle) kustomizationIn(dir string, named bool) (string, error) {
	if named {
		return kustomize.Find(b.files, dir)
	}
	return b.ownKustomization()
}

func (d *Deployment) findOverlays() error {
	b := d.bundle
	for _, layer := range d.layers {
		for i, overlay := range layer.YAML.Overlays {
			dir := path.Join(b.Dir, overlaysDir, path.Clean("/"+overlay))
			if _, err := b.files.List(dir); err != nil {
				return d.errorf(layer.key("yaml", "overlays", i), "%w; create the folder, or remove the entry", err)
			}
			d.overlays = append(d.overlays, dir)
		}
	}
	for _, dir := range slices.Concat([]string{b.Dir}, d.overlays) {
		if _, isDir, _ := b.files.Resolve(path.Join(dir, templatesDir)); isDir {
			return d.findTemplates()
		}
	}
	return nil
}

// findTemplates looks at the files, because a templates folder may be ignored, or a bundle of its own.
func (d *Deployment) findTemplates() error {
	ctx, cancel := d.bundle.repo.Limits.timed(context.Background(), d.bundle.Dir)
	defer cancel()
	files, _, err := d.rawSources(ctx)
	d.templates = slices.ContainsFunc(files, func(f *rawFile) bool { return isTemplate(f.name) })
	return err
}
