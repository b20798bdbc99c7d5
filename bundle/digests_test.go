package bundle_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// Three digests are stored in clusters, and a new program compares them with its own:
//
//   - version, in a grant. If it changes, the hub rolls the bundle out again.
//   - inputs, in a record. If it changes, the agent renders again, runs the hooks and may draw new passwords.
//   - terms, in a record. If it changes, the agent tries again what helm.atomic has undone.
//
// So none may change for a repository that has not changed.

// option says which digests change when an option goes from one setting to another.
type option struct{ from, to, changes string }

// fleetOptions has a row for each key of fleet.yaml. A row also stands for the keys below its own.
var fleetOptions = map[string]option{
	"name":                     {to: "name: other", changes: "version inputs"},
	"labels":                   {to: "labels: {a: b}", changes: "version"},
	"paused":                   {to: "paused: true"},
	"defaultNamespace":         {to: "defaultNamespace: a", changes: "version inputs"},
	"namespace":                {to: "namespace: default", changes: "version inputs"},
	"createNamespace":          {to: "createNamespace: false", changes: "version"},
	"namespaceLabels":          {to: "namespaceLabels: {a: b}", changes: "version"},
	"namespaceAnnotations":     {to: "namespaceAnnotations: {a: b}", changes: "version"},
	"serviceAccount":           {to: "serviceAccount: a", changes: "version terms"},
	"forceSyncGeneration":      {to: "forceSyncGeneration: 1", changes: "version inputs"},
	"keepResources":            {to: "keepResources: true", changes: "version"},
	"deleteCRDResources":       {to: "deleteCRDResources: true", changes: "version"},
	"deleteNamespace":          {to: "deleteNamespace: true", changes: "version"},
	"allowEmpty":               {to: "allowEmpty: true", changes: "version"},
	"ignore.conditions":        {to: "ignore: {conditions: [{type: Ready, status: 'False'}]}", changes: "version terms"},
	"kustomize.dir":            {to: "kustomize: {dir: post}", changes: "version inputs"},
	"yaml.overlays":            {to: "yaml: {overlays: [a]}"}, // A chart has none. See the repository "raw".
	"imageScans":               {to: "imageScans: [{image: a}]"},
	"downstreamResources":      {to: "downstreamResources: [{kind: Secret, name: a}]", changes: "version"}, // The agent adds the copies to the inputs.
	"rolloutStrategy":          {to: "rolloutStrategy: {autoRollback: true, partitions: [{clusterName: edge}]}"},
	"overrideTargets":          {to: "overrideTargets: [{clusterName: edge}]"},
	"targets":                  {to: "targets: [{clusterName: other, namespace: a}]"},
	"targetCustomizations":     {to: "targetCustomizations: [{clusterName: other, namespace: a}]"},
	"targetCustomizationMode":  {to: "targetCustomizationMode: AllMatches"},
	"dependsOn.name":           {to: "dependsOn: [{name: a}]", changes: "version"},
	"dependsOn.acceptedStates": {from: "dependsOn: [{name: a}]", to: "dependsOn: [{name: a, acceptedStates: [Modified]}]", changes: "version"},
	"dependsOn.selector": {
		from: "dependsOn: [{name: a}]", changes: "version",
		to: "dependsOn: [{name: a, selector: {matchLabels: {a: b}, matchExpressions: [{key: c, operator: In, values: [d]}, {key: e, operator: Exists}]}}]",
	},

	"correctDrift.enabled":         {to: "correctDrift: {enabled: true}", changes: "version"},
	"correctDrift.force":           {to: "correctDrift: {force: true}", changes: "version"},
	"correctDrift.keepFailHistory": {to: "correctDrift: {keepFailHistory: true}"},

	"diff.strict":                          {to: "diff: {strict: true}", changes: "version"},
	"diff.comparePatches.apiVersion":       ruleOption("jsonPointers: [/a]", "jsonPointers: [/a], apiVersion: v1"),
	"diff.comparePatches.kind":             ruleOption("jsonPointers: [/a]", "jsonPointers: [/a], kind: Secret"),
	"diff.comparePatches.namespace":        ruleOption("jsonPointers: [/a]", "jsonPointers: [/a], namespace: a"),
	"diff.comparePatches.name":             ruleOption("jsonPointers: [/a]", "jsonPointers: [/a], name: a"),
	"diff.comparePatches.jsonPointers":     ruleOption("jsonPointers: [/a]", "jsonPointers: [/b]"),
	"diff.comparePatches.managers":         ruleOption("jsonPointers: [/a]", "jsonPointers: [/a], managers: [a]"),
	"diff.comparePatches.operations.op":    ruleOption("operations: [{op: add, path: /a, value: 1}]", "operations: [{op: replace, path: /a, value: 1}]"),
	"diff.comparePatches.operations.path":  ruleOption("operations: [{op: remove, path: /a}]", "operations: [{op: remove, path: /b}]"),
	"diff.comparePatches.operations.from":  ruleOption("operations: [{op: copy, path: /a, from: /b}]", "operations: [{op: copy, path: /a, from: /c}]"),
	"diff.comparePatches.operations.value": ruleOption("operations: [{op: add, path: /a, value: 1}]", "operations: [{op: add, path: /a, value: {b: [1.5, '<'], a: null}}]"),

	"helm.chart":                   {to: "helm: {chart: 'https://charts.example/a.tgz'}", changes: "version inputs"},
	"helm.repo":                    {from: "helm: {chart: a, repo: 'https://a.example'}", to: "helm: {chart: a, repo: 'https://b.example'}", changes: "version inputs"},
	"helm.version":                 {from: "helm: {chart: a, repo: 'https://a.example'}", to: "helm: {chart: a, repo: 'https://a.example', version: 1.x}", changes: "version inputs"},
	"helm.releaseName":             {to: "helm: {releaseName: a}", changes: "version inputs"},
	"helm.values":                  {to: "helm: {values: {a: 1, b: [true, 2.5, null, '<'], c: 10000000}}", changes: "version inputs"},
	"helm.valuesFiles":             {to: "helm: {valuesFiles: [more.yaml]}", changes: "version inputs"},
	"helm.templateValues":          {to: "helm: {templateValues: {a: '${ .ClusterName }'}}", changes: "version inputs"},
	"helm.valuesFrom":              {to: "helm: {valuesFrom: [{secretKeyRef: {name: a}}]}", changes: "version inputs"},
	"helm.disablePreProcess":       {from: "helm: {values: {a: '${ 1 }'}}", to: "helm: {values: {a: '${ 1 }'}, disablePreProcess: true}", changes: "version inputs"},
	"helm.redraw":                  {to: "helm: {redraw: 1}", changes: "version inputs"},
	"helm.disableDNS":              {to: "helm: {disableDNS: true}", changes: "version inputs"},
	"helm.skipSchemaValidation":    {to: "helm: {skipSchemaValidation: true}", changes: "version inputs"},
	"helm.disableDependencyUpdate": {to: "helm: {disableDependencyUpdate: true}", changes: "version inputs"},
	"helm.timeoutSeconds":          {to: "helm: {timeoutSeconds: 5}", changes: "version terms"},
	"helm.waitForJobs":             {to: "helm: {waitForJobs: true}", changes: "version terms"},
	"helm.atomic":                  {to: "helm: {atomic: true}", changes: "version terms"},
	"helm.force":                   {to: "helm: {force: true}", changes: "version terms"},
	"helm.maxHistory":              {to: "helm: {maxHistory: 5}", changes: "version"},
	"helm.takeOwnership":           {to: "helm: {takeOwnership: true}", changes: "version"},
}

