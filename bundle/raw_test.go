package bundle_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/bundle"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := configMap("a") + "data:\n  text: |\n    café 😀\n    {{ $x }} ${Y}\n  day: 2024-01-02\n"
	want := scene{files: files{"a.yaml": clean}}.render(t).Objects[0].Object
	equal[any](t, want["data"], map[string]any{"text": "café 😀\n{{ $x }} ${Y}\n", "day": "2024-01-02"})
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	equal(t, err, nil)
	const item = `"metadata":{"name":"a"},"data":{"text":"caf\u00e9 \ud83d\ude00\n{{ $x }} ${Y}\n","day":"2024-01-02"}`
	for name, content := range (files{
		"bom.yaml":             "\ufeff" + clean,
		"utf16.yml":            utf16,
		"crlf.YAML":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"mes fichiers/é.yaml":  "---\n# nothing\n---\n" + clean + "---\n...\n",
		"anchors.yaml":         "<<: [&a {apiVersion: v1}, *a, {kind: ConfigMap, apiVersion: v2, data: 1}]\n" + "metadata" + strings.SplitN(clean, "metadata", 2)[1],
		"object.JSON":          "{\n\t\"apiVersion\":\"v1\",\"kind\":\"ConfigMap\"," + item + "}",
		"json.yaml":            "\t{\n\t\"apiVersion\":\"v1\",\"kind\":\"ConfigMap\"," + item + "}",
		"yaml.json":            clean,
		"typed-list.json":      `{"apiVersion":"v1","kind":"ConfigMapList","items":[{` + item + `}]} {"apiVersion":"v1","kind":"List"}`,
		"array-of-a-list.json": `[{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"ConfigMap",` + item + `}]}]`,
	}) {
		for renderer, extra := range map[string]files{"raw": nil, "kustomize": {"kustomization.yaml": "resources: ['" + name + "']"}} {
			t.Run(renderer+"/"+name, func(t *testing.T) {
				rendered := scene{files: files{name: content, "notes.yaml": "a: !Ref b\na: c", "todo.yml": "- kind: chore", "package.json": "{}"}.with(extra)}.render(t)
				equal(t, len(rendered.Objects), 1)
				equal(t, rendered.Objects[0].Object, want)
				equal(t, rendered.Objects[0].File, name)
				equal(t, rendered.Warnings, nil)
			})
		}
	}
}

func TestJSONThatOnlyYAMLAcceptsIsNamed(t *testing.T) {
	for _, last := range []string{`"a": NaN`, `"a": 1 // one`, `"a": 1,`} {
		object := "{\"apiVersion\": \"x.example/v1\", \"kind\": \"Widget\", \"metadata\": {\"name\": \"a\"},\n" + last + "\n}"
		for _, f := range []files{
			{"a.json": object},
			{"a.json": object, "kustomization.yaml": "resources: [a.json]"},
			chartShowing("1").with(files{"a.json": object, "fleet.yaml": "helm: {valuesFiles: [a.json]}"}),
		} {
			says(t, strings.Join(scene{files: f}.render(t).Warnings, "\n"), "a.json:", "invalid JSON", "read as YAML")
		}
	}
}

func TestAmbiguousFilesAreNamedWithLineAndCause(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n"
	bomb := configMap("a") + "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for _, n := range "123456789" {
		bomb += "a" + string(n) + ": &a" + string(n) + " [" + strings.Repeat("*a"+string(n-1)+",", 9) + "]\n"
	}
	for _, c := range [][2]string{
		{configMap("a") + "kind: Secret", `5: the key "kind" is repeated`},
		{configMap("a") + "\tnamespace: b", "5: invalid YAML: the line is indented with a tab"},
		{configMap("a") + "  labels:\n    a: b\n\n   c: d\n  e: f", "8: invalid YAML"},
		{"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "1: this is a Git LFS pointer"},
		{configMap("a") + "<<<<<<< HEAD\n=======\n>>>>>>> main\n", "5: this is a merge-conflict marker"},
		{"apiVersion:\u00a0v1\nkind: Secret", "1: invalid YAML: the line is spaced with a non-breaking space"},
		{"```yaml\n" + configMap("a") + "```", "1: invalid YAML: the line is a Markdown fence"},
		{configMap("a") + "# caf\xe9", "5: the text is not UTF-8"},
		{"---\napiVersion: v1\nmetadata: {name: a}", "2: the object has an apiVersion and no kind"},
		{"kind: Secret\nmetadata: {name: a}", "1: the object has no apiVersion"},
		{"apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: Pod", "4: the Pod has no metadata.name"},
		{configMap("2024"), "4: metadata.name must be a string"},
		{configMap("{{ .Values.name }}"), "4: a key must be plain text"},
		{configMap("a") + "  labels:\n    live: yes", "6: metadata.labels.live must be a string, and YAML reads it as a boolean"},
		{configMap("a") + "data:\n  version: 1.10", "6: data.version must be a string, and YAML reads it as a number"},
		{configMap("a") + "data:\n  a: b\n  <<: {a: c}", `7: "<<" also sets "a"`},
		{deployment("a") + "      - name: b\n        env:\n        - {name: PIN, value: 48151623}", "12: spec.template.spec.containers[2].env[0].value must be a string"},
		{secret + "  pin: 48151623", "5: stringData.pin must be a string"},
		{secret + "  pin: *48151623\n  b: c", "5: invalid YAML: an alias names no anchor"},
		{secret + "  pin: !48151623", "5: the value has a YAML tag"},
		{configMap("a") + "a: &a [*a]", "5: values are nested"},
		{configMap("a") + "a: " + strings.Repeat("[", 300) + strings.Repeat("]", 300), "5: values are nested"},
		{bomb, "6: aliases expand"},
	} {
		for renderer, extra := range map[string]files{"raw": nil, "kustomize": {"app/kustomization.yaml": "resources: [x.yaml]"}} {
			if renderer == "kustomize" && strings.HasSuffix(c[0], "yes") {
				continue // It is text there.
			}
			t.Run(renderer+"/"+c[1], func(t *testing.T) {
				scene{files: files{"app/fleet.yaml": "", "app/x.yaml": c[0]}.with(extra)}.fails(t, "app/x.yaml:"+c[1], "!48151623")
			})
		}
	}
	scene{files: files{"fleet.yaml": "", "x.json": "{\n\"a\": 1\n\"b\": 2}"}}.fails(t, "x.json:3: invalid JSON")
	scene{files: files{"fleet.yaml": "", "x.json": "// note\n{\n\"a\": 1}"}}.fails(t, "x.json:1: invalid JSON")
	scene{files: files{"base/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization"}}.fails(t, "set kustomize.dir")
}

