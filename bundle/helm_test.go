package bundle_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/engine"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// showing returns a template whose object has the expression's value as its spec.
func showing(name, expression string) string {
	return "apiVersion: x.example/v1\nkind: Widget\nmetadata: {name: " + name + "}\nspec: {{ toJson (" + expression + ") }}\n"
}

func chartShowing(expression string) files {
	return files{"Chart.yaml": chartYAML, "templates/a.yaml": showing("a", expression)}
}

func (s scene) shown(t *testing.T) string {
	t.Helper()
	return field(t, s.render(t).Objects[0], "spec")
}

// stored serves valuesFrom from entries such as "Secret shop/name key".
func stored(entries files) bundle.Env {
	return bundle.Env{Values: func(_ context.Context, kind, namespace, name string) (map[string][]byte, bool, error) {
		data := map[string][]byte{}
		for entry, text := range entries {
			if key, found := strings.CutPrefix(entry, kind+" "+namespace+"/"+name+" "); found {
				data[key] = []byte(text)
			}
		}
		return data, len(data) > 0, nil
	}}
}

func TestValuesInFleetsOrder(t *testing.T) {
	s := scene{
		files: chartShowing(".Values").with(files{
			"values.yaml":     "order: {a: chart, b: chart, c: chart, d: chart, e: chart, f: chart, g: chart}\nremoved: 1",
			"env/values.yaml": "order: {c: file, d: file, e: file}", "prod.yaml": "order: {e: prod-file}",
			"fleet.yaml": `defaultNamespace: shop
helm:
  valuesFiles: [env/values.yaml]
  values:
    order: {b: root, c: root}
    removed: null
    labels: [{env: global.fleet.clusterLabels.env, none: global.fleet.clusterLabels.x.cattle.io/hidden}, global.fleet.clusterLabels.env]
    ${ .ClusterName }: ${ .ClusterValues.size }
    long: ${ if hasKey .ClusterAnnotations "note" }${ printf "%s, in a line that is much longer than eighty characters" .ClusterNamespace }${ end }
    replaced: {old: 1}
  templateValues: {replaced: "{root: 1}"}
  valuesFrom:
  - {secretKeyRef: {name: site}, configMapKeyRef: {name: site, namespace: other, key: v}}
targetCustomizations:
- clusterName: paris
  helm:
    values: {order: {d: prod, e: prod}}
    valuesFiles: [prod.yaml]
    templateValues:
      replaced: "new: [${ .ClusterLabels.env | upper }]"
`}),
		cluster: bundle.Cluster{
			Name: "paris", Namespace: "eu", Values: map[string]any{"size": 3}, Annotations: map[string]string{"note": ""},
			Labels: map[string]string{"env": "prod", "x.cattle.io/hidden": "x"},
		},
		env: stored(files{"ConfigMap other/site v": "order: {f: map, g: map}", "Secret shop/site values.yaml": "order: {g: '${ hunter2 }'}"}),
	}
	equal(t, s.shown(t), `{"labels":[{"env":"prod","none":""},"global.fleet.clusterLabels.env"],"long":"eu, in a line that is much longer than eighty characters",`+
		`"order":{"a":"chart","b":"root","c":"file","d":"prod","e":"prod-file","f":"map","g":"${ hunter2 }"},"paris":3,"replaced":{"new":["PROD"]}}`)
	equal(t, s.render(t).Sensitive, []string{"${ hunter2 }"})

	s.env = bundle.Env{}
	s.files["fleet.yaml"] += "    disablePreProcess: true"
	says(t, s.shown(t), `"${ .ClusterName }"`, `"replaced":{"old":1}`, `"env":"prod"`)
	says(t, strings.Join(s.render(t).Warnings, "\n"), "fleet.yaml:13: helm.valuesFrom[0]: Secret shop/site is not read")
}