func ruleOption(from, to string) option {
	const format = "diff: {comparePatches: [{%s}]}"
	return option{from: fmt.Sprintf(format, from), to: fmt.Sprintf(format, to), changes: "version"}
}

// gitRepoOptions has a row for each field of a GitRepo's spec.
var gitRepoOptions = map[string]option{
	"targetNamespace":      {to: "targetNamespace: a", changes: "version inputs"},
	"forceSyncGeneration":  {to: "forceSyncGeneration: 1", changes: "version inputs"},
	"serviceAccount":       {to: "serviceAccount: a", changes: "version terms"},
	"keepResources":        {to: "keepResources: true", changes: "version"},
	"deleteNamespace":      {to: "deleteNamespace: true", changes: "version"},
	"correctDrift.enabled": {to: "correctDrift: {enabled: true}", changes: "version"},
	"correctDrift.force":   {from: "correctDrift: {enabled: true}", to: "correctDrift: {enabled: true, force: true}", changes: "version"},

	"correctDrift.keepFailHistory": {to: "correctDrift: {keepFailHistory: true}"},
	"repo":                         {to: "repo: https://git.example/a"},
	"branch":                       {to: "branch: a"},
	"revision":                     {to: "revision: a"},
	"paths":                        {to: "paths: [app]"},
	"bundles":                      {to: "bundles: [{base: app}]"},
	"targets":                      {to: "targets: [{clusterName: edge}]"},
	"paused":                       {to: "paused: true"},
	"allowEmpty":                   {to: "allowEmpty: true"},
	"pollingInterval":              {to: "pollingInterval: 1s"},
	"disablePolling":               {to: "disablePolling: true"},
	"clientSecretName":             {to: "clientSecretName: a"},
	"decryptionSecretName":         {to: "decryptionSecretName: a"},
	"requests":                     {to: "requests: [{action: Pause, by: a, reason: b}]"},
	"verify":                       {to: "verify: {secretName: a}"},
	"caBundle":                     {to: "caBundle: YQ=="},
	"insecureSkipTLSVerify":        {to: "insecureSkipTLSVerify: true"},
	"helmSecretName":               {to: "helmSecretName: a"},
	"helmSecretNameForPaths":       {to: "helmSecretNameForPaths: a"},
	"helmRepoURLRegex":             {to: "helmRepoURLRegex: a"},
	"shareCredentials":             {to: "shareCredentials: true"},
	"delivery":                     {to: "delivery: hub"},
	"webhookSecret":                {to: "webhookSecret: a"},
	"ociRegistrySecret":            {to: "ociRegistrySecret: a"},
	"imageScanInterval":            {to: "imageScanInterval: 1s"},
	"allowedDownstreamResources":   {to: "allowedDownstreamResources: [{kind: Secret, name: a}]"},
	"imageScanCommit":              {to: "imageScanCommit: {authorName: a}"},
}

