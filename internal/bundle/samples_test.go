//go:build samples

package bundle_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/internal/bundle"
)

func samples(t *testing.T) string {
	t.Helper()
	dir := os.Getenv("PLUMBLINE_TEST_SAMPLES")
	if dir == "" {
		t.Fatal("set PLUMBLINE_TEST_SAMPLES to the folder of sample repositories")
	}
	return dir
}

func renderSample(t *testing.T, dir, path, env string) *bundle.Rendered {
	t.Helper()
	scan, err := bundle.Discover(os.DirFS(dir), bundle.Repo{Name: "test", Paths: []string{path}})
	if err != nil || len(scan.Bundles) != 1 {
		t.Fatalf("found %d bundles, error %v", len(scan.Bundles), err)
	}
	d, err := scan.Bundles[0].For(bundle.Cluster{Name: "local", Labels: map[string]string{"env": env}})
	if err != nil {
		t.Fatal(err)
	}
	rendered, err := d.Render(t.Context(), bundle.Env{})
	if err != nil {
		t.Fatal(err)
	}
	if err := bundle.Place(rendered.Objects, d.Options, bundle.OfflineScope); err != nil {
		t.Fatal(err)
	}
	if warnings := append(scan.Bundles[0].Warnings, rendered.Warnings...); len(warnings) > 0 {
		t.Errorf("warnings: %q", warnings)
	}
	return rendered
}

func TestFleetExamplesRenderAsFleetRendersThem(t *testing.T) {
	expected := filepath.Join(samples(t), "fleet-expected")
	outputs, err := filepath.Glob(filepath.Join(expected, "*", "*", "*-output.yaml"))
	if err != nil || len(outputs) != 18 {
		t.Fatalf("found %d recorded outputs, error %v", len(outputs), err)
	}
	for _, output := range outputs {
		example := strings.TrimPrefix(filepath.Dir(output), expected)
		env := strings.TrimSuffix(filepath.Base(output), "-output.yaml")
		t.Run(example+"/"+env, func(t *testing.T) {
			got := map[string]any{}
			for _, object := range renderSample(t, filepath.Join(samples(t), "fleet-examples"), example, env).Objects {
				got[object.GetKind()+"/"+object.GetName()] = object.Object
			}
			if want := recorded(t, output); !reflect.DeepEqual(got, want) {
				t.Errorf("got  %v\nwant %v", got, want)
			}
		})
	}
}

// recorded reads Fleet's output, without the label and annotation that Fleet adds.
func recorded(t *testing.T, file string) map[string]any {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	objects := map[string]any{}
	for document := range strings.SplitSeq(string(data), "\n---\n") {
		var object unstructured.Unstructured
		text, err := yaml.YAMLToJSON([]byte(document))
		if err == nil {
			err = kjson.Unmarshal(text, &object.Object)
		}
		if err != nil {
			t.Fatal(err)
		}
		if object.Object == nil {
			continue
		}
		for field, key := range map[string]string{"labels": "objectset.rio.cattle.io/hash", "annotations": "objectset.rio.cattle.io/id"} {
			unstructured.RemoveNestedField(object.Object, "metadata", field, key)
			if rest, _, _ := unstructured.NestedMap(object.Object, "metadata", field); len(rest) == 0 {
				unstructured.RemoveNestedField(object.Object, "metadata", field)
			}
		}
		objects[object.GetKind()+"/"+object.GetName()] = object.Object
	}
	return objects
}

func TestKubePrometheusRendersEveryObject(t *testing.T) {
	if got := len(renderSample(t, filepath.Join(samples(t), "kube-prometheus"), ".", "").Objects); got != 131 {
		t.Errorf("got %d objects, want 131", got)
	}
}
