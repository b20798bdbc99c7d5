package diff

import (
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

func TestClean(t *testing.T) {
	const definition = "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition"
	conversion := func(client string) string { return "spec: {conversion: {webhook: {clientConfig: {" + client + "}}}}" }
	for _, c := range []struct{ name, kind, rendered, want string }{
		{"an export", "apiVersion: v1, kind: ConfigMap", `metadata: {name: x, uid: u, annotations: {` + lastApplied + `: old}}, status: {}`, `metadata: {name: x}`},
		{"stringData wins", "apiVersion: v1, kind: Secret", `data: {a: eA==, b: eA==}, stringData: {a: z}`, `data: {a: eg==, b: eA==}`},
		{"a placeholder certificate", "apiVersion: apiregistration.k8s.io/v1, kind: APIService", `spec: {caBundle: Cg==, group: g}`, `spec: {group: g}`},
		{"a word for a definition's certificate", definition, conversion("caBundle: dG9kbw==, url: u"), conversion("url: u")},
		{"a definition's certificate", definition, conversion("caBundle: LS0tLS1CRUdJTg=="), conversion("caBundle: LS0tLS1CRUdJTg==")},
		{"the old name of an account", "apiVersion: v1, kind: Pod", `spec: {serviceAccount: a}`, `spec: {serviceAccount: a, serviceAccountName: a}`},
		{"a custom kind", "apiVersion: example.com/v1, kind: Pod", `spec: {serviceAccount: a}`, `spec: {serviceAccount: a}`},
	} {
		rendered := parse(t, "{"+c.kind+", "+c.rendered+"}")
		before := clone(rendered)
		cleaned, err := Clean(&object.Object{Object: rendered.fields()})
		must(t, err)
		same(t, c.name, some(cleaned.Object), parse(t, "{"+c.kind+", "+c.want+"}"))
		same(t, "the argument", rendered, before)
	}
}

func TestCleanNamesABadSecretKeyWithoutItsValue(t *testing.T) {
	for _, content := range []string{`data: {pin: "4815!"}`, `stringData: {pin: 4815}`} {
		_, err := Clean(&object.Object{Object: parse(t, "{apiVersion: v1, kind: Secret, "+content+"}").fields()})
		if err == nil || !strings.Contains(err.Error(), "pin") || strings.Contains(err.Error(), "4815") {
			t.Errorf("%s: got %v", content, err)
		}
	}
}

func TestDirectivesOfAStrategicMergeAreNotSent(t *testing.T) {
	for _, c := range []struct{ name, git, want string }{
		{"in an entry", `{env: [{name: a, $patch: replace}]}`, `{env: [{name: a}]}`},
		{"for a list", `{env: [{name: a}, {$patch: replace}, {}]}`, `{env: [{name: a}, {}]}`},
		{"retained keys", `{$retainKeys: [tags], tags: [a]}`, `{tags: [a]}`},
		{"a deletion is left for the server to refuse", `{env: [{name: a, $patch: delete}]}`, `{env: [{name: a, $patch: delete}]}`},
		{"among free keys", `{selector: {$patch: replace}}`, `{selector: {$patch: replace}}`},
	} {
		got := withoutDirectives(parse(t, c.git).value, widgetShape.Field("spec"))
		same(t, c.name, some(got), parse(t, c.want))
	}
}