func TestChartFaults(t *testing.T) {
	const fromSecret = "helm:\n  valuesFrom: [{secretKeyRef: {name: login, key: %s}}]"
	env := stored(files{"Secret default/login good": "pin: 48151623\nword: 'hunter\"2'", "Secret default/login bad": "\npin: *48151623"})
	for name, c := range map[string]struct {
		files files
		want  []string
	}{
		"required":       {files{"templates/b.yaml": "\n{{ required \"a licence is needed\" .Values.x }}"}, []string{"web/templates/b.yaml:2", "a licence is needed"}},
		"syntax":         {files{"templates/b.yaml": "\n\n{{ nope }}"}, []string{"web/templates/b.yaml:3", "nope"}},
		"in a helper":    {files{"templates/_h.tpl": "{{ define \"h\" }}\n{{ .a.b }}{{ end }}", "templates/b.yaml": `{{ include "h" . }}`}, []string{"web/templates/_h.tpl:2", "!\n"}},
		"in a subchart":  {files{"charts/dir/Chart.yaml": "name: sub\nversion: 1.0.0", "charts/dir/templates/b.yaml": `{{ fail "no" }}`}, []string{"web/charts/dir/templates/b.yaml:1"}},
		"bad output":     {files{"templates/b.yaml": configMap("b") + "data: {a: {{ 1 }}}"}, []string{"web/templates/b.yaml: line 5 of rendered document 1: data.a must be a string"}},
		"plain text":     {files{"templates/b.yaml": "Hello"}, []string{"web/templates/b.yaml", "plain text"}},
		"values.yaml":    {files{"values.yaml": "a: b\n\tc: d"}, []string{"web/values.yaml:2", "tab"}},
		"Chart.yaml":     {files{"Chart.yaml": "name: a"}, []string{"web/Chart.yaml", "version"}},
		"library":        {files{"Chart.yaml": chartYAML + "type: library"}, []string{"library"}},
		"kubeVersion":    {files{"Chart.yaml": chartYAML + "kubeVersion: '>=9'"}, []string{"needs Kubernetes >=9"}},
		"environment":    {files{"templates/b.yaml": `{{ env "HOME" }}`}, []string{`"env" not defined`}},
		"in values":      {files{"fleet.yaml": "helm:\n  values:\n    a: b\n    c: ${ env \"HOME\" }"}, []string{"web/fleet.yaml:4", `"env" not defined`, "disablePreProcess"}},
		"missing label":  {files{"fleet.yaml": "helm: {valuesFiles: [v.yaml]}", "v.yaml": "\na: ${ .ClusterLabels.env }"}, []string{"web/v.yaml:2", `"env"`}},
		"values file":    {files{"fleet.yaml": "helm:\n  valuesFiles: [../../v.yaml]"}, []string{"web/fleet.yaml:2", "outside the repository"}},
		"missing object": {files{"fleet.yaml": "helm: {valuesFrom: [{configMapKeyRef: {name: gone}}]}"}, []string{"ConfigMap default/gone does not exist"}},
		"missing key":    {files{"fleet.yaml": fmt.Sprintf(fromSecret, "gone")}, []string{"web/fleet.yaml:2", `no key "gone"`}},
		"broken secret":  {files{"fleet.yaml": fmt.Sprintf(fromSecret, "bad")}, []string{"Secret default/login, key bad:2", "!48151623"}},
		"quoted secret": {
			files{"fleet.yaml": fmt.Sprintf(fromSecret, "good"), "templates/b.yaml": `{{ fail (print (toJson .Values) .Values.pin (b64enc .Values.word)) }}`},
			[]string{"(hidden)", "!8151623", "!hunter", "!aHVudGVy"},
		},
		"schema": {
			files{"fleet.yaml": fmt.Sprintf(fromSecret, "good"), "values.schema.json": `{"required": ["size"], "properties": {"word": {"pattern": "^x"}, "pin": {"maximum": 9}}}`},
			[]string{"web/values.schema.json", "size", "/word", "!hunter", "!48,151,623", "!48151623", "!4.8151623"},
		},
		"long error":       {files{"templates/b.yaml": `{{ fail (print (repeat 9000 "é") "the cause") }}`}, []string{"web/templates/b.yaml:1", "é … é", "the cause"}},
		"huge list":        {files{"templates/b.yaml": "{{ until 9999999999 }}"}, []string{"more than"}},
		"no downloads":     {files{"fleet.yaml": "helm:\n  chart: oci://charts.example/app"}, []string{"web/fleet.yaml:1", "downloads are turned off"}},
		"file:// outside":  {files{"Chart.yaml": chartYAML + "dependencies: [{name: a, version: 1.0.0, repository: 'file://../../a'}]"}, []string{"outside the repository"}},
		"file:// absolute": {files{"Chart.yaml": chartYAML + "dependencies: [{name: a, version: 1.0.0, repository: 'file:///a'}]"}, []string{"outside the repository"}},
		"file:// loop":     {files{"Chart.yaml": chartYAML + "dependencies: [{name: app, version: 1.0.0, repository: 'file://.'}]"}, []string{"depends on itself"}},
		"not vendored": {
			files{"fleet.yaml": "helm: {disableDependencyUpdate: true}", "Chart.yaml": chartYAML + "dependencies: [{name: a, version: 1.0.0, repository: 'https://charts.example'}]"},
			[]string{"dependency a", "disableDependencyUpdate"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			repository := files{"web/fleet.yaml": ""}
			for name, content := range chartShowing("1").with(c.files) {
				repository["web/"+name] = content
			}
			scene{files: repository, env: env}.fails(t, c.want...)
		})
	}
}