// optionsChart is the repository on which the options are tried.
var optionsChart = files{
	"app/fleet.yaml": "", "app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}", "app/templates/a.yaml": "# a",
	"app/more.yaml": "more: 1", "app/post/kustomization.yaml": "namePrefix: a-",
}

// digestRepositories cover each renderer, each source of values, and the order of the options.
var digestRepositories = map[string]files{
	"raw": {
		"app/fleet.yaml": "yaml: {overlays: [a]}", "app/b.yaml": "# b", "app/a.yaml": "# a", "app/a/c.json": "{}", "app/README.md": "",
		"app/overlays/a/a_patch.yaml": "# patch", "app/overlays/a/d.yaml": "# d", "app/.fleetignore": "e.yaml", "app/e.yaml": "# e",
	},
	"raw-with-links": {
		"app/fleet.yaml": "", "app/a.yaml": "# a", "app/again.yaml": "-> a.yaml", "app/b.yaml": "-> ../.shared/b.yaml", "app/more": "-> ../.shared/more",
		".shared/b.yaml": "# b", ".shared/more/c.yaml": "# c",
	},
	"raw-with-templates": {"app/fleet.yaml": "helm: {values: {a: 1}}", "app/a.yaml": "# a", "app/templates/b.yaml": "# b", "app/templates/_c.tpl": "c"},
	"kustomize": {
		"app/fleet.yaml": "kustomize: {dir: prod}", "app/prod/kustomization.yaml": "{resources: [../base], patches: [{path: p.yaml}]}", "app/prod/p.yaml": "# p",
		"app/base/kustomization.yaml": "resources: [b.yaml, a.yaml]", "app/base/a.yaml": "# a", "app/base/b.yaml": "# b",
	},
	"chart-with-a-dependency": {
		"app/fleet.yaml": "helm: {chart: chart}", "app/chart/templates/a.yaml": "# a", "app/chart/values.yaml": "a: 1", "app/chart/.helmignore": "*.md", "app/chart/README.md": "",
		"app/chart/Chart.yaml":  "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: lib, repository: 'file://../lib'}]}",
		"app/chart/files/b.txt": "-> ../../lib/templates/_a.tpl", "app/lib/Chart.yaml": "{apiVersion: v2, name: lib, version: 1.0.0}", "app/lib/templates/_a.tpl": "a",
	},
	"random-values": optionsChart.with(files{"app/fleet.yaml": `
helm:
  values: {password: "${ randAlpha 20 }", env: global.fleet.clusterLabels.env, list: [a, {b: c}]}
  templateValues: {token: "${ uuidv4 }"}
  valuesFrom: [{secretKeyRef: {name: a}}]
`}),
	"all-options": optionsChart.with(files{"app/fleet.yaml": `
labels: {a: b}
namespace: default
namespaceLabels: {c: d}
namespaceAnnotations: {e: f}
serviceAccount: a
forceSyncGeneration: 3
keepResources: true
deleteCRDResources: true
deleteNamespace: true
allowEmpty: true
correctDrift: {enabled: true, force: true}
dependsOn: [{name: a, selector: {matchLabels: {a: b}}, acceptedStates: [Ready]}]
ignore: {conditions: [{type: Ready}, {reason: A}]}
kustomize: {dir: post}
diff:
  strict: true
  comparePatches:
    - {apiVersion: v1, kind: Secret, namespace: a, name: b, jsonPointers: [/a], managers: [c], operations: [{op: copy, path: /b, from: /c, value: 1}]}
helm: {takeOwnership: true, force: true, atomic: true, waitForJobs: true, timeoutSeconds: 5, maxHistory: 3, skipSchemaValidation: true, disableDependencyUpdate: true}
targetCustomizations: [{clusterSelector: {matchLabels: {env: prod}}, helm: {releaseName: prod, values: {size: large}}}]
`}),
}

