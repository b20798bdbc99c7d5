package bundle_test

import "testing"

// From fluxcd/helm-controller#1448: HAProxy refuses a configuration without a final line break.
func TestABlockScalarOnTheLastLineKeepsItsLineBreak(t *testing.T) {
	const (
		chart = "{apiVersion: v2, name: demo, version: 1.0.0}"
		head  = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  text: "
	)
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"raw":               {files{"a.yaml": head + "|\n    global"}, "global\n"},
		"raw, stripped":     {files{"a.yaml": head + "|-\n    global"}, "global"},
		"raw, already kept": {files{"a.yaml": head + "|+\n    global\n"}, "global\n"},
		"template":          {files{"Chart.yaml": chart, "templates/a.yaml": "{{ if true }}\n" + head + "|\n    global\n{{- end -}}\n"}, "global\n"},
	} {
		t.Run(name, func(t *testing.T) {
			data, _ := scene{files: c.files}.render(t).Objects[0].Object["data"].(map[string]any)
			equal(t, data, map[string]any{"text": c.want})
		})
	}
}

// From kubernetes-sigs/kustomize#5318: a local ConfigMap holds values of any type for replacements.
func TestOnlyWhatLeavesKustomizeNeedsItsStrings(t *testing.T) {
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, annotations: {config.kubernetes.io/local-config: 'true'}}, data: {replicas: 3}}"
	objects := scene{files: files{
		"web.yaml":      deployment("app:1"),
		"settings.yaml": settings,
		"kustomization.yaml": `resources: [web.yaml, settings.yaml]
replacements:
- source: {name: settings, fieldPath: data.replicas}
  targets: [{select: {kind: Deployment}, fieldPaths: [spec.replicas], options: {create: true}}]`,
	}}.render(t).Objects
	equal(t, len(objects), 1)
	equal(t, field(t, objects[0], "spec.replicas"), "3")

	const (
		faulty = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {port: 80}}"
		patch  = "\npatches: [{target: {name: a}, patch: '[{op: replace, path: /data/port, value: \"80\"}]'}]"
	)
	for file, repository := range map[string]files{
		"a.yaml":           {"kustomization.yaml": "resources: [a.yaml]"},
		"templates/a.yaml": {"kustomization.yaml": "resources: []", "Chart.yaml": "{apiVersion: v2, name: demo, version: 1.0.0}"},
	} {
		repository[file] = faulty
		scene{files: repository}.fails(t, file+":", "data.port must be a string")
		repository["kustomization.yaml"] += patch
		equal(t, field(t, scene{files: repository}.render(t).Objects[0], "data"), `{"port":"80"}`)
	}
}

// From helm/helm#9829: Helm reads its annotations from the list, so a Job meant for the removal must not run at the install.
func TestAListPassesHelmsAnnotationsToItsItems(t *testing.T) {
	list := func(annotations, item string) string {
		return "{apiVersion: v1, kind: List, metadata: {annotations: " + annotations + "}, items: [{apiVersion: v1, kind: ConfigMap, metadata: " + item + "}]}"
	}
	rendered := scene{files: files{
		"Chart.yaml":          "{apiVersion: v2, name: demo, version: 1.0.0}",
		"templates/hook.yaml": list("{helm.sh/hook: pre-delete, helm.sh/hook-weight: '1'}", "{name: a, annotations: {helm.sh/hook-weight: '2'}}"),
		"templates/kept.yaml": list("{helm.sh/resource-policy: keep, note: only-the-list}", "{name: b}"),
	}}.render(t)
	equal(t, len(rendered.Objects), 1)
	equal(t, field(t, rendered.Objects[0], "metadata"), `{"annotations":{"helm.sh/resource-policy":"keep"},"name":"b"}`)
	equal(t, rendered.Hooks[0].Events, []string{"pre-delete"})
	equal(t, rendered.Hooks[0].Weight, 2)
}
