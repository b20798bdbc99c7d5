package input_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/bench/figures"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/child"
)

// startAgent runs the binary without the race detector, which would multiply its memory.
func startAgent(t *testing.T, p harness.Plumbline, name, url string, flags ...string) *child.Process {
	t.Helper()
	args := append([]string{"agent", "--repo", url, "--name", name, "--poll-interval", "250ms"}, flags...)
	agent, err := child.Start(p.Command(context.Background(), args...), filepath.Join(t.TempDir(), "agent.log"))
	must(t, err)
	t.Cleanup(func() {
		if agent.Kill(); t.Failed() {
			t.Log(agent.Tail())
		}
	})
	return agent
}

func inNamespace(t *testing.T, cluster *harness.Cluster, namespace string) harness.Plumbline {
	p := cluster.Plumbline(t)
	p.Env = append(p.Env, "PLUMBLINE_NAMESPACE="+namespace)
	return p
}

func good(prefix, value string) map[string]attempt {
	data := "data: {v: '" + value + "'}\n"
	return map[string]attempt{
		"good-raw":       {"", files{"a.yaml": configMap(prefix+"-raw") + data}},
		"good-chart":     {"", chart(configMap(prefix+"-chart") + data)},
		"good-kustomize": {"", files{"a.yaml": configMap(prefix+"-kustomize") + data, "kustomization.yaml": "resources: [a.yaml]"}},
	}
}

