package bundle_test

import (
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestRenderingLeavesTheHostsLogAlone(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	equal(t, err, nil)
	stderr, out, flags := os.Stderr, log.Writer(), log.Flags()
	t.Cleanup(func() {
		os.Stderr = stderr
		log.SetOutput(out)
		log.SetFlags(flags)
		equal(t, file.Close(), nil)
	})
	os.Stderr = file
	log.SetOutput(file)
	log.SetFlags(0)

	scene{files: files{
		"Chart.yaml": chartYAML + "dependencies: [{name: sub, condition: word}]", "charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}",
		"values.yaml": "{db: {login: {user: a}}, word: b}", "fleet.yaml": "helm: {values: {db: {login: hunter2}}}", "templates/a.yaml": configMap("a"),
	}}.render(t)
	scene{
		files: files{
			"Chart.yaml": chartYAML + "dependencies: [{name: sub}]", "templates/a.yaml": configMap("a"),
			"charts/sub/Chart.yaml": "{apiVersion: v2, name: sub, version: 1.0.0}", "fleet.yaml": "helm: {valuesFrom: [{secretKeyRef: {name: login}}]}",
		},
		// Helm cannot merge the two, and says so with the value.
		env: stored(files{"Secret default/login values.yaml": "{global: {db: {login: {user: a}}}, sub: {global: {db: {login: hunter2}}}}"}),
	}.render(t)
	objects := scene{files: files{"a.yaml": configMap("a"), "kustomization.yaml": `resources: [a.yaml]
commonLabels: {a: b}
patchesStrategicMerge: ["{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: b}}"]
patchesJson6902: [{target: {version: v1, kind: ConfigMap, name: a}, patch: "[{op: add, path: /data/c, value: d}]"}]
vars: [{name: UNUSED, objref: {apiVersion: v1, kind: ConfigMap, name: a}}]`}}.render(t).Objects
	equal(t, field(t, objects[0], "data"), `{"a":"b","c":"d"}`)

	log.Print("others are heard")
	written, err := os.ReadFile(file.Name())
	equal(t, err, nil)
	equal(t, string(written), "others are heard\n")
	equal(t, os.Stderr, file)
	equal[io.Writer](t, log.Writer(), file)
}

func TestAChartWithSecretValuesNeedsWorkers(t *testing.T) {
	s := scene{
		files: chartShowing(".Values.word").with(files{"fleet.yaml": "helm: {valuesFrom: [{secretKeyRef: {name: login}}]}"}),
		env:   stored(files{"Secret default/login values.yaml": "word: hunter2", "ConfigMap default/login values.yaml": "word: plain"}),
	}
	if os.Getenv(noWorkers) != "" {
		s.fails(t, "call bundle.UseWorkers", "!hunter2")
		s.files["fleet.yaml"] = "helm: {valuesFrom: [{configMapKeyRef: {name: login}}]}"
		equal(t, s.shown(t), `"plain"`)
		return
	}
	equal(t, s.shown(t), `"hunter2"`)
	alone := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	alone.Env = append(os.Environ(), noWorkers+"=1")
	out, err := alone.CombinedOutput()
	says(t, string(out), "--- PASS: "+t.Name())
	equal(t, err, nil)
}
