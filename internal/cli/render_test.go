package cli_test

import (
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
)

func namesIn(t *testing.T, stream string) string {
	t.Helper()
	var names []string
	for _, object := range objectsIn(t, stream) {
		names = append(names, object.GetNamespace()+"/"+object.GetName())
	}
	return strings.Join(names, " ")
}

func TestRenderPrintsWhatAClusterWouldGet(t *testing.T) {
	hook := func(name, event string) string {
		return configMap(name) + "  annotations: {helm.sh/hook: " + event + "}\n"
	}
	dir := tree{
		"crds/fleet.yaml":      "defaultNamspace: x",
		"crds/crd.yaml":        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: crd}, spec: {group: x.example, scope: Cluster, names: {kind: Zone}}}",
		"off/fleet.yaml":       "targetCustomizations: [{clusterSelector: {}, doNotDeploy: true}]",
		"off/a.yaml":           configMap("never"),
		"web/fleet.yaml":       "defaultNamespace: dev\ntargetCustomizations: [{clusterSelector: {matchLabels: {env: prod}}, defaultNamespace: prod}]",
		"web/Chart.yaml":       chartYAML,
		"web/templates/a.yaml": hook("migrate", "pre-install") + "---\n" + hook("probe", "test"),
		"web/templates/b.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: '{{ .Release.Name }}'}, stringData: {password: hunter2}}",
		"web/templates/c.yaml": "{apiVersion: x.example/v1, kind: Zone, metadata: {name: zone}}",
	}.write(t)

	stdout, stderr := offline(t, 0, "render", dir, "--cluster-label", "env=prod")
	if got, want := namesIn(t, stdout), "/crd prod/shop-web /zone prod/migrate"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	mentions(t, stdout, "password: hunter2", "!warning")
	mentions(t, stderr, "warning: crds/fleet.yaml:1: unknown key defaultNamspace; did you mean defaultNamespace?", "shop-off is not deployed")

	stdout, _ = offline(t, 0, "render", dir, "--name", "store", "--path", "web")
	mentions(t, namesIn(t, stdout), "dev/store-web", "!crd")
}

func TestRenderedTextReadsBackTheSame(t *testing.T) {
	source := configMap("a") + `  namespace: x
data: {"y": "yes", "1": "0644", c: "2024-01-02", d: "\e[2J\x7f", e: "\n two\n\tlines \n\n", f: "1:20", g: "null", h: "1e3", i: ""}`
	stdout, _ := offline(t, 0, "render", tree{"a.yaml": source}.write(t))
	if got, want := objectsIn(t, stdout), objectsIn(t, source); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got[0], want[0])
	}
	mentions(t, stdout, "!\x1b")
}

func TestRenderDescribesTheClusterToTargetsTemplatesAndCharts(t *testing.T) {
	dir := tree{
		"fleet.yaml": `helm: {values: {a: "${ .ClusterName } ${ .ClusterNamespace } ${ .ClusterAnnotations.owner } ${ .ClusterValues.db.size }"}}
targetCustomizations: [{clusterGroup: edge, clusterGroupSelector: {matchLabels: {tier: gold}}, helm: {values: {b: grouped}}}]`,
		"Chart.yaml": chartYAML,
		"templates/a.yaml": configMap("a") + `data:
  a: {{ .Values.a }} {{ .Values.b }}
  b: {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "x.example/v1" }} {{ .Capabilities.APIVersions.Has "apps/v1" }}`,
	}.write(t)
	values := filepath.Join(tree{"good": "db: {size: 3}", "list": "[a]"}.write(t), "good")
	stdout, _ := offline(t, 0, "render", dir, "--cluster-name", "c1", "--cluster-namespace", "east", "--cluster-annotation", "owner=ops", "--cluster-values-file", values,
		"--cluster-group", "edge", "--cluster-group-label", "edge:tier=gold", "--kube-version", "1.31.0", "--api-versions", "x.example/v1")
	mentions(t, stdout, "a: c1 east ops 3 grouped", "b: 31 true true")

	for flag, value := range map[string]string{
		"--cluster-label": "env", "--cluster-group-label": "tier=gold", "--kube-version": "new", "--cluster-values-file": filepath.Join(values, "../list"),
	} {
		_, stderr := offline(t, 1, "render", dir, flag, value)
		mentions(t, stderr, flag+": ")
	}
}

func TestRenderPrintsNothingIfABundleFails(t *testing.T) {
	stdout, stderr := offline(t, 1, "render", tree{
		"a/fleet.yaml": "", "a/a.yaml": configMap("a"),
		"b/fleet.yaml": "", "b/b.yaml": configMap("b") + "kind: Secret",
		"c/fleet.yaml": "", "c/c.yaml": "-> ../../outside.yaml", "../outside.yaml": configMap("outside"),
	}.write(t))
	if stdout != "" {
		t.Errorf("printed %s", stdout)
	}
	mentions(t, stderr, "b/b.yaml:5: ", "c/c.yaml: the path leads outside the repository")

	_, stderr = offline(t, 1, "render", tree{"README.md": ""}.write(t))
	mentions(t, stderr, "there is no bundle")
}

func TestABundlesFolderThatNeedsItsNeighboursGetsAHint(t *testing.T) {
	dir := tree{
		".git/HEAD": "", "base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap("a"),
		"apps/prod/fleet.yaml": "", "apps/prod/kustomization.yaml": "{resources: [../../base], namespace: prod}",
	}.write(t)
	for _, command := range []string{"render", "lint"} {
		_, stderr := offline(t, 1, command, filepath.Join(dir, "apps/prod"))
		mentions(t, stderr, "name "+dir+", and add --path apps/prod")
	}
	if stdout, _ := offline(t, 0, "render", dir); namesIn(t, stdout) != "prod/a" {
		t.Errorf("got %s", stdout)
	}
}

func TestRenderAndLintDownloadChartsWithAPassword(t *testing.T) {
	server := charttest.NewRepository(t, charttest.Options{Username: "ci", Password: "hunter2"})
	server.Publish(charttest.Package(t, "app", "1.2.0", map[string]string{"templates/a.yaml": configMap("v{{ .Chart.Version }}")}))
	dir := tree{"fleet.yaml": "helm: {repo: '" + server.URL + "', chart: app, version: ^1}", ".password": "hunter2\n"}.write(t)
	login := []string{dir, "--helm-username", "ci", "--helm-password-file", filepath.Join(dir, ".password"), "--helm-repo-url-regex", regexp.QuoteMeta(server.URL)}

	stdout, _ := offline(t, 0, append([]string{"render"}, login...)...)
	mentions(t, stdout, "name: v1.2.0")
	offline(t, 0, append([]string{"lint", "--strict"}, login...)...)
	stdout, _ = offline(t, 1, "lint", dir)
	mentions(t, stdout, "fleet.yaml:1: error: helm: chart")
}
