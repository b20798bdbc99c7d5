//go:build samples

package helm

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// TestChartsLikeHelm installs, upgrades and removes each chart in PLUMBLINE_TEST_CHARTS, which
// has NAME/old, NAME/new and perhaps NAME/values.yaml. Such charts have objects with fixed names
// outside their namespace, so Helm and the agent get a cluster each.
func TestChartsLikeHelm(t *testing.T) {
	root := os.Getenv("PLUMBLINE_TEST_CHARTS")
	charts, err := os.ReadDir(root)
	if err != nil || len(charts) == 0 {
		t.Fatalf("PLUMBLINE_TEST_CHARTS must name a folder of charts: %v", err)
	}
	forHelm, _ := harness.StartClusterWithNode(t)
	forAgent, _ := harness.StartClusterWithNode(t)
	for _, chart := range charts {
		t.Run(chart.Name(), func(t *testing.T) {
			name := "try-" + chart.Name()
			byHelm, byAgent := newSite(newStory(t, forHelm, name)), newSite(newStory(t, forAgent, name))
			dir := filepath.Join(root, chart.Name())
			compare(byHelm, byAgent, []step{byHelm.readStep(dir, "old"), byHelm.readStep(dir, "new"), {name: "removal"}})
		})
	}
}

// readStep reads one version of a chart. It renders it twice, to find the random fields and crds/.
func (s *site) readStep(dir, version string) step {
	result := step{name: version, chart: files{}, random: map[string][]string{}}
	chart := os.DirFS(filepath.Join(dir, version))
	s.must(fs.WalkDir(chart, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == ".gitignore" { // It would keep charts/ out of the commit.
			return err
		}
		content, err := fs.ReadFile(chart, path)
		result.chart[path] = string(content)
		return err
	}))
	values, err := os.ReadFile(filepath.Join(dir, "values.yaml"))
	if !errors.Is(err, fs.ErrNotExist) {
		s.must(err)
	}
	result.values = string(values)
	s.write(result)

	plain, withCRDs := s.render(""), s.render(" --include-crds")
	for key, object := range withCRDs {
		if plain[key] == nil && object.GetKind() == "CustomResourceDefinition" {
			text, err := object.MarshalJSON()
			s.must(err)
			result.crds += string(text)
		} else if plain[key] != nil {
			result.random[key] = differingPaths(object, plain[key])
		}
	}
	maps.DeleteFunc(result.random, func(_ string, paths []string) bool { return len(paths) == 0 })
	return result
}

func differingPaths(a, b *unstructured.Unstructured) (paths []string) {
	first, second := fields{}, fields{}
	flatten("", a.Object, first)
	flatten("", b.Object, second)
	for path, value := range first {
		if second[path] != value {
			paths = append(paths, strings.Replace(path, "/stringData/", "/data/", 1))
		}
	}
	if a.Object["type"] == "kubernetes.io/service-account-token" {
		paths = append(paths, "/data/token", "/data/ca.crt")
	}
	return paths
}

// render returns the objects of `helm template` under the keys that they have in a snapshot.
func (s *site) render(flags string) map[string]*unstructured.Unstructured {
	out, err := s.tryHelm(s.TempDir(), "template web app/chart --values app/overrides.yaml"+flags)
	s.must(err)
	objects := map[string]*unstructured.Unstructured{}
	decoder := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(out))
	for {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		s.must(err)
		objects[strings.ReplaceAll(keyOf(object.GetKind(), object.GetName()), s.name, "$NS")] = object
	}
}
