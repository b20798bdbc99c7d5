package bundle_test

import (
	"fmt"
	"testing"
)

func TestHooksPassThroughKustomize(t *testing.T) {
	pod := func(metadata string) string {
		return "---\n{apiVersion: v1, kind: Pod, metadata: {" + metadata + "}, spec: {serviceAccountName: app, containers: [{name: a, image: app}]}}\n"
	}
	hook := func(name, event string) string { return pod(name + ", annotations: {helm.sh/hook: " + event + "}") }
	rendered := scene{files: files{
		"Chart.yaml":         chartYAML,
		"kustomization.yaml": "namePrefix: x-\nimages: [{name: app, newName: mirror/app}]",
		"templates/a.yaml": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}\n" + pod("name: same") +
			hook("name: own", "pre-install") + hook("name: same", "pre-upgrade") + hook("name: same", "post-upgrade") +
			hook("generateName: run-", "pre-delete") + hook("generateName: run-", "post-delete"),
	}}.render(t)
	equal(t, len(rendered.Objects), 2)
	var hooks []string
	for _, h := range rendered.Hooks {
		hooks = append(hooks, fmt.Sprint(h.GetName(), "|", h.GetGenerateName(), h.GetAnnotations()))
		says(t, field(t, h.Object, "spec"), `"mirror/app"`, `"x-app"`)
	}
	equal(t, hooks, []string{
		"|x-run-map[helm.sh/hook:pre-delete]", "|x-run-map[helm.sh/hook:post-delete]",
		"x-own|map[helm.sh/hook:pre-install]", "x-same|map[helm.sh/hook:pre-upgrade]", "x-same|map[helm.sh/hook:post-upgrade]",
	})
	says(t, rendered.Release.Hooks[0].Manifest, "mirror/app", "!plumbline")
}

func TestOnlyAHookMayHaveAGenerateName(t *testing.T) {
	const object = "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: a-%s}}"
	scene{files: files{"a.yaml": fmt.Sprintf(object, "")}}.fails(t, "only a generateName")
	rendered := scene{files: files{"a.yaml": fmt.Sprintf(object, ", annotations: {helm.sh/hook: pre-install}")}}.render(t)
	equal(t, rendered.Hooks[0].GetGenerateName(), "a-")
}

func TestAPatchCanSpareHooks(t *testing.T) {
	rendered := scene{files: files{
		"Chart.yaml":         chartYAML,
		"kustomization.yaml": `patches: [{target: {kind: ConfigMap, annotationSelector: "!helm.sh/hook"}, patch: '[{"op": "add", "path": "/immutable", "value": true}]'}]`,
		"templates/a.yaml":   configMap("a") + "---\n" + configMap("b") + "  annotations: {helm.sh/hook: pre-install}",
	}}.render(t)
	equal(t, []any{rendered.Objects[0].Object["immutable"], rendered.Hooks[0].Object.Object["immutable"]}, []any{true, nil})
}
