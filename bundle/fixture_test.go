package bundle_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
)

// files is a repository. A content of "-> target" is a symbolic link.
type files map[string]string

func (f files) tree() fstest.MapFS {
	tree := fstest.MapFS{}
	for name, content := range f {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			tree[name] = &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
		}
	}
	return tree
}

func (f files) with(changes files) files {
	result := maps.Clone(f)
	maps.Copy(result, changes)
	return result
}

const chartYAML = "apiVersion: v2\nname: app\nversion: 1.0.0\n"

func configMap(name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n", name)
}

func deployment(image string) string {
	return `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers:
      - {name: app, image: "` + image + `"}
      - {name: proxy, image: "proxy:1"}
`
}

// scene is a repository, and the cluster that its first bundle is rendered for.
type scene struct {
	files   files
	repo    bundle.Repo
	cluster bundle.Cluster
	env     bundle.Env
}

func (s scene) scan(t *testing.T) bundle.Scan {
	t.Helper()
	if s.repo.Name == "" {
		s.repo.Name = "shop"
	}
	scan, err := bundle.Discover(t.Context(), s.files.tree(), s.repo)
	if err != nil {
		t.Fatal(err)
	}
	return scan
}

func (s scene) tryDeploy(t *testing.T) (*bundle.Deployment, error) {
	t.Helper()
	scan := s.scan(t)
	if len(scan.Bundles) == 0 {
		t.Fatal("found no bundle")
	}
	s.sameFromArtifact(t, scan.Bundles[0])
	return scan.Bundles[0].For(s.cluster)
}

func (s scene) deploy(t *testing.T) *bundle.Deployment {
	t.Helper()
	d, err := s.tryDeploy(t)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func (s scene) render(t *testing.T) *bundle.Rendered {
	t.Helper()
	rendered, err := s.deploy(t).Render(t.Context(), s.env)
	if err != nil {
		t.Fatal(err)
	}
	return rendered
}

// fails requires an error, on the way from fleet.yaml to placed objects, that holds each text.
func (s scene) fails(t *testing.T, texts ...string) {
	t.Helper()
	d, err := s.tryDeploy(t)
	if err == nil {
		var rendered *bundle.Rendered
		if rendered, err = d.Render(t.Context(), s.env); err == nil {
			err = bundle.Place(rendered.Objects, d.Options, bundle.OfflineScope)
		}
	}
	if err == nil {
		t.Fatalf("got no error, want one with %q", texts)
	}
	says(t, err.Error(), texts...)
}

// says requires each text in a message, or its absence if it starts with "!".
func says(t *testing.T, message string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if hidden, absent := strings.CutPrefix(text, "!"); strings.Contains(message, hidden) == absent {
			t.Errorf("want %q of:\n%s", text, message)
		}
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

func names(objects []manifest.Object) string {
	var all []string
	for _, object := range objects {
		all = append(all, object.GetName())
	}
	return strings.Join(all, " ")
}

// field returns the JSON at a path such as "spec.ports.0".
func field(t *testing.T, object manifest.Object, path string) string {
	t.Helper()
	var value any = object.Object
	for step := range strings.SplitSeq(path, ".") {
		if i, err := strconv.Atoi(step); err == nil {
			value = value.([]any)[i]
		} else {
			value = value.(map[string]any)[step]
		}
	}
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
