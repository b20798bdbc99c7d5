package bundle_test

import (
	"context"
	"crypto/sha1"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
)

func (s scene) inputs(t *testing.T) string {
	t.Helper()
	digest, err := s.deploy(t).Inputs(t.Context(), s.env)
	if err != nil {
		t.Fatal(err)
	}
	return digest
}

// inputsCases hold a bundle for each renderer. The content of each file that matters holds "USED".
var inputsCases = map[string]files{
	"raw": {
		"app/fleet.yaml": "yaml: {overlays: [a]}\n", "app/a.yaml": "# USED", "app/overlays/a/a_patch.yaml": "# USED",
		"app/overlays/b/a.yaml": "", "app/README.md": "",
	},
	"kustomize": {
		"app/fleet.yaml": "kustomize: {dir: prod}\n", "app/prod/kustomization.yaml": "{resources: [../base], transformers: [t.yaml]} # USED",
		"app/prod/t.yaml": "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: t}, path: p.yaml} # USED", "app/prod/p.yaml": "# USED",
		"app/base/kustomization.yaml": "resources: [a.yaml] # USED", "app/base/a.yaml": "# USED", "app/base/unlisted.yaml": "", "app/dev/kustomization.yaml": "",
	},
	"helm": {
		"app/fleet.yaml": "targetCustomizations: [{clusterName: other, helm: {valuesFiles: [other.yaml]}}]\n", "app/other.yaml": "",
		"app/Chart.yaml": chartYAML + "dependencies: [{name: lib, repository: 'file://../lib'}] # USED", "app/templates/a.yaml": "# USED", "app/files/a.txt": "USED",
		"app/.helmignore": "*.md", "app/README.md": "", "lib/Chart.yaml": "# USED", "lib/templates/_a.tpl": "USED",
	},
}

func TestInputsFollowExactlyTheFilesInUse(t *testing.T) {
	for renderer, repository := range inputsCases {
		repository = repository.with(files{"app/nested/fleet.yaml": "", "app/nested/a.yaml": "", "next/fleet.yaml": "", "next/a.yaml": ""})
		before := scene{files: repository}.inputs(t)
		for name, content := range repository {
			if after := (scene{files: repository.with(files{name: content + "\n# edited"})}).inputs(t); (after != before) != strings.Contains(content, "USED") {
				t.Errorf("%s: editing %s: changed is %v", renderer, name, after != before)
			}
		}
		for option, changes := range map[string]bool{
			"diff: {strict: true, comparePatches: [{jsonPointers: [/data]}]}": false, "correctDrift: {enabled: true}": false,
			"dependsOn: [{name: a}]": false, "labels: {a: b}": false, "helm: {timeoutSeconds: 5}": false,
			"defaultNamespace: a": true, "namespace: default": true, "forceSyncGeneration: 1": true,
			"helm: {values: {a: 1}}": renderer == "helm", "helm: {releaseName: a}": renderer == "helm",
		} {
			if after := (scene{files: repository.with(files{"app/fleet.yaml": repository["app/fleet.yaml"] + option})}).inputs(t); (after != before) != changes {
				t.Errorf("%s: setting %s: changed is %v", renderer, option, after != before)
			}
		}
	}
}

func TestInputsFollowTheClusterWhereItIsUsed(t *testing.T) {
	s := scene{
		files:   files{"fleet.yaml": "helm:\n  chart: https://charts.example/a.tgz\n  valuesFrom: [{secretKeyRef: {name: a}}]\n  values:\n    a: ${ .ClusterLabels.env }\n"},
		cluster: bundle.Cluster{Labels: map[string]string{"env": "dev"}},
		env:     stored(files{"Secret default/a values.yaml": "b: 1"}),
	}
	last := s.inputs(t)
	changed := func() bool {
		before := last
		last = s.inputs(t)
		return last != before
	}
	s.cluster.Labels["unused"], s.env.Revision, s.env.Upgrade = "x", 2, true
	equal(t, changed(), false)
	s.cluster.Labels["env"] = "prod"
	equal(t, changed(), true)
	s.env = stored(files{"Secret default/a values.yaml": "b: 2"})
	equal(t, changed(), true)
	s.repo.ForceSyncGeneration++
	equal(t, changed(), true)
	s.files["fleet.yaml"] += "    random: ${ randAlpha 20 }"
	equal(t, changed(), true)
	equal(t, changed(), false)
	s.cluster.Labels["env"] = "test"
	equal(t, changed(), true)
}

func TestEachRenderAndEachKeyDrawsItsOwnRandomValue(t *testing.T) {
	s := scene{files: files{
		"Chart.yaml": chartYAML, "templates/a.yaml": configMap("x{{ .Values.a }}"), "templates/b.yaml": configMap("x{{ .Values.b }}"),
		"fleet.yaml": "helm:\n  templateValues:\n    a: n${ randNumeric 20 }\n    b: n${ randNumeric 20 }\n",
	}}
	d, drawn := s.deploy(t), map[string]bool{}
	for range 2 {
		_, err := d.Inputs(t.Context(), s.env)
		equal(t, err, nil)
		rendered, err := d.Render(t.Context(), s.env)
		equal(t, err, nil)
		for i := range rendered.Objects {
			drawn[names(rendered.Objects[i:i+1])] = true
		}
	}
	equal(t, len(drawn), 4)
}

func TestInputsRunAValueTemplateOnce(t *testing.T) {
	s := scene{files: files{"Chart.yaml": chartYAML, "fleet.yaml": "helm:\n  values:\n    a: ${ fail (randNumeric 20) }\n"}}
	d := s.deploy(t)
	ended, end := context.WithCancel(t.Context())
	end()
	_, _ = d.Inputs(ended, s.env) // This must not be remembered.
	_, failure := d.Inputs(t.Context(), s.env)
	_, again := d.Inputs(t.Context(), s.env)
	says(t, fmt.Sprint(failure), "error calling fail")
	equal(t, fmt.Sprint(again), fmt.Sprint(failure))
}

// indexed is a tree that knows its blob ids, and fails the test when a manifest is opened.
type indexed struct {
	t     *testing.T
	files files
}

func (x indexed) Open(name string) (fs.File, error) {
	if strings.HasSuffix(name, "/a.yaml") {
		x.t.Errorf("%s was read", name)
	}
	return x.files.tree().Open(name)
}

func (x indexed) Digest(name string) (string, error) {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(x.files[name]), x.files[name]))), nil
}

func TestInputsUseTheTreesDigests(t *testing.T) {
	for _, repository := range inputsCases {
		scan, err := bundle.Discover(t.Context(), indexed{t, repository}, bundle.Repo{Name: "shop"})
		equal(t, err, nil)
		d, err := scan.Bundles[0].For(bundle.Cluster{})
		equal(t, err, nil)
		digest, err := d.Inputs(t.Context(), bundle.Env{})
		equal(t, err, nil)
		equal(t, digest, scene{files: repository}.inputs(t))
	}
}