type digests struct{ version, inputs, terms string }

// changesSince names the digests that differ.
func (d digests) changesSince(before digests) string {
	var changed []string
	if d.version != before.version {
		changed = append(changed, "version")
	}
	if d.inputs != before.inputs {
		changed = append(changed, "inputs")
	}
	if d.terms != before.terms {
		changed = append(changed, "terms")
	}
	return strings.Join(changed, " ")
}

// digestsOf returns what a hub and an agent store for a repository's only bundle.
func digestsOf(t *testing.T, repository files, gitRepoSpec string) digests {
	t.Helper()
	var spec api.GitRepoSpec
	equal(t, yaml.UnmarshalStrict([]byte(gitRepoSpec), &spec), nil)
	cluster := api.ClusterDescription{
		Name: "edge", Namespace: "fleet-default", Labels: map[string]string{"env": "prod"}, Annotations: map[string]string{"site": "north"},
		Groups: []api.GroupDescription{{Name: "default"}},
	}
	onAgent := scene{
		files: repository, repo: grant.Repo("shop", nil, spec, bundle.Limits{}), cluster: grant.Cluster(cluster),
		env: stored(files{"Secret default/a values.yaml": "fromSecret: 1"}),
	}
	onHub, err := poll.Scan(t.Context(), repository.tree(), poll.Settings{Name: "shop", Spec: spec}, bundle.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	offer := onHub.Offer(t.Context(), onAgent.scan(t).Bundles[0].Name, cluster)
	return digests{version: offer.Version(spec, 7), inputs: onAgent.inputs(t), terms: record.Terms(onAgent.deploy(t).Options)}
}

// optionSource is a place where users set options.
type optionSource struct {
	name    string
	schema  reflect.Type
	options map[string]option
	digests func(t *testing.T, setting string) digests
}

var optionSources = []optionSource{
	{"fleet.yaml", reflect.TypeFor[bundle.FleetYAML](), fleetOptions, func(t *testing.T, setting string) digests {
		return digestsOf(t, optionsChart.with(files{"app/fleet.yaml": setting}), "")
	}},
	{"GitRepo", reflect.TypeFor[api.GitRepoSpec](), gitRepoOptions, func(t *testing.T, setting string) digests {
		return digestsOf(t, optionsChart, setting)
	}},
}

// undecided returns the keys at or below path that have no row.
func (s optionSource) undecided(path string, schema reflect.Type) []string {
	if _, decided := s.options[path]; decided {
		return nil
	}
	for schema.Kind() == reflect.Pointer || schema.Kind() == reflect.Slice {
		schema = schema.Elem()
	}
	if schema.Kind() != reflect.Struct {
		return []string{path}
	}
	var keys []string
	for field := range schema.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			keys = append(keys, s.undecided(path, field.Type)...)
		case field.IsExported():
			keys = append(keys, s.undecided(strings.TrimPrefix(path+"."+cmp.Or(name, field.Name), "."), field.Type)...)
		}
	}
	return keys
}

func TestEachOptionSaysWhichDigestsItChanges(t *testing.T) {
	for _, source := range optionSources {
		for _, key := range source.undecided("", source.schema) {
			t.Errorf("%s: decide which stored digests %s belongs to, and give it a row in this file. While it is unset, it must change none.", source.name, key)
		}
		for key, option := range source.options {
			if got := source.digests(t, option.to).changesSince(source.digests(t, option.from)); got != option.changes {
				t.Errorf("%s: %s changes %q, and its row says %q", source.name, key, got, option.changes)
			}
		}
	}
}

func TestStoredDigestsNeverChange(t *testing.T) {
	const file = "testdata/digests.txt"
	computed := map[string]digests{"defaults": digestsOf(t, optionsChart, "")}
	for name, repository := range digestRepositories {
		computed[name] = digestsOf(t, repository, "")
	}
	for _, source := range optionSources {
		for key, option := range source.options {
			if option.changes != "" {
				computed[source.name+":"+key] = source.digests(t, option.to)
			}
		}
	}
	text, err := os.ReadFile(file)
	equal(t, err, nil)
	golden := map[string]digests{}
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) == 4 && words[0] != "#" {
			golden[words[0]] = digests{words[1], words[2], words[3]}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(computed)) {
		got := computed[name]
		if want, known := golden[name]; !known {
			t.Errorf("add this line to %s:\n%s %s %s %s", file, name, got.version, got.inputs, got.terms)
		} else if got != want {
			t.Errorf("%s: an upgrade would change the stored %s. Mend the code, not %s.", name, got.changesSince(want), file)
		}
		delete(golden, name)
	}
	for name := range golden {
		t.Errorf("%s has a line for %s, which is no longer computed", file, name)
	}
}
