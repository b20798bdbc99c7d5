//go:build samples

package cli_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func sample(t *testing.T, name string) string {
	t.Helper()
	dir := os.Getenv("PLUMBLINE_TEST_SAMPLES")
	if dir == "" {
		t.Fatal("set PLUMBLINE_TEST_SAMPLES to the folder of sample repositories")
	}
	return filepath.Join(dir, name)
}

func TestFleetExamplesRenderAsFleetRendersThem(t *testing.T) {
	expected := sample(t, "fleet-expected")
	outputs, err := filepath.Glob(filepath.Join(expected, "*", "*", "*-output.yaml"))
	if err != nil || len(outputs) != 18 {
		t.Fatalf("found %d recorded outputs, error %v", len(outputs), err)
	}
	for _, output := range outputs {
		example := strings.TrimPrefix(filepath.Dir(output), expected)
		env := strings.TrimSuffix(filepath.Base(output), "-output.yaml")
		t.Run(example+"/"+env, func(t *testing.T) {
			recorded, err := os.ReadFile(output)
			if err != nil {
				t.Fatal(err)
			}
			want := withoutFleetMarks(objectsIn(t, string(recorded)))
			examples := sample(t, "fleet-examples")
			for _, place := range [][]string{{filepath.Join(examples, example)}, {examples, "--path", example}} {
				stdout, stderr := offline(t, 0, append([]string{"render", "--cluster-label", "env=" + env}, place...)...)
				if got := byName(objectsIn(t, stdout)); !reflect.DeepEqual(got, byName(want)) || stderr != "" {
					t.Errorf("got\n%s%s\nwant\n%s", stdout, stderr, recorded)
				}
			}
			offline(t, 0, "lint", filepath.Join(examples, example), "--cluster-label", "env="+env)
		})
	}
}

func byName(objects []*unstructured.Unstructured) map[string][]any {
	named := map[string][]any{}
	for _, object := range objects {
		key := object.GetKind() + "/" + object.GetName()
		named[key] = append(named[key], object.Object)
	}
	return named
}

// withoutFleetMarks removes the label and the annotation that Fleet adds.
func withoutFleetMarks(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	for _, object := range objects {
		for field, key := range map[string]string{"labels": "objectset.rio.cattle.io/hash", "annotations": "objectset.rio.cattle.io/id"} {
			unstructured.RemoveNestedField(object.Object, "metadata", field, key)
			if rest, _, _ := unstructured.NestedMap(object.Object, "metadata", field); len(rest) == 0 {
				unstructured.RemoveNestedField(object.Object, "metadata", field)
			}
		}
	}
	return objects
}

func TestKubePrometheusRendersEveryObject(t *testing.T) {
	stdout, _ := offline(t, 0, "render", sample(t, "kube-prometheus"))
	if got := len(objectsIn(t, stdout)); got != 131 {
		t.Errorf("got %d objects, want 131", got)
	}
	offline(t, 0, "lint", sample(t, "kube-prometheus"), "--strict")
}
