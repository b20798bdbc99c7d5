package release

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"strings"

	chartcommon "helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	helm "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// New returns the record of a render.
func New(name Name, rendered *manifest.Release, description string) *helm.Release {
	return &helm.Release{
		Name: name.Name, Namespace: name.Namespace, Chart: rendered.Chart, Config: rendered.Values,
		Manifest: rendered.Manifest, Hooks: rendered.Hooks, ApplyMethod: string(helm.ApplyMethodClientSideApply),
		Info: &helm.Info{Description: description, Notes: rendered.Notes},
	}
}

// WithoutChart describes objects that no chart rendered, given as JSON, as Fleet does: with an empty
// chart that is named after the bundle.
func WithoutChart(bundleName, commit string, manifests []json.RawMessage) *manifest.Release {
	var text strings.Builder
	for _, manifest := range manifests {
		fmt.Fprintf(&text, "---\n%s\n", manifest)
	}
	metadata := &chart.Metadata{APIVersion: chart.APIVersionV2, Name: bundleName, Version: "v0.0.0+git-" + commit[:min(len(commit), 12)]}
	return &manifest.Release{Chart: &chart.Chart{Metadata: metadata}, Manifest: text.String()}
}

// Objects returns the objects of a stored release, with their namespaces as written. Fleet's
// marks stay on them unless bare is set.
func Objects(release *helm.Release, bare bool) (objects []manifest.Object, err error) {
	source := fmt.Sprintf("%s, revision %d", Name{release.Namespace, release.Name}, release.Version)
	var add func(content map[string]any)
	add = func(content map[string]any) {
		obj := &object.Object{Object: content}
		if items, ok := content["items"].([]any); ok && strings.HasSuffix(obj.GetKind(), "List") {
			for _, item := range items {
				inner, _ := item.(map[string]any)
				add(inner)
			}
		} else if obj.GetAPIVersion() != "" && obj.GetKind() != "" && obj.GetName() != "" {
			if bare {
				unstructured.RemoveNestedField(content, "metadata", "annotations", fleetSetAnnotation)
				unstructured.RemoveNestedField(content, "metadata", "labels", "objectset.rio.cattle.io/hash")
			}
			objects = append(objects, manifest.Object{Unstructured: obj, File: source})
		}
	}
	// Helm has accepted this text, so it is read as leniently as Helm reads it.
	for document := range strings.SplitSeq("\n"+release.Manifest, "\n---") {
		var content map[string]any
		if yaml.Unmarshal([]byte(document), &content) != nil {
			return nil, fmt.Errorf("%s: its manifest is not valid YAML", source)
		}
		add(content)
	}
	return objects, nil
}

// SameInputs reports whether a stored release came from the chart and the values of a render. A
// record holds no subcharts, so those count only by their declared versions.
func SameInputs(stored *helm.Release, rendered *manifest.Release) bool {
	a, b := stored.Chart, rendered.Chart
	if a.Metadata.Name != b.Metadata.Name || a.Metadata.Version != b.Metadata.Version || a.Metadata.AppVersion != b.Metadata.AppVersion ||
		!sameValues(stored.Config, rendered.Values) || !sameValues(a.Values, b.Values) || !maps.Equal(versions(a), versions(b)) ||
		!maps.Equal(contents(a.Templates), contents(b.Templates)) {
		return false
	}
	// Fleet and the helm program leave different files out, so only those in both can be compared.
	files := contents(a.Files)
	for name, content := range contents(b.Files) {
		if other, ok := files[name]; ok && other != content && !strings.HasPrefix(path.Base(name), "fleet.y") {
			return false
		}
	}
	return true
}

func sameValues(a, b map[string]any) bool {
	first, err := json.Marshal(a)
	second, otherErr := json.Marshal(b)
	return len(a)+len(b) == 0 || err == nil && otherErr == nil && bytes.Equal(first, second)
}

func versions(c *chart.Chart) map[string]string {
	result := map[string]string{}
	for _, d := range c.Metadata.Dependencies {
		result[d.Name] = d.Version
	}
	return result
}

func contents(files []*chartcommon.File) map[string]string {
	result := map[string]string{}
	for _, file := range files {
		result[file.Name] = string(file.Data)
	}
	return result
}