func TestWhatARawBundleLeavesOut(t *testing.T) {
	rendered := scene{files: files{
		"fleet.yaml": "helm: {valuesFiles: [env/a.yaml]}", "env/a.yaml": configMap("values"),
		"a.yaml":         configMap("a") + "data:\n  on: x\n---\nspec: {}\n",
		"allowlist.yaml": "apiVersion: x.example/v1\nkind: AllowList\nmetadata: {name: list}",
		".b.yaml":        configMap("hidden"), "overlays/x/c.yaml": configMap("overlay"), "sub/overlays/d.yaml": configMap("d"),
		"nested/fleet.yaml": "", "nested/e.yaml": configMap("nested"), "chart/Chart.yaml": chartYAML,
	}}.render(t)
	equal(t, names(rendered.Objects), "a list d")
	says(t, strings.Join(rendered.Warnings, "\n"), `a.yaml:6: the key on is read as "true"`, "a.yaml:8: this document is skipped",
		"chart: this chart is not deployed", "the values have no effect")
	equal(t, len(scene{files: files{"fleet.yaml": ""}}.render(t).Objects), 0)
}

func TestLinksStayInsideTheRepository(t *testing.T) {
	inside := files{
		"app/fleet.yaml": "", "app/a.yaml": "-> ../shared/a.yaml", "app/more": "-> ../shared/more", "app/loop": "-> .",
		"app/c.yaml": configMap("c"), "app/same.yaml": "-> c.yaml", "shared/a.yaml": configMap("a"), "shared/more/b.yaml": configMap("b"),
	}
	equal(t, names(scene{files: inside, repo: bundle.Repo{Paths: []string{"app"}}}.render(t).Objects), "a c b")
	scene{files: files{"fleet.yaml": "", "a.yaml": "-> b.yaml", "b.yaml": "-> a.yaml"}}.fails(t, "loop")
	scene{files: files{"fleet.yaml": "", "manifests": "-> gone"}}.fails(t, "manifests", "does not exist")

	disk := t.TempDir()
	equal(t, os.WriteFile(filepath.Join(disk, "outside.yaml"), []byte(configMap("outside")), 0o600), nil)
	for name, content := range map[string]files{
		"raw":         {"fleet.yaml": ""},
		"kustomize":   {"kustomization.yaml": "configMapGenerator: [{name: a, files: [link.yaml]}]"},
		"chart":       {"Chart.yaml": chartYAML},
		"valuesFiles": {"Chart.yaml": chartYAML, "fleet.yaml": "helm: {valuesFiles: [link.yaml]}"},
	} {
		for kind, target := range map[string]string{"relative": "../outside.yaml", "absolute": filepath.Join(disk, "outside.yaml")} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				root := filepath.Join(disk, name+kind)
				equal(t, os.CopyFS(root, content.tree()), nil)
				equal(t, os.Symlink(target, filepath.Join(root, "link.yaml")), nil)
				scan, err := bundle.Discover(t.Context(), os.DirFS(root), bundle.Repo{})
				equal(t, err, nil)
				d, err := scan.Bundles[0].For(bundle.Cluster{})
				equal(t, err, nil)
				if _, err = d.Render(t.Context(), bundle.Env{}); err == nil {
					t.Fatal("got no error")
				}
				says(t, err.Error(), "link.yaml: the path leads outside the repository")
			})
		}
	}
}

