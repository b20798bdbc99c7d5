package cli_test

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

const prod = "- name: prod\n  clusterSelector: {matchLabels: {env: prod}}\n"

// TestLintFindings requires exactly the listed lines, in order. In each, " … " stands for any text.
func TestLintFindings(t *testing.T) {
	rules := func(entries string) tree {
		return tree{"fleet.yaml": "diff:\n  comparePatches:\n" + entries, "a.yaml": configMap("a") + "data: {k: v}"}
	}
	chart := func(options, template string) tree {
		return tree{"fleet.yaml": options, "Chart.yaml": chartYAML, "templates/a.yaml": configMap("a") + template}
	}
	for name, c := range map[string]struct {
		files tree
		flags string
		want  []string
	}{
		"clean":          {files: tree{"a.yaml": configMap("a")}},
		"no bundle":      {files: tree{"README.md": ""}, want: []string{".: error: there is no bundle"}},
		"empty":          {files: tree{"fleet.yaml": ""}, want: []string{"fleet.yaml: warning: the bundle renders no objects"}},
		"unknown key":    {files: tree{"fleet.yaml": "\npaussed: true", "a.yaml": configMap("a")}, want: []string{"fleet.yaml:2: warning: unknown key paussed; did you mean paused?"}},
		"broken options": {files: tree{"my app/fleet.yaml": "\npaused: 3"}, want: []string{"my app/fleet.yaml:2: error: paused must be"}},
		"broken template, once": {
			files: chart("targetCustomizations:\n"+prod, "{{ fail \"no\" }}"), want: []string{"templates/a.yaml:5: error: execution error … no"},
		},
		"broken overlay": {
			files: tree{"fleet.yaml": "targetCustomizations:\n" + prod + "  yaml: {overlays: [prod]}", "a.yaml": configMap("a"), "overlays/prod/a_patch.yaml": "a: b\na: c"},
			want:  []string{"overlays/prod/a_patch.yaml:2: error: … [with targetCustomizations[0] (prod)]"},
		},
		"hidden customization": {
			files: tree{"fleet.yaml": "targetCustomizations:\n- clusterSelector: {}\n" + prod + "  kustomize: {dir: gone}", "a.yaml": configMap("a")},
			want:  []string{"fleet.yaml:3: warning: targetCustomizations[1] (prod) is never used", "fleet.yaml:5: error: … gone"},
		},
		"all matches, by expression": {
			files: chart(`targetCustomizationMode: AllMatches
targetCustomizations:
- {clusterSelector: {}, helm: {values: {a: a}}}
- clusterSelector: {matchExpressions: [{key: env, operator: In, values: [prod]}, {key: zone, operator: Exists}]}
  helm: {values: {b: '${ .ClusterLabels.env } ${ .ClusterLabels.zone }'}}`, `{{ if .Values.b }}{{ cat .Values.a .Values.b | fail }}{{ end }}`),
			want: []string{"templates/a.yaml:5: error: … a prod example [with targetCustomizations[1]]"},
		},
		"two rules for one object": {
			files: tree{"a.yaml": configMap("a"), "fleet.yaml": "targetCustomizations:\n" + prod + "  diff:\n    comparePatches:\n    - {managers: [a]}\n    - {managers: [b]}"},
			want:  []string{"fleet.yaml:6: note: … managers", "fleet.yaml:7: note: … managers", "fleet.yaml:7: note: … only the first"},
		},
		"only for some clusters": {
			files: tree{"fleet.yaml": "overrideTargets: [{clusterGroup: edge}]", "a.yaml": "apiVersion: v1"},
			want:  []string{"a.yaml:1: error: … [with overrideTargets[0]]"},
		},
		"only customizations work": {
			files: chart("targetCustomizations:\n"+prod+"  helm: {values: {a: b}}", `# {{ required "a" .Values.a }}`),
			want:  []string{"templates/a.yaml:5: warning: … no customization is written for]"},
		},
		"and the cluster is real": {
			files: chart("targetCustomizations:\n"+prod+"  helm: {values: {a: b}}", `# {{ required "a" .Values.a }}`), flags: "--cluster-label env=dev",
			want: []string{"templates/a.yaml:5: error: "},
		},
		"unknown label":  {files: chart("helm: {values: {a: '${ .ClusterLabels.zone }'}}", ""), want: []string{"fleet.yaml:1: warning: … describe a cluster"}},
		"missing label":  {files: chart("helm: {values: {a: '${ .ClusterLabels.zone }'}}", ""), flags: "--cluster-label a=b", want: []string{"fleet.yaml:1: error: "}},
		"misspelt field": {files: chart("helm: {values: {a: '${ .ClusterNmae }'}}", ""), want: []string{"fleet.yaml:1: error: "}},
		"valuesFrom":     {files: chart("helm: {valuesFrom: [{secretKeyRef: {name: s}}]}", ""), want: []string{"fleet.yaml:1: note: … Secret default/s is not read"}},
		"needs valuesFrom": {
			files: chart("helm: {valuesFrom: [{secretKeyRef: {name: s}}]}", `{{ required "a" .Values.a }}`), want: []string{"templates/a.yaml:5: warning: … valuesFrom was not read"},
		},
		"broken beside valuesFrom": {files: chart("helm: {valuesFrom: [{secretKeyRef: {name: s}}]}", "{{ end }}"), want: []string{"templates/a.yaml:5: error: parse error"}},

		"two claims": {
			files: tree{"a/fleet.yaml": "", "a/a.yaml": configMap("x"), "b/fleet.yaml": "", "b/b.yaml": "\n" + configMap("x")},
			want:  []string{"b/b.yaml:2: error: ConfigMap default/x is in the bundle shop-b, and also in shop-a at a/a.yaml:1"},
		},
		"two claims in prod": {
			files: tree{"a/fleet.yaml": "namespace: p", "a/a.yaml": configMap("x"), "b/fleet.yaml": "targetCustomizations:\n" + prod + "  namespace: p", "b/b.yaml": configMap("x")},
			want:  []string{"b/b.yaml:1: error: ConfigMap p/x … with env=prod]"},
		},
		"claims on different clusters": {files: tree{
			"a/fleet.yaml": "overrideTargets: [{clusterName: a}]", "a/a.yaml": configMap("x"), "b/fleet.yaml": "overrideTargets: [{clusterName: b}]", "b/b.yaml": configMap("x"),
		}},
		"dependencies": {
			files: tree{
				"api/fleet.yaml": "labels: {role: api}\ndependsOn:\n- name: shop-web\n- name: shop-wbe", "api/a.yaml": configMap("a"),
				"web/fleet.yaml": "dependsOn: [{selector: {matchLabels: {role: api}}}]", "web/a.yaml": configMap("b"),
			},
			want: []string{"api/fleet.yaml: … error: … shop-api -> shop-web -> shop-api", "api/fleet.yaml:4: warning: … did you mean shop-web?", "web/fleet.yaml:1: error: dependsOn forms a cycle"},
		},

		"rule without object": {files: rules("  - {kind: Secret, jsonPointers: [/data]}"), want: []string{"fleet.yaml:3: warning: diff.comparePatches[0] matches no object"}},
		"rule without path":   {files: rules("  - {kind: ConfigMap, jsonPointers: [/dta]}"), want: []string{"fleet.yaml:3: warning: … /dta in git"}},
		"rule for prod alone": {files: tree{
			"fleet.yaml": "diff: {comparePatches: [{kind: ConfigMap, name: b, operations: [], managers: [m]}]}\ntargetCustomizations:\n" + prod + "  yaml: {overlays: [prod]}",
			"a.yaml":     configMap("a"), "overlays/prod/b.yaml": configMap("b"),
		}, want: []string{"fleet.yaml:1: note: … Fleet does not know managers"}},
		"rule without namespace": {
			files: rules("  - {apiVersion: v1, kind: ConfigMap, name: a, operations: [{op: remove, path: /data}, {op: remove, path: /binaryData}]}\ncorrectDrift: {enabled: true}"),
			want: []string{
				"fleet.yaml:3: note: … survive an upgrade and correctDrift", "fleet.yaml:3: note: … ConfigMap default/a; … operations, because of the namespace",
				"fleet.yaml:3: note: … where /binaryData is absent", "fleet.yaml:3: warning: … /binaryData in git",
			},
		},
		"rule as in Fleet": {
			files: rules("  - {apiVersion: v1, kind: ConfigMap, namespace: default, name: a, operations: [{op: remove, path: /data}]}"),
			want:  []string{"fleet.yaml:3: note: … survive an upgrade, unless"},
		},
		"pointers and ignore": {
			files: rules("  - {jsonPointers: [/data/*]}\n  - {kind: ConfigMap, operations: [{op: ignore}]}"),
			want: []string{
				"fleet.yaml:3: note: … does not know *", "fleet.yaml:3: note: … survive", "fleet.yaml:3: note: … jsonPointers, because of the kind",
				"fleet.yaml:4: note: … hides changes", "fleet.yaml:4: note: … because of the apiVersion and the namespace",
			},
		},

		"options that differ": {
			files: tree{"a.yaml": configMap("a"), "fleet.yaml": "paused: true\nforceSyncGeneration: 1\ntargetCustomizations:\n" + prod + "  namespaceLabels: {a: b}\n  serviceAccount: s"},
			want: []string{
				"fleet.yaml:1: note: paused", "fleet.yaml:2: note: forceSyncGeneration", "fleet.yaml:6: note: … only on clusters that match",
				"fleet.yaml:6: note: … keeps its other keys", "fleet.yaml:7: note: … serviceAccount",
			},
		},
		"files that differ": {
			files: tree{
				"mkdocs.yml": "site_name: a", "shared/l.txt": configMap("l"), "app/fleet.yaml": "yaml: {overlays: [x]}", "app/.fleetignore": "# a/b\n*.md\nold/*\ntmp/",
				"app/a.yaml": configMap("a") + "---\n" + configMap("b"), "app/overlays/x/a_patch.yaml": "data: {a: b}", "app/l.yaml": "-> ../shared/l.txt",
			},
			want: []string{"app/.fleetignore:4: note: ", "app/l.yaml: note: the link", "app/overlays/x/a_patch.yaml: note: all documents", "mkdocs.yml: note: "},
		},
		"folders that differ": {
			files: tree{".a/a.json": `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`}, flags: "--path .a",
			want: []string{".a: note: this folder of JSON", ".a: note: this hidden folder"},
		},
		"kustomize differs": {
			files: tree{
				"base/kustomization.yaml": "resources: []", "app/fleet.yaml": "", "app/.a.yaml": configMap("a"),
				"app/kustomization.yaml": "resources: [../base, .a.yaml]\nimages: [{name: a, tagSuffix: -x}]",
			},
			want: []string{"app/.a.yaml: note: this hidden", "app/kustomization.yaml:2: note: tagSuffix", "base/kustomization.yaml: note: … outside its folder"},
		},
		"charts differ": {
			files: tree{
				"a/fleet.yaml": "helm:\n  chart: ../b\n  releaseName: a", "b/fleet.yaml": "helm:\n  valuesFiles:\n  - env/values.yaml",
				"b/Chart.yaml": chartYAML, "b/.helmignore": "*.md", "b/values.yaml": "", "b/env/values.yaml": "a: ${ .ClusterName }", "b/templates/a.yaml": configMap("{{ .Release.Name }}"),
			},
			want: []string{
				"a/fleet.yaml:2: note: helm.chart", "b/.helmignore: note: ", "b/fleet.yaml: … note: helm: … no labels",
				"b/fleet.yaml: … note: helm.valuesFiles: ", "b/fleet.yaml:3: note: … b/values.yaml stays",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			status, strictStatus, wanted := 0, 0, strings.Join(c.want, "\n")
			if strings.Contains(wanted, " error: ") {
				status, strictStatus = 1, 1
			} else if strings.Contains(wanted, " warning: ") {
				strictStatus = 1
			}
			args := append([]string{"lint", c.files.write(t)}, strings.Fields(c.flags)...)
			offline(t, strictStatus, append(args, "--strict")...)
			stdout, _ := offline(t, status, args...)
			pattern := "^"
			for _, line := range c.want {
				pattern += strings.ReplaceAll(regexp.QuoteMeta(line), " … ", ".*") + ".*\n"
			}
			if !regexp.MustCompile(pattern + `\d+ errors?, \d+ warnings?, \d+ notes?\n$`).MatchString(stdout) {
				t.Errorf("got\n%swant\n%s", stdout, wanted)
			}
		})
	}
}

func TestLintPrintsJSONForTheCurrentFolder(t *testing.T) {
	t.Chdir(tree{"fleet.yaml": "\npaussed: true", "a.yaml": configMap("a")}.write(t))
	stdout, _ := offline(t, 0, "lint", "-o", "json")
	var got any
	if err := json.Unmarshal([]byte(stdout), &got); err != nil {
		t.Fatal(err)
	}
	want := map[string]any{"errors": 0.0, "warnings": 1.0, "notes": 0.0, "findings": []any{
		map[string]any{"severity": "warning", "file": "fleet.yaml", "line": 2.0, "message": "unknown key paussed; did you mean paused?"},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %s", stdout)
	}
}

func TestLintKeepsEachFindingOnOneLineOfPlainText(t *testing.T) {
	stdout, _ := offline(t, 0, "lint", tree{"fleet.yaml": `"a\e[2J\nb": 1`, "a.yaml": configMap("a")}.write(t))
	mentions(t, stdout, `unknown key a\x1b[2J\nb`)
}
