package bundle_test

import (
	"log"
	"os"
	"path/filepath"
	"testing"
)

func TestLibrariesWriteNothingToStandardError(t *testing.T) {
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
}
