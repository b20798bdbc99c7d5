package helm

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// likeHelm compares the agent with the helm program on charts that are drawn from seeds.
func likeHelm(t *testing.T, cluster *harness.Cluster) {
	first, count := setting(t, "PLUMBLINE_TEST_SEED", 1), setting(t, "PLUMBLINE_TEST_SEEDS", 1)
	seeds := map[string]uint64{}
	for seed := first; seed < first+count; seed++ {
		seeds[fmt.Sprint("seed-", seed)] = seed
	}
	resources := []string{"configmaps", "secrets", "services", "serviceaccounts", "deployments", "jobs", "clusterroles", "customresourcedefinitions"}
	harness.Together(t, 3, seeds, func(t *testing.T, name string, seed uint64) {
		byHelm := newSite(newStory(t, cluster, name+"-helm"), resources...)
		byAgent := newSite(newStory(t, cluster, name+"-agent"), resources...)
		compare(byHelm, byAgent, drawSteps(seed))
	})
}

func setting(t *testing.T, name string, otherwise uint64) uint64 {
	value, err := strconv.ParseUint(cmp.Or(os.Getenv(name), fmt.Sprint(otherwise)), 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return value
}

// author draws the versions of one chart.
type author struct {
	*rand.Rand
	version int
	// clientSide is how Helm applies. Server-side, it cannot create a hook with a generateName.
	clientSide bool
	// hooks are drawn once. Helm cannot run a hook again whose last run had another delete policy.
	hooks []files
	// schema has the fields of the chart's definition. It only grows, because the agent keeps fields that are in use.
	schema []string
}

// drawSteps returns an install, upgrades, a removal and sometimes a second install. A step
// that fails is followed by its repair, since Helm loses track of what a failed upgrade added.
func drawSteps(seed uint64) (steps []step) {
	a := &author{Rand: rand.New(rand.NewPCG(seed, 0)), clientSide: seed%2 == 0}
	a.drawHooks()
	// Neighbouring seeds fail in different ways, so that a few of them cover all.
	failures := []failure{inTemplate, inPreHook, inObject, inPostHook}
	turn := 2*seed + seed/4
	first := a.IntN(2)
	for i := range 3 {
		next := a.drawStep([]string{"install", "upgrade", "upgrade"}[i])
		if i > 0 && a.IntN(2) == 0 {
			next.person = fmt.Sprintf(`patch configmap/facts -p {"data":{"by-hand-%d":"x"}}`, i)
		}
		if i == first || i == 2 {
			how := failures[turn%4]
			turn++
			steps = append(steps, a.broken(next, how))
			next.person = ""
			if how == inPostHook { // Helm has pruned by then, and the agent has not.
				next.values += "findsWidget: false\n"
			}
			if i == 0 { // When Helm repeats a failed install, its templates see revision 1 again.
				next.values += "numbered: false\n"
			}
		}
		steps = append(steps, next)
	}
	steps = append(steps, step{name: "removal"})
	if a.IntN(3) == 0 {
		steps = append(steps, a.drawStep("second install"))
	}
	return steps
}

func (a *author) pick(choices ...string) string { return choices[a.IntN(len(choices))] }

// some returns about two thirds of the choices, in their order, for a list or a map in flow style.
func (a *author) some(choices ...string) string {
	var chosen []string
	for _, choice := range choices {
		if a.IntN(3) > 0 {
			chosen = append(chosen, choice)
		}
	}
	return strings.Join(chosen, ", ")
}

func hookJob(name, events string, weight int, policy, image string) string {
	return fmt.Sprintf(`apiVersion: batch/v1
kind: Job
metadata: {%s, labels: {role: hook}, annotations: {%s}}
spec:
  backoffLimit: 0
  template:
    spec: {restartPolicy: Never, containers: [{name: hook, image: %q, args: ["{{ .Chart.Version }}"]}]}
`, name, hookAnnotations(events, weight, policy), image)
}

func hookAnnotations(events string, weight int, policy string) string {
	annotations := fmt.Sprintf("helm.sh/hook: %q, helm.sh/hook-weight: '%d'", events, weight)
	if policy != "" {
		annotations += fmt.Sprintf(", helm.sh/hook-delete-policy: %q", policy)
	}
	return annotations
}

func (a *author) drawHooks() {
	const image = "example.test/hook:1"
	events := func() string {
		return a.pick("pre-install,pre-upgrade", "post-install,post-upgrade", "pre-upgrade,pre-delete", "pre-install,post-upgrade,post-delete", "pre-upgrade,test")
	}
	policy := func() string {
		return a.pick("", "before-hook-creation", "hook-succeeded", "before-hook-creation,hook-succeeded", "hook-succeeded,hook-failed")
	}
	weight := func() int { return []int{-5, 0, 2, 10}[a.IntN(4)] }
	notify := func() string {
		if a.clientSide { // Helm can neither delete such a hook, nor create it during a removal.
			return hookJob("generateName: notify-", a.pick("pre-install,pre-upgrade", "post-install,post-upgrade"), weight(), "hook-failed", image)
		}
		return hookJob("name: notify", events(), weight(), "hook-succeeded", image)
	}
	a.hooks = []files{
		{"templates/hook-1.yaml": hookJob("name: migrate", events(), weight(), policy(), image)},
		{"templates/hook-2.yaml": hookJob("name: check", events(), weight(), policy(), image)},
		{"templates/hook-3.yaml": notify()},
		{"templates/hook-4.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: script, annotations: {" +
			hookAnnotations(events(), weight(), policy()) + "}}\ndata: {version: '{{ .Chart.Version }}'}"},
	}
}

// broken returns a step that is like good, but fails.
func (a *author) broken(good step, how failure) step {
	policy := a.pick("", "before-hook-creation,hook-succeeded", "hook-failed")
	bad := good
	bad.name = good.name + " in which " + string(how)
	bad.fails = how
	bad.says = "broken"
	bad.chart = maps.Clone(good.chart)
	bad.chart["templates/broken.yaml"] = map[failure]string{
		inTemplate: `{{ fail "broken" }}`,
		inObject:   "{apiVersion: v1, kind: Service, metadata: {name: broken}, spec: {type: Wrong}}",
		inPreHook:  hookJob("name: broken-pre", "pre-install,pre-upgrade", 1, policy, badImage),
		inPostHook: hookJob("name: broken-post", "post-install,post-upgrade", 1, policy, badImage),
	}[how]
	if how == inObject && good.name == "install" { // Neither program checks a first install, and both create custom resources last.
		bad.chart["templates/broken.yaml"] = "{apiVersion: $NS.example.test/v1, kind: Widget, metadata: {name: broken}, spec: {f1: [wrong]}}"
	}
	return bad
}

const (
	factsTemplate = `apiVersion: v1
kind: ConfigMap
metadata: {name: facts}
data:
  release: "{{ .Release.Name }} {{ .Release.Namespace }} {{ .Release.Service }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"
  revision: "{{ if .Values.numbered }}{{ .Release.Revision }}{{ end }}"
  version: "{{ .Chart.Version }}"
  previous: {{ dig "data" "version" "none" (lookup "v1" "ConfigMap" .Release.Namespace "facts") | quote }}
  widget: "{{ if .Values.findsWidget }}{{ dig "metadata" "name" "none" (lookup "$NS.example.test/v1" "Widget" .Release.Namespace "widget") }}{{ end }}"
  served: "{{ .Capabilities.APIVersions.Has "$NS.example.test/v1/Widget" }}"
  values: {{ toJson .Values | quote }}
`
	passwordTemplate = `apiVersion: v1
kind: Secret
metadata: {name: password}
data:
  kept: {{ dig "data" "kept" (randAlphaNum 16 | b64enc) (lookup "v1" "Secret" .Release.Namespace "password") }}
  drawn: {{ randAlphaNum 16 | b64enc }}
`
	definitionTemplate = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example.test}
spec:
  group: $NS.example.test
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}
`
)

func (a *author) drawStep(name string) step {
	a.version++
	a.schema = append(a.schema, fmt.Sprintf("f%d: {type: string}", a.version))
	crds := fmt.Sprintf(definitionTemplate, strings.Join(a.schema, ", "))
	chart := files{
		"Chart.yaml": fmt.Sprintf("{apiVersion: v2, name: web, version: %d.0.0, dependencies: [%s, %s]}", a.version,
			"{name: cache, version: 1.0.0, condition: cache.enabled}", "{name: cache, version: 1.0.0, alias: queue, tags: [extras]}"),
		"values.yaml":                     "{numbered: true, findsWidget: true, cache: {enabled: true}, global: {zone: a}, limits: {cpu: 1, memory: 2}}",
		"crds/widget.yaml":                crds,
		"templates/facts.yaml":            factsTemplate,
		"charts/cache/Chart.yaml":         "{apiVersion: v2, name: cache, version: 1.0.0}",
		"charts/cache/values.yaml":        "{size: 1, mode: lru}",
		"charts/cache/templates/map.yaml": configMap("{{ .Chart.Name }}", "values: {{ toJson .Values | quote }}"),
	}
	for i, object := range a.drawObjects() {
		if a.IntN(4) > 0 {
			chart[fmt.Sprintf("templates/object-%d.yaml", i)] = object
		}
	}
	for _, hook := range a.hooks {
		if a.IntN(4) > 0 {
			maps.Copy(chart, hook)
		}
	}
	values := fmt.Sprintf("cache: {%s}\ntags: {%s}\nglobal: {%s}\nlimits: {%s}\n", a.some("enabled: "+a.pick("true", "false"), "size: 1000000", "mode: null"),
		a.some("extras: "+a.pick("true", "false")), a.some("zone: b"), a.some("cpu: null", "disk: 0.5"))
	return step{name: name, chart: chart, values: values, crds: crds, clientSide: a.clientSide, random: map[string][]string{"Secret password": {"/data/kept", "/data/drawn"}}}
}

func (a *author) drawObjects() []string {
	object := func(apiVersion, kind, name, body string) string {
		labels := a.some("tier: "+a.pick("front", "back"), "app.kubernetes.io/managed-by: "+a.pick("'{{ .Release.Service }}'", "somebody"))
		annotations := a.some("note: " + a.pick("a", "b"))
		if a.IntN(5) == 0 && !a.clientSide { // Client-side, Helm leaves the old fields on a kept object that returns.
			annotations = "helm.sh/resource-policy: keep"
		}
		return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, labels: {%s}, annotations: {%s}}\n%s\n", apiVersion, kind, name, labels, annotations, body)
	}
	container := func(name string) string {
		return fmt.Sprintf("{name: %s, image: 'example.test/%s:%s', args: [%s], env: [%s], resources: {limits: {%s}}}", name, name, a.pick("1", "2"),
			a.some("a", "b"), a.some("{name: A, value: ''}", "{name: B, value: b}", "{name: C, valueFrom: {fieldRef: {fieldPath: metadata.name}}}"), a.some("cpu: 0.5", "memory: 1024Mi"))
	}
	pod := fmt.Sprintf("{metadata: {labels: {app: web}}, spec: {tolerations: [%s], volumes: [%s], containers: [%s, %s]}}", a.some("{key: a, operator: Exists}", "{key: b, value: b}"),
		a.some("{name: data, "+a.pick("emptyDir: {}", "configMap: {name: settings}")+"}"), container("web"), a.some(container("sidecar")))
	strategy := "strategy: " + a.pick("{rollingUpdate: {maxSurge: 2}}", "{}", "null")
	return []string{
		passwordTemplate,
		object("v1", "ConfigMap", "settings", "data: {"+a.some("a: '1'", "b: "+a.pick("x", "''"), "c: z")+"}"),
		object("v1", "Secret", "token", "data: {"+a.some("a: YQ==", "b: "+a.pick("Yg==", "Yw=="))+"}"),
		object("v1", "ServiceAccount", "web", "imagePullSecrets: ["+a.some("{name: a}", "{name: b}")+"]"),
		object("v1", "Service", "web", "spec: {type: "+a.pick("ClusterIP", "NodePort")+", selector: {"+a.some("app: web", "tier: front")+
			"}, ports: [{name: http, port: "+a.pick("80", "8080")+"}, "+a.some("{name: dns, port: 53, protocol: UDP}", "{name: metrics, port: 9090}")+"]}"),
		object("apps/v1", "Deployment", "web", "spec: {selector: {matchLabels: {app: web}}, template: "+pod+", "+a.some("replicas: "+a.pick("0", "2"), strategy)+"}"),
		object("rbac.authorization.k8s.io/v1", "ClusterRole", "$NS", "rules: ["+a.some("{apiGroups: [''], resources: [pods], verbs: [get]}", "{apiGroups: [apps], resources: [deployments], verbs: [list]}")+"]"),
		object("$NS.example.test/v1", "Widget", "widget", fmt.Sprintf("spec: {f%d: a}", 1+a.IntN(a.version))),
	}
}
