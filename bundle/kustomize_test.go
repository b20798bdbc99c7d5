package bundle_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/plumbline-gitops/plumbline/bundle"
)

const suffix = "images: [{name: app, tagSuffix: -alpine}]\n"

func TestKustomizeItselfStillDoublesTheSuffix(t *testing.T) {
	memory := filesys.MakeFsInMemory()
	equal(t, memory.WriteFile("/web.yaml", []byte(deployment("app:1"))), nil)
	equal(t, memory.WriteFile("/kustomization.yaml", []byte("resources: [web.yaml]\n"+suffix)), nil)
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(memory, "/")
	equal(t, err, nil)
	says(t, resources.Resources()[0].MustYaml(), "app:1-alpine-alpine")
}

func TestEachKustomizationAddsItsSuffixOnce(t *testing.T) {
	const (
		pod         = "{containers: [{name: a, image: IMAGE}, {name: b, image: 'other:1'}], initContainers: [{name: c, image: IMAGE}], volumes: [{name: v, image: {reference: IMAGE}}]}"
		specs       = "[{path: spec/custom}, {path: 'spec/template/spec/containers[]/image', kind: Widget, create: true}]"
		transformer = "apiVersion: builtin\nkind: ImageTagTransformer\nmetadata: {name: t, annotations: {config.kubernetes.io/local-config: 'true'}}\n" +
			"imageTag: {name: app, tagSuffix: -alpine}\nfieldSpecs: [{path: spec/custom}, {path: spec/custom}, {path: 'spec/containers[]/image'}, " +
			"{path: 'spec/volumes[]/image/reference'}, {path: 'spec/template/spec/volumes[]/image/reference'}, {path: 'spec/jobTemplate/spec/template/spec/volumes[]/image/reference'}]\n"
		uses = "resources: [base]\n"
	)
	workloads := "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: " + pod +
		"\n---\napiVersion: batch/v1\nkind: CronJob\nmetadata: {name: a}\nspec: {jobTemplate: {spec: {template: {spec: " + pod + "}}}}" +
		"\n---\napiVersion: x.example/v1\nkind: Widget\nmetadata: {name: a}\nspec: {custom: IMAGE, template: {spec: " + pod + "}}"
	for _, kind := range []string{"apps/v1 Deployment", "apps/v1 StatefulSet", "apps/v1 DaemonSet", "apps/v1 ReplicaSet", "batch/v1 Job"} {
		workloads += "\n---\napiVersion: " + strings.Replace(kind, " ", "\nkind: ", 1) + "\nmetadata: {name: a}\nspec: {template: {spec: " + pod + "}}"
	}
	const base = "resources: [all.yaml]\nconfigurations: [specs.yaml]\n"
	for name, c := range map[string]struct {
		image, want string
		files       files
	}{
		"once":              {"app:1", "app:1-alpine", files{"kustomization.yaml": uses + suffix}},
		"already there":     {"app:1-alpine", "app:1-alpine-alpine", files{"kustomization.yaml": uses + suffix}},
		"base and overlay":  {"app:1", "app:1-alpine-alpine", files{"kustomization.yaml": uses + suffix, "base/kustomization.yaml": base + suffix}},
		"after a new tag":   {"app:1", "app:2-alpine", files{"kustomization.yaml": uses + suffix, "base/kustomization.yaml": base + "images: [{name: app, newTag: '2'}]"}},
		"with a new name":   {"app:1", "mirror:5000/app:1-x", files{"kustomization.yaml": uses + "images: [{name: app, newName: 'mirror:5000/app', tagSuffix: -x}]"}},
		"with a digest":     {"app:1@sha256:abc", "app:1-alpine", files{"kustomization.yaml": uses + suffix}},
		"two entries":       {"app:1", "app:1-a-b", files{"kustomization.yaml": uses + "images: [{name: app, tagSuffix: -a}, {name: 'app:1-a', tagSuffix: -b}]"}},
		"component":         {"app:1", "app:1-alpine-x", files{"kustomization.yaml": uses + "components: [c]\nimageTags: [{name: app, tagSuffix: -x}]", "c/kustomization.yaml": "kind: Component\n" + suffix}},
		"transformer file":  {"app:1", "app:1-alpine", files{"kustomization.yaml": uses + "transformers: [t.yaml]", "t.yaml": transformer}},
		"inline":            {"app:1", "app:1-alpine", files{"kustomization.yaml": uses + fmt.Sprintf("transformers: [%q]", transformer)}},
		"transformer built": {"app:1", "app:1-alpine", files{"kustomization.yaml": uses + "transformers: [t]", "t/kustomization.yaml": "resources: [t.yaml]", "t/t.yaml": transformer}},
	} {
		t.Run(name, func(t *testing.T) {
			repository := files{"base/kustomization.yaml": base, "base/specs.yaml": "images: " + specs, "base/all.yaml": strings.ReplaceAll(workloads, "IMAGE", "'"+c.image+"'")}
			counts := map[string]int{}
			for _, object := range (scene{files: repository.with(c.files)}).render(t).Objects {
				for _, match := range regexp.MustCompile(`"(?:image|reference|custom)":"([^"]*)"`).FindAllStringSubmatch(field(t, object, "spec"), -1) {
					counts[match[1]]++
				}
			}
			equal(t, counts, map[string]int{c.want: 25, "other:1": 8})
		})
	}
}

