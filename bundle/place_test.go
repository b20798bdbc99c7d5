package bundle_test

import (
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
)

func TestRenderIsPlacedWithItsHooks(t *testing.T) {
	hook := func(event string) string {
		return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: step, annotations: {helm.sh/hook: " + event + "}}}\n"
	}
	s := scene{files: files{
		"fleet.yaml": "defaultNamespace: shop\n",
		"hooks.yaml": hook("pre-install") + hook("post-upgrade") + hook("test"),
		"crd.yaml": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: widgets.example.com, annotations: {helm.sh/hook: pre-install}},
  spec: {group: example.com, scope: Cluster, names: {kind: Widget}}}`,
		"widget.yaml": "{apiVersion: example.com/v1, kind: Widget, metadata: {name: one, namespace: stray}}",
	}}
	d := s.deploy(t)
	rendered, err := d.Render(t.Context(), bundle.Env{})
	equal(t, err, nil)
	equal(t, rendered.Place(d.Options, bundle.OfflineScope), nil)

	equal(t, rendered.Objects[0].GetNamespace(), "")
	namespaces := map[string]string{}
	for _, hook := range rendered.Hooks {
		namespaces[hook.GetKind()+" "+hook.Events[0]] = hook.GetNamespace()
	}
	equal(t, namespaces, map[string]string{
		"CustomResourceDefinition pre-install": "", "ConfigMap pre-install": "shop", "ConfigMap post-upgrade": "shop",
	})
}
