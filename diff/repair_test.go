package diff

import (
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
)

func TestRepairReachesOnlyNamedFieldsAndTheirSiblings(t *testing.T) {
	s := underRules(t, versions{
		git:  parse(t, "spec: {probe: {exec: a}, env: [{name: A, from: x}]}"),
		live: parse(t, "spec: {replicas: 8, size: 1, probe: {http: b, period: 1}, env: [{name: A, value: v}, {name: B}]}"),
	})
	s.owners = owners{{role: controller, set: fieldpath.NewSet(fieldpath.MakePathOrDie("spec", "replicas"))}}
	merged := s.updated()
	for name, want := range map[string]string{
		"spec.probe.http":   "[[.spec.probe.http] [.spec.probe.http .spec.probe.period]]",
		"spec.probe.exec":   "[[.spec.probe.http .spec.probe.period]]",
		"spec.probe.absent": "[[.spec.probe.http .spec.probe.period]]",
		"spec.env[0].from":  `[[.spec.env[name="A"].value] [.spec.env[name="A"].value .spec.env[name="B"]]]`,
		"spec.replicas":     `[[.spec.env[name="A"].value .spec.env[name="B"] .spec.probe.http .spec.probe.period .spec.size]]`,
		"":                  "[]",
	} {
		objection := apierrors.NewInvalid(schema.GroupKind{}, "w", field.ErrorList{{Type: field.ErrorTypeForbidden, Field: name}})
		if got := fmt.Sprint(s.suspects(merged, s.named(merged, objection))); got != want {
			t.Errorf("around %q: got %s, want %s", name, got, want)
		}
	}
}
