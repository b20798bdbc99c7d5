package core

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

func TestSchemaChangeLosesNoStoredField(t *testing.T) {
	read := func(text string) (record.Manifest, *object.Object) {
		manifest, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		obj, err := record.Decode(manifest)
		if err != nil {
			t.Fatal(err)
		}
		return manifest, obj
	}
	version := func(name string, storage bool, spec string) string {
		return fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, %s}}}}}", name, storage, spec)
	}
	definition := func(annotations, conversion string, versions ...string) string {
		return fmt.Sprintf("{metadata: {annotations: {%s}}, spec: {group: example.com, names: {kind: Route}, conversion: {strategy: %s}, versions: [%s]}}",
			annotations, conversion, strings.Join(versions, ", "))
	}
	const (
		host    = "properties: {host: {type: string}}"
		timeout = "properties: {host: {type: string}, timeout: {type: string}}"
		all     = "properties: {host: {type: string}, timeout: {type: string}, unused: {type: string}}"
	)
	_, live := read(definition("", "None", version("v1", true, all)))
	_, route := read("{apiVersion: example.com/v1, kind: Route, metadata: {name: r, namespace: shop}, spec: {host: a, timeout: 5s}}")
	for name, c := range map[string]struct {
		desired   string
		forbidden bool
		want      string
	}{
		"a stored field goes":        {desired: definition("", "None", version("v1", true, host)), want: "shop/r would lose spec.timeout"},
		"an unused field goes":       {desired: definition("", "None", version("v1", true, timeout))},
		"unknown fields are kept":    {desired: definition("", "None", version("v1", true, "x-kubernetes-preserve-unknown-fields: true"))},
		"the chart allows it":        {desired: definition(OverwriteAnnotation+`: "true"`, "None", version("v1", true, host))},
		"a narrower storage version": {desired: definition("", "None", version("v1", false, all), version("v2", true, host)), want: "spec.timeout"},
		"a webhook converts to it":   {desired: definition("", "Webhook", version("v1", false, all), version("v2", true, host))},
		"the objects are unknown":    {desired: definition("", "None", version("v1", true, timeout)), forbidden: true, want: "may not list"},
		"the schema is the same":     {desired: definition("", "None", version("v1", true, all)), forbidden: true},
	} {
		manifest, _ := read(c.desired)
		change, err := NewSchemaChange(record.Desired{Manifest: manifest}, live)
		if change != nil {
			err = change.Loss([]object.Object{*route}, !c.forbidden)
		}
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