// sizes lowers two limits that take long to reach, unless the run is thorough.
func sizes(t *testing.T, cluster *harness.Cluster) {
	const (
		aliases, depth, values = "--max-alias-size", "--max-yaml-depth", "--max-yaml-values"
		memory                 = "stopped at the memory limit"
	)
	laughs := "a0: &a0 [x, x, x, x]\n" + lines(30, "a<next>: &a<next> [*a<i>, *a<i>, *a<i>, *a<i>]\n")
	// Helm's parser counts the values that aliases give, and not their length.
	long := "a: &a " + strings.Repeat("x", 200_000) + "\nb: [" + strings.Repeat("*a,", 10_000) + "]\n"
	deep := "deep: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	object := configMap("bad")
	kustomize := func(text string, more ...string) files {
		f := files{"a.yaml": object, "kustomization.yaml": text}
		for i := 0; i < len(more); i += 2 {
			f[more[i]] = more[i+1]
		}
		return f
	}
	bases := files{"kustomization.yaml": "resources: [b0]", "b40/kustomization.yaml": "resources: [a.yaml]", "b40/a.yaml": object}
	subcharts, dir := files{}, ""
	for i := range 40 {
		bases[fmt.Sprintf("b%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../b%d, ../b%[1]d]", i+1)
		if i < 12 {
			subcharts[dir+"Chart.yaml"] = chartYAML + "dependencies:\n" + lines(8, "- {name: app, version: 1.0.0, alias: a<i>}\n")
			dir += "charts/app/"
		}
	}
	subcharts[dir+"Chart.yaml"] = chartYAML
	// Each subchart gets its own copy of global.
	globals := chart(object, "values.yaml", "global:\n"+lines(20_000, "  k<i>: {a: b}\n"))
	for i := range 400 {
		globals[fmt.Sprintf("charts/c%d/Chart.yaml", i)] = fmt.Sprintf("{apiVersion: v2, name: c%d, version: 1.0.0}", i)
	}
	patches := files{"fleet.yaml": "yaml: {overlays: [" + lines(100, "o<i>,") + "]}", "a.yaml": object + "data: {a: " + strings.Repeat("x", 1<<20) + "}"}
	for i := range 100 {
		patches[fmt.Sprintf("overlays/o%d/a_patch.yaml", i)] = "data: {b: c}"
	}
	large := files{"kustomization.yaml": "configMapGenerator: [{name: a, files: [" + lines(70, "k<i>=blob,") + "]}]", "blob": strings.Repeat("x", 1<<20)}
	// A slow machine must reach the same limits as a quick one.
	flags, unpacked := []string{"--max-template-time", "5m"}, 101<<20
	if !harness.Thorough() {
		flags, unpacked = append(flags, "--max-template-memory", "64Mi", "--max-chart-size", "1Mi"), 2<<20
	}
	charts := charttest.NewRepository(t, charttest.Options{})
	packed := charttest.Package(t, "packed", "1.0.0", files{"zeros": strings.Repeat("\x00", unpacked)})
	doubling := "- {op: add, path: /spec, value: {text: " + strings.Repeat("x", 1000) + "}}\n" + lines(40, "- {op: copy, from: /spec, path: /spec/c<i>}\n")

	attempts := map[string]attempt{
		"file":             {"--max-file-size", files{"a.yaml": strings.Repeat("#\n", 17<<20)}},
		"text":             {"--max-bundle-size", large},
		"text-patches":     {"--max-bundle-size", patches},
		"memory-globals":   {memory, globals},
		"objects":          {"--max-objects", files{"a.yaml": lines(20_001, "---\n"+configMap("c<i>"))}},
		"objects-bases":    {"--max-objects", bases},
		"values":           {values, files{"a.yaml": object + "list: [" + strings.Repeat("0,", 5<<20) + "]"}},
		"values-output":    {values, chart(object + `list: [{{ repeat 5000000 "0," }}]`)},
		"depth":            {depth, files{"a.yaml": object + deep}},
		"depth-json":       {depth, files{"a.json": strings.Repeat("[", 100_000)}},
		"depth-parser":     {depth, files{"a.yaml": object + "deep: " + strings.Repeat("[", 100_000)}},
		"depth-anchor":     {depth, files{"a.yaml": object + "loop: &a [*a]"}},
		"depth-values":     {depth, chart(object, "values.yaml", deep)},
		"depth-output":     {depth, chart(object + `deep: {{ repeat 5000 "[" }}{{ repeat 5000 "]" }}`)},
		"alias":            {aliases, files{"a.yaml": object + laughs}},
		"alias-options":    {aliases, files{"fleet.yaml": laughs}},
		"alias-resource":   {aliases, kustomize("resources: [b.yaml]", "b.yaml", object+laughs)},
		"alias-patch":      {aliases, kustomize("resources: [a.yaml]\npatches: [{path: b.yaml}]", "b.yaml", object+laughs)},
		"alias-config":     {aliases, kustomize("resources: [a.yaml]\nconfigurations: [b.yaml]", "b.yaml", long)},
		"alias-values":     {aliases, chart(object, "values.yaml", long)},
		"alias-metadata":   {aliases, chart(object, "Chart.yaml", chartYAML+long)},
		"alias-valuesfile": {aliases, chart(object, "fleet.yaml", "helm: {valuesFiles: [v.yaml]}", "v.yaml", laughs)},
		"alias-output":     {aliases, chart(object + laughs)},
		"alias-fromyaml":   {memory, chart(`{{ .Files.Get "b.txt" | fromYaml | len }}`, "b.txt", long)},
		"chart-vendored":   {"--max-chart-size", chart(object, "charts/packed.tgz", string(packed.Archive))},
		"chart-download":   {"--max-chart-size", files{"fleet.yaml": "helm: {chart: '" + charts.Publish(packed) + "'}"}},
		"chart-aliases":    {"more than 5000 subcharts", subcharts},
		"memory-doubling":  {memory, chart(`{{ $s := "x" }}{{ range 60 }}{{ $s = print $s $s }}{{ end }}`)},
		"memory-at-once":   {memory, chart(`{{ indent 2000000000 "x" | len }}`)},
		"memory-output":    {memory, chart(`{{ $s := repeat 1000000 "x" }}{{ range 100000 }}{{ $s }}{{ end }}`)},
		"memory-values":    {memory, chart(object, "fleet.yaml", `helm: {values: {a: '${ $s := "x" }${ range 60 }${ $s = print $s $s }${ end }'}}`)},
		"memory-kustomize": {memory, kustomize("resources: [a.yaml]\npatches: [{path: p.yaml, target: {name: bad}}]", "p.yaml", doubling)},
		"copies-overlay":   {"copy", files{"fleet.yaml": "yaml: {overlays: [o]}", "a.yaml": object, "overlays/o/a_patch.yaml": doubling}},
		"cycle-value":      {"contains itself", chart(`{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ print $d }}`)},
		"cycle-tpl":        {"passes itself to tpl", chart(`{{ tpl .Values.a . }}`, "values.yaml", `a: "{{ tpl .Values.a . }}"`)},
	}
	if harness.Thorough() {
		attempts["cycle-include"] = attempt{"nested reference", chart(`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`)}
	}
	t.Logf("%d bundles past a limit", len(attempts))
	maps.Copy(attempts, good("sizes", "1"))
	repo, p := harness.NewRepo(t), inNamespace(t, cluster, "sizes")
	repo.Commit(t, flatten(attempts))
	agent := startAgent(t, p, "sizes", repo.URL(), flags...)
	judge(t, p, "sizes", repo.Head, attempts)

	repo.Commit(t, flatten(good("sizes", "2")))
	harness.Within(t, judging, func() error {
		if got := cluster.MustKubectl(t, "get", "configmap", "sizes-raw", "sizes-chart", "sizes-kustomize", "-o", "jsonpath={.items[*].data.v}"); got != "2 2 2" {
			return fmt.Errorf("the good bundles have %q", got)
		}
		return nil
	})
	if runtime.GOOS == "linux" {
		const most = 768
		peak, err := figures.PeakMiB(agent.PID())
		must(t, err)
		if t.Logf("the agent's peak memory is %.0f MiB", peak); peak > most {
			t.Errorf("that is more than %d MiB", most)
		}
	}
}

func endlessWork(t *testing.T, cluster *harness.Cluster) {
	const limit, loop = "--max-template-time", "{{ range 1000000000000 }}{{ end }}"
	attempts := map[string]attempt{
		"template": {limit, chart(loop)},
		"good-raw": good("endless", "1")["good-raw"],
		"kustomize": {limit, files{
			"a.yaml":             lines(2000, "---\n"+configMap("c<i>")),
			"kustomization.yaml": "resources: [a.yaml]\npatches:\n" + lines(2000, "- {target: {name: 'c.*'}, patch: '[{op: add, path: /data, value: {a: b<i>}}]'}\n"),
		}},
	}
	if harness.Thorough() {
		maps.Copy(attempts, map[string]attempt{
			"values": {limit, chart("", "fleet.yaml", "helm: {values: {a: '${ range 1000000000000 }${ end }'}}")},
			"tpl":    {limit, chart("{{ tpl .Values.a . }}", "values.yaml", "a: '"+loop+"'")},
			"calls":  {limit, chart(lines(60, `{{ define "t<i>" }}{{ template "t<next>" }}{{ template "t<next>" }}{{ end }}`) + `{{ define "t60" }}{{ end }}{{ template "t0" }}`)},
		})
	}
	t.Logf("%d bundles that never end", len(attempts)-1)
	repo, p := harness.NewRepo(t), inNamespace(t, cluster, "endless")
	repo.Commit(t, flatten(attempts))
	agent := startAgent(t, p, "endless", repo.URL(), limit, "1s")
	judge(t, p, "endless", repo.Head, attempts)
	agent.Kill()
	if runtime.GOOS != "linux" {
		return
	}

	// A worker does not outlive an agent that is killed in the middle of its task.
	repo = harness.NewRepo(t)
	repo.Commit(t, chart("{{ lookup \"v1\" \"ConfigMap\" \"default\" \"running\" }}"+loop))
	agent = startAgent(t, p, "orphan", repo.URL())
	var worker string
	harness.Eventually(t, func() error {
		requests, err := cluster.Requests()
		must(t, err)
		if !strings.Contains(fmt.Sprint(requests), "running") {
			return errors.New("the template has not started")
		}
		return nil
	})
	stats, err := filepath.Glob("/proc/[0-9]*/stat")
	must(t, err)
	for _, stat := range stats {
		if text, _ := os.ReadFile(stat); regexp.MustCompile(fmt.Sprintf(`\) \w %d `, agent.PID())).Match(text) {
			worker = stat
		}
	}
	if worker == "" {
		t.Fatal("the agent has no worker")
	}
	agent.Kill()
	harness.Eventually(t, func() error {
		if text, err := os.ReadFile(worker); err == nil && !strings.Contains(string(text), ") Z ") {
			return fmt.Errorf("the worker still runs: %s", text)
		}
		return nil
	})
}