func TestAValueThatPassesItselfToTplEndsAtALimit(t *testing.T) {
	s := scene{
		files: chartShowing("tpl .Values.a .").with(files{"values.yaml": "a: '{{ tpl .Values.a . }}'"}),
		repo:  bundle.Repo{Limits: bundle.Limits{TemplateBytes: 64 << 20}},
	}
	s.fails(t, "passes itself to tpl", "--max-template-memory")
}

func TestAFaultInsideTplIsQuotedAsItIsWritten(t *testing.T) {
	s := scene{files: chartShowing("tpl .Values.a .").with(files{"values.yaml": "a: '{{ .Values.b.c }}'"})}
	s.fails(t, "templates/a.yaml:4", "<tpl .Values.a .>", "<.Values.b.c>")
}

func TestSubchartsComeBackFromTheWorkerWhole(t *testing.T) {
	s := scene{files: files{
		"Chart.yaml": chartYAML + "dependencies: []", "Chart.lock": "digest: abc",
		"charts/dir/Chart.yaml":                  "{apiVersion: v2, name: mid, version: 1.0.0, dependencies: [{name: leaf, alias: a, condition: a.run}, {name: leaf, alias: b, condition: b.run}]}",
		"charts/dir/values.yaml":                 "{a: {run: false}, b: {run: true}}",
		"charts/dir/charts/end/Chart.yaml":       "{apiVersion: v2, name: leaf, version: 1.0.0}",
		"charts/dir/charts/end/templates/t.yaml": configMap("{{ .Chart.Name }}"),
		"charts/dir/charts/end/crds/c.yaml":      configMap("c"),
	}}
	rendered := s.render(t)
	equal(t, names(rendered.Objects), "c b")
	equal(t, rendered.Objects[0].File, "charts/dir/charts/end/crds/c.yaml")
	equal(t, rendered.Objects[1].File, "charts/dir/charts/end/templates/t.yaml")
	equal(t, rendered.Release.Chart.Lock.Digest, "abc")
}

func TestSchemaReferencesAreNotFollowed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the schema was fetched") }))
	defer server.Close()
	for _, address := range []string{server.URL, "file://" + t.TempDir() + "/schema.json"} {
		repository := chartShowing("1").with(files{"values.schema.json": `{"$ref": "` + address + `"}`})
		scene{files: repository}.fails(t, "is not followed")
		equal(t, scene{files: repository.with(files{"fleet.yaml": "helm: {skipSchemaValidation: true}"})}.shown(t), "1")
	}
}