func TestKustomizeFeatures(t *testing.T) {
	objects := scene{files: files{
		"fleet.yaml":             "kustomize: {dir: prod}",
		"base/kustomization.yml": "resources: [web.yaml]",
		"base/web.yaml":          "# web\n" + deployment("app:1") + "      volumes: [{name: v, configMap: {name: settings, defaultMode: 0644}}]",
		"prod/kustomization.yaml": `bases: [../base]
commonLabels: {env: prod}
configMapGenerator: [{name: settings, envs: [.env], files: [raw=replace.yaml], options: {disableNameSuffixHash: true}}]
patches:
- path: patch.yaml
- target: {kind: Deployment}
  patch: |
    - {op: add, path: /metadata/annotations, value: {since: 2024-01-02}}
replacements: [{path: replace.yaml}]`,
		"prod/.env":         "\ufeffA=x1\r\n",
		"prod/patch.yaml":   "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, paused: true}}",
		"prod/replace.yaml": "source: {kind: ConfigMap, fieldPath: data.A}\ntargets: [{select: {kind: Deployment}, fieldPaths: [metadata.annotations.a], options: {create: true}}]",
	}}.render(t).Objects
	web, settings := objects[0], objects[1]
	equal(t, []string{web.Position(), settings.Position()}, []string{"base/web.yaml:2", "prod/kustomization.yaml"})
	equal(t, field(t, web, "metadata"), `{"annotations":{"a":"x1","since":"2024-01-02"},"labels":{"env":"prod"},"name":"web"}`)
	equal(t, field(t, web, "spec.selector")+field(t, web, "spec.replicas")+field(t, web, "spec.paused"), `{"matchLabels":{"env":"prod"}}2true`)
	equal(t, field(t, web, "spec.template.spec.volumes.0.configMap.defaultMode"), "420")
	says(t, field(t, settings, "data"), `"A":"x1"`, `"raw":"source: {kind`)
	equal(t, len(scene{files: files{"kustomization.yaml": "resources: []"}}.render(t).Objects), 0)
}

func TestTextThatKustomizeWritesStaysText(t *testing.T) {
	web := scene{files: files{
		"web.yaml": deployment("app:1"),
		"kustomization.yaml": `resources: [web.yaml]
labels: [{pairs: {"true": "1e3"}}]
configMapGenerator: [{name: settings, literals: [mode=010, count=3]}]
replacements:
- source: {kind: ConfigMap, fieldPath: data.mode}
  targets: [{select: {kind: Deployment}, fieldPaths: ["spec.template.spec.containers.0.env.[name=MODE].value"], options: {create: true}}]
- source: {kind: ConfigMap, fieldPath: data.count}
  targets: [{select: {kind: Deployment}, fieldPaths: [spec.minReadySeconds], options: {create: true}}]`,
	}}.render(t).Objects[0]
	equal(t, field(t, web, "metadata.labels"), `{"true":"1e3"}`)
	equal(t, field(t, web, "spec.template.spec.containers.0.env"), `[{"name":"MODE","value":"010"}]`)
	equal(t, field(t, web, "spec.minReadySeconds"), "3")
}

