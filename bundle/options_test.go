package bundle_test

import (
	"encoding/json"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/rule"
)

func TestFaultsInFleetYAMLHaveALine(t *testing.T) {
	for text, want := range map[string]string{
		"namespace: a\nnamespace: b":                   `2: the key "namespace" is repeated`,
		"Namespace: a\nnamespace: b":                   "2: the key",
		"\nnamespace: My_Shop":                         `2: namespace: "My_Shop" is not valid`,
		"helm:\n  version: 1.10":                       `2: helm.version must be a string, and YAML reads an unquoted 1.10 as 1.1; write "1.10"`,
		"labels:\n  live: yes":                         "2: labels.live must be a string",
		"helm:\n  force: 'true'":                       "2: helm.force must be true or false",
		"yaml:\n  overlays: prod":                      "2: yaml.overlays must be a list",
		"- a":                                          "1: the document must be a mapping",
		"name: a\n---\npaused: true":                   "3: a second document",
		"dependsOn:\n- acceptedStates: [Ready]":        "2: dependsOn[0]: needs a name or a selector",
		"dependsOn:\n- name: a\n  acceptedStates: [x]": `3: dependsOn[0].acceptedStates[0]: "x" is not one of Ready`,
		"targetCustomizationMode: all":                 "1: targetCustomizationMode",
		"rolloutStrategy: {maxUnavailable: half}":      "1: rolloutStrategy.maxUnavailable",
		"helm:\n  valuesFrom:\n  - {}":                 "3: helm.valuesFrom[0]: needs",
		"kustomize:\n  dir: gone":                      "2: kustomize.dir: gone: file does not exist",
		"helm:\n  chart: gone":                         "2: helm.chart: gone: file does not exist",
		"helm:\n  chart: ../up":                        "2: helm.chart: the path leads outside the repository",
		"yaml:\n  overlays:\n  - gone":                 "3: yaml.overlays[0]: overlays/gone",
		"targets:\n- clusterSelector: {matchExpressions: [{key: a, operator: Is}]}":                  "2: targets[0].clusterSelector",
		"diff:\n  comparePatches:\n  - operations:\n    - {op: ignore}\n    - {op: remove, path: a}": "5: diff.comparePatches[0].operations[1]",
	} {
		t.Run(text, func(t *testing.T) { scene{files: files{"fleet.yaml": text}}.fails(t, "fleet.yaml:"+want) })
	}
}

func TestKeysThatDoNothingAreWarnings(t *testing.T) {
	b := scene{files: files{"fleet.yml": "", "fleet.yaml": `DEFAULTnamespace: shop
namepsace: a
releaseName: b
helm:
  dependsOn: []
imageScans: [{image: a}]
downstreamResources: [{kind: Secret, name: a}]
targetCustomizations:
- deleteNamespace: true
- {clusterSelector: {}, namepsace: a}
`}}.scan(t).Bundles[0]
	equal(t, b.Err, nil)
	says(t, strings.Join(b.Warnings, "\n"), "!DEFAULT",
		"fleet.yaml:2: unknown key namepsace; did you mean namespace?",
		"fleet.yaml:3: unknown key releaseName; did you mean helm.releaseName?",
		"fleet.yaml:5: unknown key helm.dependsOn; dependsOn belongs at the top level",
		"fleet.yaml:6: imageScans: not supported", "!downstreamResources",
		"fleet.yaml:9: targetCustomizations[0]: matches no cluster", "fleet.yaml:9: targetCustomizations[0].deleteNamespace: has no effect",
		"fleet.yaml:10: unknown key targetCustomizations[1].namepsace", "fleet.yml: not read")
}

func TestUnknownKeyThatChoosesClustersIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		"targetCustomizations: [{clusterSelector: {env: dev}}]":                                "clusterSelector.env; a selector's labels belong under matchLabels",
		"targetCustomizations: [{CLUSTERSELECTOR: {matchLabel: {env: dev}}}]":                  "did you mean matchLabels?",
		"targetCustomizations: [{clusterSelector: null, matchLabels: {env: dev}}]":             "targetCustomizations[0].matchLabels",
		"targetCustomizations: [{clusterGroup: a, clusterSelecter: {}}]":                       "did you mean clusterSelector?",
		"targetCustomizations: [{clusterName: a, doNotDelpoy: true}]":                          "did you mean doNotDeploy?",
		"targetCustomization: [{clusterName: a}]":                                              "did you mean targetCustomizations?",
		"targets: [{clusterGroupSelector: {matchLabels: {a: b}, env: dev}}]":                   "clusterGroupSelector.env",
		"targets: [{clusterSelector: {matchExpressions: [{key: a, operator: Exists, x: 1}]}}]": "matchExpressions[0].x",
		"targetCustomizations: [{name: a, cluster: a}]":                                        "targetCustomizations[0].cluster",
		"targets: [{clusterGroup: a, selector: {matchLabels: {env: dev}}}]":                    "targets[0].selector",
		"rolloutStrategie: {maxUnavailable: 1}":                                                "did you mean rolloutStrategy?",
		"partitions: [{clusterName: a}]":                                                       "did you mean rolloutStrategy.partitions?",
		"overrideTargets: [{cluster: a}]":                                                      "overrideTargets[0].cluster",
		"overrideTarget: [{clusterName: a}]":                                                   "did you mean overrideTargets?",
		"rolloutStrategy: {partitions: [{clusterSelector: {env: canary}}]}":                    "partitions[0].clusterSelector.env",
		"rolloutStrategy: {maxUnavailible: 1}":                                                 "did you mean maxUnavailable?",
		"rolloutStrategy: {canaries: [{clusterName: a}]}":                                      "rolloutStrategy.canaries",
		"helm: {targetCustomizations: [{clusterName: a, doNotDeploy: true}]}":                  "targetCustomizations belongs at the top level",
		"targetCustomizations: [{clusterName: a, helm: {doNotDeploy: true}}]":                  "targetCustomizations[0].helm.doNotDeploy",
		"targetCustomizations: [{clusterName: a, rolloutStrategy: {maxUnavailable: 1}}]":       "rolloutStrategy belongs at the top level",
		"clusterSelector: {matchLabels: {env: dev}}":                                           "clusterSelector",
		"targetCustomizations: [{clusterSelector: {matchLabels: }, env: dev}]":                 "targetCustomizations[0].env",
		"targetCustomizations: [{clusterSelector: , env: dev}]":                                "targetCustomizations[0].env",
		"dependsOn: [{selector: {app: db}}]":                                                   "dependsOn[0].selector.app",
	} {
		t.Run(text, func(t *testing.T) {
			scene{files: files{"fleet.yaml": text}}.fails(t, "fleet.yaml:1: unknown key", want)
		})
	}
}

const customized = `
defaultNamespace: base
serviceAccount: base
labels: {tier: web}
namespaceLabels: {a: base}
keepResources: true
correctDrift: {enabled: true, force: true}
helm: {timeoutSeconds: 60, atomic: true}
diff:
  comparePatches:
  - {kind: Secret, jsonPointers: [/data]}
  - {kind: Service, jsonPointers: [/spec]}
targetCustomizations:
- clusterName: elsewhere
  namespaceLabels: {b: elsewhere}
  doNotDeploy: true
- clusterSelector: {matchLabels: {env: prod}}
  namespace: prod
  namespaceLabels: {c: prod}
  keepResources: false
  correctDrift: {enabled: true}
  helm: {timeoutSeconds: -1, force: true}
  diff: {comparePatches: [{kind: Secret, jsonPointers: [/type]}]}
- clusterSelector: {}
  serviceAccount: any
  forceSyncGeneration: 2
  helm: {releaseName: any}
`

