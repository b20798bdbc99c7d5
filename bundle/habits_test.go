package bundle_test

import (
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
)

func warnings(r *bundle.Rendered) string { return strings.Join(r.Warnings, "\n") }

// The expected values are those of "kubectl kustomize".
func TestKustomizeReadsWordsAndAnnotationsAsText(t *testing.T) {
	const widget = "apiVersion: x.example/v1\nkind: Widget\nmetadata:\n  name: w\n"
	rendered := scene{files: files{
		"kustomization.yaml": "resources: [a.yaml]\npatches:\n- path: p.yaml\n- {target: {kind: Widget}, patch: '[{op: add, path: /spec/json, value: true}]'}\n" +
			"- {target: {kind: Widget}, patch: '- {op: add, path: /spec/yaml, value: on}'}",
		"a.yaml": widget + "  annotations: {scrape: true, size: &n 3}\nspec: {mode: off, y: *n, real: True}",
		"p.yaml": widget + "  annotations: {version: 1.10}\nspec: {patched: on}",
	}}.render(t)
	equal(t, field(t, rendered.Objects[0], "metadata.annotations"), `{"scrape":"true","size":"3","version":"1.10"}`)
	equal(t, field(t, rendered.Objects[0], "spec"), `{"json":true,"mode":"off","patched":"on","real":true,"y":3,"yaml":true}`)
	says(t, warnings(rendered), "a.yaml:5: metadata.annotations.scrape must be a string", "a.yaml:6: an unquoted yes")
}

func TestRepeatedKeysThatHaveOneMeaning(t *testing.T) {
	s := scene{files: chartShowing(".Values").with(files{
		"fleet.yaml": "helm:\n  valuesFiles: [v.yaml]\n  values:\n    a: 1\n    a: 2",
		"v.yaml":     "b: 1\nb: 2",
	})}
	equal(t, s.shown(t), `{"a":2,"b":2}`)
	says(t, strings.Join(s.scan(t).Bundles[0].Warnings, "\n"), `fleet.yaml:5: the key "a" is repeated`)
	says(t, warnings(s.render(t)), `v.yaml:2: the key "b" is repeated`)
	equal(t, s.render(t).Unread, nil)
	scene{files: files{"fleet.yaml": "helm:\n  values: {}\n  values: {a: 1}"}}.fails(t, `fleet.yaml:3: the key "values" is repeated`)

	says(t, warnings(scene{files: files{"a.yaml": configMap("a") + "  name: a"}}.render(t)), "a.yaml:5", "with the same value")
	scene{files: files{"a.yaml": configMap("a") + configMap("b")}}.fails(t, "a.yaml:5", `put "---"`)
}

func TestAnExactCopyIsDeployedOnce(t *testing.T) {
	chart := files{"Chart.yaml": chartYAML, "templates/a.yaml": configMap("a"), "templates/b.yaml": configMap("a")}
	for _, f := range []files{{"a.yaml": configMap("a"), "b.yaml": configMap("a")}, chart, chart.with(files{"kustomization.yaml": ""})} {
		rendered := scene{files: f}.render(t)
		equal(t, names(rendered.Objects), "a")
		says(t, warnings(rendered), "b.yaml", "also defined at", "a.yaml")
	}
	scene{files: chart.with(files{"templates/b.yaml": configMap("a") + "data: {a: b}"})}.fails(t, "also defined at")
}

func TestSloppyChartOutput(t *testing.T) {
	const hook = "  annotations: {helm.sh/hook: %s}\ndata: {port: 80}"
	chart := files{
		"Chart.yaml":       chartYAML,
		"templates/a.yaml": configMap("a") + "  labels: {version: 1.10}\n  annotations: {scrape: true}",
		"templates/b.yaml": configMap("b") + "  annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: -5}",
		"templates/c.yaml": configMap("c") + strings.Replace(hook, "%s", "test", 1),
	}
	rendered := scene{files: chart}.render(t)
	equal(t, field(t, rendered.Objects[0], "metadata"), `{"annotations":{"scrape":"true"},"labels":{"version":"1.10"},"name":"a"}`)
	equal(t, []int{len(rendered.Hooks), rendered.Hooks[0].Weight}, []int{1, -5})
	says(t, warnings(rendered), "metadata.labels.version must be a string", "templates/c.yaml: line 6")
	scene{files: chart.with(files{"templates/c.yaml": configMap("c") + strings.Replace(hook, "%s", "'test, post-install'", 1)})}.fails(t, "data.port")
}

func TestASubchartsOwnDependencies(t *testing.T) {
	s := scene{files: files{
		"web/fleet.yaml": "", "web/Chart.yaml": chartYAML,
		"web/charts/mid/Chart.yaml": "apiVersion: v2\nname: mid\nversion: 1.0.0\ndependencies: [{name: leaf, version: 1.0.0, repository: 'file://../../../leaf'}]",
		"leaf/Chart.yaml":           "apiVersion: v2\nname: leaf\nversion: 1.0.0", "leaf/templates/a.yaml": configMap("leaf"),
	}}
	equal(t, names(s.render(t).Objects), "leaf")
	before, err := s.deploy(t).Inputs(t.Context(), s.env)
	equal(t, err, nil)
	s.files["leaf/templates/a.yaml"] = configMap("changed")
	after, err := s.deploy(t).Inputs(t.Context(), s.env)
	equal(t, err, nil)
	equal(t, before == after, false)
	s.files["web/fleet.yaml"] = "helm: {disableDependencyUpdate: true}"
	equal(t, names(s.render(t).Objects), "")
}

func TestAnIgnoredFileDoesNotChooseTheRenderer(t *testing.T) {
	both := files{"Chart.yaml": chartYAML, "templates/a.yaml": configMap("a"), "b.yaml": configMap("b"), "kustomization.yaml": "namePrefix: k-"}
	equal(t, names(scene{files: both.with(files{".fleetignore": "kustomization.yaml"})}.render(t).Objects), "a")
	both[".fleetignore"] = "kustomization.yaml\nChart.yaml"
	equal(t, names(scene{files: both}.render(t).Objects), "b a")
	equal(t, names(scene{files: both.with(files{"fleet.yaml": "helm: {chart: .}\nkustomize: {dir: .}"})}.render(t).Objects), "k-a")
	equal(t, len(scene{files: files{".fleetignore": "kustomization.yaml", "kustomization.yaml": "resources: [a]", "a/fleet.yaml": ""}}.scan(t).Bundles), 1)
}

func TestAnotherToolsAPIVersionIsNoManifest(t *testing.T) {
	equal(t, names(scene{files: files{"a.yaml": configMap("a"), "datasources.yaml": "apiVersion: 1\ndatasources: []"}}.render(t).Objects), "a")
}