func TestReleaseHooksAndCRDs(t *testing.T) {
	hook := func(name, annotations string) string {
		return configMap(name) + "  annotations: {" + annotations + "}\n---\n"
	}
	s := scene{
		files: chartShowing(`list .Release (.Capabilities.APIVersions.Has "x.example/v1/Widget") .Capabilities.KubeVersion.Minor (.Files.Glob "**" | len) (getHostByName "localhost")`).with(files{
			"fleet.yaml": "defaultNamespace: shop\nhelm: {releaseName: web, values: {a: 1}}", "crds/a.yaml": widgetCRD, "crds/same.yaml": widgetCRD,
			"templates/NOTES.txt": "Hello, {{ .Release.Name }}", "templates/old.yaml": "{{ broken", ".helmignore": "old.yaml\n**/x\ndocs/", "docs/a.md": "",
			"templates/twice.yaml": configMap("first") + "  name: second", "nested/fleet.yaml": "", "nested/a.yaml": "",
			"templates/hooks.yaml": hook("b", "helm.sh/hook: 'pre-install, pre-upgrade'") + hook("a", "helm.sh/hook: test-success") + hook("old", "helm.sh/hook: crd-install") +
				hook("c", "helm.sh/hook: post-delete, helm.sh/hook-weight: '-5', helm.sh/hook-delete-policy: hook-succeeded"),
		}),
		env: bundle.Env{Revision: 4, Upgrade: true, Capabilities: func(context.Context) (bundle.Capabilities, error) {
			return bundle.Capabilities{KubeVersion: "v1.37.2-gke.1", APIVersions: []string{"v1"}}, nil
		}},
	}
	rendered := s.render(t)
	equal(t, names(rendered.Objects), "widgets.x.example a second")
	equal(t, field(t, rendered.Objects[1], "spec"), `[{"IsInstall":false,"IsUpgrade":true,"Name":"web","Namespace":"shop","Revision":4,"Service":"Helm"},true,"37",2,""]`)
	var hooks []string
	for _, hook := range rendered.Hooks {
		hooks = append(hooks, fmt.Sprint(hook.GetName(), hook.Events, hook.Weight, hook.DeletePolicies))
	}
	equal(t, hooks, []string{"c[post-delete] -5 [hook-succeeded]", "a[test] 0 [before-hook-creation]", "b[pre-install pre-upgrade] 0 [before-hook-creation]"})
	says(t, strings.Join(rendered.Warnings, "\n"), `"crd-install"`, ".helmignore:2", `"name" is repeated`)
	release := rendered.Release
	equal(t, []any{release.Notes, release.Values, len(release.Hooks), release.Hooks[0].Path}, []any{"Hello, web", map[string]any{"a": 1.0}, 3, "app/templates/hooks.yaml"})
	says(t, release.Manifest, "---\n# Source: app/templates/twice.yaml\napiVersion: v1\n", "!helm.sh/hook", "!CustomResourceDefinition")
}

// shelf serves chart archives by their exact reference.
type shelf map[bundle.ChartRef]string

func (s shelf) Fetch(_ context.Context, ref bundle.ChartRef) ([]byte, error) {
	if s[ref] == "" {
		return nil, errors.New("no such chart: " + fmt.Sprint(ref))
	}
	return []byte(s[ref]), nil
}

func packaged(t *testing.T, chart files) string {
	t.Helper()
	below := files{}
	for name, content := range chart {
		below["chart/"+name] = content
	}
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	archive := tar.NewWriter(zipped)
	equal(t, errors.Join(archive.AddFS(below.tree()), archive.Close(), zipped.Close()), nil)
	return data.String()
}

func subchart(name, version string) files {
	return files{
		"Chart.yaml": "apiVersion: v2\nname: " + name + "\nversion: " + version, "values.yaml": "exports: {data: {from: " + name + "}}",
		"templates/a.yaml": showing("{{ .Chart.Name }}", ".Values.global"),
	}
}

func TestDependencies(t *testing.T) {
	s := scene{
		files: files{
			"web/fleet.yaml": "helm: {chart: ../chart, values: {global: {g: 1}, optional: {enabled: false}, tags: {extra: false}}}",
			"chart/Chart.yaml": chartYAML + `dependencies:
- {name: vendored, version: 1.0.0, repository: "https://charts.example", import-values: [data]}
- {name: local, repository: "file://../local", alias: one}
- {name: local, repository: "file://../local", alias: two}
- {name: local, repository: "file://../local", alias: optional, condition: optional.enabled}
- {name: local, repository: "file://../local", alias: tagged, tags: [extra]}
- {name: locked, version: ^1, repository: "https://charts.example"}
- {name: pulled, version: 2.0.0, repository: "oci://charts.example/team"}`,
			"chart/Chart.lock":                "dependencies: [{name: locked, version: 1.2.0, repository: 'https://charts.example'}, {name: pulled, version: 2.0.0, repository: 'oci://charts.example/team'}]",
			"chart/charts/vendored-1.0.0.tgz": packaged(t, subchart("vendored", "1.0.0")),
			"chart/templates/a.yaml":          showing("app", ".Values.from"),
			"local/Chart.yaml":                subchart("local", "0.1.0")["Chart.yaml"], "local/templates/a.yaml": subchart("", "")["templates/a.yaml"],
		},
		env: bundle.Env{Charts: shelf{
			{Repo: "https://charts.example", Chart: "locked", Version: "1.2.0", BundleDir: "web"}: packaged(t, subchart("locked", "1.2.0")),
			{Repo: "oci://charts.example/team/pulled", Version: "2.0.0", BundleDir: "web"}:        packaged(t, subchart("pulled", "2.0.0")),
		}},
	}
	rendered := s.render(t)
	equal(t, names(rendered.Objects), "locked one pulled two vendored app")
	equal(t, rendered.Warnings, nil)
	equal(t, []string{rendered.Objects[1].File, field(t, rendered.Objects[1], "spec"), field(t, rendered.Objects[5], "spec")}, []string{"local/templates/a.yaml", `{"g":1}`, `"vendored"`})
}