func TestLimits(t *testing.T) {
	three := configMap("a") + "---\n" + configMap("b") + "---\n" + configMap("c")
	for _, f := range []files{{"a.yaml": three}, {"a.yaml": three, "kustomization.yaml": "resources: [a.yaml]"}, {"Chart.yaml": chartYAML, "templates/a.yaml": three}} {
		scene{files: f, repo: bundle.Repo{Limits: bundle.Limits{Objects: 2}}}.fails(t, "limit of 2 objects")
		scene{files: f, repo: bundle.Repo{Limits: bundle.Limits{FileBytes: 100}}}.fails(t, "a.yaml: the file is larger than the limit of 100;")
	}
	endless := files{"Chart.yaml": chartYAML, "templates/a.yaml": "{{ range until 999999 }}{{ range until 999999 }}{{ end }}{{ end }}"}
	scene{files: endless, repo: bundle.Repo{Limits: bundle.Limits{RenderTime: 1e7}}}.fails(t, "longer than the limit of 10ms")
	scene{files: endless, repo: bundle.Repo{Limits: bundle.Limits{ChartBytes: 600}}}.fails(t, "larger than the limit of 600;")
}

func TestOverlays(t *testing.T) {
	const widget = "apiVersion: x.example/v1\nkind: Widget\nmetadata: {name: w}\nspec: {size: 1, parts: [{name: a}, {name: b}]}"
	s := scene{files: files{
		"fleet.yaml": "yaml: {overlays: [one]}\ntargetCustomizations: [{clusterSelector: {}, yaml: {overlays: [two]}}]",
		"a.yaml":     configMap("old"), "b.yaml": configMap("b") + "---\n" + deployment("app:1"), "sub/c.yaml": widget,
		"overlays/one/a.yaml":           configMap("new"),
		"overlays/one/d.yaml":           configMap("d"),
		"overlays/one/b_patch.yaml":     "kind: Deployment\nspec: {replicas: 3, template: {spec: {containers: [{name: app, image: 'app:2'}]}}}",
		"overlays/one/sub/c_patch.yaml": "spec: {size: null, parts: [{name: c}]}",
		"overlays/two/d_patch.yaml":     "- {op: add, path: /data, value: {k: v}}",
		"overlays/unused/a.yaml":        "broken: [",
	}}
	objects := s.render(t).Objects
	equal(t, names(objects), "new b web d w")
	equal(t, objects[0].File, "overlays/one/a.yaml")
	equal(t, field(t, objects[2], "spec.template.spec.containers"), `[{"image":"app:2","name":"app"},{"image":"proxy:1","name":"proxy"}]`)
	equal[any](t, objects[2].Object["spec"].(map[string]any)["replicas"], int64(3))
	equal(t, field(t, objects[3], "data"), `{"k":"v"}`)
	equal(t, field(t, objects[4], "spec"), `{"parts":[{"name":"c"}]}`)

	scene{files: s.files.with(files{"overlays/two/e_patch.yaml": "{}"})}.fails(t, "overlays/two/e_patch.yaml: there is no e.yaml")
	scene{files: s.files.with(files{"overlays/two/d_patch.yaml": "- {op: remove, path: /gone}"})}.fails(t, "overlays/two/d_patch.yaml:1: cannot patch")
}

func TestPlace(t *testing.T) {
	const (
		role   = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: role, namespace: stray}\n"
		global = "apiVersion: x.example/v1\nkind: Widget\nmetadata: {name: w}\n---\n" + widgetCRD
	)
	plain := files{"a.yaml": configMap("a"), "b.yaml": configMap("b") + "  namespace: own"}
	namespaces := func(f files) (all []string) {
		s := scene{files: f}
		objects := s.render(t).Objects
		equal(t, bundle.Place(objects, s.deploy(t).Options, bundle.OfflineScope), nil)
		for _, object := range objects {
			all = append(all, object.GetNamespace())
		}
		return all
	}
	equal(t, namespaces(plain), []string{"default", "own"})
	equal(t, namespaces(plain.with(files{"fleet.yaml": "namespace: x\ndefaultNamespace: z"})), []string{"x", "x"})
	equal(t, namespaces(plain.with(files{"fleet.yaml": "defaultNamespace: z", "c.yaml": role, "d.yaml": global})), []string{"z", "own", "", "", ""})
	equal(t, namespaces(files{"fleet.yaml": "namespace: x", "Chart.yaml": chartYAML, "crds/a.yaml": widgetCRD}), []string{""})
	scene{files: files{"fleet.yaml": "namespace: x", "c.yaml": role}}.fails(t, "c.yaml:1: ClusterRole", "cluster-scoped")
	scene{files: plain.with(files{"c.yaml": "\n" + configMap("a") + "  namespace: default"})}.fails(t, "c.yaml:2: ConfigMap default/a", "a.yaml:1")

	unknown := errors.New("no such kind")
	err := bundle.Place(scene{files: plain}.render(t).Objects, bundle.Options{}, func(schema.GroupVersionKind) (bool, error) { return false, unknown })
	equal(t, errors.Is(err, unknown), true)
}

const widgetCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.x.example}
spec: {group: x.example, scope: Cluster, names: {kind: Widget}, versions: [{name: v1, served: true}]}
`