func TestCustomizationsMergeOverTheTopLevel(t *testing.T) {
	s := scene{files: files{"fleet.yaml": customized}, cluster: bundle.Cluster{Labels: map[string]string{"env": "prod"}}}
	want := bundle.Options{
		Labels: map[string]string{"tier": "web"}, ReleaseName: "shop", Namespace: "prod", ForceNamespace: true, CreateNamespace: true,
		NamespaceLabels: map[string]string{"a": "base", "c": "prod"}, ServiceAccount: "base", KeepResources: true,
		CorrectDrift: bundle.CorrectDrift{Enabled: true}, Force: true, Atomic: true, MaxHistory: 2,
		ComparePatches: []rule.Spec{{Kind: "Service", JSONPointers: []string{"/spec"}}, {Kind: "Secret", JSONPointers: []string{"/type"}}},
	}
	equal(t, s.deploy(t).Options, want)

	s.files["fleet.yaml"] += "targetCustomizationMode: AllMatches"
	want.ServiceAccount, want.ReleaseName, want.ForceSyncGeneration = "any", "any", 2
	equal(t, s.deploy(t).Options, want)

	s.repo = bundle.Repo{TargetNamespace: "tenant", ServiceAccount: "tenant", Paused: true, ForceSyncGeneration: 5, Labels: map[string]string{"tier": "db", "team": "a"}}
	want.Namespace, want.ServiceAccount, want.Paused, want.ForceSyncGeneration, want.Labels["team"] = "tenant", "tenant", true, 7, "a"
	equal(t, s.deploy(t).Options, want)

	data, err := json.Marshal(want)
	var stored bundle.Options
	equal(t, err, nil)
	equal(t, json.Unmarshal(data, &stored), nil)
	equal(t, stored, want)
}

func TestExclusion(t *testing.T) {
	for name, want := range map[string]bool{"elsewhere": true, "here": false, "third": true} {
		fleet := customized + "overrideTargets: [{clusterName: here}, {clusterName: elsewhere}]"
		d := scene{files: files{"fleet.yaml": fleet}, cluster: bundle.Cluster{Name: name}}.deploy(t)
		_, err := d.Render(t.Context(), bundle.Env{})
		equal(t, []bool{d.Excluded, err != nil}, []bool{want, want})
	}
}

func TestTargets(t *testing.T) {
	eu := &metav1.LabelSelector{MatchLabels: map[string]string{"region": "eu"}}
	grouped := bundle.Cluster{
		Name: "c-1", Labels: map[string]string{"management.cattle.io/cluster-display-name": "paris", "region": "eu"},
		Groups: []bundle.Group{{Name: "edge"}, {Name: "europe", Labels: eu.MatchLabels}},
	}
	for _, c := range []struct {
		target        bundle.Target
		grouped, bare bool
	}{
		{bundle.Target{Name: "c-1"}, false, false},
		{bundle.Target{ClusterName: "c-1"}, true, false},
		{bundle.Target{ClusterName: "paris", ClusterSelector: eu}, true, false},
		{bundle.Target{ClusterName: "rome", ClusterSelector: eu}, false, false},
		{bundle.Target{ClusterSelector: &metav1.LabelSelector{}}, true, true},
		{bundle.Target{ClusterGroupSelector: &metav1.LabelSelector{}}, true, true},
		{bundle.Target{ClusterGroup: "europe", ClusterGroupSelector: eu}, true, false},
		{bundle.Target{ClusterGroup: "edge", ClusterGroupSelector: eu}, false, false},
	} {
		if c.target.Match(grouped).Yes() != c.grouped || c.target.Match(bundle.Cluster{}).Yes() != c.bare {
			t.Errorf("%+v: want %v for the grouped cluster and %v for the bare one", c.target, c.grouped, c.bare)
		}
	}
}

func FuzzFleetYAML(f *testing.F) {
	for _, seed := range []string{customized, "", "a: &a [*a]", "helm: {<<: &a {chart: .}, values: *a}", `{"dependsOn": [null]}`, "rolloutStrategy: {partitions: [{maxUnavailable: 1}]}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := scene{files: files{"a/fleet.yaml": text}}.tryDeploy(t)
		if err != nil {
			says(t, err.Error(), "a/fleet.yaml")
		} else if _, err := json.Marshal(d.Options); err != nil || d.Options.Namespace == "" || d.Options.ReleaseName == "" {
			t.Errorf("options %+v, error %v", d.Options, err)
		}
	})
}
