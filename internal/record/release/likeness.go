package release

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	chartcommon "helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/release/v1"

	"github.com/plumbline-gitops/plumbline/bundle/manifest"
)

// SameChart reports whether a stored release and a render are of one chart, in any version. Templates
// without a Chart.yaml are named after their bundle, and so are known by their text.
func SameChart(stored *helm.Release, rendered *manifest.Release) bool {
	a, b := stored.Chart, rendered.Chart
	return a.Metadata.Name == b.Metadata.Name || len(a.Templates) > 0 && maps.Equal(contents(a.Templates), contents(b.Templates))
}

// SameSource is SameInputs, except that it passes over Markdown files, and over all files if no template or kustomization reads any.
func SameSource(stored *helm.Release, rendered *manifest.Release) bool {
	reads := slices.ContainsFunc(rendered.Chart.Templates, func(t *chartcommon.File) bool { return bytes.Contains(t.Data, []byte(".Files")) })
	reads = reads || slices.ContainsFunc(rendered.Chart.Files, func(f *chartcommon.File) bool { return path.Base(f.Name) == "kustomization.yaml" })
	chart := *stored.Chart
	chart.Files = slices.DeleteFunc(slices.Clone(chart.Files), func(f *chartcommon.File) bool { return !reads || strings.HasSuffix(f.Name, ".md") })
	return SameInputs(&helm.Release{Chart: &chart, Config: stored.Config}, rendered)
}