func TestDownloadedChartThenKustomize(t *testing.T) {
	ref := bundle.ChartRef{Repo: "https://charts.example", Chart: "app", Version: "~1.0", BundleDir: "."}
	for _, resources := range []string{"[extra.yaml]", "[fleet-manifests.yaml, extra.yaml]"} {
		rendered := scene{
			files: files{
				"fleet.yaml":         "helm: {repo: 'https://charts.example', chart: app, version: ~1.0}",
				"kustomization.yaml": "namePrefix: my-\nresources: " + resources + "\n" + suffix, "extra.yaml": configMap("extra"), "stray.yaml": configMap("stray"),
			},
			env: bundle.Env{Charts: shelf{ref: packaged(t, files{"Chart.yaml": chartYAML, "templates/web.yaml": deployment("app:1")})}},
		}.render(t)
		equal(t, names(rendered.Objects), "my-web my-extra")
		equal(t, rendered.Objects[0].File, "app/templates/web.yaml")
		says(t, rendered.Release.Manifest, "image: app:1-alpine\n", "my-extra", "!plumbline")
	}
}

func TestTemplatesInARawBundle(t *testing.T) {
	s := scene{files: files{
		"fleet.yaml": "helm: {values: {name: b}}\nyaml: {overlays: [x]}", "a.yaml": configMap("'{{ a }}'"),
		"templates/_h.tpl": `{{ define "n" }}{{ .Values.name }}{{ end }}`, "templates/b.yaml": configMap(`{{ include "n" . }}`),
		"templates/c.yaml": configMap("c"), "overlays/x/templates/c_patch.yaml": `metadata: {name: 'c{{ .Values.name }}'}`,
	}}
	equal(t, names(s.render(t).Objects), "{{ a }} b cb")
	equal(t, s.deploy(t).Helm(), true)
	s.files[".fleetignore"] = "templates"
	equal(t, s.deploy(t).Helm(), false)
}

func TestLookupAsksTheCluster(t *testing.T) {
	s := scene{files: chartShowing(`list (dig "data" "region" "unknown" (lookup "v1" "ConfigMap" "default" "site")) (lookup "v1" "Secret" "default" "none")`)}
	equal(t, s.shown(t), `["unknown",{}]`)
	plane, err := controlplane.Start(t.Context(), controlplane.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer plane.Stop()
	_, err = plane.Kubectl(t.Context(), "create", "configmap", "site", "--namespace=default", "--from-literal=region=north")
	equal(t, err, nil)
	s.env.RESTConfig = plane.Config(controlplane.Agent)
	equal(t, s.shown(t), `["north",{}]`)
	for _, q := range [][4]string{
		{"v1", "ConfigMap", "default", "site"}, {"v1", "ConfigMap", "default", ""}, {"v1", "ConfigMap", "", "site"}, {"v1", "ConfigMap", "gone", ""},
		{"v1", "Namespace", "ignored", "default"}, {"apps/v1", "Deployment", "", ""}, {"apps/v1", "Scale", "default", "a"}, {"v1", "Nothing", "default", "a"},
	} {
		want, err := engine.NewLookupFunction(s.env.RESTConfig)(q[0], q[1], q[2], q[3])
		equal(t, err, nil)
		if q[3] == "" {
			delete(want, "metadata") // A list's version moves with every write to the cluster.
		}
		call := fmt.Sprintf("lookup %q %q %q %q", q[0], q[1], q[2], q[3])
		var got map[string]any
		equal(t, kjson.Unmarshal([]byte(scene{files: chartShowing(call), env: s.env}.shown(t)), &got), nil)
		if q[3] == "" {
			delete(got, "metadata")
		}
		equal(t, got, want)
	}
	scene{files: chartShowing(`lookup "x.example/v1" "Widget" "" ""`), env: s.env}.fails(t, "cannot read the API x.example/v1")
	s.env.RESTConfig.Impersonate.UserName = "nobody"
	s.fails(t, "templates/a.yaml:4", "forbidden")
}