func TestKustomizeFaults(t *testing.T) {
	for text, want := range map[string][]string{
		"resources:\n- a.yaml\n- gone.yaml":        {"app/kustomization.yaml:3: resources[1]: app/gone.yaml"},
		"resource: [a.yaml]":                       {"app/kustomization.yaml:1: unknown key resource; did you mean resources?"},
		"images:\n- {name: a, newTag: 1.10}":       {"app/kustomization.yaml:2:", `write "1.10"`},
		"# emptied":                                {"app/kustomization.yaml: the file is empty"},
		"resources: [../base/kustomization.yaml]":  {"outside the kustomization's folder"},
		"resources: [../../up]":                    {"outside the repository"},
		"resources: [.]":                           {"includes itself"},
		"transformers: [.]":                        {"includes itself"},
		"resources: [a.yaml, ./a.yaml]":            {"app/kustomization.yaml: kustomize:", "already registered", "!plumbline-repository"},
		"helmCharts: [{name: a}]":                  {"helmCharts is not supported"},
		"generators: [a.yaml]":                     {"only kustomize's built-in"},
		"patches:\n- patch: |\n    a: b\n    a: c": {"app/kustomization.yaml:4:", "repeated"},
		"secretGenerator: [{name: a, literals: [pin=48151623, hunter2]}]":               {"literal", "!48151623", "!hunter2"},
		"resources: [a.yaml]\npatches: [{patch: '{kind: Secret, data: {a: hunter2}}'}]": {"kustomize:", "!hunter2"},
	} {
		t.Run(text, func(t *testing.T) {
			repository := files{"app/fleet.yaml": "", "app/kustomization.yaml": text, "app/a.yaml": configMap("a"), "base/kustomization.yaml": "resources: []"}
			scene{files: repository, repo: bundle.Repo{Paths: []string{"app"}}}.fails(t, want...)
		})
	}
}

var sharedBase = files{
	"base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap("a"), "base/unlisted.yaml": configMap("b"),
	"prod/fleet.yaml": "", "prod/kustomization.yaml": "{resources: [../base], namePrefix: prod-}",
}

func TestABaseElsewhereInTheRepositoryIsAnInputAndNoBundle(t *testing.T) {
	s := scene{files: sharedBase}
	equal(t, len(s.scan(t).Bundles), 1)
	equal(t, names(s.render(t).Objects), "prod-a")
	for name, changes := range map[string]bool{"base/a.yaml": true, "base/kustomization.yaml": true, "base/unlisted.yaml": false} {
		edited := scene{files: sharedBase.with(files{name: sharedBase[name] + "\n# edited"})}
		equal(t, edited.inputs(t) != s.inputs(t), changes)
	}
	equal(t, names(scene{files: sharedBase.with(files{"top.yaml": configMap("top")})}.render(t).Objects), "top")
	equal(t, names(scene{files: sharedBase.with(files{"prod/fleet.yaml": "kustomize: {dir: ../base}"})}.render(t).Objects), "a")
}

func TestABrokenOverlayDoesNotTurnItsBaseIntoRawFiles(t *testing.T) {
	for _, file := range []string{"prod/kustomization.yaml", "prod/fleet.yaml"} {
		scene{files: sharedBase.with(files{file: "a: ["})}.fails(t, "base/kustomization.yaml: this may be a base of the bundle shop-prod")
	}
}

func TestABaseCannotBeALinkOutOfTheRepository(t *testing.T) {
	scene{files: files{"prod/fleet.yaml": "", "prod/kustomization.yaml": "resources: [../base]", "base": "-> ../base"}, repo: bundle.Repo{Paths: []string{"prod"}}}.fails(t, "outside the repository")
}

func TestKustomizeItselfFetchesNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("got a request for %s", r.URL) }))
	defer server.Close()
	plugin := func(kind, fields string) string {
		return fmt.Sprintf(`transformers: ["{apiVersion: builtin, kind: %s, metadata: {name: a}, %s}"]`, kind, fields)
	}
	for _, text := range []string{
		"resources: [URL]", "bases: [URL]", "components: [URL]", "crds: [URL]", "configurations: [URL]", "openapi: {path: URL}",
		"patches: [{path: URL}]", "patchesJson6902: [{path: URL}]", "patchesStrategicMerge: [URL]", "replacements: [{path: URL}]",
		"configMapGenerator: [{files: [URL]}]", "secretGenerator: [{envs: [URL]}]", "secretGenerator: [{env: URL}]",
		"generators: [URL]", "transformers: [URL]", "validators: [URL]", "transformers: [patched]",
		plugin("PatchTransformer", "PATH: URL"), plugin("PatchJson6902Transformer", "path: URL"), plugin("PatchStrategicMergeTransformer", "paths: [URL]"),
		plugin("ReplacementTransformer", "replacements: [{path: URL}]"), plugin("ValueAddTransformer", "targetFilePath: URL"), plugin("SecretGenerator", "files: [URL]"),
	} {
		t.Run(text, func(t *testing.T) {
			address := strings.NewReplacer("URL", "'"+server.URL+"/org/repo.git'")
			want := "downloads are turned off"
			if strings.HasSuffix(text, "rs: [URL]") { // Generators, transformers and validators.
				want = "cannot be remote"
			}
			scene{files: files{
				"kustomization.yaml":         address.Replace(text),
				"patched/kustomization.yaml": address.Replace(`{resources: [a.yaml], patches: [{target: {name: a}, patch: "[{op: add, path: /path, value: URL}]"}]}`),
				"patched/a.yaml":             "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}}",
			}}.fails(t, "kustomization.yaml:1:", want)
		})
	}
	t.Run("a folder named like an address", func(t *testing.T) {
		dir := strings.Replace(server.URL, "//", "/", 1) + "/org/repo"
		repository := files{"kustomization.yaml": "resources: ['" + server.URL + "/org/repo']", dir + "/kustomization.yaml": "resources: [a.yaml]", dir + "/a.yaml": configMap("a")}
		equal(t, names(scene{files: repository}.render(t).Objects), "a")
	})
}

func TestOneBundlesSchemaDoesNotReachAnother(t *testing.T) {
	const widget = "apiVersion: x.example/v1\nkind: Widget\nmetadata: {name: w}\nspec: {parts: [{name: %s}]}"
	plain := files{"kustomization.yaml": "resources: [a.yaml]\npatches: [{path: b.yaml}]\n", "a.yaml": fmt.Sprintf(widget, "a"), "b.yaml": fmt.Sprintf(widget, "b")}
	keyed := plain.with(files{"kustomization.yaml": plain["kustomization.yaml"] + "openapi: {path: schema.json}", "schema.json": `{"definitions": {"w": {
		"x-kubernetes-group-version-kind": [{"group": "x.example", "version": "v1", "kind": "Widget"}],
		"properties": {"spec": {"properties": {"parts": {"type": "array", "items": {"type": "object"},
			"x-kubernetes-patch-merge-key": "name", "x-kubernetes-patch-strategy": "merge"}}}}}}}`})
	var group errgroup.Group
	for range 3 {
		for want, repository := range map[string]files{`[{"name":"b"}]`: plain, `[{"name":"b"},{"name":"a"}]`: keyed} {
			d := scene{files: repository}.deploy(t)
			group.Go(func() error {
				rendered, err := d.Render(t.Context(), bundle.Env{})
				if err == nil {
					equal(t, field(t, rendered.Objects[0], "spec.parts"), want)
				}
				return err
			})
		}
	}
	equal(t, group.Wait(), nil)
}
